"""The work of each of the host's steps, in scalar operations by kind.

It is counted on the step's loops, as a C compiler would leave them: what an inner loop does not
change is done outside it, what recurs is done once, and an address that only strides is one add.
"""

from collections import Counter
from collections.abc import Mapping

from accel import backends, ir, te
from accel import target as targets
from accel.graph.plan import Chooser, Compute, Convert, Kernel, Plan, Segment, Step, conversion

# Strategies choose by the processor, and an estimate must not depend on the machine that makes it.
_PORTABLE = "llvm -mtriple=aarch64-linux-gnu"
_FLOAT_OPERATIONS = {"*": "float_multiply", "/": "float_divide"}
_CHEAP_FUNCTIONS = ("fabs", "floor", "ceil", "trunc", "rint", "nearbyint", "round")

Trips = Mapping[ir.Var, int]  # of each loop around a statement, how often its body runs in all


def host_operations(plan: Plan) -> list[Counter[str]]:
    """For each step. A Program's are those of launching it."""
    chooser = Chooser()
    return [_of_step(step, chooser) for step in plan.steps]


def _of_step(step: Step, chooser: Chooser) -> Counter[str]:
    if isinstance(step, Segment):
        return Counter(launch=1)
    if isinstance(step, Compute):
        return _of_kernel(step.placed.kernel, chooser)
    try:
        return _of_kernel(conversion(step), chooser)
    except NotImplementedError:  # A plug-in's layout may have no loops, so it counts as a copy.
        return _of_copy(step)


def _of_copy(step: Convert) -> Counter[str]:
    return Counter(dict.fromkeys(("loop", "load", "store"), step.target.size))


def _of_kernel(kernel: Kernel, chooser: Chooser) -> Counter[str]:
    args = chooser.on(kernel, targets.create(_PORTABLE)).choice.implementation.args
    counts = Counter[str]()
    _count(backends.lower(te.create_schedule(args[-1].op), args).body, {}, counts, set())
    return counts


def _count(node: ir.Node, trips: Trips, counts: Counter[str], seen: set[object]) -> None:
    runs = max(trips.values(), default=1)
    parts = node.children
    match node:
        case ir.For():
            extent = node.extent if isinstance(node.extent, int) else 1
            counts["loop"] += runs * extent * (extent > 1)
            _count(node.body, {**trips, node.var: runs * extent}, counts, seen)
            return
        case ir.Store():
            counts["store"] += runs
            parts = (*node.target.indices, node.value)
        case ir.Expr():
            runs = max((trips.get(var, 1) for var in ir.variables(node)), default=1)
            if node in seen:
                return
            seen.add(node)
            if kind := _kind(node):
                counts[kind] += runs
    for part in parts:
        _count(part, trips, counts, seen)


def _kind(node: ir.Expr) -> str | None:
    match node:
        case ir.Load():
            return "load"
        case ir.Select():
            return "select"
        case ir.Cast() if ir.dtypes.is_float(node.dtype) or ir.dtypes.is_float(node.value.dtype):
            return "float_convert"
        case ir.Unary("popcount"):
            return "popcount"
        case ir.Unary():
            return "float_convert" if node.op in _CHEAP_FUNCTIONS else "function"
        case ir.Binary() if ir.dtypes.is_float(node.a.dtype):
            return _FLOAT_OPERATIONS.get(node.op, "float_add")
        case ir.Binary() if ir.dtypes.bits(node.a.dtype) > 32:
            return "long"
        case ir.Binary(op="//" | "%"):
            is_shift = isinstance(node.b, ir.Const) and int(node.b.value).bit_count() == 1
            return "integer" if is_shift else "divide"
        case ir.Binary(op="*") if ir.reads_memory(node):
            return "multiply"
        case ir.Binary():
            return "integer"
    return None
