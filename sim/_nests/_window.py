"""WINDOW's front end: a filter in transposed form, which reads each position once.

A position's row of three values meets each of the three rows of taps. The last row completes an
output, and the other two add to the partial sums that wait for the next two lines of the image.
"""

from typing import Any

import numpy as np

from sim._jit import compiled, int64
from sim._nests._state import COUNT, SRC, WGT, WINDOW_SIDE, Geometry, NestState
from sim._vector import LANES, load, multiply_pairs, splat, store


@compiled
def add_windows(
    geometry: Geometry, nests: NestState, insn: Any, first_row: int, count: int
) -> None:
    """Add to the values of `count` outputs, which are whole rows of one image."""
    across, lead_in = int64(nests.loops[COUNT]), insn.taps_y - 1
    if first_row == 0:
        for at in range(0, (across + insn.taps_x - 1) * 2 * geometry.pitch, LANES):
            store(nests.lines, at, splat(0))
    for column in range(0, geometry.pitch, LANES):
        _arrange_taps(geometry, nests, insn, column)
        for row in range(first_row if first_row else -lead_in, first_row + count // across):
            first_value = (row - first_row) * across * geometry.pitch + column
            _filter_line(geometry, nests, insn, row + lead_in, column, first_value)


@compiled
def _arrange_taps(geometry: Geometry, nests: NestState, insn: Any, column: int) -> None:
    """As 16-bit values, with the second tap of each row in the upper half of the first."""
    block, side, taps = geometry.block, geometry.window_side, nests.taps
    element = geometry.wgt + nests.outputs[WGT] * block * block + column
    for y in range(WINDOW_SIDE):
        for x in range(WINDOW_SIDE):
            from_bottom, from_right, weights = WINDOW_SIDE - y, WINDOW_SIDE - x, splat(0)
            if from_bottom <= insn.taps_y and from_right <= insn.taps_x:
                tap = (side - from_bottom) * side + side - from_right
                weights = load(nests.raw, element + tap * block) & 0xFFFF
            store(taps, (y * WINDOW_SIDE + x) * LANES, weights)
        at = y * WINDOW_SIDE * LANES
        store(taps, at, load(taps, at) | load(taps, at + LANES) << 16)


@compiled
def _filter_line(
    geometry: Geometry, nests: NestState, insn: Any, line: int, column: int, first_value: int
) -> None:
    """The lines before an image's first output have a negative `first_value`, and give none."""
    pitch, lead_in, lines = geometry.pitch, insn.taps_x - 1, nests.lines
    stride, left = int64(nests.registers[SRC]), insn.left
    real = np.uint64(insn.columns if 0 <= line - insn.top < insn.rows else 0)
    src = nests.outputs[SRC] + (line - insn.top) * nests.registers[LANES + SRC] + column
    zero_point = splat(insn.zero_point)
    pair = previous = splat(0)
    top, middle, bottom = _row(nests, int64(0)), _row(nests, int64(1)), _row(nests, int64(2))
    for position in range(int64(nests.loops[COUNT]) + lead_in):
        current = splat(0)
        if np.uint64(position - left) < real:
            current = load(nests.raw, src + (position - left) * stride) - zero_point
        if position >= lead_in:
            upper, lower = 2 * position * pitch + column, (2 * position + 1) * pitch + column
            if first_value >= 0:
                at = first_value + (position - lead_in) * pitch
                total = load(nests.values, at) + load(lines, lower)
                store(nests.values, at, total + _row_of_taps(bottom, pair, current))
            store(lines, lower, load(lines, upper) + _row_of_taps(middle, pair, current))
            store(lines, upper, _row_of_taps(top, pair, current))
        pair, previous = previous & 0xFFFF | current << 16, current


@compiled
def _row(nests: NestState, row: int) -> Any:
    at = row * WINDOW_SIDE * LANES
    return load(nests.taps, at), load(nests.taps, at + 2 * LANES)


@compiled
def _row_of_taps(taps: Any, pair: Any, current: Any) -> Any:
    return multiply_pairs(pair, taps[0]) + multiply_pairs(current, taps[1])
