"""A plan as the parts of a C program: kernels, constants, Programs, and the calls in order."""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import sim
from accel import backends
from accel.backends.c import Functions, Names, Portable, value_type
from accel.errors import UnsupportedError
from accel.graph import plan as plans
from accel.graph.plan import Buffer, Chooser, Convert, Placed, Segment, Units
from accel.strategy.internal import PORTABLE_HOST
from sim.rtl.internal import INSN_ALIGNMENT

_ADDRESSES = 1 << 32
_WORDS_IN_A_LINE = 5


class Constant(NamedTuple):
    """It is written as 64-bit words, which compilers read much faster than bytes."""

    name: str
    values: np.ndarray

    @property
    def type(self) -> str:
        return value_type(self.values.dtype.name)

    @property
    def length(self) -> int:
        return max(self.values.size, 1)

    @property
    def word_count(self) -> int:
        return -(-self.length * self.values.itemsize // 8)

    @property
    def words(self) -> str:
        raw = self.values.tobytes().ljust(8 * self.word_count, b"\0")
        words = list(map(hex, np.frombuffer(raw, "<u8").tolist()))
        starts = range(0, len(words), _WORDS_IN_A_LINE)
        return ",\n".join(",".join(words[at : at + _WORDS_IN_A_LINE]) for at in starts)


class Job(NamedTuple):
    """The fields of a `struct accel_program`."""

    insn_offset: int
    insn_count: int
    dram_offset: int
    dram_bytes: int
    traffic_offset: int
    traffic_bytes: int
    cycles: int


class Source:
    """The arena has the plan's memory, then the instructions, and then the kernels' scratch.

    `steps` has a label and a call for each kernel, and the number of the job for each Program.
    `image` says where constants must be copied before the first pass.
    """

    def __init__(self, units: Units) -> None:
        self._chooser, self._names, self._functions = (
            Chooser(PORTABLE_HOST),
            Names(),
            Functions(),
        )
        steps = [
            self._chooser.on_host(unit.kernel, unit.reason) if isinstance(unit, Placed) else unit
            for unit in units.steps
        ]
        self.plan = plans.planned(steps, units.inputs, units.outputs)
        self.kernels: dict[str, Portable] = {}
        self.constants: dict[object, Constant] = {}
        self.image: list[tuple[int, Constant]] = []
        self.jobs: list[Job] = []
        self._end = self.plan.size
        self._place_weights()
        self.steps = [
            self._job(step) if isinstance(step, Segment) else self._call(step)
            for step in self.plan.steps
            if isinstance(step, Segment) or _result(step).size
        ]
        self.loaded_bytes = self.scratch_offset = _aligned(self._end, plans.ALIGNMENT)
        scratch = max((kernel.scratch_bytes for kernel in self.kernels.values()), default=0)
        self.arena_bytes = _aligned(max(self.scratch_offset + scratch, 1), plans.ALIGNMENT)
        if self.arena_bytes >= _ADDRESSES:
            raise UnsupportedError(f"the arena's {self.arena_bytes:,} bytes pass 32-bit addresses")

    @property
    def definitions(self) -> list[str]:
        return list(self._functions.definitions.values())

    def _place_weights(self) -> None:
        shared = np.zeros(self.plan.shared, np.uint8)
        self.plan.write_constants(shared)
        if (is_set := shared != 0).any():  # Activations come first, and begin as zeros.
            start = int(is_set.argmax())
            self.image.append((start, self._constant("image", shared[start:])))

    def _job(self, segment: Segment) -> int:
        program, offset = segment.program, _aligned(self._end, INSN_ALIGNMENT)
        self._end = offset + program.insns.size
        self.image.append((offset, self._constant("instructions", program.insns)))
        crossing = [program.tensors[name] for name in (*segment.inputs, *segment.kept)]
        first = min((tensor.address for tensor in crossing), default=0)
        last = max((tensor.address + tensor.nbytes for tensor in crossing), default=0)
        first -= first % plans.ALIGNMENT
        traffic = segment.base + first, _aligned(last, plans.ALIGNMENT) - first
        dram, cycles = (segment.base, len(program.dram)), sim.timing(program).cycles
        self.jobs.append(Job(offset, len(program.insns), *dram, *traffic, cycles))
        return len(self.jobs) - 1

    def _call(self, step: plans.Compute | Convert) -> tuple[str, str]:
        operands: Sequence[Buffer | None]
        if isinstance(step, Convert):
            placed, operands = self._conversion(step), [step.source]
        else:
            placed, operands = step.placed, step.operands
        arguments = [
            f"{self._constant(slot.name, layout.pack(slot.data)).name}.values"
            if slot.data is not None
            else _pointer(buffer)
            for (slot, layout), buffer in zip(placed.feeds, operands, strict=True)
        ]
        name = self._kernel(placed)
        arguments += [
            _pointer(_result(step)),
            *["scratch"] * bool(self.kernels[name].scratch_bytes),
        ]
        return label(step.layers[-1].name), f"{name}({', '.join(arguments)})"

    def _conversion(self, step: Convert) -> Placed:
        try:
            return self._chooser.on_host(plans.conversion(step), "")
        except NotImplementedError:
            kinds = (type(end.layout).__name__ for end in (step.source, step.target))
            raise UnsupportedError(
                f"cannot export the change of {step.source.name} from {' to '.join(kinds)}; "
                "C needs a layout's packing and unpacking, which are tensor expressions"
            ) from None

    def _kernel(self, placed: Placed) -> str:
        choice = placed.choice
        wish = "layout" if placed.kernel.result.name == "layout" else placed.kernel.op
        if (name := self._names.of("accel_kernel", id(choice), wish)) not in self.kernels:
            function = backends.lower(choice.schedule(), choice.implementation.args)
            self.kernels[name] = Portable(function, self._functions)
        return name

    def _constant(self, wish: str, values: np.ndarray) -> Constant:
        key = values.dtype.name, hashlib.sha256(values.tobytes()).digest()
        name = self._names.of("accel_constant", key, wish)
        return self.constants.setdefault(key, Constant(name, values))


def label(name: str) -> str:
    """A name from a model's file, with nothing that means something in C or in Markdown."""
    return re.sub(r"[^\w.:/ -]", "_", name, flags=re.ASCII)


def _result(step: plans.Compute | Convert) -> Buffer:
    return step.target if isinstance(step, Convert) else step.result


def _pointer(buffer: Buffer | None) -> str:
    assert buffer
    return f"(void *)(arena + {buffer.address})" if buffer.size else "NULL"


def _aligned(address: int, alignment: int) -> int:
    return address + -address % alignment
