"""An ONNX model as a graph."""

import re
from collections.abc import Mapping

import numpy as np
import onnx

from accel.errors import ModelError, UnsupportedError
from accel.graph._importing import Declared, Importer, Problems, first_nan
from accel.graph.ir import Graph, Input, Value
from accel.graph.onnx._nodes import STANDARD_DOMAINS, convert, converter_of, name_of
from accel.graph.onnx._types import as_value, dtype_of
from accel.strategy import TensorType, table

_ANNOTATED = {"BINARY": "uint1", "BIPOLAR": "bipolar", "TERNARY": "int2"}


class OnnxModel(Importer):
    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model
        self._opset = next(
            (o.version for o in model.opset_import if o.domain in STANDARD_DOMAINS), 0
        )
        read = {name for node in model.graph.node for name in node.input}
        read |= {declared.name for declared in model.graph.output}
        self._weights = {t.name: _weights(t) for t in model.graph.initializer if t.name in read}
        constants = {tensor.name for tensor in model.graph.initializer}
        self.declared = {d.name: _declared(d) for d in model.graph.input if d.name not in constants}

    def tensors(self, types: Mapping[str, TensorType], problems: Problems) -> dict[str, Value]:
        """Every tensor by its name, but for those behind the nodes that have `problems`."""
        table()  # A broken plug-in is no node's fault.
        promised = _annotations(self._model.graph)
        inputs = {n: Input(t, promised.get(n, "") * t.is_float).named(n) for n, t in types.items()}
        values: dict[str, Value | None] = {"": None, **self._weights, **inputs}
        for node in self._model.graph.node:
            with problems.noting(node.op_type, name_of(node)):
                if all(name in values for name in node.input):
                    results = convert(node, [values[name] for name in node.input], self._opset)
                    values |= {n: r for n, r in zip(node.output, results, strict=False) if n}
                else:  # It follows a node that failed, so its name is all there is to check.
                    converter_of(node, self._opset)
        return {name: value for name, value in values.items() if value}

    def graph(self, types: Mapping[str, TensorType]) -> Graph:
        values = self.tensors(types, problems := Problems())
        problems.raise_any()
        outputs = {}
        for name in (declared.name for declared in self._model.graph.output):
            if (value := values.get(name)) is None:
                raise ModelError(f"no node computes the output {name!r} from the inputs, in order")
            outputs[name] = value
        return Graph({name: values[name] for name in types}, outputs)


def _declared(entry: onnx.ValueInfoProto) -> Declared:
    tensor = entry.type.tensor_type
    try:
        dtype = dtype_of(tensor.elem_type)
    except (KeyError, ValueError):
        raise ModelError(
            f"the input {entry.name!r} is not a tensor of floats, integers or bool"
        ) from None
    sizes = (dim.dim_value if dim.HasField("dim_value") else -1 for dim in tensor.shape.dim)
    known = tuple(size if size >= 0 else None for size in sizes)
    return Declared(known if tensor.HasField("shape") else None, dtype)


def _annotations(graph: onnx.GraphProto) -> dict[str, str]:
    """The integer types that FINN's models state for their float tensors."""
    stated = {
        note.tensor_name: entry.value
        for note in graph.quantization_annotation
        for entry in note.quant_parameter_tensor_names
        if entry.key == "finn_datatype"
    }
    return {
        name: _ANNOTATED.get(text, text.lower())
        for name, text in stated.items()
        if text in _ANNOTATED or re.fullmatch("U?INT([1-9]|1[0-6])", text)
    }


def _weights(tensor: onnx.TensorProto) -> Value:
    try:
        array: np.ndarray = onnx.numpy_helper.to_array(tensor)
        value = as_value(array, tensor.name)
    except UnsupportedError as error:
        raise ModelError(f"cannot use the model's weights {tensor.name!r}: {error}") from None
    except (ValueError, TypeError, KeyError) as error:
        raise ModelError(f"the model's weights {tensor.name!r} are damaged: {error}") from None
    # Rounding to integers would hide it, and leave results that look like any others.
    if place := first_nan(array):
        raise ModelError(f"the model's weights {tensor.name!r} have NaN at {place}")
    return value
