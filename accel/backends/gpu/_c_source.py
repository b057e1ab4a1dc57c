"""Launches in the C family. Its dialects differ only in how they spell things."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

from accel import ir
from accel.backends.c import Functions, Printer, value_type
from accel.backends.gpu._barriers import BARRIER
from accel.backends.gpu._launches import Launch
from accel.backends.gpu._limits import ALIGNMENT
from accel.backends.gpu._source import Argument, Source

_MOST_UNROLLED = 256  # steps of one loop


class CSource(Source, Printer):
    barrier: str
    pointer: str  # the format of a parameter, from its `type` and `name`
    shared: str  # that of a shared array, from its `declarator` and `alignment`

    def __init__(
        self, function: ir.Function, launches: Sequence[Launch], functions: Functions
    ) -> None:
        Printer.__init__(self, functions)
        self._is_double = any(e.dtype == "float64" for e in ir.distinct(function, ir.Expr))
        self._is_double |= any(symbol.dtype == "float64" for symbol in function.symbols)
        super().__init__(function, launches, self.names, self._expressions.extents)

    @abstractmethod
    def prelude(self) -> str:
        """What comes first. It defines the integer types of <stdint.h>."""

    @abstractmethod
    def head(self, name: str, block: tuple[int, ...]) -> str:
        """A kernel's declaration, up to its parameters."""

    @abstractmethod
    def index(self, tag: str) -> str:
        """A thread's own value of an axis such as `blockIdx.x`."""

    def storage_type(self, dtype: str) -> str:
        return "uint8_t" if dtype == "bool" else value_type(dtype)

    def instruction(self, call: ir.Call) -> str:
        return self.barrier if call is BARRIER else super().instruction(call)

    def loop_opening(self, loop: ir.For) -> list[str]:
        unrolls = loop.kind in ("unroll", "vectorize") and ir.at_most(loop.extent) <= _MOST_UNROLLED
        return ["#pragma unroll"] * unrolls + super().loop_opening(loop)

    def preamble(self, kernels: Sequence[str]) -> list[str]:
        return [self.prelude(), *self.definitions]

    def kernel(self, launch: Launch, name: str, arguments: Sequence[Argument]) -> Iterator[str]:
        written = {store.target.source for store in ir.distinct(launch.body, ir.Store)}
        parameters = ",".join(f"\n    {self._parameter(a, a in written)}" for a in arguments)
        yield f"{self.head(name, launch.block)}({parameters}) {{"
        for buffer in launch.buffers("shared"):
            declarator = self.declarator(self.flat(buffer))
            yield f"  {self.shared.format(declarator=declarator, alignment=ALIGNMENT)};"
        for buffer in launch.buffers("local"):
            yield f"  {self.declarator(self.flat(buffer))};"
        for tag, var in sorted(launch.indices.items()):
            yield f"  const int32_t {self.names.of('i', var, tag)} = {self.index(tag)};"
        yield from self.body(ir.Function(name, (), frozenset(), self.flat_body(launch)))
        yield "}"

    def _parameter(self, argument: Argument, is_written: bool) -> str:
        kind = self.storage_type(argument.dtype)
        if isinstance(argument, ir.Symbol):
            return f"const {kind} {self.names.of('i', argument, argument.name)}"
        kind = kind if is_written else f"const {kind}"
        return self.pointer.format(type=kind, name=self.name(self.flat(argument)))
