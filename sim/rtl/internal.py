"""What the project's other packages use of `sim.rtl`, beyond its public names.

These names are not for users, and may change in any release.
"""

from sim.rtl._hosting import DRAM_ALIGNMENT, INSN_ALIGNMENT, hosting_files
from sim.rtl._registers import isa_id
from sim.rtl._routing import require_routable

__all__ = ["DRAM_ALIGNMENT", "INSN_ALIGNMENT", "hosting_files", "isa_id", "require_routable"]
