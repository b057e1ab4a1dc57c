"""Layouts: how a tensor's values are arranged for a kernel."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from accel import te
from accel.strategy._workload import TensorType
from accel.te.internal import evaluate


@dataclass(frozen=True)
class Layout(ABC):
    """Where two kernels ask for equal layouts, one's output is the other's input as it lies."""

    tensor: TensorType

    @property
    @abstractmethod
    def packed(self) -> TensorType:
        """The shape and type that the kernel sees."""

    def packing(self, plain: te.Tensor) -> te.Tensor:
        """`pack` as a tensor expression. A layout needs only one of the two, but C needs this."""
        raise NotImplementedError(f"{type(self).__name__} is only ever an output")

    def unpacking(self, packed: te.Tensor) -> te.Tensor:
        """`unpack` as a tensor expression."""
        raise NotImplementedError(f"{type(self).__name__} is only ever an input")

    def pack(self, array: np.ndarray) -> np.ndarray:
        """From the row-major array of the tensor."""
        plain = Plain(self.tensor)
        return _applied(self.packing, plain.packed, plain.pack(array).reshape(self.tensor.shape))

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        return _applied(self.unpacking, Plain(self.packed).packed, packed)

    def reshaped(self, tensor: TensorType) -> "Layout | None":
        """The layout in which the same bytes hold the reshaped `tensor`, if there is one."""
        return self if tensor == self.tensor else None

    def placeholder(self, name: str) -> te.Tensor:
        return te.placeholder(self.packed.shape, self.packed.dtype, name)


@dataclass(frozen=True)
class Plain(Layout):
    """Row-major, a value to each entry, as NumPy has it."""

    @property
    def packed(self) -> TensorType:
        return TensorType(self.tensor.shape, self.tensor.container.name)

    def pack(self, array: np.ndarray) -> np.ndarray:
        return np.asarray(array, self.tensor.container, "C")

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        return packed

    def packing(self, plain: te.Tensor) -> te.Tensor:
        return plain

    def unpacking(self, packed: te.Tensor) -> te.Tensor:
        return packed

    def reshaped(self, tensor: TensorType) -> Layout:
        return Plain(tensor)


class BetweenLayers(Layout):
    """One that leaves a layer's schedules as they are, so that tuning logs count it as `Plain`."""


def _applied(
    change: Callable[[te.Tensor], te.Tensor], kind: TensorType, array: np.ndarray
) -> np.ndarray:
    source = te.placeholder(kind.shape, kind.dtype)
    return evaluate([change(source)], {source: array})[0]
