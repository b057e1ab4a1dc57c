"""Loop IR as source in a language of the C family. A back end subclasses `Printer`."""

from accel.backends.c._functions import Functions, value_type
from accel.backends.c._names import Names
from accel.backends.c._portable import Portable
from accel.backends.c._statements import Printer

__all__ = ["Functions", "Names", "Portable", "Printer", "value_type"]
