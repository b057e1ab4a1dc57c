"""One run of the Verilog on its bench, and all that can be seen of it."""

import os
import shutil
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from accel_plumbing import FilePath, call, last_lines, write_atomically
from isa import Program
from sim.rtl._build import build
from sim.rtl._registers import ACTIVITIES, ERRORS, config_id
from sim.rtl._sources import Layout, core_files, memory_image, to_hex
from sim.rtl._tools import RtlError
from sim.rtl._watched import DIGESTED

# A line of the monitor's trace: the counters and digests as an instruction ends.
_RETIRED = np.dtype(
    [
        ("module", np.int64),
        ("end", np.int64),
        ("counters", np.int64, len(ACTIVITIES)),
        ("digests", np.uint64, len(DIGESTED) + 1),
    ]
)


@dataclass(frozen=True)
class Observation:
    problem: str | None  # why the run did not reach its end
    cycles: int
    retired: np.ndarray
    dram: np.ndarray | None
    counts: dict[str, int] = field(default_factory=dict)


def observe(
    program: Program,
    dram: np.ndarray,
    simulator: str,
    *,
    limit: int,
    vcd: FilePath | None = None,
    rtl_dir: FilePath | None = None,
    stalls: int = 0,
    digests: bool = False,
    counts: bool = False,
) -> Observation:
    """Run any program, legal or not, for at most `limit` cycles."""
    layout, config = Layout.of(program), program.config
    built = build(simulator, config, core_files(rtl_dir), layout.words, waves=vcd is not None)
    settings = layout._asdict() | {"config_id": config_id(config), "limit": limit, "stalls": stalls}
    plusargs = [f"+{name}={value}" for name, value in settings.items()]
    plusargs += ["+record", *["+digests"] * digests, *["+waves"] * (vcd is not None)]
    plusargs += ["+counts"] * counts
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "memory.hex").write_text(to_hex(memory_image(program, dram)))
        if simulator == "cocotb":
            output = run_cocotb(built, "sim.rtl._testbench", "accel_system", plusargs, folder)
        else:
            output = call([built, *plusargs], folder, RtlError)
        if vcd is not None:
            with (folder / "waves.vcd").open("rb") as waves, write_atomically(vcd) as file:
                shutil.copyfileobj(waves, file)
        return _read(folder, output, layout, limit)


def run_cocotb(built: Path, tests: str, top: str, plusargs: list[str], folder: Path) -> str:
    """cocotb's own runner would turn VCD files off, and exit the process under pytest."""
    import cocotb_tools.config
    import find_libpython

    libpython = find_libpython.find_libpython()
    if libpython is None:
        raise RtlError("cocotb needs Python's shared library; run: apt-get install libpython3-dev")
    env = os.environ | {
        "GPI_USERS": f"{libpython};{cocotb_tools.config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "COCOTB_TEST_MODULES": tests,
        "COCOTB_TOPLEVEL": top,
        "COCOTB_REWRITE_ASSERTION_FILES": "",
    }
    library = cocotb_tools.config.lib_entry("vpi", "icarus")
    return call(["vvp", "-n", "-m", library, built, *plusargs], folder, RtlError, env)


def _read(folder: Path, output: str, layout: Layout, limit: int) -> Observation:
    """Both harnesses print one line that starts with `outcome:`."""
    if not (folder / "trace.txt").exists():
        raise RtlError(f"the bench did not start:\n{last_lines(output)}")
    said = dict(line.partition(": ")[::2] for line in output.splitlines())
    outcome, *numbers = said.get("outcome", "none").split()
    error, cycles = map(int, numbers or (0, 0))
    problem: str | None
    if "violation" in said:
        problem = f"broke a rule of AXI: {said['violation']}"
    elif "assertion" in said:
        problem = f"failed an assertion: {said['assertion']}"
    elif outcome == "done":
        problem = f"stopped with {list(ERRORS.values())[error]}" if error else None
    elif outcome == "timeout":
        problem = f"was still running after {limit:,} cycles"
    else:
        problem = f"did not run to its end:\n{last_lines(output)}"

    # A digit that is not a number is Verilog's unknown. It reads as a value that will not match.
    lines = (folder / "trace.txt").read_text().lower().translate({ord("x"): "f", ord("z"): "f"})
    rows = [[int(word, 16) for word in line.split()] for line in lines.splitlines()]
    retired = np.array(rows, np.uint64).reshape(-1, _RETIRED.itemsize // 8).view(_RETIRED)[:, 0]
    if problem:
        return Observation(problem, cycles, retired, None)

    text = (folder / "final.hex").read_text()
    words = [line for line in text.splitlines() if not line.startswith(("//", "@"))]
    try:
        image = np.frombuffer(bytes.fromhex("".join(words)), np.uint8).reshape(layout.words, -1)
    except ValueError:
        return Observation("stored unknown bits", cycles, retired, None)
    dram = image[:, ::-1].flatten()[layout.dram_base :][: layout.dram_size]
    counts = {key.split()[1]: int(said[key]) for key in said if key.startswith("count ")}
    return Observation(None, cycles, retired, dram, counts)
