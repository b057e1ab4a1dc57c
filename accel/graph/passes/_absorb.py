"""Making a rounding part of the operator that gives its data."""

import dataclasses
from collections.abc import Callable

import numpy as np

from accel.graph import ir
from accel.graph.ir import Graph, Value


def absorb_roundings(graph: Graph) -> Graph:
    readers: dict[Value, int] = {}

    def rule(value: Value, original: Value) -> Value:
        if isinstance(op := value.op, ir.Requantize) and op.rounding:
            value = _rounded(op.data, op.rounding, lambda v: readers.get(v) == 1) or value
        for each in (value, *(value.op.operands if isinstance(value.op, ir.Reshape) else ())):
            readers.setdefault(each, graph.readers[original] if each is value else 1)
        return value

    return ir.rewritten(graph, rule)


def _rounded(
    data: Value, rounding: ir.Rounding, is_private: Callable[[Value], bool]
) -> Value | None:
    """`data` with the rounding made part of the operator that gives it."""
    match op := data.op:
        case ir.Reshape() if is_private(data) and op.data.shape[-1:] == data.shape[-1:]:
            inner = _rounded(op.data, rounding, is_private)
            return inner and ir.reshaped(inner, data.shape)
        case ir.Layer(rounding=None) if is_private(data) or not isinstance(
            op, ir.Product | ir.Attention
        ):
            return dataclasses.replace(op, rounding=rounding).named(data.name)
        case ir.Join() if is_private(data) and _changes_nothing(op.rounding, data):
            return dataclasses.replace(op, rounding=rounding).named(data.name)
        case ir.Layer(rounding=ir.Scaling() as first) if is_private(data):
            if isinstance(rounding, ir.Scaling) and rounding.only_shifts:
                return dataclasses.replace(op, rounding=_then(first, rounding)).named(data.name)
        case ir.Quantize() if is_private(data) and (second := _as_one_clip(rounding)):
            if op.mode != "sign" and not op.shifts_first:
                both = _then(ir.Scaling(op.dtype, op.low, op.high), second)
                zero_point, ends = op.zero_point + both.zero_point, (int(both.low), int(both.high))
                parameters = op.scale, np.asarray(zero_point), both.dtype, *ends, op.mode
                return ir.Quantize(op.data, *parameters).named(data.name)
        case ir.Movement() if _is_from_attention(data) and _is_uniform(rounding):
            inner = _rounded(op.data, rounding, is_private)
            return inner and dataclasses.replace(op, data=inner).named(data.name)
        case ir.MaxPool() | ir.Transpose() | ir.Reshape() if is_private(data):
            clip = _as_one_clip(rounding)
            inner = _rounded(op.data, clip, is_private) if clip else None
            return inner and dataclasses.replace(op, data=inner).named(data.name)
    return None


def _is_from_attention(value: Value) -> bool:
    """Its heads are moved apart and together again, which takes the accelerator no time."""
    while isinstance(value.op, ir.Movement):
        value = value.op.data
    return isinstance(value.op, ir.Attention)


def _is_uniform(rounding: ir.Rounding) -> bool:
    return all(np.size(each) == 1 for each in vars(rounding).values())


def _as_one_clip(rounding: ir.Rounding) -> ir.Scaling | None:
    """With single numbers, if it only shifts and clips, and all channels alike."""
    if not isinstance(rounding, ir.Scaling) or not rounding.only_shifts:
        return None
    low, high, bias = (
        ir.compact(np.asarray(n)) for n in (rounding.low, rounding.high, rounding.bias)
    )
    if low.ndim or high.ndim:
        return None
    return ir.Scaling(rounding.dtype, int(low), int(high), bias=int(bias) + rounding.zero_point)


def _changes_nothing(rounding: ir.Rounding | None, value: Value) -> bool:
    """Whether it is the one with which a join only keeps its parts' type."""
    match rounding:
        case ir.Scaling(zero_point=0) if rounding.only_shifts and not np.any(rounding.bias):
            values = value.type.values
            return bool(np.all(rounding.low == values.min) and np.all(rounding.high == values.max))
        case ir.Threshold() if np.all(rounding.scale == 1) and not np.any(rounding.offset):
            return all(part.dtype == "bipolar" for part in value.op.operands)
    return False


def _then(first: ir.Scaling, second: ir.Scaling) -> ir.Scaling:
    """One rounding that does both, where the second only shifts and clips."""
    shift = int(np.ravel(second.bias)[0]) + second.zero_point
    low, high = (np.clip(end + shift, second.low, second.high) for end in (first.low, first.high))
    zero_point = first.zero_point + shift
    return dataclasses.replace(first, dtype=second.dtype, low=low, high=high, zero_point=zero_point)
