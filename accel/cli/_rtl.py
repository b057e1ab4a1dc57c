"""`accel rtl`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from accel.cli._common import (
    FOUND_FAULT,
    ConfigOption,
    JsonOption,
    print_json,
    print_table,
    progress_bar,
)
from accel.cli._programs import protect, read_program

if TYPE_CHECKING:
    from sim.rtl import Routed

_SIMULATOR_OF_DEVICE = {"rtl": "verilator", "vpi": "cocotb"}
_ECP5_CELLS = {
    "luts": "LUT4s",
    "flip_flops": "flip-flops",
    "dsps": "multipliers",
    "block_rams": "block RAMs",
}
_MODULES_SHOWN = 8


def rtl(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Write the project here.")
    ] = None,
    path: Annotated[
        Path | None,
        typer.Option("--program", metavar="P", help="What the testbench runs; else a random one."),
    ] = None,
    synth: Annotated[
        bool, typer.Option("--synth", help="Count LUTs, flip-flops, DSPs and RAMs with Yosys.")
    ] = False,
    route: Annotated[
        str | None,
        typer.Option(metavar="ecp5", help="Place and route the core; it takes minutes."),
    ] = None,
    seed: Annotated[
        int, typer.Option(metavar="N", min=1, max=2**31 - 1, help="For --route: another placement.")
    ] = 1,
    prove: Annotated[
        bool, typer.Option("--prove", help="Prove the counters, queues and buses with Yosys.")
    ] = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Run the program in lock-step with the simulator.")
    ] = False,
    device: Annotated[
        str, typer.Option(metavar="rtl|vpi", help="For --compare: Verilator, or cocotb on Icarus.")
    ] = "rtl",
    vcd: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For --compare: save the waveforms.")
    ] = None,
    rtl_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use this edited copy of the core.")
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(
            "--name",
            metavar="NAME",
            help="For -o: put it before each module and macro, so that cores can share a design.",
        ),
    ] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the core as a Verilog project, check it, synthesise it, or place and route it."""
    import isa
    import sim.rtl
    from sim.rtl.internal import require_routable

    if output is None and route is None and not (synth or compare or prove):
        raise isa.Error("say what to do: -o DIR, --compare, --prove, --synth or --route ecp5")
    if device not in _SIMULATOR_OF_DEVICE:
        raise isa.Error(f"the Verilog runs on the devices rtl and vpi, and not on {device!r}")
    if vcd is not None and not compare:
        raise isa.Error("--vcd saves the waveforms of --compare")
    if name is not None and output is None:
        raise isa.Error("--name names the core that -o DIR writes")
    if path is None:
        program = isa.random_program(config or "default", seed=0)
    else:
        program = read_program(path, config)
    for source in (path, config):
        protect(source, vcd)
    if hazards := isa.check(program):
        raise isa.ProgramError(f"{path} has no one right result to test for:\n{hazards[0]}")
    if route is not None:
        require_routable(program.config, route)

    say = (lambda _: None) if as_json else print
    report: dict[str, Any] = {"ok": True}
    if output is not None:
        sim.rtl.export(program, output, rtl_dir=rtl_dir, name=name)
        report["project"] = str(output)
        say(f"wrote {output}; `make` there runs its testbench")
    if compare:
        simulator = _SIMULATOR_OF_DEVICE[device]
        found = sim.rtl.compare(program, simulator=simulator, vcd=vcd, rtl_dir=rtl_dir)
        cycles = sim.timing(program).cycles
        report |= {"ok": not found, "cycles": cycles}
        report["divergence"] = found and dataclasses.asdict(found)
        say(found or f"ok: {len(program.insns):,} instructions and {cycles:,} cycles agree")
    if prove:
        verdicts = sim.rtl.prove(program.config, rtl_dir=rtl_dir)
        report |= {"ok": report["ok"] and set(verdicts.values()) == {"proved"}, "proofs": verdicts}
        if not as_json:
            print_table(["module", "proof"], verdicts.items(), text_columns=2)
    if synth:
        used = sim.rtl.synthesize(program.config, rtl_dir=rtl_dir)
        report["resources"] = dataclasses.asdict(used)
        if not as_json:
            headers = ["LUTs", "flip-flops", "DSPs", "block RAMs", "latches"]
            print_table(headers, [dataclasses.astuple(used)], text_columns=0)
    if route is not None:
        logs = output and output / "route"
        with progress_bar() as show:
            routed = sim.rtl.route(
                program.config, route, rtl_dir=rtl_dir, logs=logs, seed=seed, progress=show
            )
        # With both, `resources` keeps the meaning that it has always had beside --synth.
        facts = dataclasses.asdict(routed)
        report = facts | report | ({"routed_resources": facts["resources"]} if synth else {})
        if not as_json:
            print_routed(routed)
    if as_json:
        print_json(report)
    if not report["ok"]:
        raise typer.Exit(FOUND_FAULT)


def print_routed(routed: "Routed") -> None:
    print(f"{routed.fmax_mhz:.1f} MHz on an {routed.part}\n")
    counts = [
        (n, routed.resources[kind], routed.available[kind]) for kind, n in _ECP5_CELLS.items()
    ]
    print_table(["cells", "used", "of"], counts)
    print()
    path = [(stretch.module, f"{stretch.ns:.2f}") for stretch in routed.critical_path]
    print_table(["the critical path runs through", "ns"], path)
    print()
    slowest = [(module, f"{ns:.2f}") for module, ns in routed.slowest_by_module.items()]
    print_table(["the slowest paths end in", "ns"], slowest[:_MODULES_SHOWN])
