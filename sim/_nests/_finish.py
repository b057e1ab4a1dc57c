"""The finish stage: rounding, the clamp, the table, and the write to ACC or ACT."""

from typing import Any

import numpy as np

from isa import Destination, Rounding
from isa.internal import REQUANT_BITS, TABLE_ENTRIES
from sim._jit import compiled, int64
from sim._nests._state import DST, QNT, RECORD_FIELDS, Batch, Geometry, NestState, sharing
from sim._vector import (
    INPUT_OFFSET,
    LANES,
    load,
    look_up,
    multiply_high,
    narrow,
    shift_down,
    splat,
    store,
    store_halves,
    transpose_tile,
    widen,
    with_sign_of,
)

_FIELDS = len(RECORD_FIELDS)
_MULTIPLIER, _BIAS, _ZERO_POINT, _LOW, _HIGH, _RIGHT_SHIFT, _LEFT_SHIFT = range(
    0, _FIELDS * LANES, LANES
)
_RECORD_BYTES = REQUANT_BITS // 8

# AVX2 cannot shift a signed 64-bit value down, so `even` adds this to make every sum positive.
_LIFT = 1 << 62
_LIFTED = _LEFT_SHIFT  # the field, unused by `even`, that holds what the shift leaves of the lift
_LONGEST_SHIFT = 58  # A sum has 57 bits, so this shift gives zero, as any longer one does.
_SATURATED = (1 << 31) - 2


@compiled
def finish(geometry: Geometry, nests: NestState, insn: Any, batch: Batch) -> None:
    if insn.rounding != Rounding.NONE:
        # Most results go to ACT as they are rounded, when the stores cost no time.
        is_direct = insn.result == Destination.ACT and not insn.lookup and geometry.block >= LANES
        _requantise(geometry, nests, insn, batch, is_direct)
        if is_direct:
            return
    if insn.lookup:
        table = geometry.table + 2 * TABLE_ENTRIES * insn.table
        for at in range(0, batch.size * geometry.pitch, LANES):
            store(nests.values, at, look_up(nests.raw, table, load(nests.values, at)))
    _write(geometry, nests, insn.result, batch.size)


@compiled
def _requantise(
    geometry: Geometry, nests: NestState, insn: Any, batch: Batch, is_direct: bool
) -> None:
    pitch, rounding, is_clamped = geometry.pitch, insn.rounding, insn.unclamped == 0
    first_run, run = sharing(nests, insn, int64(QNT), batch)
    for column in range(0, pitch, LANES):
        begin, end = int64(0), min(first_run, batch.size)
        while begin < batch.size:  # a run of outputs that have the same records
            element = int64(nests.outputs[np.uint64(begin * LANES + QNT)])
            if nests.records_ready[np.uint64(element)] != rounding:
                _prepare_records(geometry, nests, element, rounding)
            at, records = (element * pitch + column) * _FIELDS, nests.records
            low, high = splat(-(1 << 31)), splat((1 << 31) - 1)
            if is_clamped:
                low, high = load(records, at + _LOW), load(records, at + _HIGH)
            zero, fields = load(records, at + _ZERO_POINT), _fields_for_twice(records, at)
            saturates = is_clamped and nests.may_overflow[np.uint64(element)] != 0
            for n in range(begin, end):
                value = load(nests.values, n * pitch + column)
                if rounding == Rounding.EVEN:
                    value = _round_to_even(nests, value, at, saturates)
                else:
                    value = _round_twice(value, fields)
                value = min(max(value, low), high) + zero
                if is_direct:
                    _write_bytes(geometry, nests, n, column, value)
                else:
                    store(nests.values, n * pitch + column, value)
            begin, end = end, min(end + run, batch.size)


@compiled
def _round_to_even(nests: NestState, value: Any, at: int, saturates: bool) -> Any:
    wide, multiplier = nests.wide_records, load(nests.records, at + _MULTIPLIER)
    shift = load(wide, at + _RIGHT_SHIFT)
    # The bias has just under a half in it, so adding one more carries only in a tie.
    total = widen(value) * widen(multiplier) + load(wide, at + _BIAS)
    rounded = shift_down(total + (shift_down(total, shift) & 1), shift)
    if saturates:
        return narrow(min(max(rounded - load(wide, at + _LIFTED), -_SATURATED), _SATURATED))
    return narrow(rounded) - load(nests.records, at + _LIFTED)


@compiled
def _fields_for_twice(records: Any, at: int) -> Any:
    shift = load(records, at + _RIGHT_SHIFT)
    bias, left = load(records, at + _BIAS), load(records, at + _LEFT_SHIFT)
    return bias, left, load(records, at + _MULTIPLIER), shift_down(splat(1) << shift, 1), shift


@compiled
def _round_twice(value: Any, fields: Any) -> Any:
    bias, left_shift, multiplier, half, right_shift = fields
    high_half = multiply_high(value + bias << left_shift, multiplier)
    size = with_sign_of(high_half, high_half)
    return with_sign_of(shift_down(size + half, right_shift), high_half)


@compiled
def _prepare_records(geometry: Geometry, nests: NestState, element: int, rounding: int) -> None:
    """The bounds lose the zero point, so that it can be added last, where nothing overflows."""
    block, wide, fields = geometry.block, nests.wide_records, nests.record_fields[rounding]
    words, may_overflow = nests.record_words, False
    for column in range(0, geometry.pitch, LANES):
        at = (element * geometry.pitch + column) * _FIELDS
        transpose_tile(
            nests.raw, geometry.qnt + (element * block + column) * _RECORD_BYTES, words, 0
        )
        for field in range(_FIELDS):
            offset, width, is_signed = fields[field, 0], fields[field, 1], fields[field, 2]
            half = offset // 64 * 2 * LANES
            word = widen(load(words, half)) & 0xFFFFFFFF | widen(load(words, half + LANES)) << 32
            top = word << 64 - width - offset % 64
            value = top >> 64 - width if is_signed else shift_down(top, 64 - width)
            store(wide, at + field * LANES, value)
        for lane in range(at, at + min(block, LANES) * (rounding == Rounding.EVEN)):
            most = (abs(wide[lane + _MULTIPLIER]) << 31) + abs(wide[lane + _BIAS])
            may_overflow |= most >> wide[lane + _RIGHT_SHIFT] >= _SATURATED
        store(wide, at + _LOW, load(wide, at + _LOW) - load(wide, at + _ZERO_POINT))
        store(wide, at + _HIGH, load(wide, at + _HIGH) - load(wide, at + _ZERO_POINT))
        if rounding == Rounding.EVEN:
            _fold_rounding(wide, at)
        for each in range(at, at + _FIELDS * LANES, LANES):
            store(nests.records, each, load(wide, each))
    nests.may_overflow[np.uint64(element)] = may_overflow
    nests.records_ready[np.uint64(element)] = rounding


@compiled
def _fold_rounding(wide: Any, at: int) -> None:
    """Put the half and the lift in the bias. All is doubled, so that a shift of 0 has a half."""
    shift = min(load(wide, at + _RIGHT_SHIFT) + 1, _LONGEST_SHIFT)
    nearly_half = (widen(splat(1)) << shift - 1) - 1
    store(wide, at + _MULTIPLIER, load(wide, at + _MULTIPLIER) << 1)
    store(wide, at + _BIAS, (load(wide, at + _BIAS) << 1) + nearly_half + _LIFT)
    store(wide, at + _RIGHT_SHIFT, shift)
    store(wide, at + _LIFTED, shift_down(widen(splat(0)) + _LIFT, shift))


@compiled
def _write(geometry: Geometry, nests: NestState, result: int, count: int) -> None:
    block, pitch, raw = geometry.block, geometry.pitch, nests.raw
    value_bytes = 2 if result == Destination.ACT_16BIT else 1
    for column in range(0, pitch, LANES):
        for n in range(count):
            dst, at = nests.outputs[np.uint64(n * LANES + DST)], n * pitch + column
            to, value = geometry.act + dst * block + column * value_bytes, load(nests.values, at)
            if result == Destination.ACC:
                store(nests.acc, dst * pitch + column, value)
            elif block < LANES:
                for byte in range(block * value_bytes):
                    part = (
                        nests.values[np.uint64(at + byte // value_bytes)] >> byte % value_bytes * 8
                    )
                    raw[np.uint64(to + byte)] = part
                    nests.inputs[np.uint64(to + byte)] = np.int8(part) + INPUT_OFFSET
            elif result == Destination.ACT:
                _write_bytes(geometry, nests, n, column, value)
            else:
                store_halves(raw, to, value)
                store(nests.inputs, to, load(raw, to) + INPUT_OFFSET)
                store(nests.inputs, to + LANES, load(raw, to + LANES) + INPUT_OFFSET)


@compiled
def _write_bytes(geometry: Geometry, nests: NestState, n: int, column: int, value: Any) -> None:
    to = geometry.act + nests.outputs[np.uint64(n * LANES + DST)] * geometry.block + column
    store(nests.raw, to, value)
    store(nests.inputs, to, (value << 24 >> 24) + INPUT_OFFSET)
