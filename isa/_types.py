"""Integer types of any width, as operands and tensors declare them."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from isa._codes import Encoding
from isa._errors import Error


@dataclass(frozen=True)
class IntType:
    """`int1`…`int64`, `uint1`…`uint64`, or `bipolar`: one bit that stands for −1 or +1."""

    bits: int
    encoding: Encoding

    @staticmethod
    def parse(name: str | IntType) -> IntType:
        if isinstance(name, IntType):
            return name
        if str(name).lower() == "bipolar":
            return IntType(1, Encoding.BIPOLAR)
        match = re.fullmatch(r"(u?)int([0-9]{1,2})", str(name).lower())
        if not match or not 1 <= int(match[2]) <= 64:
            raise Error(f"unknown integer type {name!r}; types look like int8, uint2 or bipolar")
        return IntType(int(match[2]), Encoding.UNSIGNED if match[1] else Encoding.SIGNED)

    def __str__(self) -> str:
        if self.bipolar:
            return "bipolar"
        return f"int{self.bits}" if self.signed else f"uint{self.bits}"

    @property
    def signed(self) -> bool:
        """Whether values are two's complement."""
        return self.encoding is Encoding.SIGNED

    @property
    def bipolar(self) -> bool:
        return self.encoding is Encoding.BIPOLAR

    @property
    def min(self) -> int:
        return 0 if self.encoding is Encoding.UNSIGNED else -(1 << self.bits - 1)

    @property
    def max(self) -> int:
        return (1 << self.bits - self.signed) - 1

    @functools.cached_property
    def container(self) -> np.dtype:
        """The smallest NumPy type that holds the values."""
        size = 1 << (max(self.bits, 8) - 1).bit_length()
        return np.dtype(f"uint{size}" if self.encoding is Encoding.UNSIGNED else f"int{size}")

    def cast(self, values: ArrayLike, what: str = "the array") -> np.ndarray:
        """`values` in this type's container, or an error at the first that it cannot hold."""
        array = np.asarray(values)
        if array.dtype.kind not in "biuf":
            raise Error(f"{what} must hold whole numbers, not {array.dtype}")
        if array.dtype == self.container and self.bits == 8 * array.itemsize:
            return array
        if array.dtype == self.container and holds(self, array):
            return array
        if array.dtype.kind in "bf":
            array = array.astype(np.float64)
        wrong = (array < self.min) | (array >= self.max + 1)
        if array.dtype.kind == "f":
            wrong |= array != np.floor(array)
        if self.bipolar:
            wrong |= array == 0
        if wrong.any():
            where = tuple(int(i) for i in np.unravel_index(np.argmax(wrong), array.shape))
            span = "-1 and +1" if self.bipolar else f"whole numbers from {self.min} to {self.max}"
            raise Error(f"{what} has {array[where]} at {where}, but {self} holds only {span}")
        return array.astype(self.container)

    def random(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """Values drawn evenly from the whole type."""
        if self.bipolar:
            return rng.integers(0, 2, shape, np.int8) * np.int8(2) - np.int8(1)
        values: np.ndarray = rng.integers(self.min, self.max, shape, self.container, endpoint=True)
        return values


def holds(values: IntType, whole_numbers: np.ndarray) -> bool:
    """Several times as fast as finding the first value that is wrong."""
    if values.bipolar and np.count_nonzero(whole_numbers) < whole_numbers.size:
        return False
    is_above = values.min == 0 or whole_numbers.min(initial=0) >= values.min
    return bool(is_above and whole_numbers.max(initial=0) <= values.max)
