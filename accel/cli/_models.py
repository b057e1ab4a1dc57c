"""The MODEL argument, a model's file or a compiled one, and the options that prepare pictures."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from accel.graph import Accuracy, Importer, Model
    from accel.runtime import Device
    from accel.samples import Preparation, Samples

ModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="An ONNX or TFLite file, or a compiled model.")
]
ShapeOption = Annotated[
    list[str] | None,
    typer.Option(
        "--shape",
        metavar="1x3xHxW",
        help="For each input in turn, if it has symbolic axes. The first is the batch.",
    ),
]
SAMPLES_HELP = (
    "Samples along the first axis: .npy, or .npz with `input` and perhaps `label`. "
    "Or pictures, or a folder of them."
)
SamplesOption = Annotated[list[Path], typer.Option("--input", metavar="FILE", help=SAMPLES_HELP)]
OutputsOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="OUT.npz", help="Save the outputs, by name."),
]
LimitOption = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Run only the first N samples.")
]
ResizeOption = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help="Scale a picture's shorter side to N before its centre is cut out."
    ),
]
ScaleOption = Annotated[
    float | None,
    typer.Option(metavar="X", help="Multiply pixels by X. By default 1/255 for floats, else 1."),
]
MeanOption = Annotated[
    str | None,
    typer.Option(metavar="R,G,B", help="Then subtract this. By default 128 for int8, else 0."),
]
StdOption = Annotated[str | None, typer.Option(metavar="R,G,B", help="Then divide by this.")]


def parse_shapes(model: Path, texts: Sequence[str] | None) -> list[list[int]]:
    from accel.graph import is_compiled
    from isa import Error

    if texts and is_compiled(model):
        raise Error(f"{model} is compiled, so its shapes are fixed; --shape needs the ONNX file")
    shapes = [re.split("[x×,]", text.lower()) for text in texts or []]
    if not all(size.strip().isdecimal() for sizes in shapes for size in sizes):
        raise Error("--shape takes sizes such as 1x3x224x224")
    return [list(map(int, sizes)) for sizes in shapes]


def samples_for(
    importer: Importer,
    files: Sequence[Path],
    how: Preparation,
    shapes: Sequence[Sequence[int]] = (),
) -> Samples:
    from accel.samples import read_samples

    return read_samples(files, list(importer.declared), lambda: importer.input_types(shapes), how)


def as_json(accuracy: Accuracy) -> dict[str, Any]:
    outputs = {name: each._asdict() for name, each in accuracy.outputs.items()}
    return {"outputs": outputs, "layers": accuracy.layers}


def print_deviations(accuracy: dict[str, Any]) -> None:
    for name, each in accuracy["outputs"].items():
        print(
            f"Against the float model, {name!r} has an error of {each['error']:.1%} and a cosine "
            f"of {each['cosine']:.4f}."
        )


def open_model(
    path: Path,
    device: Device | str | None,
    config: str | None,
    shapes: Sequence[Sequence[int]] = (),
    log: Path | None = None,
) -> Model:
    from accel import graph

    if graph.is_compiled(path):
        model = graph.load(path, device, config, log=log)
    else:
        model = graph.compile(path, device or "sim", config, shapes=shapes, log=log)
    return noting_use(model, log)


def open_with_samples(
    path: Path,
    files: Sequence[Path],
    how: Preparation,
    device: Device | str | None,
    config: str | None,
    log: Path | None,
    shapes: Sequence[Sequence[int]] = (),
) -> tuple[Model, Samples]:
    """Without `shapes`, symbolic axes get their sizes from the samples."""
    from accel.graph import compile_graph, imported, is_compiled, open_importer
    from accel.samples import read_samples

    if shapes or is_compiled(path):
        model = open_model(path, device, config, shapes, log)
        return model, read_samples(files, list(model.inputs), lambda: model.inputs, how)
    samples = samples_for(importer := open_importer(path), files, how)
    graph = imported(importer, samples.shapes, are_samples=True)
    return noting_use(compile_graph(graph, device or "sim", config, log=log), log), samples


def noting_use(model: Model, log: Path | None) -> Model:
    from accel.graph import model_log

    if log:
        note_unused(log, model_log(model))
    return model


def note_unused(log: Path, used: bytes | bool) -> None:
    if not used:
        print(f"note: {log} has no schedule for these layers, device and config", file=sys.stderr)
