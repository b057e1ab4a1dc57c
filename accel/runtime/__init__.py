"""Devices, the arrays on them, and compiled kernels. Users reach these through `accel`."""

from accel.runtime import _cuda as cuda
from accel.runtime import nd
from accel.runtime._arguments import as_scalar
from accel.runtime._device import (
    LINKER,
    VERILOG_DEVICES,
    Device,
    cpu,
    device,
    devices,
    ext_dev,
    gpu,
    gpu_driver,
    missing_to_emulate,
    opencl,
    run_in_place,
    vpi,
)
from accel.runtime._gpu import Driver, Entry, GpuArray
from accel.runtime._kernel import Kernel, Times, function_of, no_library

__all__ = [
    "LINKER",
    "VERILOG_DEVICES",
    "Device",
    "Driver",
    "Entry",
    "GpuArray",
    "Kernel",
    "Times",
    "as_scalar",
    "cpu",
    "cuda",
    "device",
    "devices",
    "ext_dev",
    "function_of",
    "gpu",
    "gpu_driver",
    "missing_to_emulate",
    "nd",
    "no_library",
    "opencl",
    "run_in_place",
    "vpi",
]
