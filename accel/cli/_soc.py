"""`accel soc`."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from accel.cli import _models
from accel.cli._common import (
    FOUND_FAULT,
    JsonOption,
    LogOption,
    print_json,
    print_table,
    progress_bar,
    shortened,
)
from accel.cli._programs import protect
from accel.cli._rtl import print_routed

if TYPE_CHECKING:
    from accel.soc import Measured

_USUAL_CONFIG = "gen2_ecp5"

ConfigOption = Annotated[
    str | None,
    typer.Option("--config", metavar="PRESET|FILE", help=f"The core. By default {_USUAL_CONFIG}."),
]
BusOption = Annotated[
    int | None,
    typer.Option(metavar="32|64", help="The width of the core's memory port, if not the config's."),
]

soc = typer.Typer(
    help="Run a model on a RISC-V SoC that has the core, or build that SoC's bitstream.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@soc.command()
def run(
    model: _models.ModelArgument,
    files: _models.SamplesOption,
    output: _models.OutputsOption = None,
    limit: _models.LimitOption = None,
    bus_bits: BusOption = None,
    shared_bus: Annotated[
        bool, typer.Option("--shared-bus", help="Put that port on LiteX's own bus.")
    ] = False,
    port: Annotated[
        str | None,
        typer.Option(metavar="DEVICE", help="Run on the board at this serial port instead."),
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="cpu", help="Leave every layer to the processor.")
    ] = None,
    config: ConfigOption = None,
    log: LogOption = None,
    resize: _models.ResizeOption = None,
    scale: _models.ScaleOption = None,
    mean: _models.MeanOption = None,
    std: _models.StdOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build a model as firmware, run it under Verilator, and compare it with `accel run`."""
    import accel.soc
    from accel.graph import is_compiled
    from accel.samples import Preparation, evaluate
    from accel_plumbing import write_arrays

    for source in (model, config, log, *files):
        protect(source, output)
    how = Preparation(resize, scale, mean, std)
    config = config if is_compiled(model) else config or _USUAL_CONFIG
    compiled, samples = _models.open_with_samples(model, files, how, device, config, log)
    with progress_bar() as show:
        result = accel.soc.run(
            compiled,
            *samples.arrays,
            bus_bits=bus_bits,
            shared_bus=shared_bus,
            port=port,
            limit=limit,
            progress=show,
        )
    if output:
        write_arrays(output, result.outputs)
    mismatch = result.differs_from(evaluate(compiled, samples, limit).outputs)

    if as_json:
        facts = {k: v for k, v in vars(result).items() if k not in ("outputs", "config")}
        steps = list(map(dataclasses.asdict, result.steps))
        print_json({"ok": not mismatch, "mismatch": mismatch, **facts, "steps": steps})
    else:
        _print_cycles(result)
        print(
            f"MISMATCH with accel run in {mismatch}" if mismatch else "Same outputs as accel run."
        )
    if mismatch:
        raise typer.Exit(FOUND_FAULT)


def _print_cycles(result: Measured) -> None:
    steps = [(shortened(step.name), step.place, step.cycles) for step in result.steps]
    print_table(["step", "runs on", "cycles"], steps, text_columns=2)
    print()
    totals = {
        "host": result.host_cycles,
        "accelerator, with its driver": result.accelerator_cycles,
        "total": result.host_cycles + result.accelerator_cycles,
        "the core, by its own counter": result.core_cycles,
        "the core, by the contract": result.contract_cycles,
    }
    print_table(["one pass", "cycles"], totals.items())
    print(
        f"\nRan {result.samples:,} sample{'s' * (result.samples > 1)}, with a "
        f"{8 * result.config.bus_bytes}-bit memory port and {result.memory_bytes:,} bytes of RAM."
    )


@soc.command()
def bitstream(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")
    ],
    config: ConfigOption = None,
    bus_bits: BusOption = None,
    clock_mhz: Annotated[float, typer.Option(metavar="N", help="The SoC's clock.")] = 50,
    seed: Annotated[
        int, typer.Option(metavar="N", min=1, max=2**31 - 1, help="Another placement.")
    ] = 1,
    as_json: JsonOption = False,
) -> None:
    """Place and route the SoC for a ULX3S with an ECP5-85F; it takes half an hour."""
    from accel.soc import build_bitstream

    with progress_bar() as show:
        routed = build_bitstream(
            config or _USUAL_CONFIG,
            output,
            bus_bits=bus_bits,
            clock_mhz=clock_mhz,
            seed=seed,
            progress=show,
        )
    if as_json:
        facts = dataclasses.asdict(routed)
        print_json({"bitstream": str(output / "soc.bit"), "clock_mhz": clock_mhz, **facts})
    else:
        print_routed(routed)
        print(f"\nwrote {output / 'soc.bit'}, which runs at {clock_mhz:g} MHz")
