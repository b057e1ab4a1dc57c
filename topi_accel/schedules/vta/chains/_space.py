"""The schedule of a chain: stripes, and within each the tiles of one node after another."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from accel import te, vta
from accel.errors import UnsupportedError
from accel.strategy import Space
from isa import Config
from topi_accel import _tags
from topi_accel.schedules.vta.chains._chain import NodeStages
from topi_accel.schedules.vta.chains._passes import OnChip
from topi_accel.schedules.vta.chains._stripes import Planner, Region, Striping, stripe_sizes

_KNOBS = ("stripe_n", "stripe_h", "stripe_w")


class Stripes(Space):
    """Knobs: the samples, rows and columns of a stripe. Tiles follow from those."""

    def __init__(
        self, stages: Sequence[NodeStages], out: te.Tensor, config: Config, group: int
    ) -> None:
        self._stages, self._out, self._group = stages, out, group
        self._nodes = [own.node for own in stages]
        self._planner, self._env = Planner(config), vta.get_env(config)
        self.knobs = dict(zip(_KNOBS, stripe_sizes(self._nodes[-1].step.size), strict=True))

    def _plan(self, *stripe: int) -> Striping | None:
        return self._planner.plan(self._nodes, tuple(map(int, stripe)), self._group)

    def cost(self, choice: Mapping[str, np.ndarray]) -> np.ndarray:
        def cycles(*stripe: int) -> float:
            return plan.cycles if (plan := self._plan(*stripe)) else math.inf

        return np.asarray(np.vectorize(cycles, [float])(*(choice[name] for name in _KNOBS)))

    def best(self) -> tuple[dict[str, int], float]:
        if not (plan := self._planner.best(self._nodes, self._group)):
            raise UnsupportedError("no stripe of it fits the buffers")
        return dict(zip(_KNOBS, plan.stripe, strict=True)), plan.cycles

    def schedule(self, choice: Mapping[str, int]) -> te.Schedule:
        plan = self._plan(*(choice[name] for name in _KNOBS))
        assert plan
        s = te.create_schedule(self._out.op)
        self._name_units(s)
        out, (*inner, last) = s[self._out], self._stages
        stripes, within = zip(*map(out.split, out.op.axis, plan.stripe), strict=True)
        for own, region, tile in zip(inner, plan.regions, plan.tiles, strict=False):
            stage = s[own.result]
            stage.compute_at(out, stripes[-1])
            _compute_whole(stage, region)
            loops = _tile(stage, stage.op.axis[:4], tile.size, [])
            self._attach(s, own, stage, loops[0], loops[3])
            self._attach_prologue(s, own, stripes[-1])
            self._attach_sums(s, own, loops[4:])
        *box, blocks = plan.tiles[-1].size
        loops = _tile(out, [*within, out.op.axis[3]], [*box, blocks // self._group], stripes)
        s[last.result].compute_at(out, loops[3])
        self._attach(s, last, out, loops[0], loops[3])
        self._attach_prologue(s, last, stripes[-1])
        self._attach_sums(s, last, last.result.op.axis[:4])
        return s

    def _name_units(self, s: te.Schedule) -> None:
        """Also puts the stages in the order of the nodes, which the buffers were planned for."""
        env, own_stages = self._env, []
        for own in self._stages:
            for tensor, (scope, whole) in own.loads.items():
                own_stages.append(OnChip(tensor, scope, env.dma_copy).assign(s))
                for axis in whole:
                    s[tensor].compute_whole(tensor.op.axis[axis])
            own_stages += [each.assign(s) for each in own.passes.stages]
            if own.reduction is not None:
                own_stages.append(self._reduction(s, own.reduction))
            scope = env.acc_scope if own is self._stages[-1] else env.act_scope
            own_stages.append(OnChip(own.result, scope, env.nest).assign(s))
        out = s[self._out]
        if out.op.tag == _tags.PLANES_PACKED:
            out.tensorize(out.op.axis[-3], env.store_planes(out.op.shape[-3]))
        else:
            out.pragma(out.op.axis[0], env.dma_copy)
        others = [stage for stage in s.stages if stage not in own_stages and stage is not out]
        for stage in (stage for stage in others if stage.op.body):
            stage.compute_inline()
        s.stages[:] = [*others, *own_stages, out]

    def _reduction(self, s: te.Schedule, sums: te.Tensor) -> te.Stage:
        stage, op = s[sums], sums.op
        if op.tag != _tags.BITSERIAL_PACKED:
            return OnChip(sums, self._env.acc_scope).assign(s)
        dy, dx, ci, *planes, k = op.reduce_axis
        stage.set_scope(self._env.acc_scope)
        stage.reorder(*op.axis[:-2], dy, dx, ci, *planes, *op.axis[-2:], k)
        stage.tensorize(planes[0], self._env.bitserial_gemm(*op.attrs["types"]))
        return stage

    def _attach(
        self,
        s: te.Schedule,
        own: NodeStages,
        parent: te.Stage,
        blocks: te.IterVar,
        tile: te.IterVar,
    ) -> None:
        """Operands are loaded for each tile of `blocks`, and accumulators for each `tile`."""
        for tensor, (scope, _) in own.loads.items():
            s[tensor].compute_at(parent, tile if scope == self._env.acc_scope else blocks)
        own.passes.attach(s, own.passes.stages, parent, tile)

    def _attach_prologue(self, s: te.Schedule, own: NodeStages, stripe: te.IterVar) -> None:
        if own.node.step.prologue.whole:
            own.passes.attach(s, own.passes.stages, s[self._out], stripe)
            for tensor in own.images:
                s[tensor].compute_at(s[self._out], stripe)

    def _attach_sums(self, s: te.Schedule, own: NodeStages, loops: Sequence[te.IterVar]) -> None:
        """At the loop over rows of the result, so that the finish stage takes them as they come."""
        stage = s[own.result]
        if own.reduction is not None:
            s[own.reduction].compute_at(stage, loops[3])
        for loop, sets in zip(loops[1:3], own.node.step.interleaving, strict=True):
            if sets > 1:
                stage.split(loop, sets)


def _compute_whole(stage: te.Stage, region: Region) -> None:
    for axis, span in zip(stage.op.axis, (*region, None), strict=False):
        if span is None:
            stage.compute_whole(axis)


def _tile(
    stage: te.Stage, axes: Sequence[te.IterVar], sizes: Sequence[int], around: Sequence[te.IterVar]
) -> list[te.IterVar]:
    """The loops over tiles, with that over blocks first, and then the loops within a tile."""
    outer, inner = zip(*map(stage.split, axes, sizes), strict=True)
    loops = [outer[3], *outer[:3], *inner]
    stage.reorder(*around, *loops)
    return loops
