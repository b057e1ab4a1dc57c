"""The integer forms of a transformer's operators, for the second generation's vector unit.

Each gives fixed-point numbers in int32, which a rounding can end. The library defines every step
of them once, for all devices. docs/transformers.md has their errors.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

from accel.graph.ir._layers import Dense, Layer
from accel.graph.ir._movement import joined_shape
from accel.graph.ir._value import Op, Shape, Value, require
from accel.strategy import TensorType
from accel.strategy.internal import fixed_point


@dataclass(frozen=True, eq=False)
class OfRows(Layer):
    """It works along the last axis. The real `numbers` that it needs become tables and records."""

    unit: ClassVar[int]  # which stands for 1 in its result
    data: Value
    numbers: tuple[float, ...]

    def shape(self) -> Shape:
        require(self.data.rank and self.data.type.values.bits <= 16, "it takes rows of 16 bits")
        return self.data.shape


@dataclass(frozen=True, eq=False)
class RowNorm(OfRows):
    """Each row over its length, once `zero_point` or, if it is `centred`, its mean is taken off.

    Its one number is added to the sum of squares.
    """

    kind, unit = "norm", fixed_point.NORM
    zero_point: int
    centred: bool


@dataclass(frozen=True, eq=False)
class RowSoftmax(OfRows):
    """The softmax of the data times its one number."""

    kind, unit = "row_softmax", fixed_point.SOFTMAX


@dataclass(frozen=True, eq=False)
class Gated(OfRows):
    """`(data − zero_point) × gate`, as GELU and SiLU are, for data that is too wide for a table.

    The first number scales the difference to an index from −128 to 127. The gates follow.
    """

    kind, unit = "gated", fixed_point.GATE
    zero_point: int


@dataclass(frozen=True, eq=False)
class Attention(Layer):
    """For each of its `heads`: `softmax(scale × (queries − zero_point) @ keysᵀ + mask) @ values`.

    All three are (batch, tokens, heads × size). A `mask` is one int16 tensor in steps of the
    scores, and broadcasts against (batch, heads, queries, keys). `products` are its nominal MACs.
    """

    kind = "attention"
    unit: ClassVar[int] = fixed_point.ATTENTION
    queries: Value
    keys: Value
    values: Value
    mask: tuple[Value, ...]
    heads: int
    zero_point: int
    scale: float
    products: int

    def shape(self) -> Shape:
        shapes = [each.shape for each in (self.queries, self.keys, self.values)]
        (batch, tokens, width), (_, keys, _), (*_, outputs) = shapes
        fits = shapes[1:] == [(batch, keys, width), (batch, keys, outputs)]
        require(fits and width % self.heads == outputs % self.heads == 0, f"it takes {shapes}")
        return batch, tokens, outputs

    def macs(self, result: Shape) -> int:
        return self.products


@dataclass(frozen=True, eq=False)
class GroupedDense(Dense):
    """A dense layer with a scale for each output and each group of `size` inputs.

    The sums of `(data − centre) × (kernel + offsets)` over a group are multiplied by its `scales`,
    rounded by a `shift`, and added. Both are (outputs, groups), and `offsets` has one or none.
    """

    kind = "grouped_dense"
    scales: Value
    offsets: tuple[Value, ...]
    size: int
    centre: int
    shift: int


@dataclass(frozen=True, eq=False)
class RowView(Op):
    """Rows of a matrix. Those at an index along `sizes` are number `start + index · strides`."""

    kind = "row_view"
    is_foldable = False
    data: Value
    start: int
    sizes: Shape
    strides: Shape

    def infer(self) -> TensorType:
        (rows, channels), steps = self.data.shape, zip(self.sizes, self.strides, strict=True)
        ends = [(size - 1) * stride for size, stride in steps]
        least, most = (self.start + sum(f(end, 0) for end in ends) for f in (min, max))
        require(0 <= least <= most < rows and math.prod(self.sizes), "it has no such rows")
        return TensorType((*self.sizes, channels), self.data.dtype)


@dataclass(frozen=True, eq=False)
class RowJoin(Op):
    """Tensors of the shape (batch, rows, channels), with their rows one after another."""

    kind = "row_join"
    is_foldable = False
    parts: tuple[Value, ...]
    dtype: str

    def infer(self) -> TensorType:
        return TensorType(joined_shape(self.parts, 1), self.dtype)
