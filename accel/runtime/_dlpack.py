"""DLPack for CUDA's memory.

NumPy reads and writes the capsules, and manages their lifetimes. It takes only the host's memory,
so a capsule's device is relabelled on the way, and NumPy's array is never read.
"""

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

from accel.errors import DeviceError
from accel.registry import GPUS
from accel.runtime import _cuda
from accel.runtime._gpu import GpuArray, Memory

CPU, CUDA, CUDA_MANAGED = 1, GPUS["cuda"].dlpack_type, 13  # DLDeviceType

# Where each kind of capsule has its tensor's device type.
_DEVICE_OFFSETS = {b"dltensor": 8, b"dltensor_versioned": 40}
_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _device_type(capsule: object) -> ctypes.c_int32:
    name = _name_of(capsule)
    return ctypes.c_int32.from_address(_pointer_of(capsule, name) + _DEVICE_OFFSETS[name])


def export_cuda(array: GpuArray, max_version: tuple[int, int] | None) -> object:
    array.driver.sync()  # so that the data is ready for whatever stream will read it
    interface = {
        "version": 3,
        "shape": array.shape,
        "typestr": array.dtype.str,
        "data": (array.memory.address, not array.writeable),
    }
    holder = SimpleNamespace(__array_interface__=interface, array=array)
    capsule = np.asarray(holder).__dlpack__(max_version=max_version)
    _device_type(capsule).value = CUDA
    return capsule


def import_cuda(tensor: Any, what: str) -> GpuArray:
    """Its library makes our stream wait for whatever is still writing the tensor."""
    if index := tensor.__dlpack_device__()[1]:
        raise DeviceError(
            f"{what} is on GPU {index}, but kernels run on GPU 0; move it there, or put its GPU "
            "first in CUDA_VISIBLE_DEVICES"
        )
    driver = _cuda.driver()
    try:
        capsule = tensor.__dlpack__(stream=_cuda.STREAM, max_version=(1, 0))
    except TypeError:  # from before DLPack 1.0
        capsule = tensor.__dlpack__(stream=_cuda.STREAM)
    may_be_read_only, device = _name_of(capsule) != b"dltensor", _device_type(capsule)
    true_type, device.value = device.value, CPU
    try:
        views = [np.from_dlpack(SimpleNamespace(__dlpack__=lambda **options: capsule))]
    finally:
        device.value = true_type
    flags, shape, dtype = views[0].flags, views[0].shape, views[0].dtype
    # In a closure, where no debugger or traceback will print it.
    memory = Memory(views[0].ctypes.data, _keeping(views.pop()))
    if not (flags.c_contiguous and flags.aligned):
        raise DeviceError(f"{what} is not dense and row-major; pass a C-contiguous copy")
    return GpuArray(driver, memory, shape, dtype, flags.writeable or not may_be_read_only)


def _keeping(view: np.ndarray) -> object:
    return lambda: view
