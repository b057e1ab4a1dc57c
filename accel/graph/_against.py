"""Holding a quantised model's layers against the float model that it was made from."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from accel.errors import ModelError
from accel.graph import ir
from accel.graph._accuracy import Accuracy, Tally
from accel.graph._compile import compile_graph
from accel.graph._model import Model, graph_of
from accel.graph.ir import Graph, Value
from accel_plumbing import FilePath


def compare(model: Model, reference: FilePath, *inputs: ArrayLike) -> Accuracy:
    """The errors of `model` against the float ONNX file `reference`, which onnxruntime runs.

    A layer's error includes those of all layers before it. Layers are matched by the names of
    their tensors or nodes, so one that has no twin in the float model has no entry.
    """
    comparison = Comparison(model, reference)
    for sample in model.split(*inputs):
        comparison.add(sample)
    return comparison.accuracy


class Comparison:
    """It runs a twin of the model on the CPU, which has every rounded tensor as an output too."""

    def __init__(self, model: Model, reference: FilePath) -> None:
        from accel.graph.onnx import OnnxModel, load_onnx
        from accel.graph.quantizer import Session, prepared

        self._model, graph = model, graph_of(model)
        proto = prepared(load_onnx(reference), folded=False)
        self._declared = OnnxModel(proto).declared
        ends = [each.name for each in proto.graph.output]
        if (len(self._declared), len(ends)) != (len(model.inputs), len(model.outputs)):
            raise ModelError(
                f"{reference} has {len(self._declared)} input(s) and {len(ends)} output(s), but "
                f"the model has {len(model.inputs)} and {len(model.outputs)}"
            )
        self._ends = {
            name: name if name in ends else end
            for name, end in zip(model.outputs, ends, strict=True)
        }
        self._twins = _twins(graph, proto)
        probes = {_key(value): real for value, (_, real) in self._twins.items()}
        probed = dataclasses.replace(graph, outputs={**graph.outputs, **probes})
        self._probed = compile_graph(probed, "cpu", model.config)
        self._session = Session(proto, [*ends, *(tensor for tensor, _ in self._twins.values())])
        self._outputs: dict[str, Tally] = defaultdict(Tally)
        self._layers: dict[str, Tally] = defaultdict(Tally)
        self._rows: dict[str, Value] = {}

    def add(self, sample: Sequence[np.ndarray]) -> None:
        """The inputs of one pass."""
        own, given = (
            self._probed.run(*sample).outputs,
            dict(zip(self._model.inputs, sample, strict=True)),
        )
        pairs = zip(self._declared.items(), sample, strict=True)
        wanted = self._session({n: given.get(n, x).astype(each.dtype) for (n, each), x in pairs})
        for name, end in self._ends.items():
            if own[name].shape != wanted[end].shape:
                raise ModelError(
                    f"the output {name!r} has the shape {own[name].shape}, but the float model's "
                    f"has {wanted[end].shape}"
                )
            self._outputs[name].add(own[name], wanted[end])
        if not self._rows:
            names = {layer.name for layer in self._model.run(*sample).layers}
            self._rows = _by_row(self._twins, names)
        for row, value in self._rows.items():
            if (y := own[_key(value)]).shape == (f := wanted[self._twins[value][0]]).shape:
                self._layers[row].add(y, f)

    @property
    def accuracy(self) -> Accuracy:
        outputs = {name: tally.deviation for name, tally in self._outputs.items()}
        return Accuracy(
            outputs, {name: each.deviation.error for name, each in self._layers.items()}
        )


def _key(value: Value) -> str:
    return f"probe {id(value)}"


def _twins(graph: Graph, proto: Any) -> dict[Value, tuple[str, Value]]:
    """For each quantiser: the float model's tensor, and the real numbers to compare with that."""
    from accel.graph.quantizer import rounded_tensor

    tensors = {name: name for node in proto.graph.node for name in node.output}
    tensors |= {each.name: each.name for each in proto.graph.input}
    tensors = {node.name: node.output[0] for node in proto.graph.node} | tensors
    found = {}
    for value in graph.values:
        if isinstance(op := value.op, ir.Quantize) and not value.is_constant:
            name, is_smoothed = rounded_tensor(value.name)
            real = ir.Dequantize(value, op.scale, op.zero_point).named()
            if is_smoothed and isinstance(op.data.op, ir.Binary):
                real = ir.Builder(value.name).divide(real, op.data.op.right)
            if tensor := tensors.get(name, tensors.get(op.data.name)):
                found[value] = tensor, real
    return found


def _by_row(twins: Mapping[Value, Any], rows: Collection[str]) -> dict[str, Value]:
    """A row has the name of its quantiser, or of the nearest operator before that."""
    found: dict[str, Value] = {}
    for quantizer in twins:
        waiting = [quantizer]
        for value in waiting:
            if value.name in rows:
                found.setdefault(value.name, quantizer)
                break
            earlier = (x for x in value.op.operands if not isinstance(x.op, ir.Quantize))
            waiting += [x for x in earlier if not x.is_constant and x not in waiting]
    return found
