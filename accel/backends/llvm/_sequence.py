"""Several kernels as one native call, with no Python between them."""

import contextlib
import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from accel import target
from accel.backends.llvm._kernel import EmulatedKernel, NativeKernel
from accel.backends.llvm._machine import load
from accel.backends.llvm._pool import borrow_pool
from accel.backends.llvm._processor import processor
from accel.errors import DeviceError

_SOURCE = """
; A table has a kernel and its arguments in each row, and ends with a null.
define i64 @accelrt_sequence(ptr %table, ptr %pool) {
entry:
  br label %look
look:
  %row = phi ptr [ %table, %entry ], [ %following, %call ]
  %status = phi i64 [ 0, %entry ], [ %result, %call ]
  %kernel = load ptr, ptr %row
  %ended = icmp eq ptr %kernel, null
  %failed = icmp ne i64 %status, 0
  %stop = or i1 %ended, %failed
  br i1 %stop, label %done, label %call
call:
  %arguments.at = getelementptr ptr, ptr %row, i64 1
  %arguments = load ptr, ptr %arguments.at
  %result = call i64 %kernel(ptr %arguments, ptr %pool)
  %following = getelementptr ptr, ptr %row, i64 2
  br label %look
done:
  ret i64 %status
}
"""


@functools.cache
def _runner() -> tuple[Any, Any]:
    """The function, and the engine that holds its code."""
    engine = load(_SOURCE, processor(target.create("llvm")))
    signature = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)
    return signature(engine.get_function_address("accelrt_sequence")), engine


class KernelSequence:
    """Kernels with their arrays, which must be dense and fit them. Nothing is checked."""

    def __init__(self, calls: Sequence[tuple[NativeKernel, Sequence[np.ndarray]]]) -> None:
        self._calls = calls  # The table holds only their addresses.
        self._arguments = [np.array([x.ctypes.data for x in own], np.uintp) for _, own in calls]
        rows = zip(calls, self._arguments, strict=True)
        words = [word for (kernel, _), own in rows for word in (kernel._address, own.ctypes.data)]
        self._table, self._run = (ctypes.c_void_p * (len(words) + 1))(*words), _runner()[0]
        self._is_parallel = any(kernel._is_parallel for kernel, _ in calls)

    @staticmethod
    def takes(kernel: object) -> bool:
        """Whether a kernel is code in this process, and not an emulator's or a plug-in's."""
        is_native = isinstance(kernel, NativeKernel) and bool(kernel._address)
        return is_native and not isinstance(kernel, EmulatedKernel)

    def __call__(self) -> None:
        with borrow_pool() if self._is_parallel else contextlib.nullcontext() as pool:
            if self._run(self._table, pool):
                raise DeviceError("a kernel ran out of memory for its temporaries")
