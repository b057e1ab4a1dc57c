"""Adding QuantizeLinear and DequantizeLinear nodes to a model."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx

from accel.graph.onnx import STANDARD_DOMAINS
from accel.graph.quantizer._grids import Grid
from accel.graph.quantizer._nodes import Nodes
from accel.graph.quantizer._prepare import NEWER_TYPES_OPSET

_SMOOTHED = "_smoothed"


class Operand(NamedTuple):
    """One input of a node: the tensor times `factors` on a grid, or else those real `values`."""

    grid: Grid
    factors: np.ndarray | None = None
    values: np.ndarray | None = None


def rounded_tensor(node: str) -> tuple[str, bool]:
    """The tensor that a node rounds, by onnxruntime's names and ours, and if it is smoothed."""
    found = re.fullmatch(rf"(.*?)({_SMOOTHED}(?:_\d+)?)?_QuantizeLinear(_\d+)?", node, re.DOTALL)
    return (found[1], bool(found[2])) if found else (node, False)


def write(
    model: onnx.ModelProto,
    tensors: Mapping[str, Grid],
    operands: Mapping[tuple[str, int], Operand],
) -> None:
    """`tensors` are rounded for all readers. `operands` go by a node's first output and a place."""
    graph, nodes = model.graph, Nodes(model.graph)
    outputs, made = {each.name for each in graph.output}, dict[tuple[str, int], str]()
    new: dict[str, str] = {}
    opset = max(each.version for each in model.opset_import if each.domain in STANDARD_DOMAINS)
    # From that opset on, onnxruntime's own optimiser breaks a file whose activations are int8.
    byte = np.dtype(np.uint8 if opset >= NEWER_TYPES_OPSET else np.int8)
    for name in (each.name for each in (*graph.input, *graph.initializer) if each.name in tensors):
        new[name] = _rounded(nodes, name, name, tensors[name], byte)
    for node in graph.node:
        for position, name in enumerate(node.input):
            node.input[position] = new.get(name, name)
            if operand := operands.get((node.output[0], position)):
                if (key := (name, id(operand))) not in made:
                    made[key] = _operand(nodes, name, node.input[position], operand, byte)
                node.input[position] = made[key]
        nodes.nodes.append(node)
        for position, name in ((n, name) for n, name in enumerate(node.output) if name in tensors):
            if name in outputs:
                node.output[position] = nodes.fresh(f"{name}_real")
            kept = name if name in outputs else ""
            new[name] = _rounded(nodes, name, node.output[position], tensors[name], byte, kept)
    nodes.finish()


def _operand(nodes: Nodes, name: str, source: str, operand: Operand, byte: np.dtype) -> str:
    grid = operand.grid
    if operand.values is not None:
        whole = grid.whole(operand.values).astype(np.int32).astype(grid.dtype)
        return _converted(nodes, name, "DequantizeLinear", whole, grid, np.zeros((), grid.dtype))
    if operand.factors is not None:
        name = source = nodes.add(name + _SMOOTHED, "Mul", source, operand.factors)
    return _rounded(nodes, name, source, grid, byte)


def _rounded(
    nodes: Nodes, name: str, source: str, grid: Grid, byte: np.dtype, output: str = ""
) -> str:
    dtype = byte if grid.bits == 8 else grid.dtype
    zero = np.array(grid.zero_point + 128 * (dtype == np.uint8), dtype)
    whole = _converted(nodes, name, "QuantizeLinear", source, grid, zero)
    return _converted(nodes, name, "DequantizeLinear", whole, grid, zero, output)


def _converted(
    nodes: Nodes, name: str, op: str, data: Any, grid: Grid, zero: np.ndarray, output: str = ""
) -> str:
    scale = grid.scale.reshape(()) if grid.scale.size == 1 and not grid.block else grid.scale
    attrs = {"axis": grid.axis} if scale.ndim else {}
    attrs |= {"block_size": grid.block} if grid.block else {}
    zero_point = np.full(scale.shape, zero)
    return nodes.add(f"{name}_{op}", op, data, scale, zero_point, output=output, **attrs)
