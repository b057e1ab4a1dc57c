"""What estimates of latency and energy rest on."""

from dataclasses import dataclass
from typing import Any

from accel.graph.costs._energy import EnergyTable
from accel.graph.costs._hosts import DEFAULT_HOST, Host
from accel.graph.costs._settings import hertz
from accel_plumbing import FilePath

DEFAULT_CLOCK = "100MHz"


@dataclass(frozen=True)
class Assumptions:
    """The accelerator's clock, its host and a table of energies. None changes what is compiled."""

    clock_hz: float
    host: Host
    energy: EnergyTable

    @staticmethod
    def of(
        clock: str | float | None = None,
        host: Host | FilePath | None = None,
        energy: EnergyTable | FilePath | None = None,
    ) -> "Assumptions":
        """From what `--clock`, `--host` and `--energy` take. Each has a default."""
        return Assumptions(
            hertz(DEFAULT_CLOCK if clock is None else clock),
            Host.load(DEFAULT_HOST if host is None else host),
            EnergyTable.load(energy),
        )

    @property
    def host_clock_hz(self) -> float:
        return self.host.clock_hz or self.clock_hz

    def to_dict(self) -> dict[str, Any]:
        return {
            "clock_hz": self.clock_hz,
            "host": self.host.name,
            "host_clock_hz": self.host_clock_hz,
            "energy_table": self.energy.name,
        }

    def __str__(self) -> str:
        return (
            f"the accelerator at {self.clock_hz / 1e6:g} MHz, the host {self.host.name} at "
            f"{self.host_clock_hz / 1e6:g} MHz, and the energy table {self.energy.name}"
        )
