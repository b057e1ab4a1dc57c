"""The files that put the core into a larger design: for FuseSoC, LiteX, Vivado, Linux and PYNQ."""

from isa import Config
from sim.rtl import _registers as registers
from sim.rtl._boards import BOARDS
from sim.rtl._interface import read_interface
from sim.rtl._sources import Files, render, verilog_in

_DEEP_MHZ, _SHALLOW_MHZ = 100, 50  # what Vivado is asked for


def integration_files(config: Config, design: Files) -> Files:
    facts = {
        "boards": BOARDS,
        "clock_mhz": _DEEP_MHZ if config.pipelined else _SHALLOW_MHZ,
        "makes_narrow_bursts": not config.full_width_bursts,
        "reads_in_flight": config.reads_in_flight,
    }
    sources = {folder: verilog_in(design, folder) for folder in ("core", "bench")}
    files = {
        "accel_top.core": render("accel_top.core", **sources),
        **litex_wrapper(config, design),
        "python/accel_pynq.py": render("accel_pynq.py", constants=registers.constants()),
        **{f"vivado/{n}": render(n, **facts) for n in ("package_ip.tcl", "out_of_context.xdc")},
    }
    for board in BOARDS:
        for folder, kind in (("vivado", "tcl"), ("vivado", "xdc"), ("linux", "dts")):
            files[f"{folder}/{board.name}.{kind}"] = render(f"board.{kind}", board=board, **facts)
    return files


def litex_wrapper(config: Config, design: Files) -> Files:
    interface = read_interface(design["core/accel_core.v"], design["core/accel_config.vh"], config)
    facts = {"bus_bits": 8 * config.bus_bytes, "makes_narrow_bursts": not config.full_width_bursts}
    return {"python/accel_litex.py": render("accel_litex.py", ports=interface.ports, **facts)}
