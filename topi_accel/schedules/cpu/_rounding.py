"""A layer's rounding on the CPU: the integer formula, floats where exact, or one comparison."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from accel import ir, te
from accel.backends.llvm import Processor
from accel.strategy import Layout, TensorType, Workload
from topi_accel.schedules.cpu import _records
from topi_accel.schedules.cpu._layouts import Feeds, Prepared

ANY_SUM = 2**31


def record_columns(records: TensorType) -> Layout:
    """Requantisation records as (2, channels)."""
    return Prepared(records, TensorType(records.shape[::-1], "int64"), np.transpose)


def largest(tensor: TensorType) -> int:
    """The most that the size of one of its values can be."""
    return max(-tensor.values.min, tensor.values.max)


class Rounder:
    """Called with a sum and its channel, it gives the output. No sum is larger than `reach`.

    With wide vectors, float64 takes a third of the integer formula's steps, and float32 a sixth.
    The records decide whether either is exact, so each has a flag among its constants.
    """

    def __init__(
        self, workload: Workload, cpu: Processor, feeds: Feeds, reach: int = ANY_SUM
    ) -> None:
        self._workload, self._feeds, self._reach = workload, feeds, min(reach, ANY_SUM)
        self._source = len(workload.inputs) - 1
        records, bits = workload.inputs[-1], workload.output.values.bits
        self._step = self._doubles = self._singles = None
        is_even = workload.rounding == "even"
        if cpu.has_vectors and is_even and bits == 1:
            self._step = self._constant(3, "int32", _records.step)
            return
        self._columns = feeds.add("records", self._source, record_columns(records))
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
        words = self._columns[0, channel], self._columns[1, channel]
        value = te.requantize(acc, *words, self._workload.rounding)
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

    def _constant(
        self, rows: int, dtype: str, make: Callable[[np.ndarray], np.ndarray]
    ) -> te.Tensor:
        records = self._workload.inputs[-1]
        layout = Prepared(records, TensorType((rows, records.shape[0]), dtype), make)
        return self._feeds.add("records", self._source, layout)


def _if_exact(whole: te.Expr, wholes: te.Tensor, channel: Any, otherwise: te.Expr) -> te.Expr:
    """The last rows of `wholes` are a number to add, the clamp, and the flag."""
    added, low, high, flag = range(wholes.shape[0] - 4, wholes.shape[0])
    clamped = te.min(
        te.max(whole + wholes[added, channel], wholes[low, channel]), wholes[high, channel]
    )
    return te.if_then_else(wholes[flag, 0] > 0, clamped, otherwise)
