"""A costly function of one byte, such as a quantised sigmoid, as a table of its 256 results.

The kernel fills the table with the function's own code, so the results are the very same.
"""

import math

from accel import ir, te
from accel.te.internal import upstream
from isa.internal import TABLE_ENTRIES

_WORTH_A_TABLE = 4 * TABLE_ENTRIES  # values


def looked_up(table: te.Tensor, byte: te.Expr) -> te.Expr:
    return table[byte.astype("int32") & TABLE_ENTRIES - 1]


def tabulated(out: te.Tensor) -> te.Tensor:
    """`out` by way of a table, or as it is if it is no such function."""
    ops = [tensor.op for tensor in upstream([out])]
    given = [op.dtype for op in ops if op.expr is None and math.prod(op.shape) > 1]
    is_whole = any(isinstance(op.expr, ir.Reduce | ir.Procedure) for op in ops)
    if is_whole or given not in (["int8"], ["uint8"]) or math.prod(out.shape) < _WORTH_A_TABLE:
        return out
    formula, byte = _inlined(out.op.body[0]), ir.Var(given[0], "byte")
    reads = [load for load in ir.distinct(formula, ir.Load) if ir.variables(load)]
    if not reads or not all(ir.same(load, reads[0]) for load in reads):
        return out
    function = ir.rewrite(
        formula, lambda node: byte if isinstance(node, ir.Load) and ir.variables(node) else None
    )
    if ir.variables(function) != {byte} or not ir.distinct(function, ir.Unary):
        return out
    table = te.compute(
        (TABLE_ENTRIES,), lambda i: ir.substitute(function, {byte: i.astype(byte.dtype)}), "table"
    )

    def value(*index: te.Expr) -> te.Expr:
        return looked_up(table, ir.substitute(reads[0], dict(zip(out.op.axis, index, strict=True))))

    return te.compute(out.shape, value, out.name)


def _inlined(expr: te.Expr) -> te.Expr:
    """In terms of placeholders alone."""
    known: dict[te.Expr, te.Expr] = {}  # so that a tensor that is read twice is expanded once

    def expanded(node: ir.Node) -> te.Expr | None:
        if not (isinstance(node, ir.Load) and isinstance(source := node.source, te.Tensor)):
            return None
        if source.op.body and node not in known:
            at = dict(zip(source.op.axis, node.indices, strict=True))
            known[node] = ir.rewrite(ir.substitute(source.op.body[0], at), expanded)
        return known.get(node)

    return ir.rewrite(expr, expanded)
