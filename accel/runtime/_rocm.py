"""ROCm, through HIP's C interface: hipRTC, which needs no GPU, and the runtime."""

import ctypes
import ctypes.util
import functools
import os
from collections.abc import Callable, Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from accel.errors import DeviceError
from accel.registry import GPUS
from accel.runtime._gpu import Driver, Entry, GpuArray, Memory, Triple, once, release_with

_DEVICE_FILE = Path("/dev/kfd")
_REMEMBERED_PROGRAMS = 256
_MAX_THREADS_PER_BLOCK = 0  # a hipFunction_attribute
_BUFFER_POINTER, _BUFFER_SIZE, _END = 1, 2, 3  # HIP_LAUNCH_PARAM_*


@functools.cache
def _library(*names: str) -> ctypes.CDLL:
    """The first that is installed, by AMD's packages or by the system's."""
    for name in names:
        own = Path(os.environ.get("ROCM_PATH", "/opt/rocm"), "lib", f"lib{name}.so")
        if path := str(own) if own.exists() else ctypes.util.find_library(name):
            try:
                return ctypes.CDLL(path)
            except OSError as error:
                raise DeviceError(f"HIP's library did not load: {error}") from None
    raise DeviceError("HIP is missing; install ROCm (apt install hipcc), or set ROCM_PATH")


def _call(library: ctypes.CDLL, name: str, *args: Any) -> None:
    """A plain integer goes as a C int, so addresses and sizes must come with their types."""
    if status := library[name](*args):
        describe = library["hiprtcGetErrorString" if "rtc" in name else "hipGetErrorName"]
        describe.restype = c_char_p
        raise DeviceError(f"{name} failed with {describe(status).decode()}")


def compile_source(source: str, arch: str | None = None) -> bytes:
    """The code object for an architecture such as gfx90a, by default that of the GPU."""
    rtc, program = _library("hiprtc", "amdhip64"), c_void_p()  # older releases have one library
    _call(rtc, "hiprtcCreateProgram", byref(program), source.encode(), b"kernel.hip", 0, None, None)

    def fetched(what: str) -> bytes:
        _call(rtc, f"hiprtcGet{what}Size", program, byref(size := c_size_t()))
        content = ctypes.create_string_buffer(size.value + 1)
        _call(rtc, f"hiprtcGet{what}", program, content)
        return content.raw[: size.value]

    try:
        options = [f"--gpu-architecture={arch}".encode()] if arch else []
        if rtc.hiprtcCompileProgram(program, len(options), (c_char_p * 1)(*options)):
            log = fetched("ProgramLog").rstrip(b"\0").decode(errors="replace")
            raise DeviceError(f"hipRTC could not compile a kernel: {log}")
        return fetched("Code")
    finally:
        rtc.hiprtcDestroyProgram(byref(program))


@once
def driver() -> Driver:
    """That of the first GPU in HIP_VISIBLE_DEVICES."""
    # HIP is loaded only where it can work: Debian's build ends a process that has PoCL too.
    if not os.access(_DEVICE_FILE, os.R_OK | os.W_OK):
        raise DeviceError(f"it takes an AMD GPU, and access to {_DEVICE_FILE}")
    call = functools.partial(_call, _library("amdhip64"))
    try:
        call("hipGetDeviceCount", byref(c_int()))  # it fails if there is none
    except DeviceError as error:
        raise DeviceError(f"HIP did not start ({error}); it takes an AMD GPU") from None
    return _Rocm(call)


class _Rocm(Driver):
    """All its work is on the null stream."""

    name = "rocm"
    limits = GPUS[name].limits

    def __init__(self, call: Callable[..., None]) -> None:
        self._call = call
        call("hipDeviceGetName", model := ctypes.create_string_buffer(256), len(model), 0)
        self.model = model.value.decode() or "an unnamed model"
        self._program = functools.lru_cache(_REMEMBERED_PROGRAMS)(self._build)

    def allocate(self, size: int) -> Memory:
        self._call("hipMalloc", byref(address := c_void_p()), c_size_t(size))
        memory = Memory(address.value or 0)
        release_with(memory, self._call, "hipFree", address)  # which waits for the queue
        return memory

    def _move(self, way: str, target: int, source: int, size: int) -> None:
        self._call(f"hipMemcpy{way}", c_void_p(target), c_void_p(source), c_size_t(size))

    def upload(self, memory: Memory, values: np.ndarray) -> None:
        self._move("HtoD", memory.address, values.ctypes.data, values.nbytes)

    def download(self, memory: Memory, values: np.ndarray) -> None:
        self._move("DtoH", values.ctypes.data, memory.address, values.nbytes)

    def copy(self, memory: Memory, source: Memory, size: int) -> None:
        self._move("DtoD", memory.address, source.address, size)

    def sync(self) -> None:
        self._call("hipDeviceSynchronize")

    def load(self, source: str, names: tuple[str, ...]) -> list[Entry]:
        return self._program(source, names)

    def _build(self, source: str, names: tuple[str, ...]) -> list[Entry]:
        image, entries = compile_source(source), []
        self._call("hipModuleLoadData", byref(module := c_void_p()), image)
        lifetime = Memory(0, image)
        release_with(lifetime, self._unload, module)
        for name in names:
            self._call("hipModuleGetFunction", byref(function := c_void_p()), module, name.encode())
            most = c_int()
            self._call("hipFuncGetAttribute", byref(most), _MAX_THREADS_PER_BLOCK, function)
            entries.append(Entry(functools.partial(self._bind, function, lifetime), most.value))
        return entries

    def _unload(self, module: c_void_p) -> None:
        self.sync()  # a launch in the queue may still need it
        self._call("hipModuleUnload", module)

    def _bind(
        self, function: Any, lifetime: object, grid: Triple, block: Triple, arguments: Sequence[Any]
    ) -> Callable[[], None]:
        """The arguments go in one buffer, each aligned to its own size."""
        content = b""
        for arg in arguments:
            value = np.uint64(arg.memory.address) if isinstance(arg, GpuArray) else arg
            content += bytes(-len(content) % value.nbytes) + value.tobytes()
        packed, size = ctypes.create_string_buffer(content), c_size_t(len(content))
        extra = (c_void_p * 5)(
            _BUFFER_POINTER, ctypes.addressof(packed), _BUFFER_SIZE, ctypes.addressof(size), _END
        )

        def launch(kept: object = (lifetime, arguments, packed, size)) -> None:
            self._call("hipModuleLaunchKernel", function, *grid, *block, 0, None, None, extra)

        return launch
