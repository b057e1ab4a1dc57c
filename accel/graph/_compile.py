"""Compiling a graph for a device, and loading a compiled model."""

import contextlib
import warnings
from collections.abc import Sequence
from typing import NamedTuple

from accel import runtime
from accel import target as targets
from accel.errors import UnsupportedError, UpstreamWarning
from accel.graph import passes, stored
from accel.graph._model import Model, graph_of, plan_of
from accel.graph._regrouping import Regrouping
from accel.graph._source import imported, open_importer
from accel.graph._tuning import Network, retuned
from accel.graph.ir import Graph
from accel.graph.plan import (
    Chooser,
    Compute,
    Kernels,
    Placed,
    Plan,
    Units,
    kernels_of,
    link,
    place,
    planned,
)
from accel.target import Target
from accel.tune import Dispatch
from accel.tune.internal import Log, contexts, known, searching, tuner
from accel_plumbing import FilePath
from isa import Config
from isa.internal import Order, upstream, upstream_hazards


class Alone(NamedTuple):
    """Every kernel runs by itself on the device, by `strategy` if that is named.

    The last one leaves its result as the `reader` of it would like, if there is one.
    """

    strategy: str | None = None
    reader: Graph | None = None

    def placed(self, kernels: Kernels, target: Target) -> list[Placed]:
        chooser, (*others, last), layout = Chooser(), kernels.kernels, None
        if self.reader:
            [reader] = kernels_for(self.reader, target.config).kernels
            with contextlib.suppress(UnsupportedError):
                feeds = dict(chooser.on(reader, target).feeds)
                layout = feeds[reader.operand("data")].reshaped(last.result.type)
        return [
            *(chooser.on(kernel, target, name=self.strategy) for kernel in others),
            chooser.on(last, target, layout, self.strategy),
        ]


def compile(
    model: FilePath,
    device: str | runtime.Device = "sim",
    config: Config | FilePath | None = None,
    *,
    shapes: Sequence[Sequence[int]] = (),
    log: FilePath | None = None,
) -> Model:
    """Compile an ONNX or TFLite file. What the accelerator cannot do runs on the CPU.

    Symbolic axes get their sizes from `shapes`, which has one for each input. Without it, a
    symbolic first axis becomes 1. Schedules come from the tuning `log`, or else from the current
    `tune.Dispatch`.
    """
    return compile_graph(imported(open_importer(model), shapes), device, config, log=log)


def compile_graph(
    graph: Graph,
    device: str | runtime.Device = "sim",
    config: Config | FilePath | None = None,
    *,
    alone: Alone | None = None,
    log: FilePath | None = None,
) -> Model:
    return _compile(graph, runtime.device(device), config, contexts(log), alone)


def load(
    path: FilePath,
    device: str | runtime.Device | None = None,
    config: Config | FilePath | None = None,
    *,
    log: FilePath | None = None,
) -> Model:
    """Read a saved model. For another config or kind of device, or a `log`, it is compiled again.

    It keeps the schedules that it was tuned to, wherever they apply and `log` has none better.
    """
    found, nested = stored.read(path), contexts(log)
    where, hardware = runtime.device(device or found.device), Config.load(config or found.config)
    own = Log(path, found.log)
    if nested or not found.compiled or where.target != "vta" or hardware != found.config:
        return _compile(found.graph, where, hardware, nested, own=own)
    where.require()
    (steps, inputs, outputs), chooser = found.compiled, Chooser()
    units = [_on_host(u, chooser, own) if isinstance(u, stored.OnHost) else u for u in steps]
    model = Model(found.graph, Units(units, inputs, outputs), where, hardware, found.log)
    _warn_of_geometry(model)
    _warn_of_instructions(model, path)
    return model


def kernels_for(graph: Graph, config: Config | None = None) -> Kernels:
    """What there is to place, once the graph has been through the passes for `config`."""
    return kernels_of(passes.lowered(graph, config))


def plan_for(graph: Graph, config: Config) -> Plan:
    """The plan on the accelerator, with default schedules. No kernel of the host's is built."""
    return tuned_plan(graph, config, Log())[0]


def tuned_plan(graph: Graph, config: Config, log: Log) -> tuple[Plan, bool]:
    """As `plan_for`, with the schedules of a `log`. It also says whether that has any."""
    kernels = kernels_for(graph, config)
    layers, records = Regrouping(kernels, targets.create("vta", config)).placed(log)
    outputs = kernels.outputs.values()
    layers, schedules = retuned(layers, outputs, log) if any(log) else (layers, b"")
    return planned(link(layers, outputs), kernels.inputs, kernels.outputs), bool(
        records + schedules
    )


def spared_by_gen2(model: Model) -> int:
    """How many fewer kernels the host would run for the model, apart from changes of layout."""
    newest = Config.load("gen2")
    if model.device.target != "vta" or model.config.extensions >= newest.extensions:
        return 0
    layers = place(kernels_for(graph_of(model), newest), targets.create("vta", newest))
    now = sum(isinstance(step, Compute) for step in plan_of(model).steps)
    return max(now - sum(placed.target.kind != "vta" for placed in layers), 0)


def needs_quantizing(model: Model) -> bool:
    """Whether the accelerator has nothing to do, because the model's products are of floats."""
    kernels = (step.placed.kernel for step in plan_of(model).steps if isinstance(step, Compute))
    has_floats = any(kernel.macs and kernel.operands[0].type.is_float for kernel in kernels)
    return model.device.target == "vta" and not model.programs and has_floats


def _compile(
    graph: Graph,
    where: runtime.Device,
    config: Config | FilePath | None,
    nested: Sequence[Dispatch],
    alone: Alone | None = None,
    own: Log | None = None,
) -> Model:
    where.require()
    target = targets.create(where.target, Config.load(config or Config.current()))
    kernels = kernels_for(graph, target.config)
    outputs, log, chains = kernels.outputs.values(), own or Log(), Regrouping(kernels, target)
    dispatch = tuner(nested)
    if dispatch and alone is None and chains.missing(known(nested)):
        with searching(dispatch) as search:
            chains.tune(search)
    log.include(known(nested))
    layers, records = (alone.placed(kernels, target), b"") if alone else chains.placed(log)
    if dispatch and (network := Network(layers, outputs)).missing(target, known(nested)):
        with searching(dispatch) as search:
            network.tune(target, search)
        log.include(known(nested))
    if any(log):
        layers, schedules = retuned(layers, outputs, log, alone.strategy if alone else None)
        records += schedules
    units = Units(link(layers, outputs), kernels.inputs, kernels.outputs)
    model = Model(graph, units, where, target.config, records)
    _warn_of_geometry(model)
    return model


def _on_host(unit: stored.OnHost, chooser: Chooser, log: Log) -> Placed:
    placed = chooser.on_host(unit.kernel, unit.reason)
    return retuned([placed], [placed.kernel.result], log)[0][0] if any(log) else placed


def _warn_of_geometry(model: Model) -> None:
    if model.programs and upstream.is_upstream(model.config):
        for gap in upstream.geometry_gaps(model.config):
            warnings.warn(gap, UpstreamWarning, stacklevel=4)


def _warn_of_instructions(model: Model, path: FilePath) -> None:
    """The first release compiled without regard to what upstream's designs disagree on."""
    programs = model.programs if upstream.is_upstream(model.config) else []
    # Its Programs also begin at address 0, which tells them from later ones at little cost.
    old = (
        p for p in programs if min(t.address for t in p.tensors.values()) < upstream.FIRST_ADDRESS
    )
    if hazard := next((each for program in old for each in upstream_hazards(Order(program))), None):
        warnings.warn(
            f"{path} keeps its Programs, which are not for upstream's hardware: {hazard.message}. "
            "Compile the model again from its source for that",
            UpstreamWarning,
            stacklevel=3,
        )
