"""From a graph to the plan of a pass: kernels, their places, Programs, and one arena for it all."""

from accel.graph.plan._activity import CHAINED, HostWork, Layer, rows, utilization
from accel.graph.plan._chains import Grouping
from accel.graph.plan._choices import Chooser, Form, Placed
from accel.graph.plan._conversions import conversion, stored_type
from accel.graph.plan._kernels import Kernel, Kernels, Member, Slot, kernels_of, single
from accel.graph.plan._place import place
from accel.graph.plan._plan import ALIGNMENT, Buffer, Compute, Convert, Plan, Step, Units, planned
from accel.graph.plan._programs import Segment, Stretch, link, routine_of, stretches

__all__ = [
    "ALIGNMENT",
    "CHAINED",
    "Buffer",
    "Chooser",
    "Compute",
    "Convert",
    "Form",
    "Grouping",
    "HostWork",
    "Kernel",
    "Kernels",
    "Layer",
    "Member",
    "Placed",
    "Plan",
    "Segment",
    "Slot",
    "Step",
    "Stretch",
    "Units",
    "conversion",
    "kernels_of",
    "link",
    "place",
    "planned",
    "routine_of",
    "rows",
    "single",
    "stored_type",
    "stretches",
    "utilization",
]
