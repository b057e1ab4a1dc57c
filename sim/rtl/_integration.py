"""The files that put the core into a larger design."""

from isa import Config
from sim.rtl._interface import read_interface
from sim.rtl._sources import Files, render


def litex_wrapper(config: Config, design: Files) -> Files:
    interface = read_interface(design["core/accel_core.v"], design["core/accel_config.vh"], config)
    facts = {"bus_bits": 8 * config.bus_bytes, "makes_narrow_bursts": not config.full_width_bursts}
    return {"litex/accel_litex.py": render("accel_litex.py", ports=interface.ports, **facts)}
