"""Vulkan and Metal, through wgpu. accel/backends/wgsl describes the bindings of a kernel."""

import contextlib
import functools
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from accel.errors import DeviceError
from accel.registry import Limits
from accel.runtime._gpu import Driver, Entry, GpuArray, Triple, once

_ALIGNMENT = 16  # of the size of a buffer
_REMEMBERED = 256  # programs, and sets of scalars
_BEST_FIRST = ("DiscreteGPU", "IntegratedGPU", "VirtualGPU", "CPU", "Unknown")
_FLOAT64 = "shader-f64"
_CHOICE = "WGPUPY_WGPU_ADAPTER_NAME"  # as wgpu itself reads it


@once
def vulkan() -> Driver:
    return _start(
        "vulkan",
        "install your GPU's driver, or to run on the processor, Mesa's lavapipe "
        "(apt install mesa-vulkan-drivers libvulkan1)",
    )


@once
def metal() -> Driver:
    return _start("metal", "it takes a Mac. Elsewhere, use vulkan")


def _start(name: str, advice: str) -> Driver:
    try:
        import wgpu
    except ImportError:
        raise DeviceError(f'wgpu is missing; pip install "topi-accel[{name}]"') from None
    wanted = os.environ.get(_CHOICE, "")
    found = [
        adapter
        for adapter in wgpu.gpu.enumerate_adapters_sync()
        if adapter.info["backend_type"].lower() == name and wanted in adapter.summary
    ]
    if not found:
        named = f" with {wanted!r} in its name, as {_CHOICE} asks" * bool(wanted)
        raise DeviceError(f"found no {name.title()} device{named}; {advice}")
    try:
        return _Wgpu(
            wgpu, name, min(found, key=lambda x: _BEST_FIRST.index(x.info["adapter_type"]))
        )
    except RuntimeError as error:
        raise DeviceError(f"the {name.title()} device did not start: {error}") from None


def _padded(content: bytes) -> bytes:
    return content + bytes(-len(content) % _ALIGNMENT)


def _scalar(number: Any) -> bytes:
    """Eight bytes, of which a narrower type reads the first."""
    if number.dtype.kind == "f":
        return number.tobytes().ljust(8, b"\0")
    return (int(number) % 2**64).to_bytes(8, "little")


class _Wgpu(Driver):
    def __init__(self, wgpu: Any, name: str, adapter: Any) -> None:
        self._wgpu, self.name, self.model = wgpu, name, adapter.info["device"]
        most = adapter.limits
        self._device = adapter.request_device_sync(
            required_features=list(adapter.features & {_FLOAT64}), required_limits=most
        )
        self._queue, self._lock = self._device.queue, threading.RLock()
        self._most_bytes = min(most["max-buffer-size"], most["max-storage-buffer-binding-size"])
        self._most_blocks = most["max-compute-workgroups-per-dimension"]
        self.limits = Limits(
            most["max-compute-invocations-per-workgroup"],
            tuple(most[f"max-compute-workgroup-size-{axis}"] for axis in "xyz"),
            most["max-compute-workgroup-storage-size"],
            grid=(2**31 - 1, self._most_blocks, self._most_blocks),
            arrays=most["max-storage-buffers-per-shader-stage"] - 1,
        )
        self._program = functools.lru_cache(_REMEMBERED)(self._build)
        self._uniform = functools.lru_cache(_REMEMBERED)(self._new_uniform)
        self._was_cut_short = self.allocate(4)
        self._cuts_loops = adapter.info["adapter_type"] == "CPU"

    @contextlib.contextmanager
    def _trying(self, action: str) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except self._wgpu.GPUError as error:
            raise DeviceError(f"{self.model} could not {action}: {error}") from None

    @contextlib.contextmanager
    def _queueing(self, action: str) -> Iterator[Any]:
        with self._trying(action):
            yield (encoder := self._device.create_command_encoder())
            self._queue.submit([encoder.finish()])

    def allocate(self, size: int) -> Any:
        action, whole = f"allocate {size:,} bytes", size + -size % _ALIGNMENT
        if whole > self._most_bytes:
            raise DeviceError(f"{self.model} could not {action}: the most is {self._most_bytes:,}")
        with self._trying(action):
            return self._device.create_buffer(size=whole, usage="STORAGE|COPY_SRC|COPY_DST")

    def upload(self, memory: Any, values: np.ndarray) -> None:
        with self._trying("take an array"):
            self._queue.write_buffer(memory, 0, _padded(values.tobytes()))

    def download(self, memory: Any, values: np.ndarray) -> None:
        with self._trying("give an array back"):
            content = self._queue.read_buffer(memory)
        values.reshape(-1)[:] = np.frombuffer(content, values.dtype, values.size)
        if self._cuts_loops:
            self.sync()

    def copy(self, memory: Any, source: Any, size: int) -> None:
        with self._queueing("copy an array") as encoder:
            encoder.copy_buffer_to_buffer(source, 0, memory, 0, size + -size % _ALIGNMENT)

    def sync(self) -> None:
        """Reading the flag waits for all that was queued before."""
        with self._trying("finish its work"):
            if not any(self._queue.read_buffer(self._was_cut_short)):
                return
            self._queue.write_buffer(self._was_cut_short, 0, bytes(4))
        raise DeviceError(
            f"{self.model} ends a thread's loops after 65,535 steps in all, and a kernel took "
            "more, so its result is wrong; share its work among more threads"
        )

    def load(self, source: str, names: tuple[str, ...]) -> list[Entry]:
        if re.search(r"\bf64\b", source) and _FLOAT64 not in self._device.features:
            raise DeviceError(f"{self.model} has no float64; use float32")
        return self._program(source, names)

    def _build(self, source: str, names: tuple[str, ...]) -> list[Entry]:
        with self._trying("compile a kernel"):
            module = self._device.create_shader_module(code=source)
            pipelines = [
                self._device.create_compute_pipeline(
                    layout="auto", compute={"module": module, "entry_point": name}
                )
                for name in names
            ]
        return [Entry(functools.partial(self._bind, x), self.limits.threads) for x in pipelines]

    def _new_uniform(self, first_block: int, scalars: bytes) -> Any:
        content = _padded(first_block.to_bytes(4, "little") + bytes(4) + scalars)
        return self._device.create_buffer_with_data(data=content, usage="UNIFORM")

    def _bind(
        self, pipeline: Any, grid: Triple, block: Triple, arguments: Sequence[Any]
    ) -> Callable[[], None]:
        """A grid that is longer than the device allows goes in several parts."""
        arrays = [arg.memory for arg in arguments if isinstance(arg, GpuArray)]
        scalars, parts = b"".join(map(_scalar, arguments[len(arrays) :])), []
        with self._trying("take a kernel's arguments"):
            layout = pipeline.get_bind_group_layout(0)
            for first in range(0, grid[0], self._most_blocks):
                buffers = self._uniform(first, scalars), self._was_cut_short, *arrays
                entries = [{"binding": i, "resource": {"buffer": x}} for i, x in enumerate(buffers)]
                group = self._device.create_bind_group(layout=layout, entries=entries)
                parts.append((group, min(grid[0] - first, self._most_blocks)))

        def launch(kept: object = arrays) -> None:
            with self._queueing("launch a kernel") as encoder:
                compute = encoder.begin_compute_pass()
                compute.set_pipeline(pipeline)
                for group, blocks in parts:
                    compute.set_bind_group(0, group)
                    compute.dispatch_workgroups(blocks, *grid[1:])
                compute.end()

        return launch
