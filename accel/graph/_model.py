"""A compiled model."""

import functools
import math
import pickle
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

import isa
import sim
from accel import runtime
from accel import target as targets
from accel.errors import ModelError
from accel.graph import stored
from accel.graph._execute import Executor
from accel.graph._inputs import one_pass_test, split_passes
from accel.graph.costs import Assumptions, Costs, costs_of
from accel.graph.ir import Graph, length_of
from accel.graph.passes import lowered
from accel.graph.plan import (
    CHAINED,
    Grouping,
    HostWork,
    Layer,
    Placed,
    Plan,
    Units,
    kernels_of,
    link,
    place,
    planned,
    utilization,
)
from accel_plumbing import FilePath
from sim.internal import ARRAY_STEPS


@dataclass(frozen=True, eq=False)
class Run:
    """One pass through a model: its outputs by name, what ran where, and on what hardware."""

    outputs: dict[str, np.ndarray]
    layers: list[Layer]
    programs: list[isa.Program]
    config: isa.Config
    _model: "Model" = field(repr=False)
    _inputs: Sequence[np.ndarray] = field(repr=False)

    @property
    def cycles(self) -> int:
        return sum(layer.cycles for layer in self.layers)

    @property
    def macs(self) -> int:
        return sum(layer.macs for layer in self.layers)

    @property
    def host(self) -> HostWork:
        """What the cycles leave out: the host's `macs` and `kernels`, and `bytes` that cross."""
        return self._model._plan.host

    @property
    def utilization(self) -> float:
        return self.utilization_of(*self.layers)

    def utilization_of(self, *layers: Layer) -> float:
        """The accelerator's nominal MACs in `layers`, over its array's peak in their time."""
        return utilization(layers, self.config)

    @property
    def array_busy(self) -> float:
        """The share of the cycles in which an array takes a step. It is never above 1."""
        counts = map(sim.activity, self.programs)
        steps = (own[kind].sum() for own in counts for kind in ARRAY_STEPS)
        return float(sum(steps) / self.cycles) if self.cycles else 0.0

    def costs(
        self,
        clock: str | float | None = None,
        host: FilePath | None = None,
        energy: FilePath | None = None,
    ) -> Costs:
        """Those of its model; see `Model.costs`."""
        return self._model.costs(clock, host, energy)

    def layer_outputs(self) -> Iterator[tuple[str, np.ndarray]]:
        """Each layer's name and result, in order. Images are NHWC. This runs the model again."""
        results = self._model._executor.results(self._inputs)
        if not any(layer.strategy == CHAINED for layer in self.layers):
            return results
        # What a chain keeps on chip comes from the same model with its layers apart.
        own, apart = dict(results), self._model._apart.results(self._inputs)
        return ((name, own.get(name, values)) for name, values in apart)


class Model:
    """From `accel.compile` or `accel.load`. `inputs` and `outputs` give shapes and types."""

    def __init__(
        self,
        graph: Graph,
        units: Units,
        device: runtime.Device,
        config: isa.Config,
        log: bytes = b"",
    ) -> None:
        self.device, self.config = device, config
        self.inputs = {name: value.type for name, value in graph.inputs.items()}
        lengths = set(map(length_of, graph.lengths))
        self.outputs = {name: v.type for name, v in graph.outputs.items() if name not in lengths}
        self._graph, self._units, self._log = graph, units, log
        self._is_one_pass = one_pass_test(graph)
        self._plan = planned(*units)
        self._executor = Executor(self._plan, device)

    @property
    def programs(self) -> list[isa.Program]:
        """What the accelerator runs, in order."""
        return self._plan.programs

    def costs(
        self,
        clock: str | float | None = None,
        host: FilePath | None = None,
        energy: FilePath | None = None,
    ) -> Costs:
        """The exact activity of one pass, and estimates of its latency and energy. Nothing runs.

        `clock` is the accelerator's, such as "100MHz". `host` is "cortex-a9", "cortex-a53",
        "vexriscv" or a file, and `energy` is a file of picojoules.
        """
        return costs_of(self._plan, self.config, Assumptions.of(clock, host, energy))

    @functools.cached_property
    def _apart(self) -> Executor:
        kernels = kernels_of(lowered(self._graph, self.config))
        layers = place(kernels, targets.create("vta", self.config), Grouping(apart=True))
        units = link(layers, kernels.outputs.values())
        return Executor(planned(units, kernels.inputs, kernels.outputs), self.device)

    def save(self, path: FilePath) -> None:
        """Write one file, which `accel.load` and `accel run` take."""
        steps, inputs, outputs = self._units
        kept = [stored.OnHost(u.kernel, u.reason) if isinstance(u, Placed) else u for u in steps]
        compiled = stored.Compiled(kept, inputs, outputs) if self.programs else None
        stored.write(
            path, stored.Stored(self._graph, compiled, self.device.label, self.config, self._log)
        )

    def __reduce__(self) -> tuple[Callable[..., "Model"], tuple[bytes]]:
        """A model is pickled as its file, so its host kernels are built again where it arrives."""
        if self.device.target == "vta" and self.device is not runtime.device(self.device.name):
            raise pickle.PicklingError(
                "a model that saves waveforms or runs an edited core cannot be pickled; "
                "save it, and load it with that device"
            )
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := Path(folder, "model.accel"))
            return _unpickled, (path.read_bytes(),)

    def __call__(self, *inputs: ArrayLike) -> np.ndarray | list[np.ndarray]:
        """The output, or a list of them, for any number of samples along the first axis."""
        if self._is_one_pass(inputs):  # A small model takes less time than the general checks.
            outputs = list(self._pass(inputs)[0].values())  # type: ignore[arg-type]
        else:
            passes, count = split_passes(self._graph, inputs)
            joined = self.join([self._pass(sample)[0] for sample in passes])
            outputs = list(first_samples(self, joined, count, len(passes)).values())
        return outputs[0] if len(outputs) == 1 else outputs

    def split(self, *inputs: ArrayLike) -> list[list[np.ndarray]]:
        """The inputs of each pass: as many samples as the model's own first axis holds.

        Where that axis is symbolic, a last pass with fewer is filled up with its last sample.
        """
        return split_passes(self._graph, inputs)[0]

    def join(self, passes: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
        """The outputs of several passes, with the samples along the first axis."""
        if len(passes) == 1:
            return dict(passes[0])
        axes = dict.fromkeys(self.outputs, 0) | dict(self._graph.lengths)
        return {
            name: np.concatenate([np.atleast_1d(p[name]) for p in passes], axis)
            for name, axis in axes.items()
        }

    def run(self, *inputs: ArrayLike) -> Run:
        """One pass, with its table of layers."""
        (sample, *more), count = split_passes(self._graph, inputs)
        if more:
            raise ModelError(
                f"run takes the inputs of one pass, not {1 + len(more)}; call the model"
            )
        outputs, layers = self._pass(sample)
        outputs = first_samples(self, outputs, count, 1)
        return Run(outputs, layers, self.programs, self.config, self, [x.copy() for x in sample])

    def _pass(self, sample: Sequence[np.ndarray]) -> tuple[dict[str, np.ndarray], list[Layer]]:
        outputs, layers = self._executor.run(sample)
        return trimmed(self, outputs), layers


def trimmed(model: Model, outputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The outputs of a plan, where those whose length depends on the data are cut to it."""
    for name, axis in model._graph.lengths.items():
        real = slice(outputs.pop(length_of(name)).item())
        outputs[name] = outputs[name][(slice(None),) * axis + (real,)]
    return outputs


def batch_of(model: Model) -> int:
    """How many samples one pass takes."""
    return next((math.prod(tensor.shape[:1]) for tensor in model.inputs.values()), 1)


def first_samples(
    model: Model, outputs: dict[str, np.ndarray], count: int, passes: int
) -> dict[str, np.ndarray]:
    """The outputs of so many `passes`, cut down to those of their first `count` samples."""
    total = passes * batch_of(model)
    return {
        name: y[: len(y) // total * count]
        if count < total and y.ndim and len(y) % total == 0
        else y
        for name, y in outputs.items()
    }


def _unpickled(content: bytes) -> Model:
    from accel.graph._compile import load

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.accel")).write_bytes(content)
        return load(path)


def graph_of(subject: Model | Run) -> Graph:
    """The graph as it was imported, before the passes that depend on the hardware."""
    return (subject._model if isinstance(subject, Run) else subject)._graph


def plan_of(subject: Model | Run) -> Plan:
    return (subject._model if isinstance(subject, Run) else subject)._plan


def model_log(subject: Model | Run) -> bytes:
    """The lines of tuning logs that a model's schedules come from."""
    return (subject._model if isinstance(subject, Run) else subject)._log
