"""Launches as WGSL.

Binding 0 has the scalars, binding 1 a flag for the driver, and the arrays follow. Values of 8 and
16 bits lie packed in words, as on the host. Other threads may be writing the rest of a word, so
such a value is stored by atomic operations.
"""

from collections.abc import Iterable, Iterator, Sequence

from accel import ir
from accel.backends.c import Names
from accel.backends.gpu import BARRIER, WORD_BYTES, Argument, Launch, Source
from accel.backends.wgsl import _library
from accel.backends.wgsl._expressions import Expressions, bare, call
from accel.backends.wgsl._types import value_type
from accel.errors import UnsupportedError

# WGSL has no pragma for it, so the text is repeated. A longer loop is left to the driver.
_MOST_UNROLLED_LINES = 200
_HEAD = """\
struct Launch {{
  first_block: i32,
  zero: u32,{scalars}
}}
@group(0) @binding(0) var<uniform> launch: Launch;
@group(0) @binding(1) var<storage, read_write> was_cut_short: u32;

// Lavapipe ends all loops early, without a word, once a thread has taken 65,535 steps.
fn check_loops() {{
  var steps = launch.zero;
  while (steps < 2u) {{ steps++; }}
  if (steps < 2u) {{ was_cut_short = 1u; }}
}}"""


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _per_word(buffer: ir.Buffer) -> int:
    """A thread's own arrays are not packed."""
    is_packed = buffer.scope in ("global", "shared")
    return max(WORD_BYTES // ir.dtypes.container(buffer.dtype).itemsize, 1) if is_packed else 1


class WgslSource(Source):
    def __init__(self, function: ir.Function, launches: Sequence[Launch]) -> None:
        self._names, self._symbols = Names(), function.symbols
        self._expressions = Expressions(self._names, self._read)
        self._kernel, self._written = "", set[ir.Buffer]()
        super().__init__(function, launches, self._names, self._expressions.extents)

    def preamble(self, kernels: Sequence[str]) -> list[str]:
        fields = (
            f"\n  @size(8) {self._variable(x)}: {value_type(x.dtype).replace('bool', 'u32')},"
            for x in self._symbols
        )
        return [_HEAD.format(scalars="".join(fields)), *_library.needed_by(kernels)]

    def kernel(self, launch: Launch, name: str, arguments: Sequence[Argument]) -> Iterator[str]:
        body, self._kernel = self.flat_body(launch), name
        self._written = {ir.buffer_of(store.target) for store in ir.distinct(body, ir.Store)}
        arrays = [self.flat(buffer) for buffer in launch.buffers("global")]
        for binding, array in enumerate(arrays, 2):
            space = f"storage, {'read_write' if array in self._written else 'read'}"
            yield f"@group(0) @binding({binding}) var<{space}> {self._declarator(array)};"
        for buffer in launch.buffers("shared"):
            yield f"var<workgroup> {self._declarator(self.flat(buffer))};"
        yield f"@compute @workgroup_size{launch.block}"
        yield f"fn {name}("
        yield "    @builtin(workgroup_id) block: vec3u,"
        yield "    @builtin(local_invocation_id) thread: vec3u) {"
        # Only an array that a kernel mentions has a binding.
        yield from _indented(f"_ = &{self._array(array)};" for array in arrays)
        for buffer in launch.buffers("local"):
            yield f"  var {self._declarator(self.flat(buffer))};"
        for symbol in self._symbols:
            own = self._variable(symbol)
            yield f"  let {own} = launch.{own}{' != 0u' * (symbol.dtype == 'bool')};"
        for tag, var in sorted(launch.indices.items()):
            index = (
                f"i32({tag.replace('Idx', '')}){' + launch.first_block' * (tag == ir.BLOCKS[0])}"
            )
            yield f"  let {self._variable(var)} = {index};"
        yield from _indented([*self._statement(body), "check_loops();"])
        yield "}"

    def _variable(self, var: ir.Var) -> str:
        return self._names.of("i", var, var.name)

    def _array(self, buffer: ir.Buffer) -> str:
        """Each kernel declares its own, since their bindings differ."""
        return self._names.of("t", (self._kernel, buffer), buffer.name)

    def _declarator(self, buffer: ir.Buffer) -> str:
        word = value_type(buffer.dtype)
        if _per_word(buffer) > 1:
            word = "atomic<u32>" if buffer in self._written else "u32"
        length = "" if buffer.scope == "global" else f", {-(-buffer.size // _per_word(buffer))}"
        return f"{self._array(buffer)}: array<{word}{length}>"

    def _place(self, buffer: ir.Buffer, index: str) -> tuple[str, str, int]:
        """The word that has a packed value, the value's first bit there, and how many it has."""
        count, at = _per_word(buffer), self._expressions.named(call("u32", index))
        bits = 32 // count
        return f"{self._array(buffer)}[{at} / {count}u]", f"({at} % {count}u * {bits}u)", bits

    def _read(self, buffer: ir.Buffer, index: str) -> str:
        if _per_word(buffer) == 1:
            return f"{self._array(buffer)}[{bare(index)}]"
        word, first, bits = self._place(buffer, index)
        word = f"atomicLoad(&{word})" if buffer in self._written else word
        if buffer.dtype.startswith("int"):
            return f"(i32({word} << ({32 - bits}u - {first})) >> {32 - bits}u)"
        return f"{value_type(buffer.dtype)}(({word} >> {first}) & {2**bits - 1}u)"

    def _store(self, store: ir.Store) -> list[str]:
        buffer, index = ir.buffer_of(store.target), self._expressions.index(store.target)
        declarations, (at, value) = self._expressions.print(index, store.value)
        if _per_word(buffer) == 1:
            return [*declarations, f"{self._read(buffer, at)} = {bare(value)};"]
        word, first, bits = self._place(buffer, at)
        value = self._expressions.named(call("u32", value))  # it may read what it replaces
        return [
            *declarations,
            f"atomicAnd(&{word}, ~({2**bits - 1}u << {first}));",
            f"atomicOr(&{word}, ({value} & {2**bits - 1}u) << {first});",
        ]

    def _statement(self, stmt: ir.Stmt) -> list[str]:
        match stmt:
            case ir.Store():
                return self._store(stmt)
            case ir.Seq():
                return [line for part in stmt.body for line in self._statement(part)]
            case ir.If():
                declarations, [test] = self._expressions.print(stmt.condition)
                body = _indented(self._statement(stmt.body))
                return [*declarations, f"if ({bare(test)}) {{", *body, "}"]
            case ir.For():
                return self._loop(stmt)
            case _ if stmt is BARRIER:
                return ["workgroupBarrier();"]
        raise UnsupportedError(f"this statement cannot be written in WGSL:\n{stmt}")

    def _loop(self, loop: ir.For) -> list[str]:
        name, body = self._variable(loop.var), _indented(self._statement(loop.body))
        is_unrolled = loop.kind in ("unroll", "vectorize") and not ir.is_symbolic(loop.extent)
        if is_unrolled and loop.extent * (len(body) + 2) <= _MOST_UNROLLED_LINES:
            return [x for n in range(loop.extent) for x in (f"{{ let {name} = {n}i;", *body, "}")]
        declarations, [extent] = self._expressions.print(ir.convert(loop.extent))
        end = self._expressions.named(extent)
        return [*declarations, f"for (var {name} = 0i; {name} < {end}; {name}++) {{", *body, "}"]
