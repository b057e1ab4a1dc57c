"""`accel run`."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from accel.cli import _models
from accel.cli._common import (
    FOUND_FAULT,
    ConfigOption,
    JsonOption,
    LogOption,
    print_json,
    print_table,
    progress_bar,
    shortened,
)
from accel.cli._costs import ClockOption, EnergyOption, HostOption, print_estimates
from accel.cli._devices import RtlDirOption, VcdOption, chosen_device
from accel.cli._programs import protect
from accel.cli._views import ReportOption, TraceOption, save_views
from accel.registry import GPUS

if TYPE_CHECKING:
    from accel.graph import Costs, Run
    from accel.samples import Evaluation, Samples


def run(
    model: _models.ModelArgument,
    files: _models.SamplesOption,
    output: _models.OutputsOption = None,
    limit: _models.LimitOption = None,
    check: Annotated[
        bool,
        typer.Option("--check", help="Compare with the CPU, and show how often layers saturate."),
    ] = False,
    against: Annotated[
        Path | None,
        typer.Option(metavar="FLOAT.onnx", help="Show each layer's error against this model."),
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="See `accel devices`. By default sim, or a compiled model's own."
        ),
    ] = None,
    config: ConfigOption = None,
    log: LogOption = None,
    clock: ClockOption = None,
    host: HostOption = None,
    energy: EnergyOption = None,
    resize: _models.ResizeOption = None,
    scale: _models.ScaleOption = None,
    mean: _models.MeanOption = None,
    std: _models.StdOption = None,
    vcd: VcdOption = None,
    rtl_dir: RtlDirOption = None,
    page: ReportOption = None,
    trace: TraceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compile a model, run each sample, and show each layer's cycles, latency and energy."""
    from accel.errors import DeviceError
    from accel.graph import Assumptions, costs_of, needs_quantizing, plan_of, spared_by_gen2
    from accel.samples import Preparation, evaluate
    from accel_plumbing import write_arrays

    for source in (model, config, log, against, host, energy, *files):
        protect(source, output, vcd, page, trace)
    how, assumed = Preparation(resize, scale, mean, std), Assumptions.of(clock, host, energy)
    place = chosen_device(device or "sim", vcd, rtl_dir) if device or vcd or rtl_dir else None
    compiled, samples = _models.open_with_samples(model, files, how, place, config, log)
    if trace and not compiled.programs:
        raise DeviceError("--trace shows the accelerator's instructions, and no layer runs there")
    with progress_bar() as show:
        progress = functools.partial(show, "samples")
        result = evaluate(compiled, samples, limit, check, progress, against, in_turn=bool(vcd))
    accuracy, costs = result.accuracy, None
    with contextlib.suppress(DeviceError):  # Nothing describes a GPU, or a plug-in's device.
        costs = costs_of(plan_of(compiled), compiled.config, assumed)
    if output:
        write_arrays(output, result.outputs)
    basis = {"clock": assumed.clock_hz, "host": assumed.host, "energy": assumed.energy}
    save_views(result.first, model, page, trace, accuracy=accuracy, **basis)

    summary = _summary(result, samples) | (
        {"against": _models.as_json(accuracy)} if accuracy else {}
    )
    if as_json:
        _print_json(result.first, costs, summary | {"assumed": costs and assumed.to_dict()})
    else:
        _print_text(result.first, costs, summary)
        if costs:
            print_estimates(costs, assumed)
    if not as_json and needs_quantizing(compiled):
        print("The accelerator takes only integers. `accel quantize` converts a model to them.")
    elif not as_json and (spared := spared_by_gen2(compiled)):
        print(
            f"With --config gen2, the host would run {spared:,} kernel{'s' * (spared > 1)} fewer."
        )
    if result.check and result.check.mismatch:
        raise typer.Exit(FOUND_FAULT)


def _summary(result: Evaluation, samples: Samples) -> dict[str, Any]:
    summary: dict[str, Any] = {"samples": result.count}
    if result.top1 is not None:
        summary["top1"] = result.top1
    if samples.pictures and result.classes is not None:
        names = map(str, samples.pictures)
        summary["classes"] = dict(zip(names, result.classes.tolist(), strict=False))
    if check := result.check:
        mismatch = check.mismatch
        summary |= {"ok": not mismatch, "mismatch": mismatch, "saturated": check.saturated()}
    return summary


def _print_json(result: Run, costs: Costs | None, summary: dict[str, Any]) -> None:
    layers = [
        {**dataclasses.asdict(layer), "utilization": result.utilization_of(layer)}
        for layer in result.layers
    ]
    for row, own in zip(layers, costs.layers if costs else (), strict=False):
        row |= own.to_dict()
    for row in layers if "against" in summary else ():
        row["error"] = summary["against"]["layers"].get(row["name"])
    totals: dict[str, Any] = {
        "cycles": result.cycles,
        "macs": result.macs,
        "utilization": result.utilization,
    }
    totals |= costs.to_dict() if costs else {"array_busy": 0.0, "latency": None, "energy": None}
    split = {"programs": len(result.programs), "host": dataclasses.asdict(result.host)}
    print_json({**totals, **split, **summary, "layers": layers})


def _print_text(result: Run, costs: Costs | None, summary: dict[str, Any]) -> None:
    def percent(share: float) -> str:
        return f"{share:.1%}" if share else ""

    headers = ["layer", "op", "device", "how or why", "MACs", "cycles", "utilisation"]
    rows: list[list[object]] = [
        [
            shortened(layer.name),
            shortened(layer.op),
            layer.device,
            layer.reason or layer.strategy,
            layer.macs or "",
            layer.cycles or "",
            percent(result.utilization_of(layer)),
        ]
        for layer in result.layers
    ]
    if "saturated" in summary:
        headers.append("saturated")
        for row, layer in zip(rows, result.layers, strict=True):
            row.append(percent(summary["saturated"].get(layer.name, 0)))
    if "against" in summary:
        headers.append("error")
        for row, layer in zip(rows, result.layers, strict=True):
            error = summary["against"]["layers"].get(layer.name)
            row.append("" if error is None else f"{error:.1%}")
    total: list[object] = ["total", "", "", "", result.macs, result.cycles or ""]
    rows.append([*total, percent(result.utilization)] + [""] * (len(headers) - len(total) - 1))
    if costs:
        from accel.report import with_prefix

        headers += ["est. latency", "est. energy"]
        headers.insert(beside := headers.index("utilisation") + 1, "array busy")
        for row, own in zip(rows, [*costs.layers, costs], strict=True):
            seconds, joules = own.latency.total_s, own.energy.total_j
            row.insert(beside, percent(own.array_busy))
            row += [
                with_prefix(seconds, "s") * bool(seconds),
                with_prefix(joules, "J") * bool(joules),
            ]
    print_table(headers, rows, text_columns=4)

    count = summary["samples"]
    print(f"\nRan {count:,} sample{'s' * (count > 1)}. Cycles and MACs are for one pass.")
    for picture, number in summary.get("classes", {}).items():
        print(f"{picture}: class {number}")
    if "top1" in summary:
        print(f"top-1: {summary['top1']}/{count} ({summary['top1'] / count:.1%})")
    if "against" in summary:
        _models.print_deviations(summary["against"])
    if "ok" in summary:
        on_gpu = any(layer.device in GPUS for layer in result.layers)
        same = f"Identical to the CPU{', but for the rounding of floats' * on_gpu}."
        print(same if summary["ok"] else f"MISMATCH with the CPU in {summary['mismatch']}")
    if count := len(result.programs):
        host = result.host
        print(
            f"The accelerator runs {count:,} Program{'s' * (count > 1)}. The host runs "
            f"{host.kernels:,} kernel{'s' * (host.kernels != 1)} with {host.macs:,} MACs, and "
            f"{host.bytes:,} bytes cross between the two."
        )
