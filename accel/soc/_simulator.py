"""The SoC under Verilator, as a process whose standard input and output are its serial port."""

import importlib.metadata
import shutil
from pathlib import Path

from accel.soc._hardware import generate, sources
from accel_plumbing import cached_build, call, packaged
from isa import Config
from sim.rtl import RtlError
from sim.rtl.internal import require

_CLOCK_HZ = 50_000_000  # nothing in the simulation depends on it
# Memory is sized when it is compiled, so it comes in few sizes. Its timing is the same in all.
_MEMORY_BYTES = (32 << 20, 512 << 20)
_OPTIONS = [
    *("--cc", "--exe", "--build", "-j", "2", "-O3", "-Wno-fatal", "-Wno-lint", "-Wno-style"),
    *("--x-assign", "fast", "--x-initial", "fast", "--noassert", "--no-timing"),
    *("-MAKEFLAGS", "OPT_FAST=-O1", "-MAKEFLAGS", "OPT_GLOBAL=-O0"),
    *("--top-module", "soc", "-Icore", "-o", "../simulator"),
]


def build_simulator(config: Config, needed_bytes: int, shared_bus: bool) -> Path:
    """The program, from the cache if it is there."""
    require("verilator")
    require("litex")
    memory_bytes = next((size for size in _MEMORY_BYTES if size >= needed_bytes), _MEMORY_BYTES[-1])
    files = sources(config, memory_bytes, _CLOCK_HZ, for_board=False, shared_bus=shared_bus)
    files["simulator.cpp"] = packaged("accel.soc", "system")["simulator.cpp"]
    verilator = Path(shutil.which("verilator") or "")
    versions = list(map(importlib.metadata.version, ("litex", "pythondata-cpu-vexriscv")))

    def make(folder: Path) -> Path:
        call([verilator, *_OPTIONS, *generate(files, folder), "simulator.cpp"], folder, RtlError)
        return folder / "simulator"

    return cached_build("soc", (files, _OPTIONS, versions, verilator.stat().st_mtime), make)
