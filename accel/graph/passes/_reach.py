"""Which values a model's products depend on."""

from accel.graph import ir
from accel.graph.ir import Graph, Value


def before_products(graph: Graph) -> set[Value]:
    """The products, and all that they need. Leaving any of it to the host may cost a trip."""
    kinds = ir.Product | ir.MatMul | ir.Attention
    return set(ir.in_order(value for value in graph.values if isinstance(value.op, kinds)))
