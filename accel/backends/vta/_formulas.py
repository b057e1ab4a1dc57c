"""Reading an expression as what a nest computes: a front end's term, and then the finish stage."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

from accel import ir, te
from accel.backends.vta._scopes import memory_of
from accel.backends.vta._select_dma import preserves
from isa import Addend, Factor, Memory, Rounding
from isa.internal import TABLE_ENTRIES

_VALUE, _WORDS = ir.Var("int32", "value"), [ir.Var("int64", f"word{i}") for i in range(2)]


@dataclass
class Formula:
    """The fields of an instruction, and what it reads for each operand."""

    fields: dict[str, int] = field(default_factory=dict)
    reads: dict[str, ir.Load] = field(default_factory=dict)

    def __or__(self, other: "Formula") -> "Formula":
        return Formula(self.fields | other.fields, self.reads | other.reads)


def finish_of(value: ir.Expr) -> tuple[Formula, ir.Expr]:
    """The table and the rounding that end `value`, and the expression that they are applied to."""
    found = Formula()
    match value := _plain(value):
        case ir.Load(indices=(*which, ir.Binary(op="&", b=ir.Const(value=mask)) as index)) if (
            _is_in(value, Memory.TABLE) and mask + 1 == TABLE_ENTRIES == value.source.shape[-1]
        ):
            table = ir.Load(value.dtype, value.source, (*which, ir.ZERO))
            found, value = Formula({"lookup": 1}, {"table": table}), _plain(index.a)
    words = [load for load in ir.distinct(value, ir.Load) if _is_in(load, Memory.QNT)]
    words = sorted(
        dict.fromkeys(words), key=lambda load: ir.Linear.of(ir.flat_index(load)).constant
    )
    if len(words) == len(_WORDS) and ir.same(ir.flat_index(words[0]) + 1, _after(words[1])):
        for inner in _without_records(value):
            named = dict(zip(words, _WORDS, strict=True)) | {inner: _VALUE.astype("int64")}
            if fields := _roundings().get(_replaced(value, named)):
                return found | Formula(fields, {"qnt": words[0]}), _plain(inner)
    return found, value


def _after(load: ir.Load) -> ir.Expr:
    """The position of `load`, written as one more than that of the value before it."""
    return ir.Linear.of(ir.flat_index(load)).plus(ir.Linear({}, -1)).expr() + 1


def _without_records(value: ir.Expr) -> Iterator[ir.Expr]:
    """The widened int32 values within `value`, outermost first."""
    casts = (cast for cast in ir.distinct(value, ir.Cast) if cast.dtype == "int64")
    return (cast for cast in casts if cast.value.dtype == "int32")


def _replaced(value: ir.Expr, parts: dict[ir.Expr, ir.Expr]) -> ir.Expr:
    @functools.cache
    def visit(node: ir.Expr) -> ir.Expr:
        return parts[node] if node in parts else ir.map_children(node, visit)

    return visit(value)


@functools.cache
def _roundings() -> dict[ir.Expr, dict[str, int]]:
    return {
        ir.simplify(te.requantize(_VALUE, _WORDS[0], _WORDS[1], mode.name.lower(), clamped), {}): {
            "rounding": mode,
            "unclamped": int(not clamped),
        }
        for mode in (Rounding.EVEN, Rounding.TFLITE)
        for clamped in (True, False)
    }


def product_of(term: ir.Expr) -> Formula | None:
    """`(row − zero_point) × weight`, in either order."""
    for left, right in _operands(term, "*"):
        if (row := _row(left)) and isinstance(right, ir.Load) and _is_in(right, Memory.WGT):
            return row | Formula(reads={"wgt": right})
    return None


def vector_of(term: ir.Expr) -> Formula | None:
    """A scaled row, an addend, or their sum. Of two addends, `_fuse` makes one a DOT's start."""
    if ir.same(term := _plain(term), ir.ZERO):
        return Formula()
    for left, right in _operands(term, "+"):
        if (scaled := _scaled(left)) and (addend := _addend(right)):
            is_same = ir.same(scaled.reads.get("acc", addend.reads["acc"]), addend.reads["acc"])
            return scaled | addend if is_same else None
        if all(isinstance(each, ir.Load) and _is_in(each, Memory.ACC) for each in (left, right)):
            return Formula({"addend": Addend.ACC, "accumulate": 1}, {"acc": left, "start": right})  # type: ignore[dict-item]
    return _scaled(term) or _addend(term)


def _scaled(term: ir.Expr) -> Formula | None:
    match term:
        case ir.Cast(dtype="int32", value=ir.Expr(dtype="int64") as wide):
            return _scaled(wide)
        case ir.Binary(op=">>", a=ir.Binary(op="+", b=ir.Const(value=half)) as nudged) if (
            isinstance(term.b, ir.Const) and 2 * half == 1 << term.b.value
        ):
            product = _product(nudged.a)
            return product and product | Formula({"shift": term.b.value})
    return _product(term)


def _product(term: ir.Expr) -> Formula | None:
    if row := _row(term):
        return row | Formula({"imm": 1})
    for left, right in _operands(term, "*"):
        if not (row := _row(left)):
            continue
        if isinstance(right, ir.Const):
            return row | Formula({"imm": right.value}) if right.value else Formula()
        if isinstance(right, ir.Load) and _is_in(right, Memory.ACC):
            return row | Formula({"factor": Factor.ACC}, {"acc": right})
        if ir.same(left, right):
            return row | Formula({"factor": Factor.SRC})
    return None


def _addend(term: ir.Expr) -> Formula | None:
    for load in ir.distinct(term, ir.Load)[:1]:
        if _is_in(load, Memory.ACC) and term is load:
            return Formula({"addend": Addend.ACC}, {"acc": load})
        if _is_in(load, Memory.ACC) and ir.same(term, _plain(te.bit_length(load))):
            return Formula({"addend": Addend.BIT_LENGTH}, {"acc": load})
    return None


def _row(value: ir.Expr) -> Formula | None:
    zero_point = 0
    if isinstance(value, ir.Binary) and value.op in "+-" and isinstance(value.b, ir.Const):
        if ir.dtypes.bits(value.dtype) < 32:  # It would wrap.
            return None
        zero_point = value.b.value * (1 if value.op == "-" else -1)
        value = _plain(value.a)
    if isinstance(value, ir.Load) and _is_in(value, Memory.INP, Memory.ACT):
        return Formula({"zero_point": zero_point}, {"src": value})
    return None


def _operands(term: ir.Expr, op: str) -> list[tuple[ir.Expr, ir.Expr]]:
    """Those of a commutative operation of 32 bits or more, in both orders."""
    if not (isinstance(term, ir.Binary) and term.op == op and ir.dtypes.bits(term.dtype) >= 32):
        return []
    left, right = _plain(term.a), _plain(term.b)
    return [(left, right), (right, left)]


def _plain(value: ir.Expr) -> ir.Expr:
    """Without the casts that change no value."""
    while isinstance(value, ir.Cast) and preserves(value.value.dtype, value.dtype):
        value = value.value
    return value


def _is_in(load: ir.Load, *memories: Memory) -> bool:
    return memory_of(ir.buffer_of(load)) in memories
