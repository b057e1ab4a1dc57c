"""The SoC's hardware: its config, and the Verilog that LiteX writes for it."""

import dataclasses
import sys
from pathlib import Path

from accel_plumbing import FilePath, call, packaged, render, write_files
from isa import Config
from sim.rtl import RtlError
from sim.rtl.internal import core_files, design, litex_wrapper, require, verilog_in

TOOLS = "riscv64-unknown-elf-"  # which build for 32 bits too
BAUD = 1_000_000
BOARD_MEMORY_BYTES = 192 << 10  # the block RAM that `gen2_ecp5` and the processor leave
_READ_LATENCY, _WRITE_LATENCY = 3, 1  # of soc_memory.v
_PROCESSOR_BUS_BYTES = 4


def config_for(
    config: Config | FilePath, bus_bits: int | None = None, *, shared_bus: bool = False
) -> Config:
    """The config with the SoC's memory, for which the timing contract gives the SoC's cycles.

    It runs the same Programs. `bus_bits` is the width of the core's memory port, if that is not to
    be the config's. On a `shared_bus` the core avoids the narrow bursts that LiteX cannot convert.
    """
    config = Config.load(config)
    if bus_bits not in (None, 32, 64, 128, 256, 512):
        raise RtlError(
            f"the memory port cannot have {bus_bits} bits; give 32, 64, and so on to 512"
        )
    bus_bytes = config.bus_bytes if bus_bits is None else bus_bits // 8
    is_converted = shared_bus and bus_bytes != _PROCESSOR_BUS_BYTES
    return dataclasses.replace(
        config,
        bus_bytes=bus_bytes,
        read_latency=_READ_LATENCY,
        write_latency=_WRITE_LATENCY,
        full_width_bursts=config.full_width_bursts or is_converted,
    )


def sources(
    config: Config, memory_bytes: int, clock_hz: int, *, for_board: bool, shared_bus: bool = False
) -> dict[str, str]:
    """The core, the LiteX script that builds the SoC around it, and what that script reads."""
    core = {k: v for k, v in design(config, core_files(None)).items() if k.startswith("core/")}
    script = render(
        ("accel.soc",),
        "soc.py",
        for_board=for_board,
        shared_bus=shared_bus,
        clock_hz=clock_hz,
        memory_bytes=memory_bytes,
        reads_in_flight=config.reads_in_flight,
        baud=BAUD,
        tools=TOOLS,
    )
    system = packaged("accel.soc", "system")
    return {
        **core,
        **litex_wrapper(config, core),
        **{name: system[name] for name in ("boot.S", "soc.h", "soc_memory.v")},
        "soc.py": script,
        "config.json": config.to_json(),
    }


def generate(files: dict[str, str], folder: Path) -> list[str]:
    """Run the script in `folder`, and return the paths of all the SoC's Verilog from there."""
    require("litex")
    write_files(files, folder)
    # In a process of its own, since LiteX takes over logging, and standard error when it fails.
    call([sys.executable, "soc.py"], folder, RtlError)
    return ["gateware/soc.v", "gateware/VexRiscv.v", "soc_memory.v", *verilog_in(files, "core")]
