"""The meaning of expressions: direct evaluation over NumPy arrays that broadcast together."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from accel.ir import _dtypes as dtypes
from accel.ir._expr import Binary, Cast, Const, Expr, Load, Select, Unary, Var


def _shift(value: np.ndarray, amount: np.ndarray, left: bool) -> np.ndarray:
    backwards = amount < 0
    distance = np.minimum(np.abs(amount.astype(np.float64)), 64).astype(value.dtype)
    return np.where(backwards != left, value << distance, value >> distance)


_BINARY: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.mod,
    "pow": np.power,
    "fmod": np.fmod,
    "min": np.minimum,
    "max": np.maximum,
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "<<": lambda a, b: _shift(a, b, left=True),
    ">>": lambda a, b: _shift(a, b, left=False),
    "<": np.less,
    "<=": np.less_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
# The functions of one float, under their names in C.
_UNARY: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "acos": np.arccos,
    "acosh": np.arccosh,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atanh": np.arctanh,
    "ceil": np.ceil,
    "cos": np.cos,
    "cosh": np.cosh,
    "erf": np.vectorize(math.erf, otypes=[np.float64]),
    "exp": np.exp,
    "fabs": np.fabs,
    "floor": np.floor,
    "log": np.log,
    "log10": np.log10,
    "log2": np.log2,
    "nearbyint": np.rint,
    "round": lambda x: np.where(np.abs(np.modf(x)[0]) < 0.5, np.trunc(x), np.trunc(x) + np.sign(x)),
    "sin": np.sin,
    "sinh": np.sinh,
    "sqrt": np.sqrt,
    "tan": np.tan,
    "tanh": np.tanh,
    "trunc": np.trunc,
}


def grid(extents: Mapping[Any, int]) -> dict[Any, np.ndarray]:
    """The values of each variable, along an axis of its own."""
    axes = np.indices(tuple(extents.values()), np.int32, sparse=True)
    return dict(zip(extents, axes, strict=True))


def evaluate(expr: Expr, values: Mapping[Any, Any]) -> np.ndarray:
    """`values` maps each variable to a number or an array, and each source to its contents."""
    done: dict[int, np.ndarray] = {}

    def visit(node: Expr) -> np.ndarray:
        if id(node) not in done:
            done[id(node)] = _wrap(compute(node), node.dtype)
        return done[id(node)]

    def compute(node: Expr) -> Any:
        match node:
            case Const():
                return np.array(node.value, dtypes.container(node.dtype))
            case Var():
                return values[node]
            case Binary():
                return _BINARY[node.op](visit(node.a), visit(node.b))
            case Cast():
                return _cast(visit(node.value), node.dtype)
            case Unary(op="popcount"):
                value = visit(node.value)
                mask = (1 << dtypes.bits(node.value.dtype)) - 1
                return np.bitwise_count(value.astype(f"u{value.itemsize}") & mask)
            case Unary(op="lrint"):
                return _cast(np.rint(visit(node.value)), node.dtype)
            case Unary():
                return _UNARY[node.op](visit(node.value))
            case Select():
                return np.where(visit(node.condition), visit(node.then), visit(node.otherwise))
            case Load():
                # Both sides of a Select are computed here, so a guarded index may stray.
                array = values[node.source]
                spots = zip(node.indices, array.shape, strict=True)
                return (
                    array[tuple(np.clip(visit(i), 0, n - 1) for i, n in spots)] if array.size else 0
                )
        raise TypeError(f"{node} has no value by itself")

    with np.errstate(all="ignore"):
        return visit(expr)


def _cast(value: np.ndarray, dtype: str) -> np.ndarray:
    if value.dtype.kind != "f" or dtypes.is_float(dtype) or dtype == "bool":
        return value
    limits, wide = dtypes.integer(dtype), np.nan_to_num(value.astype(np.float64))
    inside = np.maximum(wide, limits.min).astype(limits.container)
    return np.where(wide >= limits.max, limits.container.type(limits.max), inside)


def _wrap(value: Any, dtype: str) -> np.ndarray:
    array = np.asarray(value).astype(dtypes.container(dtype), copy=False)
    unused = 0 if dtype == "bool" else 8 * array.itemsize - dtypes.bits(dtype)
    return np.asarray(array << unused >> unused) if unused else array
