"""`accel explore`."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from accel.cli._common import (
    JsonOption,
    LogOption,
    SchedulerOption,
    print_json,
    print_table,
    progress_bar,
)
from accel.cli._costs import ClockOption, EnergyOption, HostOption
from accel.cli._models import ShapeOption, note_unused, parse_shapes

if TYPE_CHECKING:
    from accel.explore import Study


def explore(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="MODEL...", help="ONNX or TFLite files, or compiled models."),
    ],
    path: Annotated[Path, typer.Option("--space", metavar="FILE", help="The configs to try.")],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="For index.html, points.csv and configs/."
        ),
    ],
    part: Annotated[
        str | None, typer.Option(metavar="NAME", help="The FPGA, in place of the space's.")
    ] = None,
    config: Annotated[
        str | None, typer.Option(metavar="PRESET|FILE", help="The base, in place of the space's.")
    ] = None,
    rank: Annotated[
        str, typer.Option(metavar="NAME", help="Compare by cycles, latency or energy.")
    ] = "cycles",
    batch: Annotated[
        list[str] | None,
        typer.Option(metavar="1,4", help="Samples in a pass, in place of the space's `samples`."),
    ] = None,
    log: LogOption = None,
    clock: ClockOption = None,
    host: HostOption = None,
    energy: EnergyOption = None,
    shape: ShapeOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compile models for many configs, and find those that are worth building.

    The space is a TOML file. Its points are all combinations of the values in its lists:

    \b
      base = "default"  # optional: a preset or a JSON file, for all else
      part = "xc7z020"  # optional; or { luts = 53200, dsps = 220, brams = 140 }
      block = [16, 32]  # or as in a config file: LOG_BLOCK = [4, 5]
      acc_bytes = ["32 KiB", "64 KiB"]
      bitserial = [true, false]

    The keys are batch, block, inp_width, wgt_width, uop_bytes, inp_bytes, wgt_bytes, acc_bytes,
    qnt_depth, queue_depth, bus_bytes, read_latency, reads_in_flight, write_latency, max_burst,
    full_width_bursts, pipelined, act_bytes, table_depth, line_length and vector_lanes; any LOG_ key
    of a config file; each extension by its name; and whole sets of them, as in
    extensions = ["all", "none", ["requantize", "overwrite"]]. "all" is the six of `default`, and
    "gen2" adds the second generation's seven. `samples` lists the models' batch sizes.
    """
    from accel import explore as exploration
    from accel.graph import Assumptions
    from accel.tune.internal import Log, Workers, line_of
    from isa import Config, Error
    from isa.internal import unknown

    space = exploration.Space.load(path)
    if part is not None:
        space = dataclasses.replace(space, part=exploration.Part.named(part))
    if batch:
        words = [word.strip() for text in batch for word in text.split(",")]
        space = space.with_samples([int(w) if w.isdecimal() and len(w) < 20 else w for w in words])
    if rank.lower() not in list(exploration.Rank):
        raise unknown("rank", rank, exploration.Rank)
    lines = b"".join(map(line_of, Log.read(log))) if log else b""
    assumed = Assumptions.of(clock, host, energy)
    method = exploration.Method(exploration.Rank(rank.lower()), assumed, lines)
    if shape and len(paths) > 1:
        raise Error("--shape is for one model; `accel compile --shape` fixes each one's shapes")
    models = exploration.Models.read(paths, parse_shapes(paths[0], shape), space.samples)
    source = config or space.base
    base = Config.load(source or models.config or "default")
    if source and Path(source).resolve().parent == (output / "configs").resolve():
        raise Error(f"the base {source} would be lost; copy it, or write to another folder")
    exploration.check_folder(space, base, output)

    with Workers(scheduler) as workers, progress_bar() as show:
        progress = functools.partial(show, "points")
        study = exploration.explore(models, space, base, method, workers, progress)
    exploration.save(study, output, ", ".join(each.name for each in paths))
    if log:
        note_unused(log, any(point.figures and point.figures.tuned for point in study.points))
    if as_json:
        print_json(
            {
                "output": str(output),
                "part": space.part and {"name": space.part.name, **space.part.limits},
                "models": study.models,
                "rank": str(method.rank),
                "assumed": assumed.to_dict(),
                "front": [point.name for point in study.front],
                "points": [study.row(point) for point in study.points],
            }
        )
    else:
        _print_front(study)
        _print_others(study)
        files = (exploration.PAGE, exploration.TABLE, "configs")
        print("wrote {}, {} and {}/".format(*(output / name for name in files)))


def _print_front(study: Study) -> None:
    from accel.report import with_prefix

    if not study.front:
        return
    headers = ["cycles", "utilisation", "array busy", "DRAM KiB", "LUTs", "DSPs", "block RAMs"]
    headers += ["est. latency", "est. energy"]
    table = [
        [
            point.name,
            *study.settings(point),
            row["cycles"],
            f"{row['utilization']:.1%}",
            f"{row['array_busy']:.1%}",
            round((row["dram_read_bytes"] + row["dram_written_bytes"]) / 1024),
            row["luts"],
            row["dsps"],
            f"{row['block_rams']:,g}",
            with_prefix(row["estimated_latency_s"], "s"),
            with_prefix(row["estimated_energy_j"], "J"),
        ]
        for point in study.front
        for row in [study.row(point)]
    ]
    varied = study.space.varied
    print_table(["point", *varied, *headers], table, text_columns=1 + len(varied))
    each = " of each model, added up" * (len(study.models) > 1)
    per_sample = " for one sample" * bool(study.space.samples)
    print(
        f"\nFigures are for one pass{each}. Points are ranked by {study.method.rank}{per_sample}."
    )
    print(f"Estimates are for {study.method.assumed}.")
    left = {point.figures.host_work for point in study.front if point.figures}
    if len(left) == 1:
        [(macs, layers)] = left
        print(f"Each leaves {layers} layer(s) and {macs:,} MACs on the host.")


def _print_others(study: Study) -> None:
    from accel.explore import Status, reasons

    part, counts = study.space.part, Counter(point.status for point in study.points)
    meanings = {
        Status.FRONT: "on the front",
        Status.TOO_LARGE: f"too large for {part and part.name}",
        Status.MORE_ON_HOST: "with more on the host",
    }
    tally = (
        f"{counts[s]:,} {meanings.get(s, s)}" for s in Status if counts[s] or s is Status.FRONT
    )
    print(f"{len(study.points):,} point(s): {', '.join(tally)}")
    # Without a front, the reasons for that are what there is to learn.
    refused = [p for p in study.points if p.status is Status.NOT_BUILT or not study.front]
    for line in reasons(refused):
        print(line)
    if adjusted := list(filter(study.adjustments, study.points)):
        print(
            "To be legal, these differ from the base in more than the space says:",
            *reasons(adjusted, study.adjustments),
            sep="\n",
        )
