"""The processor beside the accelerator, as the cycles that each kind of work takes on it."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from accel.graph.costs._settings import amount, hertz, reading, shipped
from accel_plumbing import FilePath
from isa import Error
from isa.internal import unknown

DEFAULT_HOST = "cortex-a9"

_ALIASES = {"a9": "cortex-a9", "a53": "cortex-a53", "soc": "vexriscv"}
_ACCELERATORS = "accelerator"  # in place of a clock, for a host that has none of its own


@dataclass(frozen=True)
class Host:
    """`cycles` prices each kind of operation. Without a `clock_hz`, it has the accelerator's."""

    name: str
    clock_hz: float | None
    cache_bytes: int
    cycles: Mapping[str, float]

    @staticmethod
    def load(source: "Host | FilePath") -> "Host":
        """A host by its name, or from a file that says how it differs from one."""
        if isinstance(source, Host):
            return source
        if isinstance(source, str) and (name := _known(source)):
            return _host(name, shipped("hosts")[name], {})
        if not os.path.lexists(source):
            names = ", ".join(shipped("hosts"))
            raise Error(f"the host {source} is no file, and none of {names}")
        with reading(source) as document:
            if not (base := _known(given := str(document.pop("base", DEFAULT_HOST)))):
                raise unknown("base", given, shipped("hosts"))
            return _host(str(source), shipped("hosts")[base], document)

    def cycles_for(self, operations: Mapping[str, float]) -> float:
        return math.fsum(self.cycles[kind] * count for kind, count in operations.items())


def _known(name: str) -> str | None:
    name = name.lower().replace("_", "-")
    name = _ALIASES.get(name, name)
    return name if name in shipped("hosts") else None


def _host(name: str, base: Mapping[str, Any], changes: Mapping[str, Any]) -> Host:
    for key in changes:
        if key not in base:
            raise unknown("key", key, ["base", *base])
    values = {**base, **changes}
    clock, cache_bytes = values.pop("clock"), amount("cache_bytes", values.pop("cache_bytes"))
    cycles = {kind: amount(kind, value) for kind, value in values.items()}
    return Host(name, None if clock == _ACCELERATORS else hertz(clock), int(cache_bytes), cycles)
