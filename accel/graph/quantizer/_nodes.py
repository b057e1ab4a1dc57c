"""Shorthand for writing ONNX nodes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx

from accel.lowering import unique


class Nodes:
    """New nodes for a graph, in order. Each gets the name of its result, which is a new one."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph, self.nodes = graph, list[onnx.NodeProto]()
        self._taken = {name for node in graph.node for name in (node.name, *node.output)}
        self._taken |= {each.name for each in (*graph.input, *graph.initializer)}

    def fresh(self, name: str) -> str:
        return unique(name, self._taken)

    def add(self, name: str, op: str, *inputs: Any, output: str = "", **attrs: Any) -> str:
        """An input that is no name is a constant. The result may be an `output` that exists."""
        name = self.fresh(name)
        names = [x if isinstance(x, str) else self._constant(name, x) for x in inputs]
        self.nodes.append(onnx.helper.make_node(op, names, [output or name], name, **attrs))
        return output or name

    def finish(self) -> None:
        """Put the nodes in place of the graph's, and drop what no output needs any more."""
        needed, kept = {each.name for each in self._graph.output}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                kept.append(onnx.NodeProto.FromString(node.SerializeToString()))
                needed.update(names_read(node))
        del self._graph.node[:]
        self._graph.node.extend(reversed(kept))
        for number in reversed(range(len(self._graph.initializer))):
            if self._graph.initializer[number].name not in needed:
                del self._graph.initializer[number]

    def _constant(self, owner: str, value: Any) -> str:
        tensor = onnx.numpy_helper.from_array(np.asarray(value), self.fresh(f"{owner}.constant"))
        self._graph.initializer.append(tensor)
        return str(tensor.name)


def names_read(node: onnx.NodeProto) -> Iterable[str]:
    """Also those that the graphs within it read."""
    yield from node.input
    for attribute in node.attribute:
        yield from (each.name for each in attribute.g.output)
        yield from (name for inner in attribute.g.node for name in names_read(inner))


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
