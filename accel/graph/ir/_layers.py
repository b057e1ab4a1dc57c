"""Products, and the other operators that give sums which a rounding can end.

Importers write products on real numbers. On integers, they give int32 or, with a `rounding`, its
type. Images are NHWC, and their kernels HWIO.
"""

import math
from dataclasses import KW_ONLY, dataclass

from accel.graph.ir._elementwise import broadcast
from accel.graph.ir._movement import joined_shape
from accel.graph.ir._rounding import FixedPoint, Rounding
from accel.graph.ir._value import Op, Shape, Value, require
from accel.strategy import TensorType, Window


@dataclass(frozen=True, eq=False)
class Layer(Op):
    """An operator whose int32 sums can be rounded before they are stored."""

    is_foldable = False
    _: KW_ONLY
    rounding: Rounding | None = None

    def infer(self) -> TensorType:
        types = {each.type.container.name if each.type.is_float else "" for each in self.operands}
        require(len(types) == 1, f"it mixes {' with '.join(each.dtype for each in self.operands)}")
        floats = types.pop()
        require(not (floats and self.rounding), "it rounds floats")
        return TensorType(self.shape(), self.rounding.dtype if self.rounding else floats or "int32")

    def shape(self) -> Shape:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Product(Layer):
    """A sum of products of `data` and `kernel`.

    Data that is too wide for an array takes several of these. Only one of them `is_counted`.
    """

    data: Value
    kernel: Value
    _: KW_ONLY
    is_counted: bool = True


@dataclass(frozen=True, eq=False)
class Conv(Product):
    """A convolution of data that is padded with `pad_value`."""

    kind = "conv2d"
    window: Window
    groups: int = 1
    pad_value: int = 0

    def shape(self) -> Shape:
        batch, height, width, _ = self.data.shape
        _check_groups(self.data, self.kernel, self.groups)
        require(self.window.size == self.kernel.shape[:2], "its window is not its kernel's size")
        return batch, *self.window.output_size(height, width), self.kernel.shape[3]

    def macs(self, result: Shape) -> int:
        return math.prod(result[:3]) * math.prod(self.kernel.shape) * self.is_counted


@dataclass(frozen=True, eq=False)
class ConvTranspose(Product):
    """Of `data − zero_point`. The window's padding is cut from the result, which has `size`."""

    kind = "conv2d_transpose"
    window: Window
    size: Shape
    groups: int = 1
    zero_point: int = 0

    def shape(self) -> Shape:
        _check_groups(self.data, self.kernel, self.groups)
        require(min(self.size) > 0, f"its result would have the size {self.size}")
        return self.data.shape[0], *self.size, self.kernel.shape[3]

    def macs(self, result: Shape) -> int:
        return math.prod(self.data.shape[:3]) * math.prod(self.kernel.shape) * self.is_counted


def _check_groups(data: Value, kernel: Value, groups: int) -> None:
    _, _, inputs, outputs = kernel.shape
    require(
        groups >= 1 and data.shape[3] == inputs * groups and outputs % groups == 0,
        f"the data has {data.shape[3]} channels, and the kernel {inputs} inputs and "
        f"{outputs} outputs, which does not make {groups} group(s)",
    )


@dataclass(frozen=True, eq=False)
class Dense(Product):
    """`data` is (rows, k), or an image that is read as that. `kernel` is (outputs, k).

    So many of its weights are `spare`: zeros that only fill up blocks, and count as no MACs.
    """

    kind = "dense"
    _: KW_ONLY
    spare: int = 0

    def shape(self) -> Shape:
        depth, (outputs, wanted) = math.prod(self.data.shape[1:]), self.kernel.shape
        require(depth == wanted, f"the data has rows of {depth}, but the kernel of {wanted}")
        return self.data.shape[0], outputs

    def macs(self, result: Shape) -> int:
        return result[0] * (math.prod(self.kernel.shape) - self.spare) * self.is_counted


@dataclass(frozen=True, eq=False)
class BatchDense(Product):
    """Dense layers side by side: `data` is (batch, rows, k), and `kernel` (batch, outputs, k)."""

    kind = "batch_dense"

    def shape(self) -> Shape:
        (batch, rows, depth), (others, outputs, wanted) = self.data.shape, self.kernel.shape
        problem = f"it multiplies the shapes {self.data.shape} and {self.kernel.shape}"
        require((batch, depth) == (others, wanted), problem)
        return batch, rows, outputs

    def macs(self, result: Shape) -> int:
        return math.prod(result) * self.kernel.shape[2] * self.is_counted


@dataclass(frozen=True, eq=False)
class MatMul(Op):
    """NumPy's `matmul`, of operands with two axes or more, in their own type."""

    kind = "matmul"
    left: Value
    right: Value

    def infer(self) -> TensorType:
        left, right = self.left.shape, self.right.shape
        fits = min(len(left), len(right)) >= 2 and left[-1] == right[-2]
        require(fits, f"it multiplies the shapes {left} and {right}")
        dtype, other = self.left.type.container.name, self.right.type.container.name
        require(dtype == other, f"it mixes {dtype} with {other}")
        return TensorType((*broadcast(left[:-2], right[:-2]), left[-2], right[-1]), dtype)

    def macs(self, result: Shape) -> int:
        return math.prod(result) * self.left.shape[-1]


@dataclass(frozen=True, eq=False)
class Requantize(Layer):
    """A rounding by itself."""

    kind = "requantize"
    data: Value

    def shape(self) -> Shape:
        require(self.data.shape and self.rounding, "it needs an axis of channels, and a rounding")
        return self.data.shape


@dataclass(frozen=True, eq=False)
class ScaledSum(Layer):
    """`left × factors[0] + right × factors[1]`, of integers. The factors have 16 bits."""

    kind = "add"
    left: Value
    right: Value
    factors: Shape

    def shape(self) -> Shape:
        return broadcast(self.left.shape, self.right.shape)


@dataclass(frozen=True, eq=False)
class RoundedSum(Layer):
    """TFLite's add: each operand is rounded, without bounds, before its factor of 1 or −1."""

    kind = "rounded_add"
    left: Value
    right: Value
    left_rounding: FixedPoint
    right_rounding: FixedPoint
    factors: Shape

    def shape(self) -> Shape:
        require(isinstance(self.rounding, FixedPoint), "it must end in a fixed-point rounding")
        return broadcast(self.left.shape, self.right.shape)


@dataclass(frozen=True, eq=False)
class SumPool(Layer):
    """The sum of the integers under each position of a window, on data padded with `pad_value`."""

    kind = "avg_pool"
    data: Value
    window: Window
    pad_value: int = 0

    def shape(self) -> Shape:
        batch, height, width, channels = self.data.shape
        return batch, *self.window.output_size(height, width), channels


@dataclass(frozen=True, eq=False)
class InnerSumPool(Layer):
    """The sum of the taps inside the image, scaled to `window.common_count` taps."""

    kind = "inner_avg_pool"
    data: Value
    window: Window

    def shape(self) -> Shape:
        batch, height, width, channels = self.data.shape
        return batch, *self.window.output_size(height, width), channels


@dataclass(frozen=True, eq=False)
class Join(Layer):
    """Integers of any types, one after another along the channels."""

    kind = "concatenate"
    parts: tuple[Value, ...]

    def shape(self) -> Shape:
        return joined_shape(self.parts, self.parts[0].rank - 1)
