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

_PREFIXES = ((1.0, ""), (1e-3, "m"), (1e-6, "µ"), (1e-9, "n"), (1e-12, "p"))


def rounded(value: float, unit: str) -> str:
    """To three digits, as befits an estimate."""
    value = float(f"{value:.3g}")
    scale, prefix = next((each for each in _PREFIXES if value >= each[0]), _PREFIXES[0])
    return f"{value / scale:g} {prefix}{unit}"


def print_estimates(costs: Costs, assumed: Assumptions) -> None:
    latency, energy = costs.latency, costs.energy
    parts = sorted(energy.parts.items(), key=lambda part: -part[1])
    print(
        f"Estimates, for {assumed}:",
        f"  latency {rounded(latency.total_s, 's')}: accelerator "
        f"{rounded(latency.accelerator_s, 's')}, host {rounded(latency.host_s, 's')}",
        f"  energy {rounded(energy.total_j, 'J')}: "
        + ", ".join(f"{name} {rounded(joules, 'J')}" for name, joules in parts if joules),
        sep="\n",
    )
