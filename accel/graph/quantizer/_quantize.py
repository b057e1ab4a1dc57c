"""The steps of quantising a model, from its samples to its new nodes."""

import fnmatch
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import onnx

from accel.errors import ModelError
from accel.graph._accuracy import Settings
from accel.graph._importing import Problems
from accel.graph.onnx import STANDARD_DOMAINS, OnnxModel
from accel.graph.passes import MASKED
from accel.graph.quantizer import _grids as grids
from accel.graph.quantizer._grids import Grid
from accel.graph.quantizer._nodes import attributes
from accel.graph.quantizer._observe import Feed, Observed, observe
from accel.graph.quantizer._prepare import NEWER_TYPES_OPSET, PER_CHANNEL_OPSET, prepared
from accel.graph.quantizer._products import STRENGTHS, Precision, Weighted, error_with, smoothing
from accel.graph.quantizer._sites import Site, Sites
from accel.graph.quantizer._writer import Operand, write
from accel.strategy import TensorType

_PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul", "MatMulNBits")
_COARSE_STEP = 0.5
_WORTH_WIDENING = 0.12  # the error of a product

Reader = tuple[onnx.NodeProto, int]  # with the place of its input


def quantized(
    model: onnx.ModelProto, feeds: Sequence[Feed], settings: Settings
) -> tuple[onnx.ModelProto, dict[str, float]]:
    """The new model, and the error that each layer's own roundings make."""
    is_newer = settings.has_wide or settings.weight_bits < 8 or settings.group_size
    model = prepared(model, NEWER_TYPES_OPSET if is_newer else PER_CHANNEL_OPSET)
    types = {name: TensorType(x.shape, x.dtype.name) for name, x in feeds[0].items()}
    masks = [name for name in types if _is_mask(np.stack([feed[name] for feed in feeds]))]
    sites = Sites(
        OnnxModel(model).tensors(types, Problems()),
        [each.name for each in model.graph.output],
        masks,
        _matching(model, settings.keep_float),
        settings.has_wide,
    )
    choices = _Choices(model, sites, feeds, settings)
    write(model, choices.tensors, choices.operands)
    return model, choices.errors


def _is_mask(samples: np.ndarray) -> bool:
    """Whether an input holds only zeros and numbers that hide."""
    hides = samples <= MASKED
    return samples.dtype.kind == "f" and bool(hides.any() and (hides | (samples == 0)).all())


def _matching(model: onnx.ModelProto, patterns: Sequence[str]) -> set[str]:
    found: set[str] = set()
    for pattern in patterns:
        own = {
            node.name
            for node in model.graph.node
            if pattern in (node.name, node.op_type) or fnmatch.fnmatchcase(node.name, pattern)
        }
        if not own:
            raise ModelError(f"no node has the name or the operator {pattern!r}")
        found |= own
    return found


class _Choices:
    """The grid of each site, and of each operand of a product."""

    def __init__(
        self, model: onnx.ModelProto, sites: Sites, feeds: Sequence[Feed], settings: Settings
    ) -> None:
        self._sites, self._settings = sites, settings
        self._precision = Precision(settings.weight_bits, settings.group_size)
        self._strengths = STRENGTHS if settings.smoothing is None else [settings.smoothing]
        self._makers = {name: node for node in model.graph.node for name in node.output}
        self.tensors: dict[str, Grid] = {}
        self.operands: dict[tuple[str, int], Operand] = {}
        self.errors: dict[str, float] = defaultdict(float)

        readers: dict[str, list[Reader]] = defaultdict(list)
        for node in model.graph.node:
            if node.op_type in _PRODUCTS and sites.multiplies(node.name):
                for position, name in enumerate(
                    node.input[: 1 + (node.domain in STANDARD_DOMAINS)]
                ):
                    readers[name] += [(node, position)] if sites.varies(name) else []
        readers = {name: own for name, own in readers.items() if own}
        roots = {site: self._roots(site) for site in sites.all}
        weighted = [name for name, own in readers.items() if any(map(self._weighted, own))]
        self._seen = observe(model, [*(n for own in roots.values() for n in own), *weighted], feeds)
        for name in (name for name in weighted if sites.before_gate(name)):
            if self._needs_smoothing(name, readers[name]) or self._is_coarse(
                sites.before_gate(name)
            ):
                sites.widen(name)
        self._grids = {site: self._of_site(site, roots[site]) for site in sites.all}
        for name in weighted:
            self._choose_operands(name, readers[name])

    def _roots(self, site: Site) -> list[str]:
        """Those of its tensors that are not just rearranged from another of them."""
        makers = ((name, self._makers.get(name)) for name in site.names)
        return [
            name
            for name, node in makers
            if not (
                node and node.op_type != "Concat" and node.input[:1] and node.input[0] in site.names
            )
        ]

    def _narrow(self, seen: Observed) -> Grid:
        return grids.narrow(*grids.METHODS[self._settings.method](seen))

    def _of_site(self, site: Site, names: Sequence[str]) -> Grid:
        seen, range_of = [self._seen[name] for name in names], grids.METHODS[self._settings.method]
        lows, highs = zip(*map(range_of, seen), strict=True)
        ends = min(lows), max(highs)
        if site.activation:
            ends = grids.without_flat_ends(ends, site.activation)
        grid = grids.wide(seen) if site.bits > 8 else grids.narrow(*ends, site.symmetric)
        if site.parts and site.bits == 8 and len(seen) == 1:
            grid = grid._replace(scale=np.full(len(seen[0].low), grid.scale))
            for part in site.parts:
                own = Observed(*(each[..., part] for each in seen[0]))
                grid.scale[part] = grids.narrow(*range_of(own), symmetric=True).scale
        for name, own in zip(names, seen, strict=True):
            self.tensors[name] = grid
            rows = own.rows.clip(*ends) if site.activation else own.rows
            maker = self._makers[name].name if name in self._makers else name
            self.errors[maker] = max(
                self.errors[maker], grids.relative_error(grid.nearest(rows), rows)
            )
        return grid

    def _weighted(self, reader: Reader) -> Weighted | None:
        """With no weights if those have been quantised already."""
        node, position = reader
        if node.op_type == "MatMulNBits" or not self._sites.varies(node.input[1 - position]):
            weights = self._sites.constant(node.input[1 - position])
            return Weighted.of(node, 1 - position, np.zeros(0) if weights is None else weights)
        return None

    def _is_coarse(self, site: Site | None) -> bool:
        """Whether 8 bits in front of its activation would step over the bend in that."""
        if not (site and site.activation):
            return False
        seen = self._seen[self._roots(site)[0]]
        ends = grids.without_flat_ends(grids.METHODS[self._settings.method](seen), site.activation)
        return bool(grids.narrow(*ends).scale > _COARSE_STEP)

    def _needs_smoothing(self, name: str, readers: Sequence[Reader]) -> bool:
        """Behind an activation, that takes 16 bits and more passes, so it must gain much."""
        products, seen = list(filter(None, map(self._weighted, readers))), self._seen[name]
        if not all(each.takes_rows for each in products) or not any(self._strengths):
            return False
        plain = error_with(np.ones_like(seen.low), seen, products, self._narrow)
        if plain < _WORTH_WIDENING:
            return False
        factors = smoothing(seen, products, self._narrow, self._strengths)
        return error_with(factors, seen, products, self._narrow) < plain / 2

    def _choose_operands(self, name: str, readers: Sequence[Reader]) -> None:
        products = list(filter(None, map(self._weighted, readers)))
        seen, site, factors = self._seen[name], self._sites.behind(name), None
        if self._sites.can_smooth(name) and all(each.takes_rows for each in products):
            factors = smoothing(seen, products, self._narrow, self._strengths)
            seen, products = seen.times(factors), [each.over(factors) for each in products]
            factors = factors if np.any(factors != 1) else None
        is_shared = site and site.bits == 8 and factors is None and not site.parts
        grid = self._grids[site] if site and is_shared else self._narrow(seen)
        data = Operand(grid, factors)
        for product in products:
            key = product.node.output[0]
            if not (is_shared and name in self.tensors):
                self.operands[key, 1 - product.position] = data
            if product.weights.size:
                own = product.grid(self._precision)
                self.operands[key, product.position] = Operand(own, values=product.weights)
                self._choose_bias(product.node, grid, own)
                error = product.error(seen, grid, self._precision)
                self.errors[product.node.name] = max(self.errors[product.node.name], error)

    def _choose_bias(self, node: onnx.NodeProto, data: Grid, weights: Grid) -> None:
        """In steps of the sums, as other runtimes expect it, if it fits 32 bits that way."""
        bias = self._sites.constant(node.input[2]) if len(node.input) > 2 else None
        grid, attrs = Grid(32, data.scale * weights.scale, axis=0), attributes(node)
        is_plain = attrs.get("alpha", 1) == attrs.get("beta", 1) == 1 and not weights.block
        if bias is None or bias.shape != grid.scale.shape or not is_plain:
            return
        if np.all(np.abs(bias) < grid.scale * 2.0**30):
            self.operands[node.output[0], 2] = Operand(grid, values=bias)
