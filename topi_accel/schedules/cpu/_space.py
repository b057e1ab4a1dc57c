"""The CPU's schedule of any tensor expression: inlined, tiled into registers, and threaded."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from accel import ir, te
from accel.backends.llvm import Processor, processor
from accel.strategy import Space
from accel.target import Target
from accel.te.internal import directives, nominal, nominal_points
from isa.internal import TABLE_ENTRIES

SUM_LATENCY = 4  # cycles from one step of a sum to its next
_WORTH_THREADS = 1 << 15  # points of work
_ENOUGH_STEPS = 32  # of a parallel loop


class RegisterTiling(Space):
    """A reduction's tile has `vectors` along the last axis, and `rows` along one other."""

    def __init__(self, outs: Sequence[te.Tensor], target: Target) -> None:
        self._outs, self._cpu = list(outs), processor(target)
        self._ops = [stage.op for stage in te.create_schedule(outs).stages if stage.op.body]
        self.knobs = {"rows": (1, 2, 3, 4, 6, 7, 8), "vectors": (1, 2, 4)}

    def cost(self, choice: Mapping[str, np.ndarray]) -> np.ndarray:
        total = np.zeros(())
        for op in self._ops:
            if _tiles(op):
                axis, lanes = _row_axis(op), _tile_lanes(op, self._cpu)
                height = 1 if axis is None else max(nominal(op.shape[axis]), 1)
                length = max(nominal(op.shape[-1]), 1)
                rows = np.minimum(choice["rows"], height)
                vectors = np.minimum(choice["vectors"], -(-length // lanes))
                tiles = -(-height // rows) * -(-length // (vectors * lanes))
                spills = np.maximum(rows * vectors + vectors + 2 - self._cpu.vector_registers, 0)
                step = np.maximum(rows * vectors, SUM_LATENCY) + rows + vectors + 4 * spills
                # A tile that may reach past the edge tests for that in every step.
                step = step * np.where(
                    (height % rows == 0) & (length % (vectors * lanes) == 0), 1, 3
                )
                total = total + nominal_points(op) / (height * length) * tiles * step
            else:
                total = total + nominal_points(op) / (1 if op.reduce_axis else 8)
        return total

    def schedule(self, choice: Mapping[str, int]) -> te.Schedule:
        s = te.create_schedule(self._outs)
        s.auto_inline()
        tails = {op: tail_of(s, op.output()) for op in self._ops if _tiles(op)}
        fused: set[te.Stage] = set()
        for op, tail in tails.items():
            sums = op.output()
            if tail is None or tail in fused:
                sums, tail = s.cache_write(sums, "local"), s[sums]
            fused.add(tail)
            lanes = _tile_lanes(op, self._cpu)
            _tile(s[sums], tail, _row_axis(op), choice["rows"], choice["vectors"], lanes)
        for stage in (s[op] for op in self._ops if op.axis and op not in tails):
            if stage.op.reduce_axis:
                _thread_leading_axes(stage, stage.op.axis, nominal_points(stage.op))
            elif not (directives(stage).inlined or stage in fused):
                vectorize_copy(stage, self._cpu)
        return s


def spread_over_threads(stage: te.Stage, loop: te.IterVar, work: int) -> None:
    if work >= _WORTH_THREADS:
        stage.parallel(loop)


def vectorize_copy(stage: te.Stage, cpu: Processor) -> None:
    """Schedule a stage that is no reduction. What is not dense is left to LLVM's judgement."""
    *outer, last = stage.op.axis
    if _is_dense(stage.op, through_inlined=True):
        steps = vectorize_row(stage, last, nominal(stage.op.shape[-1]), cpu, unrolls=bool(outer))
        outer = outer or steps
    _thread_leading_axes(stage, outer, nominal_points(stage.op))


def vectorize_row(
    stage: te.Stage, axis: te.IterVar, length: int, cpu: Processor, unrolls: bool = True
) -> list[te.IterVar]:
    """It gives the loop over the vectors, unless the row is too short for any."""
    lanes = lanes_of(stage.op.dtype, cpu)
    if length < 8 or lanes == 1:
        return []
    width = min(lanes, 1 << length.bit_length() - 1)
    steps, lane = stage.split(axis, width)
    stage.vectorize(lane)
    if unrolls and width < length < 2 * width:
        stage.unroll(steps)  # The last vector's mask is then a constant.
    return [steps]


def _thread_leading_axes(stage: te.Stage, loops: Sequence[te.IterVar], work: int) -> None:
    if loops and work >= _WORTH_THREADS:
        sizes = [nominal(loop.dom.extent) if loop.dom else 1 for loop in loops]
        count = next(
            (i for i in range(1, len(loops)) if math.prod(sizes[:i]) >= _ENOUGH_STEPS), len(loops)
        )
        stage.parallel(stage.fuse(*loops[:count]))


def lanes_of(dtype: str, cpu: Processor) -> int:
    return cpu.vector_bits // max(ir.dtypes.bits(dtype), 8) if cpu.has_vectors else 1


def _tile_lanes(op: te.Operation, cpu: Processor) -> int:
    """A narrower vector that divides the axis beats a wide one with a mask in every step."""
    widest, length = lanes_of(op.dtype, cpu), nominal(op.shape[-1])
    options = (widest, widest // 2, widest // 4) if length > widest else ()
    return next((n for n in options if n >= 4 and length % n == 0), widest)


def _is_dense(op: te.Operation, through_inlined: bool = False) -> bool:
    """Whether the loads of `op` are dense or constant along its last axis."""
    pending, seen = [op], {op}
    while pending:
        own = pending.pop()
        along = own.axis[-1]
        extents = {axis: ir.at_most(size) for axis, size in zip(own.axis, own.shape, strict=True)}
        for load in ir.distinct(own.body[0], ir.Load):
            terms = ir.Linear.of(ir.simplify(ir.flat_index(load), extents)).terms
            moving = {term: c for term, c in terms.items() if along in ir.variables(term)}
            is_table = load.source.shape == (TABLE_ENTRIES,) and ir.reads_memory(load.indices[0])
            if moving not in ({}, {along: 1}) and not is_table:
                return False
            assert isinstance(load.source, te.Tensor)
            source = load.source.op
            may_be_inlined = through_inlined and source.axis and not source.reduce_axis
            if moving and may_be_inlined and source not in seen:
                seen.add(source)
                pending.append(source)
    return True


def _tiles(op: te.Operation) -> bool:
    if not (isinstance(op.expr, ir.Reduce) and op.axis and op.shape[-1] != 1):
        return False
    return not ir.reads_memory(op.expr.where) and _is_dense(op)


def _row_axis(op: te.Operation) -> int | None:
    """The last axis along which the loaded vectors stay the same, or else the last but one."""
    loads = map(ir.variables, ir.distinct(op.body[0], ir.Load))
    moving = set().union(*(used for used in loads if op.axis[-1] in used))
    axes = [axis for axis in reversed(range(len(op.axis) - 1)) if op.shape[axis] != 1]
    return min(axes, key=lambda axis: op.axis[axis] in moving, default=None)


def tail_of(s: te.Schedule, tensor: te.Tensor) -> te.Stage | None:
    """The one stage that takes `tensor` value by value, through any that are inlined."""
    while tensor not in s.outputs:
        readers = [stage for stage in s.stages if tensor in stage.op.input_tensors]
        if len(readers) != 1 or readers[0].op.reduce_axis or readers[0].op.shape != tensor.shape:
            return None
        [reader] = readers
        for load in ir.distinct(reader.op.body[0], ir.Load):
            own = tuple(
                0 if n == 1 else i for i, n in zip(load.indices, tensor.shape, strict=False)
            )
            same = tuple(
                0 if n == 1 else i for i, n in zip(reader.op.axis, tensor.shape, strict=False)
            )
            if load.source == tensor and (own != same or not reader.op.axis):
                return None
        if not directives(reader).inlined:
            return reader
        tensor = reader.tensor
    return None


def _tile(
    sums: te.Stage, tail: te.Stage, row_axis: int | None, rows: int, vectors: int, lanes: int
) -> None:
    *outer, last = tail.op.axis
    block, lane = tail.split(last, lanes)
    place, vector = tail.split(block, vectors)
    tail.vectorize(lane)
    *own, own_last = sums.op.axis
    own_vector, own_lane = sums.split(own_last, lanes)
    sums.reorder(*sums.op.reduce_axis, *own, own_vector, own_lane)
    sums.unroll(own_vector)
    sums.vectorize(own_lane)
    if row_axis is not None:
        outer[row_axis], row = tail.split(outer[row_axis], rows)
        tail.reorder(*outer, place, row, vector, lane)
        sums.unroll(own[row_axis])
    _thread_leading_axes(tail, outer, nominal_points(sums.op))
    sums.compute_at(tail, place)
