"""The reference SoC: a RISC-V processor, memory and the core, in simulation or on an ECP5."""

from accel.soc._bitstream import build_bitstream
from accel.soc._hardware import config_for
from accel.soc._run import Measured, Step, run

__all__ = ["Measured", "Step", "build_bitstream", "config_for", "run"]
