"""How a model is to be quantised, and how near it then comes to the float model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from accel.errors import ModelError

METHODS = ("minmax", "percentile", "mse")


@dataclass(frozen=True)
class Settings:
    """The options of `accel.quantize`. `has_wide` says that the hardware has 16-bit tensors."""

    has_wide: bool
    method: str
    keep_float: Sequence[str]
    weight_bits: int
    group_size: int
    smoothing: float | None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ModelError(f"unknown method {self.method!r}; there are {', '.join(METHODS)}")
        if self.weight_bits not in (4, 8):
            raise ModelError(f"weights can have 4 or 8 bits, not {self.weight_bits!r}")
        if not isinstance(self.group_size, int) or self.group_size < 0:
            raise ModelError(f"a group is a whole number of inputs, not {self.group_size!r}")
        if self.smoothing is not None and not 0 <= self.smoothing <= 1:
            raise ModelError(f"the strength of smoothing is from 0 to 1, not {self.smoothing!r}")


class Deviation(NamedTuple):
    """Of y from the float model's f: the `error` is ‖y − f‖ / ‖f‖, over all samples."""

    error: float
    cosine: float


@dataclass(frozen=True)
class Accuracy:
    """How far a quantised model is from its float model, at its `outputs` and its `layers`."""

    outputs: dict[str, Deviation]
    layers: dict[str, float]

    def worst(self, count: int = 5) -> list[str]:
        """The layers with the largest errors."""
        return sorted(self.layers, key=lambda name: -self.layers[name])[:count]


class Tally:
    """A `Deviation` in the making, sample by sample."""

    def __init__(self) -> None:
        self._sums = np.zeros(3)

    def add(self, actual: np.ndarray, wanted: np.ndarray) -> None:
        y, f = (np.ravel(each).astype(np.float64) for each in (actual, wanted))
        is_real = np.isfinite(f) & (np.abs(f) < 1e30)  # A mask's numbers would drown all others.
        y, f = y[is_real], f[is_real]
        self._sums += y @ y, y @ f, f @ f

    @property
    def deviation(self) -> Deviation:
        own, shared, wanted = self._sums.tolist()
        error = math.sqrt(max(own - 2 * shared + wanted, 0) / (wanted or 1))
        return Deviation(
            error, shared / math.sqrt(own * wanted) if own * wanted else float(not error)
        )
