"""What the project's other packages use of `sim`, beyond its public names.

These names are not for users, and may change in any release.
"""

from sim._activity import ARRAY_STEPS, COUNTS, read_key, written_key
from sim._contract import longest_burst
from sim._layers import cycles_by_layer, layers_of, spans
from sim._occupancy import occupancy
from sim._run import run_in_place
from sim._traffic import blame, last_writer, stored_by
from sim._work import measure

__all__ = [
    "ARRAY_STEPS",
    "COUNTS",
    "blame",
    "cycles_by_layer",
    "last_writer",
    "layers_of",
    "longest_burst",
    "measure",
    "occupancy",
    "read_key",
    "run_in_place",
    "spans",
    "stored_by",
    "written_key",
]
