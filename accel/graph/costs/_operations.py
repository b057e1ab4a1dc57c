"""The work of each of the host's steps, in scalar operations by kind.

It is counted on the loops that `accel export` prints, as a C compiler would leave them: what an
inner loop does not change is done outside it, what recurs is done once, the counter of an unrolled
loop is a constant, and an address that only strides takes one add.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from accel import backends, ir
from accel.backends.c import Functions, Portable
from accel.graph.plan import Chooser, Compute, Plan, Segment, Step, conversion
from accel.strategy.internal import PORTABLE_HOST
from isa import Error

_FLOAT_KINDS = {
    "+": "float_add",
    "-": "float_add",
    "*": "float_multiply",
    "/": "float_divide",
    **dict.fromkeys(("min", "max"), "float_min_max"),
}
_UNARY_KINDS = {
    "popcount": "popcount",
    "fabs": "integer",
    "sqrt": "float_divide",
    **dict.fromkeys(("floor", "ceil", "trunc", "nearbyint", "round"), "float_round"),
}
# Where floats are emulated, a statement that needs many of these crowds the instruction cache.
_ROUTINES = {"float_add", "float_multiply", "float_divide", "float_round", "to_float", "from_float"}
_ROUTINES_THAT_FIT = 3
_LINE_BYTES = 32
_MOST_POINTS = 1 << 16  # at which a condition or an address is tried
_UNKNOWN_SHARE = 0.5  # of the times that a condition on data holds

Operations = dict[str, float]


def host_operations(plan: Plan, cache_bytes: int) -> list[Operations]:
    """For each step. A Program's are those of launching it.

    The first step also copies the caller's inputs, and the last its outputs.
    """
    chooser, counted = Chooser(PORTABLE_HOST), dict[int, Operations]()

    def of_step(step: Step) -> Operations:
        if isinstance(step, Segment):
            return {"launch": 1}
        try:
            kernel = step.placed.kernel if isinstance(step, Compute) else conversion(step)
            choice = chooser.on_host(kernel, "").choice
            if id(choice) not in counted:
                function = backends.lower(choice.schedule(), choice.implementation.args)
                counted[id(choice)] = operations_in(function, cache_bytes)
        except (NotImplementedError, Error):  # What has no form in C counts as a copy.
            return {"copied_byte": (step.result if isinstance(step, Compute) else step.target).size}
        return counted[id(choice)]

    steps = [Counter(of_step(step)) for step in plan.steps]
    for end, buffers in zip(steps[:1] + steps[-1:], (plan.inputs, plan.outputs), strict=False):
        end["copied_byte"] += sum(buffer.size for buffer in buffers.values())
    return list(map(dict, steps))


def operations_in(function: ir.Function, cache_bytes: int) -> Operations:
    """Of one call. A branch on data counts half of each side, and a loop of unknown length once."""
    tally = _Tally(printed := Portable(function, Functions()), cache_bytes)
    tally.statement(printed.function.body, _Place({}, 1.0))
    tally.counts["call"] += 1
    return dict(tally.counts)


class _Place(NamedTuple):
    """The loops around some code, from the outside, and the share of their steps that reach it."""

    extents: dict[ir.Var, int]
    share: float

    def where(self, condition: ir.Expr, holds: bool = True) -> "_Place":
        share = math.prod(map(self._share_of, ir.conjuncts(condition)))
        return self._replace(share=self.share * (share if holds else 1 - share))

    def _share_of(self, condition: ir.Expr) -> float:
        used = ir.variables(condition)
        own = {var: extent for var, extent in self.extents.items() if var in used}
        if ir.reads_memory(condition) or len(own) < len(used):
            return _UNKNOWN_SHARE
        points = ir.grid(own)
        if math.prod(own.values()) > _MOST_POINTS:
            rng = np.random.default_rng(0)
            points = {var: rng.integers(n, size=_MOST_POINTS) for var, n in own.items()}
        return float(np.mean(ir.evaluate(condition, points)))


class _Tally:
    def __init__(self, printed: Portable, cache_bytes: int) -> None:
        self._cache_lines = cache_bytes // _LINE_BYTES
        self.counts: Operations = defaultdict(float)
        self._unrolled, self._params = printed.unrolled, printed.function.params
        self._seen: set[object] = set()
        self._target: ir.Expr | None = None

    def statement(self, stmt: ir.Node, place: _Place) -> None:
        match stmt:
            case ir.For() if stmt.var not in self._unrolled and (size := _copied_bytes(stmt)):
                calls = place.share * math.prod(place.extents.values())
                self.counts["call"] += calls
                self.counts["copied_byte"] += calls * size
            case ir.For():
                extent = 1 if ir.is_symbolic(stmt.extent) else stmt.extent
                place = place._replace(extents={**place.extents, stmt.var: extent})
                if extent > 1 and stmt.var not in self._unrolled:
                    self.counts["loop"] += self._runs(place.extents, place)
                self.statement(stmt.body, place)
            case ir.If():
                self._expression(stmt.condition, place)
                self.statement(stmt.body, place.where(stmt.condition))
            case ir.Store():
                self._target = stmt.target
                self._access("store", stmt.target, place)
                self._expression(stmt.value, place)
                routines = _ROUTINES.intersection(map(_kind, ir.distinct(stmt.value, ir.Expr)))
                crowding = max(len(routines) - _ROUTINES_THAT_FIT, 0)
                self.counts["float_mix"] += crowding * self._runs(place.extents, place)
            case _:
                for part in stmt.children:
                    self.statement(part, place)

    def _expression(self, node: ir.Expr, place: _Place) -> None:
        if node in self._seen:
            return
        self._seen.add(node)
        if isinstance(node, ir.Load):
            self._access("load", node, place)
            return
        if kind := _kind(node):
            used = ir.variables(node)
            if not ir.reads_memory(node):
                used -= self._unrolled
            elif self._target in ir.distinct(node, ir.Load):  # It adds to a running total.
                used = set(place.extents)
            self.counts[kind] += self._runs(used, place) if used or ir.reads_memory(node) else 0
        if isinstance(node, ir.Select):
            self._expression(node.condition, place)
            self._expression(node.then, place.where(node.condition))
            self._expression(node.otherwise, place.where(node.condition, holds=False))
        else:
            for part in node.children:
                self._expression(part, place)  # type: ignore[arg-type]

    def _access(self, kind: str, access: ir.Load, place: _Place) -> None:
        [index] = access.indices
        used = ir.variables(index)
        moving = used - self._unrolled
        if not moving and access.source not in self._params and not ir.reads_memory(index):
            return  # It stays in a register.
        self.counts[kind] += self._runs(used, place)
        if kind == "load":
            self.counts["miss"] += self._misses(access, place)
        if not _only_strides(index):
            self._expression(index, place)
        elif moving and (key := (access.source, frozenset(moving))) not in self._seen:
            self._seen.add(key)
            self.counts["integer"] += self._runs(moving, place)

    def _misses(self, load: ir.Load, place: _Place) -> float:
        """The lines that a load fetches, if it has the cache to itself and begins with it empty.

        The loops around it, from the inside, share their lines until those no longer fit.
        """
        [index], size = load.indices, ir.dtypes.container(load.dtype).itemsize
        used, outer, inner = ir.variables(index), dict(place.extents), dict[ir.Var, int]()
        lines = 1.0
        if ir.reads_memory(index) or not used <= outer.keys():
            return 0
        while outer and lines <= self._cache_lines:
            var, extent = outer.popitem()
            if var not in used:
                continue
            if math.prod(inner.values()) * extent > _MOST_POINTS:  # Each step has new lines, then.
                lines *= extent if inner else extent * size / _LINE_BYTES
                break
            inner[var] = extent
            middle = {each: np.int32(n // 2) for each, n in outer.items()}
            addresses = ir.evaluate(index, middle | ir.grid(inner))
            lines = len(np.unique(addresses // (_LINE_BYTES // size)))
        return lines * math.prod(outer.values())

    def _runs(self, used: Iterable[ir.Var], place: _Place) -> float:
        """How often something is worked out that depends on these counters."""
        runs, is_inside = place.share, False
        for var, extent in reversed(place.extents.items()):
            is_used = var in used
            is_inside |= is_used and var not in self._unrolled
            runs *= extent if is_inside or is_used else 1
        return runs


def _copied_bytes(loop: ir.For) -> int:
    """How many, if the loop does what memcpy does, which a compiler then calls."""
    if not isinstance(store := loop.body, ir.Store) or ir.is_symbolic(loop.extent):
        return 0
    value = store.value
    while isinstance(value, ir.Cast) and not _kind(value):
        value = value.value
    if not isinstance(value, ir.Load) or value.dtype != store.target.dtype:
        return 0
    for index in (*value.indices, *store.target.indices):
        rest = ir.simplify(index - loop.var, {})
        if loop.var in ir.variables(rest):
            return 0
    return loop.extent * ir.dtypes.container(value.dtype).itemsize


def _only_strides(index: ir.Expr) -> bool:
    return all(
        isinstance(node, ir.Var | ir.Const) or (isinstance(node, ir.Binary) and node.op in "+-*")
        for node in ir.distinct(index, ir.Expr)
    )


def _kind(node: ir.Expr) -> str | None:
    is_float = ir.dtypes.is_float
    match node:
        case ir.Select():
            return "select"
        case ir.Cast() if is_float(node.dtype):
            return "to_float"
        case ir.Cast() if is_float(node.value.dtype):
            return "from_float"
        case ir.Unary():
            return _UNARY_KINDS.get(node.op, "function")
        case ir.Binary(op="pow" | "fmod"):
            return "function"
        case ir.Binary(op="*" | "/", b=ir.Const(value=by)) if is_float(node.dtype) and _is_power(
            by
        ):
            return None if by == 1 else "float_multiply"
        case ir.Binary() if is_float(node.a.dtype):
            return _FLOAT_KINDS.get(node.op, "float_compare")
        case ir.Binary(op="//" | "%"):
            is_shift = isinstance(node.b, ir.Const) and _is_power(node.b.value)
            return "integer" if is_shift else "divide"
        case ir.Binary() if ir.dtypes.bits(node.a.dtype) > 32:
            is_shift = node.op in ("<<", ">>") and not isinstance(node.b, ir.Const)
            return "long_shift" if is_shift else "long"
        case ir.Binary(op="*") if ir.reads_memory(node):
            return "multiply"
        case ir.Binary(op="min" | "max"):
            return "min_max"
        case ir.Binary():
            return "integer"
    return None


def _is_power(value: float) -> bool:
    return math.frexp(value)[0] == 0.5
