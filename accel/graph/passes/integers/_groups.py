"""A dense layer whose weights have a scale for each group of inputs, as one integer layer."""

import math

import numpy as np

from accel.graph import ir
from accel.graph.passes.integers._affine import INT32, Affine, single
from accel.graph.passes.integers._weights import Weights, as_constant
from isa import Config, Extension, Memory

_MOST_SCALE = 2**15 - 1
_MOST_SUM = 2**24 - 1  # that the vector unit takes as a factor
_SHIFTS = (0, 4, 8, 12)


def in_groups(
    name: str, op: ir.Dense, data: Affine, weights: Weights, edges: list[int], config: Config
) -> Affine | None:
    """`edges` are where the scale changes. None if a plain layer is as good, or this cannot be."""
    whole, centre = weights.whole[0, 0].T, single(data.steps_of(0))
    (outputs, inputs), size = whole.shape, math.gcd(*edges[:-1]) or whole.shape[1]
    starts = np.arange(0, inputs, size)
    if centre not in range(-128, 128) or data.ints.rank != 2 or (starts % config.block).any():
        return None
    offsets = _offsets(whole, starts, config)
    rows = len(starts) * (3 if offsets.any() else 1)  # of accumulators, for one row of outputs
    if rows == 1 or rows >= config.depth(Memory.ACC) or np.abs(offsets).max() > 127:
        return None
    kernel = whole - offsets.repeat(size, axis=1)[:, :inputs]
    if kernel.min() < -128 or kernel.max() > 127:
        return None

    real = np.broadcast_to(weights.scale[0, 0], (inputs, outputs))[starts].T
    step = np.abs(real).max(axis=1) / _MOST_SCALE
    scales = np.rint(real / np.where(step, step, 1)[:, None]).astype(np.int64)
    sums = np.add.reduceat(np.abs(whole), starts, axis=1, dtype=np.int64) * 255
    bound = int((np.abs(scales) * sums).sum(axis=1).max())
    shift = next((n for n in _SHIFTS if (bound >> n) + len(starts) <= INT32[1]), None)
    if shift is None or sums.max() > _MOST_SUM or size * 255 > _MOST_SUM:
        return None
    layer = ir.GroupedDense(
        data.ints,
        as_constant(kernel, name),
        ir.constant(scales, "int16", f"{name}.scales"),
        (ir.constant(offsets, "int8", f"{name}.offsets"),) if offsets.any() else (),
        size + -size % config.block,
        centre,
        shift,
        is_counted=op.is_counted,
    )
    most = (bound >> shift) + len(starts)
    return Affine(layer.named(name), (-most, most), step * 2**shift)


def _offsets(whole: np.ndarray, starts: np.ndarray, config: Config) -> np.ndarray:
    """What to take from each group, so that the rest has as few bits as a LOAD can widen."""
    low, high = (
        f.reduceat(whole, starts, axis=1).astype(np.int64) for f in (np.minimum, np.maximum)
    )
    halves = (2, 8, 128) if config.has(Extension.PACKED_WEIGHTS) else (128,)
    half = next((n for n in halves if (high - low).max() < 2 * n), 128)
    is_worth_it = half < 128 or len(starts) > 1
    return (np.minimum(low + half, 0) + np.maximum(high - half + 1, 0)) * is_worth_it
