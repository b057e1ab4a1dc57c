"""A step: how nests compute one layer, and what that takes of the buffers and of time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from accel import te
from accel.errors import UnsupportedError
from accel.strategy import Layout, TensorType, Window, Workload
from isa import Config, Extension, IntType
from topi_accel.schedules.vta._definition import NO_PADDING, fits, require
from topi_accel.schedules.vta._layouts import Blocked, blocks_of
from topi_accel.schedules.vta.chains._passes import BlockedRows

BYTE, WIDE = IntType.parse("int8"), IntType.parse("int16")
NEST_CYCLES = 32  # its pipeline, and setting its bases and a few of its loops

# The value at (sample, row, column, block, 0, lane), before the finish stage.
Value = Callable[..., te.Expr]


class Reach(NamedTuple):
    """Along one axis, output i reads `span` inputs from `i × stride + start` on."""

    stride: float = 1
    start: int = 0
    span: int = 1

    def inputs(self, outputs: int) -> int:
        """How many inputs so many outputs in a row read."""
        return math.ceil((outputs - 1) * self.stride) + self.span


class Source(NamedTuple):
    """An image that a step reads, and has on chip with `size` samples, rows and columns.

    A reach of None takes the whole axis. `depth` is the elements of a pixel, if the step needs all
    of them for any block of its result. One that `must_load` has to come from DRAM, in `layout`.
    """

    operand: str
    layout: Layout
    size: tuple[int, ...]
    reaches: tuple[Reach | None, ...] = (Reach(),) * 3
    depth: int = 0
    must_load: bool = False

    @property
    def width(self) -> int:
        """The elements of INP or ACT that one of its rows takes."""
        return 2 if self.layout.packed.dtype == "int16" else 1


class Prologue(NamedTuple):
    """Passes that run once for a stripe, before its tiles: over `whole` rows, and on `singles`.

    For each pixel, they take so many `elements` of ACT and `accumulators`.
    """

    whole: int = 0
    singles: int = 0
    elements: int = 0
    accumulators: int = 0


class Stages(Protocol):
    """Where a step puts its tensors, which decides their buffer and the loop that they are in."""

    def image(self, operand: str, change: Callable[[te.Tensor], te.Tensor] = ...) -> te.Tensor:
        """A source on chip. If it is loaded, that is after the `change`, such as a border."""

    def weights(self, layout: Layout) -> te.Tensor: ...

    def fed(self, operand: str, layout: Layout) -> te.Tensor:
        """An operand in DRAM."""

    def constant(self, operand: str, layout: Layout, scope: str, whole: bool = False) -> te.Tensor:
        """An operand on chip. Unless it is taken `whole`, its first axis is that of the blocks."""

    def rows(self) -> BlockedRows:
        """For further passes. They run for each tile, unless they are the step's prologue."""

    def rounded(
        self, value: te.Expr, records: str, at: Sequence[te.Expr], clamped: bool
    ) -> te.Expr:
        """`value` through the records of that operand, for the block and the lane `at`."""

    def sums(self, tensor: te.Tensor) -> te.Tensor:
        """A reduction, which the finish stage takes row by row."""

    def partial(self, shape: tuple[int, ...], value: Value) -> te.Tensor:
        """Int32 values that wait in the accumulators."""


class Step(ABC):
    """It raises `UnsupportedError` for a layer that it cannot do."""

    needs = Extension.VECTOR
    sources: Sequence[Source]
    weights: Layout | None = None
    partial_rows = 0  # of accumulators, for each row of the result
    operands = 0  # the elements of INP that its constants take, for each block of the result
    prologue = Prologue()
    reads_wide = True  # whether it can read rows of 16 bits
    interleaving: Sequence[int] = (1, 1)  # Rows and columns this far apart share an instruction.

    def __init__(self, workload: Workload, config: Config) -> None:
        self.workload, self.config = workload, config
        if workload.rounding == "tflite":
            require(self.config, Extension.TFLITE)
        if workload.inputs[0].is_float:
            raise UnsupportedError("its values are floats")
        require(self.config, self.needs)
        *size, channels = Blocked(workload.output, config, "int8").nhwc
        self.size, self.blocks = tuple(size), blocks_of(channels, config.block)
        self.shape = (*size, self.blocks, 1, config.block)
        self.width = 1 if fits(workload.output.values, BYTE) else 2  # of a row of its result in ACT
        self.seams = self.blocks  # A tile of blocks must divide this.

    @abstractmethod
    def value(self, stages: Stages) -> Value: ...

    def cycles(self, box: Sequence[float], blocks: int) -> float:
        """Of a tile with so many samples, rows and columns, and `blocks` of channels."""
        outputs = math.prod(box) * blocks
        return (1 + self.partial_rows) * (outputs * self.config.row_cycles + NEST_CYCLES)

    def blocked(self, tensor: TensorType) -> Blocked:
        for word in (BYTE, WIDE)[: 1 + self.reads_wide]:
            if fits(tensor.values, word):
                return Blocked(tensor, self.config, str(word))
        raise UnsupportedError(f"a nest cannot read {tensor.dtype}")

    def alongside(self, operand: str) -> Source:
        """A source that is read pixel for pixel, or repeated along the axes on which it has one."""
        layout = self.blocked(self.workload.input(operand))
        size = layout.nhwc[:3]
        return Source(operand, layout, size, tuple(Reach() if n > 1 else None for n in size))

    def under(self, window: Window, padding: Sequence[int] = NO_PADDING) -> Source:
        """The data under a window, with as much of its `padding` as the LOAD adds."""
        layout = self.blocked(self.workload.input("data"))
        samples, *image, _ = layout.nhwc
        size = [n + padding[axis] + padding[axis + 2] for axis, n in enumerate(image)]
        starts = [padding[axis] - window.padding[axis] for axis in range(2)]
        reaches = Reach(), *map(Reach, window.strides, starts, window.span)
        if any(padding):
            require(self.config, Extension.PAD_VALUE)
            if layout.word != "int8":
                raise UnsupportedError("a LOAD cannot pad rows of 16 bits")
        return Source("data", layout, (samples, *size), reaches, must_load=any(padding))


def border_boxes(window: Window, size: Sequence[int], box: Sequence[float]) -> float:
    """The instructions of an average tile, if outputs whose taps differ take one each."""
    count = 1.0
    for axis, extent in enumerate(box[1:]):
        ends = sum(blocks_of(n, window.strides[axis]) for n in window.padding[axis::2])
        count *= min(1 + ends * extent / size[axis + 1], extent)
    return count
