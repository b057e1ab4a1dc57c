"""What every GPU's driver can do, and the arrays that live in its memory."""

from __future__ import annotations

import contextlib
import functools
import math
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from accel.errors import DeviceError
from accel.registry import Limits

Triple = tuple[int, ...]
_Driver = TypeVar("_Driver", bound="Driver")


def once(start: Callable[[], _Driver]) -> Callable[[], _Driver]:
    """Threads that ask at the same time must get one driver, since arrays belong to theirs."""
    started, lock = functools.cache(start), threading.Lock()

    def driver() -> _Driver:
        with lock:
            return started()

    return driver


@dataclass(frozen=True, eq=False)
class Memory:
    """Of a GPU that has addresses. `owner` keeps alive what another library allocated."""

    address: int
    owner: object = None


def release_with(holder: object, release: Callable[..., object], *args: Any) -> None:
    """Call `release(*args)` once nothing refers to `holder`."""

    def quietly() -> None:
        with contextlib.suppress(DeviceError):  # after a fault, every call fails
            release(*args)

    weakref.finalize(holder, quietly).atexit = False


class Entry(NamedTuple):
    """A compiled kernel. `bind(grid, block, arguments)` gives a function that queues a launch.

    The arguments are `GpuArray`s and NumPy scalars.
    """

    bind: Callable[[Triple, Triple, Sequence[Any]], Callable[[], None]]
    most_threads: int


class Driver(ABC):
    """One GPU, with one queue. Work runs in order, and only `download` and `sync` wait for it."""

    name: str  # of the device, as `accel.device` has it
    model: str
    limits: Limits

    @abstractmethod
    def allocate(self, size: int) -> Any:
        """Memory that is released once nothing refers to it."""

    @abstractmethod
    def upload(self, memory: Any, values: np.ndarray) -> None: ...

    @abstractmethod
    def download(self, memory: Any, values: np.ndarray) -> None: ...

    @abstractmethod
    def copy(self, memory: Any, source: Any, size: int) -> None: ...

    @abstractmethod
    def load(self, source: str, names: tuple[str, ...]) -> list[Entry]:
        """Compile `source`, and give its kernels of those names."""

    @abstractmethod
    def sync(self) -> None: ...

    def overlap(self, a: GpuArray, b: GpuArray) -> bool:
        return a.memory is b.memory

    def empty(self, shape: Sequence[int], dtype: np.dtype) -> GpuArray:
        size = math.prod(shape) * dtype.itemsize
        return GpuArray(self, self.allocate(max(size, 1)), tuple(shape), dtype)

    def array(self, values: np.ndarray | GpuArray) -> GpuArray:
        """`values` itself if it is here already, or else a copy."""
        if isinstance(values, GpuArray) and values.driver is self:
            return values
        array = self.empty(values.shape, values.dtype.newbyteorder("="))
        array.write(values)
        return array


@dataclass(frozen=True, eq=False)
class GpuArray:
    """Dense and row-major. `np.asarray` copies it to the host."""

    driver: Driver
    memory: Any
    shape: tuple[int, ...]
    dtype: np.dtype
    writeable: bool = True

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def write(self, values: np.ndarray | GpuArray) -> None:
        if self.nbytes:
            self.driver.upload(self.memory, np.asarray(values, self.dtype, "C"))

    def copy(self) -> GpuArray:
        twin = self.driver.empty(self.shape, self.dtype)
        if self.nbytes:
            self.driver.copy(twin.memory, self.memory, self.nbytes)
        return twin

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        values = np.empty(self.shape, self.dtype)
        if self.nbytes:
            self.driver.download(self.memory, values)
        return values
