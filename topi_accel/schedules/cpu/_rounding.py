"""A layer's rounding on the CPU: the integer formula, float64 where exact, or one comparison."""

from collections.abc import Callable
from typing import Any

import numpy as np

from accel import ir, te
from accel.backends.llvm import Processor
from accel.strategy import Layout, TensorType, Workload
from isa import Requant
from topi_accel.schedules.cpu._layouts import Prepared

_EXACT = 2.0**52  # Two whole numbers below this add up exactly in float64.
_SUMS = np.iinfo(np.int32)


def record_columns(records: TensorType) -> Layout:
    """Requantisation records as (2, channels)."""
    return Prepared(records, TensorType(records.shape[::-1], "int64"), np.transpose)


class Rounder:
    """Called with a sum and its channel, it gives the output. `feed` gives the records in a layout.

    With wide vectors, float64 takes a third of the steps. The records decide whether it is exact,
    so that is a flag among the constants. A result of one bit needs only a comparison.
    """

    def __init__(
        self, workload: Workload, cpu: Processor, feed: Callable[[Layout], te.Tensor]
    ) -> None:
        self._workload, records = workload, workload.inputs[-1]
        channels, is_even = records.shape[0], workload.rounding == "even"
        self._step = self._in_floats = None
        if cpu.has_vectors and is_even and workload.output.values.bits == 1:
            self._step = feed(Prepared(records, TensorType((3, channels), "int32"), _step))
            return
        self._columns = feed(record_columns(records))
        if "avx2" in cpu.features and is_even:
            self._in_floats = (
                feed(Prepared(records, TensorType((2, channels), "float64"), _reals)),
                feed(Prepared(records, TensorType((4, channels), "int32"), _bounds)),
            )

    def __call__(self, acc: te.Expr, channel: Any) -> te.Expr:
        output, step = self._workload.output, self._step
        if step is None:
            value = self._scaled(acc, channel)
        else:
            value = step[1, channel] + (
                (step[0, channel] < acc).astype("int32") * -1 & step[2, channel]
            )
        # For a bipolar output, the formula gives a bit.
        return (2 * value - 1 if output.values.bipolar else value).astype(output.container.name)

    def _scaled(self, acc: te.Expr, channel: Any) -> te.Expr:
        columns = self._columns
        value = te.requantize(
            acc, columns[0, channel], columns[1, channel], self._workload.rounding
        )
        if self._in_floats:
            reals, bounds = self._in_floats
            real = acc.astype("float64") * reals[0, channel] + reals[1, channel]
            whole = ir.Unary("int32", "lrint", real) + bounds[0, channel]
            fast = te.min(te.max(whole, bounds[1, channel]), bounds[2, channel])
            value = te.if_then_else(bounds[3, 0] > 0, fast, value)
        return value


def _step(records: np.ndarray) -> np.ndarray:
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


def _reals(records: np.ndarray) -> np.ndarray:
    own = Requant.unpack(records)
    return np.ldexp(
        np.array([own.multiplier, own.bias], np.float64), np.negative(own.shift, dtype=int)
    )


def _bounds(records: np.ndarray) -> np.ndarray:
    """The zero point, the clamp, and whether floats are exact for all results that pass it."""
    own, (scale, offset) = Requant.unpack(records), np.abs(_reals(records))
    ends = (
        np.abs(np.array([own.low, own.high], np.int64) - np.asarray(own.zero_point)).max(axis=0) + 1
    )
    is_exact = np.ldexp(ends + offset, np.asarray(own.shift, int)) < _EXACT
    is_usable = np.all(
        (is_exact | (scale == 0) & (offset == 0)) & (scale * 2**31 + offset < 2**31 - 256)
    )
    return np.array(np.broadcast_arrays(own.zero_point, own.low, own.high, is_usable))
