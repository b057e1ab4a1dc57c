"""Narrow values as bit planes, in which they stay from one layer to the next."""

import functools
import itertools
import math
import operator
from dataclasses import dataclass

from accel import te
from accel.backends.llvm import WORD_BITS, Processor, placed_bit
from accel.strategy import Layout, TensorType, Window, Workload
from accel.strategy.internal import BetweenLayers
from isa import IntType
from topi_accel._shapes import clamped, ravel, unravel

MOST_POOLED = 25  # taps of a window, which are all written out


@dataclass(frozen=True)
class BitPlanes(BetweenLayers):
    """As (pixels, words, planes). A word has one bit of each of 32 channels.

    The bit of a bipolar value is set if it is -1.
    """

    @property
    def packed(self) -> TensorType:
        *pixels, channels = self.tensor.shape
        shape = math.prod(pixels), channels // WORD_BITS, self.tensor.values.bits
        return TensorType(shape, "uint32")

    def packing(self, plain: te.Tensor) -> te.Tensor:
        *pixels, channels = plain.shape
        rows = te.compute(
            (math.prod(pixels), channels), lambda p, c: plain[*unravel(p, pixels), c], "rows"
        )
        return packed_bits(rows, self.tensor.values.bits, first_bit(self.tensor.values))

    def unpacking(self, packed: te.Tensor) -> te.Tensor:
        values, shape = self.tensor.values, self.tensor.shape

        def value(*index: te.Expr) -> te.Expr:
            pixel = ravel(index[:-1], shape[:-1])
            word, place = index[-1] // WORD_BITS, index[-1] % WORD_BITS
            bits = (packed[pixel, word, p].astype("int32") >> place & 1 for p in range(values.bits))
            total = sum(map(operator.mul, bits, places(values)), te.const(int(values.bipolar)))
            return total.astype(self.tensor.container.name)

        return te.compute(shape, value, "values")

    def reshaped(self, tensor: TensorType) -> Layout | None:
        return BitPlanes(tensor) if tensor.shape and tensor.shape[-1] % WORD_BITS == 0 else None


def packed_bits(rows: te.Tensor, planes: int, first: int = 0) -> te.Tensor:
    """So many planes of a matrix, from bit `first` on, in the form that `gather_bits` matches."""
    k = te.reduce_axis((0, WORD_BITS), "k")
    return te.compute(
        (rows.shape[0], rows.shape[1] // WORD_BITS, planes),
        lambda row, word, plane: te.sum(
            placed_bit(rows[row, word * WORD_BITS + k], plane + first, k), k
        ),
        "planes",
    )


def first_bit(values: IntType) -> int:
    """Of the byte that holds a value. A bipolar value's one bit is its sign."""
    return 7 if values.bipolar else 0


def places(values: IntType) -> list[int]:
    """What each plane is worth, from the lowest. A bipolar value counts from 1."""
    worths = [1 << plane for plane in range(values.bits)]
    return [-2] if values.bipolar else [*worths[:-1], -worths[-1]] if values.signed else worths


def can_take_planes(workload: Workload, cpu: Processor) -> bool:
    """Whether its data comes from a layer that can pack it, in whole words."""
    is_whole = workload.inputs[0].shape[-1] % WORD_BITS == 0
    return bool(workload.attrs.get("from_layer")) and is_whole and cpu.has_vectors


def max_pool(planes: te.Tensor, data: TensorType, window: Window) -> te.Tensor:
    """From the top plane down, the taps that are still the largest decide each bit."""
    values, (samples, *image, _) = data.values, data.shape
    pixels, ones = (samples, *window.output_size(*image)), te.const(2**WORD_BITS - 1, "uint32")
    zero = te.const(0, "uint32")

    def word(pixel: te.Expr, number: te.Expr, plane: te.Expr) -> te.Expr:
        n, *spots = unravel(pixel, pixels)
        sources, running = [], []
        for taps in itertools.product(*map(range, window.size)):
            axes = zip(spots, window.strides, taps, window.dilation, window.padding, strict=False)
            at = [spot * stride + tap * gap - pad for spot, stride, tap, gap, pad in axes]
            near = list(map(clamped, at, image))
            sources.append(ravel((n, *near), data.shape[:-1]))
            running.append(te.if_then_else(te.all(*map(te.Expr.equal, at, near)), ones, zero))
        result: te.Expr = zero
        for own, worth in reversed(list(enumerate(places(values)))):
            flip = ones if worth < 0 else zero
            bits = [
                (planes[s, number, own] ^ flip) & r for s, r in zip(sources, running, strict=True)
            ]
            best = functools.reduce(operator.or_, bits)
            running = [r & ~(bit ^ best) for r, bit in zip(running, bits, strict=True)]
            result = te.if_then_else(plane == own, best ^ flip, result)
        return result

    return te.compute((math.prod(pixels), *planes.shape[1:]), word, "max_pool")
