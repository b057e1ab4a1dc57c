"""The proof that no tensor expression reads outside a tensor."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from accel.errors import ExpressionError
from accel.ir._evaluate import evaluate, grid
from accel.ir._expr import Expr, Load, Node, Reduce, Select, Size, Symbol, all_of, conjuncts, const
from accel.ir._simplify import Extents, bounds
from accel.ir._sizes import check_shape, resolve, symbols_in
from accel.ir._visit import distinct, reads_memory, substitute, variables

_MOST_POINTS = 1 << 26

Guards = tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Domain:
    """The tensor `name`, whose `expr` is evaluated at every point of `extents`, counted from 0."""

    name: str
    shape: tuple[Size, ...]
    extents: Mapping[Any, Size]
    expr: Expr

    @property
    def symbols(self) -> list[Symbol]:
        read = (size for load in distinct(self.expr, Load) for size in load.source.shape)
        return symbols_in([self.expr, *self.shape, *self.extents.values(), *read])

    def check(self, values: Mapping[Any, Any]) -> None:
        """Intervals settle most indices. The rest are tried at every point, under guard."""
        check_shape(self.name, tuple(resolve(size, values) for size in self.shape))
        extents = {axis: resolve(extent, values) for axis, extent in self.extents.items()}
        if min(extents.values(), default=1) < 1:
            return
        numbers = {symbol: const(value, symbol.dtype) for symbol, value in values.items()}
        for load, guards in _guarded_loads(substitute(self.expr, numbers), (), set()):
            for axis, index in enumerate(load.indices):
                size = resolve(load.source.shape[axis], values)
                low, high = bounds(index, extents)
                if (low < 0 or high >= size) and (problem := _stray(index, size, guards, extents)):
                    cure = (
                        "Clamp"
                        if reads_memory(index)
                        else "Guard it with te.if_then_else, or clamp"
                    )
                    raise ExpressionError(
                        f"{self.name} reads {load}, whose axis {axis} has {size} values, "
                        f"but the index {problem}. {cure} it with te.min and te.max"
                    )


def _guarded_loads(node: Node, guards: Guards, seen: set[object]) -> Iterator[tuple[Load, Guards]]:
    if (id(node), guards) in seen:
        return
    seen.add((id(node), guards))
    if isinstance(node, Load):
        yield node, guards
    if isinstance(node, Select):
        yield from _guarded_loads(node.condition, guards, seen)
        yield from _guarded_loads(node.then, (*guards, *conjuncts(node.condition)), seen)
        yield from _guarded_loads(node.otherwise, (*guards, ~node.condition), seen)
    elif isinstance(node, Reduce):
        yield from _guarded_loads(node.where, guards, seen)
        yield from _guarded_loads(node.value, (*guards, *conjuncts(node.where)), seen)
    else:
        for child in node.children:
            yield from _guarded_loads(child, guards, seen)


def _stray(index: Expr, size: int, guards: Guards, extents: Extents) -> str:
    if reads_memory(index):
        return "depends on data"
    own = variables(index)
    useful = [g for g in guards if not reads_memory(g) and (variables(g) & own or not own)]
    outside = all_of((index < 0) | (index >= size), *useful)
    used = {var: extent for var, extent in extents.items() if var in variables(outside)}
    if math.prod(used.values()) > _MOST_POINTS:
        return "cannot be shown to stay inside"
    points = grid(used)
    values, wrong = np.broadcast_arrays(evaluate(index, points), evaluate(outside, points))
    return f"reaches {values[wrong].flat[0]}" if wrong.any() else ""
