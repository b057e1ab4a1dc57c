"""The instructions that a GPU has for the step of a sum."""

from collections.abc import Sequence
from typing import Any

from accel import ir, te
from accel.backends.gpu._popcounts import merge_popcounts

WORD_BYTES = 4

_DOTS = {f"dot_{a}_{b}": (a, b) for a in ("int8", "uint8") for b in ("int8", "uint8")}


def byte_of(word: ir.Expr, place: ir.Expr, dtype: str) -> ir.Expr:
    return (word >> place * 8).astype(dtype).astype("int32")


def dot(first: str, second: str) -> te.TensorIntrin:
    """An int32 gains the dot product of the bytes of two int32 words, each as int8 or uint8."""
    a, b = te.placeholder((), "int32", "a"), te.placeholder((), "int32", "b")
    k, name = te.reduce_axis((0, WORD_BYTES), "k"), f"dot_{first}_{second}"
    total = te.compute((), lambda: te.sum(byte_of(a(), k, first) * byte_of(b(), k, second), k))

    def emit(ins: Sequence[ir.Tile], outs: Sequence[ir.Tile]) -> Any:
        return None, te.call_intrin("zero", *outs), te.call_intrin(name, *outs, *ins)

    return te.decl_tensor_intrin(total.op, emit, name)


def dot_types(name: str) -> tuple[str, str] | None:
    return _DOTS.get(name)


def plain_dot(first: str, second: str) -> str:
    """The dot product of the words `a` and `b`, in C."""
    return " + ".join(f"({first}_t)(a >> {n}) * ({second}_t)(b >> {n})" for n in range(0, 32, 8))


def select_instructions(body: ir.Stmt) -> ir.Stmt:
    """As on the CPU, only the step of a sum is a fused multiply-add. All else rounds twice."""

    def select(node: ir.Node) -> ir.Stmt | None:
        match node:
            case ir.Tensorized(call=call) if call.name in _DOTS:
                out, a, b = (ir.Load(t.dtype, t.source, t.indices) for t in call.operands)  # type: ignore[attr-defined]
                return ir.Store(out, ir.Builtin("int32", call.name, (a, b, out)))
            case ir.Tensorized():
                return node.loops
            case ir.For(kind="unroll") if not ir.is_symbolic(node.extent):
                return merge_popcounts(node)
            case ir.Store(out, ir.Binary(op="+", a=total, b=ir.Binary(op="*", a=a, b=b))) if (
                ir.dtypes.is_float(out.dtype) and ir.same(total, out)
            ):
                return ir.Store(out, ir.Builtin(out.dtype, "fma", (a, b, out)))
        return None

    return ir.rewrite(body, select)
