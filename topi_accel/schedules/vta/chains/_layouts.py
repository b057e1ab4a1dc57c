"""How the operands that only nests take lie in DRAM."""

import dataclasses
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import isa
from accel import te
from accel.strategy import Layout, TensorType, Window
from topi_accel.schedules._products import Product
from topi_accel.schedules.vta._definition import fits
from topi_accel.schedules.vta._kernels import Arrangement, KernelTiles
from topi_accel.schedules.vta._layouts import Records, blocks_of, grown


@dataclass(frozen=True)
class Rows(Layout):
    """An NHWC image as it is, with each row filled up to whole blocks with `pad_value`."""

    block: int
    pad_value: int

    @property
    def packed(self) -> TensorType:
        batch, height, width, channels = self.tensor.shape
        pitch = blocks_of(width * channels, self.block) * self.block
        return TensorType((batch, height, pitch), "int8")

    def packing(self, plain: te.Tensor) -> te.Tensor:
        *_, width, channels = plain.shape

        def value(n: te.Expr, y: te.Expr, at: te.Expr) -> te.Expr:
            own = plain[n, y, at // channels, at % channels].astype("int32")
            return te.if_then_else(at < width * channels, own, self.pad_value).astype("int8")

        return te.compute(self.packed.shape, value, "rows")


@dataclass(frozen=True)
class NarrowTiles(KernelTiles):
    """Weights that stay at so many `bits` until a LOAD widens them."""

    bits: int

    @property
    def packed(self) -> TensorType:
        return dataclasses.replace(super().packed, dtype=f"int{self.bits}")


def weight_tiles(
    kernel: TensorType, config: isa.Config, product: Product, parts: int = 1
) -> KernelTiles:
    """In as few bits as a LOAD can widen."""
    for bits in (2, 4) if config.has(isa.Extension.PACKED_WEIGHTS) else ():
        if fits(kernel.values, isa.IntType.parse(f"int{bits}")):
            return NarrowTiles(kernel, config, Arrangement(product), parts, bits)
    return KernelTiles(kernel, config, Arrangement(product), parts)


@dataclass(frozen=True)
class RowTiles(Layout):
    """`tiles` of an HWIO kernel, whose columns and channels count as the channels of one tap."""

    tiles: KernelTiles

    @property
    def packed(self) -> TensorType:
        return self.tiles.packed

    def pack(self, array: np.ndarray) -> np.ndarray:
        return self.tiles.pack(array.reshape(self.tiles.tensor.shape))


class Passes(NamedTuple):
    """The taps of a kernel along one axis, as passes of a window filter.

    A pass takes `taps` taps that lie `phases` apart, so that they slide with the outputs. Each
    phase has `groups` passes. The first `spare` taps lie before the kernel, and never count.
    """

    phases: int
    groups: int
    taps: int
    spare: int

    @staticmethod
    def of(window: Window, axis: int, side: int) -> "Passes":
        size, stride = window.size[axis], window.strides[axis]
        phases = min(stride // math.gcd(stride, window.dilation[axis]), size)
        groups = blocks_of(size, phases * side)
        taps = blocks_of(size, phases * groups)
        return Passes(phases, groups, taps, phases * groups * taps - size)

    def number(self, phase: te.Expr, group: te.Expr, tap: te.Expr) -> te.Expr:
        """Which of the kernel's taps that is."""
        return phase + self.phases * (group * self.taps + tap) - self.spare


@dataclass(frozen=True)
class WindowTiles(Layout):
    """A depthwise kernel as (C / block, parts, groups, phases, groups, phases, block, block).

    The passes down come before those across. An element has a tap in each row, and a weight is
    the sum of its `parts`.
    """

    config: isa.Config
    window: Window
    parts: int

    @property
    def _passes(self) -> list[Passes]:
        return [Passes.of(self.window, axis, self.config.window_side) for axis in range(2)]

    @property
    def packed(self) -> TensorType:
        block, counts = self.config.block, [n for p in self._passes for n in (p.groups, p.phases)]
        blocks = blocks_of(self.tensor.shape[3], block)
        return TensorType((blocks, self.parts, *counts, block, block), "int8")

    def pack(self, array: np.ndarray) -> np.ndarray:
        (down, across), side = self._passes, self.config.window_side
        blocks, *_, block = self.packed.shape
        spare = (down.spare, 0), (across.spare, 0), (0, blocks * block - array.shape[3])
        sizes = [n for each in (down, across) for n in (each.groups, each.taps, each.phases)]
        by_pass = np.pad(array[:, :, 0].astype(np.int16), spare).reshape(*sizes, blocks, block)
        squares = np.zeros((blocks, *self.packed.shape[2:6], side, side, block), np.int16)
        squares[..., -down.taps :, -across.taps :, :] = by_pass.transpose(6, 0, 2, 3, 5, 1, 4, 7)
        rows = squares.reshape(*squares.shape[:5], -1, block)
        rest, tiles = grown(rows, (*rows.shape[:5], block, block)), []
        for _ in range(self.parts):
            tiles.append(rest.clip(-128, 127))
            rest = rest - tiles[-1]
        return np.stack(tiles, 1).astype(np.int8)


@dataclass(frozen=True)
class SignRecords(Records):
    """The records of thresholds, which give 0 or 1, changed so that they give −1 or +1."""

    def pack(self, array: np.ndarray) -> np.ndarray:
        bits = isa.Requant.unpack(array)
        signs = isa.Requant(
            np.multiply(bits.multiplier, 2), np.multiply(bits.bias, 2) - 1, low=-1, high=1
        )
        return super().pack(signs.pack())


@dataclass(frozen=True)
class Table(Layout):
    """One element of the TABLE buffer."""

    @property
    def packed(self) -> TensorType:
        return TensorType(self.tensor.shape, "int16")

    def pack(self, array: np.ndarray) -> np.ndarray:
        return array.astype(np.int16)
