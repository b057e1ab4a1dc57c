"""Cutting a chain into stripes and tiles: what fits the buffers, and about how long it takes.

A *stripe* is a box of the last node's result, with all of its channels. For each, every node
computes the part of its own result that is needed, tile by tile, and leaves it in ACT.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from accel.backends.vta import packed
from isa import Config, Memory
from topi_accel.schedules.vta._layouts import blocks_of
from topi_accel.schedules.vta._space import tile_sizes
from topi_accel.schedules.vta._transfers import INSTRUCTION_CYCLES
from topi_accel.schedules.vta.chains._nodes import Node
from topi_accel.schedules.vta.chains._step import NEST_CYCLES, Reach, Source, Step

# Shares of the buffers. A tile takes little, so that the loads of many can run ahead.
_WEIGHT_TILES, _RECORD_TILES, _ACCUMULATOR_TILES = 8, 4, 2
_RESIDENT_SHARE = 0.85  # Up to this share of a buffer, constants stay from stripe to stripe.
_TRAFFIC_WEIGHT = 0.08  # Transfers never hide perfectly.
_STRIPES_TRIED = 4

Size = tuple[int, ...]


class Span(NamedTuple):
    """Along one axis, stripe i needs `extent` positions from `i × pace + start` on."""

    pace: float
    start: int
    extent: int


Region = tuple[Span | None, ...]  # None stands for a whole axis


class Tile(NamedTuple):
    """A node's tile, and the cycles that each module takes for all of them in one stripe."""

    size: Size  # samples, rows, columns, blocks
    compute: float
    loads: float
    stores: float
    inputs: int  # the most elements of INP in use


class Striping(NamedTuple):
    """A chain's plan, with an entry for each node."""

    stripe: Size
    regions: list[Region]
    tiles: list[Tile]
    cycles: float


class Planner:
    """It remembers each node's tiles, which many chains and stripes have in common."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._tile = functools.cache(self._best_tile)
        self._depth = functools.cache(config.depth)
        self._latency = config.read_latency + INSTRUCTION_CYCLES

    def best(self, nodes: Sequence[Node], group: int = 1) -> Striping | None:
        """Of the largest few stripes that fit. The last node's tiles have `group` × n blocks."""
        found: list[Striping] = []
        for samples, columns in _cuts(nodes[-1].step.size):
            plans = (
                self.plan(nodes, (samples, rows, columns), group)
                for rows in tile_sizes(nodes[-1].step.size[1])
            )
            before = len(found)
            found += itertools.islice(filter(None, plans), _STRIPES_TRIED)
            if before and (len(found) == before or _cheapest(found) in found[:before]):
                break
        return _cheapest(found) if found else None

    def plan(self, nodes: Sequence[Node], stripe: Size, group: int = 1) -> Striping | None:
        """None if it does not fit."""
        config, size = self._config, nodes[-1].step.size
        counts = list(map(blocks_of, size, stripe))
        regions, count = _regions(nodes, stripe), math.prod(counts)
        if not self._fits_act(nodes, regions):
            return None
        made, tiles = {node.last for node in nodes}, []
        compute = loads = constants = 0.0
        for node, region in zip(nodes, regions, strict=True):
            extents = _extents(region, node.step.size)
            is_cut = tuple(span is not None for span in region)
            loaded = tuple(number not in made for number in node.reads)
            tile = self._tile(node, extents, is_cut, loaded, group if node is nodes[-1] else 0)
            if not tile:
                return None
            share = count * math.prod(map(_inside, region, node.step.size, counts))
            compute, loads = compute + share * tile.compute, loads + share * tile.loads
            if 2 * tile.inputs > self._depth(Memory.INP):  # The next load must wait for its place.
                compute += (share - 1) * tile.loads * (2 - self._depth(Memory.INP) / tile.inputs)
            tiles.append(tile)
        for memory, uses in self._constants(nodes, tiles).items():
            stays = sum(elements for elements, _ in uses) <= _RESIDENT_SHARE * self._depth(memory)
            constants += sum(cycles for _, cycles in uses) * (1 if stays else count)
        stores = count * tiles[-1].stores
        first = tiles[0].loads / (
            1 if nodes[0].step.sources[0].depth else nodes[0].step.blocks / tiles[0].size[3]
        )
        last = math.prod(tiles[-1].size) * config.block / config.bus_bytes + 2 * self._latency
        busiest = max(compute, loads + constants, stores)
        cycles = busiest + _TRAFFIC_WEIGHT * (compute + loads + constants + stores - busiest)
        return Striping(stripe, regions, tiles, cycles + first + last)

    def _constants(
        self, nodes: Sequence[Node], tiles: Sequence[Tile]
    ) -> dict[Memory, list[tuple[int, float]]]:
        """For each buffer, the elements that each node takes, and the cycles of loading them."""
        uses: dict[Memory, list[tuple[int, float]]] = {Memory.WGT: [], Memory.QNT: []}
        bus, record = self._config.bus_bytes, self._config.element_bytes(Memory.QNT)
        for node, tile in zip(nodes, tiles, strict=True):
            blocks, waits = node.step.blocks, node.step.blocks / tile.size[3] * self._latency
            if elements := node.weights[0] * blocks:
                uses[Memory.WGT].append((elements, node.weights[1] * blocks / bus + waits))
            elements = node.records * blocks
            uses[Memory.QNT].append((elements, elements * record / bus + waits * node.records))
        return uses

    def _fits_act(self, nodes: Sequence[Node], regions: Sequence[Region]) -> bool:
        pixels = [math.prod(_extents(r, n.step.size)) for n, r in zip(nodes, regions, strict=True)]
        sizes: dict[float, int] = {
            node.last: count * node.step.blocks * node.width
            for node, count in zip(nodes[:-1], pixels, strict=False)
        }
        # A prologue's tensors are in use from just before the node's result until that is written.
        prologues = {
            n.last: n.step.prologue.elements * p for n, p in zip(nodes, pixels, strict=True)
        }
        sizes |= {last - 0.5: size for last, size in prologues.items() if size}
        depth = self._depth(Memory.ACT)
        if sum(sizes.values()) + len(sizes) <= depth or max(sizes.values()) > depth:
            return max(sizes.values(), default=0) <= depth
        ends: dict[float, int] = {last - 0.5: last for last in prologues}
        ends |= {n: node.last for node in nodes for n in node.reads if n is not None}
        rivals = {a: [b for b in sizes if a != b and a <= ends[b] and b <= ends[a]] for a in sizes}
        return packed(sizes, rivals)[1] <= depth

    def _best_tile(
        self, node: Node, extents: Size, is_cut: Sequence[bool], loaded: Sequence[bool], group: int
    ) -> Tile | None:
        """`group` is 0 unless the result goes to DRAM, and so through the accumulators."""
        step, rows_each = node.step, node.step.partial_rows + bool(group)
        sources = list(itertools.compress(step.sources, loaded))
        pixels = [math.prod(_needed(source, extents)) for source in sources]
        free = self._depth(Memory.ACC) - step.prologue.accumulators * math.prod(extents)
        if 2 * free < self._depth(Memory.ACC):
            return None
        found, before = [], self._prologue_cycles(step, math.prod(extents))
        for blocks in self._block_counts(node, max(group, 1)):
            sizes = [
                n * (source.depth or blocks) * source.width
                for source, n in zip(sources, pixels, strict=True)
            ]
            inputs = sum(sizes) if step.seams == step.blocks else max(sizes, default=0)
            inputs += step.operands * blocks
            if inputs > self._depth(Memory.INP):
                continue
            tiles = blocks_of(step.blocks, blocks)
            loads = sum(
                self._load_cycles(source, n, blocks, extents)
                for source, n in zip(sources, pixels, strict=True)
            )
            loads += tiles * self._operand_cycles(step.operands * blocks)
            room = math.prod(extents)
            if rows_each:  # A single row of a large layer may take more than its share.
                room = free // (rows_each * blocks)
                room = room // _ACCUMULATOR_TILES or min(room, int(blocks == 1 < step.partial_rows))
            for box in _boxes(extents, is_cut, room):
                counts = list(map(blocks_of, extents, box))
                average = [extent / count for extent, count in zip(extents, counts, strict=True)]
                count = math.prod(counts) * tiles
                compute = before + count * step.cycles(average, min(blocks, step.blocks))
                stores = count * self._store_cycles(node, average, blocks) if group else 0
                found.append(Tile((*box, blocks), compute, loads, stores, inputs))
            if found and not rows_each and not sources:
                break
        return min(found, key=self._effort, default=None)

    def _prologue_cycles(self, step: Step, pixels: int) -> float:
        whole, singles, _, _ = step.prologue
        steps = pixels * (whole * step.blocks + singles) * self._config.row_cycles
        return steps + (whole + singles) * NEST_CYCLES

    def _operand_cycles(self, elements: int) -> float:
        return elements and elements * self._config.block / self._config.bus_bytes + self._latency

    def _effort(self, tile: Tile) -> float:
        parts = tile.compute, tile.loads, tile.stores
        is_crowded = 2 * tile.inputs > self._depth(Memory.INP)
        return max(parts) + _TRAFFIC_WEIGHT * sum(parts) + tile.loads * is_crowded

    def _block_counts(self, node: Node, group: int) -> list[int]:
        """The numbers of blocks that a tile can have, largest first. Each leaves no ragged tile."""
        seams = (
            blocks_of(node.step.seams, group)
            if node.step.seams == node.step.blocks
            else node.step.seams // group * (node.step.seams % group == 0)
        )
        limits = [
            (node.weights[0], Memory.WGT, _WEIGHT_TILES),
            (node.records, Memory.QNT, _RECORD_TILES),
        ]
        counts = []
        for count in (n * group for n in range(seams, 0, -1) if seams % n == 0):
            real = min(count, node.step.blocks)
            if all(
                each * real * (1 if count == group else tiles) <= self._depth(memory)
                for each, memory, tiles in limits
            ):
                counts.append(count)
        return counts

    def _load_cycles(self, source: Source, pixels: int, blocks: int, extents: Size) -> float:
        """For all tiles of a stripe. What every tile needs stays on chip."""
        config, (samples, rows, columns) = self._config, _needed(source, extents)
        layout = source.layout.packed
        depth = source.depth or layout.shape[3]
        element = config.block * layout.values.bits / 8
        times = 1 if source.depth else max(depth / blocks, 1)
        beats = max(element * depth / times / config.bus_bytes, 1)
        if times > 1:
            beats = max(beats, config.read_latency / config.reads_in_flight)
        pieces = samples * (rows if times > 1 and columns < source.size[2] else 1)
        return times * (pixels * beats + pieces * self._latency)

    def _store_cycles(self, node: Node, box: Sequence[float], blocks: int) -> float:
        config, (samples, rows, columns) = self._config, box
        is_split = blocks < node.step.blocks and columns < node.step.size[2]
        beats = (
            samples * rows * columns * blocks * max(node.width * config.block / config.bus_bytes, 1)
        )
        return beats + samples * (rows if is_split else 1) * (
            INSTRUCTION_CYCLES + config.write_latency
        )


def _cheapest(plans: Sequence[Striping]) -> Striping:
    return min(plans, key=lambda plan: plan.cycles)


def _cuts(size: Size) -> Iterator[tuple[int, int]]:
    """Samples and columns of a stripe, by halves. Columns are cut only within one sample."""
    samples, _, columns = size
    yield samples, columns
    if size[1:] == (1, 1):  # The rows of a matrix, of which each stripe needs all the weights.
        yield from ((count, 1) for count in tile_sizes(samples)[1:])
        return
    while samples > 1:
        yield (samples := blocks_of(samples, 2)), columns
    while columns > 1:
        yield 1, (columns := blocks_of(columns, 2))


def stripe_sizes(size: Size) -> list[Size]:
    """The values that a search may give a stripe along each axis."""
    samples, columns = (tuple(dict.fromkeys(own)) for own in zip(*_cuts(size), strict=True))
    return [samples, tile_sizes(size[1]), columns]


def _regions(nodes: Sequence[Node], stripe: Size) -> list[Region]:
    """What each node computes for a stripe: all that its readers need."""
    by_link = {node.last: node for node in nodes}
    whole = nodes[-1].step.size
    found: dict[int, Region] = {
        nodes[-1].last: tuple(
            Span(n, 0, n) if n < size else None for n, size in zip(stripe, whole, strict=True)
        )
    }
    for node in reversed(nodes):
        for source, number in zip(node.step.sources, node.reads, strict=True):
            if number in by_link:
                own = tuple(map(_read, found[node.last], source.reaches))
                found[number] = tuple(map(_hull, own, found.get(number, own), source.size))
    return [found[node.last] for node in nodes]


def _read(span: Span | None, reach: Reach | None) -> Span | None:
    if span is None or reach is None:
        return None
    start = int(span.start * reach.stride) + reach.start
    return Span(span.pace * reach.stride, start, reach.inputs(span.extent))


def _hull(first: Span | None, second: Span | None, size: int) -> Span | None:
    if not (first and second and first.pace == second.pace):
        return None
    start = min(first.start, second.start)
    extent = max(first.start + first.extent, second.start + second.extent) - start
    return Span(first.pace, start, extent) if extent < size else None


def _extents(region: Region, size: Size) -> Size:
    return tuple(span.extent if span else whole for span, whole in zip(region, size, strict=True))


def _needed(source: Source, extents: Size) -> Size:
    """How much of a source so many outputs read."""
    return tuple(
        min(reach.inputs(extent), size) if reach else size
        for extent, reach, size in zip(extents, source.reaches, source.size, strict=True)
    )


def _inside(span: Span | None, size: int, count: int) -> float:
    """The share of a span that lies in the image, on average over `count` stripes."""
    if span is None:
        return 1
    beyond = max(-span.start, 0) + max(span.pace * (count - 1) + span.start + span.extent - size, 0)
    return max(1 - beyond / (count * span.extent), 1 / count)


def _boxes(extents: Size, is_cut: Sequence[bool], room: int) -> Iterator[Size]:
    """A few large boxes of at most `room` pixels. They divide the axes that stripes cut."""
    if math.prod(extents) <= room:
        yield extents
        return
    samples, rows, columns = map(_parts, extents, is_cut)
    if (image := extents[1] * extents[2]) <= room:
        yield next(n for n in samples if n * image <= room), *extents[1:]
        return
    for across in [n for n in columns if n <= room][:_STRIPES_TRIED]:
        yield 1, next(n for n in rows if n * across <= room), across


@functools.cache
def _parts(extent: int, must_divide: bool) -> Size:
    return tuple(n for n in tile_sizes(extent) if not (must_divide and extent % n))
