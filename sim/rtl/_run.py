"""Running a Program on the Verilog."""

import numpy as np

from accel_plumbing import FilePath
from isa import Module, Program, Result, Timing
from sim._run import run as simulate
from sim._run import starting_memory
from sim._timing import timing, timing_from
from sim.rtl._bench import Observation, observe
from sim.rtl._tools import RtlError


def run(
    program: Program,
    dram: np.ndarray | None = None,
    *,
    simulator: str = "verilator",
    vcd: FilePath | None = None,
    rtl_dir: FilePath | None = None,
    stalls: int = 0,
) -> Result:
    """Run a program under "verilator" or "cocotb". The timing comes from the core's counters.

    `vcd` receives waveforms, and `rtl_dir` holds an edited copy of the core. `stalls`, unless it
    is zero, seeds a memory that holds every channel back at random.
    """
    predicted = timing(program)  # It refuses a bad program with more to say than an error code.
    seen = observe(
        program,
        starting_memory(program, dram),
        simulator,
        limit=cycle_limit(predicted),
        vcd=vcd,
        rtl_dir=rtl_dir,
        stalls=stalls,
    )
    if seen.dram is None:
        simulate(program, dram)  # If the fault is the program's, this names the instruction.
        raise RtlError(f"the Verilog {seen.problem}")
    measured = measured_timing(seen, predicted.module)
    if np.any(measured.end < 0):
        raise RtlError(f"the Verilog ended without instruction {measured.end.argmin()}")
    return Result(seen.dram, measured)


def activity(program: Program, *, simulator: str = "verilator", stalls: int = 0) -> dict[str, int]:
    """The totals of `sim.activity`, as counters in the Verilog's bench find them."""
    limit = cycle_limit(timing(program))
    seen = observe(program, program.dram, simulator, limit=limit, stalls=stalls, counts=True)
    if seen.problem:
        raise RtlError(f"the Verilog {seen.problem}")
    return seen.counts


def cycle_limit(predicted: Timing) -> int:
    """Room for stalls and for a slower core, and an end to one that hangs."""
    return 10 * predicted.cycles + 1000


def by_instruction(seen: Observation, module: np.ndarray) -> np.ndarray:
    """The trace in program order, with each instruction's own share of the counters.

    An instruction that never retired ends in cycle -1.
    """
    records = np.zeros(len(module), seen.retired.dtype)
    records["end"] = -1
    for each in Module:
        indices = np.flatnonzero(module == each)
        own = seen.retired[seen.retired["module"] == each][: len(indices)]
        own["counters"] = np.diff(own["counters"], axis=0, prepend=0)
        records[indices[: len(own)]] = own
    return records


def measured_timing(seen: Observation, module: np.ndarray) -> Timing:
    records = by_instruction(seen, module)
    busy, *waits = records["counters"].T
    end = records["end"]
    return timing_from(seen.cycles, module, end - busy - waits[-1], end, waits)
