"""What a plan costs: exact counts, and the latency and energy that are estimated from them."""

from accel.graph.costs._assumptions import Assumptions
from accel.graph.costs._costs import Costs, Energy, Latency, costs_of
from accel.graph.costs._energy import EnergyTable
from accel.graph.costs._hosts import Host
from accel.graph.costs._operations import host_operations

__all__ = [
    "Assumptions",
    "Costs",
    "Energy",
    "EnergyTable",
    "Host",
    "Latency",
    "costs_of",
    "host_operations",
]
