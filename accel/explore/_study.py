"""The outcome of an exploration, as rows."""

import csv
import dataclasses
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from accel.explore._axes import ATTRIBUTES, SIZES_OF, shown
from accel.explore._measure import Method
from accel.explore._parts import LABELS
from accel.explore._points import Point, Status
from accel.explore._space import Space
from isa import Config, Extension

_FIGURES = ("cycles", "utilization", "dram_read_bytes", "dram_written_bytes", "host_macs")
_LATER_FIGURES = (
    "array_busy",
    "estimated_latency_s",
    "estimated_host_s",
    "estimated_energy_j",
    "tuned",
)
_OF_EACH_MODEL = ("cycles", "array_busy", "host_macs", "estimated_latency_s", "estimated_energy_j")
_KEYS = tuple(field.name for field in dataclasses.fields(Config) if field.name != "custom")


@dataclass(frozen=True)
class Study:
    space: Space
    base: Config
    points: Sequence[Point]
    models: Sequence[str]
    method: Method

    @property
    def front(self) -> list[Point]:
        """The best score first."""
        front = [point for point in self.points if point.status is Status.FRONT]
        return sorted(front, key=lambda point: point.score(self.method.rank))

    def settings(self, point: Point) -> list[str]:
        """What tells a point from the others, in the order of `space.varied`."""
        return [shown(name, point.settings[name]) for name in self.space.varied]

    def adjustments(self, point: Point) -> str:
        """What the space left open, and is not as in the base."""
        config, base = point.config or self.base, self.base
        changes = [
            f"{key} {shown(key, getattr(config, key))}"
            for key in ATTRIBUTES
            if key not in point.settings and getattr(config, key) != getattr(base, key)
            if key not in SIZES_OF or config.has(SIZES_OF[key])
        ]
        listed: Any = point.settings.get("extensions", base.extensions)
        changes += (
            f"{'with' if config.has(each) else 'no'} {each}"
            for each in Extension
            if point.config and each not in point.settings and config.has(each) != (each in listed)
        )
        return ", ".join(changes)

    def row(self, point: Point) -> dict[str, Any]:
        """What is not known of a point is None."""
        part, used, figures = self.space.part, point.resources, point.figures
        config = point.config or self.base
        keys = {key: point.settings.get(key, getattr(config, key)) for key in _KEYS}
        listed: Any = keys["extensions"]
        asked = {each for each in Extension if point.settings.get(each, each in listed)}
        extensions = point.config.extensions if point.config else asked
        return {
            "point": point.name,
            "status": str(point.status),
            **{name: figures and getattr(figures, name) for name in _FIGURES},
            "host_layers": figures and figures.host_layers,
            **{kind: used and getattr(used, kind) for kind in LABELS},
            "fits": part and used and not part.shortfall(used),
            **keys,
            "extensions": [str(each) for each in Extension if each in extensions],
            "config": point.config and point.file,
            "reason": point.reason,
            "samples": point.samples,
            **{name: figures and getattr(figures, name) for name in _LATER_FIGURES},
            "score": figures and point.score(self.method.rank),
            **{
                f"{name}:{model}": figures and getattr(point.models[model], name)
                for model in self.models
                if len(self.models) > 1
                for name in _OF_EACH_MODEL
            },
        }

    def to_csv(self) -> str:
        rows = [self.row(point) for point in self.points]
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerows([rows[0], *(map(_cell, row.values()) for row in rows)])
        return text.getvalue()


def _cell(value: object) -> object:
    match value:
        case bool():
            return str(value).lower()
        case float():
            return f"{value:.7g}"
        case list():
            return "+".join(value) or "none"
    return value
