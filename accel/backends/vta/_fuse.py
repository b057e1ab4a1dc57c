"""Joining a front end to the finish stage that reads it, so that its sums need no accumulators.

That is possible where the sums are computed at the reader's loop over rows, one row at a time.
"""

import dataclasses
from collections.abc import Iterator

from accel import ir
from accel.backends.vta._nests import Nest, as_nests
from accel.backends.vta._scopes import SCOPES, memory_of, refuse, require
from accel.backends.vta._select_nest import NEST_CALLS
from isa import Addend, Config, Destination, Extension, Memory, Opcode
from isa.internal import operation_of

_FINISH = {"rounding", "unclamped", "lookup", "result", "accumulate"}
_OF_THE_ARRAYS = {"vta.gemm": {}, "vta.bitserial": {"bitserial": 1}}


def fuse_finishes(function: ir.Function, config: Config) -> ir.Function:
    def fused(stmt: ir.Node) -> ir.Node:
        stmt = ir.map_children(stmt, fused) if isinstance(stmt, ir.Stmt | ir.Function) else stmt
        if isinstance(stmt, ir.Allocate) and stmt.buffer.size == config.block:
            return _fused(stmt) or stmt
        return stmt

    def with_room(stmt: ir.Node) -> ir.Node:
        if isinstance(stmt, ir.Stmt) and (nests := as_nests(stmt)) is not None:
            return ir.sequence(_with_partial_sums(_checked(n, config), config) for n in nests)
        return ir.map_children(stmt, with_room) if not isinstance(stmt, ir.Expr) else stmt

    return ir.map_children(fused(function), with_room)  # type: ignore[return-value]


def _tiles(call: ir.Stmt) -> list[ir.Tile]:
    return [each for each in getattr(call, "operands", ()) if isinstance(each, ir.Tile)]


def _fused(allocation: ir.Allocate) -> ir.Stmt | None:
    sums, nests = allocation.buffer, as_nests(allocation.body) or []
    writers = [nest for nest in nests if _tiles(nest.leaf)[0].source is sums]
    rest = nests[len(writers) :]
    fronts = list(_front_ends(writers))
    readers = [nest for nest in rest if any(t.source is sums for t in _tiles(nest.leaf))]
    is_whole = memory_of(sums) is Memory.ACC and writers == nests[: len(writers)]
    if not (is_whole and fronts and all(fronts) and readers and all(map(_only_finishes, readers))):
        return None
    joined = (
        [_joined(front, nest, sums) for front in fronts if front] if nest in readers else [nest]
        for nest in rest
    )
    return ir.sequence(nest.around(nest.leaf) for own in joined for nest in own)


def _front_ends(writers: list[Nest]) -> Iterator[Nest | None]:
    """Each as a nest with no finish stage, or None if it is no such thing."""
    calls = [nest.leaf for nest in writers]
    match calls:
        case [ir.Call(name="vta.reset"), ir.Call(name=name) as product] if name in _OF_THE_ARRAYS:
            reset, steps = writers
            taps = (test for test in steps.conditions if test not in set(reset.conditions))
            attrs = {**product.attrs, **_OF_THE_ARRAYS[name]}
            dot = ir.Call("vta.dot", (*product.operands, *taps), attrs, product.stage)
            yield Nest(steps.loops, reset.conditions, dot)
            return
    for nest, call in zip(writers, calls, strict=True):
        is_nest = isinstance(call, ir.Call) and call.name in NEST_CALLS
        is_plain = is_nest and not {"rounding", "lookup", "accumulate"} & set(call.attrs)  # type: ignore[attr-defined]
        yield nest if is_plain else None


def _only_finishes(nest: Nest) -> bool:
    call = nest.leaf
    assert isinstance(call, ir.Call)
    front = {name: value for name, value in call.attrs.items() if name not in _FINISH}
    return call.name == "vta.vector" and front == {"addend": Addend.ACC} and not nest.loops


def _joined(front: Nest, finish: Nest, sums: ir.Buffer) -> Nest:
    first, last = front.leaf, finish.leaf
    assert isinstance(first, ir.Call)
    assert isinstance(last, ir.Call)
    result, *records = (tile for tile in _tiles(last) if tile.source is not sums)
    count = len(_tiles(first))
    operands = (result, *first.operands[1:count], *records, *first.operands[count:])
    attrs = {**first.attrs, **{name: v for name, v in last.attrs.items() if name in _FINISH}}
    conditions = tuple(dict.fromkeys((*finish.conditions, *front.conditions)))
    return Nest(front.loops, conditions, ir.Call(first.name, operands, attrs, first.stage))


def _checked(nest: Nest, config: Config) -> Nest:
    """Only now is it known whether a finish stage needs a VECTOR of its own."""
    call = nest.leaf
    if isinstance(call, ir.Call) and (opcode := NEST_CALLS.get(call.name)):
        if opcode is Opcode.VECTOR and "accumulate" in call.attrs:
            refuse(call.stage, "of two terms in env.acc_scope, one must be a DOT at its row loop")
        require(
            config, operation_of(opcode, {}).extension or Extension.NESTS, call.stage, opcode.name
        )
    return nest


def _with_partial_sums(nest: Nest, config: Config) -> ir.Stmt:
    """A window of several passes adds them up in ACC. It needs room there if it ends in ACT."""
    call = nest.leaf
    assert isinstance(call, ir.Call)
    if call.name != "vta.window" or call.attrs["result"] == Destination.ACC:
        return nest.around(call)
    shape = (config.depth(Memory.ACC) // 2, config.block)
    room = ir.Buffer(f"{call.stage}.partial", shape, "int32", SCOPES[Memory.ACC])
    dst, *others = call.operands
    operands = (dst, ir.Tile("int32", room, (ir.ZERO, ir.ZERO), config.block), *others)
    return ir.Allocate(room, nest.around(dataclasses.replace(call, operands=operands)))
