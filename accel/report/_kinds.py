"""Where a model's cycles and its host's time go, by kind of layer."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from accel.report._rows import Row


@dataclass(frozen=True)
class Kind:
    """The layers of one kind on the accelerator, and what the compute module `spent` them on."""

    name: str
    rows: Sequence[Row]

    @property
    def cycles(self) -> int:
        return sum(row.layer.cycles for row in self.rows)

    @property
    def macs(self) -> int:
        return sum(row.layer.macs for row in self.rows)

    @property
    def array_busy(self) -> float:
        own = (row.costs for row in self.rows if row.costs)
        return sum(costs.array_busy * costs.cycles for costs in own) / self.cycles

    @property
    def spent(self) -> Counter[str]:
        total = Counter[str]()
        for row in self.rows:
            total.update(row.activity.spent if row.activity else {})
        return total


def by_kind(rows: Sequence[Row]) -> list[Kind]:
    """The most cycles first. A fused layer has none of its own, so it is left out."""
    own = defaultdict(list)
    for row in rows:
        if row.layer.cycles:
            own[row.kind].append(row)
    return sorted(map(Kind, own, own.values()), key=lambda kind: -kind.cycles)


def host_seconds(rows: Sequence[Row]) -> list[tuple[str, float]]:
    """The estimate of the host's time for each kind of its steps, the longest first."""
    seconds: dict[str, float] = defaultdict(float)
    for row in rows:
        if row.costs and row.costs.latency.host_s:
            kind = row.kind if row.layer.device == "cpu" else "launching Programs"
            seconds["changes of layout" if kind == "layout" else kind] += row.costs.latency.host_s
    return sorted(seconds.items(), key=lambda item: -item[1])
