"""Schedules and strategies for the CPU."""

from topi_accel.schedules.cpu._layouts import Prepared, padded_to, plane_bits
from topi_accel.schedules.cpu._operators import (
    direct,
    on_plain_arrays,
    register,
    requantized,
    with_tables,
)
from topi_accel.schedules.cpu._space import RegisterTiling, tail_of

__all__ = [
    "Prepared",
    "RegisterTiling",
    "direct",
    "on_plain_arrays",
    "padded_to",
    "plane_bits",
    "register",
    "requantized",
    "tail_of",
    "with_tables",
]
