"""A layer's rounding on the CPU: the integer formula, floats where exact, or one comparison."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from accel import ir, te
from accel.backends.llvm import Processor
from accel.strategy import TensorType, Workload
from topi_accel.schedules.cpu import _records
from topi_accel.schedules.cpu._layouts import Feeds, Prepared, padded_to

ANY_SUM = 2**31
_MOST_LANES = 64


def largest(tensor: TensorType) -> int:
    """The most that the size of one of its values can be."""
    return max(-tensor.values.min, tensor.values.max)


def _by_channel(
    feeds: Feeds,
    source: int,
    records: TensorType,
    cpu: Processor,
    rows: int,
    dtype: str,
    make: Callable[[np.ndarray], np.ndarray],
) -> te.Tensor:
    """A constant with a column for each channel. With spare ones, no load of it needs a mask."""
    columns = records.shape[0] + -records.shape[0] % _MOST_LANES * cpu.has_vectors
    packed = TensorType((rows, columns), dtype)
    layout = Prepared(records, packed, lambda own: padded_to(make(own), 1, columns))
    return feeds.add("records", source, layout)


def formula(
    workload: Workload, cpu: Processor, feeds: Feeds, source: int, clamped: bool = True
) -> Callable[[te.Expr, Any], te.Expr]:
    """`te.requantize` of a sum and its channel, by the records that are input number `source`."""
    fed = functools.partial(_by_channel, feeds, source, workload.inputs[source], cpu)
    if workload.rounding == "even" or not cpu.has_vectors:
        words = fed(2, "int64", np.transpose)
        return lambda acc, c: te.requantize(
            acc, words[0, c], words[1, c], workload.rounding, clamped
        )
    fields = fed(8, "int32", _records.tflite_fields)

    def in_32_bits(acc: te.Expr, channel: Any) -> te.Expr:
        bias, left, multiplier, half, right, low, high, zero = (
            fields[n, channel] for n in range(8)
        )
        product = (acc + bias << (left & 31)).astype("int64") * multiplier.astype("int64")
        upper = (product + (1 << 30) >> 31).astype("int32")
        size = (te.max(upper, -upper) + half).astype("uint32") >> (right & 31).astype("uint32")
        value = te.if_then_else(upper < 0, -size.astype("int32"), size.astype("int32"))
        return (te.min(te.max(value, low), high) if clamped else value) + zero

    return in_32_bits


class Rounder:
    """Called with a sum and its channel, it gives the output. No sum is larger than `reach`.

    With wide vectors, float64 takes a third of the integer formula's steps, and float32 a sixth.
    The records decide whether either is exact, so each has a flag among its constants.
    """

    def __init__(
        self, workload: Workload, cpu: Processor, feeds: Feeds, reach: int = ANY_SUM
    ) -> None:
        self._workload, self._reach = workload, min(reach, ANY_SUM)
        source = len(workload.inputs) - 1  # The records come last.
        self._constant = functools.partial(_by_channel, feeds, source, workload.inputs[-1], cpu)
        bits = workload.output.values.bits
        self._step = self._doubles = self._singles = None
        is_even = workload.rounding == "even"
        if cpu.has_vectors and is_even and bits == 1:
            self._step = self._constant(3, "int32", _records.step)
            return
        self._formula = formula(workload, cpu, feeds, source)
        if is_even and "avx2" in cpu.features:
            self._doubles = self._restated(_records.doubles, "float64", 4)
        if is_even and "avx512f" in cpu.features and bits <= 8 and reach < ANY_SUM // 2:
            self._singles = self._restated(_records.singles, "float32", 5)

    def __call__(self, acc: te.Expr, channel: Any) -> te.Expr:
        output, value = self._workload.output, self.level(acc, channel)
        return (2 * value - 1 if output.values.bipolar else value).astype(output.container.name)

    def level(self, acc: te.Expr, channel: Any) -> te.Expr:
        """The formula's int32. For a bipolar output, that is a bit."""
        if (step := self._step) is not None:
            is_past = (step[0, channel] < acc).astype("int32")
            return step[1, channel] + (is_past * -1 & step[2, channel])
        value = self._formula(acc, channel)
        if self._doubles:
            reals, wholes = self._doubles
            real = acc.astype("float64") * reals[0, channel] + reals[1, channel]
            value = _if_exact(ir.Unary("int32", "lrint", real), wholes, channel, value)
        if self._singles:
            reals, wholes = self._singles
            moved = (acc + wholes[0, channel]).astype("float32")
            x, scale, rest = (
                v.astype("float64") for v in (moved, reals[0, channel], reals[1, channel])
            )
            floor = ir.Unary("int32", "lrint", te.floor(x * scale + rest))
            value = _if_exact(floor, wholes, channel, value)
        return value

    def _restated(
        self,
        restate: Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]],
        dtype: str,
        rows: int,
    ) -> tuple[te.Tensor, te.Tensor]:
        def part(number: int, records: np.ndarray) -> np.ndarray:
            return restate(records, self._reach)[number]

        return (
            self._constant(2, dtype, functools.partial(part, 0)),
            self._constant(rows, "int32", functools.partial(part, 1)),
        )


def _if_exact(whole: te.Expr, wholes: te.Tensor, channel: Any, otherwise: te.Expr) -> te.Expr:
    """The last rows of `wholes` are a number to add, the clamp, and the flag."""
    added, low, high, flag = range(wholes.shape[0] - 4, wholes.shape[0])
    clamped = te.min(
        te.max(whole + wholes[added, channel], wholes[low, channel]), wholes[high, channel]
    )
    return te.if_then_else(wholes[flag, 0] > 0, clamped, otherwise)
