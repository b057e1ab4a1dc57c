"""Products of integers with weights. Each gives terms whose sum is its result: nearly always one.

There are several where the scale changes along the sum, where the sum could pass 32 bits, or where
a factor is too wide for an array. There are none where it must stay a product of real numbers.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from accel.graph import ir
from accel.graph.ir import Value, compact
from accel.graph.passes.integers._affine import INT32, NARROW_BITS, Affine, is_even, single
from accel.graph.passes.integers._factors import narrow_factors, part_of
from accel.graph.passes.integers._groups import in_groups
from accel.graph.passes.integers._known import Known
from accel.graph.passes.integers._shares import WithWeights, share_of
from accel.graph.passes.integers._weights import (
    MOST_WEIGHT,
    Weights,
    as_constant,
    on_a_grid,
    weights_of,
)
from isa import Config

_MOST_SCALES = 8  # along one sum, each of which takes a layer
_LEAST_BLOCK = 8


def product_terms(
    value: Value, op: WithWeights, known: Known, vectors: Config | None
) -> list[Affine]:
    """`vectors` is the hardware, if it has a vector unit."""
    factors, is_dense = narrow_factors(known.affine(op.data)), isinstance(op, ir.Dense)
    kernels = weights_of(op.kernel, 0 if is_dense else 3, known) if factors else []
    if is_dense:  # as HWIO, like the others
        kernels = [Weights(*(array.T[None, None] for array in each)) for each in kernels]
        factors = [data if data.varies_only_along() else _as_rows(data) for data in factors]
    terms: list[Affine] = []
    for data, weights in itertools.product(factors, kernels):
        if not (own := _terms(value.name, _counted(op, not terms), data, weights, vectors)):
            return []
        terms += own
    return terms


def _as_rows(data: Affine) -> Affine:
    return data.moved(lambda x: ir.reshaped(x, (x.shape[0], -1)))


def _counted(op: WithWeights, is_first: bool) -> WithWeights:
    return dataclasses.replace(op, is_counted=op.is_counted and is_first)


def _terms(
    name: str, op: WithWeights, data: Affine, weights: Weights, vectors: Config | None
) -> list[Affine]:
    """The data's scale goes after the product if each sample has one, or else into the weights'."""
    rank, after = data.ints.rank, compact(np.asarray(data.scale))
    if not is_even(after, rank, range(1, rank)):
        if not is_even(after, rank, range(rank - 1)):
            return []
        inputs, outputs = weights.whole.shape[2:]
        by_input = _by_input(after, inputs, outputs, getattr(op, "groups", 1))
        weights, after = Weights(weights.whole, weights.scale * by_input), np.ones(())
    if not is_even(weights.scale, 4, range(3)):
        weights = on_a_grid(weights.whole * weights.scale, 3) or weights
    edges = _edges_of_runs(weights) if vectors and isinstance(op, ir.Dense) else None
    if edges and (term := in_groups(name, op, data, weights, edges, vectors)):  # type: ignore[arg-type]
        return [term.mapped(after)]
    ways = (way(name, op, data, weights) for way in (_in_runs, _in_blocks, _in_masks))
    return [term.mapped(after) for term in next(filter(None, ways), [])]


def _by_input(row: np.ndarray, inputs: int, outputs: int, groups: int) -> np.ndarray:
    """The number of the data's channel that meets each weight, as (inputs, outputs) or smaller."""
    by_group = row.reshape(groups, inputs).T
    return by_group if groups == 1 else np.repeat(by_group, outputs // groups, axis=1)


def _edges_of_runs(weights: Weights) -> list[int] | None:
    """Where the scale changes from one input to the next, if it is the same for all taps."""
    if not is_even(weights.scale, 4, (0, 1)):
        return None
    scales = weights.scale[0, 0]
    changes = np.flatnonzero((scales[1:] != scales[:-1]).any(axis=1)) + 1
    return [0, *changes.tolist(), weights.whole.shape[2]]


def _in_runs(name: str, op: WithWeights, data: Affine, weights: Weights) -> list[Affine]:
    """A layer for each run of inputs that have one scale, and whose sum fits 32 bits."""
    if not (edges := _edges_of_runs(weights)) or len(edges) - 1 > _MOST_SCALES:
        return []
    edges = list(_within_32_bits(edges, weights.whole, _largest_factor(op, data)))
    is_cut, scales = len(edges) > 2, weights.scale[0, 0]
    if is_cut and getattr(op, "groups", 1) > 1:
        return []
    data = _as_rows(data) if is_cut and isinstance(op, ir.Dense) else data
    terms = []
    for begin, end in itertools.pairwise(edges):
        part = part_of(data, -1, range(begin, end)) if is_cut else data
        own = Weights(weights.whole[:, :, begin:end], scales[min(begin, len(scales) - 1)])
        if not (term := _term(name, op, part, own)):
            return []
        terms.append(term)
    return terms


def _in_blocks(name: str, op: WithWeights, data: Affine, weights: Weights) -> list[Affine]:
    """A dense layer for each block of inputs that shares a scale, side by side on a first axis."""
    edges, zero = _edges_of_runs(weights), single(data.steps_of(0))
    if not isinstance(op, ir.Dense) or not edges or zero is None:
        return []
    kernel, size = weights.whole[0, 0], math.gcd(*edges[:-1])
    (inputs, outputs), bound = kernel.shape, size * MOST_WEIGHT << NARROW_BITS
    if bound > INT32[1] or size < _LEAST_BLOCK:
        return []
    spare, rows = -inputs % size, ir.reshaped(data.ints, (data.ints.shape[0], inputs))
    rows = ir.Pad(rows, (0, 0), (0, spare), data.span[1]).named()
    blocks = ir.transposed(ir.reshaped(rows, (rows.shape[0], -1, size)), (1, 0, 2))
    stack = np.pad(kernel, ((0, spare), (0, 0))).reshape(-1, size, outputs)
    kernels = as_constant(stack.transpose(0, 2, 1), name)
    sums = ir.BatchDense(blocks, kernels, is_counted=op.is_counted).named(name)
    bias = -zero * stack.sum(axis=1, keepdims=True, dtype=np.int64)
    return [Affine(sums, (-bound, bound), weights.scale[0, 0, ::size, None], bias)]


def _in_masks(name: str, op: WithWeights, data: Affine, weights: Weights) -> list[Affine]:
    """A layer for each scale, on all of the data, with zeros for the other scales' weights."""
    *places, outputs = weights.scale.shape
    scales, labels = np.unique(weights.scale.reshape(-1, outputs), axis=0, return_inverse=True)
    terms: list[Affine] = []
    for label, scale in enumerate(scales) if len(scales) <= _MOST_SCALES else ():
        own = Weights(weights.whole * (labels.reshape(*places, 1) == label), scale)
        if not (term := _term(name, _counted(op, not terms), data, own)):
            return []
        terms.append(term)
    return terms


def _largest_factor(op: WithWeights, data: Affine) -> int:
    """That a weight can meet. A transposed convolution takes the zero point off first."""
    (low, high), zero = data.span, _padding_value(data) or 0
    if isinstance(op, ir.ConvTranspose):
        return max(abs(low - zero), abs(high - zero))
    return max(-low, high, abs(zero))


def _largest_sum(whole: np.ndarray, largest: int) -> int:
    bound = math.prod(whole.shape[:3]) * MOST_WEIGHT * largest
    return bound if bound <= INT32[1] else int(np.abs(whole).sum(axis=(0, 1, 2)).max()) * largest


def _within_32_bits(edges: list[int], whole: np.ndarray, largest: int) -> Iterator[int]:
    """`edges`, with more between them wherever a sum could overflow."""
    for begin, end in itertools.pairwise(edges):
        if end - begin == 1 or _largest_sum(whole[:, :, begin:end], largest) <= INT32[1]:
            yield begin
        else:
            yield from list(_within_32_bits([begin, (begin + end) // 2, end], whole, largest))[:-1]
    yield edges[-1]


def _padding_value(data: Affine) -> Any:
    """The integer that stands for zero throughout, if there is one that the type holds."""
    zero, values = single(data.steps_of(0)), data.ints.type.values
    return zero if zero is not None and values.min <= zero <= values.max else None


def _term(name: str, op: WithWeights, data: Affine, weights: Weights) -> Affine | None:
    """One layer, in steps of the data. `weights` have one scale for each output, or one in all."""
    kernel, scale = weights
    # A weight of 255 would need a third pass through the array, and -255 does not.
    if kernel.max() == MOST_WEIGHT:
        sign = np.where(kernel.max(axis=(0, 1, 2)) == MOST_WEIGHT, -1, 1).astype(kernel.dtype)
        kernel, scale = kernel * sign, scale * sign
    if (bound := _largest_sum(kernel, _largest_factor(op, data))) > INT32[1]:
        return None
    stored = as_constant(kernel[0, 0].T if isinstance(op, ir.Dense) else kernel, name)
    layer, zero = dataclasses.replace(op, data=data.ints, kernel=stored), _padding_value(data)

    if zero is not None and isinstance(layer, ir.ConvTranspose):
        centred = dataclasses.replace(layer, zero_point=zero)
        return Affine(centred.named(name), (-bound, bound), scale)
    if zero is not None:
        layer = dataclasses.replace(layer, pad_value=zero) if isinstance(layer, ir.Conv) else layer
        bias = -zero * kernel.sum(axis=(0, 1, 2), dtype=np.int64)
        return Affine(layer.named(name), (-bound, bound), scale, bias)
    # The data is the integers plus some numbers, whose share of the result is known now.
    with np.errstate(all="ignore"):
        numbers = data.bias + np.where(data.offset, np.divide(data.offset, data.scale), 0)
    if not np.isfinite(numbers).all():
        return None
    share = share_of(numbers, layer, kernel)
    if np.abs(share).max() >= 2**53:
        return None
    bias = np.rint(share).astype(np.int64)
    return Affine(layer.named(name), (-bound, bound), scale, bias, (share - bias) * scale)
