"""Finding attention among the operators that an exporter has spelt it with."""

from collections.abc import Callable
from typing import NamedTuple

from accel.graph import ir
from accel.graph.ir import Binary, Builder, Value, number_of

MASKED = -1000.0  # A term at or below this is there to hide a value, not to shift it.


class Term(NamedTuple):
    """`factor × values` is added to scores of that `shape`, against which it broadcasts."""

    values: Value
    factor: float
    shape: ir.Shape


class SpeltAttention(NamedTuple):
    """`softmax(factor × scores + terms) @ values`, where `scores` is queries @ transposed keys."""

    scores: Value
    factor: float
    terms: tuple[Term, ...]
    softmax: Value
    values: Value


def attention_of(value: Value) -> SpeltAttention | None:
    """The attention that ends in `value`. Any roundings within it are passed over."""
    if not isinstance(op := value.op, ir.MatMul) or not value.type.is_float or 0 in value.shape:
        return None
    softmax = _behind(op.left, _without_nan_guard)
    if not isinstance(softmax.op, ir.Softmax) or softmax.op.is_log or op.right.is_constant:
        return None
    if softmax.op.axes != (softmax.rank - 1,) or not (found := _scores(softmax.op.data, 1.0)):
        return None
    scores, factor, terms = found
    if len({shape[-2:] for shape in (op.left.shape, scores.shape, *(t.shape for t in terms))}) > 1:
        return None
    return SpeltAttention(scores, factor, terms, softmax, op.right)


def _behind(value: Value, further: Callable[[Value], Value] = lambda value: value) -> Value:
    """What `value` is a copy of, but for a rounding or the shape of its leading axes."""
    match op := value.op:
        case ir.Dequantize(Value(op=ir.Quantize(data))):
            return _behind(data, further)
        case ir.Reshape(data) if data.shape[-1:] == op.sizes[-1:]:
            return _behind(data, further)
        case ir.Clip(data, low, high) if low <= MASKED and high >= -MASKED:
            return _behind(data, further)
    return value if (source := further(value)) is value else _behind(source, further)


def _without_nan_guard(value: Value) -> Value:
    """PyTorch and ONNX's own operator put zeros where a row was masked as a whole."""
    match value.op:
        case ir.Select(Value(op=ir.Unary("isnan", tested)), _, data) if tested is data:
            return data
        case ir.Select(
            Value(
                op=Binary(
                    "equal",
                    Value(
                        op=ir.Reduce(),
                    ),
                    least,
                )
            ),
            zero,
            data,
        ):
            return data if hides(least) and number_of(zero) == 0 else value
        case ir.Select(condition, _, data) if condition.is_constant and data.shape == value.shape:
            return value if ir.array_of(condition).any() else data
    return value


def _scores(value: Value, factor: float) -> tuple[Value, float, tuple[Term, ...]] | None:
    match op := (value := _behind(value)).op:
        case ir.MatMul() if not (op.left.is_constant or op.right.is_constant) and factor > 0:
            return value, factor, ()
        case Binary("multiply" | "divide", data, other) if number := number_of(other):
            return _scores(data, factor * number if op.function == "multiply" else factor / number)
    for data, term in _sums(value):
        if data.shape == value.shape and (found := _scores(data, factor)):
            return *found[:2], (*found[2], Term(term, factor, value.shape))
    return None


def _sums(value: Value) -> list[tuple[Value, Value]]:
    """The ways to read `value` as some scores plus a term."""
    b = Builder(value.name)
    match value.op:
        case Binary("add", left, right):
            return [(left, right), (right, left)]
        case Binary("subtract", left, right):
            return [(left, b.unary("negative", right))]
        case ir.Select(condition, data, fill) if hides(fill):
            return [(data, b.select(condition, 0, ir.constant(ir.compact(ir.array_of(fill)))))]
        case ir.Select(condition, fill, data) if hides(fill):
            return [(data, b.select(condition, ir.constant(ir.compact(ir.array_of(fill))), 0))]
    return []


def hides(value: Value) -> bool:
    """Whether it is the constant that a mask puts in place of scores."""
    return value.is_constant and 0 not in value.shape and ir.array_of(value).max() <= MASKED
