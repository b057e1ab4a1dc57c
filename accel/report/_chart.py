"""Where things go in a chart of dots. Both axes are logarithmic."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from accel.report._templates import with_prefix

_MARGIN = 1.2
_MOST_TICKS = 7
_LADDERS = (
    (1, 1.2, 1.4, 1.6, 1.8, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9),
    (1, 1.5, 2, 3, 5, 7),
    (1, 2, 5),
    (1, 3),
    (1,),
)
_CLEARANCE = 3.5  # between a dot's edge and the middle of any smaller one


class Frame(NamedTuple):
    """The size of a chart, and the edges of the area within its axes."""

    width: int
    height: int
    left: int = 60
    top: int = 14

    @property
    def right(self) -> int:
        return self.width - 20

    @property
    def bottom(self) -> int:
        return self.height - 40


@dataclass(frozen=True)
class Scale:
    """From values to places between `start` and `end`. Zero lies at half the least other value."""

    label: str
    low: float
    high: float
    start: float
    end: float
    unit: str = ""

    @staticmethod
    def covering(
        label: str, values: Sequence[float], start: float, end: float, unit: str = ""
    ) -> "Scale":
        least = min(filter(None, values), default=1)
        low = least / 2 if 0 in values else least
        return Scale(label, low / _MARGIN, max(least, *values) * _MARGIN, start, end, unit)

    def __call__(self, value: float) -> float:
        share = math.log((value or self.low * _MARGIN) / self.low) / math.log(self.high / self.low)
        return round(self.start + share * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
        for ladder in _LADDERS:
            steps = (step * 10**power for power in powers for step in ladder)
            values = [value for value in steps if self.low <= value <= self.high]
            if len(values) <= _MOST_TICKS:
                break
        return [(self(value), with_prefix(value, self.unit)) for value in values]


class Dot(NamedTuple):
    """It stands for the table's `row`, and belongs at `x`, `y`. `kind` gives its colour.

    To stay in sight, it may be drawn up to `reach` away. `moved` is then where it is.
    """

    row: str
    kind: str
    tip: str
    x: float
    y: float
    radius: float
    reach: int
    moved: tuple[int, int] | None = None


class Chart(NamedTuple):
    frame: Frame
    x: Scale
    y: Scale
    dots: Sequence[Dot]


def spread(
    dots: Sequence[Dot],
    frame: Frame,
    ceiling: Callable[[np.ndarray], np.ndarray] = np.zeros_like,
) -> list[Dot]:
    """Move each dot whose middle a larger or earlier one would hide, to the nearest free place.

    None is moved up through the `ceiling`, which gives a y for each x. They come back in the order
    of drawing, so that those that found no place lie beneath the rest.
    """
    ys, xs = np.ogrid[: frame.height, : frame.width]
    allowed = (frame.left <= xs) & (xs <= frame.right) & (frame.top <= ys) & (ys <= frame.bottom)
    below = allowed & (ys >= ceiling(xs))
    free = np.ones_like(allowed)

    def around(x: float, y: float, reach: float) -> tuple[tuple[slice, slice], np.ndarray]:
        rows, columns = (slice(max(int(at - reach), 0), int(at + reach) + 2) for at in (y, x))
        return (rows, columns), np.hypot(xs[:, columns] - x, ys[rows] - y)

    clear: list[Dot] = []
    hidden: list[Dot] = []
    for dot in sorted(dots, key=lambda dot: -dot.radius):
        if not free[round(dot.y), round(dot.x)]:
            area, distances = around(dot.x, dot.y, dot.reach)
            open_to_it = allowed if dot.y < ceiling(np.array(dot.x)) - 1 else below
            distances[~(free[area] & open_to_it[area])] = np.inf
            if distances.min() > dot.reach:
                hidden.append(dot)
                continue
            down, across = divmod(int(distances.argmin()), distances.shape[1])
            dot = dot._replace(moved=(area[1].start + across, area[0].start + down))
        x, y = dot.moved or (dot.x, dot.y)
        area, distances = around(x, y, dot.radius + _CLEARANCE)
        free[area] &= distances >= dot.radius + _CLEARANCE
        clear.append(dot)
    return [*reversed(hidden), *clear]
