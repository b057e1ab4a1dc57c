"""How WGSL's few types hold every dtype.

An integer is held as the first of i32, u32, i64 and u64 that has all of its values, which is its
*family*. The last two are a `vec2u`, with the low word first.
"""

import math
from typing import Any

import numpy as np

from accel.ir import dtypes

WIDE = ("i64", "u64")
_OTHERS = {"bool": "bool", "float32": "f32", "float64": "f64", "uint32": "u32", "uint64": "u64"}


def family(dtype: str) -> str:
    return _OTHERS.get(dtype) or ("i32" if dtypes.bits(dtype) <= 32 else "i64")


def value_type(dtype: str) -> str:
    return "vec2u" if family(dtype) in WIDE else family(dtype)


def literal(value: Any, dtype: str) -> str:
    match family(dtype):
        case "bool":
            return "true" if value else "false"
        case "u32":
            return f"{value}u"
        case "i32":
            return f"{value}i" if value >= 0 else f"i32({value})"
        case "i64" | "u64":
            return f"vec2u({value % 2**32}u, {value % 2**64 >> 32}u)"
    with np.errstate(over="ignore"):
        number = dtypes.container(dtype).type(value)
    if math.isfinite(number):
        return f"{number!s}{'f' if dtype == 'float32' else 'lf'}"
    return f"{family(dtype)}(from_bits({np.float32(number).view(np.uint32):#x}u))"
