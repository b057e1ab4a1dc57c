"""Tasks: one workload on one target, with all the ways to schedule it."""

import contextlib
import dataclasses
import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from accel import te
from accel.errors import UnsupportedError
from accel.strategy import Choice, Implementation, Layout, Plain, Space, Workload, table
from accel.strategy.internal import BetweenLayers, Strategy, without_values
from accel.target import Target
from accel.tune._keys import Key
from accel.tune._records import Candidate

Built = tuple[te.Schedule, Sequence[te.Tensor]]


class Task(ABC):
    """It is pickled for each trial."""

    key: Key
    target: Target
    default: Candidate

    @property
    @abstractmethod
    def spaces(self) -> Mapping[str, Space]:
        """By strategy."""

    @abstractmethod
    def build(self, candidate: Candidate) -> Built:
        """The schedule, and the kernel's arguments."""

    @abstractmethod
    def inputs(self, candidate: Candidate, placeholders: Sequence[te.Tensor]) -> list[np.ndarray]:
        """Values to try a candidate on. They are the same every time."""

    def allows(self, candidate: Candidate) -> bool:
        """A logged one may be from another release, or from before a template was edited."""
        space = self.spaces.get(candidate.strategy)
        return space is not None and space.allows(candidate.knobs)

    def without_data(self) -> Self:
        """Enough to count cycles, and quick to send."""
        return self


@dataclass(frozen=True, eq=False)
class LayerTask(Task):
    """A layer that has its place: only strategies that keep its `layouts` can stand in.

    Those are the layouts of its inputs that other layers or the host see, and then its output's.
    """

    key: Key
    target: Target
    default: Candidate
    workload: Workload
    layouts: tuple[tuple[int, Layout], ...]
    strategies: Mapping[str, Strategy]
    private: frozenset[int]  # the inputs that a strategy may lay out as it likes
    constants: Sequence[np.ndarray | None]

    @staticmethod
    def of(
        workload: Workload, target: Target, choice: Choice, constants: Sequence[np.ndarray | None]
    ) -> "LayerTask":
        private = _private_inputs(target, constants)
        layouts = _layouts(choice.implementation, private)
        if not any(isinstance(feed.layout, BetweenLayers) for feed in choice.implementation.feeds):
            # The layer before gives plain values by now, so no strategy may ask it for others.
            attrs = {name: value for name, value in workload.attrs.items() if name != "from_layer"}
            workload = dataclasses.replace(workload, attrs=attrs)
        logged = tuple(
            (source, Plain(layout.tensor) if isinstance(layout, BetweenLayers) else layout)
            for source, layout in layouts
        )
        data, result = (*workload.inputs, workload.output)[0], workload.output
        summary = " -> ".join(f"{'x'.join(map(str, t.shape))} {t.dtype}" for t in (data, result))
        return LayerTask(
            Key.of(target, f"{workload.op} {summary}", (without_values(workload), logged)),
            target,
            Candidate.of(choice.name, choice.knobs),
            workload,
            layouts,
            table().strategies(target.kind)[workload.op],
            private,
            constants,
        )

    @functools.cached_property
    def implementations(self) -> dict[str, Implementation]:
        found = {}
        for name, strategy in self.strategies.items():
            with contextlib.suppress(UnsupportedError):
                implementation = strategy(self.workload, self.target, self.layouts[-1][1])
                if _layouts(implementation, self.private) == self.layouts:
                    found[name] = implementation
        return found

    @property
    def spaces(self) -> Mapping[str, Space]:
        return {name: each.space for name, each in self.implementations.items()}

    def build(self, candidate: Candidate) -> Built:
        implementation = self.implementations[candidate.strategy]
        return implementation.space.schedule(candidate.knobs), implementation.args

    def inputs(self, candidate: Candidate, placeholders: Sequence[te.Tensor]) -> list[np.ndarray]:
        rng = np.random.default_rng(0)
        given = zip(self.workload.inputs, self.constants, strict=True)
        arrays = [tensor.random(rng) if data is None else data for tensor, data in given]
        feeds = self.implementations[candidate.strategy].feeds
        return [feed.layout.pack(arrays[feed.source]) for feed in feeds]

    def without_data(self) -> Self:
        named = {name: self.strategies[name] for name in self.implementations}
        return dataclasses.replace(self, constants=(), strategies=named)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


def _private_inputs(target: Target, constants: Sequence[np.ndarray | None]) -> frozenset[int]:
    if target.kind == "vta":
        return frozenset()  # the size of a layer's weights moves every other layer's addresses
    stands_alone = target.kind == "hls"
    return frozenset(i for i, data in enumerate(constants) if stands_alone or data is not None)


def _layouts(found: Implementation, private: frozenset[int]) -> tuple[tuple[int, Layout], ...]:
    feeds = ((feed.source, feed.layout) for feed in found.feeds if feed.source not in private)
    return (*feeds, (-1, found.layout))
