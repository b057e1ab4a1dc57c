"""Attention as one kernel: for each head, a tile of queries at a time goes through all passes.

The array takes its second operand only from DRAM, in tiles. So the keys and the values first go
there in that form. The values must be transposed too, which a product with the identity does.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

import topi_accel as topi
from accel import te, vta
from accel.errors import UnsupportedError
from accel.strategy import Feed, Implementation, Layout, Space, TensorType, Workload
from accel.target import Target
from isa import Config, Extension, Memory
from topi_accel.schedules import _rows as definitions
from topi_accel.schedules._rows import Term, term
from topi_accel.schedules.cpu import Prepared
from topi_accel.schedules.vta._definition import require
from topi_accel.schedules.vta._layouts import Blocked, Records, blocks_of
from topi_accel.schedules.vta._space import tile_sizes
from topi_accel.schedules.vta.chains._chain import stored_layout
from topi_accel.schedules.vta.chains._passes import BlockedRows, OnChip, at, copied
from topi_accel.schedules.vta.chains._step import NEST_CYCLES

_ENV = vta.Environment
_PASSES = 9  # for each tile of queries


def attention(workload: Workload, target: Target, wanted: Layout | None) -> Implementation:
    for extension in (Extension.VECTOR, Extension.TABLES):
        require(target.config, extension)
    layout = stored_layout(workload.output, target.config, wanted)
    if workload.output.values.bipolar or workload.rounding != "even":
        raise UnsupportedError("its result must be rounded to the nearest integers")
    space = _Attention(workload, target.config, layout.word)
    return Implementation(space.feeds, space.out, layout, space)


class _Attention(Space):
    """Its knob is the number of `queries` in a tile. All sizes below count blocks."""

    def __init__(self, workload: Workload, config: Config, word: str) -> None:
        self._workload, self._config, self.feeds = workload, config, list[Feed]()
        (self._batch, self._tokens, _), block = workload.output.shape, config.block
        self._heads, count = workload.attrs["heads"], workload.input("keys").shape[1]
        sizes = [workload.input(name).shape[2] / self._heads / block for name in ("keys", "values")]
        if any(size % 1 for size in sizes):
            raise UnsupportedError("its heads are not whole blocks")
        (self._depth, self._size), self._keys = map(int, sizes), blocks_of(count, block)
        self.knobs = {"queries": tile_sizes(self._tokens)}
        self._rows = BlockedRows(workload, count, block, self._fed)
        self._trips: list[tuple[te.Tensor, Sequence[OnChip]]] = []
        keys, values = self._tiled("keys"), self._transposed(self._tiled("values"))
        self.out = self._define(keys, values, word)

    def _fed(self, operand: str, layout: Layout | None = None) -> te.Tensor:
        layout = layout or Blocked(self._workload.input(operand), self._config, "int8")
        self.feeds.append(
            Feed(layout.placeholder(operand), self._workload.positions[operand], layout)
        )
        return self.feeds[-1].tensor

    def _tiled(self, operand: str) -> te.Tensor:
        """In DRAM, as (sample, block of channels, block of tokens, token, channel)."""
        data, block = self._fed(operand), self._config.block

        def value(n: te.Expr, c: te.Expr, t: te.Expr, j: te.Expr, k: te.Expr) -> te.Expr:
            token = t * block + j
            return te.if_then_else(
                token < data.shape[2], data[n, 0, token, c, 0, k], te.const(0, "int8")
            )

        rows = te.compute(
            (self._batch, data.shape[3], self._keys, block, block), value, f"{operand}.rows"
        )
        return self._stored(
            topi.cast(rows, "int32"),
            f"{operand}.tiles",
            OnChip(rows, _ENV.inp_scope, _ENV.dma_copy),
        )

    def _transposed(self, tiles: te.Tensor) -> te.Tensor:
        block = self._config.block
        layout = Prepared(
            self._workload.input("numbers"),
            TensorType((block, block), "int8"),
            lambda _: np.eye(block),
        )
        identity, weights = (
            copied(self._fed("numbers", layout), "identity"),
            copied(tiles, "values.weights"),
        )
        k = te.reduce_axis((0, block), "k")

        def value(n: te.Expr, c: te.Expr, t: te.Expr, d: te.Expr, j: te.Expr) -> te.Expr:
            return te.sum(
                identity[d, k].astype("int32") * weights[n, c, t, j, k].astype("int32"), k
            )

        loads = (
            OnChip(identity, _ENV.inp_scope, _ENV.dma_copy),
            OnChip(weights, _ENV.wgt_scope, _ENV.dma_copy),
        )
        return self._stored(
            te.compute(tiles.shape, value, "transpose"), "values.transposed", *loads
        )

    def _stored(self, sums: te.Tensor, name: str, *loads: OnChip) -> te.Tensor:
        tiles = te.compute(sums.shape, lambda *i: sums(*i).astype("int8"), name)
        self._trips.append((tiles, [*loads, OnChip(sums, _ENV.acc_scope)]))
        return tiles

    def _define(self, key_tiles: te.Tensor, value_tiles: te.Tensor, word: str) -> te.Tensor:
        rows, workload, block = self._rows, self._workload, self._config.block
        front, depth, size = (self._batch, self._heads, self._tokens), self._depth, self._size

        def by_head(tiles: te.Tensor, blocks: int, name: str) -> te.Tensor:
            shape = (*front[:2], blocks, *tiles.shape[2:])
            own = te.compute(shape, lambda n, h, c, *rest: tiles(n, h * blocks + c, *rest), name)
            return rows.add(own, _ENV.wgt_scope, _ENV.dma_copy)

        data = self._fed("queries")
        queries = te.compute(
            (*front, depth, 1, block),
            lambda n, h, q, c, b, k: data[n, 0, q, h * depth + c, b, k],
            "queries.rows",
        )
        rows.add(queries, _ENV.inp_scope, _ENV.dma_copy)
        self._key_weights = keys = by_head(key_tiles, depth, "keys.weights")
        c, k = te.reduce_axis((0, depth), "c"), te.reduce_axis((0, block), "k")

        def product(
            n: te.Expr, h: te.Expr, q: te.Expr, t: te.Expr, b: te.Expr, j: te.Expr
        ) -> te.Expr:
            own = queries[n, h, q, c, b, k].astype("int32") - workload.attrs["zero_point"]
            return te.sum(own * keys[n, h, c, t, j, k].astype("int32"), [c, k])

        def weigh(weights: te.Tensor) -> Term:
            self._value_weights = values = by_head(value_tiles, size, "values.columns")
            t, k = te.reduce_axis((0, self._keys), "t"), te.reduce_axis((0, block), "k")

            def total(
                n: te.Expr, h: te.Expr, q: te.Expr, c: te.Expr, b: te.Expr, j: te.Expr
            ) -> te.Expr:
                own = weights[n, h, q, t, b, k].astype("int32") - definitions.WEIGHT_ZERO
                return te.sum(own * values[n, h, c, t, j, k].astype("int32"), [t, k])

            return rows.sums((*front, size, 1, block), total)

        products, first = rows.sums((*front, self._keys, 1, block), product), len(rows.stages)
        [self._products] = products.operands
        if "mask" in workload.positions:
            fed = self._fed("mask", Blocked(workload.input("mask"), self._config, "int16"))
            mask = definitions.mask_in_sums(rows, rows.loaded(fed, "mask", _ENV.inp_scope))
            products = term(lambda s, m: s + m, self._products, mask)
        self._of_mask = rows.stages[first:]
        self._scores = definitions.attention_scores(rows, products)
        value = definitions.attention(rows, self._scores, weigh)

        words = None
        if "records" in workload.positions:
            fed = self._fed("records", Records(workload.input("records"), block))
            by_block = te.compute(
                (self._heads, size, block, 2),
                lambda h, c, *rest: fed(h * size + c, *rest),
                "records.words",
            )
            self._words = words = by_block

        def finished(*index: te.Expr) -> te.Expr:
            own, place = at(value, *index), (index[1], index[3], index[5])
            return own if words is None else te.requantize(own, words(*place, 0), words(*place, 1))

        self._last = [OnChip(words, _ENV.qnt_scope, _ENV.dma_copy)] if words is not None else []
        result = te.compute((*front, size, 1, block), finished, "result")
        self._last.append(OnChip(result, _ENV.acc_scope))
        return te.compute(
            (self._batch, 1, self._tokens, self._heads * size, 1, block),
            lambda n, _, q, c, b, j: result[n, c // size, q, c % size, b, j].astype(word),
            "store",
        )

    @property
    def _is_resident(self) -> bool:
        """Whether a head's keys and values stay in WGT for all of its queries."""
        return self._keys * (self._depth + self._size) <= self._config.depth(Memory.WGT)

    def _score_tile(self, queries: int) -> tuple[int, int]:
        """The queries and the blocks of keys whose scores one instruction gives."""
        room, keys = self._config.depth(Memory.ACC) // 2, self._keys
        if not self._is_resident:
            keys = min(keys, max(self._config.depth(Memory.WGT) // 2 // self._depth, 1))
        if "mask" not in self._workload.positions:
            return queries, keys
        room = min(room, self._config.depth(Memory.INP) // 4)
        keys = min(keys, room)
        is_shared = self._workload.input("mask").shape[2] == 1
        return queries if is_shared else min(queries, room // keys), keys

    def _cycles(self, queries: int) -> float:
        config, (rows, keys) = self._config, self._score_tile(queries)
        needed = {
            Memory.ACT: queries * (3 * self._keys + 4) + 2 * rows * keys * bool(self._of_mask) + 8,
            Memory.ACC: queries * (3 * self._size + 2),
            Memory.INP: 2 * queries * self._depth + 2 * config.block,
            Memory.WGT: max(self._keys, self._depth),
            Memory.QNT: self._size + 4,
        }
        if any(count > config.depth(memory) for memory, count in needed.items()):
            return math.inf
        tiles, weights = blocks_of(self._tokens, queries), self._keys * (self._depth + self._size)
        passes = (3 * self._keys + 2 * self._size + 2) * config.row_cycles
        extra = blocks_of(queries, rows) * blocks_of(self._keys, keys) * (3 if self._of_mask else 1)
        compute = self._tokens * (weights + passes) + tiles * (_PASSES + extra) * NEST_CYCLES
        tile_cycles = config.block**2 / config.bus_bytes
        loads = weights * tile_cycles * (1 if self._is_resident else tiles)
        trips = self._keys * (self._depth + 2 * self._size) * tile_cycles
        return self._batch * self._heads * (max(compute, loads) + trips)

    def cost(self, choice: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.asarray(np.vectorize(lambda n: self._cycles(int(n)), [float])(choice["queries"]))

    def schedule(self, choice: Mapping[str, int]) -> te.Schedule:
        s, rows, config = te.create_schedule(self.out.op), self._rows, self._config
        ordered = []
        room = min(config.depth(Memory.ACC), config.depth(Memory.INP)) // 4 // config.block
        room = max(min(room, config.depth(Memory.WGT) // 2), 1)
        for tiles, stages in self._trips:
            stage, (n, c, t, *_) = s[tiles], tiles.op.axis
            (blocks, few), (tokens, some) = (
                stage.split(c, max(room // self._keys, 1)),
                stage.split(t, room),
            )
            stage.reorder(n, blocks, tokens, few, some)
            stage.pragma(few, _ENV.dma_copy)
            rows.attach(s, stages, stage, tokens)
            ordered += [*(each.assign(s) for each in stages), stage]

        out, (n, _, q, c, *_) = s[self.out], self.out.op.axis
        (tile, query), (head, block) = out.split(q, choice["queries"]), out.split(c, self._size)
        out.reorder(n, head, tile, query, block)
        out.pragma(query, _ENV.dma_copy)
        rows.attach(s, rows.stages, out, tile)
        for each in self._last:
            s[each.tensor].compute_at(out, tile)
        self._place_operands(s, head, choice["queries"])
        ordered += [each.assign(s) for each in (*rows.stages, *self._last)]
        s.stages[:] = [*(stage for stage in s.stages if not stage.op.body), *ordered, out]
        return s

    def _place_operands(self, s: te.Schedule, head: te.IterVar, queries: int) -> None:
        scores, (n, h, q, t, *_) = s[self._scores], self._scores.op.axis
        rows, keys = self._score_tile(queries)
        (some_queries, query), (some_keys, key) = scores.split(q, rows), scores.split(t, keys)
        scores.reorder(n, h, some_keys, some_queries, query, key)
        s[self._products].compute_at(scores, key)
        self._rows.attach(s, self._of_mask, scores, some_queries)
        if self._is_resident:
            for weights in (self._key_weights, self._value_weights):
                s[weights].compute_at(s[self.out], head)
            return
        s[self._key_weights].compute_at(scores, some_keys)
        weighted = next(each for each in s.stages if each.op.name == "weighted")
        n, h, q, c, *_ = weighted.op.axis
        weighted.reorder(n, h, c, q)
        s[self._value_weights].compute_at(weighted, c)
        s[weighted.op.input_tensors[0]].compute_at(weighted, q)
