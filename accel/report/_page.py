"""Gathering a run's figures, and filling the page with them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import jinja2

import isa
import sim
from accel.graph import Accuracy, Layer, Run, graph_of
from accel.graph.plan import utilization
from accel.report._activity import Activity, activities
from accel.report._advice import advice
from accel.report._timeline import timeline
from accel.report._what_if import Outcomes, recompiled, retimed
from accel_plumbing import FilePath, write_atomically

MAX_INSTRUCTIONS = 1_000_000


def save_report(
    subject: Run | isa.Program, path: FilePath, title: str = "", *, accuracy: Accuracy | None = None
) -> None:
    """Write one HTML page, which needs no network, about a model's run or a Program.

    With the `accuracy` that `accel.compare` gives, it has each layer's error too.
    """
    is_program = isinstance(subject, isa.Program)
    programs = _timed_programs(subject)
    count = sum(len(program.insns) for program in programs)
    if count > MAX_INSTRUCTIONS:
        raise isa.Error(f"a report shows at most {MAX_INSTRUCTIONS:,} instructions, not {count:,}")

    found: dict[str, Activity] = {}
    cycles = 0
    for program in programs:
        found |= activities(program, cycles)
        cycles += sim.timing(program).cycles
    config = subject.config
    outcomes = retimed(programs, config)
    if isinstance(subject, isa.Program):
        layers = [Layer(n, "", "sim", each.issued_macs, each.cycles) for n, each in found.items()]
    else:
        layers = subject.layers
        outcomes |= recompiled(graph_of(subject), config) if programs else {}
    rows = [_row(layer, found.get(layer.name), outcomes, config) for layer in layers]
    totals = {
        "cycles": cycles,
        "macs": sum(layer.macs for layer in layers),
        "utilization": utilization(layers, config),
        "instructions": count,
        "read": sum(each.read for each in found.values()),
        "written": sum(each.written for each in found.values()),
    }
    roofs: dict[str, float] = {f"int{config.inp_width}": config.macs_per_cycle}
    if any(map(_uses_bit_planes, programs)):
        roofs["1 × 1 bit"] = config.batch * config.block * config.plane_bits
    roofs |= {each.name: each.macs / each.cycles for each in config.custom if each.macs}
    data = {"cycles": cycles, "layers": rows, "bus": config.bus_bytes, "roofs": roofs}
    page = _template().render(
        title=title or ("Program" if is_program else "Model"),
        is_program=is_program,
        config=config,
        totals=totals,
        rows=rows,
        errors=accuracy.layers if accuracy else {},
        modules=_modules(programs, cycles),
        data=data | timeline(programs),
    )
    with write_atomically(path) as file:
        file.write(page.encode(errors="replace"))


def _uses_bit_planes(program: isa.Program) -> bool:
    insns = program.columns
    return isa.Opcode.BITSERIAL in insns["opcode"] or 1 in insns.get("bitserial", ())


def _timed_programs(subject: Run | isa.Program) -> list[isa.Program]:
    """None, if a model ran on a device that counts no cycles."""
    if isinstance(subject, isa.Program):
        return [subject]
    return subject.programs if subject.cycles else []


def _row(
    layer: Layer, activity: Activity | None, outcomes: Outcomes, config: isa.Config
) -> dict[str, Any]:
    return vars(layer) | {
        "name": layer.name or "program",
        "utilization": utilization([layer], config),
        "turns": activity.turns if activity else [],
        "read": activity.read if activity else 0,
        "written": activity.written if activity else 0,
        "spent": activity.spent if activity else {},
        "advice": advice(layer, activity, outcomes),
    }


def _modules(programs: Sequence[isa.Program], cycles: int) -> dict[str, dict[str, int]]:
    """Each module's cycles: busy, stalled by cause, and idle."""
    table = {}
    for module in isa.Module if programs else ():
        own: Counter[str] = Counter()
        for timing in map(sim.timing, programs):
            own.update(busy=timing.busy[module], **timing.stalls[module])
        table[module.name.lower()] = {**own, "idle": cycles - own.total()}
    return table


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html.j2")
