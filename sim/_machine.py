"""The functional model: what instructions do to the buffers and to DRAM."""

import itertools
from typing import Any

import numpy as np

from isa import Memory, Opcode, Program, ProgramError
from isa.internal import KernelLoop, Operation, records_of, survey_of
from sim._custom import require_semantics, run_custom
from sim._jit import entry_point
from sim._loops import IN_RANGE, run_loop
from sim._remember import remembered
from sim._state import Shape, State, allocate
from sim._transfers import fill_buffer, prepare_operands, run_store

_FIRST, _SECOND, _CUSTOM = range(3)  # what runs an instruction


class Machine:
    """Runs the instructions of a program that `measure` accepts, changing `dram` in place.

    One compiled loop runs the first generation's instructions. If the program has any of the
    second's, another loop takes those, and the transfers with them. Custom instructions are NumPy.
    """

    def __init__(self, program: Program, dram: np.ndarray) -> None:
        require_semantics(program)
        self._program, self.nests = program, None
        self._runners, has_nests = _runners(program)
        self._shape, self._state = allocate(program, dram)
        self._unprepared: list[np.ndarray] = []  # what `nests` ran since the first loop last did
        if has_nests:
            from sim._nests import NestUnit

            self.nests = NestUnit(program, self._shape, self._state)

    def execute(self, indices: np.ndarray) -> None:
        """Run these instructions, each as a whole, in the order given."""
        runners = self._runners[indices]
        changes = (runners[1:] != runners[:-1]).nonzero()[0] + 1
        for begin, end in itertools.pairwise(dict.fromkeys([0, *changes.tolist(), len(indices)])):
            if runners[begin] == _FIRST:
                self._execute_first(indices[begin:end])
            elif runners[begin] == _CUSTOM:
                self._execute_custom(indices[begin:end])
            elif self.nests:
                self.nests.execute(indices[begin:end])
                self._unprepared.append(indices[begin:end])

    def _execute_first(self, indices: np.ndarray) -> None:
        with_done, self._unprepared = np.concatenate([*self._unprepared, indices]), []
        insns, done = records_of(self._program), len(with_done) - len(indices)
        index, memory, element = _execute(self._shape, self._state, insns, with_done, done)
        if memory != IN_RANGE:
            raise self._out_of_range(index, Memory(memory), element)

    def _execute_custom(self, indices: np.ndarray) -> None:
        shape = self._shape
        acc = self._state.acc.reshape(-1, shape.batch, shape.pitch)[..., : shape.block]
        for index in indices.tolist():
            if beyond := run_custom(self._program, index, self.buffer, acc):
                raise self._out_of_range(index, *beyond)

    def _out_of_range(self, index: int, memory: Memory, element: int) -> ProgramError:
        return ProgramError(
            f"{self._program.describe(index)} reaches element {element} of the "
            f"{memory.name} buffer, which holds {self._program.config.depth(memory)}"
        )

    def buffer(self, memory: Memory) -> np.ndarray:
        """A buffer's contents as bytes, one element a row."""
        size, depth, base, _ = self._state.memories[memory].tolist()
        if memory is Memory.ACC:
            values = self._state.acc.reshape(-1, self._shape.pitch)[:, : self._shape.block]
            return np.ascontiguousarray(values).view(np.uint8).reshape(depth, size)
        return self._state.raw[base : base + depth * size].view(np.uint8).reshape(depth, size)


@remembered
def _runners(program: Program) -> tuple[np.ndarray, bool]:
    """What runs each instruction, and whether any is of the second generation."""
    survey = survey_of(program)
    has_nests = any(each.function is not None for each, _ in survey.groups(Operation))
    runners = np.full(len(program.insns), _SECOND if has_nests else _FIRST, np.int8)
    for loop, group in survey.groups(KernelLoop):
        is_custom = any(each.opcode == loop.opcode for each in program.config.custom)
        runners[group.indices] = _CUSTOM if is_custom else _FIRST
    return runners, has_nests


@entry_point
def _execute(shape: Shape, state: State, insns: Any, indices: Any, done: int) -> tuple[int, ...]:
    """The first `done` of the instructions have run elsewhere, and only their loads matter here."""
    for turn, index in enumerate(indices):
        insn = insns[index]
        if insn.x_size and insn.opcode == Opcode.LOAD:
            if turn >= done:
                fill_buffer(shape, state, insn)
            prepare_operands(shape, state, insn)
        elif turn < done:
            continue
        elif insn.x_size:
            run_store(shape, state, insn)
        else:
            memory, element = run_loop(shape, state, insn)
            if memory != IN_RANGE:
                return index, memory, element
    return 0, IN_RANGE, 0
