"""Kernels that run on the CPU."""

import contextlib
import ctypes
import functools

import numpy as np

from accel import ir
from accel.backends.llvm import _machine
from accel.backends.llvm._pool import borrow_pool
from accel.backends.llvm._processor import processor
from accel.backends.llvm._qemu import Emulated
from accel.backends.llvm._statements import generate
from accel.errors import DeviceError
from accel.runtime import Device, Kernel
from accel.target import Target
from accel_plumbing import FilePath, write_atomically

_ENTRY = "kernel"
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)


def is_parallel(function: ir.Function) -> bool:
    return any(loop.kind == "parallel" for loop in ir.distinct(function, ir.For))


class NativeKernel(Kernel):
    """Machine code at an address in this process."""

    def __init__(self, function: ir.Function, target: Target, address: int, parallel: bool) -> None:
        super().__init__(function, target)
        self._address, self._entry, self._is_parallel = address, _SIGNATURE(address), parallel
        self._slots = ctypes.c_void_p * (len(function.params) + len(function.symbols))

    def _run(self, arrays: list[np.ndarray], where: Device) -> None:
        slots = self._slots(*[array.ctypes.data for array in arrays])
        with borrow_pool() if self._is_parallel else contextlib.nullcontext() as pool:
            if self._entry(slots, pool):
                raise self._out_of_memory()

    def _out_of_memory(self) -> DeviceError:
        return DeviceError(f"{self._function.name} ran out of memory for its temporaries")


class LoadedKernel(NativeKernel):
    """One of a shared library."""

    def get_source(self, fmt: str = "") -> str:
        raise DeviceError(f"{self._function.name} was loaded from a library, which holds no source")

    def export_library(self, path: FilePath, cc: FilePath | None = None) -> None:
        raise DeviceError(f"{self._function.name} was loaded from a library; copy that file")


class CpuKernel(NativeKernel):
    def __init__(self, function: ir.Function, target: Target) -> None:
        self._cpu, address = processor(target), 0
        self._source = generate(function, self._cpu, _ENTRY)
        if self._cpu.runs_here:
            self._engine = _machine.load(self._source, self._cpu)
            address = self._engine.get_function_address(_ENTRY)
        super().__init__(function, target, address, is_parallel(function))

    def get_source(self, fmt: str = "ll") -> str:
        """The optimised LLVM IR, or for `asm` the assembly."""
        if fmt not in ("ll", "asm"):
            raise DeviceError(f"unknown format {fmt!r}; there are ll, asm")
        emit = _machine.assembly if fmt == "asm" else _machine.optimised
        return str(emit(self._source, self._cpu))

    def save(self, path: FilePath) -> None:
        """Write an object file that defines `int64_t accel_NAME(void **arguments, void *pool)`.

        Give it a pointer to each array, then to each `te.var` in the order in which they were
        made, and a null pool. It checks nothing, and returns 0 unless memory ran out.
        """
        source = generate(self._function, self._cpu, f"accel_{self._function.name}")
        with write_atomically(path) as file:
            file.write(_machine.object_code(source, self._cpu))

    def export_library(self, path: FilePath, cc: FilePath | None = None) -> None:
        """Write a library, and its C header beside it. `cc` is the C compiler's command.

        It is a shared one, or for bare metal a static one, which takes no compiler.
        """
        from accel.backends.llvm._export import export_library  # it is built on this module

        export_library([self], path, cc)

    def _run(self, arrays: list[np.ndarray], where: Device) -> None:
        if not self._cpu.runs_here:
            raise DeviceError(
                f"the kernel is for {self._cpu.triple}, not this machine; "
                "take it there with export_library or save"
                + ", or run it under QEMU, with micro_dev in place of llvm"
                * bool(self._cpu.core)
            )
        super()._run(arrays, where)


class EmulatedKernel(CpuKernel):
    """One for an embedded host, which runs under QEMU."""

    def __init__(self, function: ir.Function, target: Target) -> None:
        if not processor(target).core:
            raise DeviceError(
                f"{target.device} runs embedded hosts, and {target.options['mtriple']} is none"
            )
        super().__init__(function, target)

    @functools.cached_property
    def _program(self) -> Emulated:
        return Emulated(self._source, self._cpu)

    def _run(self, arrays: list[np.ndarray], where: Device) -> None:
        params, outputs = self._function.params, self._function.outputs
        if self._program.run(arrays, [i for i, param in enumerate(params) if param in outputs]):
            raise self._out_of_memory()
