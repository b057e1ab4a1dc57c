"""How activations and records lie in the accelerator's DRAM."""

from __future__ import annotations

import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

import isa
import topi_accel as topi
from accel import te
from accel.strategy import Layout, TensorType, Window
from topi_accel.nn.internal import pad_image


def blocks_of(count: int, size: int) -> int:
    return -(-count // size)


def word_of(parts: Sequence[te.Expr], width: int) -> te.Expr:
    """Values of `width` bits side by side, the first at the bottom."""
    return functools.reduce(operator.or_, (part << i * width for i, part in enumerate(parts)))


def grown(array: np.ndarray, shape: tuple[int, ...], fill: int = 0) -> np.ndarray:
    if array.shape == shape:
        return array
    extra = [(0, new - old) for old, new in zip(array.shape, shape, strict=True)]
    return np.pad(array, extra, constant_values=fill)


@dataclass(frozen=True)
class _Image(Layout):
    """Any tensor as NHWC: its first axis is N, its last is C, and W is the one before that."""

    config: isa.Config

    @property
    def nhwc(self) -> tuple[int, int, int, int]:
        *front, channels = self.tensor.shape or (1,)
        batch, *middle = front or [1]
        return batch, math.prod(middle[:-1]), math.prod(middle[-1:]), channels

    def _outer_shape(self, lanes: int) -> tuple[int, ...]:
        batch, height, width, channels = self.nhwc
        return blocks_of(batch, self.config.batch), height, width, blocks_of(channels, lanes)

    def reshaped(self, tensor: TensorType) -> Layout | None:
        other = dataclasses.replace(self, tensor=tensor)
        (batch, *_, channels), (others, *_, their_channels) = self.nhwc, other.nhwc
        # Pixels follow each other alike in any image, unless several samples share an element.
        is_alike = channels == their_channels and (self.config.batch == 1 or batch == others)
        is_bordered = any(getattr(self, "border", ())) and tensor != self.tensor
        return other if is_alike and not is_bordered else None

    def _pixels(self, plain: te.Tensor, spare: int) -> Callable[..., te.Expr]:
        """The value at an NHWC index, as int32, or `spare` past the samples or the channels."""
        image = plain if plain.shape == self.nhwc else topi.reshape(plain, self.nhwc)

        def pixel(n: te.Expr, y: te.Expr, x: te.Expr, c: te.Expr) -> te.Expr:
            inside = te.all(n < image.shape[0], c < image.shape[3])
            return te.if_then_else(inside, image[n, y, x, c].astype("int32"), spare)

        return pixel

    def _joined(self, lanes: int, value: Callable[..., te.Expr]) -> te.Tensor:
        """The plain tensor. `value` takes the outer index, the batch row and the lane."""
        rows, dtype = self.config.batch, self.tensor.container.name
        image = te.compute(
            self.nhwc,
            lambda n, y, x, c: value((n // rows, y, x, c // lanes), n % rows, c % lanes).astype(
                dtype
            ),
            "unpacked",
        )
        return topi.reshape(image, self.tensor.shape)


@dataclass(frozen=True)
class Blocked(_Image):
    """(N / batch, H, W, C / block, batch, block), of type `word`.

    As an input, it can take `offset` from each value, after adding a `border` of `pad_value`.
    """

    word: str
    offset: int = 0
    border: tuple[int, ...] = (0, 0, 0, 0)
    pad_value: int = 0

    @property
    def packed(self) -> TensorType:
        batches, height, width, blocks = self._outer_shape(self.config.block)
        image = height + sum(self.border[::2]), width + sum(self.border[1::2])
        return TensorType(
            (batches, *image, blocks, self.config.batch, self.config.block), self.word
        )

    def packing(self, plain: te.Tensor) -> te.Tensor:
        pixel, (_, height, width, _) = self._pixels(plain, self.offset), self.nhwc
        rows, block = self.packed.shape[-2:]

        def value(
            n: te.Expr, y: te.Expr, x: te.Expr, c: te.Expr, b: te.Expr, j: te.Expr
        ) -> te.Expr:
            y, x = y - self.border[0], x - self.border[1]
            own = pixel(n * rows + b, y, x, c * block + j)
            if any(self.border):
                own = te.if_then_else(
                    te.all(y >= 0, y < height, x >= 0, x < width), own, self.pad_value
                )
            return (own - self.offset).astype(self.packed.container.name)

        return te.compute(self.packed.shape, value, "blocked")

    def unpacking(self, packed: te.Tensor) -> te.Tensor:
        return self._joined(self.config.block, lambda outer, b, j: packed(*outer, b, j))


@dataclass(frozen=True)
class Digits(_Image):
    """int32 as several narrow values, the lowest first, for hardware that stores only those."""

    @property
    def packed(self) -> TensorType:
        c = self.config
        return TensorType(
            (*self._outer_shape(c.block), 32 // c.inp_width, c.batch, c.block), f"int{c.inp_width}"
        )

    def unpacking(self, packed: te.Tensor) -> te.Tensor:
        width = self.config.inp_width

        def value(outer: Sequence[te.Expr], b: te.Expr, j: te.Expr) -> te.Expr:
            digits = (packed(*outer, d, b, j).astype("int32") for d in range(32 // width))
            return word_of([digit & (1 << width) - 1 for digit in digits], width)

        return self._joined(self.config.block, value)


@dataclass(frozen=True)
class Planes(_Image):
    """(N / batch, H, W, C / plane bits, planes, batch, block). Spare channels have no bit set."""

    @property
    def packed(self) -> TensorType:
        c = self.config
        shape = (*self._outer_shape(c.plane_bits), self.tensor.values.bits, c.batch, c.block)
        return TensorType(shape, f"int{c.inp_width}")

    def packing(self, plain: te.Tensor) -> te.Tensor:
        config, is_bipolar = self.config, self.tensor.values.bipolar
        pixel, width = self._pixels(plain, 0), config.inp_width

        def word(
            n: te.Expr, y: te.Expr, x: te.Expr, c: te.Expr, p: te.Expr, b: te.Expr, j: te.Expr
        ) -> te.Expr:
            first = c * config.plane_bits + j * width
            values = (pixel(n * config.batch + b, y, x, first + k) for k in range(width))
            bits = [(v > 0).astype("int32") if is_bipolar else v >> p & 1 for v in values]
            return (word_of(bits, 1) << 32 - width >> 32 - width).astype(self.packed.container.name)

        return te.compute(self.packed.shape, word, "planes")

    def unpacking(self, packed: te.Tensor) -> te.Tensor:
        values, width = self.tensor.values, self.config.inp_width

        def value(outer: Sequence[te.Expr], b: te.Expr, lane: te.Expr) -> te.Expr:
            words = (
                packed(*outer, p, b, lane // width).astype("int32") for p in range(values.bits)
            )
            code, spare = word_of([word >> lane % width & 1 for word in words], 1), 32 - values.bits
            return (
                2 * code - 1
                if values.bipolar
                else code << spare >> spare
                if values.signed
                else code
            )

        return self._joined(self.config.plane_bits, value)


@dataclass(frozen=True)
class Patches(Layout):
    """The values under each position of a window, as the channels of one pixel of `image`."""

    window: Window
    pad_value: int
    image: Blocked

    @property
    def packed(self) -> TensorType:
        return self.image.packed

    def packing(self, plain: te.Tensor) -> te.Tensor:
        w, channels = self.window, self.tensor.shape[3]
        padded = pad_image(plain, w.padding, self.pad_value, 1)

        def tap(n: te.Expr, y: te.Expr, x: te.Expr, at: te.Expr) -> te.Expr:
            dy, dx, c = at // channels // w.size[1], at // channels % w.size[1], at % channels
            row, column = (
                y * w.strides[0] + dy * w.dilation[0],
                x * w.strides[1] + dx * w.dilation[1],
            )
            return padded[n, row, column, c]

        return self.image.packing(te.compute(self.image.nhwc, tap, "taps"))


@dataclass(frozen=True)
class Records(Layout):
    """Requantisation records in blocks. That of a spare channel is all zeros, and so gives 0."""

    block: int

    @property
    def packed(self) -> TensorType:
        return TensorType((blocks_of(self.tensor.shape[0], self.block), self.block, 2), "int64")

    def pack(self, array: np.ndarray) -> np.ndarray:
        return grown(array, (self.packed.shape[0] * self.block, 2)).reshape(self.packed.shape)
