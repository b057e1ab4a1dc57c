"""The operators of the IR as LLVM instructions, on scalars and on vectors alike."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir as ll

from accel.ir import dtypes

Value = Any  # llvmlite has no type annotations

_EXACT_FLOAT_BITS = 24
_WRAPPING = {"+": "add", "-": "sub", "*": "mul", "&": "and_", "|": "or_", "^": "xor"}
_FLOATING = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv", "fmod": "frem"}
_INSTRUCTIONS = {"ceil", "fabs", "floor", "nearbyint", "round", "sqrt", "trunc"}


def scalar_type(dtype: str) -> Value:
    floats = {"float32": ll.FloatType(), "float64": ll.DoubleType()}
    return floats.get(dtype) or ll.IntType(dtypes.bits(dtype))


def like(value: Value, element: Value) -> Value:
    """`element`, as a vector if `value` is one."""
    is_vector = isinstance(value.type, ll.VectorType)
    return ll.VectorType(element, value.type.count) if is_vector else element


def constant(llvm_type: Value, number: float) -> Value:
    """In every lane, if the type is a vector."""
    return ll.Constant(llvm_type, number)


def suffix(llvm_type: Value) -> str:
    if isinstance(llvm_type, ll.VectorType):
        return f"v{llvm_type.count}{llvm_type.element.intrinsic_name}"
    return str(llvm_type.intrinsic_name)


class Arithmetic:
    """Gives every operator the result that `ir.evaluate` gives it, with nothing left undefined."""

    def __init__(self, builder: Value, is_embedded: bool = False) -> None:
        self._builder, self._is_embedded = builder, is_embedded

    def intrinsic(self, name: str, *args: Value, result: Value = None) -> Value:
        overloads = [args[0].type] if result is None else [result, args[0].type]
        full_name = ".".join(["llvm", name, *map(suffix, overloads)])
        return self.call(full_name, overloads[0], *args)

    def call(self, name: str, result: Value, *args: Value) -> Value:
        module = self._builder.module
        signature = ll.FunctionType(result, [arg.type for arg in args])
        function = module.globals.get(name) or ll.Function(module, signature, name)
        return self._builder.call(function, args)

    def _from_libm(self, name: str, value: Value, dtype: str) -> Value:
        if not isinstance(value.type, ll.VectorType):
            return self.call(name + "f" * (dtype == "float32"), value.type, value)
        for lane in map(ll.IntType(32), range(value.type.count)):
            result = self._from_libm(name, self._builder.extract_element(value, lane), dtype)
            value = self._builder.insert_element(value, result, lane)
        return value

    def cast(self, value: Value, source: str, target: str) -> Value:
        b, result = self._builder, like(value, scalar_type(target))
        if target == "bool":
            return self.binary("!=", value, constant(value.type, 0), source)
        if dtypes.is_float(source) and dtypes.is_float(target):
            return (b.fpext if target == "float64" else b.fptrunc)(value, result)
        if dtypes.is_float(source) and dtypes.bits(target) <= _EXACT_FLOAT_BITS:
            return self._saturate(value, target)
        if dtypes.is_float(source):
            name = "fptosi.sat" if dtypes.integer(target).signed else "fptoui.sat"
            return self.intrinsic(name, value, result=result)
        signed = dtypes.integer(source).signed
        if dtypes.is_float(target):
            return (b.sitofp if signed else b.uitofp)(value, result)
        if dtypes.bits(target) < dtypes.bits(source):
            return b.trunc(value, result)
        return (b.sext if signed else b.zext)(value, result)

    def _saturate(self, value: Value, target: str) -> Value:
        """What `fptosi.sat` does, which LLVM would do one lane at a time."""
        b, limits = self._builder, dtypes.integer(target)
        value = b.select(b.fcmp_ordered("==", value, value), value, constant(value.type, 0))
        for inside, limit in ((">", limits.min), ("<", limits.max)):
            bound = constant(value.type, limit)
            value = b.select(b.fcmp_ordered(inside, value, bound), value, bound)
        whole = b.fptosi(value, like(value, scalar_type("int32")))
        return b.trunc(whole, like(value, scalar_type(target)))

    def broadcast(self, value: Value, count: int) -> Value:
        b, index = self._builder, ll.IntType(32)
        blank = ll.Constant(ll.VectorType(value.type, count), None)
        first = b.insert_element(blank, value, index(0))
        return b.shuffle_vector(first, blank, ll.Constant(ll.VectorType(index, count), None))

    def shuffle(self, value: Value, lanes: Sequence[int], second: Value = None) -> Value:
        picks = ll.Constant(ll.VectorType(ll.IntType(32), len(lanes)), list(lanes))
        return self._builder.shuffle_vector(value, second or value, picks)

    def in_pieces(self, lanes: int, apply: Callable[..., Value], *vectors: Value) -> Value:
        """`apply`, which takes vectors of so many `lanes`, on vectors of any length."""
        count = vectors[0].type.count
        pieces = [
            apply(*(self.shuffle(v, [(first + i) % count for i in range(lanes)]) for v in vectors))
            for first in range(0, count, lanes)
        ]
        while len(pieces) > 1:
            pairs = itertools.zip_longest(pieces[::2], pieces[1::2], fillvalue=pieces[0])
            pieces = [self.shuffle(a, range(2 * a.type.count), b) for a, b in pairs]
        return self.shuffle(pieces[0], range(count))

    def unary(self, op: str, value: Value, dtype: str) -> Value:
        if op == "popcount":
            return self.cast(self.intrinsic("ctpop", value), f"uint{dtypes.bits(dtype)}", "int32")
        return (
            self.intrinsic(op, value) if op in _INSTRUCTIONS else self._from_libm(op, value, dtype)
        )

    def binary(self, op: str, x: Value, y: Value, dtype: str, amount: int | None = None) -> Value:
        """Where `y` is known to be `amount`, its special cases take no code."""
        b = self._builder
        if dtypes.is_float(dtype):
            if op in _FLOATING:
                return getattr(b, _FLOATING[op])(x, y)
            if op == "pow":
                return self.intrinsic(op, x, y)
            if op in ("min", "max") and self._is_embedded:  # LLVM would call a function of C23.
                chosen = b.select(b.fcmp_ordered("<" if op == "min" else ">", x, y), x, y)
                return b.select(b.fcmp_unordered("uno", x, y), b.fadd(x, y), chosen)
            if op in ("min", "max"):
                return self.intrinsic(f"{op}imum", x, y)
            return (b.fcmp_unordered if op == "!=" else b.fcmp_ordered)(op, x, y)
        signed = dtypes.integer(dtype).signed
        if op in _WRAPPING:
            return getattr(b, _WRAPPING[op])(x, y)
        if op in ("min", "max"):
            return self.intrinsic(f"s{op}" if signed else f"u{op}", x, y)
        if op in ("//", "%") and amount and not signed:
            return (b.udiv if op == "//" else b.urem)(x, y)
        if op in ("<<", ">>") and amount is not None and 0 <= amount < dtypes.bits(dtype):
            return (b.shl if op == "<<" else b.ashr if signed else b.lshr)(x, y)
        if op in ("//", "%"):
            return self._divide(x, y, signed)[op == "%"]
        if op in ("<<", ">>"):
            return self._shift(x, y, dtype, left=op == "<<")
        return (b.icmp_signed if signed else b.icmp_unsigned)(op, x, y)

    def _divide(self, x: Value, y: Value, signed: bool) -> tuple[Value, Value]:
        """The quotient, rounded down, and its remainder."""
        b = self._builder
        zero, one, minus_one = (constant(x.type, n) for n in (0, 1, -1))
        by_zero = b.icmp_unsigned("==", y, zero)
        if not signed:
            safe = b.select(by_zero, one, y)
            return b.select(by_zero, zero, b.udiv(x, safe)), b.urem(x, safe)
        # The processor traps on the least value divided by -1, as it does on zero.
        special = b.or_(by_zero, b.icmp_signed("==", y, minus_one))
        safe = b.select(special, one, y)
        quotient, rest = b.sdiv(x, safe), b.srem(x, safe)
        rounded_up = b.and_(
            b.icmp_signed("!=", rest, zero), b.icmp_signed("<", b.xor(rest, y), zero)
        )
        floor = b.select(rounded_up, b.sub(quotient, one), quotient)
        return b.select(special, b.mul(x, y), floor), b.select(rounded_up, b.add(rest, y), rest)

    def _shift(self, x: Value, amount: Value, dtype: str, left: bool) -> Value:
        b, signed = self._builder, dtypes.integer(dtype).signed
        zero, last = constant(x.type, 0), constant(x.type, dtypes.bits(dtype) - 1)

        def by(distance: Value, leftwards: bool) -> Value:
            capped = self.intrinsic("umin", distance, last)
            if signed and not leftwards:
                return b.ashr(x, capped)
            shifted = (b.shl if leftwards else b.lshr)(x, capped)
            return b.select(b.icmp_unsigned(">", distance, last), zero, shifted)

        if not signed:
            return by(amount, left)
        backwards = b.icmp_signed("<", amount, zero)
        return b.select(backwards, by(b.sub(zero, amount), not left), by(amount, left))
