"""What the back ends of GPUs share: launches and their passes, the printer, and the kernel."""

from accel.backends.gpu._barriers import BARRIER
from accel.backends.gpu._c_source import CSource
from accel.backends.gpu._instructions import WORD_BYTES, byte_of, dot, dot_types, plain_dot
from accel.backends.gpu._kernel import GpuKernel
from accel.backends.gpu._launches import Launch, launches
from accel.backends.gpu._limits import planning_limits
from accel.backends.gpu._source import Argument, Source

__all__ = [
    "BARRIER",
    "WORD_BYTES",
    "Argument",
    "CSource",
    "GpuKernel",
    "Launch",
    "Source",
    "byte_of",
    "dot",
    "dot_types",
    "launches",
    "plain_dot",
    "planning_limits",
]
