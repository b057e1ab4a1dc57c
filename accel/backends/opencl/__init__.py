"""The OpenCL back end: loop IR as OpenCL C, of version 1.2 or later."""

from collections.abc import Sequence

from accel import ir
from accel.backends.c import Functions
from accel.backends.gpu import CSource, GpuKernel, Launch, dot_types, plain_dot
from accel.runtime import Kernel
from accel.target import Target

__all__ = ["build"]

_BITWISE = {"parity": "a ^ b ^ c", "majority": "bitselect(a, c, a ^ b)"}
_PRELUDE = """\
#pragma OPENCL FP_CONTRACT OFF
typedef char int8_t;
typedef uchar uint8_t;
typedef short int16_t;
typedef ushort uint16_t;
typedef int int32_t;
typedef uint uint32_t;
typedef long int64_t;
typedef ulong uint64_t;"""


class _Functions(Functions):
    def builtin(self, name: str, operands: Sequence[str], dtype: str) -> str:
        """OpenCL's functions of floats have one name for every width."""
        parameters = ", ".join(f"{dtype}_t {x}" for x in "abc")
        if name in _BITWISE:
            self._define(name, dtype, parameters, [f"return {_BITWISE[name]};"])
        elif types := dot_types(name):
            self._define(name, dtype, parameters, _dot(*types))
        return f"{name}({', '.join(operands)})"

    def count_bits(self, word: str, bits: int) -> list[str]:
        return [f"return (int32_t)popcount({word});"]


def _dot(first: str, second: str) -> list[str]:
    """By the instruction of cl_khr_integer_dot_product, where the device has it."""
    signs = "".join("s" if kind == "int8" else "u" for kind in (first, second))
    packed = f"dot_4x8packed_{signs}_{'uint' if signs == 'uu' else 'int'}"
    return [
        "#ifdef __opencl_c_integer_dot_product_input_4x8bit_packed",
        f"const int32_t sum = {packed}((uint32_t)a, (uint32_t)b);",
        "#else",
        f"const int32_t sum = {plain_dot(first, second)};",
        "#endif",
        "return (int32_t)((uint32_t)c + (uint32_t)sum);",
    ]


class _Source(CSource):
    barrier = "barrier(CLK_LOCAL_MEM_FENCE);"
    pointer = "__global {type} *restrict {name}"
    shared = "__local {declarator} __attribute__((aligned({alignment})))"

    def __init__(self, function: ir.Function, launches: Sequence[Launch]) -> None:
        super().__init__(function, launches, _Functions())

    def prelude(self) -> str:
        return "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" * self._is_double + _PRELUDE

    def head(self, name: str, block: tuple[int, ...]) -> str:
        return f"__kernel __attribute__((reqd_work_group_size{block}))\nvoid {name}"

    def index(self, tag: str) -> str:
        return f"get_{'group' if tag in ir.BLOCKS else 'local'}_id({'xyz'.index(tag[-1])})"


def build(function: ir.Function, target: Target) -> Kernel:
    return GpuKernel(function, target, _Source)
