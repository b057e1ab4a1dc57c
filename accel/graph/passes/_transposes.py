"""Putting off transposes and reshapes until some operator needs its values in that order.

An importer wraps each convolution of an NCHW model in two transposes. Here they cancel, and all the
operators between work on NHWC. A product with a constant matrix becomes a dense layer.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from accel.graph import ir
from accel.graph.ir import Graph, Shape, Value, reshaped, transposed
from accel.graph.passes._view import View

_CHANNELS_LAST = (0, 2, 3, 1)


class Seen(NamedTuple):
    """What stands for a value of the old graph: a new one, and how to look at it."""

    value: Value
    view: View

    @staticmethod
    def of(value: Value, order: Sequence[int] | None = None) -> "Seen":
        """Axis i of `value` is the old value's axis `order[i]`."""
        return Seen(
            value, View.of(value.shape, None if order is None else np.argsort(order).tolist())
        )

    def plain(self) -> Value:
        moved = transposed(self.value, self.view.axes) if self.view.moves_values else self.value
        return reshaped(moved, self.view.shape)

    def reshaped(self, shape: Sequence[int]) -> "Seen":
        return Seen(self.value, self.view.reshaped(shape))

    def transposed(self, order: Sequence[int]) -> "Seen":
        if view := self.view.transposed(order):
            return Seen(self.value, view)
        # As when a vision transformer makes tokens of an image's pixels.
        if (merged := self.view.merged()) and (view := merged.transposed(order)):
            return Seen(reshaped(self.value, merged.stored), view)
        return Seen(self.plain(), View.of(self.view.shape, order))

    def in_order(self, order: Shape) -> Value:
        """With as many axes as `order` has, as in broadcasting, and in that order."""
        shape = self.view.shape
        return self.reshaped((1,) * (len(order) - len(shape)) + shape).transposed(order).plain()


def sink_transposes(graph: Graph) -> Graph:
    seen: dict[Value, Seen] = {}
    images: set[Value] = set()  # what the accelerator is likely to leave as a blocked image
    for value in graph.values:
        operands = [seen[operand] for operand in value.op.operands]
        match op := value.op:
            case ir.Reshape() if not value.is_constant:
                seen[value] = operands[0].reshaped(op.sizes)
            case ir.Transpose() if not value.is_constant:
                seen[value] = operands[0].transposed(op.axes)
            case _ if value.is_constant:
                seen[value] = _as_written(value, seen)
            case ir.Elementwise():
                seen[value] = _elementwise(value, seen)
            case ir.Slice() | ir.Pad() | ir.Tile() | ir.Concat() | ir.AlongAxes():
                order = _order_for(op, operands)
                new = {each: seen[each].in_order(order) for each in op.operands}
                moved = op.permuted(order).with_operands(new.__getitem__)
                seen[value] = Seen.of(moved.named(value.name), order)
            case ir.MatMul():
                dense = _dense(value, seen[op.left], seen[op.right], op.left in images)
                seen[value] = dense or _as_written(value, seen)
            case _:
                seen[value] = _as_written(value, seen)
        is_image = isinstance(op, ir.Conv | ir.ConvTranspose | ir.Pool)
        if is_image or (not isinstance(op, ir.Unary) and images.intersection(op.operands)):
            images.add(value)
    return ir.with_outputs(graph, lambda value: seen[value].plain())


def _as_written(value: Value, seen: dict[Value, Seen]) -> Seen:
    return Seen.of(ir.on_operands(value, {each: seen[each].plain() for each in value.op.operands}))


def _order_for(op: ir.Op, operands: Sequence[Seen]) -> Shape:
    """That of an operand that is not stored as it is seen, if there is one."""
    own = tuple(range(len(operands[0].view.shape)))
    if order := next((o for each in operands if (o := each.view.stored_order) != own), None):
        return order
    # These say that axis 1 holds channels, which the accelerator wants last.
    is_image = (isinstance(op, ir.Concat) and op.axis == 1) or getattr(op, "axes", ()) == (2, 3)
    is_quantized = all(isinstance(each.value.op, ir.Dequantize) for each in operands)
    return _CHANNELS_LAST if len(own) == 4 and is_image and is_quantized else own


def _elementwise(value: Value, seen: dict[Value, Seen]) -> Seen:
    op = value.op
    views = [seen[each].view for each in op.operands if not each.is_constant]
    whole = [view for view in views if view.shape == value.shape and not view.is_plain]
    if not whole:
        return _as_written(value, seen)
    lead = max(whole, key=lambda view: view.moves_values)
    arrays = {name: item for name, item in op.fields.items() if isinstance(item, np.ndarray)}
    shapes = [
        *(each.shape for each in op.operands if each.is_constant),
        *(a.shape for a in arrays.values()),
    ]

    if set(views) == {lead} and all(_is_per_channel(shape, lead) for shape in shapes):

        def own(each: Value) -> Value:
            if each.is_constant:
                return reshaped(seen[each].value, _as_row(each.shape))
            return seen[each].value

        rows = {name: array.reshape(_as_row(array.shape)) for name, array in arrays.items()}
        return Seen(dataclasses.replace(op.with_operands(own), **rows).named(value.name), lead)

    order = lead.stored_order
    moved = {
        name: ir.compact(np.array(array, ndmin=value.rank).transpose(order))
        for name, array in arrays.items()
    }
    on_new = op.with_operands(
        lambda each: seen[each].in_order(order) if each.shape else seen[each].plain()
    )
    return Seen.of(dataclasses.replace(on_new, **moved).named(value.name), order)


def _is_per_channel(shape: Shape, view: View) -> bool:
    """Whether a constant of that shape varies at most along the last stored axis."""
    sizes, axis = (1,) * (len(view.shape) - len(shape)) + shape, view.channel_axis
    return math.prod(shape) == 1 or (axis is not None and math.prod(shape) == sizes[axis])


def _as_row(shape: Shape) -> Shape:
    return () if math.prod(shape) == 1 else (math.prod(shape),)


def _dense(value: Value, left: Seen, right: Seen, is_image: bool) -> Seen | None:
    """A product of which one side is a single constant matrix."""

    def is_weights(operand: Seen) -> bool:
        return operand.value.is_constant and math.prod(operand.view.shape[:-2]) == 1

    if not (value.type.is_float or value.dtype == "int32") or 0 in left.view.shape + value.shape:
        return None
    if is_weights(right):
        matrix = reshaped(right.plain(), right.view.shape[-2:])
        return _by_weights(value.name, left, matrix, is_image).reshaped(value.shape)
    if not is_weights(left):
        return None
    matrix = transposed(reshaped(left.plain(), left.view.shape[-2:]), (1, 0))
    flipped = _by_weights(value.name, _flipped(right), matrix, False)
    return _flipped(flipped.reshaped((*value.shape[:-2], value.shape[-1], value.shape[-2])))


def _flipped(matrices: Seen) -> Seen:
    *batch, rows, columns = range(len(matrices.view.shape))
    return matrices.transposed([*batch, columns, rows])


def _by_weights(name: str, data: Seen, matrix: Value, is_image: bool) -> Seen:
    view, depth = data.view, matrix.shape[0]
    if (
        is_image
        and len(view.stored) == 4
        and view.axes[0] == 0
        and view.shape == (view.stored[0], depth)
    ):
        # A flattened image stays as it lies, and the weights are put in its order instead.
        by_axis = reshaped(matrix, [*ir.picked(view.stored, view.axes[1:]), -1])
        order = [*np.argsort(view.axes[1:]).tolist(), 3]
        rows, matrix = data.value, reshaped(transposed(by_axis, order), matrix.shape)
    else:
        rows = data.reshaped((math.prod(view.shape[:-1]), depth)).plain()
    return Seen.of(ir.Dense(rows, transposed(matrix, (1, 0))).named(name))
