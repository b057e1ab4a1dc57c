"""The norms, softmax, gates and grouped layers of a transformer, on plain arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from accel import te
from accel.backends.llvm import processor
from accel.strategy import Implementation, Layout, Plain, Space, Table, TensorType, Workload
from accel.target import Target
from accel.te.internal import broadcast_index
from isa import Requant
from topi_accel.schedules import _rows as definitions
from topi_accel.schedules._rows import Rows, Term, plain, resolved, scaled
from topi_accel.schedules.cpu._layouts import Feeds, Prepared
from topi_accel.schedules.cpu._rounding import Rounder
from topi_accel.schedules.cpu._space import RegisterTiling


class PlainRows(Rows):
    """Each pass is a tensor expression, and has its constants among the `feeds`."""

    def __init__(self, workload: Workload, target: Target, channels: int) -> None:
        self.workload, self.target, self.channels, self.feeds = workload, target, channels, Feeds()
        self.cpu = processor(target)

    def fed(self, operand: str, layout: Layout | None = None) -> te.Tensor:
        layout = layout or Plain(self.workload.input(operand))
        return self.feeds.add(operand, self.workload.positions[operand], layout)

    def each(
        self,
        name: str,
        value: Term,
        dtype: str = "int32",
        records: definitions.Records | None = None,
        table: definitions.Table | None = None,
        spare: int | None = None,
    ) -> te.Tensor:
        words: Any = None
        if isinstance(records, Requant) and self.cpu.has_vectors:  # LLVM folds most of these away.
            words = [te.const(int(word), "int64") for word in records.pack()]
        elif records is not None:
            words = self._constant((2,), "int64", lambda n: resolved(records, n).pack())
        # The narrower its entries, the fewer shuffles a table takes.
        entry = "int32" if not self.cpu.has_vectors else "int8" if dtype == "int8" else "int16"
        entries = None
        if table is not None:
            entries = self._constant((256,), entry, lambda n: np.rint(resolved(table, n)))

        def finished(*index: te.Expr) -> te.Expr:
            own = value_at(value, index)
            if words is not None:
                is_clamped = table is not None or dtype != "int32"
                own = te.requantize(own, words[0], words[1], clamped=is_clamped)
            return (own if entries is None else entries[own & 255]).astype(dtype)

        return te.compute(_shape_of(value), finished, name)

    def over(self, combine: Callable[..., te.Expr], value: Term) -> Term:
        (*front, _), k = _shape_of(value), te.reduce_axis((0, self.channels), "k")
        return plain(
            te.compute((*front, 1), lambda *i: combine(value_at(value, (*i[:-1], k)), k), "row")
        )

    def output(self, value: Callable[..., te.Expr]) -> te.Tensor:
        """With the workload's rounding, if it has one."""
        workload, rounded = self.workload, None
        if "records" in workload.positions:
            rounded = Rounder(workload, self.cpu, self.feeds)

        def result(*index: te.Expr) -> te.Expr:
            own = value(*index)
            return rounded(own, index[-1]) if rounded else own

        return te.compute(workload.output.shape, result, workload.op)

    def finish(self, out: te.Tensor, space: Space | None = None) -> Implementation:
        space = space or RegisterTiling([out], self.target)
        return Implementation(self.feeds, out, Plain(self.workload.output), space)

    def _constant(
        self, shape: tuple[int, ...], dtype: str, make: Callable[[np.ndarray], np.ndarray]
    ) -> te.Tensor:
        return self.fed(
            "numbers", Prepared(self.workload.input("numbers"), TensorType(shape, dtype), make)
        )


def _shape_of(value: Term) -> tuple[int, ...]:
    return np.broadcast_shapes(*(each.shape for each in value.operands))


def value_at(value: Term, index: Sequence[te.Expr]) -> te.Expr:
    return value.formula(
        *(x(*broadcast_index(index, x.shape)).astype("int32") for x in value.operands)
    )


def _of_rows(workload: Workload, target: Target, wanted: Layout | None) -> Implementation:
    rows = PlainRows(workload, target, workload.output.shape[-1])
    value = definitions.DEFINITIONS[workload.op](rows, workload, rows.fed("data"))
    return rows.finish(rows.output(lambda *index: value_at(value, index)))


def _grouped_dense(workload: Workload, target: Target, wanted: Layout | None) -> Implementation:
    rows, (count, outputs) = PlainRows(workload, target, 0), workload.output.shape
    size, centre, shift = (workload.attrs[name] for name in ("size", "centre", "shift"))

    def by_input(operand: str) -> te.Tensor:
        tensor = workload.input(operand)
        flipped = TensorType(tensor.shape[::-1], tensor.container.name)
        return rows.fed(operand, Prepared(tensor, flipped, np.transpose))

    data, kernel, scales = rows.fed("data"), by_input("kernel"), by_input("scales")
    offsets = by_input("offsets") if "offsets" in workload.positions else None
    k, g = te.reduce_axis((0, size), "k"), te.reduce_axis((0, scales.shape[0]), "g")

    def product(n: te.Expr, group: te.Expr, o: te.Expr) -> te.Expr:
        at = group * size + k
        weight = kernel[at, o].astype("int32")
        weight = weight if offsets is None else weight + offsets[group, o].astype("int32")
        return te.sum((data[n, at].astype("int32") - centre) * weight, k, at < kernel.shape[0])

    sums = te.compute((count, scales.shape[0], outputs), product, "groups")
    total = te.compute(
        (count, outputs),
        lambda n, o: te.sum(scaled(scales[g, o].astype("int32"), sums[n, g, o], shift), g),
        "sums",
    )
    return rows.finish(rows.output(total))


def register(table: Table) -> None:
    for ops, strategy in (
        (definitions.DEFINITIONS, _of_rows),
        (("grouped_dense", "offset_grouped_dense"), _grouped_dense),
    ):
        for op in ops:
            table.register(op, "llvm", "integer", strategy)
