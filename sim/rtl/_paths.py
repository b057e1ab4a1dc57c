"""Reading the timing in nextpnr's report in terms of the Verilog's own modules."""

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

# Yosys puts this on every input port before it flattens the design, which keeps it on the wire.
INPUT_MARK = "accel_input"

_CLOCK_EDGE = "posedge"


@dataclass(frozen=True)
class Stretch:
    """The part of a path that lies in one instance of a module: its cells and their wires."""

    module: str
    ns: float


class Owners:
    """Which instance drives each net of a flattened netlist, as far as the wires' names tell.

    A net has a name in each module that it passes through. It belongs to the innermost of these
    for which it is not an input. Synthesis leaves many nets within a module without any name.
    The top module's own nets belong to `top`.
    """

    def __init__(self, netlist: Mapping[str, Any], top: str) -> None:
        self.top = top
        self._wires, self._cells = netlist["netnames"], netlist["cells"]
        instances = {name.removesuffix(".clk") for name in self._wires if name.endswith(".clk")}
        self._of_bit: dict[int, str] = {}
        for name in sorted(self._wires, key=lambda name: name.count(".")):
            wire = self._wires[name]
            if not wire["hide_name"] and INPUT_MARK not in wire["attributes"]:
                self._of_bit |= dict.fromkeys(wire["bits"], _instance(name, instances) or top)

    def of_net(self, net: str) -> str | None:
        name, index = net, 0
        if net not in self._wires and (indexed := re.fullmatch(r"(.*)\[(\d+)\]", net)):
            name, index = indexed[1], int(indexed[2])
        if (wire := self._wires.get(name)) is None:
            return None
        return self._of_bit.get(wire["bits"][index - wire.get("offset", 0)])

    def of_cell(self, name: str) -> str | None:
        """For a register or a RAM. nextpnr makes several cells of some, and adds to their names."""
        cell = self._cells.get(name) or self._cells.get(name.rpartition("$")[0])
        ports = cell["port_directions"].items() if cell else ()
        bits = (bit for port, way in ports if way == "output" for bit in cell["connections"][port])
        return next(filter(None, map(self._of_bit.get, bits)), None)


def _instance(wire: str, instances: set[str]) -> str:
    """Its path below the top, where the instances of an array count as one."""
    scopes = wire.split(".")[:-1]
    while scopes and ".".join(scopes) not in instances and len(scopes) > 1:
        scopes.pop()
    path = ".".join(scope for scope in scopes if not scope.startswith("genblk"))
    return re.sub(r"^top\.|\[\d+\]", "", path)


def critical_path(report: Mapping[str, Any], owners: Owners) -> tuple[Stretch, ...]:
    """The slowest path from register to register. Unnamed logic counts with what it leads to."""
    [steps] = (
        path["path"]
        for path in report["critical_paths"]
        if path["from"].startswith(_CLOCK_EDGE) and path["to"].startswith(_CLOCK_EDGE)
    )
    module = owners.of_cell(steps[-1]["to"]["cell"]) or owners.top
    delays = []
    for step in reversed(steps):
        module = owners.of_net(step.get("net", "")) or module
        delays.append((module, step["delay"]))
    return tuple(
        Stretch(module, round(sum(delay for _, delay in group), 2))
        for module, group in itertools.groupby(reversed(delays), lambda pair: pair[0])
    )


def slowest_by_module(report: Mapping[str, Any], owners: Owners) -> dict[str, float]:
    """The latest arrival at the registers and RAMs of each instance, in ns, the latest first."""
    latest: dict[str, float] = defaultdict(float)
    for net in report["detailed_net_timings"]:
        for end in net["endpoints"]:
            if end["event"].startswith(_CLOCK_EDGE) and (module := owners.of_cell(end["cell"])):
                latest[module] = max(latest[module], round(end["delay"][-1], 2))
    return dict(sorted(latest.items(), key=lambda item: -item[1]))
