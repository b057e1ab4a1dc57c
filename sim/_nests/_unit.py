"""The loop over a second-generation Program's instructions."""

from typing import Any

import numpy as np

from isa import PRESETS, Memory, Opcode, Program
from isa.internal import KernelLoop, as_records, operations_of
from sim._jit import compiled, entry_point, int64
from sim._nests._nest import run_nest
from sim._nests._state import (
    ACC,
    BASES,
    COUNT,
    DST,
    QNT,
    REGISTER_FIELDS,
    SRC,
    WGT,
    Geometry,
    NestState,
    allocate,
)
from sim._remember import remembered
from sim._state import Shape, State
from sim._transfers import copy_rows, copy_values, fill_buffer, loaded_elements, run_store
from sim._vector import INPUT_OFFSET, LANES, load, splat, store, store_halves


def _record_type() -> np.dtype:
    """The fields that the loops may read. They are the same in every config, so one compilation
    does. Each is as narrow as can be, or a long Program's records would not stay in the cache.
    """
    least: dict[str, int] = {}
    for operation in operations_of(PRESETS["gen2"]):
        if not isinstance(operation, KernelLoop):
            for name, field in operation.layout(PRESETS["gen2"]).items():
                least[name] = min(least.get(name, 0), field.min, -field.max - 1)
    names = sorted(least, key=least.__getitem__)
    return np.dtype([(name, np.min_scalar_type(least[name])) for name in names], align=True)


_RECORD = _record_type()


@remembered
def _records(program: Program) -> np.ndarray:
    records = np.zeros(len(program.insns), _RECORD)
    for name in program.columns.keys() & (_RECORD.names or ()):
        records[name] = program.columns[name]
    return records


class NestUnit:
    """Runs everything but the loops over micro-ops, on the buffers of `state`."""

    def __init__(self, program: Program, shape: Shape, state: State) -> None:
        geometry, self._nests = allocate(program.config, state)
        self._arguments = shape, state, geometry, self._nests, _records(program)
        self._execute = _execute_usual if geometry.block == LANES else _execute_any

    def execute(self, indices: np.ndarray) -> None:
        self._execute(*self._arguments, indices)

    @property
    def registers(self) -> np.ndarray:
        """A record for each loop, and a last one for the bases."""
        lanes = self._nests.registers.reshape(-1, LANES)[:, : len(REGISTER_FIELDS)]
        return as_records(dict(zip(REGISTER_FIELDS, lanes.T, strict=True)))


@entry_point
def _execute_usual(
    shape: Shape, state: State, geometry: Geometry, nests: NestState, insns: Any, indices: Any
) -> None:
    """Compiled for a block of one vector, with which many loops vanish."""
    _, _, side, inp, act, wgt, qnt, table = geometry
    known = Geometry(int64(LANES), int64(LANES), side, inp, act, wgt, qnt, table)
    _execute(shape, state, known, nests, insns, indices)


@entry_point
def _execute_any(
    shape: Shape, state: State, geometry: Geometry, nests: NestState, insns: Any, indices: Any
) -> None:
    _execute(shape, state, geometry, nests, insns, indices)


@compiled
def _execute(
    shape: Shape, state: State, geometry: Geometry, nests: NestState, insns: Any, indices: Any
) -> None:
    for index in indices:
        insn = insns[index]
        if insn.opcode == Opcode.LOOP or insn.opcode == Opcode.BASES:
            at = LANES * (insn.level if insn.opcode == Opcode.LOOP else BASES)
            register = nests.registers[at:]
            register[SRC], register[WGT], register[ACC] = insn.src, insn.wgt, insn.acc
            register[DST], register[QNT], register[COUNT] = insn.dst, insn.qnt, insn.count
        elif insn.opcode >= Opcode.DOT:
            run_nest(geometry, nests, insn)
        elif insn.x_size == 0:
            continue
        elif insn.opcode == Opcode.LOAD:
            _load(shape, state, geometry, nests, insn)
        elif insn.memory_type == Memory.ACC_16BIT:
            _store_halves(shape, state, insn)
        else:
            run_store(shape, state, insn)


@compiled
def _load(shape: Shape, state: State, geometry: Geometry, nests: NestState, insn: Any) -> None:
    kind, first, count = insn.memory_type, insn.sram_base, loaded_elements(insn)
    if kind == Memory.WGT_4BIT or kind == Memory.WGT_2BIT:
        _load_packed(state, geometry, insn)
    else:
        fill_buffer(shape, state, insn)
    buffer = state.memories[kind].buffer
    if buffer == Memory.INP:
        at = geometry.inp + first * geometry.block
        copy_values(state.raw, at, nests.inputs, at, count * geometry.block, int64(INPUT_OFFSET))
    elif buffer == Memory.WGT or buffer == Memory.QNT:
        ready = nests.weights_ready if buffer == Memory.WGT else nests.records_ready
        for element in range(first, first + count):
            ready[element] = 0


@compiled
def _load_packed(state: State, geometry: Geometry, insn: Any) -> None:
    """Give each packed weight a byte of its own, with its sign."""
    size, weights = state.memories[insn.memory_type].bytes, geometry.block * geometry.block
    for y in range(insn.y_size):
        at, count = (insn.dram_base + y * insn.x_stride) * size, insn.x_size * size
        to = geometry.wgt + (insn.sram_base + y * insn.x_size) * weights
        if size < LANES:
            bits = 8 * size // weights
            for n in range(insn.x_size * weights):
                byte = state.dram[at + n * bits // 8]
                state.raw[to + n] = np.int8(byte << 8 - bits - n * bits % 8) >> 8 - bits
        elif insn.memory_type == Memory.WGT_4BIT:
            for n in range(0, count, LANES):
                two = load(state.dram, at + n)
                store_halves(state.raw, to + 2 * n, two << 28 >> 28 & 0xFF | two >> 4 << 8)
        else:
            for n in range(0, count, LANES):
                four, spread = load(state.dram, at + n), splat(0)
                for part in range(4):
                    spread = spread | (four << 30 - 2 * part >> 30 & 0xFF) << 8 * part
                store(state.raw_words, to // 4 + n, spread)


@compiled
def _store_halves(shape: Shape, state: State, insn: Any) -> None:
    for y in range(insn.y_size):
        at = (insn.sram_base + y * insn.x_size) * shape.pitch
        to = (insn.dram_base + y * insn.x_stride) * shape.block
        copy_rows(state.acc, at, shape.pitch, state.dram_halves, to, shape.block, insn.x_size)
