"""What a C program needs to drive the core, and to run on Verilator's model of it."""

from isa import Config
from isa.internal import INSTRUCTION_BYTES
from sim._contract import FETCH_BLOCK, PAGE_BYTES
from sim.rtl._sources import Files, core_files, design

DRAM_ALIGNMENT, INSN_ALIGNMENT = PAGE_BYTES, FETCH_BLOCK * INSTRUCTION_BYTES


def hosting_files(config: Config) -> Files:
    """`driver/`, and under `rtl/` the core on the bench's memory."""
    return {
        path if path.startswith("driver/") else f"rtl/{path}": text
        for path, text in design(config, core_files(None)).items()
        if not path.endswith(".cpp")
    }
