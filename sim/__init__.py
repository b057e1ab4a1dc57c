"""The cycle-level simulator. `sim.rtl` runs the same Programs on the Verilog."""

from sim._activity import activity
from sim._run import run
from sim._stepper import Stepper
from sim._timing import DeadlockError, timing
from sim._trace import save_trace
from sim._traffic import Traffic, traffic

__all__ = [
    "DeadlockError",
    "Stepper",
    "Traffic",
    "activity",
    "run",
    "save_trace",
    "timing",
    "traffic",
]
