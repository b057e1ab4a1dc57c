"""Expressions as WGSL, with the meaning that `ir.evaluate` gives them.

Both sides of a Select are evaluated. That is safe, since no load or division can fault in WGSL.
"""

import itertools
from collections import Counter
from collections.abc import Callable

from accel import ir
from accel.backends.c import Names
from accel.backends.wgsl import _library
from accel.backends.wgsl._types import WIDE, family, literal
from accel.errors import UnsupportedError
from accel.ir import dtypes

_LONGEST = 80  # characters; a longer part gets a name, which also keeps nesting shallow
_NAMES = {
    "+": "add",
    "-": "subtract",
    "*": "multiply",
    "/": "divide",
    "//": "divide",
    "%": "modulo",
    "<": "less",
    "<=": "at_most",
    "==": "equal",
}
_ON_BOOLS = {"&": "&", "|": "|", "^": "!=", "min": "&", "max": "|", "==": "==", "!=": "!="}


def bare(text: str) -> str:
    """Only a text that is wholly in brackets begins with one."""
    return text[1:-1] if text.startswith("(") else text


def call(name: str, *operands: str) -> str:
    return f"{name}({', '.join(map(bare, operands))})"


class Expressions:
    """`read` gives the text of a flat buffer's value, from that of its index."""

    def __init__(self, names: Names, read: Callable[[ir.Buffer, str], str]) -> None:
        self._names, self._read, self._serials = names, read, itertools.count()
        self.extents: dict[ir.Var, int] = {}
        self._declarations: list[str] = []
        self._uses: Counter[ir.Node] = Counter()
        self._texts: dict[ir.Expr, str] = {}

    def print(self, *exprs: ir.Expr) -> tuple[list[str], list[str]]:
        """The declarations that must come first, and the text of each of `exprs`."""
        self._declarations, self._uses, self._texts = [], Counter(), {}
        for expr in exprs:
            self._count(expr)
        return self._declarations, list(map(self._text, exprs))

    def named(self, text: str) -> str:
        """A name for a value. Its declaration joins those of the last `print`."""
        if text.replace("_", "").isalnum():
            return text
        name = f"v{next(self._serials)}"
        self._declarations.append(f"let {name} = {bare(text)};")
        return name

    def index(self, access: ir.Load) -> ir.Expr:
        """WGSL refuses a constant that is out of bounds, even where it is never reached."""
        [index], [size] = access.indices, access.source.shape
        if ir.variables(index) or ir.reads_memory(index):
            return index
        return ir.const(min(max(int(ir.evaluate(index, {})), 0), ir.at_most(size) - 1))

    def _count(self, node: ir.Node) -> None:
        self._uses[node] += 1
        for child in node.children if self._uses[node] == 1 else ():
            self._count(child)

    def _text(self, node: ir.Expr) -> str:
        if node not in self._texts:
            if not (ir.variables(node) or ir.reads_memory(node) or isinstance(node, ir.Builtin)):
                # WGSL would work it out itself, and refuse it if it overflows.
                return literal(ir.evaluate(node, {}).item(), node.dtype)
            text = self._spelt(node)
            is_named = self._uses[node] > 1 or len(text) > _LONGEST
            self._texts[node] = self.named(text) if is_named else text
        return self._texts[node]

    def _spelt(self, node: ir.Expr) -> str:
        match node:
            case ir.Var():
                return self._names.of("i", node, node.name)
            case ir.Load():
                return self._read(ir.buffer_of(node), self._text(self.index(node)))
            case ir.Cast():
                return self._cast(node.value, node.dtype)
            case ir.Select():
                return call("select", *map(self._text, (node.otherwise, node.then, node.condition)))
            case ir.Builtin():
                return call(node.name, *map(self._text, node.operands))
            case ir.Unary(op="popcount"):
                return self._popcount(node.value)
            case ir.Unary():
                return _of_floats(node.op, node.dtype, self._text(node.value))
            case ir.Binary(op="!=") if node.a.dtype != "bool":
                return f"!{self._text(node.a.equal(node.b))}"
            case ir.Binary() if dtypes.is_float(node.a.dtype):
                return _of_floats(node.op, node.a.dtype, self._text(node.a), self._text(node.b))
            case ir.Binary(op="<<" | ">>"):
                return self._shift(node)
            case ir.Binary():
                return self._of_integers(node)
        raise UnsupportedError(f"{node} cannot be written in WGSL")

    def _within(self, expr: ir.Expr, low: int, high: int) -> bool:
        least, most = ir.bounds(expr, self.extents)
        return low <= least and most <= high

    def _of_integers(self, node: ir.Binary) -> str:
        op, kind, a, b = node.op, family(node.a.dtype), self._text(node.a), self._text(node.b)
        if kind == "bool":
            return f"({a} {_ON_BOOLS[op]} {b})" if op in _ON_BOOLS else f"(i32({a}) {op} i32({b}))"
        if op in ("&", "|", "^") or (op in ir.COMPARISONS and kind not in WIDE):
            return f"({a} {op} {b})"
        if op in ("min", "max"):
            return call(f"{op}_{kind}" if kind in WIDE else op, a, b)
        if op == "<=":
            return f"!{call(f'less_{kind}', b, a)}"
        if op in ("//", "%"):
            if kind == "i32" and self._within(node.a, 0, 2**31) and self._within(node.b, 1, 2**31):
                return f"i32({call('u32', a)} {op[0]} {call('u32', b)})"
            text = call(f"{_NAMES[op]}_{kind}", a, b)
        elif kind in WIDE:
            text = call(f"{_NAMES[op]}_{kind if op == '<' else 64}", a, b)
        else:
            text = f"({a} {op} {b})"
        return text if op in ir.COMPARISONS else _wrapped(text, node.dtype)

    def _shift(self, node: ir.Binary) -> str:
        kind, a, b = family(node.dtype), self._text(node.a), self._text(node.b)
        is_left = node.op == "<<"
        if not self._within(node.b, 0, 63 if kind in WIDE else 31):
            text = call(f"shift_{kind}", a, "-" * (not is_left) + call(f"places_{kind}", b))
        elif kind in WIDE:
            text = call("left_64" if is_left else f"right_{kind}", a, f"{self.named(b)}.x")
        else:
            text = f"({a} {node.op} {call('u32', b)})"
        return _wrapped(text, node.dtype)

    def _popcount(self, value: ir.Expr) -> str:
        unsigned = value.astype(f"uint{dtypes.bits(value.dtype)}")
        if family(unsigned.dtype) in WIDE:
            return call("popcount_64", self._text(unsigned))
        return call("i32", call("countOneBits", self._text(unsigned)))

    def _cast(self, value: ir.Expr, dtype: str) -> str:
        if dtype == "bool":
            return self._text(value != ir.const(0, value.dtype))
        text, old, new = self._text(value), family(value.dtype), family(dtype)
        if dtypes.is_float(dtype):
            text = call(f"{old}_to_{new}" if old in WIDE else new, text)
            return call(f"kept_{new}", text)
        kind = dtypes.integer(dtype)
        if dtypes.is_float(value.dtype):
            low, high = (literal(end, dtype) for end in (kind.min, kind.max))
            least, most = (f"{op}_{new}" if new in WIDE else op for op in ("min", "max"))
            return call(least, call(most, call(f"{old}_to_{new}", text), low), high)
        if old == "bool":
            text, old = call("i32", text), "i32"
        if (old in WIDE) != (new in WIDE):
            text = call(f"widen_{old}", text) if new in WIDE else f"{new}({self.named(text)}.x)"
        elif old != new and new not in WIDE:
            text = call(new, text)
        return text if self._within(value, kind.min, kind.max) else _wrapped(text, dtype)


def _wrapped(text: str, dtype: str) -> str:
    """The low bits of a value of its family, as `dtype`."""
    kind, is_wide = dtypes.integer(dtype), family(dtype) in WIDE
    if not (spare := (64 if is_wide else 32) - kind.bits):
        return text
    if not kind.signed:
        return f"({text} & {literal(kind.max, dtype)})"
    if is_wide:
        return call("right_i64", call("left_64", text, f"{spare}u"), f"{spare}u")
    return f"(({text} << {spare}u) >> {spare}u)"


def _of_floats(op: str, dtype: str, *operands: str) -> str:
    name = f"{_NAMES.get(op, op)}_{family(dtype)}"
    if name not in _library.functions():
        raise UnsupportedError(f"WGSL has no {op} of {dtype}; use float32")
    return call(name, *operands)
