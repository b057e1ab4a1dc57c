"""Each operator of a graph as a dedicated kernel."""

import dataclasses

from accel import target as targets
from accel.strategy import Implementation, Layout, Table, Workload
from accel.strategy.internal import PORTABLE_HOST, Strategy
from accel.target import Target
from topi_accel.schedules.hls._products import bit_planes, multipliers
from topi_accel.schedules.hls._space import Pipelining

_PRODUCTS = ("conv2d", "dense")


def register(table: Table) -> None:
    """Call it once the CPU's strategies are in the table: all but products are defined by those."""
    for op, strategies in table.strategies("llvm").items():
        for name, strategy in strategies.items() if op not in _PRODUCTS else ():
            table.register(op, "hls", name, _rescheduled(strategy))
    for op in _PRODUCTS:
        table.register(op, "hls", "integer", multipliers)
        table.register(op, "hls", "bitserial", bit_planes)


def _rescheduled(on_cpu: Strategy) -> Strategy:
    def strategy(workload: Workload, target: Target, wanted: Layout | None) -> Implementation:
        defined = on_cpu(workload, targets.create(PORTABLE_HOST), None)
        return dataclasses.replace(defined, space=Pipelining([defined.output], target))

    return strategy
