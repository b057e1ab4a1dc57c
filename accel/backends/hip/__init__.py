"""The back end of `rocm`: HIP, which is CUDA C++ without NVIDIA's own instructions."""

from collections.abc import Sequence

from accel import ir
from accel.backends.cuda import CudaFunctions, CudaSource
from accel.backends.gpu import GpuKernel, dot_types, plain_dot
from accel.runtime import Kernel
from accel.target import Target

__all__ = ["build"]

_BITWISE = {"parity": "a ^ b ^ c", "majority": "(a & b) | (c & (a | b))"}
# The types are macros, since releases of hipRTC differ in which of them they declare.
_PRELUDE = """\
#ifndef __HIPCC_RTC__
#include <hip/hip_runtime.h>
#endif
#pragma clang fp contract(off)
#ifndef INFINITY
#define INFINITY __builtin_inff()
#endif
#ifndef NAN
#define NAN __builtin_nanf("")
#endif
""" + "\n".join(
    f"#define {kind}{bits}_t __{kind.upper()}{bits}_TYPE__"
    for bits in (8, 16, 32, 64)
    for kind in ("int", "uint")
)


class _Functions(CudaFunctions):
    def builtin(self, name: str, operands: Sequence[str], dtype: str) -> str:
        if name in _BITWISE:
            result = _BITWISE[name]
        elif types := dot_types(name):
            result = f"(int32_t)((uint32_t)c + (uint32_t)({plain_dot(*types)}))"
        else:
            return super().builtin(name, operands, dtype)
        self._define(name, dtype, ", ".join(f"{dtype}_t {x}" for x in "abc"), [f"return {result};"])
        return f"{name}({', '.join(operands)})"


class _Source(CudaSource):
    functions = _Functions

    def prelude(self) -> str:
        return _PRELUDE


def build(function: ir.Function, target: Target) -> Kernel:
    return GpuKernel(function, target, _Source)
