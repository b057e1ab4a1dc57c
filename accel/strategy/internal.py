"""What the project's other packages use of `accel.strategy`, beyond its public names.

These names are not for users, and may change in any release.
"""

from accel.strategy import _fixed_point as fixed_point
from accel.strategy._calls import replaced
from accel.strategy._chains import CHAIN, Layers, Link
from accel.strategy._layout import BetweenLayers
from accel.strategy._table import (
    PORTABLE_HOST,
    OtherHardwareError,
    Strategy,
    chaining,
    registered_function,
    rounding_to_even,
)
from accel.strategy._workload import ORIGINS, hashable, without_values

__all__ = [
    "CHAIN",
    "ORIGINS",
    "PORTABLE_HOST",
    "BetweenLayers",
    "Layers",
    "Link",
    "OtherHardwareError",
    "Strategy",
    "chaining",
    "fixed_point",
    "hashable",
    "registered_function",
    "replaced",
    "rounding_to_even",
    "without_values",
]
