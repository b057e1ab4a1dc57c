"""A chain's links as nodes: the step that does each, and where its images come from."""

import functools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from accel.errors import UnsupportedError
from accel.strategy import Workload
from accel.strategy.internal import Link
from isa import Config, Extension
from topi_accel.schedules.vta._definition import fits, require
from topi_accel.schedules.vta.chains import _products as products
from topi_accel.schedules.vta.chains import _rows as rows
from topi_accel.schedules.vta.chains import _vectors as vectors
from topi_accel.schedules.vta.chains._step import WIDE, Source, Step

STEPS: Mapping[str, Sequence[type[Step]]] = {
    "conv2d": (products.Dot, products.Depthwise, products.Gathered, products.BitSerial),
    "dense": (products.Dot, products.BitSerial),
    "add": (vectors.Add,),
    "rounded_add": (vectors.RoundedAdd,),
    "multiply": (vectors.Multiply,),
    "max_pool": (vectors.Pool,),
    "avg_pool": (vectors.Pool,),
    "requantize": (vectors.Copy,),
    "lookup": (vectors.Copy,),
    "upsample": (vectors.Upsample,),
    "channels": (vectors.Channels,),
    "concatenate": (vectors.Join,),
    **dict.fromkeys(("norm", "row_softmax"), (rows.AlongRows,)),
    **dict.fromkeys(("grouped_dense", "offset_grouped_dense"), (rows.Grouped,)),
    "gated": (rows.Gate,),
    "row_view": (rows.View,),
    "row_join": (rows.JoinRows,),
}


@dataclass(frozen=True, eq=False)
class Node:
    """Link number `first`, and the `last` too if that only looks its results up in a table.

    `reads` has, for each source of the step, the number of the link that gives it, if one does.
    """

    step: Step
    first: int
    last: int
    reads: tuple[int | None, ...]
    table: Step | None = None  # that of the lookup

    @property
    def width(self) -> int:
        """The elements of ACT that a row of its result takes."""
        return (self.table or self.step).width

    @property
    def has_table(self) -> bool:
        return self.table is not None

    @functools.cached_property
    def records(self) -> int:
        """The elements of QNT that each block of the result needs."""
        return sum(name.endswith("records") for name in self.step.workload.positions)

    @functools.cached_property
    def weights(self) -> tuple[int, float]:
        """The elements of WGT that each block of the result needs, and their bytes in DRAM."""
        if not self.step.weights:
            return 0, 0
        tiles = self.step.weights.packed
        elements = math.prod(tiles.shape[1:-2])
        return elements, elements * self.step.config.block**2 * tiles.values.bits / 8


def fastest_step(workload: Workload, config: Config) -> Step:
    steps, reasons = [], []
    for kind in STEPS.get(workload.op, ()):
        try:
            steps.append(kind(workload, config))
        except UnsupportedError as error:
            reasons.append(str(error))
    if workload.op == "lookup":
        require(config, Extension.TABLES)
    if not steps:
        raise UnsupportedError(reasons[0] if reasons else f"no nest does {workload.op}")
    return min(steps, key=lambda step: step.cycles(step.size, step.blocks))


def node_of(links: Sequence[Link], number: int, config: Config) -> Node:
    workload, operands = links[number]
    step = fastest_step(workload, config)
    own = (operands[workload.positions[source.operand]] for source in step.sources)
    reads = tuple(number + operand if operand < 0 else None for operand in own)
    return Node(step, number, number, reads, step if workload.op == "lookup" else None)


def with_tables(nodes: Sequence[Node], links: Sequence[Link], kept: Collection[int]) -> list[Node]:
    """With each lookup in the finish stage of the node before, if only it reads that one."""
    readers = last_readers(links)
    fewer: list[Node] = []
    for node in nodes:
        before = fewer[-1] if fewer else None
        if (
            before
            and node.has_table
            and not before.has_table
            and node.reads == (before.last,) == (node.first - 1,)
            and readers[before.last] == node.first
            and before.last not in kept
            and before.step.shape == node.step.shape
        ):
            fewer[-1] = Node(before.step, before.first, node.last, before.reads, node.table)
        else:
            fewer.append(node)
    return fewer


def last_readers(links: Sequence[Link]) -> dict[int, int]:
    return {n + each: n for n, link in enumerate(links) for each in link.operands if each < 0}


def can_pass(result: Workload, producer: Step, source: Source) -> bool:
    """Whether a step can read the `result` of another where that leaves it, in ACT."""
    return (
        not source.must_load
        and fits(result.output.values, WIDE)
        and source.layout.packed.shape == producer.shape
    )
