"""The loops of a nest. Its outputs go through a front end and the finish stage a batch at a time.

A legal nest never reads what it wrote, so holding back a batch's writes changes nothing.
"""

from typing import Any

import numpy as np

from isa import Combine, Destination, Opcode, Source
from sim._jit import compiled, int64
from sim._nests._dot import add_products
from sim._nests._finish import finish
from sim._nests._lanes import combine_across, combine_terms
from sim._nests._state import (
    ACC,
    BASES,
    BATCH,
    COUNT,
    DST,
    QNT,
    REDUCTION,
    SRC,
    WGT,
    Batch,
    Geometry,
    NestState,
)
from sim._nests._window import add_windows
from sim._vector import LANES, load, splat, store

_LEAST_INT32 = -(1 << 31)


@compiled
def run_nest(geometry: Geometry, nests: NestState, insn: Any) -> None:
    loops, is_window = nests.loops, insn.opcode == Opcode.WINDOW
    for at in range(0, len(loops), LANES):
        store(loops, at, load(nests.registers, at))
    loops[BASES * LANES + SRC] += geometry.act if insn.src_buffer == Source.ACT else geometry.inp
    if insn.opcode == Opcode.DOT and _is_in_any_order(geometry, loops, insn):
        _share_weights(loops, insn)
    steps = outputs = int64(1)
    for level in range(insn.levels):
        if level < insn.reduced:
            steps *= loops[level * LANES + COUNT]
        else:
            outputs *= loops[level * LANES + COUNT]
        if is_window and level < 2:  # Its points have the addresses of the whole image.
            loops[level * LANES + SRC] = loops[level * LANES + WGT] = loops[level * LANES + QNT] = 0

    done = int64(0)
    while done < outputs:
        count, row = min(outputs - done, BATCH), int64(nests.turns[1])
        if is_window:  # whole rows of one image
            across, down = loops[COUNT], loops[LANES + COUNT]
            count = across * min(max(BATCH // across, 1), down - row)
        bases = load(loops, BASES * LANES)
        _list_points(nests, insn.reduced, insn.levels, bases, nests.outputs, count)
        _start_values(geometry, nests, insn, count)
        if is_window:
            add_windows(geometry, nests, insn, row, count)
        else:
            _reduce(geometry, nests, insn, Batch(done, count), steps)
        finish(geometry, nests, insn, Batch(done, count))
        done += count


@compiled
def _is_in_any_order(geometry: Geometry, loops: Any, insn: Any) -> bool:
    """Whether no two outputs write one element, and none writes what another reads."""
    written, read, size = int64(1), int64(0), 1 + (insn.result == Destination.ACT_16BIT)
    for level in range(insn.levels):
        count, stride = loops[level * LANES + COUNT], loops[level * LANES + DST]
        read += (count - 1) * loops[level * LANES + SRC]
        if level >= insn.reduced and count > 1:
            if stride < written + size - 1:
                return False
            written += (count - 1) * stride
    if insn.result == Destination.ACC:
        return insn.accumulate == 0
    src, dst = (
        loops[BASES * LANES + SRC],
        geometry.act + loops[BASES * LANES + DST] * geometry.block,
    )
    read += (insn.inp_msb + 1) * geometry.block
    return src + read <= dst or dst + (written + size) * geometry.block <= src


@compiled
def _share_weights(loops: Any, insn: Any) -> None:
    """Move inwards the loops over outputs that have the same weights, which then run together."""
    place = int64(insn.reduced)
    for level in range(insn.reduced, insn.levels):
        if loops[level * LANES + WGT] == 0:
            moved = load(loops, level * LANES)
            for other in range(level, place, -1):
                store(loops, other * LANES, load(loops, (other - 1) * LANES))
            store(loops, place * LANES, moved)
            place += 1


@compiled
def _reduce(geometry: Geometry, nests: NestState, insn: Any, batch: Batch, steps: int) -> None:
    for begin in range(0, steps, REDUCTION):
        length = min(steps - begin, REDUCTION)
        if batch.first == 0 or steps > REDUCTION:
            _list_points(nests, int64(0), insn.reduced, splat(0), nests.steps, length)
        if insn.opcode == Opcode.VECTOR:
            combine_terms(geometry, nests, insn, batch.size, length)
        else:
            add_products(geometry, nests, insn, batch, length)
    if insn.across:
        combine_across(geometry, nests, insn, batch.size)


@compiled
def _list_points(nests: NestState, low: int, high: int, base: Any, points: Any, count: int) -> None:
    """List the next `count` points of the loops from `low` up to `high`, and move those on."""
    loops, turns, point, done = nests.loops, nests.turns, base, 0
    if low == high:
        store(points, 0, base)
        return
    for level in range(low, high):
        point = point + load(loops, level * LANES) * turns[np.uint64(level)]
    while done < count:
        strides, level = load(loops, low * LANES), low
        length = min(count - done, loops[np.uint64(low * LANES + COUNT)] - turns[np.uint64(low)])
        for n in range(done, done + length):
            store(points, n * LANES, point)
            point = point + strides
        done += length
        turns[np.uint64(low)] += length
        while turns[np.uint64(level)] == loops[np.uint64(level * LANES + COUNT)]:
            point = point - load(loops, level * LANES) * turns[np.uint64(level)]
            turns[np.uint64(level)] = 0
            level += 1
            if level == high:
                break
            point = point + load(loops, level * LANES)
            turns[np.uint64(level)] += 1


@compiled
def _start_values(geometry: Geometry, nests: NestState, insn: Any, count: int) -> None:
    pitch = geometry.pitch
    if insn.accumulate:
        for column in range(0, pitch, LANES):
            for n in range(count):
                at = nests.outputs[np.uint64(n * LANES + ACC)] * pitch + column
                store(nests.values, n * pitch + column, load(nests.acc, at))
    else:
        nothing = splat(_LEAST_INT32 if insn.combine == Combine.MAX else 0)
        for at in range(0, count * pitch, LANES):
            store(nests.values, at, nothing)
