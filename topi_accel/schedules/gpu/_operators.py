"""Each operator of a graph, for GPUs."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence

import topi_accel as topi
from accel import ir, te
from accel import target as targets
from accel.errors import UnsupportedError
from accel.registry import GPUS
from accel.strategy import Feed, Implementation, Layout, Plain, Space, Table, TensorType, Workload
from accel.strategy.internal import PORTABLE_HOST, Strategy
from accel.target import Target
from accel.te.internal import upstream
from topi_accel.schedules.cpu import direct, requantized
from topi_accel.schedules.gpu import _bitserial
from topi_accel.schedules.gpu._direct import Threading
from topi_accel.schedules.gpu._tiling import Tiling

Definition = Callable[[Workload], tuple[Sequence[Feed], te.Tensor]]
Scheduler = Callable[[Sequence[te.Tensor], Target], Space]


def cheapest_space(outs: Sequence[te.Tensor], target: Target) -> Space:
    direct = Threading(outs, target)
    with contextlib.suppress(UnsupportedError):
        return min(Tiling(outs, target), direct, key=lambda space: space.best()[1])
    return direct


def register(table: Table) -> None:
    """Call it once the CPU's strategies are in the table: most operators are defined by those."""
    others = {
        (op, name): _as_on_cpu(strategy)
        for op, strategies in table.strategies("llvm").items()
        for name, strategy in strategies.items()
        if op not in ("conv2d", "dense")
    }
    for kind in GPUS:
        for (op, name), define in others.items():
            table.register(op, kind, name, _scheduled(define, cheapest_space))
        for name, define, scheduler in (
            ("integer", _as_on_cpu(direct), cheapest_space),
            ("direct", _as_on_cpu(direct), Threading),
            ("bitserial", _bitserial.define, cheapest_space),
        ):
            table.register("conv2d", kind, name, _scheduled(define, scheduler))
            table.register("dense", kind, name, _scheduled(define, scheduler))
            table.register("conv2d_add", kind, name, _scheduled(_with_residual(define), scheduler))


def _as_on_cpu(strategy: Strategy) -> Definition:
    def define(workload: Workload) -> tuple[Sequence[Feed], te.Tensor]:
        defined = strategy(workload, targets.create(PORTABLE_HOST), None)
        return defined.feeds, defined.output

    return define


def _with_residual(convolve: Definition) -> Definition:
    def define(workload: Workload) -> tuple[Sequence[Feed], te.Tensor]:
        wide = TensorType(workload.output.shape, "int32")
        feeds, own = convolve(
            dataclasses.replace(workload, op="conv2d", inputs=workload.inputs[:3], output=wide)
        )
        residual, records = (
            Feed(Plain(workload.inputs[i]).placeholder(f"input{i}"), i, Plain(workload.inputs[i]))
            for i in (3, 4)
        )
        terms = own, topi.cast(residual.tensor, "int32")
        total = topi.add(*map(topi.multiply, terms, workload.attrs["factors"]))
        return [*feeds, residual, records], requantized(workload, total, records.tensor)

    return define


def _check_runs(out: te.Tensor, arrays: int, target: Target) -> None:
    """A layer that is refused here runs on the host."""
    gpu = GPUS[target.kind]
    if arrays > gpu.limits.arrays:
        raise UnsupportedError(
            f"it uses {arrays} arrays, and {target.kind} has {gpu.limits.arrays}"
        )
    for op in (tensor.op for tensor in upstream([out])):
        if isinstance(op.expr, ir.Procedure):
            raise UnsupportedError(f"{op.name} is serial")
        parts = () if gpu.has_float64 else (x for y in op.body for x in ir.distinct(y, ir.Expr))
        if any(part.dtype == "float64" for part in parts):
            raise UnsupportedError(f"{op.name} needs float64")


def _scheduled(define: Definition, scheduler: Scheduler) -> Strategy:
    def strategy(workload: Workload, target: Target, wanted: Layout | None) -> Implementation:
        feeds, out = define(workload)
        _check_runs(out, len(feeds) + 1, target)
        return Implementation(feeds, out, Plain(workload.output), scheduler([out], target))

    return strategy
