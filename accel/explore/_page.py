"""The page of an exploration."""

from typing import Any

from accel.explore import _chart
from accel.explore._measure import Rank
from accel.explore._parts import LABELS
from accel.explore._points import COSTS, Status
from accel.explore._study import Study
from accel.report import template

_SCORES = {
    Rank.CYCLES: ("cycles", ""),
    Rank.LATENCY: ("estimated latency", "s"),
    Rank.ENERGY: ("estimated energy", "J"),
}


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
    for row in built:
        row["dram_kib"] = (row["dram_read_bytes"] + row["dram_written_bytes"]) / 1024
    built.sort(key=lambda row: (ranks[row["status"]], row["score"]))
    limits = study.space.part.limits if study.space.part else {}
    label, unit = _SCORES[study.method.rank]
    score = _chart.Score(label + " per sample" * bool(study.space.samples), unit)
    return template(__package__, "explore.html.j2").render(
        title=title,
        part=study.space.part,
        varied=study.space.varied,
        models=study.models,
        assumed=study.method.assumed,
        score=score,
        labels=LABELS,
        statuses=list(Status),
        rows=rows,
        built=built,
        charts={kind: _chart.chart(built, score, kind, limits.get(kind)) for kind in COSTS},
    )
