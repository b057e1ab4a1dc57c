"""Passes over rows as stages on chip. A row is (blocks, 1, lanes), behind three other axes."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from accel import te, vta
from accel.strategy import Layout, TensorType, Workload
from isa import Requant
from topi_accel.schedules import _rows as definitions
from topi_accel.schedules._rows import Rows, Term, plain, resolved
from topi_accel.schedules.cpu import Prepared
from topi_accel.schedules.vta._layouts import blocks_of

_ENV = vta.Environment


class OnChip(NamedTuple):
    """A stage in the buffer `scope`, which `unit` computes."""

    tensor: te.Tensor
    scope: str
    unit: str = _ENV.nest

    def assign(self, s: te.Schedule) -> te.Stage:
        stage = s[self.tensor]
        stage.set_scope(self.scope)
        stage.pragma(stage.op.axis[0], self.unit)
        return stage


def copied(tensor: te.Tensor, name: str) -> te.Tensor:
    return te.compute(tensor.shape, lambda *i: tensor(*i), name)


def read(tensor: te.Tensor, *index: te.Expr) -> te.Expr:
    """As int32, and repeated along each axis that has one value."""
    own = (0 if size == 1 else i for i, size in zip(index, tensor.shape, strict=True))
    return tensor(*own).astype("int32")


def at(value: Term, *index: te.Expr) -> te.Expr:
    return value.formula(*(read(operand, *index) for operand in value.operands))


@dataclasses.dataclass
class BlockedRows(Rows):
    """`stages` are in the order in which they run. `fed` gives a placeholder for an operand.

    A single value for each row is in all lanes of one block.
    """

    workload: Workload
    channels: int
    block: int
    fed: Callable[[str, Layout], te.Tensor]
    prefix: str = ""
    stages: list[OnChip] = dataclasses.field(default_factory=list)
    _readers: dict[te.Tensor, tuple[te.Tensor, int]] = dataclasses.field(default_factory=dict)

    def each(
        self,
        name: str,
        value: Term,
        dtype: str = "int32",
        records: definitions.Records | None = None,
        table: definitions.Table | None = None,
        spare: int | None = None,
    ) -> te.Tensor:
        shape = np.broadcast_shapes(*(each.shape for each in value.operands))
        words = None if records is None else self._records(name, records, spare)
        entries = None
        if table is not None:
            entries = self._constant(
                name,
                _ENV.table_scope,
                TensorType((256,), "int16"),
                lambda n: np.rint(resolved(table, n)),
            )

        def finished(*index: te.Expr) -> te.Expr:
            own = at(value, *index)
            if words is not None:
                which = index[3] // (shape[3] - 1) if words.shape[0] > 1 else 0
                is_clamped = table is not None or dtype != "int32"
                pair = words[which, index[5], 0], words[which, index[5], 1]
                own = te.requantize(own, *pair, clamped=is_clamped)
            return (own if entries is None else entries[own & 255]).astype(dtype)

        result = te.compute(shape, finished, self.prefix + name)
        for sums in (each for each in value.operands if each.op.reduce_axis):
            self.fuse(sums, result)
        return self.add(result, _ENV.acc_scope if dtype == "int32" else _ENV.act_scope)

    def over(self, combine: Callable[..., te.Expr], value: Term) -> Term:
        *front, blocks, _, _ = np.broadcast_shapes(*(each.shape for each in value.operands))
        c, k = te.reduce_axis((0, blocks), "c"), te.reduce_axis((0, self.block), "k")

        def total(*index: te.Expr) -> te.Expr:
            return combine(at(value, *index[:3], c, te.const(0), k), [c, k])

        return self.sums((*front, 1, 1, self.block), total)

    def with_spare(self, data: te.Tensor, spare: int) -> te.Tensor:
        if not self.channels % self.block:
            return data
        same = Requant(low=-(2**15), high=2**15 - 1)
        return self.each("filled", plain(data), "int16", same, spare=spare)

    def sums(self, shape: Sequence[int], total: Callable[..., te.Expr]) -> Term:
        """A reduction, which the finish stage of the next pass takes row by row."""
        return plain(te.compute(tuple(shape), total, f"{self.prefix}sums"))

    def fuse(self, sums: te.Tensor, reader: te.Tensor, axis: int = 3) -> None:
        """The reduction is computed at the reader's loop over rows, which is that `axis`."""
        self._readers[self.add(sums, _ENV.acc_scope)] = reader, axis

    def add(self, tensor: te.Tensor, scope: str, unit: str = _ENV.nest) -> te.Tensor:
        self.stages.append(OnChip(tensor, scope, unit))
        return tensor

    def loaded(self, tensor: te.Tensor, name: str, scope: str) -> te.Tensor:
        return self.add(copied(tensor, f"{self.prefix}{name}.{scope}"), scope, _ENV.dma_copy)

    def attach(
        self, s: te.Schedule, stages: Sequence[OnChip], parent: te.Stage, loop: te.IterVar
    ) -> None:
        for tensor, scope, _ in stages:
            if tensor in self._readers:
                reader, level = self._readers[tensor]
                s[tensor].compute_at(s[reader], reader.op.axis[level])
                continue
            s[tensor].compute_at(parent, loop)
            for axis in tensor.op.axis if scope in (_ENV.qnt_scope, _ENV.table_scope) else ():
                s[tensor].compute_whole(axis)

    def _records(self, name: str, records: definitions.Records, spare: int | None) -> te.Tensor:
        """One element, and another for the last block if that has spare lanes."""
        real = self.block if spare is None else (self.channels - 1) % self.block + 1
        count = 1 + (real < self.block and blocks_of(self.channels, self.block) > 1)

        def make(numbers: np.ndarray) -> np.ndarray:
            words = np.tile(resolved(records, numbers).pack(), (count, self.block, 1))
            words[-1, real:] = Requant(0, low=spare or 0, high=spare or 0).pack()
            return words

        return self._constant(
            name, _ENV.qnt_scope, TensorType((count, self.block, 2), "int64"), make
        )

    def _constant(
        self, name: str, scope: str, tensor: TensorType, make: Callable[[np.ndarray], np.ndarray]
    ) -> te.Tensor:
        layout = Prepared(self.workload.input("numbers"), tensor, make)
        return self.loaded(self.fed("numbers", layout), name, scope)
