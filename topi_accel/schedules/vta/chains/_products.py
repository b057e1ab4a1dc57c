"""The steps that multiply by weights: on either array with DOT, or in the window filter."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

import topi_accel as topi
from accel import te
from accel.errors import UnsupportedError
from accel.strategy import TensorType, Window, Workload
from isa import Config, Extension, IntType
from topi_accel.nn.internal import Taps, packed, pad_image
from topi_accel.schedules._products import Product
from topi_accel.schedules.vta._definition import NO_PADDING, require
from topi_accel.schedules.vta._kernels import Arrangement, KernelPlanes, KernelTiles
from topi_accel.schedules.vta._layouts import Planes, blocks_of
from topi_accel.schedules.vta._products import border_word, parts_of, plane_types
from topi_accel.schedules.vta.chains._layouts import (
    Passes,
    Rows,
    RowTiles,
    WindowTiles,
    weight_tiles,
)
from topi_accel.schedules.vta.chains._step import (
    NEST_CYCLES,
    Reach,
    Source,
    Stages,
    Step,
    Value,
    border_boxes,
)


class _Product(Step):
    """Taps on the border are skipped if they add nothing. Otherwise the LOAD adds the `border`."""

    needs = Extension.NESTS
    reads_wide = False

    def __init__(self, workload: Workload, config: Config) -> None:
        super().__init__(workload, config)
        self.product, self.centre = Product.of(workload), workload.attrs.get("centre", 0)
        window = self.product.window
        skips = not any(window.padding) or (
            self.product.pad_value == self.centre
            and _always_meets(window, workload.input("data").shape[1:3])
        )
        self.border = NO_PADDING if skips else window.padding
        self.window = window if skips else dataclasses.replace(window, padding=NO_PADDING)
        self.source = self.under(window, self.border)
        if self.product.is_dense and window.size == (1, 1):
            self.source = self.alongside("data")

    @property
    def sources(self) -> list[Source]:  # type: ignore[override]
        return [self.source]

    def data(self, stages: Stages, pad_value: int | None = None) -> te.Tensor:
        value = self.product.pad_value if pad_value is None else pad_value
        return stages.image("data", lambda x: pad_image(x, self.border, value, 1))

    def tiles(self, kernel: TensorType, product: Product) -> KernelTiles:
        return weight_tiles(kernel, self.config, product, parts_of(self.workload, self.config))


def _always_meets(window: Window, image: Sequence[int]) -> bool:
    """Whether each output has a tap inside the image."""
    for axis, count in enumerate(window.output_size(*image)):
        starts = np.arange(count) * window.strides[axis] - window.padding[axis]
        spots = np.add.outer(starts, np.arange(window.size[axis]) * window.dilation[axis])
        if not ((spots >= 0) & (spots < image[axis])).any(axis=1).all():
            return False
    return True


class Dot(_Product):
    weights: KernelTiles

    def __init__(self, workload: Workload, config: Config) -> None:
        super().__init__(workload, config)
        self.weights = self.tiles(workload.input("kernel"), self.product)
        self.source = self.source._replace(depth=self.source.layout.packed.shape[3])
        self.steps = math.prod(self.weights.packed.shape[1:5])

    def value(self, stages: Stages) -> Value:
        kernel, band = (
            stages.weights(self.weights),
            self.weights.arrangement.band(self.config.block),
        )
        data = self.data(stages)
        return stages.sums(
            packed.conv2d_packed(data, kernel, self.window, band=band, zero_point=self.centre)
        )

    def cycles(self, box: Sequence[float], blocks: int) -> float:
        outputs = math.prod(box) * blocks
        boxes = border_boxes(self.window, self.size, box)
        return outputs * max(self.steps, self.config.row_cycles) + boxes * NEST_CYCLES


class BitSerial(Dot):
    """Its data is bit planes, which only a STORE or the host can make."""

    def __init__(self, workload: Workload, config: Config) -> None:
        super().__init__(workload, config)
        require(config, Extension.BITSERIAL)
        if workload.attrs.get("shares_data") or not (
            workload.attrs.get("from_host") or config.has(Extension.PACKED_STORE)
        ):
            raise UnsupportedError("its data would have to go through the host to become planes")
        self._types: tuple[IntType, IntType] = plane_types(workload)
        if any(self.border) and not self.product.pad_value and self._types[0].bipolar:
            raise UnsupportedError("bipolar planes cannot be padded with 0")
        kernel, planes = workload.input("kernel"), Planes(workload.input("data"), config)
        self.weights = KernelPlanes(kernel, config, Arrangement(self.product), self._types[1])  # type: ignore[assignment]
        depth = math.prod(planes.packed.shape[3:5])
        self.source = self.source._replace(layout=planes, depth=depth, must_load=True)
        self.steps = math.prod(self.weights.packed.shape[1:5]) * self._types[0].bits

    def value(self, stages: Stages) -> Value:
        kernel, word = stages.weights(self.weights), border_word(self.product, self._types[0])
        return stages.sums(
            packed.conv2d_packed(self.data(stages, word), kernel, self.window, self._types)
        )


class Gathered(Dot):
    """For an image of few channels that comes from the host, such as a photo.

    The values under one row of the window lie side by side, and count as the channels of one tap.
    """

    needs = Extension.GATHER

    def __init__(self, workload: Workload, config: Config) -> None:
        super().__init__(workload, config)
        product, window, block = self.product, self.product.window, config.block
        if not workload.attrs.get("from_host") or (product.groups, window.dilation[1]) != (1, 1):
            raise UnsupportedError("only a plain convolution of the host's image is gathered")
        require(config, Extension.PAD_VALUE)
        run = window.size[1] * product.channels
        kernel = TensorType(
            (window.size[0], 1, run, product.outputs), workload.input("kernel").dtype
        )
        tiles = self.tiles(kernel, Product(Window(kernel.shape[:2]), run, product.outputs))
        self.weights = RowTiles(workload.input("kernel"), tiles)  # type: ignore[assignment]
        self.steps = math.prod(tiles.packed.shape[1:5])

        rows = Rows(workload.input("data"), block, product.pad_value)
        self._before = blocks_of(window.padding[1] * product.channels, block) * block
        self._first = self._before - window.padding[1] * product.channels
        last = self._first + (self.size[2] - 1) * window.strides[1] * product.channels
        depth = max(
            blocks_of(last, block) + blocks_of(run, block),
            (self._before + rows.packed.shape[2]) // block,
        )
        self._after = depth * block - self._before - rows.packed.shape[2]
        size, reaches = (*self.source.size[:2], 1), (*self.source.reaches[:2], None)
        self.source = Source("data", rows, size, reaches, depth, must_load=True)
        top, _, bottom, _ = self.window.padding
        self.window = dataclasses.replace(self.window, padding=(top, 0, bottom, 0))

    def value(self, stages: Stages) -> Value:
        before, after = (0, self.border[0], self._before), (0, self.border[2], self._after)
        kernel, block = stages.weights(self.weights), self.config.block
        data = stages.image("data", lambda x: topi.nn.pad(x, before, after, self.product.pad_value))
        taps = Taps(self.window, data.shape[1], self.window.span[1])
        dy, step = taps.axes[0], self.window.strides[1] * self.product.channels
        ci, q, k = (
            te.reduce_axis((0, n), name)
            for n, name in zip((*kernel.shape[3:5], block), ("ci", "q", "k"), strict=True)
        )

        def total(
            n: te.Expr, y: te.Expr, x: te.Expr, co: te.Expr, _: te.Expr, j: te.Expr
        ) -> te.Expr:
            row = taps.position(y, x)[0]
            own = data[n, row, self._first + x * step + ci * block + k].astype("int32")
            term = (own - self.centre) * kernel[co, dy, 0, ci, q, j, k].astype("int32")
            return te.sum(term, [dy, ci, q, k], where=te.all(row >= 0, row < data.shape[1]))

        return stages.sums(te.compute(self.shape, total, "conv2d"))


class Depthwise(_Product):
    needs = Extension.DEPTHWISE
    weights: WindowTiles

    def __init__(self, workload: Workload, config: Config) -> None:
        super().__init__(workload, config)
        product, window = self.product, self.window
        if product.is_dense or not product.groups == product.channels == product.outputs:
            raise UnsupportedError("the window filter takes one output for each channel")
        self.weights = WindowTiles(
            workload.input("kernel"), config, window, parts_of(workload, config)
        )
        self._passes = [Passes.of(window, axis, config.window_side) for axis in range(2)]
        self.interleaving = tuple(
            d // math.gcd(s, d) for s, d in zip(window.strides, window.dilation, strict=True)
        )
        # Bound inference sees the spare taps too.
        reaches = [Reach()]
        for reach, passes, dilation in zip(
            self.source.reaches[1:], self._passes, window.dilation, strict=True
        ):
            assert reach
            spare = passes.spare * dilation
            reaches.append(Reach(reach.stride, reach.start - spare, reach.span + spare))
        self.source = self.source._replace(reaches=tuple(reaches))

    def value(self, stages: Stages) -> Value:
        kernel, data = stages.weights(self.weights), self.data(stages)
        window, side, (down, across) = self.window, self.config.window_side, self._passes
        part = te.reduce_axis((0, self.weights.parts), "part")
        rows, columns = (
            [te.reduce_axis((0, n), name) for n, name in zip(own, names, strict=False)]
            for own, names in zip(
                self._passes, (("py", "gy", "dy"), ("px", "gx", "dx")), strict=True
            )
        )
        numbers = down.number(*rows), across.number(*columns)
        tap = (side - down.taps + rows[2]) * side + side - across.taps + columns[2]

        def total(
            n: te.Expr, y: te.Expr, x: te.Expr, c: te.Expr, b: te.Expr, j: te.Expr
        ) -> te.Expr:
            spots = [
                at * window.strides[axis]
                + numbers[axis] * window.dilation[axis]
                - window.padding[axis]
                for axis, at in enumerate((y, x))
            ]
            tests = [number >= 0 for number in numbers]
            tests += [
                t
                for at, size in zip(spots, data.shape[1:3], strict=True)
                for t in (at >= 0, at < size)
            ]
            weight = kernel[c, part, rows[1], rows[0], columns[1], columns[0], tap, j]
            term = (data[n, *spots, c, b, j].astype("int32") - self.centre) * weight.astype("int32")
            return te.sum(term, [part, *rows, *columns], where=te.all(*tests))

        return stages.sums(te.compute(self.shape, total, "depthwise"))

    def cycles(self, box: Sequence[float], blocks: int) -> float:
        positions, passes = box[0] * blocks * self.config.row_cycles, self.weights.parts
        for extent, own, sets in zip(box[1:], self._passes, self.interleaving, strict=True):
            count = own.phases * own.groups
            positions *= count * (extent - sets) + sets * (count * own.taps - own.spare)
            passes *= count * sets
        return max(positions, 0) * self.weights.parts + passes * NEST_CYCLES
