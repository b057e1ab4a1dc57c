"""A compiled model as a C99 project."""

from accel.graph.exported._project import export

__all__ = ["export"]
