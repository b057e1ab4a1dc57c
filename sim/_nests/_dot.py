"""DOT's front end: the array, and the bit-serial array.

As for GEMM, loads limit its speed, so up to eight outputs that share their weights run together.
It takes the zero point times the sums of the weights from each result, and not from each input.
"""

from typing import Any

import numpy as np

from sim._jit import compiled, int64
from sim._nests._state import SRC, WGT, Batch, Geometry, NestState, sharing
from sim._planes import plane_product
from sim._vector import (
    INPUT_OFFSET,
    LANES,
    OPERAND,
    WORDS_PER_DOT,
    add_dots,
    load,
    splat,
    store,
    transpose_tile,
    word_at,
)

_PER_WORD = 4 // OPERAND.itemsize
_TILE_WORDS = WORDS_PER_DOT * LANES
_LOG_LANES = LANES.bit_length() - 1


@compiled
def add_products(geometry: Geometry, nests: NestState, insn: Any, batch: Batch, steps: int) -> None:
    """Add `steps` of the reduction to the values of a batch."""
    first_run, run = sharing(nests, insn, int64(WGT), batch)
    for column in range(0, geometry.pitch, LANES):
        n, end = int64(0), min(first_run, batch.size)
        while n < batch.size:
            wgt = int64(nests.outputs[np.uint64(n * LANES + WGT)])
            sums = _sums_of_weights(geometry, nests, insn, wgt, steps, column)
            start = sums * -(insn.zero_point + INPUT_OFFSET)
            while n < end:
                if insn.bitserial:
                    _one_bitserial(geometry, nests, insn, n, steps, column)
                    n += 1
                else:
                    n += _some_outputs(geometry, nests, n, end - n, steps, column, start)
            end = min(end + run, batch.size)


@compiled
def _sums_of_weights(
    geometry: Geometry, nests: NestState, insn: Any, wgt: int, steps: int, column: int
) -> Any:
    """Over a reduction. On the way, see that all its weights are ready."""
    sums = splat(0)
    for step in range(steps):
        first = wgt + nests.steps[np.uint64(step * LANES + WGT)]
        for element in range(first, first + insn.wgt_msb + 1):
            if not nests.weights_ready[np.uint64(element)]:
                _prepare_weights(geometry, nests, element)
        sums = sums + load(nests.weight_sums, first * geometry.pitch + column)
    return sums


@compiled
def _prepare_weights(geometry: Geometry, nests: NestState, element: int) -> None:
    block, pitch = geometry.block, geometry.pitch
    in_block = (1 << 8 * min(block, 4)) - 1
    for column in range(0, pitch, LANES):
        at = geometry.wgt + (element * block + column) * block
        to = (element * pitch + column) * pitch // 4
        if block == LANES:
            transpose_tile(nests.raw, at, nests.weight_bytes, to)
        for lane in range(min(block, LANES) * (block != LANES)):
            for word in range((block + 3) // 4):
                four = word_at(nests.raw, at + lane * block + 4 * word) & in_block
                nests.weight_bytes[np.uint64(to + word * LANES + lane)] = four
        for word_to in range(to, to + pitch // 4 * LANES * (_PER_WORD == 2), LANES):
            words = load(nests.weight_bytes, word_to)
            a, b, c, d = words << 24 >> 24, words << 16 >> 24, words << 8 >> 24, words >> 24
            store(nests.weights, 2 * word_to, a & 0xFFFF | b << 16)
            store(nests.weights, 2 * word_to + LANES, c & 0xFFFF | d << 16)
        sums = (splat(0),)
        for part in range(pitch >> _LOG_LANES):
            tile = to * 4 // _PER_WORD + part * _TILE_WORDS
            sums = add_dots(sums, nests.weights, tile, nests.ones, (0,), 0)
        store(nests.weight_sums, element * pitch + column, sums[0])
    nests.weights_ready[np.uint64(element)] = 1


@compiled
def _tile(geometry: Geometry, nests: NestState, n: int, step: int, column: int) -> int:
    """Where a step's weights for a vector of columns begin."""
    element = nests.outputs[np.uint64(n * LANES + WGT)] + nests.steps[np.uint64(step * LANES + WGT)]
    return (element * geometry.pitch + column) * (geometry.pitch // _PER_WORD)


@compiled
def _add(nests: NestState, at: int, total: Any) -> None:
    store(nests.values, at, load(nests.values, at) + total)


@compiled
def _some_outputs(
    geometry: Geometry, nests: NestState, n: int, count: int, steps: int, column: int, start: Any
) -> int:
    """Of `count` that share their weights, from `n` on. It gives how many it has done.

    Many sums keep the multipliers busy while each waits for its own last step.
    """
    src, pitch = nests.outputs[n * LANES + SRC :: LANES], geometry.pitch
    if count >= 8:
        rows = src[0], src[1], src[2], src[3], src[4], src[5], src[6], src[7]
        starts = start, start, start, start, start, start, start, start
        for number, total in enumerate(_sums(geometry, nests, n, steps, column, rows, starts)):
            _add(nests, (n + number) * pitch + column, total)
        return 8
    if count == 1:
        _add(nests, n * pitch + column, _one_sum(geometry, nests, n, steps, column) + start)
        return 1
    count = min(count, 4)  # Spare sums repeat the last, and are not written.
    four = src[0], src[1], src[np.uint64(min(count - 1, 2))], src[np.uint64(count - 1)]
    totals = _sums(geometry, nests, n, steps, column, four, (start, start, start, start))
    for number, total in enumerate(totals):
        if number < count:
            _add(nests, (n + number) * pitch + column, total)
    return count


@compiled
def _sums(
    geometry: Geometry, nests: NestState, n: int, steps: int, column: int, rows: Any, totals: Any
) -> Any:
    for step in range(steps):
        at = _tile(geometry, nests, n, step, column)
        row = nests.steps[np.uint64(step * LANES + SRC)]
        for part in range(geometry.pitch >> _LOG_LANES):
            tile, offset = at + part * _TILE_WORDS, row + part * LANES
            totals = add_dots(totals, nests.weights, tile, nests.inputs, rows, offset)
    return totals


@compiled
def _one_sum(geometry: Geometry, nests: NestState, n: int, steps: int, column: int) -> Any:
    rows, total = (nests.outputs[np.uint64(n * LANES + SRC)],), splat(0)
    for step in range(steps):
        at = _tile(geometry, nests, n, step, column)
        row = nests.steps[np.uint64(step * LANES + SRC)]
        for part in range(geometry.pitch >> _LOG_LANES):
            # From zero, so that one step's multiplications need not wait for the last's.
            tile, offset = at + part * _TILE_WORDS, row + part * LANES
            [own] = add_dots((splat(0),), nests.weights, tile, nests.inputs, rows, offset)
            total = total + own
    return total


@compiled
def _one_bitserial(
    geometry: Geometry, nests: NestState, insn: Any, n: int, steps: int, column: int
) -> None:
    block, element_words, total = geometry.block, geometry.pitch * geometry.pitch // 4, splat(0)
    for step in range(steps):
        row = nests.outputs[np.uint64(n * LANES + SRC)] + nests.steps[np.uint64(step * LANES + SRC)]
        at = _tile(geometry, nests, n, step, column) * _PER_WORD // 4
        inputs, weights = (nests.raw, row, block), (nests.weight_bytes, at, element_words)
        total = total + plane_product(insn, inputs, weights, 8 * block)
    _add(nests, n * geometry.pitch + column, total)
