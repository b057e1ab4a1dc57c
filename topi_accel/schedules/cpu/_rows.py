"""The operators of a transformer on plain arrays."""

from collections.abc import Callable, Sequence

import numpy as np

from accel import te
from accel.backends.llvm import processor
from accel.strategy import Implementation, Layout, Plain, Table, TensorType, Workload
from accel.target import Target
from accel.te.internal import broadcast_index
from topi_accel.schedules import _rows as definitions
from topi_accel.schedules._rows import Rows, Term, plain, resolved, scaled, term
from topi_accel.schedules.cpu._layouts import Feeds, Prepared
from topi_accel.schedules.cpu._rounding import Rounder
from topi_accel.schedules.cpu._space import RegisterTiling


class _PlainRows(Rows):
    def __init__(self, workload: Workload, channels: int) -> None:
        self.workload, self.channels, self._feeds = workload, channels, Feeds()

    def fed(self, operand: str, layout: Layout | None = None) -> te.Tensor:
        layout = layout or Plain(self.workload.input(operand))
        return self._feeds.add(operand, self.workload.positions[operand], layout)

    def each(
        self,
        name: str,
        value: Term,
        dtype: str = "int32",
        records: definitions.Records | None = None,
        table: definitions.Table | None = None,
        spare: int | None = None,
    ) -> te.Tensor:
        words = entries = None
        if records is not None:
            words = self._constant((2,), "int64", lambda n: resolved(records, n).pack())
        if table is not None:
            entries = self._constant((256,), "int32", lambda n: np.rint(resolved(table, n)))

        def finished(*index: te.Expr) -> te.Expr:
            own = _at(value, index)
            if words is not None:
                is_clamped = table is not None or dtype != "int32"
                own = te.requantize(own, words[0], words[1], clamped=is_clamped)
            return (own if entries is None else entries[own & 255]).astype(dtype)

        return te.compute(_shape_of(value), finished, name)

    def over(self, combine: Callable[..., te.Expr], value: Term) -> Term:
        (*front, _), k = _shape_of(value), te.reduce_axis((0, self.channels), "k")
        return plain(
            te.compute((*front, 1), lambda *i: combine(_at(value, (*i[:-1], k)), k), "row")
        )

    def finish(self, value: Callable[..., te.Expr], target: Target) -> Implementation:
        workload, rounded = self.workload, None
        if "records" in workload.positions:
            rounded = Rounder(workload, processor(target), self._feeds)

        def result(*index: te.Expr) -> te.Expr:
            own = value(*index)
            return rounded(own, index[-1]) if rounded else own

        out = te.compute(workload.output.shape, result, workload.op)
        return Implementation(
            self._feeds, out, Plain(workload.output), RegisterTiling([out], target)
        )

    def _constant(
        self, shape: tuple[int, ...], dtype: str, make: Callable[[np.ndarray], np.ndarray]
    ) -> te.Tensor:
        return self.fed(
            "numbers", Prepared(self.workload.input("numbers"), TensorType(shape, dtype), make)
        )


def _shape_of(value: Term) -> tuple[int, ...]:
    return np.broadcast_shapes(*(each.shape for each in value.operands))


def _at(value: Term, index: Sequence[te.Expr]) -> te.Expr:
    return value.formula(
        *(x(*broadcast_index(index, x.shape)).astype("int32") for x in value.operands)
    )


def _of_rows(workload: Workload, target: Target, wanted: Layout | None) -> Implementation:
    rows = _PlainRows(workload, workload.output.shape[-1])
    value = definitions.DEFINITIONS[workload.op](rows, workload, rows.fed("data"))
    return rows.finish(lambda *index: _at(value, index), target)


def _attention(workload: Workload, target: Target, wanted: Layout | None) -> Implementation:
    rows, heads = _PlainRows(workload, workload.input("keys").shape[1]), workload.attrs["heads"]
    queries, keys, values = map(rows.fed, ("queries", "keys", "values"))
    (batch, tokens, width), count = queries.shape, rows.channels
    depth, size, zero = width // heads, values.shape[2] // heads, workload.attrs["zero_point"]
    # With the keys transposed, the scores lie along the vectors.
    columns = te.compute(
        (batch, width, count), lambda n, c, t: keys[n, t, c].astype("int16"), "keys"
    )
    d, t = te.reduce_axis((0, depth), "d"), te.reduce_axis((0, count), "t")

    def product(n: te.Expr, h: te.Expr, q: te.Expr, k: te.Expr) -> te.Expr:
        own = queries[n, q, h * depth + d].astype("int32") - zero
        return te.sum(own * columns[n, h * depth + d, k].astype("int32"), d)

    def weigh(weights: te.Tensor) -> Term:
        def total(n: te.Expr, h: te.Expr, q: te.Expr, c: te.Expr) -> te.Expr:
            own = weights[n, h, q, t].astype("int32") - definitions.WEIGHT_ZERO
            return te.sum(own * values[n, t, h * size + c].astype("int32"), t)

        return plain(te.compute((batch, heads, tokens, size), total, "sums"))

    scores = plain(products := te.compute((batch, heads, tokens, count), product, "products"))
    if "mask" in workload.positions:
        scores = term(
            lambda s, m: s + m, products, definitions.mask_in_sums(rows, rows.fed("mask"))
        )
    value = definitions.attention(rows, definitions.attention_scores(rows, scores), weigh)
    return rows.finish(lambda n, q, c: _at(value, (n, c // size, q, c % size)), target)


def _grouped_dense(workload: Workload, target: Target, wanted: Layout | None) -> Implementation:
    rows, (count, outputs) = _PlainRows(workload, 0), workload.output.shape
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
    return rows.finish(total, target)


def register(table: Table) -> None:
    for ops, strategy in (
        (definitions.DEFINITIONS, _of_rows),
        (("attention", "masked_attention"), _attention),
        (("grouped_dense", "offset_grouped_dense"), _grouped_dense),
    ):
        for op in ops:
            table.register(op, "llvm", "integer", strategy)
