"""Deciding where each kernel runs, with which others it is fused, and in what layout it ends."""

import contextlib
import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from accel.errors import UnsupportedError
from accel.graph.plan._calls import fuse_calls
from accel.graph.plan._chains import Grouping, chained
from accel.graph.plan._choices import Chooser, Placed
from accel.graph.plan._fusions import fusions
from accel.graph.plan._kernels import Kernel, Kernels, Slot, private_tensors, without_rounding
from accel.graph.plan._order import is_direct
from accel.strategy import Layout
from accel.target import Target

_ONLY_TRIPS = "the accelerator would only add trips to the host"
# The estimates are no better than this, so the first of several such fusions is as good as any.
_WORTH_CHANGING = 0.03
_MOST_PACKED_BITS = 2


def place(graph: Kernels, target: Target, grouping: Grouping | None = None) -> list[Placed]:
    """A product runs on `target` wherever it can, and any other kernel if it is beside one."""
    graph, chooser = fuse_calls(graph), Chooser()
    if target.kind == "llvm":
        graph = _with_narrow_links_marked(graph)
    if target.kind != "vta":
        return _Placement(graph, target, chooser).placed()
    on_host = _early_work(graph, target)
    graph = _with_first_layers_marked(graph, on_host)

    def placed() -> list[Placed]:
        kernels = chained(graph, target, on_host, grouping or Grouping())
        return _Placement(kernels, target, chooser, on_host).placed()

    first = placed()
    stranded = {member.name for kernel in _stranded(first) for member in kernel.members}
    on_host |= stranded
    return placed() if stranded else first


def _early_work(graph: Kernels, target: Target) -> set[str]:
    """Tables and slices of the host's images, if those have too few channels to fill a row."""
    on_host, early = {slot.name for slot in graph.inputs.values()}, set()
    for kernel in graph.kernels:
        data = kernel.operands[0] if kernel.op in ("lookup", "channels", "upsample") else None
        if data and data.name in on_host and kernel.result.type.shape[-1] < target.config.block:
            early.add(kernel.result.name)
        if kernel.op == "library" or kernel.result.name in early:
            on_host.add(kernel.result.name)
    return early


def _with_first_layers_marked(graph: Kernels, early: Collection[str]) -> Kernels:
    """The host may lay out a convolution's input in any way, if it has that input anyway."""
    on_host = {*early, *(slot.name for slot in graph.inputs.values())}
    on_host |= {kernel.result.name for kernel in graph.kernels if kernel.op == "library"}
    kernels = [
        dataclasses.replace(kernel, attrs={**kernel.attrs, "from_host": True})
        if kernel.op == "conv2d" and kernel.operand("data").name in on_host
        else kernel
        for kernel in graph.kernels
    ]
    return graph._replace(kernels=kernels)


def _with_narrow_links_marked(graph: Kernels) -> Kernels:
    """Values of a bit or two may stay packed from one product to the next, and through pools."""
    private, links, kernels = private_tensors(graph), set[str](), []
    for kernel in graph.kernels:
        is_product, result = kernel.op in ("conv2d", "dense"), kernel.result
        is_linked = (is_product or kernel.op == "max_pool") and kernel.operands[0].name in links
        is_narrow = not result.type.is_float and result.type.values.bits <= _MOST_PACKED_BITS
        if (is_product or is_linked) and is_narrow and result.name in private:
            links.add(result.name)
        attrs = {**kernel.attrs, "from_layer": True}
        kernels.append(dataclasses.replace(kernel, attrs=attrs) if is_linked else kernel)
    return graph._replace(kernels=kernels)


def _stranded(layers: Sequence[Placed]) -> Iterator[Kernel]:
    """The accelerator's kernels that reach a model's products only through the host."""
    own = {placed.kernel.result.name: placed for placed in layers if placed.target.kind == "vta"}
    neighbours: dict[str, set[str]] = defaultdict(set)
    for name, placed in own.items():
        for slot, layout in placed.feeds:
            if slot.name in own and is_direct(own[slot.name], layout):
                neighbours[name].add(slot.name)
                neighbours[slot.name].add(name)
    # A plug-in's operator is there because its author wanted that.
    reached = {name for name, p in own.items() if p.kernel.is_product or "." in p.kernel.op}
    waiting = list(reached)
    while waiting:
        waiting += (new := neighbours[waiting.pop()] - reached)
        reached |= new
    if any(placed.kernel.is_product for placed in layers):
        yield from (own[name].kernel for name in own.keys() - reached)


class _Placement:
    """It works back from the outputs, so that a kernel knows the layout that its readers want."""

    def __init__(
        self, graph: Kernels, target: Target, chooser: Chooser, on_host: Collection[str] = ()
    ) -> None:
        self._graph, self._target, self._chooser, self._on_host = graph, target, chooser, on_host
        private = private_tensors(graph)
        self._private: dict[Slot, Kernel] = {
            k.result: k for k in graph.kernels if k.result.name in private
        }

    def placed(self) -> list[Placed]:
        wanted: dict[str, set[Layout]] = defaultdict(set)
        fused: set[Kernel] = set()
        placed: list[Placed] = []
        for kernel in reversed(self._graph.kernels):
            if kernel in fused:
                continue
            layouts = {each.reshaped(kernel.result.type) for each in wanted[kernel.result.name]}
            layout = layouts.pop() if len(layouts) == 1 else None
            parts = self._alone(kernel, layout)
            if found := self._best_fusion(kernel, layout, parts[0].choice.cost):
                fused.add(found[0])
                parts = [found[1]]
            for part in reversed(parts):
                placed.append(part)
                for slot, form in part.feeds:
                    wanted[slot.name].add(form)
        return placed[::-1]

    def _alone(self, kernel: Kernel, layout: Layout | None) -> list[Placed]:
        if kernel.result.name in self._on_host:
            return [self._chooser.on_host(kernel, _ONLY_TRIPS)]
        try:
            return [self._chooser.on(kernel, self._target, layout)]
        except UnsupportedError as error:
            reason = str(error)
        if (
            kernel.is_product or kernel.op == "inner_avg_pool"
        ) and "records" in kernel.workload.positions:
            # Perhaps only the rounding is beyond the strategy, or beyond the target.
            parts = [each for part in without_rounding(kernel) for each in self._alone(part, None)]
            if all(part.target is self._target for part in parts[: 1 if kernel.is_product else 2]):
                return parts
        return [self._chooser.on_host(kernel, reason)]

    def _best_fusion(
        self, kernel: Kernel, layout: Layout | None, own_cost: float
    ) -> tuple[Kernel, Placed] | None:
        """The head and the group that save the most, if any does."""
        best, least_gain = None, 0.0
        for head, group in fusions(kernel, self._private):
            with contextlib.suppress(UnsupportedError):
                together = self._chooser.on(group, self._target, layout)
                apart = self._chooser.on(head, self._target).choice.cost + own_cost
                if (gain := apart - together.choice.cost) > least_gain:
                    best, least_gain = (head, together), gain + _WORTH_CHANGING * apart
        return best
