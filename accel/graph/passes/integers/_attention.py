"""Attention on integers as one operator, with all of its heads."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from accel.graph import ir
from accel.graph.ir import Builder, Shape, Value, compact, reshaped, transposed
from accel.graph.passes._attention import Term, attention_of
from accel.graph.passes.integers._affine import Affine
from accel.graph.passes.integers._known import Known
from accel.graph.passes.integers._rows import on_one_grid, zero_point
from accel.strategy.internal import fixed_point

_BY_TOKEN = (0, 2, 1, 3)  # from (batch, heads, tokens, size), and back
_LARGEST_SIZE = 1 << 14  # of a head, whose scores then leave room for a mask in 32 bits


def attended(value: Value, known: Known, block: int) -> Affine | None:
    """Heads are filled up to whole `block`s. The keys' zero point changes no softmax."""
    if not (found := attention_of(value)):
        return None
    operands = [on_one_grid(known.affine(x)) for x in (*found.scores.op.operands, found.values)]
    if not all(each and each.is_narrow for each in operands):
        return None
    queries, keys, values = filter(None, operands)
    (*stack, tokens, size), count = value.shape, found.scores.shape[-1]
    scale, zero = found.factor * queries.scale * keys.scale, zero_point(queries)
    is_usual = 2.0**-26 < scale < 2.0**10 and queries.ints.shape[-1] <= _LARGEST_SIZE
    is_alike = math.prod(stack) == math.prod(found.scores.shape[:-2])
    if zero is None or count > fixed_point.LONGEST_ROW or not (is_usual and is_alike):
        return None

    batch = _batch_of(keys.ints, math.prod(stack))
    leading = batch, math.prod(stack) // batch
    swapped = transposed(
        keys.ints, [*range(keys.ints.rank - 2), keys.ints.rank - 1, keys.ints.rank - 2]
    )
    stacks = found.scores.shape[:-2], found.scores.shape[:-2], tuple(stack)
    q, k, v = (
        _side_by_side(x, own, leading, block)
        for x, own in zip((queries.ints, swapped, values.ints), stacks, strict=True)
    )
    mask = (_mask(found.terms, leading, known),) if found.terms else ()
    op = ir.Attention(q, k, v, mask, leading[1], zero, scale, value.macs + found.scores.macs)
    by_head = reshaped(op.named(value.name), (batch, tokens, leading[1], -1))
    ints = reshaped(transposed(ir.sliced(by_head, {3: range(size)}), _BY_TOKEN), value.shape)
    bound = op.unit << 8
    return Affine(
        ints, (-bound, bound), values.scale / op.unit, values.bias * op.unit, values.offset
    )


def _batch_of(keys: Value, matrices: int) -> int:
    """Exporters may merge samples and heads. The source of the keys tells them apart."""
    count = keys.shape[-1]
    while isinstance(keys.op, ir.Movement):
        keys = keys.op.data
    batch, rest = divmod(math.prod(keys.shape[:-1]), count)
    return batch if batch and not rest and matrices % batch == 0 else 1


def _side_by_side(matrices: Value, stack: Shape, leading: Shape, block: int) -> Value:
    *_, tokens, size = matrices.shape
    whole = ir.Broadcast(matrices, (*stack, tokens, size)).named()
    by_token = transposed(reshaped(whole, (*leading, tokens, size)), _BY_TOKEN)
    filled = ir.Pad(by_token, (0,) * 4, (0, 0, 0, -size % block)).named()
    return reshaped(filled, (leading[0], tokens, -1))


def _mask(terms: Sequence[Term], leading: Shape, known: Known) -> Value:
    """The sum of the terms in steps of the scores. Layers that have the same share it."""
    parts = []
    for values, factor, shape in terms:
        own = _without_repeats(known.real(values))
        *stack, rows, _ = sizes = (1,) * (len(shape) - own.rank) + own.shape
        picks = np.broadcast_to(np.arange(math.prod(stack)).reshape(stack), shape[:-2])
        picks = np.array(compact(picks.reshape(leading)), ndmin=2)
        by_head = ir.Gather(reshaped(own, (-1, *sizes[-2:])), ir.constant(picks), 0).named()
        whole = ir.Broadcast(by_head, (*picks.shape, rows, shape[-1])).named()
        parts.append(Builder(values.name).multiply(whole, factor))
    total = functools.reduce(Builder(parts[0].name).add, parts)
    step, zero = np.array(fixed_point.SCORE_STEP, np.float32), np.zeros((), np.int64)
    return ir.Quantize(total, step, zero, "int16", -(2**15), 2**15 - 1).named()


def _without_repeats(value: Value) -> Value:
    """With a size of 1 along the axes on which it is only broadcast."""

    @functools.cache
    def shape_of(each: Value) -> Shape:
        if each.is_constant:
            return compact(ir.array_of(each)).shape
        if isinstance(each.op, ir.Elementwise | ir.Broadcast):
            arrays = (x.shape for x in each.op.fields.values() if isinstance(x, np.ndarray))
            return np.broadcast_shapes(*map(shape_of, each.op.operands), *arrays)
        return each.shape

    sizes = np.broadcast_shapes(shape_of(value), (1,) * value.rank)
    return ir.sliced(value, dict(enumerate(map(range, sizes))))
