"""The back end of `vulkan` and `metal`: loop IR as WGSL, which wgpu translates for either."""

from accel import ir
from accel.backends.gpu import GpuKernel
from accel.backends.wgsl._source import WgslSource
from accel.runtime import Kernel
from accel.target import Target

__all__ = ["build"]


def build(function: ir.Function, target: Target) -> Kernel:
    return GpuKernel(function, target, WgslSource)
