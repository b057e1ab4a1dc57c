"""What models cost on one config. It needs no data, and builds no kernel for the host."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import sim
from accel.errors import UnsupportedError
from accel.graph import Assumptions, Graph, Layer, costs_of, tuned_plan
from accel.graph.plan import utilization
from accel.tune.internal import Log
from isa import Config, Error


class Rank(StrEnum):
    """The figure by which points are compared."""

    CYCLES = "cycles"
    LATENCY = "latency"
    ENERGY = "energy"


@dataclass(frozen=True)
class Figures:
    """Of one pass. `on_host` has the layers that the cycles do not count."""

    cycles: int
    utilization: float
    dram_read_bytes: int
    dram_written_bytes: int
    on_host: tuple[Layer, ...]
    array_busy: float = 0.0
    estimated_latency_s: float = 0.0
    estimated_host_s: float = 0.0
    estimated_energy_j: float = 0.0
    tuned: bool = False

    @staticmethod
    def total(parts: Sequence["Figures"]) -> "Figures":
        """Of one pass of each of several models."""
        if len(parts) == 1:
            return parts[0]
        cycles = sum(each.cycles for each in parts)
        return Figures(
            cycles,
            sum(each.utilization * each.cycles for each in parts) / max(cycles, 1),
            sum(each.dram_read_bytes for each in parts),
            sum(each.dram_written_bytes for each in parts),
            tuple(layer for each in parts for layer in each.on_host),
            sum(each.array_busy * each.cycles for each in parts) / max(cycles, 1),
            sum(each.estimated_latency_s for each in parts),
            sum(each.estimated_host_s for each in parts),
            sum(each.estimated_energy_j for each in parts),
            any(each.tuned for each in parts),
        )

    @property
    def host_macs(self) -> int:
        return sum(layer.macs for layer in self.on_host)

    @property
    def host_layers(self) -> int:
        return len(self.on_host)

    @property
    def host_work(self) -> tuple[int, int]:
        return self.host_macs, self.host_layers

    def of(self, rank: Rank) -> float:
        return {
            Rank.CYCLES: self.cycles,
            Rank.LATENCY: self.estimated_latency_s,
            Rank.ENERGY: self.estimated_energy_j,
        }[rank]


@dataclass(frozen=True)
class Method:
    """How points are measured and compared. `log` has the lines of a tuning log."""

    rank: Rank
    assumed: Assumptions
    log: bytes = b""


def measure(graphs: Mapping[str, Graph], method: Method, config: Config) -> dict[str, Figures]:
    log, figures = Log("the log", method.log), {}
    for name, graph in graphs.items():
        try:
            figures[name] = _measure(graph, method, log, config)
        except Error as error:
            if len(graphs) == 1:
                raise
            raise Error(f"{name}: {error}") from None
    return figures


def _measure(graph: Graph, method: Method, log: Log, config: Config) -> Figures:
    plan, is_tuned = tuned_plan(graph, config, log)
    segments, on_host = plan.segments, tuple(r for r in plan.host_layers if r.op != "layout")
    if not segments and method.rank is Rank.CYCLES:
        largest = max(on_host, key=lambda layer: layer.macs)
        raise UnsupportedError(f"no layer runs on the accelerator; {largest.op}: {largest.reason}")
    layers = [row for each in segments for row in each.timed(sim.timing(each.program), "sim")]
    costs = costs_of(plan, config, method.assumed)
    return Figures(
        costs.cycles,
        utilization(layers, config),
        costs.activity["dram_read_bytes"],
        costs.activity["dram_written_bytes"],
        on_host,
        costs.array_busy,
        costs.latency.total_s,
        costs.latency.host_s,
        costs.energy.total_j,
        is_tuned,
    )
