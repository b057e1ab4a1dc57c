"""Finding the work for the vector unit: products of two tensors, upsampling and splits."""

import numpy as np

from accel.graph import ir
from accel.graph.ir import Graph, Value
from accel.strategy import Window
from isa import Config, Error, Extension

_BYTES = range(-128, 128)


def find_vector_work(graph: Graph, config: Config) -> Graph:
    def rule(value: Value, original: Value) -> Value:
        match op := value.op:
            case _ if value.is_constant or 0 in value.shape:
                return value
            case ir.Quantize():
                return _multiplied(op, value.name) or value
            case ir.Resize() if is_bytes(op.data) and (factors := _repeats(op)):
                return ir.Upsample(op.data, factors).named(value.name)
            case ir.Slice() if is_bytes(op.data) and takes_channels(op):
                return _channels(op, value.name, config.block)
        return value

    return ir.rewritten(graph, rule) if config.has(Extension.VECTOR) else graph


def is_bytes(value: Value) -> bool:
    if value.type.is_float or value.dtype == "bool" or not value.rank:
        return False
    return value.type.values.min in _BYTES and value.type.values.max in _BYTES


def _multiplied(op: ir.Quantize, name: str) -> Value | None:
    """The quantised product of two quantised tensors, perhaps clipped, as a layer."""
    product, low, high = op.data.op, -np.inf, np.inf
    if isinstance(product, ir.Clip):
        low, high, product = product.low, product.high, product.data.op
    if not (isinstance(product, ir.Binary) and product.function == "multiply"):
        return None
    left, right = product.left.op, product.right.op
    if not (isinstance(left, ir.Dequantize) and isinstance(right, ir.Dequantize)):
        return None
    numbers = [x for each in (left, right, op) for x in (each.scale, each.zero_point)]
    if any(x.size > 1 for x in numbers) or op.mode not in ("even", "tflite") or op.shifts_first:
        return None
    first, left_zero, second, right_zero, step, zero_point = (x.item() for x in numbers)
    operands = sorted([(left.data, left_zero), (right.data, right_zero)], key=_smaller_last)
    if not all(is_bytes(x) and zero in _BYTES for x, zero in operands) or step <= 0:
        return None
    ends = np.rint(np.array([low, high], np.float32) / np.float32(step)) + zero_point
    least, most = map(int, np.clip(ends, op.low, op.high))
    rounding = ir.Scaling(op.dtype, least, most, first * second / step, zero_point=int(zero_point))
    try:
        rounding.records(1)
    except Error:  # Its numbers are too large for the records.
        return None
    (a, a_zero), (b, b_zero) = operands
    b = ir.reshaped(b, (*[1] * (a.rank - b.rank), *b.shape))
    return ir.Multiply(a, b, (int(a_zero), int(b_zero)), rounding=rounding).named(name)


def _smaller_last(operand: tuple[Value, int]) -> int:
    return -int(np.prod(operand[0].shape))


def _repeats(op: ir.Resize) -> ir.Shape | None:
    """How often it repeats each pixel, down and across, if that is all that it does."""
    factors = tuple(new // old for new, old in zip(op.size, op.data.shape[1:3], strict=True))
    if op.method != "nearest" or min(factors) < 1:
        return None
    _, height, width, _ = op.data.shape
    pixels = np.arange(height * width, dtype=np.int32).reshape(1, height, width, 1)
    picked = ir.array_of(op.with_operands(lambda _: ir.constant(pixels)).named())
    is_repeated = np.array_equal(picked, pixels.repeat(factors[0], 1).repeat(factors[1], 2))
    return factors if is_repeated else None


def takes_channels(op: ir.Slice) -> bool:
    return op.counts[:-1] == op.data.shape[:-1] and set(op.steps) == {1}


def _channels(op: ir.Slice, name: str, block: int) -> Value:
    """Whole blocks are copied. If it wants only part of those, the array then picks that out."""
    start, count, total = op.starts[-1], op.counts[-1], op.data.shape[-1]
    begin, end = start - start % block, min(start + count + -(start + count) % block, total)
    blocks = op.data
    if end - begin < total:
        blocks = ir.Channels(op.data, begin, end - begin).named(name)
    return (
        blocks if end - begin == count else selected(blocks, start - begin + np.arange(count), name)
    )


def selected(data: Value, channels: np.ndarray, name: str) -> Value:
    """The array picks those `channels`. A number below 0 gives a channel of zeros."""
    values, (*front, total) = data.type.values, data.shape
    rounding = (
        ir.Threshold("bipolar")
        if values.bipolar
        else ir.Scaling(data.dtype, values.min, values.max)
    )
    image = ir.reshaped(data, data.shape if data.rank == 4 else (-1, 1, 1, total))
    kernel = ir.constant(
        np.int8(np.arange(total)[None, None, :, None] == channels), "int8", f"{name}.selection"
    )
    picked = ir.Conv(image, kernel, Window((1, 1)), rounding=rounding, is_counted=False)
    return ir.reshaped(picked.named(name), (*front, len(channels)))
