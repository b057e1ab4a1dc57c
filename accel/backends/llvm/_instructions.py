"""The CPU's intrinsics: each as a tensor expression, and as the instructions that carry it out.

A processor that has no such instruction runs the loops that the intrinsic stands for.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir as ll

from accel import ir, te
from accel.backends.llvm._arithmetic import Value, constant
from accel.backends.llvm._expressions import I32, Emitter

WORD_BITS = 32

# For each pair of operand types, by the lanes: the feature and the instruction, best first.
_DOTS = {
    ("uint8", "int8"): {
        16: [("avx512vnni", "x86.avx512.vpdpbusd.512")],
        8: [("avx512vnni", "x86.avx512.vpdpbusd.256"), ("avxvnni", "x86.avx512.vpdpbusd.256")],
    },
    ("int8", "int8"): {4: [("dotprod", "aarch64.neon.sdot.v4i32.v16i8")]},
    ("int16", "int16"): {
        16: [("avx512bw", "x86.avx512.pmaddw.d.512")],
        8: [("avx2", "x86.avx2.pmadd.wd")],
        4: [("sse2", "x86.sse2.pmadd.wd")],
    },
}
# Those that add pairs of products of bytes in 16 bits.
_SHORT_DOTS = {
    32: [("avx512bw", "x86.avx512.pmaddubs.w.512")],
    16: [("avx2", "x86.avx2.pmadd.ub.sw")],
    8: [("ssse3", "x86.ssse3.pmadd.ub.sw.128")],
}


def dot(data_type: str, kernel_type: str, lanes: int, dtype: str = "int32") -> te.TensorIntrin:
    """Each lane gains the dot product of one word of data with its own word of the kernel.

    With a `dtype` of int16, a word is two bytes, whose products must add up within that type.
    """
    depth = ir.dtypes.bits(dtype) // ir.dtypes.bits(data_type)
    data = te.placeholder((depth,), data_type, "data")
    kernel = te.placeholder((lanes, depth), kernel_type, "kernel")
    k = te.reduce_axis((0, depth), "k")
    sums = te.compute(
        (lanes,), lambda i: te.sum(data[k].astype(dtype) * kernel[i, k].astype(dtype), k)
    )

    def emit(ins: Sequence[ir.Tile], outs: Sequence[ir.Tile]) -> Any:
        return None, te.call_intrin("cpu.zero", *outs), te.call_intrin("cpu.dot", *outs, *ins)

    return te.decl_tensor_intrin(sums.op, emit, "cpu.dot")


def gather_bits(dtype: str, planes: int, first: int = 0) -> te.TensorIntrin:
    """Of 32 values, a word for each of `planes` bits from bit `first` on. Value k gives bit k."""
    data = te.placeholder((WORD_BITS,), dtype, "data")
    k = te.reduce_axis((0, WORD_BITS), "k")
    words = te.compute((planes,), lambda plane: te.sum(placed_bit(data[k], plane + first, k), k))

    def emit(ins: Sequence[ir.Tile], outs: Sequence[ir.Tile]) -> ir.Call:
        return te.call_intrin("cpu.gather_bits", *outs, *ins, first=first)

    return te.decl_tensor_intrin(words.op, emit, "cpu.gather_bits")


def placed_bit(value: ir.Expr, bit: ir.Expr, place: ir.Expr) -> ir.Expr:
    """A term of `gather_bits`."""
    return (value >> bit & 1).astype("uint32") << place.astype("uint32")


def emit_call(call: ir.Call, at: Emitter) -> bool:
    """Whether the processor has the instruction. If so, it is emitted."""
    emitters = {"cpu.zero": _zero, "cpu.dot": _dot, "cpu.gather_bits": _gather_bits}
    return call.name in emitters and emitters[call.name](at, *call.operands, **call.attrs)  # type: ignore[operator]


def _load(at: Emitter, tile: ir.Tile, llvm_type: Value) -> Value:
    return at.builder.load(at.address(tile), align=1, typ=llvm_type)


def _sums_of(out: ir.Tile) -> Value:
    return ll.VectorType(ll.IntType(ir.dtypes.bits(out.dtype)), out.size)


def _zero(at: Emitter, out: ir.Tile) -> bool:
    at.builder.store(ll.Constant(_sums_of(out), None), at.address(out), align=2)
    return True


def _dot(at: Emitter, out: ir.Tile, data: ir.Tile, kernel: ir.Tile) -> bool:
    by_lanes = _DOTS.get((data.dtype, kernel.dtype), {}) if out.dtype == "int32" else _SHORT_DOTS
    options = by_lanes.get(out.size, [])
    name = next((f"llvm.{name}" for feature, name in options if feature in at.cpu.features), None)
    b, sums = at.builder, _sums_of(out)
    if name is None and ir.dtypes.bits(data.dtype) not in (8, 16):
        return False
    narrow = ll.VectorType(ll.IntType(sums.element.width // data.size), kernel.size)
    x = b.bitcast(at.math.broadcast(_load(at, data, sums.element), out.size), narrow)
    w, total = _load(at, kernel, narrow), _load(at, out, sums)
    if name is None:
        products = b.mul(
            at.math.cast(x, data.dtype, out.dtype), at.math.cast(w, kernel.dtype, out.dtype)
        )
        for k in range(data.size):
            total = b.add(total, at.math.shuffle(products, range(k, kernel.size, data.size)))
    elif "pmadd" in name:
        total = b.add(total, at.math.call(name, sums, x, w))
    else:
        total = at.math.call(name, sums, total, x, w)
    b.store(total, at.address(out), align=2)
    return True


def _gather_bits(at: Emitter, out: ir.Tile, data: ir.Tile, first: int) -> bool:
    if (width := ir.dtypes.bits(data.dtype)) not in (8, 32) or first + out.size > width:
        return False
    b, values = at.builder, _load(at, data, ll.VectorType(ll.IntType(width), WORD_BITS))
    for plane in range(out.size):
        bits = b.and_(values, constant(values.type, 1 << first + plane))
        word = b.bitcast(b.icmp_unsigned("!=", bits, constant(values.type, 0)), I32)
        b.store(word, b.gep(at.address(out), [I32(plane)], source_etype=I32), align=4)
    return True
