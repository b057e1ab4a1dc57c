"""Running a Program: its timing, then its instructions in the order in which they start."""

import numpy as np

from isa import Program, ProgramError, Result, Timing
from sim._remember import remembered
from sim._timing import timing


def run(program: Program, dram: np.ndarray | None = None) -> Result:
    """Simulate a program. `dram` replaces its starting memory, and is left as it is."""
    memory = starting_memory(program, dram)
    return Result(memory, run_in_place(program, memory))


def starting_memory(program: Program, dram: np.ndarray | None) -> np.ndarray:
    """A copy that a run may change."""
    memory = np.array(program.dram if dram is None else dram)
    if memory.dtype != np.uint8 or memory.shape != program.dram.shape:
        raise ProgramError(
            f"the program's DRAM is uint8 {program.dram.shape}, "
            f"and the memory given is {memory.dtype} {memory.shape}"
        )
    return memory


def run_in_place(program: Program, memory: np.ndarray) -> Timing:
    """Simulate a program on `memory` itself, which saves copying a model's weights for each run."""
    from sim._machine import Machine  # Numba is slow to import

    order = _starting_order(program)
    Machine(program, memory).execute(order)
    return timing(program)


@remembered
def _starting_order(program: Program) -> np.ndarray:
    return np.argsort(timing(program).start, kind="stable")
