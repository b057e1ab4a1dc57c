"""Blocked kernels that multiply: floats, and integers by the processor's dot product."""

import math
from collections.abc import Sequence

import numpy as np

from accel import ir, te
from accel.backends.llvm import Processor, dot
from accel.errors import UnsupportedError
from accel.strategy import Workload
from accel.target import Target
from isa import IntType
from topi_accel.schedules.cpu._blocked import Blocked, unroll_tile
from topi_accel.schedules.cpu._layouts import padded_to

_MOST_UNROLLED = 5  # taps


class FloatProduct(Blocked):
    def __init__(self, workload: Workload, target: Target) -> None:
        super().__init__(workload, target)
        self.lanes = max(self.cpu.vector_bits // ir.dtypes.bits(self.data.dtype), 1)
        if self.groups != self.product.groups or self.product.pad_value:
            # Zeros between merged groups would spread one group's infinities to the others.
            raise UnsupportedError("a blocked float kernel needs whole blocks and pads with 0")

    def define_sums(self) -> te.Tensor:
        data = self.with_border(self.recoded(lambda x: x, self.depth))
        kernel = self.weights(self.depth, (self.depth, self.lanes), data.dtype, lambda w: w)
        c, per_group = te.reduce_axis((0, self.depth), "c"), self.blocks // self.groups

        def value(pixel: te.Expr, block: te.Expr, part: te.Expr, lane: te.Expr) -> te.Expr:
            x = data[*self.tap_position(pixel), block // per_group * self.depth + c]
            return te.sum(x * kernel[block, *self.taps, c, lane], [*self.taps, c])

        return te.compute(self.sums_shape, value, "sums")

    def schedule_sums(self, s: te.Schedule) -> None:
        unroll_tile(s[self.sums])
        s[self.sums].vectorize(self.sums.op.axis[-1])


class IntegerProduct(Blocked):
    """Four bytes to a lane where the processor has that, exactly. Otherwise two of int16.

    A processor with no vectors takes the values one by one, as they are.
    """

    _sums_type = "int32"

    def __init__(self, workload: Workload, target: Target) -> None:
        super().__init__(workload, target)
        data, kernel = self.data_type.values, self.kernel_type.values
        if not (_holds("int16", data) and _holds("int16", kernel)):
            raise UnsupportedError("a blocked integer kernel takes operands that fit in int16")
        self._types, self.origin = dot_operands(self.cpu, data, kernel)
        if self._types[0] == "int16":
            self.spare_registers = 2
        self.pad_code = _code_of(self.product.pad_value - self.origin, self._types[0])

    def define_sums(self) -> te.Tensor:
        word_bits = ir.dtypes.bits(self._sums_type)
        unit = word_bits // ir.dtypes.bits(self._types[0]) if self.cpu.has_vectors else 1
        # With few channels, as in a photo, the values under a row of the window count as one tap.
        is_gathered = bool(self.depth % unit) and (self.groups, self.window.dilation[1]) == (1, 1)
        run = self.depth * self.window.size[1] if is_gathered else self.depth
        words, per_group = -(-run // unit), self.blocks // self.groups

        def code(x: te.Expr) -> te.Expr:
            return (x - self.origin).astype(self._types[0])

        def arrange(w: np.ndarray) -> np.ndarray:
            if is_gathered:
                w = padded_to(w.reshape(*w.shape[:2], 1, run, -1), 3, words * unit)
            return w.reshape(*w.shape[:3], words, unit, self.lanes).swapaxes(4, 5)

        if is_gathered:
            depth = self.depth
            data = self.in_rows(lambda *at: code(self.read(*at)), depth, words * unit - run)
            self.taps[1] = te.reduce_axis((0, 1), "dx")
        else:
            data = self.with_border(self.recoded(code, depth := words * unit))
        kernel = self.weights(depth, (words, self.lanes, unit), self._types[1], arrange)
        word, k = te.reduce_axis((0, words), "word"), te.reduce_axis((0, unit), "k")

        def value(pixel: te.Expr, block: te.Expr, part: te.Expr, lane: te.Expr) -> te.Expr:
            (n, y, x), at = self.tap_position(pixel), (block // per_group * words + word) * unit + k
            own = data[n, y, x * depth + at] if is_gathered else data[n, y, x, at]
            w = kernel[block, *self.taps, word, lane, k]
            return te.sum(
                own.astype(self._sums_type) * w.astype(self._sums_type), [*self.taps, word, k]
            )

        return te.compute(self.sums_shape, value, "sums")

    def schedule_sums(self, s: te.Schedule) -> None:
        unroll_tile(s[self.sums], self.sums.op.reduce_axis[-1])
        if self.cpu.has_vectors:
            intrinsic = dot(*self._types, self.lanes, self._sums_type)
            s[self.sums].tensorize(self.sums.op.axis[-1], intrinsic)


class ShortProduct(IntegerProduct):
    """Without VNNI, operands so narrow that 16 bits hold every sum take half as many steps."""

    _sums_type = "int16"
    step_cycles = 0.55

    def __init__(self, workload: Workload, target: Target) -> None:
        if workload.inputs[0].is_float:
            raise UnsupportedError("its values are floats")
        super().__init__(workload, target)
        if self._types[0] != "int16" or "ssse3" not in self.cpu.features:
            raise UnsupportedError("the processor has a better product of bytes, or none")
        data, kernel = self.data_type.values, self.kernel_type.values
        self._types, self.origin = ("uint8", "int8"), min(data.min, self.product.pad_value)
        self.lanes, self.pad_code = self.cpu.vector_bits // 16, self.product.pad_value - self.origin
        top, terms = (
            max(data.max, self.product.pad_value) - self.origin,
            self.depth * math.prod(self.window.size),
        )
        # Sums that are never negative may wrap, and are then read as unsigned.
        self._whole = "int16" if kernel.min < 0 else "uint16"
        term = top * max(-kernel.min, kernel.max)
        if (
            top > 255
            or not _holds("int8", kernel)
            or term * terms > IntType.parse(self._whole).max
            or 2 * term >= 2**15
        ):
            raise UnsupportedError("its sums may not fit 16 bits")

    def combine(self, parts: Sequence[te.Expr]) -> te.Expr:
        return parts[0].astype(self._whole).astype("int32")


class Depthwise(Blocked):
    """One output for each channel. With unsigned bytes, a multiply and an add are one step."""

    step_cycles = 0.6

    def __init__(self, workload: Workload, target: Target) -> None:
        super().__init__(workload, target)
        product, is_integer = self.product, not self.data_type.is_float
        if product.is_dense or not product.groups == product.channels == product.outputs > 1:
            raise UnsupportedError("the layer is not depthwise")
        if not (is_integer and self.data_type.values.bits <= 8 and self.cpu.has_vectors):
            raise UnsupportedError("the depthwise kernel takes bytes, and needs vectors")
        if not _holds("int16", self.kernel_type.values):
            raise UnsupportedError("the depthwise kernel takes weights that fit in int16")
        self.origin = -128 if self.data_type.values.min < 0 else 0
        self.pad_code = _code_of(product.pad_value - self.origin, "uint8")

    @property
    def groups(self) -> int:
        return 1

    def hwio(self, kernel: np.ndarray) -> np.ndarray:
        return kernel

    def define_sums(self) -> te.Tensor:
        # Spare lanes read the next pixel's channels, and have weights of zero.
        channels = self.product.channels
        data = self.in_rows(
            lambda *at: (self.read(*at) - self.origin).astype("uint8"),
            channels,
            self.blocks * self.lanes - channels,
        )
        kernel = self.weights(1, (1, self.lanes), "int16", lambda w: w)

        def value(pixel: te.Expr, block: te.Expr, part: te.Expr, lane: te.Expr) -> te.Expr:
            n, y, x = self.tap_position(pixel)
            own = data[n, y, x * channels + block * self.lanes + lane].astype("int32")
            return te.sum(own * kernel[block, *self.taps, 0, lane].astype("int32"), self.taps)

        return te.compute(self.sums_shape, value, "sums")

    def schedule_sums(self, s: te.Schedule) -> None:
        unroll_tile(s[self.sums])
        s[self.sums].vectorize(self.sums.op.axis[-1])
        if self.window.size[1] <= _MOST_UNROLLED:  # Neighbouring pixels then share their loads.
            s[self.sums].unroll(self.taps[1])


def dot_operands(cpu: Processor, data: IntType, kernel: IntType) -> tuple[tuple[str, str], int]:
    """The types that the best dot product takes, and the value of the data that is its 0."""
    if not cpu.has_vectors:
        return (data.container.name, kernel.container.name), 0
    if data.bits <= 8 and _holds("int8", kernel):
        if cpu.features & {"avx512vnni", "avxvnni"}:
            return ("uint8", "int8"), -128 if data.min < 0 else 0
        if "dotprod" in cpu.features:
            return ("int8", "int8"), 128 if data.max > 127 else 0
    return ("int16", "int16"), 0


def _code_of(number: int, dtype: str) -> int | None:
    limits = IntType.parse(dtype)
    return number if limits.min <= number <= limits.max else None


def _holds(dtype: str, values: IntType) -> bool:
    limits = IntType.parse(dtype)
    return limits.min <= values.min and values.max <= limits.max
