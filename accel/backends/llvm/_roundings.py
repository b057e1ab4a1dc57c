"""The steps of a layer's rounding that LLVM does not find good instructions for by itself."""

from collections.abc import Callable

from llvmlite import ir as ll

from accel import ir
from accel.backends.llvm._arithmetic import Arithmetic, Value, constant, like
from accel.backends.llvm._processor import Processor

_I32, _I64 = ll.IntType(32), ll.IntType(64)
_DOWNWARDS = _I32(9)  # a rounding mode as AVX-512 spells it, with no exceptions raised


def fused(
    expr: ir.Expr, builder: Value, cpu: Processor, lanes: int, values: Callable[..., list[Value]]
) -> Value:
    """The value of `expr`, if it is one of these steps. `values` gives those of its parts.

    The only users of `lrint` keep their reals exact, so fusing their steps changes nothing.
    """
    math = Arithmetic(builder)
    match expr:
        case ir.Unary(op="lrint", value=ir.Binary(op="+", a=ir.Binary(op="*") as product, b=z)):
            real = math.intrinsic("fmuladd", *values(product.a, product.b, z))
            return math.intrinsic("lrint", real, result=like(real, _I32))
        case ir.Unary(op="lrint", value=ir.Unary(op="floor", value=total)) if (
            lanes > 1 and "avx512f" in cpu.features and (three := _widened(total, "float32"))
        ):
            return math.in_pieces(16, lambda *own: _floor_of_fma(math, *own), *values(*three))
        case ir.Unary(op="lrint"):
            [real] = values(expr.value)
            return math.intrinsic("lrint", real, result=like(real, _I32))
        case ir.Cast(dtype="int32", value=ir.Binary(op=">>", a=total, b=ir.Const(value=31))) if (
            lanes % 2 == 0 and "sse4.1" in cpu.features and (three := _widened(total, "int32"))
        ):
            return _upper_half(builder, *values(*three))
    return None


def _widened(total: ir.Expr, dtype: str) -> list[ir.Expr]:
    """`x`, `y` and `z` as values of `dtype`, if `total` is `x × y + z` in a wider type."""

    def narrow(part: ir.Expr) -> ir.Expr | None:
        if isinstance(part, ir.Const) and dtype == "int32" and abs(part.value) < 2**31:
            return ir.const(part.value, dtype)
        return part.value if isinstance(part, ir.Cast) and part.value.dtype == dtype else None

    match total:
        case ir.Binary(op="+", a=ir.Binary(op="*", a=x, b=y), b=z) if ir.dtypes.bits(z.dtype) == 64:
            found = [part for part in map(narrow, (x, y, z)) if part is not None]
            return found if len(found) == 3 and total.dtype != "uint64" else []
    return []


def _floor_of_fma(math: Arithmetic, x: Value, y: Value, z: Value) -> Value:
    """Rounding down never passes a whole number that float32 holds, so the floor is exact."""
    real = math.call("llvm.x86.avx512.vfmadd.ps.512", x.type, x, y, z, _DOWNWARDS)
    blank, every = ll.Constant(like(x, _I32), None), ll.IntType(16)(-1)
    return math.call(
        "llvm.x86.avx512.mask.cvtps2dq.512", blank.type, real, blank, every, _DOWNWARDS
    )


def _upper_half(b: Value, *operands: Value) -> Value:
    """`x × y + z >> 31`, with even and odd lanes apart, as the processor multiplies them."""
    whole = operands[0].type
    pairs, halves = ll.VectorType(_I64, whole.count // 2), []
    for up, move, distance in ((32, b.lshr, 31), (0, b.shl, 1)):
        x, y, z = (
            b.ashr(b.shl(b.bitcast(each, pairs), constant(pairs, up)), constant(pairs, 32))
            for each in operands
        )
        halves.append(b.bitcast(move(b.add(b.mul(x, y), z), constant(pairs, distance)), whole))
    picks = [lane + lane % 2 * whole.count for lane in range(whole.count)]
    return Arithmetic(b).shuffle(halves[0], picks, halves[1])
