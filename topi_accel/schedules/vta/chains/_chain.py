"""A chain as tensor expressions, with the role that each has in the schedule."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import topi_accel as topi
from accel import ir, te, vta
from accel.strategy import Feed, Layout, TensorType
from accel.strategy.internal import Link
from isa import Config, Extension
from topi_accel.nn.internal import packed
from topi_accel.schedules.vta._definition import fits, require
from topi_accel.schedules.vta._layouts import Blocked, Planes, Records, blocks_of
from topi_accel.schedules.vta.chains._layouts import SignRecords, Table
from topi_accel.schedules.vta.chains._nodes import Node
from topi_accel.schedules.vta.chains._passes import BlockedRows, copied
from topi_accel.schedules.vta.chains._step import BYTE, WIDE, Source, Value


@dataclass
class NodeStages:
    """The tensors of one node. Its step adds them, and `finish` adds the `result`.

    `loads` has the scope of each copy from DRAM, and the axes of which it always takes all.
    """

    node: Node
    links: Sequence[Link]
    feeds: list[Feed]
    results: Mapping[int, te.Tensor]
    loads: dict[te.Tensor, tuple[str, Sequence[int]]] = field(default_factory=dict)
    reduction: te.Tensor | None = None
    result: te.Tensor = field(init=False)
    passes: BlockedRows = field(init=False)
    images: list[te.Tensor] = field(default_factory=list)
    _records: dict[str, te.Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        workload, block = self.node.step.workload, self.node.step.config.block
        channels = (1, *workload.output.shape)[-1]
        self.passes = BlockedRows(workload, channels, block, self.fed, self._name(""))

    def rows(self) -> BlockedRows:
        return self.passes

    def constant(self, operand: str, layout: Layout, scope: str, whole: bool = False) -> te.Tensor:
        tensor = self.fed(operand, layout)
        return self._loaded(tensor, operand, scope, range(not whole, tensor.ndim))

    def image(
        self, operand: str, change: Callable[[te.Tensor], te.Tensor] = lambda x: x
    ) -> te.Tensor:
        sources = zip(self.node.step.sources, self.node.reads, strict=True)
        source, number = next(each for each in sources if each[0].operand == operand)
        if number is not None and number in self.results:
            return self.results[number]
        tensor = change(self.fed(operand, source.layout))
        scope = vta.Environment.acc_scope if tensor.dtype == "int32" else vta.Environment.inp_scope
        self.images.append(self._loaded(tensor, operand, scope, _whole_axes(source, tensor)))
        return self.images[-1]

    def weights(self, layout: Layout) -> te.Tensor:
        tiles = topi.cast(self.fed("kernel", layout), "int8")
        return self._loaded(tiles, "kernel", vta.Environment.wgt_scope, range(1, tiles.ndim))

    def rounded(
        self, value: te.Expr, records: str, at: Sequence[te.Expr], clamped: bool
    ) -> te.Expr:
        words = self._records[records]
        return te.requantize(
            value, words(*at, 0), words(*at, 1), self.node.step.workload.rounding, clamped
        )

    def sums(self, tensor: te.Tensor) -> te.Tensor:
        self.reduction = renamed(tensor, self._name(tensor.name))
        return self.reduction

    def partial(self, shape: tuple[int, ...], value: Value) -> te.Tensor:
        tensor = te.compute(shape, value, self._name("partial"))
        return self.passes.add(tensor, vta.Environment.acc_scope)

    def finish(self, dtype: str, blocks: int, as_bits: bool = False) -> te.Tensor:
        """The result, with zeros up to so many `blocks`. `as_bits` keeps thresholds at 0 and 1."""
        step, table = self.node.step, None
        workload, qnt = step.workload, vta.Environment.qnt_scope
        kind = SignRecords if workload.output.values.bipolar and not as_bits else Records
        for name in (name for name in workload.positions if name.endswith("records")):
            fed = self.fed(name, kind(workload.input(name), step.config.block))
            self._records[name] = self._loaded(fed, name, qnt, (1, 2))
        if self.node.has_table:
            layout = Table(self.links[self.node.last].workload.input("table"))
            fed = self.fed("table", layout, self.node.last)
            table = self._loaded(fed, "table", vta.Environment.table_scope, (0,))
        front = step.value(self)

        def finished(value: te.Expr, at: Sequence[te.Expr]) -> te.Expr:
            if isinstance(value, ir.Select):
                sides = (finished(side, at) for side in (value.then, value.otherwise))
                return te.if_then_else(value.condition, *sides)
            if "records" in self._records:
                value = self.rounded(value, "records", at, clamped=True)
            return (value if table is None else table[value & table.shape[0] - 1]).astype(dtype)

        def value(
            n: te.Expr, y: te.Expr, x: te.Expr, c: te.Expr, b: te.Expr, j: te.Expr
        ) -> te.Expr:
            own = finished(front(n, y, x, c, b, j), (c, j))
            return te.if_then_else(c < step.blocks, own, 0) if blocks > step.blocks else own

        self.result = te.compute((*step.size, blocks, *step.shape[4:]), value, self._name("result"))
        return self.result

    def fed(self, operand: str, layout: Layout, link: int | None = None) -> te.Tensor:
        workload, operands = self.links[self.node.first if link is None else link]
        source = operands[workload.positions[operand]]
        self.feeds.append(Feed(layout.placeholder(f"{operand}{self.node.first}"), source, layout))
        return self.feeds[-1].tensor

    def _loaded(self, tensor: te.Tensor, name: str, scope: str, whole: Sequence[int]) -> te.Tensor:
        copy = copied(tensor, self._name(f"{name}.{scope}"))
        self.loads[copy] = scope, whole
        return copy

    def _name(self, what: str) -> str:
        """The number in front tells the linker whose instructions they are."""
        return f"{self.node.first}:{what}"


def _whole_axes(source: Source, tensor: te.Tensor) -> list[int]:
    unreached = [axis for axis, reach in enumerate(source.reaches) if reach is None]
    return [*unreached, *(range(3, tensor.ndim) if source.depth else ())]


def stored_layout(output: TensorType, config: Config, wanted: Layout | None) -> Blocked:
    """The first generation's schedules read 16 bits as int32, and then say so."""
    if fits(output.values, BYTE):
        return Blocked(output, config, "int8")
    as_words = Blocked(output, config, "int32")
    if fits(output.values, WIDE) and config.has(Extension.VECTOR) and wanted != as_words:
        return Blocked(output, config, "int16")
    require(config, Extension.WIDE_STORE)
    return as_words


def block_group(layout: Layout) -> int:
    """How many blocks of accumulators a STORE takes at a time."""
    return layout.config.inp_width if isinstance(layout, Planes) else 1


def define(
    nodes: Sequence[Node], links: Sequence[Link], layout: Layout
) -> tuple[list[Feed], list[NodeStages], te.Tensor]:
    """The chain's feeds, the stages of each node, and its output in `layout`."""
    feeds, results = list[Feed](), dict[int, te.Tensor]()
    stages = [NodeStages(node, links, feeds, results) for node in nodes]
    for own in stages[:-1]:
        results[own.node.last] = own.finish(f"int{8 * own.node.width}", own.node.step.blocks)
    group, is_planes = block_group(layout), isinstance(layout, Planes)
    last = stages[-1].finish("int32", blocks_of(nodes[-1].step.blocks, group) * group, is_planes)
    stored = (
        packed.planes_packed(last, layout.tensor.values.bits, "int8")
        if is_planes
        else topi.cast(last, layout.packed.dtype)
    )
    return feeds, stages, renamed(stored, f"{nodes[-1].first}:store")


def renamed(tensor: te.Tensor, name: str) -> te.Tensor:
    return te.Tensor(dataclasses.replace(tensor.op, name=name))
