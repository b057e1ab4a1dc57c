"""Immutable scalar expressions, and the operators that build them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from accel.errors import ExpressionError
from accel.ir import _dtypes as dtypes

COMPARISONS = frozenset({"<", "<=", "==", "!="})
COMMUTATIVE = frozenset({"+", "*", "min", "max", "&", "|", "^", "==", "!="})
_INTEGER_ONLY = frozenset({"//", "%", "<<", ">>", "&", "|", "^"})

Size = Any  # an int, or an int32 expression of symbols
_T = TypeVar("_T")


class _cached(Generic[_T]):
    """`functools.cached_property` without the lock that makes it slow on Python 3.11."""

    def __init__(self, compute: Callable[[Any], _T]) -> None:
        self._compute, self._name = compute, compute.__name__

    def __get__(self, node: object, owner: type) -> _T:
        if node is None:
            return self  # type: ignore[return-value]
        value = node.__dict__[self._name] = self._compute(node)
        return value


class Source(Protocol):
    """What a `Load` reads: a tensor before lowering, a buffer after."""

    @property
    def name(self) -> str: ...
    @property
    def shape(self) -> tuple[Size, ...]: ...
    @property
    def dtype(self) -> str: ...


def _operator(op: str, *, reflected: bool = False) -> Any:
    def method(self: Expr, other: object) -> Expr:
        if not isinstance(other, (Expr, int, float, np.number)):
            return NotImplemented
        return binary(op, other, self) if reflected else binary(op, self, other)

    return method


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """Any part of the IR. Its children are those of its fields that are nodes or tuples of them."""

    @_cached
    def children(self) -> tuple[Node, ...]:
        found = []
        for name in self.__dataclass_fields__:
            value = getattr(self, name)
            if isinstance(value, Node):
                found.append(value)
            elif isinstance(value, tuple):
                found += [item for item in value if isinstance(item, Node)]
        return tuple(found)

    @_cached
    def _reads_memory(self) -> bool:
        return isinstance(self, Load) or any(child._reads_memory for child in self.children)

    @_cached
    def _variables(self) -> frozenset[Var]:
        if isinstance(self, Var):
            return frozenset([self])
        return frozenset().union(*(child._variables for child in self.children))

    def __repr__(self) -> str:
        from accel.ir._printer import show

        return show(self)


@dataclass(frozen=True, eq=False, repr=False)
class Expr(Node):
    """`a == b` builds a comparison, which is true in Python if the two are the same tree."""

    dtype: str

    __array_ufunc__ = None  # so that NumPy scalars defer to the reflected operators

    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", reflected=True)
    __mod__, __rmod__ = _operator("%"), _operator("%", reflected=True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", reflected=True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", reflected=True)
    __and__, __rand__ = _operator("&"), _operator("&", reflected=True)
    __or__, __ror__ = _operator("|"), _operator("|", reflected=True)
    __xor__, __rxor__ = _operator("^"), _operator("^", reflected=True)
    __lt__, __gt__ = _operator("<"), _operator("<", reflected=True)
    __le__, __ge__ = _operator("<="), _operator("<=", reflected=True)
    __eq__, __ne__ = _operator("=="), _operator("!=")

    def __neg__(self) -> Expr:
        return (
            self * const(-1, self.dtype)
            if dtypes.is_float(self.dtype)
            else const(0, self.dtype) - self
        )

    def __invert__(self) -> Expr:
        ones = -1 if self.dtype.startswith("int") else (1 << dtypes.bits(self.dtype)) - 1
        return binary("^", self, const(ones, self.dtype))

    def __hash__(self) -> int:
        return self._hash

    def __bool__(self) -> bool:
        if isinstance(self, Const):
            return bool(self.value)
        if isinstance(self, Binary) and self.op in ("==", "!="):
            return same(self.a, self.b) == (self.op == "==")
        raise ExpressionError(
            f"{self} has no truth value until it runs; write te.if_then_else, te.all or te.any "
            "for Python's if, and, or, and te.min or te.max for its min and max"
        )

    @_cached
    def _label(self) -> tuple[object, ...]:
        """What tells this node from another with the same children."""
        values = [getattr(self, name) for name in self.__dataclass_fields__]
        return (type(self), *[v for v in values if not isinstance(v, (Node, tuple))])

    @_cached
    def _hash(self) -> int:
        return hash((self._label, self.children))

    def equal(self, other: object) -> Expr:
        return binary("==", self, other)

    def astype(self, dtype: object) -> Expr:
        """Integers wrap. Floats become integers by truncation, saturating, with NaN as 0."""
        name = dtypes.parse(dtype)
        return self if name == self.dtype else Cast(name, self)


_serials = itertools.count()


@dataclass(frozen=True, eq=False, repr=False)
class Const(Expr):
    value: Any


@dataclass(frozen=True, eq=False, repr=False)
class Var(Expr):
    name: str
    serial: int = field(default_factory=lambda: next(_serials), kw_only=True)


@dataclass(frozen=True, eq=False, repr=False)
class Symbol(Var):
    """A size or a scalar argument, whose value is known once the kernel is called."""


@dataclass(frozen=True, eq=False, repr=False)
class Cast(Expr):
    value: Expr


@dataclass(frozen=True, eq=False, repr=False)
class Binary(Expr):
    """Integers wrap, and divide by zero to zero. A negative shift goes the other way."""

    op: str
    a: Expr
    b: Expr

    # Most nodes are these, so they do without the search through their fields.
    @property
    def children(self) -> tuple[Node, ...]:
        return self.a, self.b

    @property
    def _label(self) -> tuple[object, ...]:
        return Binary, self.dtype, self.op

    @_cached
    def _reads_memory(self) -> bool:
        return self.a._reads_memory or self.b._reads_memory


@dataclass(frozen=True, eq=False, repr=False)
class Unary(Expr):
    """`popcount`, or a function of C's <math.h> by its name there. `lrint` gives int32."""

    op: str
    value: Expr


@dataclass(frozen=True, eq=False, repr=False)
class Builtin(Expr):
    """A function that one back end has selected, and that only it can print."""

    name: str
    operands: tuple[Expr, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Select(Expr):
    """Only the chosen side is evaluated, so the condition can guard a load."""

    condition: Expr
    then: Expr
    otherwise: Expr


@dataclass(frozen=True, eq=False, repr=False)
class Load(Expr):
    source: Source
    indices: tuple[Expr, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Tile(Load):
    """An operand of an instruction: `size` consecutive values, from `indices` on."""

    size: int


@dataclass(frozen=True, eq=False, repr=False)
class Reduce(Expr):
    """`init`, combined by `op` with `value` at every point of `axes` where `where` holds."""

    op: str
    value: Expr
    axes: tuple[Var, ...]
    where: Expr
    init: Expr


def same(a: Expr, b: Expr) -> bool:
    """Whether two expressions are the same tree."""
    if a is b:
        return True
    if hash(a) != hash(b) or a._label != b._label or len(a.children) != len(b.children):
        return False
    return all(map(same, a.children, b.children))  # type: ignore[arg-type]


def const(value: object, dtype: object = None) -> Const:
    """A constant. With no `dtype`, Python's ints are int32 if they fit, and its floats float32."""
    if type(value) is int and dtype is None:
        return _whole(value)
    if not isinstance(value, int | float | np.number | np.bool_):
        raise ExpressionError(f"{value!r} is neither a number nor an expression")
    number: Any = value
    if dtype is None:
        dtype = value.dtype if isinstance(value, np.floating) else _literal_type(value)
    name = dtypes.parse(dtype)
    if dtypes.is_float(name):
        return Const(name, float(number))
    limits = dtypes.integer(name)
    if not limits.min <= number <= limits.max or number != int(number):
        raise ExpressionError(f"{name} cannot hold the constant {value}")
    return Const(name, int(number))


@functools.lru_cache(maxsize=4096)  # indices are made of few numbers, over and over
def _whole(value: int) -> Const:
    return const(value, _literal_type(value))


def _literal_type(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "bool"
    if isinstance(value, float):
        return "float32"
    return "int32" if -(2**31) <= value < 2**31 else "int64" if value < 2**63 else "uint64"


def convert(value: object) -> Expr:
    return value if isinstance(value, Expr) else const(value)


def unify(left: object, right: object) -> tuple[Expr, Expr]:
    """Both operands in their common type."""
    a, b = convert(left), convert(right)
    if a.dtype == b.dtype:
        return a, b
    dtype = dtypes.promote(a.dtype, b.dtype)
    return _widen(a, dtype), _widen(b, dtype)


def _widen(value: Expr, dtype: str) -> Expr:
    keeps_value = dtypes.is_float(dtype) or dtype.startswith("int")
    if isinstance(value, Const) and (keeps_value or value.value >= 0):
        return const(value.value, dtype)
    return value.astype(dtype)


def binary(op: str, left: object, right: object) -> Expr:
    a, b = unify(left, right)
    if op in _INTEGER_ONLY and dtypes.is_float(a.dtype):
        raise ExpressionError(f"{op} needs integers, but ({a}) {op} ({b}) has {a.dtype}")
    if op == "/" and not dtypes.is_float(a.dtype):
        raise ExpressionError(f"({a}) / ({b}) divides integers; write //, or cast to a float")
    if a.dtype == "bool" and op not in {"&", "|", "^", "min", "max", *COMPARISONS}:
        a, b = a.astype("int32"), b.astype("int32")
    return Binary("bool" if op in COMPARISONS else a.dtype, op, a, b)


def select(condition: object, then: object, otherwise: object) -> Expr:
    a, b = unify(then, otherwise)
    return Select(a.dtype, convert(condition).astype("bool"), a, b)


TRUE = const(True)
ZERO = const(0)


def all_of(*conditions: object) -> Expr:
    tests = [convert(condition).astype("bool") for condition in conditions]
    return functools.reduce(lambda a, b: a & b, tests) if tests else TRUE


def conjuncts(condition: Expr) -> list[Expr]:
    """Undo `all_of`."""
    if isinstance(condition, Binary) and condition.op == "&":
        return conjuncts(condition.a) + conjuncts(condition.b)
    return [] if same(condition, TRUE) else [condition]
