"""The accelerator in Verilog: run it, check it, export it, synthesise it, and route it."""

from sim.rtl._estimate import estimate
from sim.rtl._lockstep import Divergence, compare
from sim.rtl._paths import Stretch
from sim.rtl._project import export
from sim.rtl._proofs import prove
from sim.rtl._routing import Routed, route
from sim.rtl._run import activity, run
from sim.rtl._synthesis import Resources, synthesize
from sim.rtl._tools import RtlError, missing

__all__ = [
    "Divergence",
    "Resources",
    "Routed",
    "RtlError",
    "Stretch",
    "activity",
    "compare",
    "estimate",
    "export",
    "missing",
    "prove",
    "route",
    "run",
    "synthesize",
]
