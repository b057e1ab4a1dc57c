"""Asking the strategy table, once for each kind of layer."""

import dataclasses
from dataclasses import dataclass

from accel import backends
from accel import target as targets
from accel.backends.vta import disagreements
from accel.errors import ExpressionError, ModelError, UnsupportedError
from accel.graph.plan._kernels import Kernel, Slot
from accel.strategy import Choice, Layout, Workload, table
from accel.strategy.internal import ORIGINS, hashable, without_values
from accel.target import Target
from isa.internal import upstream

Form = tuple[Slot, Layout]


@dataclass(frozen=True)
class Placed:
    """A kernel with its target and its strategy. `reason` says why it is on the host, if it is."""

    kernel: Kernel
    target: Target
    choice: Choice
    reason: str = ""

    @property
    def feeds(self) -> list[Form]:
        feeds = self.choice.implementation.feeds
        return [(self.kernel.operands[feed.source], feed.layout) for feed in feeds]

    @property
    def result(self) -> Form:
        return self.kernel.result, self.choice.implementation.layout


class Chooser:
    """Kernels of one workload get the very same `Choice`, so that they are compiled once too."""

    def __init__(self, host: str = "llvm") -> None:
        self._choices: dict[object, Choice | str] = {}
        self._searched: dict[object, Choice] = {}
        self._host = targets.create(host)

    def on(
        self, kernel: Kernel, target: Target, layout: Layout | None = None, name: str | None = None
    ) -> Placed:
        """`layout` is what the readers would like, and `name` that of the one strategy to try."""
        key = hashable(kernel.workload), target.kind, layout, name
        if key not in self._choices:
            try:
                self._choices[key] = self._chosen(kernel.workload, target, layout, name)
            except UnsupportedError as error:
                self._choices[key] = str(error)
            except ExpressionError as error:
                raise ModelError(f"cannot compile {kernel}: {error}") from None
        if isinstance(choice := self._choices[key], str):
            raise UnsupportedError(choice)
        return Placed(kernel, target, choice)

    def on_host(self, kernel: Kernel, reason: str) -> Placed:
        try:
            return dataclasses.replace(self.on(kernel, self._host), reason=reason)
        except UnsupportedError as error:
            raise ModelError(f"cannot run {kernel}: {error}") from None

    def _chosen(
        self, workload: Workload, target: Target, layout: Layout | None, name: str | None
    ) -> Choice:
        key = (
            hashable(without_values(workload)),
            tuple(map(workload.attrs.get, ORIGINS)),
            target.kind,
            layout,
            name,
        )
        if like := self._searched.get(key):
            strategy = table().strategies(target.kind)[workload.op][like.name]
            choice = dataclasses.replace(like, implementation=strategy(workload, target, layout))
        else:
            choice = self._searched[key] = table().choose(workload, target, layout, name)
        if target.kind == "vta" and upstream.is_upstream(target.config):
            function = backends.lower(choice.schedule(), choice.implementation.args)
            for fault in disagreements(function, target.config):
                raise UnsupportedError(f"upstream's designs disagree: its {fault}")
        return choice
