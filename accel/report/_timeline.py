"""The data behind the page's timeline: columns, with an entry for each instruction."""

import base64
import gzip
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import isa
import sim
from isa.internal import (
    INSTRUCTION_BYTES,
    KernelLoop,
    Nest,
    Operation,
    Transfer,
    instruction_texts,
    survey_of,
)
from sim.internal import occupancy

_COLOURS = ("overhead", "transfer", "alu", "array")


def timeline(programs: Sequence[isa.Program]) -> dict[str, Any]:
    """The Programs run one after another. `mnemonic` and `origin` are indices into `texts`.

    `operands` is a list of texts as JSON, compressed, since it is long and repeats itself.
    """
    columns: dict[str, list[int]] = defaultdict(list)
    waits: dict[str, list[int]] = defaultdict(list)
    buffers: dict[str, dict[str, Any]] = {}
    texts: dict[str, int] = {}
    operands: list[str] = []
    offset = 0
    for program in programs:
        timing, traffic = sim.timing(program), sim.traffic(program)
        origins = program.origins or [isa.Origin()] * len(program.insns)
        columns["index"] += range(len(program.insns))
        columns["mnemonic"] += (
            texts.setdefault(each.mnemonic, len(texts)) for each in program.instructions
        )
        columns["origin"] += (texts.setdefault(str(origin), len(texts)) for origin in origins)
        columns["colour"] += survey_of(program).column(Operation, _colour).tolist()
        columns["module"] += timing.module.tolist()
        columns["start"] += (offset + timing.start).tolist()
        columns["cycles"] += (timing.end - timing.start).tolist()
        columns["bytes"] += (traffic.read + traffic.written - INSTRUCTION_BYTES).tolist()
        operands += _with_registers(program)
        for cause, cycles in timing.waits.items():
            waits[cause] += cycles.tolist()
        for memory, live in occupancy(program, timing).items():
            empty = {"depth": program.config.depth(memory), "from": [], "live": []}
            series = buffers.setdefault(memory.name, empty)
            series["from"] += (offset + live.cycles).tolist()
            series["live"] += live.elements.tolist()
        offset += timing.cycles
    packed = base64.b64encode(gzip.compress(json.dumps(operands).encode(), 6, mtime=0)).decode()
    names = {"texts": list(texts), "colours": _COLOURS, "operands": packed}
    return {"instructions": columns, "waits": waits, "buffers": buffers, **names}


def _with_registers(program: isa.Program) -> Iterator[str]:
    """Each instruction in assembly. A nest comes with the bases and the loops that it runs."""
    bases, loops = "", dict[int, str]()
    for instruction, text in zip(program.instructions, instruction_texts(program), strict=True):
        if instruction.opcode == isa.Opcode.BASES:
            bases = text
        elif instruction.opcode == isa.Opcode.LOOP:
            loops[instruction["level"]] = text
        used = [loops[level] for level in range(instruction["levels"])]
        yield "\n  with ".join([text, bases, *used]) if "levels" in instruction.fields else text


def _colour(operation: Operation, fields: Any) -> Any:
    """An index into `_COLOURS`. What only passes tokens or sets a register is overhead."""
    name = "transfer" if isinstance(operation, Transfer) else "overhead"
    if isinstance(operation, KernelLoop | Nest):
        name = "array" if operation.uses_array else "alu"
    return np.where(operation.is_nop(fields), _COLOURS.index("overhead"), _COLOURS.index(name))
