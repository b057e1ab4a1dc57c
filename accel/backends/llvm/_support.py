"""The functions of a C library, and of a compiler's own, that an embedded kernel may call.

Not every processor has such libraries that can be installed, so under QEMU this machine computes
them. A signature has a letter for each result, a colon, and a letter for each argument, as
`struct` has them.
"""

import ctypes
import ctypes.util
import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

_FLOATS = {"f": ("sf", "f", np.float32), "d": ("df", "d", np.float64)}  # libgcc's name, Arm's
_INTEGERS = {"i": ("si", "i"), "q": ("di", "l")}
_ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
_UNARY = (
    *("exp", "exp2", "exp10", "log", "log2", "log10", "sqrt", "erf", "fabs"),
    *("sin", "cos", "tan", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    *("floor", "ceil", "trunc", "round", "rint", "nearbyint"),
)
_OF_LIBM = dict.fromkeys(_UNARY, 1) | dict.fromkeys(("pow", "fmod", "fmin", "fmax"), 2) | {"fma": 3}


class Service(NamedTuple):
    signature: str
    compute: Callable[..., Any]


@functools.cache
def services() -> dict[str, Service]:
    found = {name: Service(own, compute) for name, own, compute in (*_of_floats(), *_of_integers())}
    on_hexagon = {f"__hexagon_{name.lstrip('_')}": service for name, service in found.items()}
    return found | on_hexagon | {"__hexagon_sqrtdf2": found["sqrt"]}


def _of_floats() -> Iterator[tuple[str, str, Callable[..., Any]]]:
    for f, (gnu, arm, kind) in _FLOATS.items():
        for name, count in _OF_LIBM.items():
            own = name + "f" * (f == "f")
            yield own, f"{f}:{f * count}", functools.partial(_from_libm, own, f)
        yield f"ldexp{'f' * (f == 'f')}", f"{f}:{f}i", np.ldexp
        for name, ufunc in _ARITHMETIC.items():
            for symbol in (f"__{name}{gnu}3", f"__aeabi_{arm}{name}"):
                yield symbol, f"{f}:{f}{f}", functools.partial(ufunc, dtype=kind)
        for name in ("eq", "ne", "lt", "le", "gt", "ge"):
            unordered = -1 if name[0] == "g" else 1
            yield f"__{name}{gnu}2", f"q:{f}{f}", functools.partial(_compare, unordered)
            yield f"__aeabi_{arm}cmp{name}", f"i:{f}{f}", getattr(operator, name)
        for symbol in (f"__unord{gnu}2", f"__aeabi_{arm}cmpun"):
            yield symbol, f"q:{f}{f}", lambda a, b: math.isnan(a) or math.isnan(b)
        for i, (gnu_i, arm_i) in _INTEGERS.items():
            for letter, u, un, uns in ((i, "", "", ""), (i.upper(), "u", "un", "uns")):
                for symbol in (f"__fix{uns}{gnu}{gnu_i}", f"__aeabi_{arm}2{u}{arm_i}z"):
                    yield symbol, f"{letter}:{f}", lambda x: int(x) if math.isfinite(x) else 0
                for symbol in (f"__float{un}{gnu_i}{gnu}", f"__aeabi_{u}{arm_i}2{arm}"):
                    yield symbol, f"{f}:{letter}", functools.partial(_to_float, letter, kind)
    for symbol in ("__extendsfdf2", "__aeabi_f2d"):
        yield symbol, "d:f", float
    for symbol in ("__truncdfsf2", "__aeabi_d2f"):
        yield symbol, "f:d", float


def _of_integers() -> Iterator[tuple[str, str, Callable[..., Any]]]:
    for i, (gnu, arm) in _INTEGERS.items():
        for n, u in ((i, ""), (i.upper(), "u")):
            for symbol in (f"__{u}div{gnu}3", f"__aeabi_{u}{arm}div"):
                yield symbol, f"{n}:{n}{n}", lambda a, b: _divide(a, b)[0]
            yield f"__{u}mod{gnu}3", f"{n}:{n}{n}", lambda a, b: _divide(a, b)[1]
            yield f"__aeabi_{u}{arm}divmod", f"{n}{n}:{n}{n}", _divide
    yield "__aeabi_lmul", "q:qq", operator.mul
    yield "__aeabi_llsl", "Q:Qi", lambda a, b: a << b % 64
    yield "__aeabi_llsr", "Q:Qi", lambda a, b: a >> b % 64
    yield "__aeabi_lasr", "q:qi", lambda a, b: a >> b % 64


def _from_libm(name: str, letter: str, *numbers: float) -> float:
    function = _libm()[name]
    function.restype = kind = ctypes.c_float if letter == "f" else ctypes.c_double
    return function(*map(kind, numbers))


@functools.cache
def _libm() -> ctypes.CDLL:
    return ctypes.CDLL(ctypes.util.find_library("m"))


def _compare(unordered: int, a: float, b: float) -> int:
    return unordered if math.isnan(a) or math.isnan(b) else (a > b) - (a < b)


def _to_float(letter: str, kind: type, number: int) -> Any:
    """In one rounding; Python would make a double of it first."""
    return np.array(number, letter).astype(kind)


def _divide(a: int, b: int) -> tuple[int, int]:
    """As C does it."""
    quotient = abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1) if b else 0
    return quotient, a - quotient * b
