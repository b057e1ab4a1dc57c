"""Norms, softmax and gated activations of integers, where the hardware has a vector unit."""

import math

import numpy as np

from accel.graph import ir
from accel.graph.ir import Value
from accel.graph.passes.integers._affine import INT32, Affine, single
from accel.graph.passes.integers._known import Known
from accel.strategy.internal import fixed_point

_WIDE = range(-(2**15), 2**15)
_COARSE_SQUARES = 4096  # A norm first sums its squares in these units.
_SLACK = 1.01  # The tables' errors can take a result a little past 1.
_SETTLED = 2.0**-12  # A gate that is this near to 0 or 1 counts as that.


def of_rows(value: Value, known: Known) -> Affine | None:
    op = value.op
    is_along_rows = isinstance(op, ir.AlongAxes) and op.axes == (value.rank - 1,)
    is_gated = isinstance(op, ir.Unary) and op.function in ir.GATED
    if not (is_along_rows or is_gated) or not value.rank or 0 in value.shape:
        return None
    if not (source := on_one_grid(known.affine(op.operands[0]))):
        return None
    match op:
        case ir.Normalize():
            return _normalized(value, op, source)
        case ir.Softmax(is_log=False) if value.shape[-1] <= fixed_point.LONGEST_ROW:
            is_usual = 2.0**-20 < source.scale < 2.0**10
            return _result(value, ir.RowSoftmax(source.ints, (source.scale,))) if is_usual else None
        case ir.Unary() if not source.is_narrow:
            return _gated(value, op, source)
    return None


def on_one_grid(source: Affine | None) -> Affine | None:
    """With single numbers, if it has those, a positive scale, and at most 16 bits."""
    own = source.unclipped() if source and source.is_exact else None
    if not own or not own.varies_only_along() or not np.all(own.scale > 0):
        return None
    values = own.ints.type.values
    numbers = {name: single(getattr(own, name)) for name in ("scale", "bias", "offset")}
    return own.changed(**numbers) if values.min in _WIDE and values.max in _WIDE else None


def zero_point(source: Affine) -> int | None:
    """The integer that stands for 0, if a nest can take it from rows of this width."""
    zero, half = single(source.steps_of(0)), 2 ** (7 if source.is_narrow else 15)
    return zero if zero is not None and -half <= zero < half else None


def _result(value: Value, op: ir.OfRows, most: float = 1, scale: float = 1) -> Affine:
    bound = math.ceil(most * op.unit * _SLACK)
    return Affine(op.named(value.name), (-bound, bound), scale / op.unit)


def _normalized(value: Value, op: ir.Normalize, source: Affine) -> Affine | None:
    zero, count = zero_point(source), value.shape[-1]
    if (zero is None and not op.centred) or op.epsilon < 0:
        return None
    added = count * op.epsilon / source.scale**2
    largest = max(abs(end - (zero or 0)) for end in source.span)
    if (count * largest**2 + added) / _COARSE_SQUARES + count > INT32[1] or count > 2**15:
        return None
    norm = ir.RowNorm(source.ints, (added,), zero or 0, op.centred)
    return _result(value, norm, scale=math.sqrt(count))


def _gated(value: Value, op: ir.Unary, source: Affine) -> Affine | None:
    def gates(x: np.ndarray) -> np.ndarray:
        x = np.where(x, x, 1e-9)
        return ir.array_of(op.with_operands(lambda _: ir.constant(x, "float64")).named()) / x

    probes = np.geomspace(2.0**-8, 2.0**8, 1024)
    is_open = np.maximum(np.abs(gates(-probes)), np.abs(gates(probes) - 1)) > _SETTLED
    if (zero := zero_point(source)) is None or is_open[-1] or not is_open.any():
        return None
    step = probes[is_open][-1] / 127
    table = np.r_[0, gates(np.arange(-127, 127) * step), 1]
    layer = ir.Gated(source.ints, (source.scale / step, *table.tolist()), zero)
    return _result(value, layer, max(abs(end - zero) for end in source.span), source.scale)
