"""The frame that every fast convolution and dense layer of the CPU shares.

The data is recoded and padded. A tile of pixels × blocks of output channels is then summed in
vector registers, and requantised as it leaves them. Subclasses say how the sums are formed.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from accel import ir, te
from accel.backends.llvm import WORD_BITS, gather_bits, processor
from accel.errors import UnsupportedError
from accel.strategy import Implementation, Layout, Plain, Space, TensorType, Workload
from accel.target import Target
from topi_accel._shapes import ravel, unravel
from topi_accel.nn.internal import pad_image
from topi_accel.schedules._products import Product
from topi_accel.schedules.cpu._borders import Borders
from topi_accel.schedules.cpu._layouts import Feeds, Prepared, padded_to
from topi_accel.schedules.cpu._planes import BitPlanes, packed_bits
from topi_accel.schedules.cpu._rounding import Rounder, largest
from topi_accel.schedules.cpu._space import SUM_LATENCY, spread_over_threads, vectorize_copy

_ROWS = (1, 2, 3, 4, 5, 6, 7, 8)
_VECTORS = (1, 2, 3, 4, 5, 7)
_NEAR_BYTES = 40 << 10  # a kernel of this size stays in the first-level cache
_ALIGNED = 64  # values to a row, so that no store straddles two cache lines


class Blocked(Space):
    """A tile has `rows` pixels and `vectors` blocks. `order` 1 has pixels in the outer loop.

    The kernel sees a code for each value of the data, and pads with the code 0, which stands for
    `origin`. What that leaves out of the true sums is a constant for each kind of border.
    """

    lanes: int  # output channels in a block
    origin = 0
    pad_code: int | None = None  # if there is one for the pad value, which saves those constants
    parts = 1  # the sums that make one output
    step_cycles = 0.5  # of one sum of one block, in the innermost loop
    operand_cycles = 0.0  # to make one pixel or one block ready there, beyond its load
    spare_registers = 1
    _gives_planes = False

    def __init__(self, workload: Workload, target: Target) -> None:
        self.workload, self.product, self.cpu = workload, Product.of(workload), processor(target)
        self.data_type, self.kernel_type = workload.inputs[:2]
        self.window, shape = self.product.window, self.data_type.shape
        self.image = shape if len(shape) == 4 else (shape[0], 1, 1, shape[1])
        self.pixels = (shape[0], *self.window.output_size(*self.image[1:3]))
        self.feeds = Feeds()
        self.data = self.feeds.add("data", 0, self.data_layout())
        self.taps = [
            te.reduce_axis((0, n), f"d{a}") for n, a in zip(self.window.size, "yx", strict=True)
        ]
        self.lanes = self.cpu.vector_bits // 32
        if self.lanes // 2 >= max(self.product.outputs, 8):  # Half a vector needs no masks.
            self.lanes //= 2
        self.knobs = {"rows": _ROWS, "vectors": _VECTORS, "order": (0, 1)}
        self._copies: list[te.Tensor] = []

    @abstractmethod
    def define_sums(self) -> te.Tensor:
        """Of shape `sums_shape`."""

    @abstractmethod
    def schedule_sums(self, s: te.Schedule) -> None: ...

    def data_layout(self) -> Layout:
        return Plain(self.data_type)

    def combine(self, parts: Sequence[te.Expr]) -> te.Expr:
        return parts[0]

    def missing_from_sums(self, kernel: np.ndarray) -> np.ndarray | int:
        """What `combine` lacks for each output, wherever the window is."""
        return 0

    def needs_offsets(self) -> bool:
        return bool(self.origin or (self.product.pad_value and self.pad_code is None))

    @property
    def groups(self) -> int:
        """Groups are merged, with zeros between them, until each fills whole blocks."""
        whole, outputs = self.product.groups, self.product.outputs
        return math.gcd(whole, outputs // self.lanes) if outputs % self.lanes == 0 else 1

    @property
    def depth(self) -> int:
        return self.product.channels // self.groups

    @property
    def blocks(self) -> int:
        """With a spare one, where a tile could otherwise have only one."""
        count = -(-self.product.outputs // self.lanes)
        is_awkward = count > max(_VECTORS) and all(count % n for n in _VECTORS[1:])
        return count + (is_awkward and self.groups == 1 and not self._gives_planes)

    @property
    def sums_shape(self) -> tuple[int, ...]:
        """With spare pixels, so that even the last tile is whole."""
        return math.prod(self.pixels) + max(_ROWS), self.blocks, self.parts, self.lanes

    def implementation(self, wanted: Layout | None) -> Implementation:
        output, has_records = self.workload.output, "records" in self.workload.positions
        self._gives_planes = isinstance(wanted, BitPlanes) and has_records
        work = math.prod(self.sums_shape) * max(math.prod(self.window.size), 2)
        if work > ir.MAX_ELEMENTS or 0 in (*self.data.shape, self.product.outputs):
            raise UnsupportedError("the layer is empty, or too large for a blocked kernel")
        self.sums = self.define_sums()
        offsets = self._offsets() if self.needs_offsets() else None
        rounded = (
            Rounder(self.workload, self.cpu, self.feeds, self._reach()) if has_records else None
        )

        def total(pixel: te.Expr, y: Any, x: Any, o: te.Expr) -> te.Expr:
            block, lane = o // self.lanes, o % self.lanes
            own = self.combine([self.sums[pixel, block, part, lane] for part in range(self.parts)])
            return own if offsets is None else own + offsets(y, x, o)

        def value(*index: te.Expr) -> te.Expr:
            n, y, x, o = index if len(index) == 4 else (index[0], 0, 0, index[1])
            own = total(ravel((n, y, x), self.pixels), y, x, o)
            return rounded(own, o) if rounded else own

        def level(pixel: te.Expr, o: te.Expr) -> te.Expr:
            assert rounded
            _, y, x = unravel(pixel, self.pixels)
            return rounded.level(total(pixel, y, x, o), o) ^ int(output.values.bipolar)

        if self._gives_planes:
            shape = math.prod(self.pixels), self.product.outputs
            self._results = te.compute(shape, level, "levels")
            self.out = packed_bits(self._results, output.values.bits)
            return Implementation(self.feeds, self.out, BitPlanes(output), self)
        self.out = self._results = te.compute(output.shape, value, self.workload.op)
        return Implementation(self.feeds, self.out, Plain(output), self)

    def read(self, n: Any, y: Any, x: Any, channel: Any) -> te.Expr:
        return self.data[n, y, x, channel] if self.data.ndim == 4 else self.data[n, channel]

    def recoded(self, code: Callable[[te.Expr], te.Expr], depth: int) -> te.Tensor:
        """The data as (N, H, W, groups × `depth`), with the code 0 in the spare channels."""

        def value(n: te.Expr, y: te.Expr, x: te.Expr, c: te.Expr) -> te.Expr:
            if depth == self.depth:
                return code(self.read(n, y, x, c))
            real = code(self.read(n, y, x, c // depth * self.depth + c % depth))
            return te.if_then_else(c % depth < self.depth, real, te.const(0, real.dtype))

        return te.compute((*self.image[:3], self.groups * depth), value, "codes")

    def with_border(self, codes: te.Tensor) -> te.Tensor:
        return self.kept(pad_image(codes, self.window.padding, self.pad_code or 0, 1))

    def in_rows(self, code: Callable[..., te.Expr], channels: int, spare: int = 0) -> te.Tensor:
        """As `with_border`, but with each row on one axis, and at least `spare` values after it."""
        (samples, height, width, _), (top, left, bottom, right) = self.image, self.window.padding

        def value(n: te.Expr, y: te.Expr, at: te.Expr) -> te.Expr:
            y, at = y - top, at - left * channels
            own = code(n, y, at // channels, at % channels)
            inside = te.all(y >= 0, y < height, at >= 0, at < width * channels)
            return te.if_then_else(inside, own, te.const(self.pad_code or 0, own.dtype))

        length = (left + width + right) * channels + spare
        if self.cpu.has_vectors and length > _ALIGNED:
            length += -length % _ALIGNED
        shape = samples, top + height + bottom, length
        return self.kept(te.compute(shape, value, "rows"))

    def kept(self, tensor: te.Tensor) -> te.Tensor:
        """Give a stage a buffer of its own. The others are inlined."""
        self._copies.append(tensor)
        return tensor

    def tap_position(self, pixel: te.Expr, taps: Sequence[te.Expr] = ()) -> list[te.Expr]:
        """The image, row and column that a tap falls on. Spare pixels repeat the last one."""
        n, *spots = unravel(te.min(pixel, math.prod(self.pixels) - 1), self.pixels)
        axes = zip(spots, self.window.strides, taps or self.taps, self.window.dilation, strict=True)
        return [n, *(at * stride + tap * dilation for at, stride, tap, dilation in axes)]

    def weights(
        self,
        depth: int,
        tail: tuple[int, ...],
        dtype: str,
        arrange: Callable[[np.ndarray], np.ndarray],
    ) -> te.Tensor:
        """`arrange` takes (blocks, H, W, `depth`, lanes), and gives `tail` for the last two."""

        def prepare(kernel: np.ndarray) -> np.ndarray:
            whole = padded_to(padded_to(self.hwio(kernel), 2, depth), 3, self.blocks * self.lanes)
            return arrange(np.moveaxis(whole.reshape(*whole.shape[:3], -1, self.lanes), 3, 0))

        packed = TensorType((self.blocks, *(tap.span.extent for tap in self.taps), *tail), dtype)
        return self.feeds.add("kernel", 1, Prepared(self.kernel_type, packed, prepare))

    def _reach(self) -> int:
        terms = math.prod(self.window.size) * self.product.channels // self.product.groups
        data = max(largest(self.data_type), abs(self.product.pad_value))
        return terms * data * largest(self.kernel_type)

    def hwio(self, kernel: np.ndarray) -> np.ndarray:
        if self.product.is_dense:
            return self.product.as_hwio(kernel)
        merged, outputs = self.product.groups // self.groups, self.product.outputs
        if merged == 1:
            return kernel
        own_group = np.arange(outputs) * self.product.groups // outputs % merged
        is_own = (np.arange(self.depth) // kernel.shape[2])[:, None] == own_group
        return np.tile(kernel, (1, 1, merged, 1)) * is_own

    def _offsets(self) -> Callable[[Any, Any, te.Expr], te.Expr]:
        """What the sums lack, by an output's row, column and channel."""
        down, across = (
            Borders(
                self.window, n, self.image[1 + n], self.pixels[1 + n], self.pad_code is not None
            )
            for n in (0, 1)
        )
        rows, columns = down.inside, across.inside

        def prepare(kernel: np.ndarray) -> np.ndarray:
            hwio = self.hwio(kernel)
            taps = hwio.sum(axis=2, dtype=np.int64)
            real = np.einsum("yi,xj,ijo->yxo", rows, columns, taps)
            border = taps.sum(axis=(0, 1)) - real
            return (
                self.origin * real + self.product.pad_value * border + self.missing_from_sums(hwio)
            )

        packed = TensorType((len(rows), len(columns), self.product.outputs), "int32")
        offsets = self.feeds.add("offsets", 1, Prepared(self.kernel_type, packed, prepare))
        return lambda y, x, o: offsets[down.kind(y), across.kind(x), o]

    @property
    def steps(self) -> int:
        """How many times the innermost loop adds to each sum."""
        return math.prod(self.feeds[1].tensor.shape[1:4])

    def cost(self, choice: Mapping[str, np.ndarray]) -> np.ndarray:
        rows, vectors, pixels = choice["rows"], choice["vectors"], math.prod(self.pixels)
        sums, kernel = rows * vectors * self.parts, self.feeds[1].layout.packed
        registers = sums + vectors + self.spare_registers
        spills = np.maximum(registers - self.cpu.vector_registers, 0)
        loads = (rows + vectors) * math.sqrt(self.parts) / 2
        step = (
            np.maximum(np.maximum(sums * self.step_cycles, loads), SUM_LATENCY)
            + loads / 4
            + (rows + vectors) * self.operand_cycles
            + 2 * spills
        )
        # Pixels of one image row share an address register.
        step = step * np.where(self.pixels[2] % rows == 0, 1, 1.08)
        tiles = -(-pixels // rows) * (self.blocks / vectors)
        is_near = math.prod(kernel.shape) * kernel.container.itemsize <= _NEAR_BYTES
        cycles = (
            tiles
            * (self.steps * step + 2 * sums + 20)
            * np.where(choice["order"] == is_near, 1, 1.05)
        )
        if isinstance(self.feeds[0].layout, Plain):  # The data must be recoded.
            cycles = cycles + self.parts * math.prod(self.image) / 32
        fits = (self.blocks // self.groups % vectors == 0) & (rows <= pixels)
        return np.where(fits, cycles, np.inf)

    def schedule(self, choice: Mapping[str, int]) -> te.Schedule:
        s = te.create_schedule(self.out)
        for stage in s.stages[:-1]:
            if stage.tensor in self._copies:
                vectorize_copy(stage, self.cpu)
            elif stage.op.body and not stage.op.reduce_axis and stage.tensor != self._results:
                stage.compute_inline()
        results, out = s[self._results], s[self.out]
        *pixel, channel = results.op.axis
        pixel_tile, row = results.split(results.fuse(*pixel), choice["rows"])
        block, lane = results.split(channel, self.lanes)
        block_tile, vector = results.split(block, choice["vectors"])
        tiles = [block_tile, pixel_tile][:: -1 if choice["order"] else 1]
        results.reorder(*tiles, vector, row, lane)  # A block's constants then stay in registers.
        outermost = place = results.fuse(*tiles)
        results.unroll(vector)
        results.vectorize(lane)
        if self._gives_planes:
            results.compute_at(out, outermost := self._schedule_packing(out, choice))
        spread_over_threads(out, outermost, math.prod(self.sums_shape) * self.steps // 8)
        s[self.sums].compute_at(results, place)
        s[self.sums].compute_whole(self.sums.op.axis[-1])
        self.schedule_sums(s)
        return s

    def _schedule_packing(self, out: te.Stage, choice: Mapping[str, int]) -> te.IterVar:
        """It gives the loop over the least tiles that have whole words."""
        pixel, word, plane = out.op.axis
        words = math.lcm(choice["vectors"] * self.lanes, WORD_BITS) // WORD_BITS
        pixel_tile, row = out.split(pixel, choice["rows"])
        word_tile, word = out.split(word, words)
        tiles = [word_tile, pixel_tile][:: -1 if choice["order"] else 1]
        out.reorder(*tiles, row, word, plane)
        out.unroll(word)
        out.tensorize(plane, gather_bits("int32", self.workload.output.values.bits))
        return out.fuse(*tiles)


def unroll_tile(stage: te.Stage, *innermost: te.IterVar) -> None:
    """Put the reduction outside a tile of sums, whose every register is then named."""
    *tile, lane = stage.op.axis
    stage.reorder(*(k for k in stage.op.reduce_axis if k not in innermost), *tile, lane, *innermost)
    for axis in tile:
        stage.unroll(axis)
