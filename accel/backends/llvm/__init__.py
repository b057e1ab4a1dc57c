"""The CPU back end: loop IR to machine code, through llvmlite."""

from accel import ir
from accel.backends.llvm._export import export_library
from accel.backends.llvm._instructions import WORD_BITS, dot, gather_bits, placed_bit
from accel.backends.llvm._kernel import CpuKernel, EmulatedKernel
from accel.backends.llvm._library import load_library
from accel.backends.llvm._pool import thread_count
from accel.backends.llvm._processor import Processor, processor
from accel.backends.llvm._sequence import KernelSequence
from accel.registry import EMULATORS
from accel.runtime import Kernel
from accel.target import Target

__all__ = [
    "WORD_BITS",
    "KernelSequence",
    "Processor",
    "build",
    "dot",
    "export_library",
    "gather_bits",
    "load_library",
    "placed_bit",
    "processor",
    "thread_count",
]


def build(function: ir.Function, target: Target) -> Kernel:
    return (EmulatedKernel if target.device in EMULATORS else CpuKernel)(function, target)
