"""The options that latency and energy are estimated from, and how estimates are printed."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from accel.graph import Assumptions, Costs

ClockOption = Annotated[
    str | None,
    typer.Option(metavar="100MHz", help="The accelerator's clock, for estimates of latency."),
]
HostOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|FILE",
        help="For estimates: cortex-a9 (the default), cortex-a53, vexriscv, or a file.",
    ),
]
EnergyOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Picojoules for estimates, in place of those for 45 nm."),
]


def print_estimates(costs: Costs, assumed: Assumptions) -> None:
    from accel.report import with_prefix

    latency, energy = costs.latency, costs.energy
    parts = sorted(energy.parts.items(), key=lambda part: -part[1])
    print(
        f"Estimates, for {assumed}:",
        f"  latency {with_prefix(latency.total_s, 's')}: accelerator "
        f"{with_prefix(latency.accelerator_s, 's')}, host {with_prefix(latency.host_s, 's')}",
        f"  energy {with_prefix(energy.total_j, 'J')}: "
        + ", ".join(f"{name} {with_prefix(joules, 'J')}" for name, joules in parts if joules),
        sep="\n",
    )
