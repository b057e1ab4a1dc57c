"""Expressions and memory accesses as LLVM IR, for one value or for the lanes of a vector."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from llvmlite import ir as ll

from accel import ir
from accel.backends.llvm._arithmetic import Arithmetic, Value, constant, like, scalar_type, suffix
from accel.backends.llvm._guards import always_computed, is_always_safe, is_bound, is_inside
from accel.backends.llvm._processor import Processor
from accel.backends.llvm._roundings import fused
from accel.backends.llvm._shuffles import look_up, shuffle_for

I32, I64 = ll.IntType(32), ll.IntType(64)


def storage_type(dtype: str) -> Value:
    return scalar_type(dtype) if ir.dtypes.is_float(dtype) else ll.IntType(8 * item_size(dtype))


def item_size(dtype: str) -> int:
    return ir.dtypes.container(dtype).itemsize


@dataclass(frozen=True)
class Emitter:
    """`names` holds each buffer as a pointer, and each variable, in an i64 if it is int32.

    With `lane` set, that variable takes all of its values at once, and so does whatever uses it.
    Then only the lanes of `mask`, if there is one, touch memory.
    """

    builder: Value
    cpu: Processor
    names: Mapping[Any, Value]
    extents: ir.Extents
    lane: ir.Var | None = None
    mask: Value = None
    _positions: dict[ir.Load, ir.Linear] = field(default_factory=dict)
    _known: dict[int, tuple[ir.Expr, Value]] = field(default_factory=dict, init=False)
    _terms: dict[ir.Expr, Value] = field(default_factory=dict, init=False)  # of addresses

    @property
    def math(self) -> Arithmetic:
        return Arithmetic(self.builder, self.cpu.core is not None)

    def fresh(self, **changes: Any) -> Emitter:
        """One that reuses no value, as a store or a branch may have come between."""
        return dataclasses.replace(self, **changes)

    def bind(self, var: ir.Var, value: Value, extent: ir.Size) -> Emitter:
        return self.fresh(
            names={**self.names, var: value}, extents={**self.extents, var: ir.at_most(extent)}
        )

    def varies(self, expr: ir.Node) -> bool:
        return self.lane is not None and self.lane in ir.variables(expr)

    def value(self, expr: ir.Expr) -> Value:
        """A vector if `expr` varies with the lane, else a scalar."""
        if id(expr) not in self._known:
            self._known[id(expr)] = expr, self._compute(expr)
        return self._known[id(expr)][1]

    def wide(self, size: ir.Size) -> Value:
        """An int32 as an i64."""
        if isinstance(size, ir.Var):
            return self.names[size]
        return self.builder.sext(self.value(size), I64) if ir.is_symbolic(size) else I64(size)

    def _compute(self, expr: ir.Expr) -> Value:
        match expr:
            case ir.Const():
                return constant(scalar_type(expr.dtype), ir.evaluate(expr, {}).item())
            case ir.Var() if expr is self.lane:
                return ll.Constant(ll.VectorType(I32, self._width), [*range(self._width)])
            case ir.Var():
                return self.resize(self.names[expr], scalar_type(expr.dtype), self.builder.trunc)
            case ir.Cast() | ir.Unary() if (value := self._fused(expr)) is not None:
                return value
            case ir.Cast():
                return self.math.cast(self.value(expr.value), expr.value.dtype, expr.dtype)
            case ir.Unary():
                return self.math.unary(expr.op, self.value(expr.value), expr.value.dtype)
            case ir.Binary():
                dtype = expr.a.dtype
                if expr.op in ("//", "%") and self._is_natural(expr.a) and self._is_natural(expr.b):
                    dtype = f"uint{ir.dtypes.bits(dtype)}"  # needs no correction of the rounding
                a, b = self._values(expr, expr.a, expr.b)
                amount = expr.b.value if isinstance(expr.b, ir.Const) else None
                return self.math.binary(expr.op, a, b, dtype, amount)
            case ir.Select() if is_always_safe(expr, self.extents) and not self._is_switch(expr):
                return self.builder.select(*self._values(expr, *expr.children))
            case ir.Select() if not self.varies(expr.condition):
                return self._either_side(expr)
            case ir.Select() if self.mask is None:
                return self._unmasked_if_uniform(expr)
            case ir.Select():  # A second copy of each side would double the code at every depth.
                return self._lane_by_lane(expr)
            case ir.Load():
                return self.resize(self._load(expr), scalar_type(expr.dtype), self.builder.trunc)
        raise TypeError(type(expr))

    def store(self, target: ir.Load, expr: ir.Expr) -> None:
        b = self.builder
        value = self._float_sum(target, expr) or self._values(target, expr)[0]
        value = self.resize(
            value, storage_type(target.dtype), b.sext if target.dtype.startswith("int") else b.zext
        )
        if self.varies(target) and not self._is_dense(target):
            self._masked("scatter", target, value, self._pointers(target))
        elif self.mask is None:
            b.store(value, self.address(target), align=item_size(target.dtype))
        else:
            self._masked("store", target, value, self.address(target))

    def address(self, access: ir.Load) -> Value:
        """A pointer to the first lane."""
        b, form = self.builder, self._position(access)
        offset = I64(form.constant)
        for term, coefficient in form.terms.items():
            if term not in self._terms:
                scalar = self.fresh(lane=None, mask=None) if self.lane is not None else self
                self._terms[term] = scalar.wide(term)
            part = self._terms[term]
            if coefficient != 1:
                part = b.mul(part, I64(coefficient), flags=["nsw"])
            offset = b.add(offset, part, flags=["nsw"])
        return b.gep(self.names[access.source], [offset], source_etype=storage_type(access.dtype))

    @staticmethod
    def resize(value: Value, element: Value, convert: Any) -> Value:
        wanted = like(value, element)
        return value if value.type == wanted else convert(value, wanted)

    @property
    def _width(self) -> int:
        return self.extents[self.lane]

    def _float_sum(self, target: ir.Load, expr: ir.Expr) -> Value:
        """The terms of a reduction, and nothing else, may be fused and reordered."""
        if not (
            isinstance(expr, ir.Binary)
            and expr.op == "+"
            and ir.dtypes.is_float(expr.dtype)
            and ir.same(expr.a, target)
        ):
            return None
        if isinstance(expr.b, ir.Binary) and expr.b.op == "*":
            term = self.builder.fmul(*self._values(target, expr.b.a, expr.b.b), flags=["contract"])
        else:
            [term] = self._values(target, expr.b)
        flags = ["contract"] if self.varies(target) else ["contract", "reassoc"]
        return self.builder.fadd(self.value(target), term, flags=flags)

    def _fused(self, expr: ir.Expr) -> Value:
        lanes = self._width if self.varies(expr) else 1
        return fused(expr, self.builder, self.cpu, lanes, functools.partial(self._values, expr))

    def _is_natural(self, expr: ir.Expr) -> bool:
        return ir.bounds(expr, self.extents)[0] >= 0

    def _is_switch(self, select: ir.Select) -> bool:
        """Whether a flag in memory chooses for a whole vector, so that a branch saves much work."""
        is_flag = ir.reads_memory(select.condition) and not ir.variables(select.condition)
        return is_flag and self.varies(select)

    def _values(self, whole: ir.Expr, *parts: Any) -> list[Value]:
        """The values of `parts`, all as vectors if `whole` varies."""
        return [
            self.math.broadcast(self.value(part), self._width)
            if self.varies(whole) and not self.varies(part)
            else self.value(part)
            for part in parts
        ]

    def _position(self, access: ir.Load) -> ir.Linear:
        if access not in self._positions:
            self._positions[access] = ir.Linear.of(ir.simplify(ir.flat_index(access), self.extents))
        return self._positions[access]

    def _is_dense(self, access: ir.Load) -> bool:
        terms = self._position(access).terms
        return {term: c for term, c in terms.items() if self.varies(term)} == {self.lane: 1}

    def _load(self, access: ir.Load) -> Value:
        stored, align = storage_type(access.dtype), item_size(access.dtype)
        if not self.varies(access):
            return self.builder.load(self.address(access), align=align, typ=stored)
        if not self._is_dense(access):
            return self._look_up(access) or self._masked("gather", access, self._pointers(access))
        if self.mask is not None and not is_inside(access, self.extents):
            return self._masked("load", access, self.address(access))
        return self.builder.load(
            self.address(access), align=align, typ=ll.VectorType(stored, self._width)
        )

    def _look_up(self, access: ir.Load) -> Value:
        """Where each lane picks from the same short row, a shuffle of that row."""
        (*row, entry), stored = access.indices, storage_type(access.dtype)
        entries = access.source.shape[-1]
        if (
            ir.is_symbolic(entries)
            or ir.dtypes.is_float(access.dtype)
            or any(map(self.varies, row))
        ):
            return None
        if (shuffle := shuffle_for(self.cpu, stored.width, entries)) is None:
            return None
        start = self.address(dataclasses.replace(access, indices=(*row, ir.ZERO)))
        table = self.builder.load(start, align=1, typ=ll.VectorType(stored, entries))
        return look_up(self.builder, shuffle, table, self.value(entry))

    def _pointers(self, access: ir.Load) -> Value:
        b, position = self.builder, self._position(access).expr()
        pointers = b.gep(
            self.names[access.source],
            self._values(access, position),
            source_etype=storage_type(access.dtype),
        )
        pointers.type = ll.VectorType(ll.PointerType(), self._width)  # llvmlite takes it for one
        return pointers

    def _masked(self, kind: str, access: ir.Load, *args: Value) -> Value:
        data = ll.VectorType(storage_type(access.dtype), self._width)
        mask = self.mask or constant(ll.VectorType(ll.IntType(1), self._width), 1)
        place = "p0" if kind in ("load", "store") else f"v{self._width}p0"
        name, args = (
            f"llvm.masked.{kind}.{suffix(data)}.{place}",
            (*args, I32(item_size(access.dtype)), mask),
        )
        if kind in ("load", "gather"):
            return self.math.call(name, data, *args, ll.Constant(data, None))
        return self.math.call(name, ll.VoidType(), *args)

    def _either_side(self, select: ir.Select) -> Value:
        """For one condition in all lanes. What both sides need is computed once, before them."""
        for part in [*always_computed(select).values()][:-1]:
            self.value(part)

        def side(part: ir.Expr) -> Callable[[], Value]:
            at = self.fresh()
            at._known.update(self._known)
            at._terms.update(self._terms)
            return lambda: at._values(select, part)[0]

        return self._branch(self.value(select.condition), side(select.then), side(select.otherwise))

    def _unmasked_if_uniform(self, select: ir.Select) -> Value:
        """Masks are slow, so they are used only where the lanes disagree."""

        def side(part: ir.Expr) -> Callable[[], Value]:
            return lambda: self.fresh()._values(select, part)[0]

        def not_in_every() -> Value:
            at = self.fresh()
            in_any = at.in_any(at.value(select.condition))
            return at._branch(in_any, lambda: at._lane_by_lane(select), side(select.otherwise))

        return self._branch(self.in_every(select.condition), side(select.then), not_in_every)

    def _lane_by_lane(self, select: ir.Select) -> Value:
        chosen = self.value(select.condition)
        then = self._where(chosen, select, select.then)
        otherwise = self._where(self.builder.not_(chosen), select, select.otherwise)
        return self.builder.select(chosen, then, otherwise)

    def _where(self, lanes: Value, whole: ir.Expr, part: ir.Expr) -> Value:
        """`part` in some of the lanes. If a mask leaves none, not even a scalar may be loaded."""
        if self.mask is None or not ir.reads_memory(part):
            return self.fresh(mask=lanes)._values(whole, part)[0]
        mask = self.builder.and_(lanes, self.mask)
        blank = ll.Constant(ll.VectorType(scalar_type(part.dtype), self._width), None)
        return self._branch(
            self.in_any(mask), lambda: self.fresh(mask=mask)._values(whole, part)[0], lambda: blank
        )

    def in_any(self, mask: Value) -> Value:
        bits = self.builder.bitcast(mask, ll.IntType(self._width))
        return self.builder.icmp_unsigned("!=", bits, bits.type(0))

    def in_every(self, condition: ir.Expr) -> Value:
        """Whether it holds in every lane. For a bound on an index, the two ends decide that."""
        b = self.builder
        match condition:
            case _ if not self.varies(condition):
                return self.value(condition)
            case ir.Binary(op="&"):
                return b.and_(self.in_every(condition.a), self.in_every(condition.b))
            case _ if self.lane is not None and is_bound(condition, self.lane, self.extents):
                ends = (self.bind(self.lane, I64(n), self._width) for n in (0, self._width - 1))
                return b.and_(*(end.fresh(lane=None, mask=None).value(condition) for end in ends))
        bits = b.bitcast(self.value(condition), ll.IntType(self._width))
        return b.icmp_unsigned("==", bits, bits.type(-1))

    def _branch(self, condition: Value, *sides: Callable[[], Value]) -> Value:
        b, incoming = self.builder, []
        with b.if_else(condition) as arms:
            for arm, side in zip(arms, sides, strict=True):
                with arm:
                    incoming.append((side(), b.block))
        merged = b.phi(incoming[0][0].type)
        for value, block in incoming:
            merged.add_incoming(value, block)
        return merged
