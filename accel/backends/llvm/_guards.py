"""What can be known of conditions and the loads that they guard, so that vectors need few masks."""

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
    return all(is_inside(load, extents) for load in loads - _always_read(select.condition))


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


def _always_read(expr: ir.Expr) -> set[ir.Load]:
    """The loads of `expr` that no condition guards."""
    seen: dict[int, ir.Node] = {}
    pending: list[ir.Node] = [expr]
    while pending:
        if id(node := pending.pop()) not in seen:
            seen[id(node)] = node
            pending += [node.condition] if isinstance(node, ir.Select) else node.children
    return {node for node in seen.values() if isinstance(node, ir.Load)}
