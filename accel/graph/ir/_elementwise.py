"""Operators that work value by value, with NumPy's broadcasting."""

import math
from dataclasses import dataclass

import numpy as np

from accel.errors import ExpressionError
from accel.graph.ir._value import Op, Shape, Value, require
from accel.ir import dtypes
from accel.strategy import TensorType

# Each function, with how many parameters it takes.
ACTIVATIONS = {
    "elu": 1,
    "gelu": 0,
    "gelu_tanh": 0,
    "hard_swish": 0,
    "leaky_relu": 1,
    "mish": 0,
    "softplus": 0,
    "softsign": 0,
    "swish": 1,
}
GATED = ("gelu", "gelu_tanh", "hard_swish", "mish", "swish")  # x times a gate from 0 to 1
_OF_FLOATS = (
    "acos acosh asin asinh atan atanh ceil cos cosh erf exp floor isnan log nearbyint rsqrt "
    "sigmoid sin sinh sqrt tan tanh trunc"
)
_UNARY = {
    **ACTIVATIONS,
    **dict.fromkeys(f"{_OF_FLOATS} abs bitwise_not logical_not negative sign".split(), 0),
}
_COMPARISONS = ("equal", "greater", "greater_equal", "less", "less_equal", "not_equal")
_BINARY = (
    *_COMPARISONS,
    *("add", "subtract", "multiply", "divide", "floor_divide", "mod", "floor_mod", "power"),
    *("maximum", "minimum", "prelu", "left_shift", "right_shift"),
    *(f"{family}_{name}" for family in ("bitwise", "logical") for name in ("and", "or", "xor")),
)


def broadcast(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise ExpressionError(f"the shapes {list(shapes)} do not broadcast together") from None


@dataclass(frozen=True, eq=False)
class Elementwise(Op):
    """Each value of the result depends only on the operands' values at its own place."""


@dataclass(frozen=True, eq=False)
class Unary(Elementwise):
    """A function of one value. An activation such as GELU stays whole, with its `parameters`."""

    kind = "unary"
    function: str
    data: Value
    parameters: tuple[float, ...] = ()

    def infer(self) -> TensorType:
        count = len(self.parameters)
        require(_UNARY.get(self.function) == count, f"no {self.function} takes {count} parameters")
        needs_floats = self.function in ACTIVATIONS or self.function in _OF_FLOATS.split()
        require(self.data.type.is_float or not needs_floats, f"{self.function} takes floats")
        is_test = self.function in ("isnan", "logical_not")
        return TensorType(self.data.shape, "bool" if is_test else self.data.type.container.name)


@dataclass(frozen=True, eq=False)
class Binary(Elementwise):
    """A function of two values of one type. Integers wrap, and divide towards zero."""

    kind = "binary"
    function: str
    left: Value
    right: Value

    def infer(self) -> TensorType:
        require(self.function in _BINARY, f"there is no function {self.function}")
        dtype, other = self.left.type.container.name, self.right.type.container.name
        require(dtype == other or self.function == "power", f"it mixes {dtype} with {other}")
        shape = broadcast(self.left.shape, self.right.shape)
        return TensorType(shape, "bool" if self.function in _COMPARISONS else dtype)


@dataclass(frozen=True, eq=False)
class Select(Elementwise):
    """`then` where `condition` holds, and `otherwise` elsewhere."""

    kind = "select"
    condition: Value
    then: Value
    otherwise: Value

    def infer(self) -> TensorType:
        dtype, other = self.then.type.container.name, self.otherwise.type.container.name
        require(dtype == other, f"it mixes {dtype} with {other}")
        return TensorType(broadcast(*(each.shape for each in self.operands)), dtype)


@dataclass(frozen=True, eq=False)
class Cast(Elementwise):
    """Another type. A narrow `dtype`, such as `uint2`, is a promise that the values fit it."""

    kind = "cast"
    data: Value
    dtype: str

    def infer(self) -> TensorType:
        dtypes.container(self.dtype)
        return TensorType(self.data.shape, self.dtype)


@dataclass(frozen=True, eq=False)
class Clip(Elementwise):
    """`min(max(data, low), high)`. A ReLU has the bounds 0 and infinity."""

    kind = "clip"
    data: Value
    low: float = -math.inf
    high: float = math.inf

    def infer(self) -> TensorType:
        return TensorType(self.data.shape, self.data.type.container.name)
