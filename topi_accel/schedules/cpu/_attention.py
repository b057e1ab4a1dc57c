"""Attention on the CPU. With vectors, a few queries at a time go through all of its passes."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from accel import ir, te
from accel.backends.llvm import dot
from accel.strategy import Implementation, Layout, Space, TensorType, Workload
from accel.target import Target
from accel.te.internal import nominal_points, upstream
from topi_accel.schedules import _rows as definitions
from topi_accel.schedules._rows import Term, plain, term
from topi_accel.schedules.cpu._multiply import dot_operands
from topi_accel.schedules.cpu._rows import PlainRows, value_at
from topi_accel.schedules.cpu._space import (
    SUM_LATENCY,
    lanes_of,
    spread_over_threads,
    vectorize_copy,
    vectorize_row,
)

_ROWS = (1, 2, 3, 4, 6, 7, 8)

# One head's matrix, by sample, head, row and column.
Matrix = Callable[[te.Expr, te.Expr, te.Expr, te.Expr], te.Expr]


def attention(workload: Workload, target: Target, wanted: Layout | None) -> Implementation:
    rows = PlainRows(workload, target, workload.input("keys").shape[1])
    is_narrow = all(tensor.values.bits <= 8 for tensor in workload.inputs[:3])
    if not (rows.cpu.has_vectors and is_narrow) or any(0 in x.shape for x in workload.inputs):
        return rows.finish(_as_whole_tensors(rows))
    tiling = _QueryTiling(rows)
    return rows.finish(tiling.out, tiling)


def _output(rows: PlainRows, products: te.Tensor, weigh: Callable[[te.Tensor], Term]) -> te.Tensor:
    """All that follows the `products` of queries and keys, which may have spare queries."""
    scores, workload = plain(products), rows.workload
    if "mask" in workload.positions:
        mask = definitions.mask_in_sums(rows, rows.fed("mask"))
        scores = term(lambda s, m: s + m, products, _with_rows(mask, products.shape[2]))
    value = definitions.attention(rows, definitions.attention_scores(rows, scores), weigh)
    size = workload.output.shape[2] // workload.attrs["heads"]
    return rows.output(lambda n, q, c: value_at(value, (n, c // size, q, c % size)))


def _with_rows(mask: te.Tensor, count: int) -> te.Tensor:
    """Spare rows repeat the last."""
    *front, own, keys = mask.shape if mask.ndim > 1 else (1, 1)
    if own in (1, count):
        return mask
    return te.compute(
        (*front, count, keys), lambda *i: mask(*i[:-2], te.min(i[-2], own - 1), i[-1]), "rows"
    )


def _as_whole_tensors(rows: PlainRows) -> te.Tensor:
    heads, zero = (rows.workload.attrs[name] for name in ("heads", "zero_point"))
    queries, keys, values = map(rows.fed, ("queries", "keys", "values"))
    (batch, tokens, width), count = queries.shape, rows.channels
    depth, size = width // heads, values.shape[2] // heads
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

    return _output(rows, te.compute((batch, heads, tokens, count), product, "products"), weigh)


class _Product:
    """`(left − zero) @ right` for each head, by the processor's dot product. `result` has it."""

    def __init__(
        self,
        rows: PlainRows,
        shape: Sequence[int],
        depth: int,
        left: tuple[Matrix, TensorType, int],
        right: tuple[Matrix, TensorType],
    ) -> None:
        (read_left, left_type, zero), (read_right, right_type) = left, right
        self._types, origin = dot_operands(rows.cpu, left_type.values, right_type.values)
        origin = zero if self._types[0] == "int16" else origin
        *heads, queries, columns = shape
        self._lanes = lanes = rows.cpu.vector_bits // 32
        unit, blocks = 32 // ir.dtypes.bits(self._types[0]), -(-columns // lanes)
        self.words, self.blocks = -(-depth // unit), blocks + blocks % 2 * (blocks > 1)
        word, k = te.reduce_axis((0, self.words), "word"), te.reduce_axis((0, unit), "k")

        def code(n: te.Expr, h: te.Expr, q: te.Expr, d: te.Expr) -> te.Expr:
            own = (read_left(n, h, q, d) - origin).astype(self._types[0])
            return te.if_then_else(d < depth, own, te.const(0, own.dtype))

        def packed(n: te.Expr, h: te.Expr, *at: te.Expr) -> te.Expr:
            d, column = at[1] * unit + at[3], at[0] * lanes + at[2]
            own = read_right(n, h, te.min(d, depth - 1), te.min(column, columns - 1))
            return own.astype(self._types[1])

        def total(n: te.Expr, h: te.Expr, q: te.Expr, block: te.Expr, lane: te.Expr) -> te.Expr:
            x, w = self.codes[n, h, q, word * unit + k], self._packed[n, h, block, word, lane, k]
            return te.sum(x.astype("int32") * w.astype("int32"), [word, k])

        self.codes = te.compute((*heads, queries, self.words * unit), code, "codes")
        self._packed = te.compute((*heads, self.blocks, self.words, lanes, unit), packed, "packed")
        self.sums = te.compute((*heads, queries, self.blocks, lanes), total, "sums")
        d = te.reduce_axis((0, depth), "d")
        column_sums = te.compute(
            (*heads, columns), lambda n, h, c: te.sum(read_right(n, h, d, c).astype("int32"), d)
        )

        def result(n: te.Expr, h: te.Expr, q: te.Expr, c: te.Expr) -> te.Expr:
            own = self.sums[n, h, q, c // lanes, c % lanes]
            return own if origin == zero else own + (origin - zero) * column_sums[n, h, c]

        self.result = te.compute(shape, result, "products")

    def schedule(self, s: te.Schedule, vectors: int, is_transposed: bool) -> None:
        """`is_transposed` says that the right matrix has its depth along memory."""
        packed, sums = s[self._packed], s[self.sums]
        (packed.vectorize if is_transposed else packed.unroll)(packed.op.axis[-1])
        spread_over_threads(packed, packed.fuse(*packed.op.axis[:2]), nominal_points(packed.op))
        *_, row, block, lane = sums.op.axis
        word, k = sums.op.reduce_axis
        sums.compute_whole(block)
        sums.compute_whole(lane)
        block_tile, vector = sums.split(block, math.gcd(vectors, self.blocks))
        sums.reorder(block_tile, word, row, vector, lane, k)
        sums.unroll(row)
        sums.unroll(vector)
        sums.tensorize(lane, dot(*self._types, self._lanes))


class _QueryTiling(Space):
    """A tile has so many `rows` of queries. Both products keep so many `vectors` for each."""

    def __init__(self, rows: PlainRows) -> None:
        workload, self._cpu = rows.workload, rows.cpu
        queries, keys, values = map(rows.fed, ("queries", "keys", "values"))
        (batch, self._tokens, width), heads = queries.shape, workload.attrs["heads"]
        depth, self._size = width // heads, values.shape[2] // heads
        # With spare queries, even the last tile is whole.
        front, last = (batch, heads, self._tokens + max(_ROWS) - 1), self._tokens - 1

        def weigh(weights: te.Tensor) -> Term:
            left = weights, TensorType(weights.shape, weights.dtype), definitions.WEIGHT_ZERO
            right = lambda n, h, t, c: values[n, t, h * self._size + c], workload.input("values")
            self._weighing = _Product(rows, (*front, self._size), rows.channels, left, right)
            return plain(self._weighing.result)

        self._scoring = _Product(
            rows,
            (*front, rows.channels),
            depth,
            (
                lambda n, h, q, d: queries[n, te.min(q, last), h * depth + d],
                workload.input("queries"),
                workload.attrs["zero_point"],
            ),
            (lambda n, h, d, t: keys[n, t, h * depth + d], workload.input("keys")),
        )
        self.out = _output(rows, self._scoring.result, weigh)
        self.knobs = {"rows": _ROWS, "vectors": (1, 2, 4)}

    def cost(self, choice: Mapping[str, np.ndarray]) -> np.ndarray:
        rows, cycles = choice["rows"], choice["rows"] * self._scoring.blocks * 10  # of the passes
        for product in (self._scoring, self._weighing):
            vectors = np.gcd(choice["vectors"], product.blocks)
            spills = np.maximum((rows + 1) * vectors + 2 - self._cpu.vector_registers, 0)
            step = np.maximum(rows * vectors / 2, SUM_LATENCY) + (rows + vectors) / 8 + 2 * spills
            cycles = cycles + product.blocks / vectors * product.words * step
        return cycles * -(-self._tokens // rows) * math.prod(self._scoring.sums.shape[:2])

    def schedule(self, choice: Mapping[str, int]) -> te.Schedule:
        s = te.create_schedule(self.out)
        out, (n, query, channel) = s[self.out], self.out.op.axis
        head, channel = out.split(channel, self._size)
        tile, row = out.split(query, choice["rows"])
        out.reorder(n, head, tile, row, channel)
        place = out.fuse(n, head, tile)
        spread_over_threads(out, place, nominal_points(self._scoring.sums.op) // 8)
        # If the last vector reached into the next head, each tile would compute that one too.
        widths = range(lanes_of(self.out.dtype, self._cpu), 0, -1)
        out.vectorize(out.split(channel, next(n for n in widths if self._size % n == 0))[1])
        for stage in s.stages[:-1]:
            if self._scoring.codes in upstream([stage.tensor]):
                self._schedule_pass(stage, out, place)
            elif stage.op.body and not stage.op.reduce_axis and 0 < stage.tensor.ndim <= 4:
                vectorize_copy(stage, self._cpu)  # of the mask
        self._scoring.schedule(s, choice["vectors"], is_transposed=True)
        self._weighing.schedule(s, choice["vectors"], is_transposed=False)
        return s

    def _schedule_pass(self, stage: te.Stage, out: te.Stage, place: te.IterVar) -> None:
        """A tile keeps its sums, its numbers for each row, and its rows of narrow values."""
        length = stage.tensor.shape[-1]
        if stage.op.reduce_axis or length == 1:
            stage.compute_at(out, place)
        elif stage.tensor.dtype == "int32":
            stage.compute_inline()
        else:
            stage.compute_at(out, place)
            vectorize_row(stage, stage.op.axis[-1], length, self._cpu)
