"""Holding a model's runs against the CPU's."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from accel._verify import describe_mismatch, differences
from accel.graph._compile import compile_graph
from accel.graph._model import Model, Run
from accel.graph.plan import Compute
from accel.runtime import gpu_driver
from sim.internal import blame


class Finding(NamedTuple):
    """Of one pass: the share of each int8 layer's results at 127, and any mismatch."""

    at_limit: dict[str, float]
    mismatch: str | None


class Check:
    """`mismatch` names the first layer that differed, in the first pass whose outputs did."""

    def __init__(self, model: Model) -> None:
        self._reference = compile_graph(model._graph, "cpu", model.config)
        # A GPU sums floats in another order, and has its own exp and the like.
        self._differences = differences if gpu_driver(model.device) else _bit_differences
        self._types = {
            step.result.name: step.result.layout.tensor
            for step in self._reference._plan.steps
            if isinstance(step, Compute)
        }
        self._segments = model._plan.segments
        self._at_limit: dict[str, float] = defaultdict(float)
        self._passes = 0
        self.mismatch: str | None = None

    def examine(self, run: Run, inputs: Sequence[np.ndarray], what: str) -> Finding:
        """It changes nothing, so passes may be examined at once."""
        reference = self._reference.run(*inputs)
        expected = dict(reference.layer_outputs())
        at_limit = {
            name: float(np.mean(values == np.iinfo(np.int8).max))
            for name, values in expected.items()
            if name in self._types and self._types[name].dtype == "int8"
        }
        is_news = not self.mismatch and any(
            self._differences(y, reference.outputs[n]).any() for n, y in run.outputs.items()
        )
        mismatch = self._first_mismatch(run, reference, expected) if is_news else None
        return Finding(at_limit, mismatch and f"{what}, {mismatch}")

    def add(self, finding: Finding) -> None:
        """In the order of the passes."""
        self.mismatch = self.mismatch or finding.mismatch
        self._passes += 1
        for name, share in finding.at_limit.items():
            self._at_limit[name] += share

    def _first_mismatch(
        self, run: Run, reference: Run, expected: dict[str, np.ndarray]
    ) -> str | None:
        layers = (
            ("layer", name, y, expected[name])
            for name, y in run.layer_outputs()
            if name in expected
        )
        outputs = (("output", name, y, reference.outputs[name]) for name, y in run.outputs.items())
        for kind, name, actual, wanted in itertools.chain(layers, outputs):
            if (wrong := self._differences(actual, wanted)).any():
                problem = describe_mismatch(actual, wanted, wrong)
                source = self._source(name, actual, wanted) if kind == "layer" else ""
                return f"{kind} {name!r}: {problem}{source}"
        return None

    def _source(self, name: str, actual: np.ndarray, wanted: np.ndarray) -> str:
        """The instruction that stored a layer's first wrong value, if the accelerator ran it."""
        for segment in self._segments:
            for key, (value, layout) in segment.results.items():
                if value.name == name:
                    first, only_first = np.argmax(actual != wanted), wanted.copy()
                    only_first.flat[first] = actual.flat[first]
                    packed = layout.pack(only_first) != layout.pack(wanted)
                    layer = segment.program.origins[segment.last_instructions()[key]].layer
                    return blame(segment.program, key, packed, layer)
        return ""

    def saturated(self) -> dict[str, float]:
        """For each int8 layer, the share of its results at 127. Those at -128 may be a ReLU's."""
        return {name: total / self._passes for name, total in self._at_limit.items()}


def _bit_differences(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.asarray((actual != expected) & ((actual == actual) | (expected == expected)))
