"""The steps of a transformer: norms, softmax, gated activations, groups of weights, and moves."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from accel import te, vta
from accel.errors import UnsupportedError
from accel.strategy import TensorType, Window, Workload
from isa import Config, Extension, Memory
from topi_accel._shapes import unravel
from topi_accel.schedules._products import Product
from topi_accel.schedules._rows import DEFINITIONS, scaled, viewed_row
from topi_accel.schedules.cpu import Prepared
from topi_accel.schedules.vta._definition import require
from topi_accel.schedules.vta._layouts import Blocked, blocks_of, grown
from topi_accel.schedules.vta.chains._layouts import weight_tiles
from topi_accel.schedules.vta.chains._passes import at, read
from topi_accel.schedules.vta.chains._step import (
    NEST_CYCLES,
    Prologue,
    Source,
    Stages,
    Step,
    Value,
)

_ENV = vta.Environment


class Gate(Step):
    partial_rows = 1

    def __init__(self, workload: Workload, config: Config) -> None:
        super().__init__(workload, config)
        require(config, Extension.TABLES)
        self.sources = [self.alongside("data")]

    def value(self, stages: Stages) -> Value:
        data = stages.image("data")
        term = DEFINITIONS[self.workload.op](stages.rows(), self.workload, data)
        return lambda *index: at(term, *index)


class AlongRows(Gate):
    """A norm or a softmax. All passes but the last need whole rows, and so are its prologue."""

    partial_rows = 0

    def __init__(self, workload: Workload, config: Config) -> None:
        super().__init__(workload, config)
        self.sources = [self.sources[0]._replace(depth=self.blocks)]
        is_ragged = workload.output.shape[-1] % config.block > 0
        whole = (5 if workload.attrs.get("centred") else 4) + is_ragged
        self.prologue = Prologue(whole, singles=8, elements=4 * self.blocks + 6, accumulators=4)


class Grouped(Step):
    """DOT sums each group by itself, and VECTOR adds the sums up with their scales.

    The offsets' share, which is theirs times the sum of a group's data, is where DOT starts.
    """

    reads_wide = False

    def __init__(self, workload: Workload, config: Config) -> None:
        super().__init__(workload, config)
        kernel, source = workload.input("kernel"), self.alongside("data")
        (outputs, inputs), self._groups = kernel.shape, workload.input("scales").shape[1]
        self._depth, self._has_offsets = (
            blocks_of(inputs, config.block),
            "offsets" in workload.positions,
        )
        self.sources = [source._replace(depth=self._depth)]
        self.weights = weight_tiles(
            kernel, config, Product(Window((1, 1)), inputs, outputs, is_dense=True)
        )
        self.partial_rows = self._groups * (3 if self._has_offsets else 1)
        self.operands = self._groups * (3 if self._has_offsets else 2)
        self._summing = self._has_offsets * (self._depth if inputs % config.block else 1)
        if self._depth + self._summing > config.depth(Memory.WGT) // (1 + self._has_offsets):
            raise UnsupportedError("its rows are too long for the weight buffer")

    def value(self, stages: Stages) -> Value:
        assert self.weights
        block, groups, attrs = self.config.block, self._groups, self.workload.attrs
        data, kernel, rows = stages.image("data"), stages.weights(self.weights), stages.rows()
        scales, shape = self._by_group(stages, "scales"), (*self.shape[:4], groups, block)

        def summed(shape: Sequence[int], weight: Value) -> te.Tensor:
            step = te.reduce_axis((0, attrs["size"] // block), "step")
            k = te.reduce_axis((0, block), "k")

            def total(
                n: te.Expr, y: te.Expr, x: te.Expr, c: te.Expr, g: te.Expr, j: te.Expr
            ) -> te.Expr:
                where = g * (attrs["size"] // block) + step
                own = data[n, y, x, where, 0, k].astype("int32") - attrs["centre"]
                return te.sum(
                    own * weight(c, where, j, k).astype("int32"), [step, k], where < self._depth
                )

            return te.compute(tuple(shape), total, f"{rows.prefix}groups")

        sums = summed(shape, lambda c, where, j, k: kernel[c, 0, 0, where, 0, j, k])
        if self._has_offsets:
            ones, offsets = self._ones(stages), self._by_group(stages, "offsets")
            totals = summed(
                (*shape[:3], 1, *shape[4:]),
                lambda _, where, j, k: ones[where if ones.shape[0] > 1 else 0, j, k],
            )
            rows.add(totals, _ENV.acc_scope)
            start = stages.partial(shape, lambda *i: read(offsets, *i[3:]) * read(totals, *i))
            products = sums
            sums = te.compute(shape, lambda *i: products(*i) + start(*i), f"{rows.prefix}offset")
            rows.fuse(products, sums, axis=4)
        rows.add(sums, _ENV.acc_scope)
        g = te.reduce_axis((0, groups), "g")

        def total(
            n: te.Expr, y: te.Expr, x: te.Expr, c: te.Expr, _: te.Expr, j: te.Expr
        ) -> te.Expr:
            return te.sum(scaled(read(scales, c, g, j), sums[n, y, x, c, g, j], attrs["shift"]), g)

        return stages.sums(te.compute(self.shape, total, "dense"))

    def _by_group(self, stages: Stages, operand: str) -> te.Tensor:
        tensor, block = self.workload.input(operand), self.config.block

        def arranged(array: np.ndarray) -> np.ndarray:
            whole = grown(array, (self.blocks * block, self._groups))
            return whole.reshape(self.blocks, block, -1).swapaxes(1, 2)

        packed = TensorType((self.blocks, self._groups, block), tensor.dtype)
        return stages.constant(operand, Prepared(tensor, packed, arranged), _ENV.inp_scope)

    def _ones(self, stages: Stages) -> te.Tensor:
        """Tiles that sum a row. One serves all blocks, unless the last has spare lanes."""
        block, kernel = self.config.block, self.workload.input("kernel")
        tiles = np.ones((self._summing, block, block), np.int8)
        tiles[-1, :, (kernel.shape[1] - 1) % block + 1 :] = 0
        layout = Prepared(kernel, TensorType(tiles.shape, "int8"), lambda _: tiles)
        return stages.constant("kernel", layout, _ENV.wgt_scope, whole=True)

    def cycles(self, box: Sequence[float], blocks: int) -> float:
        pixels, vectors = math.prod(box), self._groups * self.config.row_cycles
        dots = max(self._depth, vectors)
        offsets = pixels * (dots + blocks * vectors) + 2 * NEST_CYCLES
        return pixels * blocks * (dots + vectors) + 2 * NEST_CYCLES + offsets * self._has_offsets


class _Move(Step):
    """The LOAD brings the rows into their new order, and VECTOR only copies them."""

    def __init__(self, workload: Workload, config: Config) -> None:
        super().__init__(workload, config)
        word = self.blocked(workload.output).word
        self._layouts = {
            name: Blocked(workload.input(name), config, word) for name in workload.positions
        }
        self.sources = [Source(*next(iter(self._layouts.items())), self.size, must_load=True)]


class View(_Move):
    def value(self, stages: Stages) -> Value:
        def viewed(data: te.Tensor) -> te.Tensor:
            def value(n: te.Expr, y: te.Expr, x: te.Expr, *rest: te.Expr) -> te.Expr:
                others = self.workload.output.shape[1:-1]
                index = [n, *(unravel(y, others[:-1]) if others[:-1] else ()), *[x][: len(others)]]
                return data(viewed_row(self.workload, index), 0, 0, *rest)

            return te.compute(self.shape, value, "view")

        data = stages.image("data", viewed)
        return lambda *index: read(data, *index)


class JoinRows(_Move):
    def value(self, stages: Stages) -> Value:
        def joined(first: te.Tensor) -> te.Tensor:
            _, *others = self._layouts.items()
            parts = [first, *itertools.starmap(stages.fed, others)]
            ends = list(itertools.accumulate(part.shape[2] for part in parts))

            def value(n: te.Expr, y: te.Expr, x: te.Expr, *rest: te.Expr) -> te.Expr:
                reads = [
                    p(n, y, x - end + p.shape[2], *rest) for p, end in zip(parts, ends, strict=True)
                ]
                result = reads.pop()
                for own, end in reversed(list(zip(reads, ends, strict=False))):
                    result = te.if_then_else(x < end, own, result)
                return result

            return te.compute(self.shape, value, "joined")

        data = stages.image("part0", joined)
        return lambda *index: read(data, *index)
