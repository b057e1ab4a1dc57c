"""The exact cycles on other hardware, with one change at a time."""

import contextlib
import dataclasses
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sim
import sim.rtl
from accel.graph import (
    Assumptions,
    Costs,
    Graph,
    Layer,
    Run,
    costs_of,
    graph_of,
    model_log,
    plan_for,
)
from accel.graph.plan import Segment
from isa import PRESETS, Config, ConfigError, Error, Extension, Program
from sim.internal import cycles_by_layer

NEGLIGIBLE = 0.02  # of the cycles; a compile's other choices of tiles move them by as much

_WIDER_BUS = "doubling the bus (LOG_BUS_WIDTH)"
_PORT = (
    "bus_bytes",
    "read_latency",
    "reads_in_flight",
    "write_latency",
    "max_burst",
    "full_width_bursts",
)


@dataclass(frozen=True)
class Outcome:
    """The table of layers that a run has on `config`, which differs from its own by `change`."""

    change: str
    config: Config
    layers: Sequence[Layer]
    costs: Costs | None = None

    @property
    def luts(self) -> int | None:
        """An estimate, where the config has Verilog."""
        try:
            return sim.rtl.estimate(self.config).luts
        except Error:
            return None

    @property
    def cycles(self) -> int:
        return sum(layer.cycles for layer in self.layers)

    @property
    def on_host(self) -> list[Layer]:
        return [each for each in self.layers if each.device == "cpu" and each.op != "layout"]

    @property
    def host_work(self) -> tuple[int, int]:
        return sum(layer.macs for layer in self.on_host), len(self.on_host)


@dataclass
class Trials:
    """What came of each change: an outcome, or the reason why the model `failed` there.

    Those `left_out` gain the present instructions next to nothing, so were not worth a compile.
    """

    now: Outcome
    outcomes: list[Outcome] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    def saving(self, outcome: Outcome) -> float:
        return 1 - outcome.cycles / self.now.cycles

    def helps(self, outcome: Outcome) -> bool:
        """Cycles that are saved by leaving work to the host are no gain."""
        return outcome.cycles < self.now.cycles and outcome.host_work <= self.now.host_work

    @property
    def best(self) -> Outcome | None:
        return max(filter(self.helps, self.outcomes), key=self.saving, default=None)

    def settings(self, outcome: Outcome) -> list[str]:
        """What to give `--config`, or to change in the config's file."""
        if preset := next((name for name, each in PRESETS.items() if each == outcome.config), None):
            return [f"--config {preset}"]
        old, new = (json.loads(each.config.to_json()) for each in (self.now, outcome))
        added = sorted(outcome.config.extensions - self.now.config.extensions)
        keys = (key for key in new if key not in ("FORMAT_VERSION", "EXTENSIONS"))
        changed = [f"{key}={json.dumps(new[key])}" for key in keys if new[key] != old.get(key)]
        return changed + [f"+{each}" for each in added]


def retimed(program: Program) -> Trials:
    """A Program keeps its instructions, so only the changes that leave their meaning are tried."""

    def outcome(change: str, config: Config) -> Outcome:
        moved = program if config == program.config else dataclasses.replace(program, config=config)
        cycles = cycles_by_layer(moved, sim.timing(moved))
        return Outcome(change, config, [Layer(n, "", "sim", 0, own) for n, own in cycles.items()])

    changes = _legal(program.config, _of_speed(program.config))
    return Trials(outcome("", program.config), [outcome(*each) for each in changes])


def recompiled(
    run: Run, now: Outcome, assumed: Assumptions, progress: Callable[[int, int], None]
) -> Trials:
    """With default schedules, since a tuning log's are for one config alone."""
    trials, of_speed = Trials(now), _of_speed(run.config)
    changes = of_speed | _of_shape(run.config)
    if model_log(run):
        changes["the same hardware, without tuning"] = {}
    configs = dict(_legal(run.config, changes))
    # A wider bus changes the compiler's choices the most, so it is always worth a compile.
    trials.left_out += (
        change
        for change, config in configs.items()
        if change in of_speed.keys() - {_WIDER_BUS}
        if _cycles_on(config, run.programs) > (1 - NEGLIGIBLE) * now.cycles
    )
    chosen = [change for change in configs if change not in trials.left_out]
    for done, change in enumerate(chosen):
        progress(done, len(chosen))
        try:
            trials.outcomes.append(_compiled(change, graph_of(run), configs[change], assumed))
        except Error as error:
            trials.failed[change] = str(error)
    return trials


def _compiled(change: str, graph: Graph, config: Config, assumed: Assumptions) -> Outcome:
    plan, layers = plan_for(graph, config), list[Layer]()
    for step in plan.steps:
        layers += (
            step.timed(sim.timing(step.program), "sim")
            if isinstance(step, Segment)
            else step.layers
        )
    return Outcome(change, config, layers, costs_of(plan, config, assumed))


def _cycles_on(config: Config, programs: Sequence[Program]) -> int:
    return sum(sim.timing(dataclasses.replace(each, config=config)).cycles for each in programs)


def _of_speed(config: Config) -> dict[str, dict[str, Any]]:
    """The changes under which the same instructions still run."""
    changes = {
        _WIDER_BUS: {"bus_bytes": 2 * config.bus_bytes},
        "halving READ_LATENCY": {"read_latency": config.read_latency // 2},
        "doubling READS_IN_FLIGHT": {"reads_in_flight": 2 * config.reads_in_flight},
        "halving WRITE_LATENCY": {"write_latency": config.write_latency // 2},
        "doubling the queues (LOG_QUEUE_DEPTH)": {"queue_depth": 2 * config.queue_depth},
    }
    if config.has(Extension.NESTS) and config.row_cycles > 1:
        more_lanes = {"vector_lanes": 2 * config.vector_lanes}
        changes["doubling the vector lanes (LOG_VECTOR_LANES)"] = more_lanes
    return changes


def _of_shape(config: Config) -> dict[str, dict[str, Any]]:
    """The changes that need other instructions."""
    changes: dict[str, dict[str, Any]] = {}
    if buffers := _larger_buffers(config):
        changes["larger buffers"] = buffers
    if not config.has(Extension.WIDE_STORE):
        with_it = config.extensions | {Extension.WIDE_STORE}
        changes["adding the wide_store extension"] = {"extensions": with_it}
    if config.custom:  # Their authors' strategies may know only one array.
        return changes
    changes["doubling the array's side (LOG_BLOCK)"] = {"block": 2 * config.block}
    if not config.extensions >= (second := PRESETS["gen2"]).extensions:
        port = {key: getattr(config, key) for key in _PORT}
        changes["the second generation (gen2)"] = vars(second) | port
    return changes


def _larger_buffers(config: Config) -> dict[str, int]:
    """Twice the bytes for as many as the instructions can then address."""
    sizes: dict[str, int] = {}
    for key in ("act_bytes", "acc_bytes", "inp_bytes", "wgt_bytes"):
        more: dict[str, Any] = sizes | {key: 2 * getattr(config, key)}
        with contextlib.suppress(ConfigError):
            sizes = more if dataclasses.replace(config, **more) != config else sizes
    return sizes


def _legal(
    config: Config, changes: Mapping[str, Mapping[str, Any]]
) -> Iterator[tuple[str, Config]]:
    for description, change in changes.items():
        with contextlib.suppress(ConfigError):  # The knob is at its limit.
            yield description, dataclasses.replace(config, **change)
