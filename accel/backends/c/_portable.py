"""Kernels as C99 that needs no heap, no threads and little stack."""

import math
from collections.abc import Iterator

from accel import ir
from accel.backends.c._functions import Functions, value_type
from accel.backends.c._statements import Printer

_MOST_STACK_BYTES = 256  # for each buffer
_ALIGNMENT = 8
_MOST_UNROLLED = 64  # copies of a statement


class Portable(Printer):
    """A function of a pointer to each array, and of `scratch_bytes` for its larger temporaries.

    The kernels of one file share their `functions`. That file must define `UNROLL(count)`.
    `function` has the loops as they are printed, and `unrolled` the counters of those so marked.
    """

    def __init__(self, function: ir.Function, functions: Functions) -> None:
        super().__init__(functions)
        self.scratch_bytes, self._in_use, self._copies = 0, 0, 1
        self.function = flat = _flattened(function)
        self.unrolled: set[ir.Var] = set()
        self.parameters = [
            f"{'const ' * (p not in flat.outputs)}{value_type(p.dtype)} *restrict {self.name(p)}"
            for p in flat.params
        ]
        self.lines = self.body(flat)
        if self.scratch_bytes:
            self.parameters.append("uint8_t *scratch")

    def _statement(self, stmt: ir.Stmt) -> Iterator[str]:
        before = self._in_use, self._copies
        match stmt:
            case ir.Allocate():
                opening = ["{", f"  {self._placed(stmt.buffer)}"]
                if not _is_read(stmt.buffer, stmt.body):
                    opening.append(f"  (void){self.name(stmt.buffer)};")
                yield from self._block(opening, stmt.body)
            case ir.For() if self._unrolls(stmt):
                self._copies *= stmt.extent
                self.unrolled.add(stmt.var)
                yield f"UNROLL({stmt.extent})"
                yield from super()._statement(stmt)
            case _:
                yield from super()._statement(stmt)
        self._in_use, self._copies = before

    def _unrolls(self, loop: ir.For) -> bool:
        """As the schedule asks, or so that the compiler works out the divisions of an index."""
        if loop.kind in ("unroll", "vectorize"):
            steps = ir.at_most(loop.extent)
        elif any(_divides(node, loop.var) for node in ir.distinct(loop, ir.Binary)):
            steps = math.prod(ir.at_most(each.extent) for each in ir.distinct(loop, ir.For))
        else:
            return False
        return ir.at_most(loop.extent) > 1 and steps * self._copies <= _MOST_UNROLLED

    def _placed(self, buffer: ir.Buffer) -> str:
        size = buffer.size * ir.dtypes.container(buffer.dtype).itemsize
        if size <= _MOST_STACK_BYTES:
            # Compilers cannot always see that it is written before it is read, and would warn.
            return f"{self.declarator(buffer)} = {{0}};"
        offset, held = self._in_use, value_type(buffer.dtype)
        self._in_use += size + -size % _ALIGNMENT
        self.scratch_bytes = max(self.scratch_bytes, self._in_use)
        return f"{held} *restrict {self.name(buffer)} = (void *)(scratch + {offset});"


def _is_read(buffer: ir.Buffer, body: ir.Stmt) -> bool:
    written = {id(store.target) for store in ir.distinct(body, ir.Store)}
    return any(x.source is buffer and id(x) not in written for x in ir.distinct(body, ir.Load))


def _divides(node: ir.Binary, var: ir.Var) -> bool:
    return node.op in ("//", "%") and not ir.reads_memory(node) and var in ir.variables(node)


def _flattened(function: ir.Function) -> ir.Function:
    """With one axis for each buffer, which spares the divisions of a reshape."""
    extents = {loop.var: ir.at_most(loop.extent) for loop in ir.distinct(function, ir.For)}
    local = (each.buffer for each in ir.distinct(function, ir.Allocate))
    flat = {b: ir.Buffer(b.name, (max(b.size, 1),), b.dtype) for b in (*function.params, *local)}
    plain = ir.rewrite(function.body, lambda n: n.loops if isinstance(n, ir.Tensorized) else None)

    def rule(node: ir.Node) -> ir.Node | None:
        match node:
            case ir.Load():
                index = ir.simplify(ir.flat_index(node), extents)
                return ir.Load(node.dtype, flat[ir.buffer_of(node)], (index,))
            case ir.Allocate():
                return ir.Allocate(flat[node.buffer], node.body)
        return None

    params, outputs = (tuple(map(flat.__getitem__, b)) for b in (function.params, function.outputs))
    return ir.Function(function.name, params, frozenset(outputs), ir.rewrite(plain, rule))
