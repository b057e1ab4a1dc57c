"""The grids of the products that read one tensor: its own, and those of their weights."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import onnx

from accel.graph.quantizer._grids import Grid, of_weights, relative_error
from accel.graph.quantizer._nodes import attributes
from accel.graph.quantizer._observe import Observed

STRENGTHS = (0, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9)
_MOST_SPREAD = 2.0**10  # of the factors, between one channel and another


class Precision(NamedTuple):
    """The `bits` of the weights of matrices, and how many inputs share a scale, or 0 for all."""

    bits: int = 8
    group: int = 0


class Weighted(NamedTuple):
    """A node with real `weights` as its input number `position`. `axis` is that of the outputs."""

    node: onnx.NodeProto
    position: int
    weights: np.ndarray
    axis: int

    @staticmethod
    def of(node: onnx.NodeProto, position: int, weights: np.ndarray) -> "Weighted":
        if node.op_type.startswith("Conv"):
            return Weighted(node, position, weights, int(node.op_type == "ConvTranspose"))
        is_flipped = attributes(node).get(("transA", "transB")[position], 0)
        axis = max(weights.ndim - 2 + (position ^ bool(is_flipped)), 0)
        return Weighted(node, position, weights, axis)

    @property
    def takes_rows(self) -> bool:
        """Whether it multiplies rows of the data by a matrix."""
        is_matrix = self.weights.ndim == 2 and self.position == 1
        return is_matrix and not attributes(self.node).get("transA")

    @property
    def matrix(self) -> np.ndarray:
        """As (inputs, outputs)."""
        return self.weights if self.axis else self.weights.T

    def over(self, factors: np.ndarray) -> "Weighted":
        """For data whose channels are multiplied by `factors`."""
        return self._replace(weights=self.weights / np.expand_dims(factors, self.axis))

    def grid(self, precision: Precision) -> Grid:
        if self.weights.ndim == 1:
            return of_weights(self.weights[None], 0, precision.bits)
        block = precision.group if self.weights.ndim == 2 else 0
        return of_weights(self.weights, self.axis, precision.bits, block)

    def error(self, seen: Observed, grid: Grid, precision: Precision) -> float:
        """Of its result, if it `takes_rows` on that grid, and else of its weights alone."""
        rounded = self._replace(weights=self.grid(precision).nearest(self.weights))
        if not self.takes_rows:
            return relative_error(rounded.weights, self.weights)
        return relative_error(grid.nearest(seen.rows) @ rounded.matrix, seen.rows @ self.matrix)


def smoothing(
    seen: Observed,
    readers: Sequence[Weighted],
    grid_of: Callable[[Observed], Grid],
    strengths: Sequence[float],
) -> np.ndarray:
    """A factor for each channel of the data, which the weights then lose again.

    It moves a share of the outliers' size into the weights, as in SmoothQuant (Xiao et al., 2023).
    Of the `strengths`, it takes the one that leaves the least error in the readers' results.
    """
    in_weights = np.max([np.abs(each.matrix).max(axis=1) for each in readers], axis=0)
    data, weights = (x.clip((x.max() or 1) / _MOST_SPREAD) for x in (seen.largest, in_weights))
    options = [weights ** (1 - a) / data**a if a else np.ones_like(data) for a in strengths]
    best = min(options, key=lambda factors: error_with(factors, seen, readers, grid_of))
    return np.asarray(best / np.median(best), np.float32)


def error_with(
    factors: np.ndarray,
    seen: Observed,
    readers: Sequence[Weighted],
    grid_of: Callable[[Observed], Grid],
) -> float:
    grid = grid_of(own := seen.times(factors))
    errors = [each.over(factors).error(own, grid, Precision()) for each in readers]
    return float(np.sqrt(np.mean(np.square(errors))))
