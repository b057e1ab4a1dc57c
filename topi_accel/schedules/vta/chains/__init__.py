"""Layers on the second generation's nests, alone or in chains that stay on chip.

`_partition` chooses the chains. Each link becomes a `Step`, from `_products`, `_vectors` or
`_rows`. `_stripes` plans the buffers, `_chain` writes the tensor expressions, and `_space`
schedules them. Attention is a kernel by itself, which shares `_passes` with the steps of `_rows`.
"""

from collections.abc import Sequence

from accel.strategy import Implementation, Layout, Table, Workload
from accel.strategy.internal import CHAIN, Link, OtherHardwareError, chaining
from accel.target import Target
from isa import Config, Extension
from topi_accel.schedules.vta._layouts import Planes
from topi_accel.schedules.vta.chains import _layouts as layouts
from topi_accel.schedules.vta.chains._attention import attention
from topi_accel.schedules.vta.chains._chain import block_group, define, stored_layout
from topi_accel.schedules.vta.chains._nodes import STEPS, Node, node_of, with_tables
from topi_accel.schedules.vta.chains._partition import partition
from topi_accel.schedules.vta.chains._space import Stripes
from topi_accel.schedules.vta.chains._stripes import Planner
from topi_accel.schedules.vta.chains._vectors import Bits

__all__ = ["register"]


def register(table: Table) -> None:
    table.register(CHAIN, "vta", "stripes", _chain)
    for op in STEPS:
        table.register(op, "vta", "nests", _alone)
    for op in ("attention", "masked_attention"):
        table.register(op, "vta", "nests", attention)
    chaining(table).partitions["vta"] = partition
    table.register_layouts(layouts.Rows, layouts.NarrowTiles)


def _alone(workload: Workload, target: Target, wanted: Layout | None) -> Implementation:
    link = Link(workload, tuple(range(len(workload.inputs))))
    return _implementation([link], target.config, wanted)


def _chain(workload: Workload, target: Target, wanted: Layout | None) -> Implementation:
    return _implementation(workload.attrs["links"], target.config, wanted)


def _implementation(links: Sequence[Link], config: Config, wanted: Layout | None) -> Implementation:
    if not config.has(Extension.NESTS):
        raise OtherHardwareError(f"the config lacks the {Extension.NESTS} extension")
    nodes = with_tables([node_of(links, n, config) for n in range(len(links))], links, ())
    layout: Layout | None = None
    if isinstance(wanted, Planes) and config.has(Extension.PACKED_STORE):
        ending = _ending_in_bits(nodes, links, config)
        if ending and Planner(config).best(ending, block_group(wanted)):
            nodes, layout = ending, wanted
    layout = layout or stored_layout(links[-1].workload.output, config, wanted)
    feeds, stages, out = define(nodes, links, layout)
    return Implementation(feeds, out, layout, Stripes(stages, out, config, block_group(layout)))


def _ending_in_bits(nodes: list[Node], links: Sequence[Link], config: Config) -> list[Node] | None:
    """With a last node that turns signs into bits, unless thresholds give those anyway."""
    last, output = nodes[-1], links[-1].workload.output
    if not output.values.bipolar or (last.records and not last.has_table):
        return nodes
    if not config.has(Extension.VECTOR):
        return None
    step = Bits(Workload("requantize", (output,), output), config)
    return [*nodes, Node(step, last.last, last.last + 1, (last.last,))]
