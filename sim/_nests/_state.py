"""What nests keep beside the buffers: registers, operands ready for use, and a batch of outputs.

The addresses of one step are a vector, a *point*, with a lane for each operand. So moving them all
on by a loop's strides is one addition.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from isa import REQUANT_FORMAT, TFLITE_REQUANT_FORMAT, Config, Memory
from isa.internal import LEVELS, REQUANT_BITS
from sim._jit import compiled, int64
from sim._state import Arrays, State, field_table
from sim._vector import INPUT_OFFSET, LANES, OPERAND

# The lanes of a point. A loop's register has its strides in them, and its count in the last.
REGISTER_FIELDS = ("src", "wgt", "acc", "dst", "qnt", "count")
SRC, WGT, ACC, DST, QNT, COUNT = range(len(REGISTER_FIELDS))
BASES = LEVELS  # the register that follows those of the loops

BATCH = 64  # outputs that pass from a front end to the finish stage at once, so as to stay cached
REDUCTION = 256  # steps of a reduction whose points are listed at once

# The fields of a record, in the order of `NestState.records`. For `even`, both shifts are its one.
RECORD_FIELDS = ("multiplier", "bias", "zero_point", "low", "high", "right_shift", "left_shift")

WINDOW_SIDE = 3  # a smaller window has zeros for its first taps


class Geometry(NamedTuple):
    block: int
    pitch: int  # the block, padded to whole vectors
    window_side: int
    inp: int  # where each buffer begins in `NestState.raw`
    act: int
    wgt: int
    qnt: int
    table: int


class Batch(NamedTuple):
    """Outputs that are computed together."""

    first: int  # how many outputs of the nest come before them
    size: int


class NestState(NamedTuple):
    """The arrays are flat and of int32, unless their comment says otherwise."""

    raw: np.ndarray  # as in `State`, with which these two are shared
    acc: np.ndarray
    registers: np.ndarray  # [register][lane]
    loops: np.ndarray  # the same, as the running nest uses them
    turns: np.ndarray  # how far each of its loops has come
    inputs: np.ndarray  # each byte of INP and ACT in `raw`, as an OPERAND with INPUT_OFFSET added
    weight_bytes: np.ndarray  # [element][vector of columns][word of four bytes][lane]
    weights: np.ndarray  # likewise, in words of OPERANDs
    weight_sums: np.ndarray  # [element][pitch]: what a zero point is multiplied by
    weights_ready: np.ndarray  # whether those three have been made since an element's load
    records: np.ndarray  # [element][vector of columns][field][lane]
    wide_records: np.ndarray  # the same as int64
    records_ready: np.ndarray  # the Rounding for which those two have been made since the load
    may_overflow: np.ndarray  # whether `even` can give more than 32 bits with an element's records
    record_fields: np.ndarray  # by Rounding, a table of fields
    record_words: np.ndarray  # [word][lane]: of the records that are being made ready
    ones: np.ndarray  # a row of OPERANDs
    outputs: np.ndarray  # the point of each output of the batch
    steps: np.ndarray  # the points of a reduction, counted from that of its output
    values: np.ndarray  # [output][pitch]: what a front end hands to the finish stage
    products: np.ndarray  # [output][lane]: of one step of VECTOR
    lines: np.ndarray  # [position][line][pitch]: the partial sums of a window's rows
    taps: np.ndarray  # [row][tap][lane]


_ONES = np.ones(LANES, OPERAND)
_RECORD_TABLES = np.stack(
    [field_table(REQUANT_FORMAT.get(n, REQUANT_FORMAT["shift"]) for n in RECORD_FIELDS)] * 2
    + [field_table(TFLITE_REQUANT_FORMAT[name] for name in RECORD_FIELDS)]
)


@functools.lru_cache
def _arrays(config: Config, raw_bytes: int) -> Arrays:
    pitch, batch = max(config.block, LANES), max(BATCH, config.line_length)
    weights, records = config.depth(Memory.WGT), config.depth(Memory.QNT)
    counts = {
        "registers": (LEVELS + 1) * LANES,
        "loops": (LEVELS + 1) * LANES,
        "turns": LEVELS,
        "weight_bytes": weights * pitch * pitch // 4,
        "weights": weights * pitch * pitch // 2 * (OPERAND.itemsize > 1),
        "weight_sums": weights * pitch,
        "weights_ready": weights,
        "records": records * len(RECORD_FIELDS) * pitch,
        "records_ready": records,
        "may_overflow": records,
        "record_words": REQUANT_BITS // 32 * LANES,
        "outputs": batch * LANES,
        "steps": REDUCTION * LANES,
        "values": batch * pitch,
        "products": BATCH * LANES,
        "lines": (config.line_length + WINDOW_SIDE - 1) * 2 * pitch,
        "taps": WINDOW_SIDE * WINDOW_SIDE * LANES,
    }
    return Arrays(
        inputs=(raw_bytes, OPERAND),
        wide_records=(counts["records"], np.int64),
        **{name: (count, np.int32) for name, count in counts.items()},
    )


def allocate(config: Config, state: State) -> tuple[Geometry, NestState]:
    own = _arrays(config, len(state.raw)).cleared()
    if INPUT_OFFSET:  # Buffers begin as zeros, and `weight_bytes` is what `add_dots` takes.
        own["inputs"].view(np.uint8).fill(INPUT_OFFSET)
        own["weights"] = own["weight_bytes"]
    bases = state.memories["base"].tolist()
    places = (bases[m] for m in (Memory.INP, Memory.ACT, Memory.WGT, Memory.QNT, Memory.TABLE))
    return (
        Geometry(config.block, max(config.block, LANES), config.window_side, *places),
        NestState(raw=state.raw, acc=state.acc, record_fields=_RECORD_TABLES, ones=_ONES, **own),
    )


@compiled
def sharing(nests: NestState, insn: Any, lane: int, batch: Batch) -> tuple[int, int]:
    """Outputs that follow each other share an address: how many of the batch's first, and later."""
    run = int64(1)
    for level in range(insn.reduced, insn.levels):
        if nests.loops[level * LANES + lane]:
            break
        run *= nests.loops[level * LANES + COUNT]
    return run - batch.first % run, run
