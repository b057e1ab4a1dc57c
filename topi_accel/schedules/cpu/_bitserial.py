"""Blocked kernels on bit planes: by vector popcount, or by tables that a byte shuffle reads.

For a bit `d` of the data and `b` of the kernel, `d × b` is `d & b`. A bipolar weight is `1 - 2b`,
and `d × (1 - 2b)` is `(d ^ b) - b`, whose last term is a constant. Bipolar data is `1 - 2d`.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from accel import ir, te
from accel.backends.llvm import WORD_BITS, gather_bits, placed_bit
from accel.errors import UnsupportedError
from accel.strategy import Workload
from accel.target import Target
from isa import IntType
from topi_accel.schedules.cpu._blocked import Blocked, unroll_tile
from topi_accel.schedules.cpu._layouts import plane_bits
from topi_accel.schedules.cpu._space import spread_over_threads

_NIBBLE = 4
_SIGN_BIT = 7


def _places(values: IntType) -> list[int]:
    """What each plane is worth, from the lowest."""
    places = [1 << plane for plane in range(values.bits)]
    return [*places[:-1], -places[-1]] if values.signed else places


class _Planes(Blocked):
    data_places: list[int]

    def __init__(self, workload: Workload, target: Target) -> None:
        super().__init__(workload, target)
        if ir.dtypes.is_float(self.data.dtype) or self.data_type.values.bits > 8:
            raise UnsupportedError("the CPU's bit-serial kernels take integers of up to 8 bits")
        self.a, self.w = self.data_type.values, self.kernel_type.values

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
    """There is a sum for each pair of planes, so that the innermost loop has no shifts."""

    def __init__(self, workload: Workload, target: Target) -> None:
        super().__init__(workload, target)
        self.require_whole_groups()
        self.origin, self.data_places = (1, [-2]) if self.a.bipolar else (0, _places(self.a))
        self.parts, self.spare_registers = self.a.bits * self.w.bits, 3
        features = self.cpu.features
        self.step_cycles = 0.85 if "avx512vpopcntdq" in features else 2 if "neon" in features else 4

    def combine(self, parts: Sequence[te.Expr]) -> te.Expr:
        places = map(math.prod, itertools.product(self.data_places, _places(self.w)))
        first, *rest = (part * place for part, place in zip(parts, places, strict=True))
        return sum(rest, first)

    def define_sums(self) -> te.Tensor:
        words, per_group = -(-self.depth // WORD_BITS), self.blocks // self.groups
        self._planes = self._pack(words)
        data, planes = self.with_border(self._planes), self.a.bits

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
            x = data[
                *self.tap_position(pixel),
                (block // per_group * words + word) * planes + part // self.w.bits,
            ]
            return te.sum(
                self.meet(x, kernel[block, *self.taps, word, part % self.w.bits, lane]),
                [*self.taps, word],
            )

        return te.compute(self.sums_shape, value, "sums")

    def _pack(self, words: int) -> te.Tensor:
        """As (N, H, W, words × planes)."""
        codes = self.recoded(lambda x: x, words * WORD_BITS)
        if self.depth % WORD_BITS:
            self.kept(codes)
        self._first, k = _SIGN_BIT if self.a.bipolar else 0, te.reduce_axis((0, WORD_BITS), "k")
        planes = self.a.bits
        self._words = te.compute(
            (*self.image[:3], self.groups * words, planes),
            lambda n, y, x, word, plane: te.sum(
                placed_bit(codes[n, y, x, word * WORD_BITS + k], plane + self._first, k), k
            ),
            "planes",
        )
        shape = (*self.image[:3], self.groups * words * planes)
        return te.compute(
            shape, lambda n, y, x, i: self._words[n, y, x, i // planes, i % planes], "words"
        )

    def schedule_sums(self, s: te.Schedule) -> None:
        packing = s[self._words]
        n, y, *_, plane = packing.op.axis
        packing.tensorize(plane, gather_bits(self.data.dtype, self.a.bits, self._first))
        spread_over_threads(packing, packing.fuse(n, y), math.prod(self.image) // 4)
        unroll_tile(s[self.sums])
        s[self.sums].vectorize(self.sums.op.axis[-1])


class LookupProduct(_Planes):
    """For processors with no vector popcount, and weights of one bit.

    Four channels of the data make a code, which picks a table of their count against each
    nibble of weights. Counts are summed as bytes, for a run of nibbles that cannot overflow.
    """

    spare_registers = 2
    step_cycles = 1.0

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
        return parts[0].astype("int32") * (self._scale * _places(self.w)[0])

    def _tables(self) -> te.Tensor:
        def count(code: te.Expr, nibble: te.Expr) -> te.Expr:
            total: te.Expr = te.const(0, "uint8")
            for k in range(_NIBBLE):
                value = code >> k * self.a.bits & self._top
                cases = (self._top - value, value) if self.w.bipolar else (value, te.const(0))
                total += te.if_then_else(nibble >> k & 1, *(c.astype("uint8") for c in cases))
            return total

        return self.kept(te.compute((1 << _NIBBLE * self.a.bits, 1 << _NIBBLE), count, "tables"))

    def define_sums(self) -> te.Tensor:
        # A nibble's channels are far apart, so that the codes of neighbours are made in a vector.
        nibbles, per_group = self._run * self._runs, self.blocks // self.groups
        depth = nibbles * _NIBBLE

        def level(x: te.Expr) -> te.Expr:
            return (x < te.const(0, x.dtype) if self.a.bipolar else x - self.origin).astype("uint8")

        levels = self.recoded(level, depth)

        def code(n: te.Expr, y: te.Expr, x: te.Expr, i: te.Expr) -> te.Expr:
            start = i // nibbles * depth + i % nibbles
            first, *rest = (
                levels[n, y, x, start + k * nibbles] << te.const(k * self.a.bits, "uint8")
                for k in range(_NIBBLE)
            )
            return sum(rest, first)

        def arrange(w: np.ndarray) -> np.ndarray:
            bits = plane_bits(w, self.w, 0).reshape(*w.shape[:3], _NIBBLE, nibbles, self.lanes)
            return np.packbits(bits, 3, bitorder="little")[:, :, :, 0]

        codes = self.with_border(
            te.compute((*self.image[:3], self.groups * nibbles), code, "nibbles")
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
            row = codes[*self.tap_position(pixel, (dy, dx)), block // per_group * nibbles + i]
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
        s[self._bytes].compute_at(s[self.sums], self.sums.op.reduce_axis[-1])
        for tensor in (self.sums, self._bytes):
            unroll_tile(s[tensor])
            s[tensor].vectorize(tensor.op.axis[-1])
