"""Gathering a run's figures, and filling the page with them."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import isa
import sim
from accel.errors import DeviceError
from accel.graph import Accuracy, Assumptions, Layer, Run, costs_of, graph_of, plan_of
from accel.graph.costs import EnergyTable, Host
from accel.graph.plan import utilization
from accel.report._activity import Activity, activities
from accel.report._advice import Advisor
from accel.report._kinds import by_kind, host_seconds
from accel.report._roofline import peaks, roofline
from accel.report._rows import Row, kinds_of, rows_of
from accel.report._templates import template
from accel.report._timeline import timeline
from accel.report._what_if import NEGLIGIBLE, Outcome, Trials, recompiled, retimed
from accel_plumbing import FilePath, write_atomically
from sim.internal import ARRAY_STEPS

MAX_INSTRUCTIONS = 1_000_000


def save_report(
    subject: Run | isa.Program,
    path: FilePath,
    title: str = "",
    *,
    accuracy: Accuracy | None = None,
    clock: str | float | None = None,
    host: Host | FilePath | None = None,
    energy: EnergyTable | FilePath | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    """Write one HTML page, which needs no network, about a model's run or a Program.

    With the `accuracy` that `accel.compare` gives, it has each layer's error too. A model's
    latency and energy are estimated from `clock`, `host` and `energy`, as in `Model.costs`.
    It is compiled again for several changes of hardware, and `progress` is called before each.
    """
    is_program, config = isinstance(subject, isa.Program), subject.config
    programs, assumed = _timed_programs(subject), Assumptions.of(clock, host, energy)
    count = sum(len(program.insns) for program in programs)
    if count > MAX_INSTRUCTIONS:
        raise isa.Error(f"a report shows at most {MAX_INSTRUCTIONS:,} instructions, not {count:,}")

    found: dict[str, Activity] = {}
    cycles = 0
    for program in programs:
        found |= activities(program, cycles)
        cycles += sim.timing(program).cycles
    if isinstance(subject, isa.Program):
        layers = [Layer(n, "", "sim", each.issued_macs, each.cycles) for n, each in found.items()]
        trials, rows = retimed(subject), rows_of(layers, found, {})
    else:
        layers, trials = subject.layers, _trials(subject, assumed, progress)
        kinds = kinds_of(graph_of(subject), config)
        rows = rows_of(layers, found, kinds, trials.now.costs)
    advice = list(map(Advisor(trials, is_program), rows))
    steps = sum(own[kind].sum() for own in map(sim.activity, programs) for kind in ARRAY_STEPS)
    totals = {
        "cycles": cycles,
        "macs": sum(layer.macs for layer in layers),
        "utilization": utilization(layers, config),
        "array_busy": int(steps) / (cycles or 1),
        "instructions": count,
        "read": sum(each.read for each in found.values()),
        "written": sum(each.written for each in found.values()),
    }
    timed = [_for_timeline(row, advice[row.number - 1]) for row in rows if row.layer.cycles]
    page = template(__package__, "report.html.j2").render(
        title=title or ("Program" if is_program else "Model"),
        is_program=is_program,
        config=config,
        totals=totals,
        rows=rows,
        advice=advice,
        accuracy=accuracy,
        utilization=lambda rows: utilization([row.layer for row in rows], config),
        kinds=[] if is_program else by_kind(rows),
        trials=trials,
        negligible=NEGLIGIBLE,
        costs=trials.now.costs,
        assumed=assumed,
        host_seconds=host_seconds(rows),
        roofline=roofline(rows, peaks(programs, config), config.bus_bytes),
        modules=_modules(programs, cycles),
        data={"cycles": cycles, "layers": timed, "bus": config.bus_bytes} | timeline(programs),
    )
    with write_atomically(path) as file:
        file.write(page.encode(errors="replace"))


def _trials(run: Run, assumed: Assumptions, progress: Callable[[int, int], None]) -> Trials:
    try:
        costs = costs_of(plan_of(run), run.config, assumed)
    except DeviceError:  # A GPU has no estimates.
        costs = None
    now = Outcome("", run.config, run.layers, costs)
    return recompiled(run, now, assumed, progress) if run.cycles else Trials(now)


def _timed_programs(subject: Run | isa.Program) -> list[isa.Program]:
    """None, if a model ran on a device that counts no cycles."""
    if isinstance(subject, isa.Program):
        return [subject]
    return subject.programs if subject.cycles else []


def _for_timeline(row: Row, advice: str) -> dict[str, Any]:
    names = {key: getattr(row, key) for key in ("id", "number", "name", "short", "bound")}
    turns = row.activity.turns if row.activity else []
    return names | {"cycles": row.layer.cycles, "turns": turns, "advice": advice}


def _modules(programs: Sequence[isa.Program], cycles: int) -> dict[str, dict[str, int]]:
    """Each module's cycles: busy, stalled by cause, and idle."""
    table = {}
    for module in isa.Module if programs else ():
        own: Counter[str] = Counter()
        for timing in map(sim.timing, programs):
            own.update(busy=timing.busy[module], **timing.stalls[module])
        table[module.name.lower()] = {**own, "idle": cycles - own.total()}
    return table
