"""The CUDA back end: loop IR as CUDA C++, for NVRTC."""

import functools
import math
from collections.abc import Sequence

from accel import ir
from accel.backends.c import Functions
from accel.backends.gpu import CSource, GpuKernel, Launch, dot_types
from accel.errors import DeviceError
from accel.runtime import Kernel, cuda
from accel.target import Target

__all__ = ["CudaFunctions", "CudaSource", "build"]

_OLDEST_ARCH = "sm_75"
_TRUTH_TABLES = {"parity": 0x96, "majority": 0xE8}  # NVRTC does not find these by itself
_PRELUDE = """\
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)"""


class CudaFunctions(Functions):
    qualifier = "static __device__ __forceinline__"

    def builtin(self, name: str, operands: Sequence[str], dtype: str) -> str:
        if name in _TRUTH_TABLES:
            instruction = f"lop3.b32 %0, %1, %2, %3, {_TRUTH_TABLES[name]:#x}"
        elif types := dot_types(name):
            signs = ".".join("s32" if kind == "int8" else "u32" for kind in types)
            instruction = f"dp4a.{signs} %0, %1, %2, %3"
        else:
            return super().builtin(name, operands, dtype)
        body = [f'asm("{instruction};" : "=r"(c) : "r"(a), "r"(b), "r"(c));', "return c;"]
        self._define(name, dtype, ", ".join(f"{dtype}_t {x}" for x in "abc"), body)
        return f"{name}({', '.join(operands)})"

    def count_bits(self, word: str, bits: int) -> list[str]:
        return [f"return {'__popc' if bits <= 32 else '__popcll'}({word});"]


class CudaSource(CSource):
    functions: type[Functions] = CudaFunctions
    barrier = "__syncthreads();"
    pointer = "{type} *__restrict__ {name}"
    shared = "__shared__ __align__({alignment}) {declarator}"

    def __init__(self, function: ir.Function, launches: Sequence[Launch]) -> None:
        super().__init__(function, launches, self.functions())

    def prelude(self) -> str:
        return _PRELUDE

    def head(self, name: str, block: tuple[int, ...]) -> str:
        return f'extern "C" __global__ void __launch_bounds__({math.prod(block)}) {name}'

    def index(self, tag: str) -> str:
        return tag


class CudaKernel(GpuKernel):
    def get_source(self, fmt: str = "cu") -> str:
        """The CUDA C++; its `ptx`; or the assembler's `log` of registers and spills.

        The last two are for the target's `-arch`, by default sm_75, and need no GPU.
        """
        if fmt not in ("cu", "ptx", "log"):
            raise DeviceError(f"unknown format {fmt!r}; there are cu, ptx, log")
        return super().get_source() if fmt == "cu" else getattr(self._compiled, fmt)

    @functools.cached_property
    def _compiled(self) -> cuda.Compiled:
        arch = self.target.options.get("arch", _OLDEST_ARCH)
        return cuda.compile_source(self._source.text, arch, with_log=True)


def build(function: ir.Function, target: Target) -> Kernel:
    return CudaKernel(function, target, CudaSource)
