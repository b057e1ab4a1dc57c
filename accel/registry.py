"""Every built-in target and device, and what each can do. Other modules ask here, by name.

A *kind* is a back end. A target's name stands for a kind, with the device that its kernels run on
and perhaps some options. A kind of GPU has one device, of the same name.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Limits(NamedTuple):
    """The most that one block may have, and then the most that one launch may."""

    threads: int
    block: tuple[int, ...]
    shared_bytes: int
    local_bytes: int = 2 << 20  # of all its threads; a processor keeps them on one stack
    grid: tuple[int, ...] = (2**31 - 1,) * 3
    arrays: int = 2**31  # that one launch reads or writes


@dataclass(frozen=True)
class Gpu:
    """What a kind of GPU can do."""

    description: str
    driver: str  # the function in `accel.runtime` that starts it, as `module.function`
    dlpack_type: int  # its DLDeviceType
    limits: Limits  # that every such device meets, and default schedules keep within
    may_exceed_limits: bool = False  # so that only the device itself can refuse a larger block
    shares_memory: bool = False  # with other libraries, through DLPack
    has_float64: bool = True  # with all its functions. If not, a model leaves it to the host


@dataclass(frozen=True)
class Kind:
    backend: str  # the package in `accel.backends`
    options: tuple[str, ...]
    is_hardware: bool = False  # laid out when it is compiled, so every size must be fixed
    gpu: Gpu | None = None


@dataclass(frozen=True)
class TargetName:
    """`keys` has the families that it belongs to, from the narrowest, as TVM has them."""

    kind: str
    device: str
    keys: tuple[str, ...]
    options: Mapping[str, str] = field(default_factory=dict)


class DeviceName(NamedTuple):
    """It runs the kernels of the target `kind`."""

    description: str
    kind: str


LIMIT_OPTIONS = ("max_num_threads", "max_shared_memory_per_block")


def _through_wgpu(description: str, driver: str, dlpack_type: int) -> Kind:
    """Its limits are those that WebGPU asks of every device, but for the number of arrays."""
    limits = Limits(256, (256, 256, 64), 16 << 10, grid=(2**31 - 1, 65535, 65535), arrays=15)
    gpu = Gpu(description, driver, dlpack_type, limits, may_exceed_limits=True, has_float64=False)
    return Kind("wgsl", LIMIT_OPTIONS, gpu=gpu)


KINDS: Mapping[str, Kind] = {
    "llvm": Kind("llvm", ("mcpu", "mtriple", "device")),
    "vta": Kind("vta", ("model",), is_hardware=True),
    "hls": Kind("hls", ("part", "clock"), is_hardware=True),
    "cuda": Kind(
        "cuda",
        ("arch", *LIMIT_OPTIONS),
        gpu=Gpu(
            "an NVIDIA GPU",
            "_cuda.driver",
            dlpack_type=2,
            # The same on every GPU since sm_75, for shared memory that is declared in the source.
            limits=Limits(1024, (1024, 1024, 64), 48 << 10, grid=(2**31 - 1, 65535, 65535)),
            shares_memory=True,
        ),
    ),
    "opencl": Kind(
        "opencl",
        LIMIT_OPTIONS,
        gpu=Gpu(
            "an OpenCL device",
            "_opencl.driver",
            dlpack_type=4,
            limits=Limits(256, (256, 256, 64), 32 << 10),
            may_exceed_limits=True,
        ),
    ),
    "rocm": Kind(
        "hip",
        LIMIT_OPTIONS,
        gpu=Gpu(
            "an AMD GPU",
            "_rocm.driver",
            dlpack_type=10,
            limits=Limits(1024, (1024,) * 3, 64 << 10, grid=(2**31 - 1, 65535, 65535)),
        ),
    ),
    "vulkan": _through_wgpu("a Vulkan GPU", "_wgpu.vulkan", dlpack_type=7),
    "metal": _through_wgpu("an Apple GPU", "_wgpu.metal", dlpack_type=8),
}
GPUS: Mapping[str, Gpu] = {name: kind.gpu for name, kind in KINDS.items() if kind.gpu}


def _opencl_within(name: str, threads: int, shared_bytes: int) -> TargetName:
    options = dict(zip(LIMIT_OPTIONS, map(str, (threads, shared_bytes)), strict=True))
    return TargetName("opencl", "opencl", (name, "opencl", "gpu"), options)


_ARM = {"mtriple": "aarch64-linux-gnu"}
_CORTEX_M = {"mtriple": "thumbv7em-none-eabihf"}
TARGETS: Mapping[str, TargetName] = {
    "llvm": TargetName("llvm", "cpu", ("cpu",)),
    "vta": TargetName("vta", "sim", ("vta", "cpu")),
    "ext_dev": TargetName("vta", "sim", ("vta", "cpu")),
    "vpi": TargetName("vta", "vpi", ("vta", "cpu")),
    "hls": TargetName("hls", "hls", ("hls",)),
    "arm_cpu": TargetName("llvm", "cpu", ("arm_cpu", "cpu"), _ARM),
    # It runs on the Pi 3 and later.
    "rasp": TargetName("llvm", "cpu", ("arm_cpu", "cpu"), _ARM | {"mcpu": "cortex-a53"}),
    "micro_dev": TargetName("llvm", "micro_dev", ("micro_dev", "cpu"), _CORTEX_M),
    "hexagon": TargetName("llvm", "hexagon", ("hexagon", "cpu"), {"mtriple": "hexagon-none-elf"}),
    **{name: TargetName(name, name, (name, "gpu")) for name in GPUS},
    # A Mali runs fewer threads of a kernel that needs many registers.
    "mali": _opencl_within("mali", 64, 32 << 10),
    "bifrost": _opencl_within("bifrost", 128, 32 << 10),
    "intel_graphics": _opencl_within("intel_graphics", 256, 64 << 10),
}

DEVICES: Mapping[str, DeviceName] = {
    "sim": DeviceName("the cycle-level simulator", "vta"),
    "cpu": DeviceName("this machine, through LLVM", "llvm"),
    "rtl": DeviceName("the Verilog, under Verilator", "vta"),
    "vpi": DeviceName("the Verilog, under cocotb", "vta"),
    "hls": DeviceName("the HLS sources, in C simulation", "vta"),
    **{name: DeviceName(gpu.description, name) for name, gpu in GPUS.items()},
    "hexagon": DeviceName("a Hexagon DSP, under QEMU", "hexagon"),
    "micro_dev": DeviceName("a microcontroller, under QEMU", "micro_dev"),
}
# For the devices that run under QEMU, the program that their default processor needs.
EMULATORS = {"hexagon": "qemu-hexagon", "micro_dev": "qemu-arm"}
DEVICE_ALIASES = {"llvm": "cpu", "ext_dev": "sim", "vta": "sim", "gpu": "cuda"}
