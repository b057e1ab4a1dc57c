"""The SoC under Verilator, as a process whose standard input and output are its serial port."""

import contextlib
import importlib.metadata
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from accel.soc._firmware import Firmware
from accel.soc._hardware import generate, sources
from accel.soc._serial import Link
from accel_plumbing import cached_build, call, packaged
from isa import Config
from sim.rtl import RtlError
from sim.rtl.internal import require, to_hex

_CLOCK_HZ = 50_000_000  # nothing in the simulation depends on it
# Memory is sized when it is compiled, so it comes in few sizes. Its timing is the same in all.
_MEMORY_BYTES = (32 << 20, 512 << 20)
_OPTIONS = [
    *("--cc", "--exe", "--build", "-j", "2", "-O3", "-Wno-fatal", "-Wno-lint", "-Wno-style"),
    *("--x-assign", "fast", "--x-initial", "fast", "--noassert", "--no-timing"),
    *("-MAKEFLAGS", "OPT_FAST=-O1", "-MAKEFLAGS", "OPT_GLOBAL=-O0"),
    *("--top-module", "soc", "-Icore", "-o", "../simulator"),
]


@contextlib.contextmanager
def simulated(config: Config, firmware: Firmware, shared_bus: bool) -> Iterator[Link]:
    """The SoC in its boot ROM, with the firmware in memory already, which saves sending it."""
    command = [build_simulator(config, firmware.memory_bytes, shared_bus), "+preload"]
    image = firmware.image + bytes(-len(firmware.image) % config.bus_bytes)
    words = np.frombuffer(image, np.uint8).reshape(-1, config.bus_bytes)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "memory.hex").write_text(to_hex(words))
        pipe = subprocess.PIPE
        with subprocess.Popen(list(map(str, command)), cwd=folder, stdin=pipe, stdout=pipe) as soc:
            to_soc, from_soc = soc.stdin, soc.stdout
            assert to_soc
            assert from_soc

            def send(data: bytes) -> None:
                to_soc.write(data)
                to_soc.flush()

            try:  # The firmware gives up on a core that hangs, so this needs no limit of time.
                yield Link(send, lambda count, seconds: from_soc.read(count))
            finally:
                soc.kill()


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
