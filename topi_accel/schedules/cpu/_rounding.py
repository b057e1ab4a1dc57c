"""A layer's rounding on the CPU: by the integer formula, or in float64 where that is exact."""

from collections.abc import Callable
from typing import Any

import numpy as np

from accel import ir, te
from accel.backends.llvm import Processor
from accel.strategy import Layout, TensorType, Workload
from isa import Requant
from topi_accel.schedules.cpu._layouts import Prepared

_EXACT = 2.0**52  # Two whole numbers below this add up exactly in float64.


def record_columns(records: TensorType) -> Layout:
    """Requantisation records as (2, channels)."""
    return Prepared(records, TensorType(records.shape[::-1], "int64"), np.transpose)


class Rounder:
    """Called with a sum and its channel, it gives the output. `feed` gives the records in a layout.

    With wide vectors, float64 takes a third of the steps. The records decide whether it is exact,
    so that is a flag among the constants.
    """

    def __init__(
        self, workload: Workload, cpu: Processor, feed: Callable[[Layout], te.Tensor]
    ) -> None:
        self._workload, records = workload, workload.inputs[-1]
        self._columns, self._in_floats = feed(record_columns(records)), None
        if "avx2" in cpu.features and workload.rounding == "even":
            channels = records.shape[0]
            self._in_floats = (
                feed(Prepared(records, TensorType((2, channels), "float64"), _reals)),
                feed(Prepared(records, TensorType((4, channels), "int32"), _bounds)),
            )

    def __call__(self, acc: te.Expr, channel: Any) -> te.Expr:
        columns, output = self._columns, self._workload.output
        value = te.requantize(
            acc, columns[0, channel], columns[1, channel], self._workload.rounding
        )
        if self._in_floats:
            reals, bounds = self._in_floats
            real = acc.astype("float64") * reals[0, channel] + reals[1, channel]
            whole = ir.Unary("int32", "lrint", real) + bounds[0, channel]
            fast = te.min(te.max(whole, bounds[1, channel]), bounds[2, channel])
            value = te.if_then_else(bounds[3, 0] > 0, fast, value)
        # For a bipolar output, the formula gives a bit.
        return (2 * value - 1 if output.values.bipolar else value).astype(output.container.name)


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
