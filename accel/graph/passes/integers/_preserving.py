"""The operators through which a tensor stays integers times a scale."""

import dataclasses
import math
from fractions import Fraction

import numpy as np

from accel.graph import ir
from accel.graph.ir import Builder, Value, compact
from accel.graph.passes.integers._affine import (
    MOST_FACTOR,
    Affine,
    is_per_channel,
    stored_on_host,
    whole,
)
from accel.graph.passes.integers._joins import concatenated, padded
from accel.graph.passes.integers._known import Known
from accel.graph.passes.integers._pools import averaged, largest, reduced


def preserved(value: Value, known: Known) -> Affine | None:
    match op := value.op:
        case ir.Binary():
            return in_its_type(_arithmetic(value, op, known), value)
        case ir.Concat():
            return concatenated(value, op, known)
        case ir.Select():
            return _chosen(value, (op.then, op.otherwise), known)
    if not (op.operands and (source := known.affine(op.operands[0]))):
        return None
    match op:
        case ir.Dequantize():
            return source.less(op.zero_point).mapped(op.scale.astype(np.float64))
        case ir.Cast():
            return in_its_type(source, value)
        case ir.Clip():
            return source.clipped(op.low, op.high)
        case ir.Unary("negative"):
            return in_its_type(source.mapped(-1.0), value)
        case ir.Unary("logical_not") if op.data.dtype == "bool":
            return source.mapped(-1.0, 1.0)
        case ir.Unary("abs"):
            return in_its_type(_magnitude(value, source), value)
        case ir.Gather() if not op.indices.is_constant:
            picked = ir.Gather(source.ints, known.real(op.indices), op.axis).named(value.name)
            return source.compacted().changed(ints=picked) if source.varies_only_along() else None
        case ir.Movement() | ir.Resize(method="nearest"):
            return source.moved(lambda x: dataclasses.replace(op, data=x).named(value.name))
        case ir.Pad():
            return padded(value, op, source)
        case ir.MaxPool():
            return largest(value.name, source, op.window)
        case ir.AveragePool():
            return averaged(value.name, source, op)
        case ir.Reduce(function="sum" | "max" | "min") if op.axes:
            return in_its_type(reduced(value, op, source), value)
        case ir.Reduce(function="mean") if op.axes and value.type.is_float:
            return reduced(value, op, source)
    return None


def in_its_type(result: Affine | None, value: Value) -> Affine | None:
    """Integer types wrap and cut fractions off, so the result must need neither."""
    if result is None or value.type.is_float or 0 in value.shape:
        return result
    (least, most), values = result.reach(), value.type.values
    step = result.scale * (2 if result.ints.dtype == "bipolar" else 1)
    are_whole = all(whole(each) is not None for each in (step, least, most, *result.reach(False)))
    fits = values.min <= np.min(least) and np.max(most) <= values.max
    return result if are_whole and fits and not result.slack else None


def _arithmetic(value: Value, op: ir.Binary, known: Known) -> Affine | None:
    for own, other in ((op.left, op.right), (op.right, op.left)):
        match op.function, other.op:
            # Training spells a rounding `x + (round(x) − x)` for its gradients, and exports too.
            case "add", ir.Binary("subtract", result, x) if x is own and value.type.is_float:
                if result.shape == value.shape:
                    return known.affine(result)
        if other.is_constant and own.shape == value.shape and (source := known.affine(own)):
            numbers = compact(ir.array_of(other))
            is_sum = op.function in ("add", "subtract") and not own.is_constant
            # A rounding can add a number for each channel. More than that takes a sum.
            if is_sum and not is_per_channel(numbers) and (total := _sum(value, op, known)):
                return total
            return _with_numbers(value, op.function, source, numbers, own is op.left)
    if op.function in ("maximum", "minimum"):
        return _chosen(value, (op.left, op.right), known)
    return _sum(value, op, known) if op.function in ("add", "subtract") else None


def _with_numbers(
    value: Value, function: str, source: Affine, array: np.ndarray, is_first: bool
) -> Affine | None:
    numbers = array.astype(np.float64)
    if not np.isfinite(numbers).all():
        return None
    match function:
        case "add" | "subtract" if is_first and not value.type.is_float:
            return source.less(numbers if function == "subtract" else -numbers)
        case "add":
            return source.mapped(term=numbers)
        case "subtract":
            return source.mapped(term=-numbers) if is_first else source.mapped(-1.0, numbers)
        case "multiply":
            return source.mapped(numbers)
        case "divide" if is_first and numbers.all() and value.type.is_float:
            return source.mapped(1 / numbers)
        case "maximum":
            return source.clipped(numbers, math.inf)
        case "minimum":
            return source.clipped(-math.inf, numbers)
    return None


def _sum(value: Value, op: ir.Binary, known: Known) -> Affine | None:
    """Whole factors in the ratio of the two scales leave one rounding, as in ONNX's definition."""
    a, b = (source and source.unclipped() for source in map(known.affine, (op.left, op.right)))
    if not (a and b and a.ints.rank and b.ints.rank and np.all(a.scale) and np.all(b.scale)):
        return None
    b = b.mapped(-1.0) if op.function == "subtract" else b
    ratios = np.asarray(b.scale / a.scale)
    ratio = float(ratios.flat[0])
    widest = max(abs(end) for term in (a, b) for end in term.span)
    most = MOST_FACTOR // 2 if 2**14 < widest <= 2**15 else MOST_FACTOR  # The sum has 32 bits.
    nearest = Fraction(min(abs(ratio), 1 / abs(ratio))).limit_denominator(most)
    first, second = (nearest.denominator, nearest.numerator)[:: 1 if abs(ratio) <= 1 else -1]
    factors = first, second if ratio > 0 else -second
    if not all(factors) or not np.allclose(ratios, ratio, 1e-6, 0):
        return None
    scale = a.scale / first if abs(ratio) <= 1 else b.scale / factors[1]

    low = high = 0
    slack = a.slack + b.slack
    for term, factor in zip((a, b), factors, strict=True):
        ends = [end * factor for end in term.span]
        low, high = low + min(ends), high + max(ends)
        largest = max(np.max(np.abs(end + term.bias)) for end in term.span)
        slack += float(np.max(np.abs(term.scale - factor * scale)) * largest)
    left, right = (
        ir.Broadcast(term.ints, value.shape).named() if term.ints.is_constant else term.ints
        for term in (a, b)
    )
    sums = ir.ScaledSum(left, right, factors).named(value.name)
    bias = a.bias * factors[0] + b.bias * factors[1]
    total = Affine(sums, (low, high), scale, bias, a.offset + b.offset, slack=slack)
    return total if total.fits_32_bits else None


def _magnitude(value: Value, source: Affine) -> Affine | None:
    own, b = source.narrowed(), Builder(value.name)
    if not own or (zero := own.steps_of(0)) is None or np.abs(zero).max() >= 2**15:
        return None
    steps = b.unary("abs", b.subtract(b.cast(own.ints, "int32"), zero))
    most = max(int(np.abs(end - zero).max()) for end in own.span)
    return stored_on_host(Affine(steps, (0, most), np.abs(own.scale), slack=own.slack))


def _chosen(value: Value, choices: tuple[Value, Value], known: Known) -> Affine | None:
    """Of an operator that picks between `choices`, if both lie on the finer one's grid."""
    sources = {
        each: source and source.narrowed()
        for each in choices
        if not each.is_constant
        for source in [known.affine(each)]
    }
    found = [source for source in sources.values() if source and source.is_exact]
    if not found or len(found) < len(sources) or 0 in value.shape:
        return None
    finest = min(found, key=lambda source: np.abs(source.scale).min())
    grid, b = finest.changed(scale=np.abs(finest.scale), bias=0), Builder(value.name)
    steps, ends = {}, []
    for each in choices:
        if source := sources.get(each):
            with np.errstate(all="ignore"):
                factor = whole(np.divide(source.scale, grid.scale))
            term = grid.steps_of(source.bias * source.scale + source.offset)
        else:
            factor, term = np.zeros((), int), grid.steps_of(ir.array_of(each).astype(np.float64))
        if factor is None or term is None or max(np.abs(factor).max(), np.abs(term).max()) > 2**16:
            return None
        ends += [end * factor + term for end in (source.span if source else [0])]
        steps[each] = (
            b.add(b.multiply(b.cast(source.ints, "int32"), factor), term)
            if source
            else ir.constant(np.broadcast_to(term, each.shape), "int32")
        )
    ints = b.emit(value.op.with_operands(lambda each: steps.get(each) or known.real(each)))
    span = min(int(end.min()) for end in ends), max(int(end.max()) for end in ends)
    return stored_on_host(grid.changed(ints=ints, span=span))
