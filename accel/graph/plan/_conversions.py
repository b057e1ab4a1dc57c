"""A change of layout as a kernel of the library's."""

import math

from accel import te
from accel.graph.plan._kernels import Kernel, Slot, single
from accel.graph.plan._plan import Buffer, Convert
from accel.strategy import Call, Plain, Ref, TensorType


def stored_type(buffer: Buffer) -> TensorType:
    """The array that a buffer is to the host."""
    return (
        TensorType((buffer.size,), "uint8")
        if buffer.share_bytes
        else Plain(buffer.layout.packed).packed
    )


def conversion(step: Convert) -> Kernel:
    """Placing it raises `NotImplementedError` if a layout is stated only in NumPy."""
    source, target = step.source, step.target
    calls: list[tuple] = []
    if source.share_bytes:
        calls.append((_spread, source.layout.packed))
    if source.layout != target.layout:
        calls.append((source.layout.unpacking,))
        if source.layout.tensor.shape != target.layout.tensor.shape:
            calls.append(("reshape", target.layout.tensor.shape))
        calls.append((target.layout.packing,))
    if target.share_bytes:
        calls.append((_gathered, target.layout.packed.values.bits))
    chain = tuple(
        Call(function, (Ref(i), *args))
        for i, (function, *args) in enumerate(calls or [("identity",)])
    )
    return single(
        "library",
        (Slot("source", stored_type(source)),),
        Slot("layout", stored_type(target)),
        {"calls": chain},
    )


def _spread(stored: te.Tensor, packed: TensorType) -> te.Tensor:
    """A byte for each of the narrow values that share the bytes of `stored`."""
    bits = packed.values.bits

    def value(*index: te.Expr) -> te.Expr:
        flat = sum(at * math.prod(packed.shape[axis + 1 :]) for axis, at in enumerate(index))
        word = stored[flat * bits // 8].astype("int32") << 32 - bits - flat * bits % 8
        return (word >> 32 - bits).astype(packed.container.name)

    return te.compute(packed.shape, value, "spread")


def _gathered(packed: te.Tensor, bits: int) -> te.Tensor:
    """Undoes `_spread`. The accelerator's elements fill whole bytes."""
    lanes = 8 // bits

    def byte(at: te.Expr) -> te.Expr:
        def lane(k: int) -> te.Expr:
            strides = (math.prod(packed.shape[axis + 1 :]) for axis in range(packed.ndim))
            index = (
                (at * lanes + k) // stride % size
                for stride, size in zip(strides, packed.shape, strict=True)
            )
            return (packed(*index).astype("int32") & (1 << bits) - 1) << k * bits

        return sum(map(lane, range(1, lanes)), lane(0)).astype("uint8")

    return te.compute((math.prod(packed.shape) // lanes,), byte, "gathered")
