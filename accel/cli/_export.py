"""`accel export`."""

from pathlib import Path
from typing import Annotated

import typer

from accel.cli import _models
from accel.cli._common import ConfigOption, JsonOption, LogOption, print_json


def export(
    model: _models.ModelArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")
    ],
    files: Annotated[
        list[Path] | None,
        typer.Option("--input", metavar="FILE", help=f"For `make test`. {_models.SAMPLES_HELP}"),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep only the first N samples.")
    ] = None,
    shape: _models.ShapeOption = None,
    device: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="cpu for no core. By default sim, or a compiled model's own."
        ),
    ] = None,
    config: ConfigOption = None,
    log: LogOption = None,
    resize: _models.ResizeOption = None,
    scale: _models.ScaleOption = None,
    mean: _models.MeanOption = None,
    std: _models.StdOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a model as a C project, for Verilator, bare metal or Linux."""
    import numpy as np

    from accel import graph
    from accel.samples import Preparation

    shapes, arrays = _models.parse_shapes(model, shape), []
    if files:
        how = Preparation(resize, scale, mean, std)
        compiled, samples = _models.open_with_samples(
            model, files, how, device, config, log, shapes
        )
        arrays = samples.arrays
        if limit:
            passes = compiled.split(*arrays)[: -(-limit // graph.batch_of(compiled))]
            arrays = [
                np.concatenate(list(map(np.atleast_1d, each))) for each in zip(*passes, strict=True)
            ]
    else:
        compiled = _models.open_model(model, device, config, shapes, log)
    arena = graph.export(compiled, output, *arrays)
    programs = len(compiled.programs)
    if as_json:
        print_json({"output": str(output), "programs": programs, "arena_bytes": arena})
    else:
        core = f"{programs:,} Program{'s' * (programs > 1)}" if programs else "no core"
        print(f"wrote {output}: {core}, and an arena of {arena:,} bytes. Run `make` there.")
