"""Turning any function of one quantised value into a table of its 256 results."""

import functools
import math
from typing import Any

import numpy as np

from accel import ir as loops
from accel import te
from accel.graph import ir
from accel.graph.ir import Graph, Value
from isa import Config, Extension
from isa.internal import TABLE_ENTRIES

_BITS = 8
_SUMS = ir.Requantize | ir.ScaledSum | ir.Multiply


def tabulate(graph: Graph, config: Config) -> Graph:
    if not config.has(Extension.TABLES):
        return graph
    # For each value that is a function of a single narrow tensor: the earliest such tensor.
    arguments: dict[Value, Value] = {}
    new: dict[Value, Value] = {}
    only_casts: set[Value] = set()

    @functools.cache
    def results(value: Value) -> np.ndarray:
        if value not in arguments:
            return ir.array_of(value) if value.is_constant else _every_value(value)
        return _applied(value, [results(operand) for operand in value.op.operands])

    def rule(value: Value, original: Value) -> Value:
        operands = [each for each in original.op.operands if not each.is_constant]
        sources = {arguments.get(operand, operand) for operand in operands}
        if len(sources) == 1 and _is_narrow(source := sources.pop()) and _is_uniform(original):
            arguments[original] = source
            # The host changes an input's type as it lays it out, at no cost.
            is_cast = not original.type.is_float and not isinstance(original.op, _SUMS)
            if is_cast and all(each is source or each in only_casts for each in operands):
                only_casts.add(original)
            is_free = original in only_casts and isinstance(source.op, ir.Input)
            is_wide = isinstance(original.op, ir.Quantize) and original.dtype == "int16"
            if (_is_narrow(original) and not is_free) or (is_wide and config.has(Extension.VECTOR)):
                entries = results(original).ravel()
                table = ir.constant(entries, original.dtype, f"{original.name}.table")
                value = ir.Lookup(new[source], table).named(original.name)
        new[original] = value
        return value

    return ir.rewritten(graph, rule)


def _is_narrow(value: Value) -> bool:
    is_integer = not value.type.is_float and value.dtype != "bool"
    return is_integer and value.type.values.bits <= _BITS and value.rank > 0


def _is_uniform(value: Value) -> bool:
    """Whether its operator does the same thing to every value of its operands."""
    op = value.op
    if not isinstance(op, ir.Elementwise | _SUMS) or 0 in value.shape:
        return False
    shapes = [() if each.is_constant else value.shape for each in op.operands]
    pairs = zip(op.operands, shapes, strict=True)
    if any(
        np.prod(each.shape) != np.prod(shape) or each.rank < len(shape) for each, shape in pairs
    ):
        return False
    if isinstance(op, ir.Conversion):
        return op.scale.size == op.zero_point.size == 1
    rounding = getattr(op, "rounding", None)
    return not rounding or len(np.unique(rounding.records(value.shape[-1]), axis=0)) == 1


def _every_value(value: Value) -> np.ndarray:
    """The value of this type that each entry of a table stands for, or else the nearest one."""
    values, codes = value.type.values, np.arange(TABLE_ENTRIES, dtype=np.uint8)
    numbers = (codes.view(np.int8) if values.min < 0 else codes).clip(values.min, values.max)
    numbers = np.where(numbers < 0, -1, 1) if values.bipolar else numbers
    return numbers.astype(value.type.container).reshape(*[1] * (value.rank - 1), -1)


def _applied(value: Value, operands: list[np.ndarray]) -> np.ndarray:
    op = value.op
    if not isinstance(op, _SUMS):
        given = {
            old: ir.constant(x, old.dtype) for old, x in zip(op.operands, operands, strict=True)
        }
        return ir.array_of(op.with_operands(given.__getitem__).named())
    wide: list[Any] = [x.astype(np.int32) for x in operands]
    if isinstance(op, ir.Multiply):
        sums = math.prod(x - zero for x, zero in zip(wide, op.zero_points, strict=True))
    else:
        factors = op.factors if isinstance(op, ir.ScaledSum) else (1,)
        sums = sum(x * factor for x, factor in zip(wide, factors, strict=True))
    if op.rounding:
        low, high = (te.const(int(w), "int64") for w in op.rounding.records(value.shape[-1])[0])
        each = loops.Var("int32", "sum")
        sums = loops.evaluate(te.requantize(each, low, high, op.rounding.mode), {each: sums})
    return np.asarray(2 * sums - 1 if value.dtype == "bipolar" else sums, value.type.container)
