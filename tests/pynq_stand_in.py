"""What the PYNQ driver uses of `pynq`, around the simulator.

The processor's copy of a buffer is apart from the core's, as if a cache held it all. So a driver
that leaves out a flush or an invalidation gets wrong results.
"""

import numpy as np

import isa
import sim
from sim.rtl._registers import REGISTERS, isa_id

ADDRESS = 0x1000_0040  # of the one buffer, and not aligned to a page
NAMES = {register.offset: name for name, register in REGISTERS.items()}
DONE = 2


class Buffer(np.ndarray):
    device_address = ADDRESS

    def flush(self):
        self.memory[:] = self

    def invalidate(self):
        self[:] = self.memory


class Board:
    """It is both the module and the core's MMIO."""

    def __init__(self, config):
        self.config, self.registers, self.hangs = config, {"ISA_ID": isa_id(config)}, False

    def allocate(self, shape, dtype, cacheable):
        buffer = np.full(shape, 0x55, dtype).view(Buffer)
        self.memory = buffer.memory = np.full(shape, 0xAA, dtype)
        return buffer

    def read(self, offset):
        return self.registers.get(NAMES.get(offset), 0)

    def write(self, offset, value):
        assert type(value) is int  # as PYNQ requires
        self.registers[NAMES[offset]] = value
        if NAMES[offset] == "CONTROL":
            self.registers["STATUS"] = self.start() if value == 1 else 0

    def start(self):
        if self.hangs:
            return 1
        registers = self.registers
        insns = self.memory[registers["INSN_ADDRESS"] - ADDRESS :][: 16 * registers["INSN_COUNT"]]
        dram = self.memory[registers["DRAM_BASE"] - ADDRESS :][: registers["DRAM_SIZE"]]
        result = sim.run(isa.Program(self.config, insns.reshape(-1, 16), dram))
        dram[:], registers["CYCLES"] = result.dram, result.cycles
        return DONE
