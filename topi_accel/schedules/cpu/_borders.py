"""The kinds of place that a window can have, by which of its taps fall outside the image."""

from typing import Any

import numpy as np

from accel import te
from accel.strategy import Window


class Borders:
    """Along one axis. `inside` says for each kind which taps are in the image.

    Each place near an edge is a kind of its own, and all those between are one.
    """

    def __init__(self, window: Window, axis: int, size: int, places: int, is_padded: bool) -> None:
        """Where the data `is_padded` with the true value, every tap counts as inside."""
        starts = np.arange(places) * window.strides[axis] - window.padding[axis]
        spots = np.add.outer(starts, np.arange(window.size[axis]) * window.dilation[axis])
        inside = (spots >= 0) & (spots < size) | is_padded
        middle = np.flatnonzero(inside.all(axis=1))
        self._first, self._last = (int(middle[0]), int(middle[-1])) if len(middle) else (0, 0)
        self.inside = np.delete(inside, range(self._first, self._last), axis=0).astype(np.int64)

    def kind(self, place: Any) -> te.Expr:
        if len(self.inside) == 1:
            return te.const(0)
        return te.min(place, self._first) + te.max(place - self._last, 0)
