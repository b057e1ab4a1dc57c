"""A chart of the figure that points are ranked by, against one resource."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from accel.explore._parts import LABELS
from accel.explore._points import Status
from accel.report import Chart, Dot, Frame, Scale, spread, with_prefix

_FRAME = Frame(440, 340, left=68)
# A dot's radius and its reach. Every point of the front stays in sight, however many coincide.
_ON_FRONT, _BEHIND = (5, 120), (3.5, 14)


class Score(NamedTuple):
    """What a row's `score` is called. Estimates have a unit, and cycles have none."""

    label: str
    unit: str

    def text(self, value: float) -> str:
        return with_prefix(value, self.unit) if self.unit else f"{round(value, 1):,.15g}"


def chart(
    rows: Sequence[Mapping[str, Any]], score: Score, kind: str, limit: float | None
) -> dict[str, Any]:
    """The part's limit is drawn unless it is so far off that it would squeeze the points."""
    counts = [row[kind] for row in rows]
    limits = [limit] if limit is not None and limit < 4 * max(counts) else []
    x = Scale.covering(LABELS[kind], [*counts, *limits], _FRAME.left, _FRAME.right)
    y = Scale.covering(
        score.label, [r["score"] for r in rows], _FRAME.bottom, _FRAME.top, score.unit
    )
    corners: list[tuple[float, float]] = []
    best = math.inf
    for count, own in sorted((r[kind], r["score"]) for r in rows if r["status"] == Status.FRONT):
        if own < best:
            corners += [(x(count), y(best))] * bool(corners) + [(x(count), y(own))]
            best = own
    dots = [
        Dot(
            row["point"],
            row["status"].replace(" ", "-"),
            _tip(row, score, kind),
            x(row[kind]),
            y(row["score"]),
            *(_ON_FRONT if row["status"] == Status.FRONT else _BEHIND),
        )
        for row in rows
    ]
    return {"chart": Chart(_FRAME, x, y, spread(dots, _FRAME)), "stairs": corners, "limits": limits}


def _tip(row: Mapping[str, Any], score: Score, kind: str) -> str:
    figures = f"{score.label}: {score.text(row['score'])}", f"{LABELS[kind]}: {row[kind]:,.10g}"
    settings = (f"{name}: {setting}" for name, setting in row["settings"].items())
    return "\n".join([row["point"], *figures, *settings, row["reason"]]).strip()
