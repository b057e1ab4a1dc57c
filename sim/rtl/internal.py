"""What the project's other packages use of `sim.rtl`, beyond its public names.

These names are not for users, and may change in any release.
"""

from sim.rtl._hosting import DRAM_ALIGNMENT, INSN_ALIGNMENT, hosting_files
from sim.rtl._integration import litex_wrapper
from sim.rtl._registers import ERRORS, isa_id
from sim.rtl._routing import (
    ROUTING_LOGS,
    Progress,
    place_and_route,
    require_routable,
    routed_in,
    trellis,
)
from sim.rtl._sources import core_files, design, to_hex, verilog_in
from sim.rtl._tools import require

__all__ = [
    "DRAM_ALIGNMENT",
    "ERRORS",
    "INSN_ALIGNMENT",
    "ROUTING_LOGS",
    "Progress",
    "core_files",
    "design",
    "hosting_files",
    "isa_id",
    "litex_wrapper",
    "place_and_route",
    "require",
    "require_routable",
    "routed_in",
    "to_hex",
    "trellis",
    "verilog_in",
]
