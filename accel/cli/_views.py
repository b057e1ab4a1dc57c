"""`--report` and `--trace`, which show a run's cycles in a browser."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from accel.cli._common import progress_bar

if TYPE_CHECKING:
    import isa
    from accel.graph import Run

ReportOption = Annotated[
    Path | None,
    typer.Option("--report", metavar="OUT.html", help="Save a page on where the cycles go."),
]
TraceOption = Annotated[
    Path | None, typer.Option("--trace", metavar="OUT.json", help="Save a trace for Perfetto.")
]


def save_views(
    subject: Run | isa.Program,
    source: Path,
    page: Path | None,
    trace: Path | None,
    **options: Any,
) -> None:
    """`options` are those of `save_report`."""
    import isa
    import sim

    if trace:
        sim.save_trace(subject if isinstance(subject, isa.Program) else subject.programs, trace)
    if page:
        from accel.report import save_report

        with progress_bar() as show:
            progress = functools.partial(show, "changes of hardware")
            save_report(subject, page, source.name, progress=progress, **options)
