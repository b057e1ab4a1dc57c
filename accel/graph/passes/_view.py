"""A way of seeing a stored array: with its axes in another order, and then in another shape."""

from __future__ import annotations

import dataclasses
import itertools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass

from accel.graph.ir import Shape


@dataclass(frozen=True)
class View:
    """An array of shape `stored`, seen as `array.transpose(axes).reshape(shape)`."""

    stored: Shape
    axes: Shape
    shape: Shape

    @staticmethod
    def of(stored: Sequence[int], axes: Sequence[int] | None = None) -> View:
        order = tuple(range(len(stored)) if axes is None else axes)
        return View(tuple(stored), order, tuple(stored[axis] for axis in order))

    @property
    def is_reshaped(self) -> bool:
        return self.shape != tuple(self.stored[axis] for axis in self.axes)

    @property
    def is_plain(self) -> bool:
        return self == View.of(self.stored)

    @property
    def moves_values(self) -> bool:
        """Axes of one value have no order, so moving those changes nothing in memory."""
        return self._long_axes != sorted(self._long_axes)

    @property
    def _long_axes(self) -> list[int]:
        return [axis for axis in self.axes if self.stored[axis] != 1]

    @property
    def channel_axis(self) -> int | None:
        """The axis that runs along the last stored one, if there is such."""
        if not self.stored or not self.shape:
            return None
        position = self.axes.index(len(self.stored) - 1)
        if not self.is_reshaped:
            return position
        after = math.prod(self.stored[axis] for axis in self.axes[position + 1 :])
        wanted = self.stored[-1], after
        sizes = ((size, math.prod(self.shape[i + 1 :])) for i, size in enumerate(self.shape))
        return next((i for i, own in enumerate(sizes) if own == wanted), None)

    @property
    def stored_order(self) -> Shape:
        """The seen axes in the order in which they lie in memory, as far as that can be said."""
        if not self.is_reshaped:
            return tuple(map(self.axes.index, range(len(self.axes))))
        places = self._stored_axes()
        if places is None or not self.moves_values:
            return tuple(range(len(self.shape)))
        return tuple(sorted(range(len(self.shape)), key=lambda axis: places.get(axis, -1)))

    def _stored_axes(self) -> dict[int, int] | None:
        """For each long seen axis, the stored one, if a reshape only adds or drops unit axes."""
        seen, long = [axis for axis, size in enumerate(self.shape) if size != 1], self._long_axes
        if [self.shape[axis] for axis in seen] != [self.stored[axis] for axis in long]:
            return None
        return dict(zip(seen, long, strict=True))

    def merged(self) -> View | None:
        """A view of the reshaped array, if the reshape only merges axes that are stored in turn."""
        waiting, groups = self._long_axes, []
        for size in (size for size in self.shape if size != 1):
            counts = itertools.accumulate((self.stored[axis] for axis in waiting), operator.mul)
            count = next((n for n, total in enumerate(counts, 1) if total == size), 0)
            group, waiting = waiting[:count], waiting[count:]
            if not group or group != [
                a for a in sorted(self._long_axes) if group[0] <= a <= group[-1]
            ]:
                return None
            groups.append((group[0], size))
        stored = sorted(groups)
        return View(tuple(size for _, size in stored), tuple(map(stored.index, groups)), self.shape)

    def reshaped(self, shape: Sequence[int]) -> View:
        return dataclasses.replace(self, shape=tuple(shape))

    def transposed(self, order: Sequence[int]) -> View | None:
        """None if no view of the stored array can say it."""
        if not self.is_reshaped:
            return View.of(self.stored, [self.axes[axis] for axis in order])
        if (places := self._stored_axes()) is None:
            return None
        units = (axis for axis in self.axes if self.stored[axis] == 1)
        moved = (places[axis] for axis in order if axis in places)
        return View(self.stored, (*units, *moved), tuple(self.shape[axis] for axis in order))
