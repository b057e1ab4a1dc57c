"""What the source of a kernel has in any language: its launches, by name, over flat arrays."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from accel import ir
from accel.backends.c import Names
from accel.backends.gpu._launches import Launch

Argument = ir.Buffer | ir.Symbol


class Source(ABC):
    """`text` has a kernel of `kernels` for each launch. It takes its `arguments`, in order.

    `extents` is filled in for the language's printer, which spells an operation by its bounds.
    """

    def __init__(
        self,
        function: ir.Function,
        launches: Sequence[Launch],
        names: Names,
        extents: dict[ir.Var, int],
    ) -> None:
        self._flat: dict[object, ir.Buffer] = {}
        sizes = [size for param in function.params for size in param.shape]
        self._sizes = {size: 2**31 for size in sizes if isinstance(size, ir.Symbol)}
        self._extents = extents
        extents.update(self._sizes.items())
        self.kernels = tuple(
            names.of("kernel", launch, f"{function.name}.{launch.stage}") for launch in launches
        )
        self.arguments: list[list[Argument]] = [
            [*launch.buffers("global"), *function.symbols] for launch in launches
        ]
        kernels = list(map("\n".join, map(self.kernel, launches, self.kernels, self.arguments)))
        self.text = "\n\n".join([*self.preamble(kernels), *kernels]) + "\n"

    @abstractmethod
    def kernel(self, launch: Launch, name: str, arguments: Sequence[Argument]) -> Iterable[str]:
        """The lines of one launch."""

    @abstractmethod
    def preamble(self, kernels: Sequence[str]) -> list[str]:
        """The definitions that go before the kernels."""

    def flat(self, buffer: ir.Buffer) -> ir.Buffer:
        """The same memory, with one axis."""
        if buffer not in self._flat:
            size = buffer.size if ir.is_symbolic(buffer.size) else max(buffer.size, 1)
            self._flat[buffer] = dataclasses.replace(buffer, shape=(size,))
        return self._flat[buffer]

    def flat_body(self, launch: Launch) -> ir.Stmt:
        """Its statements on `flat` buffers."""
        extents = self._extents
        for tag, var in launch.indices.items():
            extents[var] = max(ir.bounds(ir.convert(launch.sizes[tag]), self._sizes)[1], 1)
        extents.update((x.var, ir.at_most(x.extent)) for x in ir.distinct(launch.body, ir.For))

        def flatten(node: ir.Node) -> ir.Expr | None:
            if not isinstance(node, ir.Load):
                return None
            index = ir.simplify(ir.flat_index(node), extents)
            return ir.Load(node.dtype, self.flat(ir.buffer_of(node)), (index,))

        return ir.rewrite(launch.body, flatten)
