"""`accel quantize`."""

from pathlib import Path
from typing import Annotated

import typer

from accel.cli import _models
from accel.cli._common import ConfigOption, JsonOption, print_json
from accel.cli._models import (
    SAMPLES_HELP,
    MeanOption,
    ResizeOption,
    ScaleOption,
    ShapeOption,
    StdOption,
    parse_shapes,
    print_deviations,
    samples_for,
)
from accel.cli._programs import protect


def quantize(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A float ONNX model.")],
    calibration: Annotated[list[Path], typer.Option(metavar="FILE", help=SAMPLES_HELP)],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT.onnx", help="The file to write.")
    ],
    config: ConfigOption = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="How ranges are chosen: minmax, percentile or mse.")
    ] = "minmax",
    keep_float: Annotated[
        list[str] | None,
        typer.Option(metavar="NODE", help="Leave this in float: a name, a pattern or an operator."),
    ] = None,
    weight_bits: Annotated[int, typer.Option(metavar="8|4", help="The bits of a weight.")] = 8,
    group_size: Annotated[
        int, typer.Option(min=0, metavar="N", help="Give a matrix a scale for every N inputs.")
    ] = 0,
    smoothing: Annotated[
        float | None,
        typer.Option(metavar="0..1", help="Its strength. By default the best for each tensor."),
    ] = None,
    shapes: ShapeOption = None,
    resize: ResizeOption = None,
    scale: ScaleOption = None,
    mean: MeanOption = None,
    std: StdOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a float model one of integers, and show how much accuracy that costs."""
    from accel import graph
    from accel.samples import Preparation

    for source in (model, config, *calibration):
        protect(source, output)
    how, sizes = Preparation(resize, scale, mean, std), parse_shapes(model, shapes)
    accuracy = graph.quantize(
        model,
        *samples_for(graph.open_importer(model), calibration, how, sizes).arrays,
        output=output,
        config=config,
        method=method,
        keep_float=keep_float or (),
        weight_bits=weight_bits,
        group_size=group_size,
        smoothing=smoothing,
    )
    if as_json:
        print_json({"output": str(output), **_models.as_json(accuracy)})
    else:
        print(f"wrote {output}")
        print_deviations(_models.as_json(accuracy))
