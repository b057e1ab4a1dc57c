"""Compiling the bench for a simulator. Builds are kept by config and by the text of the sources."""

import shutil
from pathlib import Path

from accel_plumbing import cached_build, call, write_files
from isa import Config
from sim.rtl._counters import counters
from sim.rtl._sources import Files, core_files, design, header_for, packaged, verilog_in
from sim.rtl._tools import RtlError, require, require_buildable

_COMPILERS = {"verilator": "verilator", "cocotb": "iverilog"}

# The bench's memory is sized when it is compiled, and cleared whenever it starts. So it comes in
# few sizes, and one build serves nearly all programs.
_MEMORY_BYTES = (32 << 20, 256 << 20, 1280 << 20)


def build(simulator: str, config: Config, core: Files, words: int, *, waves: bool) -> Path:
    """Verilator's executable, or Icarus's input for vvp, with a memory of at least `words`."""
    if simulator not in _COMPILERS:
        raise RtlError(f"unknown simulator {simulator!r}; there are {', '.join(_COMPILERS)}")
    require_buildable(config)
    require(simulator)
    capacity = min(n for size in _MEMORY_BYTES if (n := size // config.bus_bytes) >= words)
    is_verilator = simulator == "verilator"
    options = _verilator_options(capacity, waves) if is_verilator else _icarus_options(capacity)
    options += ["-DACCEL_COUNTS"] * (core == core_files(None))

    compiler = Path(shutil.which(_COMPILERS[simulator]) or "")
    ours = [packaged(folder) for folder in ("bench", "driver", "templates")]
    texts = header_for(config, core), core, ours, counters(config)
    identity = texts, options, compiler, compiler.stat().st_mtime

    def make(folder: Path) -> Path:
        files = design(config, core)
        sources = ["-f", "files.f", *verilog_in(files, "bench")]
        if is_verilator:
            sources += ["bench/verilator_main.cpp", "driver/accel_driver.c"]
        write_files(files, folder)
        call([compiler, *options, *sources], folder, RtlError)
        return folder / "simulation"

    return cached_build("rtl", identity, make)


def _verilator_options(words: int, waves: bool) -> list[str]:
    return [
        *("--cc", "--exe", "--build", "-j", "2", "-O3", "-Wno-fatal", "-Wno-lint", "-Wno-style"),
        *("--x-assign", "fast", "--x-initial", "fast", "--noassert"),
        *("-MAKEFLAGS", "OPT_FAST=-O1", "-MAKEFLAGS", "OPT_GLOBAL=-O0", "-CFLAGS", "-I../driver"),
        *("--top-module", "accel_system", f"-GWORDS={words}", "-o", "../simulation"),
        *["--trace"] * waves,
    ]


def _icarus_options(words: int) -> list[str]:
    return ["-g2005", "-s", "accel_system", f"-Paccel_system.WORDS={words}", "-o", "simulation"]
