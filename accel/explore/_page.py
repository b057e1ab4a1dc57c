"""The page of an exploration."""

from typing import Any

from accel.explore import _chart
from accel.explore._parts import LABELS
from accel.explore._points import COSTS, Status
from accel.explore._study import Study
from accel.report import template


def page(study: Study, title: str) -> str:
    ranks = {status: rank for rank, status in enumerate(Status)}
    rows: list[dict[str, Any]] = [
        study.row(point)
        | {
            "settings": dict(zip(study.space.varied, study.settings(point), strict=True)),
            "adjusted": study.adjustments(point),
        }
        for point in study.points
    ]
    built = [row for row in rows if row["status"] != Status.NOT_BUILT]
    built.sort(key=lambda row: (ranks[row["status"]], row["cycles"]))
    limits = study.space.part.limits if study.space.part else {}
    return template(__package__, "explore.html.j2").render(
        title=title,
        part=study.space.part,
        varied=study.space.varied,
        labels=LABELS,
        statuses=list(Status),
        rows=rows,
        built=built,
        charts={kind: _chart.chart(built, kind, limits.get(kind)) for kind in COSTS},
    )
