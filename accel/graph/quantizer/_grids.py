"""Grids: the real numbers that a tensor's integers stand for, and how they are chosen."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import ml_dtypes
import numpy as np

from accel.graph import ir
from accel.graph.quantizer._observe import Observed

_TYPES = {4: ml_dtypes.int4, 8: np.int8, 16: np.int16}
_HEADROOM = 2  # 16 bits are enough to leave room for values that calibration did not see
_PERCENTILE = 99.99
_SHARES = np.geomspace(1, 1 / 8, 19)  # of a range, among which the least error is sought
_FLAT = 2.0**-10  # of an activation's range: a quarter of a step

Range = tuple[float, float]


class Grid(NamedTuple):
    """`(integer − zero_point) × scale`. An array of scales lies along `axis`.

    With a `block`, each scale is for so many values along that axis.
    """

    bits: int
    scale: np.ndarray
    zero_point: int = 0
    axis: int = -1
    block: int = 0

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(_TYPES.get(self.bits, np.int32))

    def whole(self, real: np.ndarray) -> np.ndarray:
        half = 2.0 ** (self.bits - 1)
        return np.clip(np.rint(real / self._steps(real)) + self.zero_point, -half, half - 1)

    def nearest(self, real: np.ndarray) -> np.ndarray:
        return (self.whole(real) - self.zero_point) * self._steps(real)

    def _steps(self, real: np.ndarray) -> np.ndarray:
        if self.block:
            return self.scale.take(np.arange(real.shape[self.axis]) // self.block, self.axis)
        after = real.ndim - 1 - self.axis % real.ndim if self.scale.ndim else 0
        return self.scale.reshape(self.scale.shape + (1,) * after)


def relative_error(actual: np.ndarray, wanted: np.ndarray) -> float:
    return float(np.linalg.norm(actual - wanted) / (np.linalg.norm(wanted) or 1))


def _step(size: np.ndarray | float) -> np.ndarray:
    return np.where(np.asarray(size) > np.finfo(np.float32).tiny, size, 1).astype(np.float32)


def narrow(low: float, high: float, symmetric: bool = False) -> Grid:
    """Zero always lies on it."""
    low, high = min(low, 0), max(high, 0)
    if symmetric:
        return Grid(8, _step(max(-low, high) / 127))
    scale = _step((high - low) / 255)
    return Grid(8, scale, round(-128 - low / float(scale)))


def wide(seen: Sequence[Observed]) -> Grid:
    """Its step is a power of two, so that sums of such tensors round nothing."""
    largest = max(float(each.largest.max()) for each in seen) or 1
    return Grid(16, _step(2.0 ** math.ceil(math.log2(_HEADROOM * largest / 2**15))))


def _extremes(seen: Observed) -> Range:
    return float(seen.low.min()), float(seen.high.max())


def _percentiles(seen: Observed) -> Range:
    low, high = np.percentile(seen.rows, [100 - _PERCENTILE, _PERCENTILE])
    return float(low), float(high)


def _least_squares(seen: Observed) -> Range:
    low, high = _extremes(seen)
    ranges = [(low * share, high * share) for share in _SHARES]
    return min(ranges, key=lambda own: relative_error(narrow(*own).nearest(seen.rows), seen.rows))


METHODS: dict[str, Callable[[Observed], Range]] = {
    "minmax": _extremes,
    "percentile": _percentiles,
    "mse": _least_squares,
}


def without_flat_ends(ends: Range, activation: ir.Unary) -> Range:
    """The part of a range in which an activation still changes. GELU does not below about −4."""
    x = np.linspace(*ends, 1024, dtype=np.float32)
    y = ir.array_of(activation.with_operands(lambda _: ir.constant(x)).named())
    first, last = (np.argmax(np.abs(own - own[0]) > _FLAT * np.ptp(y)) for own in (y, y[::-1]))
    return float(x[max(int(first) - 1, 0)]), float(x[-max(int(last), 1)])


def of_weights(weights: np.ndarray, axis: int, bits: int, block: int = 0) -> Grid:
    """A scale for each index along `axis` or, of a matrix, for each `block` of the other axis."""
    if not block:
        others = tuple(other for other in range(weights.ndim) if other != axis)
        grid = Grid(bits, np.abs(weights).max(axis=others), axis=axis)
    else:
        starts = np.arange(0, weights.shape[1 - axis], block)
        largest = np.maximum.reduceat(np.abs(weights), starts, 1 - axis)
        grid = Grid(bits, largest, axis=1 - axis, block=block)
    options = [
        grid._replace(scale=_step(grid.scale * share / (2 ** (bits - 1) - 1)))
        for share in (_SHARES[:5] if bits < 8 else [1])  # So few steps are worth some clipping.
    ]
    if len(options) == 1:
        return options[0]
    squares = [np.square(each.nearest(weights) - weights) for each in options]
    errors = [np.add.reduceat(x, starts, 1 - axis) if block else x.sum(others) for x in squares]
    return grid._replace(scale=np.choose(np.argmin(errors, axis=0), [g.scale for g in options]))
