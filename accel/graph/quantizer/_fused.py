"""Taking onnxruntime's fused nodes apart, so that the tensors within them can be rounded.

The nodes that replace them keep symbolic sizes. A form that is not known here stays as it is.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx

from accel.graph.quantizer._nodes import Nodes, attributes

_EPSILON, _MASKED = 1e-12, -10_000.0  # the defaults of these operators


class _Fused:
    """One node. `f[i]` names an input, and is empty if that is not given."""

    def __init__(self, node: onnx.NodeProto, nodes: Nodes, shapes: dict[str, list[int]]) -> None:
        self.node, self.attrs, self.shapes, self._nodes = node, attributes(node), shapes, nodes

    def __getitem__(self, position: int) -> str:
        return str(self.node.input[position]) if position < len(self.node.input) else ""

    def __call__(self, op: str, *inputs: Any, **attrs: Any) -> str:
        own = (np.float32(x) if isinstance(x, float) else x for x in inputs)
        return self._nodes.add(f"{self.node.name}/{op}", op, *own, **attrs)

    def total(self, *terms: str) -> str:
        return functools.reduce(functools.partial(self, "Add"), filter(None, terms))

    def normalized(self, op: str, *operands: str) -> str:
        return self(op, *filter(None, operands), epsilon=self.attrs.get("epsilon", _EPSILON))

    def pieces(self, data: str, sizes: Sequence[int]) -> list[str]:
        ends = np.cumsum(sizes)
        return [self("Slice", data, [e - n], [e], [-1]) for n, e in zip(sizes, ends, strict=True)]


def take_apart(model: onnx.ModelProto) -> None:
    graph, nodes = model.graph, Nodes(model.graph)
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    for declared in (*graph.input, *graph.value_info):
        shapes[declared.name] = [each.dim_value for each in declared.type.tensor_type.shape.dim]
    read = {name for node in graph.node for name in node.input} | {o.name for o in graph.output}
    for node in graph.node:
        spell = _SPELLINGS.get(node.op_type) if node.domain == "com.microsoft" else None
        results = dict(enumerate(spell(_Fused(node, nodes, shapes)) if spell else ()))
        wanted = {n: name for n, name in enumerate(node.output) if name and name in read}
        if not all(map(results.get, wanted)):
            nodes.nodes.append(node)
            continue
        for number, name in wanted.items():
            nodes.add(f"{node.name}/result", "Identity", results[number], output=name)
        if node.op_type == "EmbedLayerNormalization" and 1 in wanted:
            shapes[wanted[1]] = [0]
    nodes.finish()


def _skip_norm(f: _Fused) -> list[str]:
    total = f.total(f[0], f[4], f[1])
    return [f.normalized("LayerNormalization", total, f[2], f[3]), "", "", total]


def _skip_rms_norm(f: _Fused) -> list[str]:
    total = f.total(f[0], f[3], f[1])
    return [f.normalized("SimplifiedLayerNormalization", total, f[2]), "", "", total]


def _embedding(f: _Fused) -> list[str]:
    positions = f[8] or _places(f, f[0])
    pairs = (f[2], f[0]), (f[3], positions), (f[4], f[1])
    total = f.total(*(f("Gather", table, ids) for table, ids in pairs if table and ids))
    counts = f[7] and f("ReduceSum", f[7], [1], keepdims=0)
    return [f.normalized("LayerNormalization", total, f[5], f[6]), counts, total]


def _places(f: _Fused, data: str) -> str:
    """0, 1, 2 and so on, for the tokens along the second axis."""
    return f("Range", 0, f("Gather", f("Shape", data), 1), 1)


def _gelu(f: _Fused) -> list[str]:
    x = f.total(f[0], f[1])
    if f.node.op_type == "FastGelu":
        cubic = f("Add", x, f("Mul", f("Pow", x, 3.0), 0.044715))
        odd = f("Tanh", f("Mul", cubic, math.sqrt(2 / math.pi)))
    else:
        odd = f("Erf", f("Mul", x, math.sqrt(0.5)))
    return [f("Mul", f("Mul", x, 0.5), f("Add", odd, 1.0))]


def _matmul(f: _Fused) -> list[str]:
    if any(value for name, value in f.attrs.items() if name.startswith("trans")):
        return []
    return [f("Mul", f("MatMul", f[0], f[1]), f.attrs.get("alpha", 1.0))]


def _attention(f: _Fused) -> list[str]:
    if f[4] or f[1] not in f.shapes:
        return []
    sizes = f.attrs.get("qkv_hidden_sizes") or [f.shapes[f[1]][1] // 3] * 3
    biases = f.pieces(f[2], sizes) if f[2] else [""] * 3
    pairs = zip(f.pieces(f[1], sizes), biases, strict=True)
    return _attended(f, [f.total(f("MatMul", f[0], w), bias) for w, bias in pairs], f[3], f[5])


def _multi_head(f: _Fused) -> list[str]:
    if f[6] or not f[2] or len(f.shapes.get(f[1], "BTC")) == 4 or (f[3] and f[3] not in f.shapes):
        return []
    biases = f.pieces(f[3], [f.shapes[f[3]][0] // 3] * 3) if f[3] else [""] * 3
    return _attended(f, [f.total(f[i], bias) for i, bias in enumerate(biases)], f[4], f[5])


def _attended(f: _Fused, projected: Sequence[str], mask: str, bias: str) -> list[str]:
    if f.attrs.get("do_rotary"):
        return []
    by_head = [f("Reshape", each, [0, 0, f.attrs["num_heads"], -1]) for each in projected]
    orders = [0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]
    query, key, value = (f("Transpose", x, perm=p) for x, p in zip(by_head, orders, strict=True))
    size = f("Cast", f("Gather", f("Shape", by_head[0]), 3), to=onnx.TensorProto.FLOAT)
    scale = f.attrs.get("scale") or f("Reciprocal", f("Sqrt", size))
    scores, keys = f.total(f("Mul", f("MatMul", query, key), scale), bias), _places(f, by_head[1])
    if mask:
        filler = f.attrs.get("mask_filter_value", _MASKED)
        scores = f.total(scores, f("Where", _is_seen(f, mask, keys), 0.0, filler))
    if f.attrs.get("unidirectional"):
        is_earlier = f("LessOrEqual", keys, f("Unsqueeze", _places(f, by_head[0]), [1]))
        scores = f("Where", is_earlier, scores, float(np.finfo(np.float32).min))
    result = f("Transpose", f("MatMul", f("Softmax", scores), value), perm=orders[0])
    return [f("Reshape", result, [0, 0, -1])]


def _is_seen(f: _Fused, mask: str, keys: str) -> str:
    """A mask holds ones and zeros, or else the number of tokens in each sample."""
    whole, rank = f("Cast", mask, to=onnx.TensorProto.INT64), len(f.shapes.get(mask, "BT"))
    if rank == 1:
        return f("Less", keys, f("Unsqueeze", whole, [1, 2, 3]))
    return f("Greater", f("Unsqueeze", whole, [1, 2] if rank == 2 else [1]), 0)


_SPELLINGS: dict[str, Callable[[_Fused], list[str]]] = {
    "Attention": _attention,
    "EmbedLayerNormalization": _embedding,
    "FusedMatMul": _matmul,
    "MultiHeadAttention": _multi_head,
    "SkipLayerNormalization": _skip_norm,
    "SkipSimplifiedLayerNormalization": _skip_rms_norm,
    **dict.fromkeys(("BiasGelu", "FastGelu", "Gelu"), _gelu),
}
