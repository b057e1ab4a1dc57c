"""Exact counts of what a Program makes the core do. The Verilog's bench has a counter for each.

A buffer counts in every cycle in which the Verilog enables its RAM, even if the data go unused.
"""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from isa import Config, Destination, Extension, Memory, Opcode, Program, Rounding, Source
from isa.internal import BUFFERS, Fields, KernelLoop, Nest, Operation, Transfer, survey_of
from sim._traffic import traffic
from sim._work import measure

ARRAY_STEPS = ("gemm_steps", "bitserial_steps", "window_steps", "custom_steps")
LANE_STEPS = ("alu_steps", "vector_steps", "requant_steps")

_ENTRY_BYTES = 2  # of a table

Counted = Iterator[tuple[str, Any]]


def read_key(buffer: Memory) -> str:
    return f"{buffer.name.lower()}_read_bytes"


def written_key(buffer: Memory) -> str:
    return f"{buffer.name.lower()}_written_bytes"


COUNTS = (
    *ARRAY_STEPS,
    *LANE_STEPS,
    *(key(buffer) for buffer in BUFFERS for key in (read_key, written_key)),
    "dram_read_bytes",
    "dram_written_bytes",
)


def activity(program: Program) -> dict[str, np.ndarray]:
    """Steps by kind, and bytes of each buffer and of DRAM, with an entry for each instruction."""
    read, written = traffic(program)
    counts = {name: np.zeros_like(read) for name in COUNTS}
    for operation, group in survey_of(program).groups(Operation):
        for name, count in _counted(operation, group, program.config):
            counts[name][group.indices] += count
    return counts | {
        "dram_read_bytes": read + _read_in_vain(program),
        "dram_written_bytes": written,
    }


@functools.singledispatch
def _counted(operation: Operation, f: Fields, config: Config) -> Counted:
    yield from ()


@_counted.register
def _(transfer: Transfer, f: Fields, config: Config) -> Counted:
    if transfer.variant is None:  # Only a no-op may name a memory type that does not exist.
        return
    buffer = transfer.memory.buffer
    key = written_key if transfer.opcode == Opcode.LOAD else read_key
    yield key(buffer), transfer.elements(f, config) * config.element_bytes(buffer)


@_counted.register
def _(loop: KernelLoop, f: Fields, config: Config) -> Counted:
    steps, row = loop.cycles(f, config), config.element_bytes(Memory.ACC)
    requantizes = any(operand.buffer is Memory.QNT for operand in loop.operands)
    if loop.uses_array:
        kinds = {Opcode.GEMM: "gemm_steps", Opcode.BITSERIAL: "bitserial_steps"}
        yield kinds.get(loop.opcode, "custom_steps"), steps  # type: ignore[call-overload]
        yield _reading(Memory.WGT, steps, config)
    elif requantizes:
        yield "requant_steps", steps
        yield _reading(Memory.QNT, steps, config)
    else:
        yield "alu_steps", steps
        if loop.opcode == Opcode.ALU:
            yield _reading(Memory.ACC, steps * (f["use_imm"] == 0), config)
    if loop.uses_array or config.has(Extension.NESTS):
        yield _reading(Memory.INP, steps, config)
    yield _reading(Memory.UOP, steps, config)
    yield _reading(Memory.ACC, steps, config)
    yield written_key(Memory.ACC), steps * row


@_counted.register
def _(nest: Nest, f: Fields, config: Config) -> Counted:
    steps, outputs = (box(f, config).counts.prod(axis=0) for box in (nest.steps, nest.outputs))
    on_array = nest.array_cycles(f, config)
    if nest.opcode == Opcode.VECTOR:
        [addend] = (operand for operand in nest.operands if operand.name == "acc")
        yield "vector_steps", steps
        yield _reading(Memory.ACC, steps * addend.reads(f, config), config)
    else:
        kind = "window_steps" if nest.opcode == Opcode.WINDOW else "gemm_steps"
        yield kind, on_array * (f["bitserial"] == 0)
        yield "bitserial_steps", on_array * f["bitserial"]
        yield _reading(Memory.WGT, on_array, config)
        yield _reading(Memory.ACC, on_array, config)

    # The source is read from the first step to the last, also while the nest waits for its lanes.
    paced, each = (outputs, on_array // outputs) if nest.opcode == Opcode.DOT else (steps, 1)
    walk = (paced - 1) * np.maximum(each, config.row_cycles) + each
    for source in Source:
        yield _reading(Memory[source.name], walk * (f["src_buffer"] == source), config)

    rounded = outputs * (f["rounding"] != Rounding.NONE)
    yield "requant_steps", rounded
    yield _reading(Memory.QNT, rounded, config)
    yield read_key(Memory.TABLE), outputs * f["lookup"] * config.block * _ENTRY_BYTES
    for result, buffer, elements in (
        (Destination.ACC, Memory.ACC, 1),
        (Destination.ACT, Memory.ACT, 1),
        (Destination.ACT_16BIT, Memory.ACT, 2),
    ):
        size = elements * config.element_bytes(buffer)
        yield written_key(buffer), outputs * (f["result"] == result) * size


def _reading(buffer: Memory, reads: Any, config: Config) -> tuple[str, Any]:
    """With nests, INP and ACT have two banks, and a read takes an element from each."""
    banks = 1 + (buffer in (Memory.INP, Memory.ACT) and config.has(Extension.NESTS))
    return read_key(buffer), reads * banks * config.element_bytes(buffer)


def _read_in_vain(program: Program) -> np.ndarray:
    """Bursts of the full width also bring the bytes that share a bus word with a row's ends."""
    spare, word = np.zeros(len(program.insns), np.int64), program.config.bus_bytes
    if program.config.full_width_bursts:
        work, insns = measure(program), program.columns
        rows = work.rows * (insns["opcode"] == Opcode.LOAD)
        owner = np.repeat(np.arange(len(rows)), rows)
        row = np.arange(len(owner)) - (rows.cumsum() - rows)[owner]
        first = insns["dram_base"][owner] + row * insns["x_stride"][owner]
        start = first * work.element_bytes[owner]
        np.add.at(spare, owner, start % word + -(start + work.row_bytes[owner]) % word)
        spare[-1] += -program.insns.size % word
    return spare
