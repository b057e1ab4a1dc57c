"""What one pass costs, in all and by layer."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import sim
from accel.errors import DeviceError
from accel.graph.costs._assumptions import Assumptions
from accel.graph.costs._operations import Operations, host_operations
from accel.graph.plan import Layer, Plan, Segment
from isa import Config
from sim.internal import ARRAY_STEPS, COUNTS, layers_of

_PICO = 1e-12


@dataclass(frozen=True)
class Latency:
    """An estimate, in seconds. The host and the accelerator take turns, so their times add up."""

    accelerator_s: float
    host_s: float

    @property
    def total_s(self) -> float:
        return self.accelerator_s + self.host_s


@dataclass(frozen=True)
class Energy:
    """An estimate, in joules, for each part of the system."""

    parts: Mapping[str, float]

    @property
    def total_j(self) -> float:
        return sum(self.parts.values())


@dataclass(frozen=True)
class Costs:
    """Of one pass, or of one of its `layers`, which are in the order of a run's.

    `cycles`, `activity` and `array_busy` are exact. `latency` and `energy` are estimates.
    """

    name: str
    cycles: int
    activity: Mapping[str, int]
    latency: Latency
    energy: Energy
    layers: Sequence["Costs"] = ()

    @property
    def array_busy(self) -> float:
        """The share of its cycles in which an array takes a step.

        A layer may take its first steps in the cycles of the one before, hence the bound.
        """
        steps = sum(self.activity[kind] for kind in ARRAY_STEPS)
        return min(steps / self.cycles, 1.0) if self.cycles else 0.0

    def to_dict(self) -> dict[str, Any]:
        """The keys that `accel run --json` has for the pass, and for each layer."""
        return {
            "array_busy": self.array_busy,
            "activity": dict(self.activity),
            "latency": {**dataclasses.asdict(self.latency), "total_s": self.latency.total_s},
            "energy": {"total_j": self.energy.total_j, "parts": dict(self.energy.parts)},
        }


def costs_of(plan: Plan, config: Config, assumed: Assumptions) -> Costs:
    """It needs no data, and builds no kernel."""
    prices, each = assumed.energy.prices(config), assumed.energy.picojoules

    def costs(name: str, cycles: int, activity: Mapping[str, int], host_cycles: float) -> Costs:
        parts = {
            part: sum(activity[count] * price for count, price in own.items())
            for part, own in prices.items()
        }
        parts |= {"clock": cycles * each["cycle"], "host": host_cycles * each["host_cycle"]}
        latency = Latency(cycles / assumed.clock_hz, host_cycles / assumed.host_clock_hz)
        energy = Energy({part: picojoules * _PICO for part, picojoules in parts.items()})
        return Costs(name, cycles, activity, latency, energy)

    rows = [
        (layer.name, layer.cycles, activity, assumed.host.cycles_for(operations))
        for layer, activity, operations in _rows(plan, assumed.host.cache_bytes)
    ]
    total = costs(
        "",
        sum(cycles for _, cycles, _, _ in rows),
        {count: sum(activity[count] for _, _, activity, _ in rows) for count in COUNTS},
        sum(host_cycles for *_, host_cycles in rows),
    )
    return dataclasses.replace(total, layers=[costs(*row) for row in rows])


def _rows(plan: Plan, cache_bytes: int) -> Iterator[tuple[Layer, dict[str, int], Operations]]:
    """The host's work in a step counts towards the first of its layers."""
    for step, operations in zip(plan.steps, host_operations(plan, cache_bytes), strict=True):
        if isinstance(step, Segment):
            layers, counts = step.timed(sim.timing(step.program), "sim"), _activity(step)
        else:
            layers = step.layers
            counts = [dict.fromkeys(COUNTS, 0) for _ in layers]
            if (device := layers[0].device) != "cpu":
                raise DeviceError(f"latency and energy cannot be estimated for {device}")
        for number, (layer, own) in enumerate(zip(layers, counts, strict=True)):
            yield layer, own, {} if number else operations


def _activity(segment: Segment) -> list[dict[str, int]]:
    """For each of its layers."""
    names, layer = layers_of(segment.program)
    rows = {row.name: number for number, row in enumerate(segment.layers)}
    row = np.array([rows[name] for name in names])[layer]
    totals = {name: np.zeros(len(segment.layers), np.int64) for name in COUNTS}
    for name, counts in sim.activity(segment.program).items():
        np.add.at(totals[name], row, counts)
    return [
        {name: int(own[number]) for name, own in totals.items()}
        for number in range(len(segment.layers))
    ]
