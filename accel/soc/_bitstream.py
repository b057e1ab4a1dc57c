"""The SoC's bitstream for a ULX3S, an open board with a Lattice ECP5."""

import tempfile
from pathlib import Path

from accel.soc._hardware import BOARD_MEMORY_BYTES, config_for, generate, sources
from accel_plumbing import FilePath, check_replaceable, write_project
from isa import Config
from sim.rtl import Routed, RtlError
from sim.rtl.internal import (
    ROUTING_LOGS,
    Progress,
    place_and_route,
    require_routable,
    routed_in,
    trellis,
)

_PART = "LFE5U-85F-6"
_BITSTREAM = "soc.bit"


def build_bitstream(
    config: Config | FilePath,
    folder: FilePath,
    *,
    bus_bits: int | None = None,
    clock_mhz: float = 50,
    seed: int = 1,
    progress: Progress | None = None,
) -> Routed:
    """Write `soc.bit`, its sources and the tools' logs to `folder`. It takes half an hour.

    The bitstream holds no model, so one serves them all. If the routed design is slower than
    `clock_mhz`, this writes the rest without a bitstream, and raises `sim.rtl.RtlError`.
    """
    config = config_for(config, bus_bits)
    require_routable(config, "ecp5")
    if not 10 <= clock_mhz <= 200:
        raise RtlError(f"the clock cannot be {clock_mhz:g} MHz; give 10 to 200")
    files = sources(config, BOARD_MEMORY_BYTES, round(clock_mhz * 1e6), for_board=True)
    check_replaceable(files | dict.fromkeys((*ROUTING_LOGS, _BITSTREAM), ""), Path(folder))
    options = ["--85k", "--speed", 6, "--package", "CABGA381", "--seed", seed]
    options += ["--lpf", "gateware/soc.lpf", "--textcfg", "soc.config"]

    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        place_and_route(work, generate(files, work), "soc", _PART, options, progress)
        trellis("ecppack", ["--compress", "soc.config", _BITSTREAM], work)
        routed = routed_in(work, "soc", _PART, "the SoC")
        kept = [*ROUTING_LOGS, *[_BITSTREAM] * (routed.fmax_mhz >= clock_mhz)]
        write_project({**files, **{name: (work / name).read_bytes() for name in kept}}, folder)
    if routed.fmax_mhz < clock_mhz:
        raise RtlError(
            f"the SoC reaches {routed.fmax_mhz:g} MHz, short of {clock_mhz:g}, so it has no "
            f"bitstream. Lower the clock or try another seed; {folder} has the logs"
        )
    return routed
