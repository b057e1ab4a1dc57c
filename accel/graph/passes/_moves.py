"""Keeping the transposes, slices and joins between layers on the accelerator.

Exporters spell one rearrangement in many ways, so a run of them is applied to the values' own
numbers. What matters is whether the result picks whole rows, and the same channels of each.
"""

import dataclasses
import functools
import math
from typing import NamedTuple

import numpy as np

from accel.graph import ir
from accel.graph.ir import Graph, Shape, Value, reshaped
from accel.graph.passes._reach import before_products
from accel.graph.passes._vectors import is_bytes, selected, takes_channels
from isa import Config, Extension

_ZERO = -1  # in place of a channel's number: a border of zeros
_ON_CHIP = ir.Layer | ir.Lookup | ir.MaxPool | ir.RowJoin
_POINTWISE = ir.Requantize | ir.ScaledSum | ir.Multiply | ir.Lookup | ir.OfRows


class _Picks(NamedTuple):
    """Those `channels` of those `rows` of a tensor."""

    source: Value
    rows: np.ndarray
    channels: np.ndarray


def find_moves(graph: Graph, config: Config) -> Graph:
    if not config.has(Extension.VECTOR):
        return graph
    early, picks_of = before_products(graph), functools.cache(_picks)
    straightened = functools.cache(lambda value: _straightened(value, picks_of(value)))

    def rule(value: Value, original: Value) -> Value:
        op = value.op
        if (
            value.is_constant
            or _is_move(value)
            or not (original in early or isinstance(op, ir.Layer))
        ):
            return value
        picks = picks_of(op.data) if type(op) is ir.Dense else None
        if picks and (wider := _reading_all_channels(op, picks)):  # type: ignore[arg-type]
            return wider.named(value.name)
        if any(map(picks_of, op.operands)):
            value = op.with_operands(straightened).named(value.name)
        return _joined(value, value.op) if isinstance(value.op, ir.Concat) else value

    changed = ir.rewritten(graph, rule)
    return graph if changed.outputs == graph.outputs else changed


def _is_move(value: Value) -> bool:
    match value.op:
        case ir.Gather(indices=indices):
            return indices.is_constant
        case ir.Movement() | ir.Pad(fill=0):
            return True
    return False


def _fits_a_row(value: Value) -> bool:
    if value.type.is_float or value.dtype == "bool" or not value.rank or 0 in value.shape:
        return False
    return value.type.values.min >= -(2**15) and value.type.values.max < 2**15


def _picks(value: Value) -> _Picks | None:
    """None unless it is moved from a layer's result, in a way that no other pass deals with."""
    steps, source = list[Value](), value
    while _is_move(source):
        steps, source = [source, *steps], source.op.operands[0]
    if not (isinstance(source.op, _ON_CHIP) and _fits_a_row(source) and _fits_a_row(value)):
        return None
    real = [step.op for step in steps if not isinstance(step.op, ir.Reshape)]
    width, op = source.shape[-1], value.op
    is_split = isinstance(op, ir.Slice) and takes_channels(op) and op.data.shape[-1] == width
    if not real or (is_split and len(real) == 1):
        return None
    numbers = ir.constant(np.arange(1, math.prod(source.shape) + 1).reshape(source.shape), "int32")
    for step in steps:
        numbers = dataclasses.replace(step.op, data=numbers).named()  # type: ignore[call-arg]
    table = ir.array_of(numbers).reshape(-1, value.shape[-1]) - 1
    rows, channels = table.max(axis=1) // width, np.where(table[0] < 0, _ZERO, table[0] % width)
    is_apart = np.array_equal(
        table, np.where(channels < 0, _ZERO, rows[:, None] * width + channels)
    )
    return _Picks(source, rows, channels) if is_apart and rows.min() >= 0 else None


def _straightened(value: Value, picks: _Picks | None) -> Value:
    if not picks:
        return value
    source, rows, channels = picks
    if not np.array_equal(channels, np.arange(source.shape[-1])):
        if not is_bytes(source) or (source.dtype == "bipolar" and _ZERO in channels):
            return value
        source = _with_picked_outputs(source, channels) or selected(source, channels, value.name)
    found = _with_rows(source, rows)
    return reshaped(found, value.shape) if found else value


def _with_rows(source: Value, rows: np.ndarray) -> Value | None:
    matrix = reshaped(source, (-1, source.shape[-1]))
    if np.array_equal(rows, np.arange(matrix.shape[0])):
        return matrix
    sizes, strides, firsts = list[int](), list[int](), rows
    while len(firsts) > 1:  # The innermost loop ends where the distance first changes.
        steps = np.diff(firsts)
        run = int(np.argmax(np.r_[steps != steps[0], True])) + 1
        sizes, strides = [size := math.gcd(run, len(firsts)), *sizes], [int(steps[0]), *strides]
        if size == 1 or (np.diff(firsts.reshape(-1, size)) != steps[0]).any():
            return None
        firsts = firsts[::size]
    view = ir.RowView(matrix, int(rows[0]), tuple(sizes or [1]), tuple(strides or [0]))
    return view.named(f"{source.name}.rows")


def _with_picked_outputs(source: Value, channels: np.ndarray) -> Value | None:
    """A dense layer can give the channels in any order itself."""
    op = source.op
    if type(op) is not ir.Dense or not op.kernel.is_constant or op.kernel.dtype == "bipolar":
        return None
    if not isinstance(op.rounding, ir.Scaling):
        return None
    is_real, count = channels != _ZERO, source.shape[-1]
    numbers = {
        name: np.broadcast_to(getattr(op.rounding, name), count)[channels] * is_real
        for name in ("low", "high", "scale", "bias", "offset")
    }
    weights = ir.array_of(op.kernel)[channels] * is_real[:, None]
    layer = dataclasses.replace(
        op,
        kernel=ir.constant(weights, op.kernel.dtype, op.kernel.name),
        rounding=dataclasses.replace(op.rounding, **numbers),
        spare=weights[~is_real].size + op.spare * int(is_real.sum()) // count,
    )
    return layer.named(source.name)


def _reading_all_channels(op: ir.Dense, picks: _Picks) -> ir.Dense | None:
    """The same layer with zeros for the channels that it was not to read."""
    source, rows, channels = picks
    is_plain = op.data.rank == 2 and op.kernel.is_constant and op.kernel.dtype != "bipolar"
    is_most = len(np.unique(channels[channels >= 0])) == len(channels) > source.shape[-1] // 8
    if not (is_plain and is_most and (data := _with_rows(source, rows))):
        return None
    weights = np.zeros((op.kernel.shape[0], source.shape[-1]), op.kernel.type.container)
    weights[:, channels] = ir.array_of(op.kernel)
    return dataclasses.replace(
        op,
        data=reshaped(data, (-1, source.shape[-1])),
        kernel=ir.constant(weights, op.kernel.dtype, op.kernel.name),
        spare=op.spare + weights.size - math.prod(op.kernel.shape),
    )


def _joined(value: Value, op: ir.Concat) -> Value:
    sources = (part.op.data if isinstance(part.op, ir.Reshape) else part for part in op.parts)
    is_on_chip = any(isinstance(source.op, _ON_CHIP | ir.RowView) for source in sources)
    if not (is_on_chip and _fits_a_row(value)) or op.axis == value.rank - 1:
        return value
    shape = math.prod(value.shape[: op.axis]), -1, value.shape[-1]
    parts = tuple(_in_shape(part, shape) for part in op.parts)
    return reshaped(ir.RowJoin(parts, value.dtype).named(value.name), value.shape)


def _in_shape(value: Value, shape: Shape) -> Value:
    if value.is_constant:
        return ir.constant(ir.array_of(value).reshape(shape), value.dtype, value.name)
    return reshaped(value.op.data if isinstance(value.op, ir.Reshape) else value, shape)


def follow_rows(graph: Graph, config: Config) -> Graph:
    """What works row by row takes the shape of the layer before, so that the two can be chained."""

    def rule(value: Value, original: Value) -> Value:
        if isinstance(op := value.op, ir.Reshape):
            return _in_shape(op.data, op.sizes) if isinstance(op.data.op, ir.Reshape) else value
        images = [x for x in op.operands if x is not getattr(op, "table", None)]
        if not isinstance(op, _POINTWISE) or any(x.shape != value.shape for x in images):
            return value
        sources = (x.op.data for x in images if isinstance(x.op, ir.Reshape))
        alike = (
            x for x in sources if isinstance(x.op, _ON_CHIP) and x.shape[-1:] == value.shape[-1:]
        )
        if not (lead := next(alike, None)):
            return value
        moved = op.with_operands(lambda x: _in_shape(x, lead.shape) if x in images else x)
        return reshaped(moved.named(value.name), value.shape)

    changed = ir.rewritten(graph, rule) if config.has(Extension.VECTOR) else graph
    return graph if changed.outputs == graph.outputs else changed
