"""The steps that VECTOR does: sums, products of two tensors, pools and movement."""

import dataclasses
import functools
import math
from collections.abc import Sequence

from accel import te
from accel.errors import UnsupportedError
from accel.strategy import Window, Workload
from isa import Config, Extension
from topi_accel.nn.internal import Taps, packed, pad_image
from topi_accel.schedules.vta._definition import NO_PADDING, fits, require
from topi_accel.schedules.vta._layouts import Blocked, blocks_of
from topi_accel.schedules.vta.chains._passes import read
from topi_accel.schedules.vta.chains._step import (
    NEST_CYCLES,
    WIDE,
    Reach,
    Source,
    Stages,
    Step,
    Value,
    border_boxes,
)


class Copy(Step):
    """It leaves all the work to the finish stage: requantising, or looking up a table."""

    def __init__(self, workload: Workload, config: Config) -> None:
        super().__init__(workload, config)
        data = workload.input("data")
        if fits(data.values, WIDE):
            self.sources = [self.alongside("data")]
        else:
            self.sources = [
                Source("data", Blocked(data, config, "int32"), self.size, must_load=True)
            ]
            self.partial_rows = 1

    def value(self, stages: Stages) -> Value:
        return functools.partial(read, stages.image("data"))


class Bits(Copy):
    """The bit that stands for −1 or +1. A spare lane's 0 stays 0."""

    def value(self, stages: Stages) -> Value:
        sign = super().value(stages)
        return lambda *index: (sign(*index).astype("int64") * 8 + 8 >> 4).astype("int32")


class _OfTwo(Step):
    partial_rows = 1

    def __init__(self, workload: Workload, config: Config) -> None:
        super().__init__(workload, config)
        self.sources = [self.alongside("left"), self.alongside("right")]
        for tensor in workload.inputs[:2]:
            if tensor.shape[-1:] != workload.output.shape[-1:]:
                raise UnsupportedError("one of its operands is repeated along the channels")
            if not self._repeats_whole_axes(tensor.shape):
                raise UnsupportedError("one of its operands is repeated along part of the rows")

    def _repeats_whole_axes(self, shape: tuple[int, ...]) -> bool:
        """The axes of a tensor count as samples, rows and columns by its rank alone."""
        result = self.workload.output.shape
        return math.prod(shape[:-1]) == 1 or shape == result or len(shape) == len(result) <= 4


class Add(_OfTwo):
    def value(self, stages: Stages) -> Value:
        left, right = stages.image("left"), stages.image("right")
        first, second = self.workload.attrs["factors"]
        scaled = stages.partial(right.shape, lambda *i: read(right, *i) * second)
        return lambda *i: read(left, *i) * first + read(scaled, *i)


class Multiply(_OfTwo):
    def value(self, stages: Stages) -> Value:
        left, right = stages.image("left"), stages.image("right")
        first, second = self.workload.attrs["zero_points"]
        centred = stages.partial(right.shape, lambda *i: read(right, *i) - second)
        return lambda *i: (read(left, *i) - first) * read(centred, *i)


class RoundedAdd(_OfTwo):
    """TFLite's, which rounds each operand by itself before it adds them."""

    partial_rows = 2

    def __init__(self, workload: Workload, config: Config) -> None:
        super().__init__(workload, config)
        if tuple(workload.attrs["factors"]) != (1, 1):
            raise UnsupportedError("the vector unit cannot subtract two rounded values")

    def value(self, stages: Stages) -> Value:
        images = {name: stages.image(name) for name in ("left", "right")}

        def operand(side: te.Expr, *index: te.Expr) -> te.Expr:
            left, right = (
                stages.rounded(read(image, *index), f"{name}_records", index[3::2], clamped=False)
                for name, image in images.items()
            )
            return te.if_then_else(side < 1, left, right)

        both, side = stages.partial((2, *self.shape), operand), te.reduce_axis((0, 2), "side")
        return stages.sums(te.compute(self.shape, lambda *i: te.sum(both(side, *i), side), "sum"))


class Pool(Step):
    """Taps outside the image are skipped, unless they add something to a sum."""

    def __init__(self, workload: Workload, config: Config) -> None:
        super().__init__(workload, config)
        self._window: Window = workload.attrs["window"]
        self._pad_value = workload.attrs.get("pad_value", 0)
        padding = self._window.padding
        is_sparse = self._window.dilation != (1, 1) and any(padding)
        if is_sparse or any(
            n >= size for n, size in zip(padding, self._window.size * 2, strict=True)
        ):
            raise UnsupportedError("some of its windows may miss the image")
        self._border = padding if self._pad_value else NO_PADDING
        self.sources = [self.under(self._window, self._border)]

    def value(self, stages: Stages) -> Value:
        data = stages.image("data", lambda x: pad_image(x, self._border, self._pad_value, 1))
        unpadded = dataclasses.replace(self._window, padding=NO_PADDING)
        taps = Taps(unpadded if self._pad_value else self._window, *data.shape[1:3])
        combine = te.max if self.workload.op == "max_pool" else te.sum

        def total(n: te.Expr, y: te.Expr, x: te.Expr, *rest: te.Expr) -> te.Expr:
            tap = data(n, *taps.position(y, x), *rest).astype("int32")
            return combine(tap, axis=taps.axes, where=taps.inside(y, x))

        return stages.sums(te.compute(self.shape, total, "pool"))

    def cycles(self, box: Sequence[float], blocks: int) -> float:
        steps = math.prod(box) * blocks * math.prod(self._window.size)
        boxes = border_boxes(self._window, self.size, box)
        return steps * self.config.row_cycles + boxes * NEST_CYCLES


class Upsample(Step):
    def __init__(self, workload: Workload, config: Config) -> None:
        super().__init__(workload, config)
        # A stripe may begin within a repeated pixel, which no chain could plan for.
        reaches = Reach(), *(Reach(1 / factor, 0, 2) for factor in workload.attrs["repeats"])
        self.sources = [self.alongside("data")._replace(reaches=reaches, must_load=True)]

    def value(self, stages: Stages) -> Value:
        data, (down, across) = stages.image("data"), self.workload.attrs["repeats"]
        return lambda n, y, x, *rest: read(data, n, y // down, x // across, *rest)


class Channels(Step):
    """A slice that begins within a block is gathered from rows as they lie in DRAM."""

    def __init__(self, workload: Workload, config: Config) -> None:
        super().__init__(workload, config)
        self.reads_wide = not workload.attrs["start"] % config.block
        self.sources = [self.alongside("data")]
        if workload.attrs["start"] % config.block:
            require(config, Extension.GATHER)
            depth = self.sources[0].layout.packed.shape[3] + 1
            self.sources = [self.sources[0]._replace(depth=depth, must_load=True)]

    def value(self, stages: Stages) -> Value:
        start, block = self.workload.attrs["start"], self.config.block
        if not start % block:
            data = stages.image("data")
            return lambda n, y, x, c, *lane: read(data, n, y, x, c + start // block, *lane)
        flat = stages.image("data", _flattened)
        return lambda n, y, x, c, _, j: read(flat, n, y, x, start + c * block + j)


def _flattened(data: te.Tensor) -> te.Tensor:
    """With one axis for the channels, and a block more, into which a slice's spare lanes reach."""
    *image, blocks, _, block = data.shape

    def value(n: te.Expr, y: te.Expr, x: te.Expr, c: te.Expr) -> te.Expr:
        own = data[n, y, x, c // block, 0, c % block]
        return te.if_then_else(c // block < blocks, own, te.const(0, data.dtype))

    return te.compute((*image, (blocks + 1) * block), value, "flat")


class Join(Step):
    def __init__(self, workload: Workload, config: Config) -> None:
        super().__init__(workload, config)
        *names, _ = workload.positions
        channels = [workload.input(name).shape[-1] for name in names]
        if any(count % config.block for count in channels[:-1]):
            raise UnsupportedError("its parts are not whole blocks")
        self.sources = list(map(self.alongside, names))
        counts = [blocks_of(count, config.block) for count in channels]
        self.seams = math.gcd(*counts)

    def value(self, stages: Stages) -> Value:
        parts = [stages.image(source.operand) for source in self.sources]
        return packed.join_value(parts, "int32")
