"""A function of the loop IR as an LLVM module.

A kernel is `int64_t NAME(void **arguments, void *pool)`. It has a pointer to each parameter and
then to each symbol, and returns 0 unless memory ran out. With no pool, it runs on one thread.
"""

from collections.abc import Callable, Iterator, Sequence

from llvmlite import ir as ll

from accel import ir
from accel.backends.llvm._arithmetic import Value, scalar_type
from accel.backends.llvm._expressions import I64, Emitter, item_size, storage_type
from accel.backends.llvm._instructions import emit_call
from accel.backends.llvm._processor import Processor

_POINTER = ll.PointerType()
_ALIGNMENT = 64
_MOST_STACK_BYTES = 4096  # for each buffer
_MOST_LANES = 64
_MOST_UNROLLED = 256  # copies of a statement

Name = ir.Buffer | ir.Var


def generate(function: ir.Function, cpu: Processor, symbol: str) -> str:
    module = ll.Module()
    names: list[Name] = [*function.params, *function.symbols]
    routine = _Routine(module, cpu, names, {}, [_POINTER])
    routine.define(
        function.body,
        lambda at: routine.emit(function.body, at, _MOST_UNROLLED),
        pool=routine.extras[0],
    )
    routine.entry(symbol)
    return str(module)


class _Routine:
    """An LLVM function of `names` and some extras: a whole kernel, or steps of a parallel loop."""

    def __init__(
        self,
        module: Value,
        cpu: Processor,
        names: Sequence[Name],
        extents: ir.Extents,
        extras: Sequence[Value],
    ) -> None:
        signature = ll.FunctionType(I64, [*[_POINTER] * len(names), *extras])
        self._function = ll.Function(module, signature, module.get_unique_name("accel.routine"))
        self._function.linkage = "internal"
        self._function.attributes.add("noinline")  # which would blur what `noalias` says
        self._builder = b = ll.IRBuilder(self._function.append_basic_block())
        self._count, self.extras = len(names), self._function.args[len(names) :]
        self._status, self._pool = self._slot(I64), None
        b.store(I64(0), self._status)
        self._tasks: dict[ir.For, Value] = {}
        values = {}
        for name, pointer in zip(names, self._function.args, strict=False):
            pointer.add_attribute("noalias")
            values[name] = pointer if isinstance(name, ir.Buffer) else self._read(name, pointer)
        self._start = Emitter(b, cpu, values, extents)

    def define(self, body: ir.Stmt, emit: Callable[[Emitter], None], pool: Value = None) -> None:
        """Allocate what `body` needs, and call `emit` for the code between that and its release."""
        b, at, heap = self._builder, self._start, {}
        self._pool, names, missing = pool, dict(at.names), ll.IntType(1)(0)
        for buffer in _allocations(body, in_parallel=pool is None):
            if (
                ir.is_symbolic(*buffer.shape)
                or buffer.size * item_size(buffer.dtype) > _MOST_STACK_BYTES
            ):
                names[buffer] = heap[buffer] = self._allocate(buffer)
                missing = b.or_(missing, b.icmp_unsigned("==", heap[buffer], _POINTER(None)))
            else:
                names[buffer] = self._slot(ll.ArrayType(storage_type(buffer.dtype), buffer.size))
        with b.if_else(missing, likely=False) as (failed, ready):
            with failed:
                b.store(I64(1), self._status)
            with ready:
                emit(at.fresh(names=names))
        for pointer in heap.values():
            at.math.call("free", ll.VoidType(), pointer)
        b.ret(b.load(self._status, typ=I64))

    def entry(self, name: str) -> Value:
        """The same function, taking its pointers from an array."""
        signature = ll.FunctionType(I64, [_POINTER, *(extra.type for extra in self.extras)])
        function = ll.Function(self._function.module, signature, name)
        b = ll.IRBuilder(function.append_basic_block())
        slots = (
            b.gep(function.args[0], [I64(i)], source_etype=_POINTER) for i in range(self._count)
        )
        b.ret(
            b.call(
                self._function,
                [*(b.load(slot, typ=_POINTER) for slot in slots), *function.args[1:]],
            )
        )
        return function

    def emit(self, stmt: ir.Stmt, at: Emitter, budget: int) -> None:
        match stmt:
            case ir.Store():
                at.fresh().store(stmt.target, stmt.value)
            case ir.Seq():
                for part in stmt.body:
                    self.emit(part, at, budget)
            case ir.If() if at.varies(stmt.condition):
                self._in_some_lanes(stmt, at)
            case ir.If():
                with at.builder.if_then(at.fresh().value(stmt.condition)):
                    self.emit(stmt.body, at, budget)
            case ir.Allocate():
                self.emit(stmt.body, at, budget)
            case ir.Tensorized():
                if not (at.cpu.has_vectors and emit_call(stmt.call, at.fresh())):
                    self.emit(stmt.loops, at, budget)
            case ir.For(kind="vectorize", body=ir.Store() | ir.If(body=ir.Store())) if (
                at.cpu.has_vectors and ir.at_most(stmt.extent) <= _MOST_LANES
            ):
                self.emit(
                    stmt.body, at.bind(stmt.var, I64(0), stmt.extent).fresh(lane=stmt.var), budget
                )
            case ir.For(kind="unroll") if ir.at_most(stmt.extent) <= budget:
                for step in range(stmt.extent):
                    self.emit(
                        stmt.body, at.bind(stmt.var, I64(step), stmt.extent), budget // stmt.extent
                    )
            case ir.For(kind="parallel") if self._pool is not None:
                self._launch(stmt, at, budget)
            case ir.For():
                self._loop(stmt, at, budget, I64(0), at.fresh().wide(stmt.extent))
            case _:
                raise TypeError(type(stmt))

    def _loop(self, loop: ir.For, at: Emitter, budget: int, begin: Value, end: Value) -> None:
        b = self._builder
        before, body, after = b.block, b.append_basic_block("loop"), b.append_basic_block("after")
        b.cbranch(b.icmp_signed("<", begin, end), body, after)
        b.position_at_end(body)
        counter = b.phi(I64)
        counter.add_incoming(begin, before)
        self.emit(loop.body, at.bind(loop.var, counter, loop.extent), budget)
        following = b.add(counter, I64(1), flags=["nuw", "nsw"])
        counter.add_incoming(following, b.block)
        b.cbranch(b.icmp_signed("<", following, end), body, after)
        b.position_at_end(after)

    def _in_some_lanes(self, guarded: ir.If, at: Emitter) -> None:
        """Plain vector code where the guard holds in every lane, and masked code at the edges."""
        b, every = self._builder, at.fresh().in_every(guarded.condition)
        with b.if_else(every, likely=True) as (whole, partial):
            with whole:
                self.emit(guarded.body, at, 1)
            with partial:
                mask = at.fresh().value(guarded.condition)
                with b.if_then(at.in_any(mask)):
                    self.emit(guarded.body, at.fresh(mask=mask), 1)

    def _launch(self, loop: ir.For, at: Emitter, budget: int) -> None:
        b, names = self._builder, _captured(loop, at)
        if loop not in self._tasks:  # the copies in an unrolled loop share one
            module = self._function.module
            steps = _Routine(module, at.cpu, names, at.extents, [I64, I64])
            steps.define(loop.body, lambda inner: steps._loop(loop, inner, budget, *steps.extras))
            self._tasks[loop] = steps.entry(module.get_unique_name("accel.task"))
            self._tasks[loop].linkage = "internal"
        task = self._tasks[loop]
        slots = self._slot(ll.ArrayType(_POINTER, len(names)))
        for position, name in enumerate(names):
            pointer = at.names[name] if isinstance(name, ir.Buffer) else self._spill(name, at)
            b.store(pointer, b.gep(slots, [I64(position)], source_etype=_POINTER))

        def record(result: Value) -> None:
            b.store(b.or_(b.load(self._status, typ=I64), result), self._status)

        extent = at.fresh().wide(loop.extent)
        with b.if_else(b.icmp_unsigned("==", self._pool, _POINTER(None))) as (alone, shared):
            with alone:
                record(b.call(task, [slots, I64(0), extent]))
            with shared:  # a pool begins with a pointer to its function that launches a loop
                signature = ll.FunctionType(I64, [_POINTER, task.type, _POINTER, I64])
                launch = b.load(self._pool, typ=signature.as_pointer())
                record(b.call(launch, [self._pool, task, slots, extent]))

    def _slot(self, llvm_type: Value) -> Value:
        with self._builder.goto_entry_block():
            slot = self._builder.alloca(llvm_type)
        slot.type, slot.align = _POINTER, _ALIGNMENT
        return slot

    def _spill(self, var: ir.Var, at: Emitter) -> Value:
        slot = self._slot(storage_type(var.dtype))
        self._builder.store(
            at.resize(at.fresh().value(var), storage_type(var.dtype), self._builder.zext), slot
        )
        return slot

    def _read(self, var: ir.Var, pointer: Value) -> Value:
        b = self._builder
        value = Emitter.resize(
            b.load(pointer, typ=storage_type(var.dtype)), scalar_type(var.dtype), b.trunc
        )
        return b.sext(value, I64) if var.dtype == "int32" else value

    def _allocate(self, buffer: ir.Buffer) -> Value:
        b, at, size = self._builder, self._start.fresh(), I64(item_size(buffer.dtype))
        for extent in buffer.shape:
            size = b.mul(size, at.wide(extent))
        whole_lines = b.add(b.or_(size, I64(_ALIGNMENT - 1)), I64(1))
        size_type = ll.IntType(at.cpu.pointer_bits)
        if size_type != I64:  # A size that would wrap becomes one that no heap has.
            most = I64((1 << size_type.width) - _ALIGNMENT)
            whole_lines = b.trunc(at.math.intrinsic("umin", whole_lines, most), size_type)
        return at.math.call("aligned_alloc", _POINTER, size_type(_ALIGNMENT), whole_lines)


def _allocations(stmt: ir.Node, in_parallel: bool) -> Iterator[ir.Buffer]:
    """Those of one routine. What is inside a parallel loop belongs to each thread."""
    if isinstance(stmt, ir.Allocate):
        yield stmt.buffer
    if in_parallel or not (isinstance(stmt, ir.For) and stmt.kind == "parallel"):
        for child in stmt.children:
            yield from _allocations(child, in_parallel) if isinstance(child, ir.Stmt) else ()


def _captured(loop: ir.For, at: Emitter) -> list[Name]:
    """What a parallel loop needs from around it. Other buffers stay free to live in registers."""
    used = {access.source for access in ir.distinct(loop, ir.Load)}
    return [name for name in at.names if isinstance(name, ir.Var) or name in used]
