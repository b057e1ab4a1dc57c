"""A layer's rounding records, restated as the constants of cheaper formulas with the same results.

`reach` is the most that the size of a sum can be. Beyond it, the formulas may differ.
"""

import dataclasses

import numpy as np

from isa import Requant, TfliteRequant

_EXACT_DOUBLE = 2.0**52  # Two whole numbers below this add up exactly in float64.
_EXACT_SINGLE = 2.0**24
_SAFE_INT32 = 2.0**31 - 2.0**17  # It leaves room for a zero point.
_LONGEST_SHIFT = 58  # This gives zero, as any longer one does.
_MOST_STEPS = 255
_SUMS = np.iinfo(np.int32)


def step(records: np.ndarray) -> np.ndarray:
    """For a clamp to two values: the last sum before the step, the result there, and the step."""
    own = vars(Requant.unpack(records)).values()
    multiplier, bias, shift, zero_point, low, high = (np.asarray(f).astype(object) for f in own)
    level, low = high - zero_point, np.minimum(low, high)
    # The least `acc × multiplier` that rounds to `level`. A tie does only if `level` is even.
    least = (level << shift) - ((1 << shift) >> 1) + level % 2 * (shift > 0) - bias
    is_rising = multiplier >= 0
    last = (least - is_rising) // np.where(multiplier == 0, 1, multiplier)
    last = np.where(multiplier == 0, np.where(least > 0, _SUMS.max, _SUMS.min - 1), last)
    before, after = np.where(is_rising, [low, high], [high, low])
    before = np.where(last < _SUMS.min, after, before)
    return np.array([np.clip(last, _SUMS.min, _SUMS.max), before, after - before], np.int32)


def tflite_fields(records: np.ndarray) -> np.ndarray:
    """A row for each step of TFLite's rounding, in their order. The zero point comes last."""
    own = TfliteRequant.unpack(records)
    half, zero = np.left_shift(1, own.right_shift) >> 1, np.asarray(own.zero_point)
    steps = own.bias, own.left_shift, own.multiplier, half, own.right_shift
    return np.array([*steps, own.low - zero, own.high - zero, zero])


def doubles(records: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """For `round(acc × scale + offset) + zero_point` in float64, and then the clamp.

    It gives the two reals, and the three whole numbers with a last row that says if it is exact.
    """
    own = _reached(records, reach)
    reals = np.ldexp(np.array([own.multiplier, own.bias], np.float64), -own.shift)
    scale, offset = np.abs(reals)
    ends = np.maximum(abs(own.low - own.zero_point), abs(own.high - own.zero_point)) + 1
    product = np.minimum(ends + offset, scale * reach)
    is_exact = np.ldexp(np.maximum(product, offset), own.shift) < _EXACT_DOUBLE
    is_usable = np.all(is_exact & (scale * reach + offset < _SAFE_INT32))
    return reals, np.array(np.broadcast_arrays(own.zero_point, own.low, own.high, is_usable))


def singles(records: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """For `floor((acc + start) × scale + rest) + middle` in float32, and then the clamp.

    The scale has 24 bits. `start` takes all of the offset that is a multiple of it, so that the
    rest has 24 bits too. It gives the two reals, and the four whole numbers with a last row that
    says if it is exact.
    """
    own = _reached(records, reach)
    multiplier = np.where(own.multiplier, own.multiplier, 1)  # to divide by
    shift, steps = own.shift, own.high - own.low
    middle = own.high - steps // 2
    level = (middle - own.zero_point) * (steps > 0)
    offset = own.bias + (1 << shift >> 1) - (level << shift)

    # The floor takes every tie up. One less takes them all down, which does if all should go down.
    near = np.arange(-(_MOST_STEPS // 2), _MOST_STEPS // 2 + 1)[:, None]
    has_tie = ((near << shift) - offset) % multiplier == 0
    has_tie &= (shift > 0) & (own.low < middle + near) & (middle + near <= own.high)
    up, down = ((has_tie & ((level + near) % 2 == parity)).any(axis=0) for parity in (0, 1))
    start, rest = np.divmod((offset - down) * (steps > 0), multiplier)

    reals = np.ldexp(np.array([own.multiplier, rest], np.float64), -shift)
    scale, farthest = np.abs(reals[0]), reach + np.abs(start)
    is_usable = np.all(
        (steps <= _MOST_STEPS)
        & ~(up & down)
        & (steps // 2 <= scale * (_EXACT_SINGLE - 2))
        & (np.maximum(scale, 1) * (farthest + 1) < _SAFE_INT32)
    )
    return reals, np.array(np.broadcast_arrays(start, middle, own.low, own.high, is_usable))


@dataclasses.dataclass(frozen=True)
class _Columns:
    multiplier: np.ndarray
    bias: np.ndarray
    shift: np.ndarray
    zero_point: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _reached(records: np.ndarray, reach: int) -> _Columns:
    """With each clamp cut down to the results that can occur. Dead channels become constants."""
    own = _Columns(**vars(Requant.unpack(records)))
    shift = np.minimum(own.shift, _LONGEST_SHIFT)
    ends = np.array([[-reach], [reach]]) * np.abs(own.multiplier) + own.bias
    rounded = 2 * ends + (1 << shift) + (ends >> shift & 1) - 1 >> shift + 1
    low, high = np.minimum(np.maximum(rounded + own.zero_point, own.low), own.high)
    is_live = low < high
    return _Columns(
        own.multiplier * is_live, own.bias * is_live, shift * is_live, own.zero_point, low, high
    )
