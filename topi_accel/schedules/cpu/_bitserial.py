"""Blocked kernels on bit planes: by vector popcount, or by tables that a byte shuffle reads.

For a bit `d` of the data and `b` of the kernel, `d × b` is `d & b`. A bipolar weight is `1 - 2b`,
and `d × (1 - 2b)` is `(d ^ b) - b`, whose last term is a constant. Bipolar data is `1 - 2d`.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from accel import ir, te
from accel.backends.llvm import WORD_BITS, gather_bits
from accel.errors import UnsupportedError
from accel.strategy import Layout, Plain, Workload
from accel.target import Target
from topi_accel._shapes import ravel
from topi_accel.nn.internal import pad_image
from topi_accel.schedules.cpu._blocked import Blocked, unroll_tile
from topi_accel.schedules.cpu._layouts import plane_bits
from topi_accel.schedules.cpu._planes import BitPlanes, can_take_planes, first_bit, places
from topi_accel.schedules.cpu._space import spread_over_threads

_NIBBLE = 4
_NIBBLES = WORD_BITS // _NIBBLE  # in a word


class _Planes(Blocked):
    data_places: list[int]

    def __init__(self, workload: Workload, target: Target) -> None:
        super().__init__(workload, target)
        if self.data_type.is_float or self.data_type.values.bits > 8:
            raise UnsupportedError("the CPU's bit-serial kernels take integers of up to 8 bits")
        self.a, self.w = self.data_type.values, self.kernel_type.values
        self.kernel_places = [1] if self.w.bipolar else places(self.w)

    def data_layout(self) -> Layout:
        is_whole = self.product.channels // self.product.groups % WORD_BITS == 0
        is_packed = is_whole and can_take_planes(self.workload, self.cpu)
        return (BitPlanes if is_packed else Plain)(self.data_type)

    @property
    def words(self) -> int:
        """Of one plane of one group."""
        return -(-self.depth // WORD_BITS)

    def define_planes(self) -> Callable[..., te.Expr]:
        """It gives the word at an image, a row, a column, a word's number and a plane."""
        self._packing, planes = None, self.data
        if isinstance(self.feeds[0].layout, Plain):
            codes = self.recoded(lambda x: x, self.words * WORD_BITS)
            if self.depth % WORD_BITS:
                self.kept(codes)
            whole = dataclasses.replace(self.data_type, shape=codes.shape)
            self._packing = planes = BitPlanes(whole).packing(codes)
        return lambda n, y, x, *word: planes[ravel((n, y, x), self.image[:3]), *word]

    def schedule_planes(self, s: te.Schedule) -> None:
        if self._packing is not None:
            stage = s[self._packing]
            pixel, _, plane = stage.op.axis
            stage.tensorize(plane, gather_bits(self.data.dtype, self.a.bits, first_bit(self.a)))
            spread_over_threads(stage, pixel, math.prod(self.image) // 4)

    def meet(self, data: te.Expr, kernel: te.Expr) -> te.Expr:
        return te.popcount(data ^ kernel if self.w.bipolar else data & kernel)

    def needs_offsets(self) -> bool:
        return self.w.bipolar or super().needs_offsets()

    def missing_from_sums(self, kernel: np.ndarray) -> np.ndarray | int:
        return -sum(self.data_places) * (kernel < 0).sum(axis=(0, 1, 2)) if self.w.bipolar else 0

    def require_whole_groups(self) -> None:
        if self.w.bipolar and self.groups != self.product.groups:
            raise UnsupportedError("bipolar weights have no zero to put between small groups")


class PopcountProduct(_Planes):
    """There is a sum for each pair of planes, so that the innermost loop has no shifts.

    Carry-save adders would take fewer steps, but their copies of registers cost more than that.
    """

    def __init__(self, workload: Workload, target: Target) -> None:
        super().__init__(workload, target)
        self.require_whole_groups()
        self.origin, self.data_places = int(self.a.bipolar), places(self.a)
        self.parts, self.spare_registers = self.a.bits * self.w.bits, 3
        features = self.cpu.features
        self.step_cycles = 0.85 if "avx512vpopcntdq" in features else 2 if "neon" in features else 4

    def combine(self, parts: Sequence[te.Expr]) -> te.Expr:
        worths = map(math.prod, itertools.product(self.data_places, self.kernel_places))
        first, *rest = (part * worth for part, worth in zip(parts, worths, strict=True))
        return sum(rest, first)

    def define_sums(self) -> te.Tensor:
        words, per_group, planes = self.words, self.blocks // self.groups, self.a.bits
        word_at, pitch = self.define_planes(), self.groups * words * planes
        data = self.in_rows(lambda n, y, x, i: word_at(n, y, x, i // planes, i % planes), pitch)

        def arrange(w: np.ndarray) -> np.ndarray:
            lanes_first = w.reshape(*w.shape[:3], words, WORD_BITS, self.lanes).swapaxes(4, 5)
            bits = np.stack([plane_bits(lanes_first, self.w, q) for q in range(self.w.bits)], 4)
            return np.ascontiguousarray(np.packbits(bits, -1, bitorder="little")).view("<u4")[
                ..., 0
            ]

        kernel = self.weights(
            words * WORD_BITS, (words, self.w.bits, self.lanes), "uint32", arrange
        )
        word = te.reduce_axis((0, words), "word")

        def value(pixel: te.Expr, block: te.Expr, part: te.Expr, lane: te.Expr) -> te.Expr:
            n, y, column = self.tap_position(pixel)
            at = (block // per_group * words + word) * planes + part // self.w.bits
            x = data[n, y, column * pitch + at]
            return te.sum(
                self.meet(x, kernel[block, *self.taps, word, part % self.w.bits, lane]),
                [*self.taps, word],
            )

        return te.compute(self.sums_shape, value, "sums")

    def schedule_sums(self, s: te.Schedule) -> None:
        self.schedule_planes(s)
        unroll_tile(s[self.sums])
        s[self.sums].vectorize(self.sums.op.axis[-1])


class LookupProduct(_Planes):
    """For processors with no vector popcount, and weights of one bit.

    Four channels of the data make a code, which picks a table of their count against each
    nibble of weights. Counts are summed as bytes, for a run of nibbles that cannot overflow.
    """

    spare_registers = 5
    step_cycles = 0.5
    operand_cycles = 0.75

    def __init__(self, workload: Workload, target: Target) -> None:
        super().__init__(workload, target)
        if self.a.bits > 2 or self.w.bits > 1 or not self.cpu.features & {"ssse3", "neon"}:
            raise UnsupportedError("the lookup kernel takes data of 1 or 2 bits, and 1-bit weights")
        self.lanes = self.cpu.vector_bits // 8
        self.require_whole_groups()
        self.origin, self._scale = (1, -2) if self.a.bipolar else (self.a.min, 1)
        self._top = (1 << self.a.bits) - 1
        self.data_places = [self._scale * self._top]
        nibbles = -(-self.depth // _NIBBLE)
        self._run = min(1 << (255 // (_NIBBLE * self._top)).bit_length() - 1, nibbles)
        self._runs = -(-nibbles // self._run)
        if math.prod((*self.sums_shape, *self.window.size, self._runs)) > ir.MAX_ELEMENTS:
            raise UnsupportedError("the layer is too large for the lookup kernel")

    def combine(self, parts: Sequence[te.Expr]) -> te.Expr:
        return parts[0].astype("int32") * (self._scale * self.kernel_places[0])

    def _tables(self) -> te.Tensor:
        def count(code: te.Expr, nibble: te.Expr) -> te.Expr:
            total: te.Expr = te.const(0, "uint8")
            for k in range(_NIBBLE):
                bits = ((code >> p * _NIBBLE + k & 1) << p for p in range(self.a.bits))
                value: te.Expr = sum(bits, te.const(0))
                cases = (self._top - value, value) if self.w.bipolar else (value, te.const(0))
                total += te.if_then_else(nibble >> k & 1, *(c.astype("uint8") for c in cases))
            return total

        return self.kept(te.compute((1 << _NIBBLE * self.a.bits, 1 << _NIBBLE), count, "tables"))

    def define_sums(self) -> te.Tensor:
        nibbles, per_group = self._run * self._runs, self.blocks // self.groups
        depth, word_at = nibbles * _NIBBLE, self.define_planes()
        # With its top bit flipped, a signed value counts from the least.
        flips = 15 << _NIBBLE * (self.a.bits - 1) if self.a.signed and not self.a.bipolar else 0

        def code(n: te.Expr, y: te.Expr, x: te.Expr, group: te.Expr, i: te.Expr) -> te.Expr:
            """A nibble of each plane. Spare channels have no bits set."""
            word = group * self.words + te.min(i // _NIBBLES, self.words - 1)
            shift = (i % _NIBBLES * _NIBBLE).astype("uint32")
            first, *rest = (
                (word_at(n, y, x, word, plane) >> shift & 15) << plane * _NIBBLE
                for plane in range(self.a.bits)
            )
            real = (1 << te.min(te.max(self.depth - i * _NIBBLE, 0), _NIBBLE)) - 1
            return (sum(rest, first) ^ flips).astype("uint8") & (real * 0x11).astype("uint8")

        def arrange(w: np.ndarray) -> np.ndarray:
            bits = plane_bits(w, self.w, 0).reshape(*w.shape[:3], nibbles, _NIBBLE, self.lanes)
            return np.packbits(bits, 4, bitorder="little")[:, :, :, :, 0]

        self._codes = codes = pad_image(
            te.compute((*self.image[:3], self.groups, nibbles), code, "nibbles"),
            self.window.padding,
            0,
            1,
        )
        kernel, tables = (
            self.weights(depth, (nibbles, self.lanes), "uint8", arrange),
            self._tables(),
        )
        step, run = te.reduce_axis((0, self._run), "step"), te.reduce_axis((0, self._runs), "run")

        def short(
            dy: te.Expr, dx: te.Expr, part: te.Expr, pixel: te.Expr, block: te.Expr, lane: te.Expr
        ) -> te.Expr:
            i = part * self._run + step
            row = codes[*self.tap_position(pixel, (dy, dx)), block // per_group, i]
            if self.a.bits == 1:
                row &= te.const(15, "uint8")
            return te.sum(tables[row, kernel[block, dy, dx, i, lane] & te.const(15, "uint8")], step)

        pixels, blocks, _, lanes = self.sums_shape
        self._bytes = te.compute(
            (*self.window.size, self._runs, pixels, blocks, lanes), short, "bytes"
        )
        dtype = "uint16" if math.prod(self.window.size) * depth * self._top < 1 << 16 else "int32"
        return te.compute(
            self.sums_shape,
            lambda pixel, block, part, lane: te.sum(
                self._bytes[*self.taps, run, pixel, block, lane].astype(dtype), [*self.taps, run]
            ),
            "sums",
        )

    def schedule_sums(self, s: te.Schedule) -> None:
        self.schedule_planes(s)
        codes = s[self._codes]
        codes.compute_root()
        n, y, *_, nibble = codes.op.axis
        codes.vectorize(codes.split(nibble, _NIBBLES)[1])
        spread_over_threads(codes, codes.fuse(n, y), math.prod(self.image) // 4)
        s[self._bytes].compute_at(s[self.sums], self.sums.op.reduce_axis[-1])
        for tensor in (self.sums, self._bytes):
            unroll_tile(s[tensor])
            s[tensor].vectorize(tensor.op.axis[-1])
