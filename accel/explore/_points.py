"""The points of a space, and which of them are worth building."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from accel.explore._axes import SAMPLES, Setting
from accel.explore._measure import Figures, Rank
from accel.explore._parts import Part
from isa import Config
from sim.rtl import Resources

COSTS = ("luts", "dsps", "block_rams")  # flip-flops never run out first
_MOST_LISTED = 8


class Status(StrEnum):
    FRONT = "front"
    DOMINATED = "dominated"
    MORE_ON_HOST = "more on host"
    TOO_LARGE = "too large"
    NOT_BUILT = "not built"


@dataclass(frozen=True)
class Point:
    """Legal settings give it a config and resources. It has figures if the models compile.

    `figures` are those of all `models` together.
    """

    name: str
    settings: Mapping[str, Setting]
    config: Config | None = None
    resources: Resources | None = None
    figures: Figures | None = None
    status: Status = Status.NOT_BUILT
    reason: str = ""
    models: Mapping[str, Figures] = field(default_factory=dict)

    @property
    def samples(self) -> int | None:
        return self.settings.get(SAMPLES)  # type: ignore[return-value]

    def score(self, rank: Rank) -> float:
        """What it is compared by. Where the space gives batch sizes, it is for one sample."""
        assert self.figures
        return self.figures.of(rank) / self.samples if self.samples else self.figures.of(rank)

    @property
    def file(self) -> str:
        return f"configs/{self.name}.json"


def judged(points: Sequence[Point], part: Part | None, rank: Rank = Rank.CYCLES) -> list[Point]:
    """Give each point that was measured its status.

    Cycles leave out the host's work, so only the points that leave it the least are compared by
    them. Latency and energy include it.
    """
    verdicts: dict[str, tuple[Status, str]] = {}
    fitting: list[tuple[Point, Figures, Resources]] = []
    for point in points:
        if point.figures and point.resources:
            if shortfall := part and part.shortfall(point.resources):
                verdicts[point.name] = Status.TOO_LARGE, shortfall
            else:
                fitting.append((point, point.figures, point.resources))

    by_host_work = sorted(fitting, key=lambda each: each[1].host_work)
    least = {point.samples: figures for point, figures, _ in reversed(by_host_work)}
    scores: dict[str, list[float]] = {}
    for point, figures, used in fitting:
        if rank is Rank.CYCLES and figures.host_work > least[point.samples].host_work:
            verdicts[point.name] = Status.MORE_ON_HOST, _why_on_host(figures, least[point.samples])
        else:
            scores[point.name] = [point.score(rank), *(getattr(used, kind) for kind in COSTS)]
    for name, better in _dominators(scores).items():
        verdicts[name] = (Status.DOMINATED, f"{better} is better") if better else (Status.FRONT, "")

    def with_verdict(point: Point) -> Point:
        status, reason = verdicts.get(point.name, (point.status, point.reason))
        return dataclasses.replace(point, status=status, reason=reason)

    return list(map(with_verdict, points))


def reasons(
    points: Sequence[Point], reason_of: Callable[[Point], str] = lambda point: point.reason
) -> list[str]:
    """A few lines, each with a reason and the points that share it."""
    sharing = defaultdict(list)
    for point in points:
        sharing[reason_of(point)].append(point.name)
    lines = [f"  {', '.join(_first(names))}: {reason}" for reason, names in sharing.items()]
    return _first(lines)


def _first(items: list[str]) -> list[str]:
    more = len(items) - _MOST_LISTED
    return items[:_MOST_LISTED] + [f"and {more:,} more"] * (more > 0)


def _dominators(scores: Mapping[str, list[float]]) -> dict[str, str | None]:
    """For each, the first point of the front that is nowhere worse and somewhere better."""
    names = sorted(scores, key=lambda name: scores[name])
    table = np.array([scores[name] for name in names])
    found = {}
    for name, own in zip(names, table, strict=True):
        better = (table <= own).all(axis=1) & (table < own).any(axis=1)
        found[name] = names[better.argmax()] if better.any() else None
    return found


def _why_on_host(figures: Figures, least: Figures) -> str:
    anyway = {layer.name for layer in least.on_host}
    more = [layer for layer in figures.on_host if layer.name not in anyway] or figures.on_host
    largest = max(more, key=lambda layer: layer.macs)
    return (
        f"leaves {len(more)} more layer(s) on the host, "
        f"such as {largest.op} {largest.name!r}: {largest.reason}"
    )
