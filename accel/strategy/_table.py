"""The strategy table: for each operator and kind of target, the ways to implement it."""

import dataclasses
import functools
import importlib.metadata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from accel import te
from accel._plugins import blaming
from accel.errors import PluginError, UnsupportedError
from accel.strategy._calls import Call, Ref
from accel.strategy._chains import Partition
from accel.strategy._layout import Layout
from accel.strategy._space import Space
from accel.strategy._workload import Workload
from accel.target import Target

_ENTRY_POINTS = "accel.operators"

# A small processor with no vectors. Its definitions suit any back end, its schedules suit any C
# compiler, and both are the same on every machine that chooses them.
PORTABLE_HOST = "llvm -mtriple=riscv32-unknown-elf"


class Feed(NamedTuple):
    """A placeholder that takes input number `source` of the workload, in `layout`."""

    tensor: te.Tensor
    source: int
    layout: Layout


@dataclass(frozen=True)
class Implementation:
    """A workload as tensor expressions, with the schedules that they can have."""

    feeds: Sequence[Feed]
    output: te.Tensor
    layout: Layout
    space: Space

    @property
    def args(self) -> list[te.Tensor]:
        return [*(feed.tensor for feed in self.feeds), self.output]


# Its last argument is the layout that the output's readers would like. It may be ignored.
Strategy = Callable[[Workload, Target, Layout | None], Implementation]


@dataclass(frozen=True)
class Choice:
    """The strategy that was picked, under its name, and the values of its knobs."""

    name: str
    implementation: Implementation
    knobs: Mapping[str, int]
    cost: float

    def schedule(self) -> te.Schedule:
        return self.implementation.space.schedule(self.knobs)


class OtherHardwareError(UnsupportedError):
    """A strategy is for hardware of another kind. That is worth saying only if nothing else is."""


class Chaining(NamedTuple):
    """`partitions` has one for each kind of target that has chains.

    An operator is `contested` on a kind of target if a plug-in has a strategy for it there. Chains
    leave it out, so that the plug-in can compete.
    """

    partitions: dict[str, Partition]
    contested: set[tuple[str, str]]


class Table:
    """Each `accel.operators` entry point is a function that is handed the table to fill."""

    def __init__(self) -> None:
        self._strategies: dict[tuple[str, str], dict[str, Strategy]] = {}
        self._functions: dict[str, Callable[..., te.Tensor]] = {}
        self.operators: dict[str, Callable[..., te.Tensor]] = {}
        self.layouts: list[type] = []
        self._has_library = False
        self._chaining = Chaining({}, set())

    def register_layouts(self, *classes: type) -> None:
        """Let compiled models hold these dataclasses: layouts, and those of their fields.

        Their names and fields become part of the file format.
        """
        for new in classes:
            if any(old.__name__ == new.__name__ and old is not new for old in self.layouts):
                raise PluginError(f"there is already a layout named {new.__name__}")
            self.layouts.append(new)

    def register_operator(self, op: str, define: Callable[..., te.Tensor]) -> None:
        """Let models hold the ONNX operator `DOMAIN.OpType`, as `define(*inputs, **attributes)`.

        It runs wherever the library's functions do. `register` adds other ways.
        """
        if "." not in op:
            raise PluginError(f"the operator {op!r} needs its domain, as in 'com.example.{op}'")
        self.operators[op] = define
        for (own, kind), named in list(self._strategies.items()):
            for name, strategy in named.items() if own == "library" else ():
                self.register(op, kind, name, functools.partial(_as_library_call, define, strategy))

    def register_function(self, name: str, function: Callable[..., Any]) -> None:
        """Let the calls of a `library` workload use an operator, or `vta.top` offer a function."""
        self._functions[name] = function

    def apply(self, calls: Sequence[Call], inputs: Sequence[te.Tensor]) -> te.Tensor:
        """The tensor expression of the last of `calls`."""
        tensors = list(inputs)
        for call in calls:
            function = (
                call.function if callable(call.function) else self._functions.get(call.function)
            )
            if function is None:
                raise UnsupportedError(f"no installed library has the operator {call.function!r}")
            args = call.with_tensors(lambda ref: tensors[ref.index])
            tensors.append(function(*args, **call.kwargs))
        return tensors[-1]

    def register(self, op: str, kind: str, name: str, strategy: Strategy) -> None:
        """`strategy` raises `UnsupportedError` for the workloads that it cannot take."""
        # A plug-in may be older than any other rounding, and would misread its records.
        own = rounding_to_even(strategy) if self._has_library else strategy
        self._strategies.setdefault((op, kind), {})[name] = own
        if self._has_library:
            self._chaining.contested.add((op, kind))

    def strategies(self, kind: str) -> dict[str, dict[str, Strategy]]:
        """Those for a kind of target, by operator and name."""
        return {op: dict(named) for (op, own), named in self._strategies.items() if own == kind}

    def choose(
        self,
        workload: Workload,
        target: Target,
        layout: Layout | None = None,
        name: str | None = None,
    ) -> Choice:
        """The cheapest of the strategies, or the one of that `name`."""
        strategies = self._strategies.get((workload.op, target.kind), {})
        if not strategies:
            if "." in workload.op and workload.op not in self.operators:
                raise UnsupportedError(f"no installed package has the operator {workload.op}")
            raise UnsupportedError(f"no schedule for {target.kind}")
        if name is not None and name not in strategies:
            known = ", ".join(strategies)
            raise UnsupportedError(
                f"{workload.op} on {target.kind} has no strategy {name!r}; it has {known}"
            )
        choices, errors = [], []
        for candidate in [name] if name else strategies:
            try:
                implementation = strategies[candidate](workload, target, layout)
                choices.append(Choice(candidate, implementation, *implementation.space.best()))
            except UnsupportedError as error:
                errors.append(error)
        if not choices:
            reasons = [each for each in errors if not isinstance(each, OtherHardwareError)]
            raise UnsupportedError("; ".join(dict.fromkeys(map(str, reasons or errors))))
        return min(choices, key=lambda choice: choice.cost)


def chaining(filled: Table) -> Chaining:
    return filled._chaining


def rounding_to_even(strategy: Strategy) -> Strategy:
    """The same, but it refuses a workload whose records are not `isa.Requant`."""
    return functools.partial(_if_even, strategy)


def _if_even(
    strategy: Strategy, workload: Workload, target: Target, wanted: Layout | None
) -> Implementation:
    if workload.rounding != "even":
        raise UnsupportedError(f"its schedule lacks the rounding {workload.rounding}")
    return strategy(workload, target, wanted)


def _as_library_call(
    define: Callable[..., te.Tensor],
    library: Strategy,
    workload: Workload,
    target: Target,
    wanted: Layout | None,
) -> Implementation:
    """The call holds `define` itself, since a tuner's worker has a table without it."""
    call = Call(define, tuple(map(Ref, range(len(workload.inputs)))), workload.attrs)
    return library(
        dataclasses.replace(workload, op="library", attrs={"calls": (call,)}), target, wanted
    )


@functools.cache
def table() -> Table:
    """The table that the installed packages have filled."""
    filled = Table()
    found = importlib.metadata.entry_points(group=_ENTRY_POINTS)
    # The standard library is first, so that others can build on its entries or replace them.
    for entry_point in sorted(found, key=lambda each: (each.name != "topi_accel", each.name)):
        with blaming(entry_point):
            entry_point.load()(filled)
        filled._has_library = True
    return filled


def registered_function(name: str) -> Callable[..., Any]:
    """What an installed package gave to `Table.register_function` under this name."""
    if name not in table()._functions:
        raise UnsupportedError(f"no installed library has the operator {name!r}")
    return table()._functions[name]
