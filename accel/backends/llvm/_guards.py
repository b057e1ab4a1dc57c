"""What can be known of conditions and the loads that they guard, so that vectors need few masks."""

from typing import cast

from accel import ir


def is_inside(load: ir.Load, extents: ir.Extents) -> bool:
    """Whether it stays in its buffer, whatever guards it."""
    for index, size in zip(load.indices, load.source.shape, strict=True):
        low, high = ir.bounds(index, extents)
        if ir.is_symbolic(size) or low < 0 or high >= size:
            return False
    return True


def is_always_safe(select: ir.Select, extents: ir.Extents) -> bool:
    """Whether both sides can be evaluated, because the condition guards none of their loads."""
    loads = {load for side in select.children[1:] for load in ir.distinct(side, ir.Load)}
    guarded = loads.difference(always_computed(select.condition).values())
    return all(is_inside(load, extents) for load in guarded)


def is_bound(condition: ir.Expr, lane: ir.Var, extents: ir.Extents) -> bool:
    """Whether it compares indices that move evenly from lane to lane, and never wrap."""

    def is_straight(index: ir.Expr) -> bool:
        if index.dtype != "int32" or ir.reads_memory(index):
            return False
        moving = {term for term in ir.Linear.of(index).terms if lane in ir.variables(term)}
        return moving <= {lane} and max(map(abs, ir.bounds(index, extents))) < 2**31 - 1

    match condition:
        case ir.Binary(op="<" | "<=", a=a, b=b):
            return is_straight(a) and is_straight(b)
    return False


def always_computed(expr: ir.Expr) -> dict[int, ir.Expr]:
    """By their identities, the parts of `expr` that are computed whichever way its choices go."""
    found: dict[int, dict[int, ir.Expr]] = {}

    def visit(node: ir.Expr, parts: dict[int, ir.Expr]) -> dict[int, ir.Expr]:
        if id(node) in parts:
            return parts
        if isinstance(node, ir.Select):
            if id(node) not in found:
                then, otherwise = visit(node.then, {}), visit(node.otherwise, {})
                found[id(node)] = {key: part for key, part in then.items() if key in otherwise}
            visit(node.condition, parts).update(found[id(node)])
        elif not isinstance(node, ir.Load):  # Its indices are worked out in a way of their own.
            for child in node.children:
                visit(cast(ir.Expr, child), parts)
        parts[id(node)] = node
        return parts

    return visit(expr, {})
