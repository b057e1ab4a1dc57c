"""The functional model's memories, laid out for sixteen-lane vectors.

One compiled kernel serves every config: a block narrower than a vector is padded to one, and a
wider one is several. Each load also writes its elements in the form that the arrays read.
"""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from isa import REQUANT_FORMAT, Config, Field, Memory, Opcode, Program, uop_format
from isa.internal import BUFFERS
from sim._remember import remembered
from sim._vector import LANES, OPERAND

# The order of a QNT element's fields in `State.requant`.
REQUANT_FIELDS = ("multiplier", "bias", "shift", "zero_point", "low", "high")
_CACHE_LINE = 64


class Shape(NamedTuple):
    batch: int
    block: int
    pitch: int  # the block, padded to whole vectors
    inp_width: int
    wgt_width: int
    operand_words: int  # in a row of operands; 0 if the program has no GEMM
    plane_words: int  # in a row of bits; 0 if the program has no BITSERIAL


class State(NamedTuple):
    """All arrays are flat, but for the tables of fields."""

    dram: np.ndarray  # int8
    dram_words: np.ndarray  # the same bytes as int32
    dram_halves: np.ndarray  # and as int16
    raw: np.ndarray  # every buffer but ACC, as DRAM holds their elements
    raw_words: np.ndarray
    acc: np.ndarray  # [element][batch][pitch]
    inp_operands: np.ndarray  # [element][batch][word]
    inp_sums: np.ndarray  # of each sixteen operands, to undo the weights' offset
    wgt_operands: np.ndarray  # [element][vector of columns][word][lane]
    inp_planes: np.ndarray  # as the operands, with words of 32 bits
    wgt_planes: np.ndarray
    requant: np.ndarray  # [element][field][pitch]
    tile: np.ndarray  # scratch: one weight element, before it is transposed
    steps: np.ndarray  # scratch: the micro-ops of one instruction, as offsets
    memories: np.ndarray  # by memory type: its element's bytes, and its buffer's depth and place
    uop_fields: np.ndarray
    requant_fields: np.ndarray


class Arrays:
    """Named flat arrays that come cleared, from one allocation. Each begins on a cache line."""

    def __init__(self, **arrays: tuple[int, DTypeLike]) -> None:
        formats = [np.dtype((dtype, (count,))) for count, dtype in arrays.values()]
        *offsets, size = itertools.accumulate((_in_lines(f.itemsize) for f in formats), initial=0)
        self._record = np.dtype(
            {"names": list(arrays), "formats": formats, "offsets": offsets, "itemsize": size}
        )

    def cleared(self) -> dict[str, np.ndarray]:
        memory = np.zeros(self._record.itemsize + _CACHE_LINE, np.uint8)
        record = np.ndarray((), self._record, memory, -memory.ctypes.data % _CACHE_LINE)
        return {name: record[name] for name in self._record.names or ()}


def _in_lines(size: int) -> int:
    return -(-size // _CACHE_LINE) * _CACHE_LINE


def field_table(fields: Iterable[Field]) -> np.ndarray:
    return np.array([(field.offset, field.width, field.signed) for field in fields], np.int64)


def _memories(config: Config) -> tuple[np.ndarray, int]:
    """`State.memories`, and the size of `State.raw`, past whose end a tile may be read."""
    columns = ("bytes", "depth", "base", "buffer")
    memories, size = np.zeros(len(Memory), [(name, np.int64) for name in columns]), 0
    for memory in Memory:
        each, depth = config.element_bytes(memory), config.depth(memory)
        memories[memory] = each, depth, size, memory.buffer
        if memory in BUFFERS and memory is not Memory.ACC:
            size += _in_lines(each * depth)
    return memories, size + LANES * LANES


@remembered
def _blueprint(program: Program) -> tuple[Shape, Arrays, dict[str, np.ndarray]]:
    """The last is the tables of a `State`, which no run changes."""
    config, opcodes = program.config, program.columns["opcode"]
    pitch = max(config.block, LANES)
    operand_words = pitch * OPERAND.itemsize // 4 * (Opcode.GEMM in opcodes)
    plane_words = -(-config.plane_bits // 32) * (Opcode.BITSERIAL in opcodes)
    inp_rows = config.depth(Memory.INP) * config.batch
    wgt_rows = config.depth(Memory.WGT) * pitch

    memories, raw_bytes = _memories(config)
    step = np.dtype([(name, np.int32) for name in ("dst", "src", "wgt", "ends_sum")])
    arrays = Arrays(
        raw=(raw_bytes, np.int8),
        acc=(config.depth(Memory.ACC) * config.batch * pitch, np.int32),
        inp_operands=(inp_rows * operand_words, np.int32),
        inp_sums=(inp_rows * pitch // LANES, np.int32),
        wgt_operands=(wgt_rows * operand_words, np.int32),
        inp_planes=(inp_rows * plane_words, np.int32),
        wgt_planes=(wgt_rows * plane_words, np.int32),
        requant=(config.depth(Memory.QNT) * len(REQUANT_FIELDS) * pitch, np.int64),
        tile=(pitch * pitch, np.int32),
        steps=(config.depth(Memory.UOP) * pitch // LANES, step),
    )
    tables = {
        "memories": memories,
        "uop_fields": field_table(uop_format(config).values()),
        "requant_fields": field_table(REQUANT_FORMAT[name] for name in REQUANT_FIELDS),
    }
    widths = config.inp_width, config.wgt_width
    shape = Shape(config.batch, config.block, pitch, *widths, operand_words, plane_words)
    return shape, arrays, tables


def allocate(program: Program, dram: np.ndarray) -> tuple[Shape, State]:
    """Cleared buffers around `dram`, which the run then changes in place."""
    shape, arrays, tables = _blueprint(program)
    own = arrays.cleared()
    return shape, State(
        dram=dram.view(np.int8),
        dram_words=dram[: len(dram) // 4 * 4].view(np.int32),
        dram_halves=dram[: len(dram) // 2 * 2].view(np.int16),
        raw_words=own["raw"].view(np.int32),
        **own,
        **tables,
    )
