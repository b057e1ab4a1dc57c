"""What a CPU kernel is fed, in the order in which its vectors load it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from accel import te
from accel.strategy import Feed, Layout, TensorType
from isa import IntType

_CACHE_LINE = 64


@dataclass(frozen=True, eq=False)
class Prepared(Layout):
    """What `prepare` makes of a constant, aligned so that no vector straddles two cache lines."""

    result: TensorType
    prepare: Callable[[np.ndarray], np.ndarray] = field(repr=False)

    __eq__, __hash__ = object.__eq__, object.__hash__  # two of one shape may differ

    @property
    def packed(self) -> TensorType:
        return self.result

    def pack(self, array: np.ndarray) -> np.ndarray:
        shape, dtype = self.result.shape, self.result.container
        size = math.prod(shape) * dtype.itemsize
        memory = np.empty(size + _CACHE_LINE, np.uint8)
        start = -memory.ctypes.data % _CACHE_LINE
        aligned = memory[start : start + size].view(dtype).reshape(shape)
        aligned[...] = self.prepare(array)
        return aligned


class Feeds(list[Feed]):
    """The placeholders of a kernel, as its definition asks for them."""

    def add(self, name: str, source: int, layout: Layout) -> te.Tensor:
        self.append(Feed(layout.placeholder(f"{name}{len(self)}"), source, layout))
        return self[-1].tensor


def padded_to(array: np.ndarray, axis: int, size: int) -> np.ndarray:
    widths = [(0, size - n if i == axis else 0) for i, n in enumerate(array.shape)]
    return np.pad(array, widths)


def plane_bits(kernel: np.ndarray, values: IntType, plane: int) -> np.ndarray:
    """A bipolar value has its bit set if it is -1."""
    return (kernel < 0 if values.bipolar else kernel >> plane & 1).astype(np.uint8)
