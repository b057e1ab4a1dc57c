"""DOT's front end: the array, and the bit-serial array.

As for GEMM, loads limit its speed, so up to eight outputs that share their weights run together.
It takes the zero point times the sums of the weights from each result, and not from each input.
"""

from typing import Any

import numpy as np

from sim._jit import compiled, int64
from sim._nests._state import SRC, WGT, Geometry, NestState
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
def add_products(geometry: Geometry, nests: NestState, insn: Any, count: int, steps: int) -> None:
    """Add `steps` of the reduction to the values of `count` outputs."""
    outputs, pitch = nests.outputs, geometry.pitch
    for column in range(0, pitch, LANES):
        n, wgt, excess = int64(0), int64(-1), splat(0)
        while n < count:
            if outputs[np.uint64(n * LANES + WGT)] != wgt:
                wgt = int64(outputs[np.uint64(n * LANES + WGT)])
                sums = _sums_of_weights(geometry, nests, insn, wgt, steps, column)
                excess = sums * (insn.zero_point + INPUT_OFFSET)
            sharing = int64(1)
            while (
                sharing < min(count - n, 8)
                and outputs[np.uint64((n + sharing) * LANES + WGT)] == wgt
            ):
                sharing += 1
            if insn.bitserial:
                _one_bitserial(geometry, nests, insn, n, steps, column)
                n += 1
            elif sharing == 8:
                _eight_outputs(geometry, nests, n, steps, column, excess)
                n += 8
            elif sharing > 2:
                sharing = min(sharing, 4)
                _four_outputs(geometry, nests, n, sharing, steps, column, excess)
                n += sharing
            else:
                _one_output(geometry, nests, n, steps, column, excess)
                n += 1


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
        sums = splat(0)
        for word_to in range(to, to + pitch // 4 * LANES, LANES):
            words = load(nests.weight_bytes, word_to)
            a, b, c, d = words << 24 >> 24, words << 16 >> 24, words << 8 >> 24, words >> 24
            sums = sums + a + b + c + d
            if _PER_WORD == 2:
                store(nests.weights, 2 * word_to, a & 0xFFFF | b << 16)
                store(nests.weights, 2 * word_to + LANES, c & 0xFFFF | d << 16)
        store(nests.weight_sums, element * pitch + column, sums)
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
def _one_output(
    geometry: Geometry, nests: NestState, n: int, steps: int, column: int, excess: Any
) -> None:
    rows, total = (nests.outputs[np.uint64(n * LANES + SRC)],), splat(0)
    for step in range(steps):
        at, row = (
            _tile(geometry, nests, n, step, column),
            nests.steps[np.uint64(step * LANES + SRC)],
        )
        for part in range(geometry.pitch >> _LOG_LANES):
            # From zero, so that one step's multiplications need not wait for the last's.
            tile, offset = at + part * _TILE_WORDS, row + part * LANES
            total = (
                total + add_dots((splat(0),), nests.weights, tile, nests.inputs, rows, offset)[0]
            )
    _add(nests, n * geometry.pitch + column, total - excess)


@compiled
def _four_outputs(
    geometry: Geometry, nests: NestState, n: int, sharing: int, steps: int, column: int, excess: Any
) -> None:
    """If only three share their weights, the last is computed again, and not written."""
    src, pitch = nests.outputs[n * LANES + SRC :], geometry.pitch
    rows = src[0], src[LANES], src[2 * LANES], src[np.uint64((sharing - 1) * LANES)]
    totals = splat(0), splat(0), splat(0), splat(0)
    for step in range(steps):
        at, row = (
            _tile(geometry, nests, n, step, column),
            nests.steps[np.uint64(step * LANES + SRC)],
        )
        for part in range(pitch >> _LOG_LANES):
            tile, offset = at + part * _TILE_WORDS, row + part * LANES
            totals = add_dots(totals, nests.weights, tile, nests.inputs, rows, offset)
    a, b, c, d = totals
    _add(nests, n * pitch + column, a - excess)
    _add(nests, (n + 1) * pitch + column, b - excess)
    _add(nests, (n + 2) * pitch + column, c - excess)
    if sharing == 4:
        _add(nests, (n + 3) * pitch + column, d - excess)


@compiled
def _eight_outputs(
    geometry: Geometry, nests: NestState, n: int, steps: int, column: int, excess: Any
) -> None:
    """So many sums keep the multipliers busy while each waits for its own last step."""
    src, pitch, zero = nests.outputs[n * LANES + SRC :: LANES], geometry.pitch, splat(0)
    rows = src[0], src[1], src[2], src[3], src[4], src[5], src[6], src[7]
    totals = zero, zero, zero, zero, zero, zero, zero, zero
    for step in range(steps):
        at, row = (
            _tile(geometry, nests, n, step, column),
            nests.steps[np.uint64(step * LANES + SRC)],
        )
        for part in range(pitch >> _LOG_LANES):
            tile, offset = at + part * _TILE_WORDS, row + part * LANES
            totals = add_dots(totals, nests.weights, tile, nests.inputs, rows, offset)
    for number, total in enumerate(totals):
        _add(nests, (n + number) * pitch + column, total - excess)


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
