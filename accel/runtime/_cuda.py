"""CUDA, through NVIDIA's bindings: NVRTC, which needs no GPU, and the driver."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from accel.errors import DeviceError
from accel.registry import GPUS
from accel.runtime._gpu import Driver, Entry, GpuArray, Memory, Triple, once, release_with

STREAM = 1  # the legacy default stream, by its number in the driver and in DLPack

_INSTALL = 'pip install "topi-accel[cuda]"'
# Where both NVRTCs are installed, the bindings take the newer.
_INSTALL_12 = 'pip uninstall nvidia-cuda-nvrtc, and pip install "topi-accel[cuda12]"'
_REMEMBERED_PROGRAMS = 256
_KEPT_SHARE = 8  # our pool keeps freed memory for reuse, up to an eighth of the GPU's


@dataclass(frozen=True)
class Compiled:
    """If it was asked for, `log` has each kernel's registers and spills."""

    ptx: str
    cubin: bytes
    log: str


def _unwrapped(function: Any, *args: Any) -> Any:
    """Each binding returns a status, and then what the C function gives through pointers."""
    status, *results = function(*args)
    if status:
        raise DeviceError(f"{function.__name__} failed with {status.name}")
    return results[0] if results else None


def _nvrtc() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError):
        raise DeviceError(f"NVRTC is missing; {_INSTALL}") from None
    return nvrtc


def compile_source(source: str, arch: str, with_log: bool = False) -> Compiled:
    nvrtc = _nvrtc()
    known = [f"sm_{number}" for number in _unwrapped(nvrtc.nvrtcGetSupportedArchs)]
    if arch.rstrip("af") not in known:
        raise DeviceError(f"this NVRTC cannot compile for {arch}; it has {', '.join(known)}")
    program = _unwrapped(nvrtc.nvrtcCreateProgram, source.encode(), b"kernel.cu", 0, [], [])

    def fetched(what: str) -> bytes:
        content = bytearray(_unwrapped(getattr(nvrtc, f"nvrtcGet{what}Size"), program))
        _unwrapped(getattr(nvrtc, f"nvrtcGet{what}"), program, content)
        return bytes(content)

    try:
        # Products are fused only where the source says so, as on the CPU.
        options = [f"--gpu-architecture={arch}".encode(), b"--fmad=false"]
        # When NVRTC finds a kernel in its own cache, the assembler does not run and says nothing.
        options += [b"--ptxas-options=-v", b"--no-cache"] * with_log
        [status] = nvrtc.nvrtcCompileProgram(program, len(options), options)
        log = fetched("ProgramLog").rstrip(b"\0").decode(errors="replace")
        if status:
            raise DeviceError(f"NVRTC could not compile a kernel for {arch}: {log}")
        return Compiled(fetched("PTX").rstrip(b"\0").decode(), fetched("CUBIN"), log)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


@once
def driver() -> "Cuda":
    """That of the first GPU in CUDA_VISIBLE_DEVICES."""
    try:
        from cuda.bindings import driver as api
    except ImportError:
        raise DeviceError(f"cuda-bindings is missing; {_INSTALL}") from None
    try:
        _unwrapped(api.cuInit, 0)
    except (DeviceError, RuntimeError) as error:
        cause = error if isinstance(error, DeviceError) else "its library is missing"
        raise DeviceError(
            f"NVIDIA's driver did not start ({cause}); it takes an NVIDIA GPU, and a driver "
            "for CUDA 12 or later"
        ) from None
    # An older driver starts, and then refuses every kernel as an invalid image.
    supported, needed = _unwrapped(api.cuDriverGetVersion) // 1000, _nvrtc().nvrtcVersion()[1]
    if supported < needed:
        raise DeviceError(
            f"NVIDIA's driver is for CUDA {supported}, but NVRTC for CUDA {needed}; update the "
            f"driver{f', or {_INSTALL_12}' * (supported == 12)}"
        )
    return Cuda(api)


class Cuda(Driver):
    """It works in the GPU's primary context, which PyTorch and CuPy share."""

    name = "cuda"
    limits = GPUS[name].limits

    def __init__(self, api: Any) -> None:
        self._api, self._stream = api, api.CUstream(STREAM)
        self._device = device = _unwrapped(api.cuDeviceGet, 0)
        self._context = _unwrapped(api.cuDevicePrimaryCtxRetain, device)
        self.model = _unwrapped(api.cuDeviceGetName, 256, device).partition(b"\0")[0].decode()
        major, minor = (self._attribute(f"COMPUTE_CAPABILITY_{x}") for x in ("MAJOR", "MINOR"))
        self.arch = f"sm_{major}{minor}"
        self._program = functools.lru_cache(_REMEMBERED_PROGRAMS)(self._build)
        # A virtual machine's share of a GPU may have no pools.
        self._pool = self._new_pool() if self._attribute("MEMORY_POOLS_SUPPORTED") else None

    def _attribute(self, name: str) -> int:
        attribute = getattr(self._api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return _unwrapped(self._api.cuDeviceGetAttribute, attribute, self._device)

    def _new_pool(self) -> Any:
        """A pool of our own, so that its threshold does not change other libraries' memory.

        With the default threshold of 0, every wait would hand all free memory back to the system.
        """
        api = self._api
        properties = api.CUmemPoolProps()
        properties.allocType = api.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        properties.location.type = api.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        properties.location.id = int(self._device)
        pool = self._call("cuMemPoolCreate", properties)
        kept = api.cuuint64_t(self._call("cuDeviceTotalMem", self._device) // _KEPT_SHARE)
        threshold = api.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
        self._call("cuMemPoolSetAttribute", pool, threshold, kept)
        return pool

    def _call(self, name: str, *args: Any) -> Any:
        """The calling thread keeps whatever context it had."""
        _unwrapped(self._api.cuCtxPushCurrent, self._context)
        try:
            return _unwrapped(getattr(self._api, name), *args)
        finally:
            self._api.cuCtxPopCurrent()

    def allocate(self, size: int) -> Memory:
        if self._pool is None:
            address = self._call("cuMemAlloc", size)
        else:
            address = self._call("cuMemAllocFromPoolAsync", size, self._pool, self._stream)
        memory = Memory(int(address))
        release_with(memory, self._free, memory.address)
        return memory

    def _free(self, address: int) -> None:
        if self._pool is None:
            self.sync()  # a kernel in the queue may still use it
            self._call("cuMemFree", address)
        else:
            self._call("cuMemFreeAsync", address, self._stream)

    def upload(self, memory: Memory, values: np.ndarray) -> None:
        self._call("cuMemcpyHtoD", memory.address, values.ctypes.data, values.nbytes)

    def download(self, memory: Memory, values: np.ndarray) -> None:
        self._call("cuMemcpyDtoH", values.ctypes.data, memory.address, values.nbytes)

    def copy(self, memory: Memory, source: Memory, size: int) -> None:
        self._call("cuMemcpyDtoD", memory.address, source.address, size)

    def sync(self) -> None:
        self._call("cuStreamSynchronize", self._stream)

    def overlap(self, a: GpuArray, b: GpuArray) -> bool:
        begin = max(a.memory.address, b.memory.address)
        return begin < min(a.memory.address + a.nbytes, b.memory.address + b.nbytes)

    def load(self, source: str, names: tuple[str, ...]) -> list[Entry]:
        return self._program(source, names)

    def _build(self, source: str, names: tuple[str, ...]) -> list[Entry]:
        image = np.frombuffer(compile_source(source, self.arch).cubin, np.uint8)
        module = self._call("cuModuleLoadData", image.ctypes.data)
        lifetime = Memory(0)
        release_with(lifetime, self._call, "cuModuleUnload", module)
        most = self._api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
        functions = [self._call("cuModuleGetFunction", module, name.encode()) for name in names]
        return [
            Entry(
                functools.partial(self._bind, function, lifetime),
                self._call("cuFuncGetAttribute", most, function),
            )
            for function in functions
        ]

    def _bind(
        self, function: Any, lifetime: object, grid: Triple, block: Triple, arguments: Sequence[Any]
    ) -> Callable[[], None]:
        """The driver takes a pointer to the value of each argument."""
        values = [
            np.array(np.uint64(arg.memory.address) if isinstance(arg, GpuArray) else arg)
            for arg in arguments
        ]
        pointers = np.array([value.ctypes.data for value in values], np.uintp)
        call = (function, *grid, *block, 0, self._stream, pointers.ctypes.data, 0)

        def launch(kept: object = (lifetime, arguments, values, pointers)) -> None:
            self._call("cuLaunchKernel", *call)

        return launch
