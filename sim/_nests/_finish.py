"""The finish stage: rounding, the clamp, the table, and the write to ACC or ACT."""

from typing import Any

import numpy as np

from isa import Destination, Rounding
from isa.internal import REQUANT_BITS, TABLE_ENTRIES
from sim._jit import compiled, int64
from sim._nests._state import DST, QNT, RECORD_FIELDS, Geometry, NestState
from sim._transfers import field_of
from sim._vector import (
    INPUT_OFFSET,
    LANES,
    load,
    multiply_high,
    narrow,
    shift_down,
    splat,
    store,
    store_halves,
    widen,
    word_at,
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
def finish(geometry: Geometry, nests: NestState, insn: Any, count: int) -> None:
    """Finish the values of `count` outputs."""
    if insn.rounding != Rounding.NONE:
        _requantise(geometry, nests, insn, count)
    if insn.lookup:
        table = geometry.table + 2 * TABLE_ENTRIES * insn.table
        for at in range(np.uint64(count * geometry.pitch)):
            entry = table + 2 * (nests.values[at] & TABLE_ENTRIES - 1)
            nests.values[at] = np.int16(word_at(nests.raw, entry))
    _write(geometry, nests, insn.result, count)


@compiled
def _requantise(geometry: Geometry, nests: NestState, insn: Any, count: int) -> None:
    pitch, rounding, is_clamped = geometry.pitch, insn.rounding, insn.unclamped == 0
    for column in range(0, pitch, LANES):
        begin = int64(0)
        while begin < count:  # a run of outputs that have the same records
            element, end = int64(nests.outputs[np.uint64(begin * LANES + QNT)]), begin + 1
            while end < count and nests.outputs[np.uint64(end * LANES + QNT)] == element:
                end += 1
            if nests.records_ready[np.uint64(element)] != rounding:
                _prepare_records(geometry, nests, element, rounding)
            at, records = (element * pitch + column) * _FIELDS, nests.records
            low, high, zero = (
                splat(-(1 << 31)),
                splat((1 << 31) - 1),
                load(records, at + _ZERO_POINT),
            )
            if is_clamped:
                low, high = load(records, at + _LOW), load(records, at + _HIGH)
            places = range(begin * pitch + column, end * pitch, pitch)
            if rounding == Rounding.EVEN:
                saturates = is_clamped and nests.may_overflow[np.uint64(element)] != 0
                for place in places:
                    value = _round_to_even(nests, load(nests.values, place), at, saturates)
                    store(nests.values, place, min(max(value, low), high) + zero)
            else:
                fields = _fields_for_twice(records, at)
                for place in places:
                    value = _round_twice(load(nests.values, place), fields)
                    store(nests.values, place, min(max(value, low), high) + zero)
            begin = end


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
    sign = high_half >> 31
    return (shift_down((high_half ^ sign) - sign + half, right_shift) ^ sign) - sign


@compiled
def _prepare_records(geometry: Geometry, nests: NestState, element: int, rounding: int) -> None:
    """The bounds lose the zero point, so that it can be added last, where nothing overflows."""
    block, wide, fields = geometry.block, nests.wide_records, nests.record_fields[rounding]
    may_overflow = False
    for column in range(0, geometry.pitch, LANES):
        at = (element * geometry.pitch + column) * _FIELDS
        for lane in range(min(block, LANES)):
            record = geometry.qnt + (element * block + column + lane) * _RECORD_BYTES
            for field in range(_FIELDS):
                byte = record + fields[field, 0] // 64 * 8
                word = word_at(nests.raw, byte) & 0xFFFFFFFF | word_at(nests.raw, byte + 4) << 32
                wide[np.uint64(at + field * LANES + lane)] = field_of(word, fields, field)
            most = (abs(wide[at + _MULTIPLIER + lane]) << 31) + abs(wide[at + _BIAS + lane])
            may_overflow |= most >> wide[at + _RIGHT_SHIFT + lane] >= _SATURATED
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
                store(raw, to, value)
                store(nests.inputs, to, (value << 24 >> 24) + INPUT_OFFSET)
            else:
                store_halves(raw, to, value)
                store(nests.inputs, to, load(raw, to) + INPUT_OFFSET)
                store(nests.inputs, to + LANES, load(raw, to + LANES) + INPUT_OFFSET)
