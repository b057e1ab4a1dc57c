"""The rows of the table of layers: what each is called, and what kind of layer it is."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from accel.graph import Costs, Graph, Layer, kernels_for
from accel.graph.plan import CHAINED
from accel.report._activity import Activity
from isa import Config

_SHORT_ENOUGH = 12  # characters
_MOST_PARTS = 3


@dataclass(frozen=True)
class Row:
    """`short` tells it from the others. `head` is the row that does its work, if another does."""

    number: int
    layer: Layer
    short: str
    kind: str
    activity: Activity | None
    costs: Costs | None
    head: "Row | None"

    @property
    def id(self) -> str:
        return f"layer-{self.number}"

    @property
    def name(self) -> str:
        return self.layer.name or "program"

    @property
    def bound(self) -> str:
        """What the compute module spent the most cycles on."""
        spent = self.activity.spent if self.activity else {}
        return max(spent, key=spent.__getitem__, default="")


def rows_of(
    layers: Sequence[Layer],
    activities: Mapping[str, Activity],
    kinds: Mapping[str, str],
    costs: Costs | None = None,
) -> list[Row]:
    rows: list[Row] = []
    shorts = short_names([each.name for each in layers if each.op != "layout"])
    for number, layer in enumerate(layers, 1):
        head = (rows[-1].head or rows[-1]) if is_absorbed(layer) else None
        short, kind = shorts.get(layer.name, layer.op), kinds.get(layer.name, layer.op)
        figures = activities.get(layer.name), costs.layers[number - 1] if costs else None
        rows.append(Row(number, layer, short or "program", kind, *figures, head))
    return rows


def is_absorbed(layer: Layer) -> bool:
    """Whether its work counts towards the row before, as an activation's does in a chain."""
    return layer.strategy == "fused" or (layer.strategy == CHAINED and not layer.cycles)


def kinds_of(graph: Graph, config: Config) -> dict[str, str]:
    """For each convolution, since their kinds ask very different things of the hardware."""
    kinds = {}
    for kernel in kernels_for(graph, config).kernels:
        if kernel.op == "conv2d":
            groups, channels = kernel.attrs["groups"], kernel.operand("data").type.shape[-1]
            size = "×".join(map(str, kernel.attrs["window"].size))
            kind = size if groups == 1 else "depthwise" if groups == channels else "grouped"
            kinds[kernel.result.name] = f"{kind} conv2d"
    return kinds


def short_names(names: Sequence[str]) -> dict[str, str]:
    """For each name, the first of its stretches with the fewest parts that no other name has."""
    stretches = {name: _stretches(name) for name in names}
    owners = Counter(stretch for own in stretches.values() for stretch in own)
    return {
        name: next((each for each in own if owners[each] == 1), name)
        if len(name) > _SHORT_ENOUGH
        else name
        for name, own in stretches.items()
    }


def _stretches(name: str) -> list[str]:
    """Exporters join a path with slashes, and the names of fused operators with semicolons."""
    paths = [re.findall("[^/]+", path) for path in name.split(";")]
    found = (
        "/".join(parts[first : first + count])
        for count in range(1, _MOST_PARTS + 1)
        for parts in paths
        for first in range(len(parts) - count + 1)
    )
    return list(dict.fromkeys(found))
