"""A Program to text that assembles to the same Program."""

import itertools
import json
from bisect import bisect_right
from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from isa._assembly._conventions import Kernels, default_of, is_flag, uop_keys
from isa._assembly._line import quoted
from isa._codec import Instruction, description_of
from isa._codes import Extension, Memory, Opcode
from isa._config import PRESETS, Config
from isa._custom import CUSTOM_KEY, NUMBERS
from isa._formats import IDENTITIES
from isa._names import name_of
from isa._operations import format_of, instruction_formats
from isa._program import Origin, Program, Tensor
from isa._tokens import flags_of
from isa._types import IntType

_BYTES_PER_LINE = 64
_VALUES_PER_LINE = 16
_MOST_VALUES = 4096  # a larger tensor is shown in hexadecimal, which is shorter
_SHOWN_FIRST = {"level", "count", "levels", "reduced"}
_ALWAYS_SHOWN = {"x_size", "uop_end", "sram_base", "level", "count", "levels"}


def disassemble(program: Program) -> str:
    """Assembly text with all that a Program holds, but for the source lines in its origins."""
    kernels = _find_kernels(program)
    blank = np.zeros_like(program.dram)
    sections = [
        [*_config(program.config), f".dram {len(program.dram)}"],
        [
            f".tensor {quoted(name)} {tensor.dtype}{list(tensor.shape)} @{tensor.address:#x}"
            for name, tensor in program.tensors.items()
        ],
        list(_kernels(program, kernels)),
        list(_Listing(program, kernels).lines()),
        _contents(program, program.dram, blank, list(kernels.values())),
    ]
    if program.expected is not None:
        sections.append([".expected", *_contents(program, program.expected, program.dram, [])])
    return "\n\n".join("\n".join(section) for section in sections if section) + "\n"


def instruction_texts(program: Program) -> Iterator[str]:
    """Each instruction as a line of assembly, with numbers in place of its kernel's name."""
    return map(_Listing(program, {}).text, program.instructions)


def _config(config: Config) -> Iterator[str]:
    later = (name for name, each in PRESETS.items() if each == config and each.has(Extension.NESTS))
    preset = next(later, "default" if config.extensions else "vta")
    yield f".config {preset}"
    usual = json.loads(PRESETS[preset].to_json())
    for key, value in json.loads(config.to_json()).items():
        if key not in (CUSTOM_KEY, "FORMAT_VERSION") and value != usual.get(key):
            yield f".config {key}={','.join(value) if isinstance(value, list) else int(value)}"
    for custom in config.custom:
        yield " ".join([".custom", custom.name, *(f"{k}={getattr(custom, k)}" for k in NUMBERS)])


def _loads_uops(instruction: Instruction) -> bool:
    return instruction.opcode == Opcode.LOAD and instruction["memory_type"] == Memory.UOP


def _find_kernels(program: Program) -> dict[str, Tensor]:
    """The runs of DRAM that are loaded as micro-ops, cut so that they do not overlap."""
    size, depth = program.config.element_bytes(Memory.UOP), program.config.depth(Memory.UOP)
    runs: set[tuple[int, int]] = set()
    for load in filter(_loads_uops, program.instructions):
        base, stride, width, height = (
            load[n] for n in ("dram_base", "x_stride", "x_size", "y_size")
        )
        if 0 < width * height <= depth:
            if stride == width:
                width, height = width * height, 1
            runs.update((base + y * stride, base + y * stride + width) for y in range(height))
    kernels: dict[str, Tensor] = {}
    taken = {name.lower() for name in program.tensors}
    names = (name for n in itertools.count() if (name := f"kernel{n}") not in taken)
    end = 0
    for start, stop in sorted(runs):
        start = max(start, end)
        if start < stop <= len(program.dram) // size:
            kernels[next(names)] = Tensor(start * size, (stop - start,), "uint32")
            end = stop
    return kernels


def _kernels(program: Program, kernels: dict[str, Tensor]) -> Iterator[str]:
    layout, spare = uop_keys(program.config)
    for name, kernel in kernels.items():
        yield f".kernel {name} @{kernel.address:#x}"
        for word in kernel.read(program.dram).tolist():
            indices = " ".join(f"{key}={(word & f.mask) >> f.offset}" for key, f in layout.items())
            yield f"    .uop {indices}" + (f" spare={word & spare:#x}" if word & spare else "")


def _contents(
    program: Program, image: np.ndarray, base: np.ndarray, shown: list[Tensor]
) -> list[str]:
    """The lines that turn `base` into `image`, given that `shown` is written already."""
    differs = image != base
    for tensor in shown:
        differs[tensor.address : tensor.address + tensor.nbytes] = False
    lines = []
    for name, tensor in program.tensors.items():
        span = slice(tensor.address, tensor.address + tensor.nbytes)
        count = 8 * tensor.nbytes // IntType.parse(tensor.dtype).bits
        # A last byte that is only part full has bits that no value would restore.
        if count <= _MOST_VALUES and count == tensor.size and differs[span].any():
            values = tensor.read(image).ravel().tolist()
            for at in range(0, count, _VALUES_PER_LINE):
                row = " ".join(map(str, values[at : at + _VALUES_PER_LINE]))
                lines.append(f".data {quoted(name)} {row}")
            differs[span] = False
    starts = np.arange(0, len(image), _BYTES_PER_LINE)
    for at in starts[np.logical_or.reduceat(differs, starts)].tolist():
        lines.append(f".bytes @{at:#x} {image[at : at + _BYTES_PER_LINE].data.hex(' ', -16)}")
    return lines


class _Listing:
    """The instructions, with names in place of addresses wherever the assembler would agree."""

    def __init__(self, program: Program, kernels: dict[str, Tensor]) -> None:
        self._program, self._config = program, program.config
        self._resident = Kernels(program.config)
        self._kernels = kernels
        self._kernel_at = {kernel.address: name for name, kernel in kernels.items()}
        self._tensors = sorted(program.tensors.items(), key=lambda item: item[1].address)
        self._addresses = [tensor.address for _, tensor in self._tensors]

    def lines(self) -> Iterator[str]:
        current = Origin()
        for index, instruction in enumerate(self._program.instructions):
            origin = (
                self._program.origins[index]._replace(line=0) if self._program.origins else current
            )
            if origin != current:
                named = [f" {key}={quoted(name)}" for key, name in origin._asdict().items() if name]
                yield f".origin{''.join(named)}"
                current = origin
            yield f"{self.text(instruction):<80} ; {index}"

    def text(self, instruction: Instruction) -> str:
        return " ".join(self._words(instruction))

    def _words(self, instruction: Instruction) -> Iterator[str]:
        operation = description_of(instruction)
        slots = format_of(self._config, operation.code)
        layout = {name: slot for name, slot in slots.items() if name not in IDENTITIES}
        known = operation.code in instruction_formats(self._config)
        yield f"{operation.name.lower():<5}" if known else f"opcode={instruction.opcode}"
        if operation.subject:
            yield _text(instruction, *operation.subject)
            layout.pop(operation.subject[0], None)
        always = _ALWAYS_SHOWN | ({"imm"} if instruction["use_imm"] else set())
        if "dram_base" in layout and (address := self._address(instruction)):
            yield address
            del layout["dram_base"]
        if "uop_bgn" in layout:
            place = range(instruction["uop_bgn"], instruction["uop_end"])
            if place and (kernel := self._resident.name_at(place)):
                yield kernel
                del layout["uop_bgn"], layout["uop_end"]
        tokens: dict[str, list[str]] = {"pop": [], "push": []}
        for flag, (verb, other) in flags_of(operation.module).items():
            if instruction[layout.pop(flag).name]:
                tokens[verb].append(other.name.lower())
        given = {name: instruction[name] for name in layout if instruction[name] or name in always}
        for name, slot in sorted(layout.items(), key=lambda item: item[0] not in _SHOWN_FIRST):
            if name in always or instruction[name] != default_of(name, given):
                is_bare = is_flag(slot) and instruction[name]
                yield name if is_bare else f"{name}={_text(instruction, name, slot.codes)}"
        if instruction.spare:
            yield f"spare={instruction.spare:#x}"
        yield from (f"{verb}={','.join(others)}" for verb, others in tokens.items() if others)

    def _address(self, transfer: Instruction) -> str | None:
        size = self._config.element_bytes(Memory(transfer["memory_type"]))
        address = transfer["dram_base"] * size
        if _loads_uops(transfer):
            kernel = None if transfer.is_nop else self._kernel_at.get(address)
            self._resident.note(transfer, kernel, self._kernels[kernel].size if kernel else 0)
            if kernel:
                return kernel
        if at := bisect_right(self._addresses, address):
            name, tensor = self._tensors[at - 1]
            offset, misaligned = divmod(address - tensor.address, size)
            if offset * size < tensor.nbytes and not misaligned and not transfer.is_nop:
                is_field = name.lower() in format_of(self._config, description_of(transfer).code)
                return (json.dumps if is_field else quoted)(name) + (f"+{offset}" if offset else "")
        return None


def _text(instruction: Instruction, name: str, codes: type[IntEnum] | None) -> str:
    return name_of(codes, instruction[name]) if codes else str(instruction[name])
