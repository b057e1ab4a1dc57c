"""Which of a model's tensors are rounded, and to how many bits.

It goes by the recognised graph, so it sees a norm or an attention however that is spelt.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from accel.graph import ir
from accel.graph.ir import Graph, Value
from accel.graph.passes import MASKED, attention_of, recognized

_CURVES = ("sigmoid", "tanh", *ir.ACTIVATIONS)
_PRODUCTS = ir.Conv | ir.ConvTranspose | ir.MatMul


@dataclass(eq=False)
class Site:
    """Tensors that are rounded to one grid.

    If only an `activation` reads them, that may ignore part of their range. If they hold queries,
    keys and values side by side, `parts` has the channels of each.
    """

    names: list[str]
    bits: int
    symmetric: bool = False
    activation: ir.Unary | None = None
    parts: list[np.ndarray] = field(default_factory=list)


class Sites:
    """`tensors` are those of an ONNX model, by name, and `ends` names its outputs.

    Unless the hardware `has_wide` tensors, those that need them stay floats. So do the inputs
    that are `masks`, and the nodes that are `left`.
    """

    def __init__(
        self,
        tensors: Mapping[str, Value],
        ends: Collection[str],
        masks: Collection[str],
        left: Collection[str],
        has_wide: bool,
    ) -> None:
        self._tensors = recognized(Graph({}, tensors)).outputs
        self._graph = Graph({}, {name: self._tensors[name] for name in ends})
        self._names: dict[Value, list[str]] = defaultdict(list)
        for name, value in self._tensors.items():
            self._names[_arranged_from(value)].append(name)
        self._left, self._has_wide = set(left), has_wide
        self._masks = self._find_masks({self._tensors[name] for name in masks})
        self._attentions = {v: a for v in self._graph.values if (a := attention_of(v))}
        for value, each in self._attentions.items():  # It is one kernel, or none.
            own = {value.name, each.softmax.name, each.scores.name}
            self._left |= own if own & self._left else set()
        self._scores = {each.scores for each in self._attentions.values()}
        self._layers = self._find_layers()
        self._streams = self._find_streams()
        self._sites: dict[Value, Site] = {}
        for value in self._graph.values:
            self._visit(value)
        for value in self._graph.outputs.values():
            self._hand_over(value)

    @property
    def all(self) -> list[Site]:
        return list(dict.fromkeys(self._sites.values()))

    def multiplies(self, node: str) -> bool:
        """Whether the node of that name is a product of integers, but not an attention's scores."""
        return any(
            v.name == node for v in self._layers - self._scores if isinstance(v.op, _PRODUCTS)
        )

    def varies(self, tensor: str) -> bool:
        return not self._tensors[tensor].is_constant

    def constant(self, tensor: str) -> np.ndarray | None:
        """Real weights, unless they have been quantised already."""
        value = self._tensors.get(tensor)
        is_real = value and isinstance(value.op, ir.Constant) and value.dtype == "float32"
        return ir.array_of(value) if value and is_real else None

    def behind(self, tensor: str) -> Site | None:
        """The site on whose grid a tensor lies."""
        return self._sites.get(self._origin(self._tensors[tensor]))

    def before_gate(self, tensor: str) -> Site | None:
        """The site that a tensor's gated activation reads, if that could have 16 bits."""
        origin = self._origin(self._tensors[tensor])
        is_gated = isinstance(origin.op, ir.Unary) and origin.op.function in ir.GATED
        is_gated &= self._graph.readers.get(origin) == 1
        site = self._sites.get(self._origin(origin.op.operands[0])) if is_gated else None
        return site if site and self._has_wide and (site.activation or site.bits > 8) else None

    def widen(self, tensor: str) -> None:
        """Give that site 16 bits, and leave the tensor to its readers to smooth and to round."""
        site, origin = self.before_gate(tensor), self._origin(self._tensors[tensor])
        assert site
        site.bits, site.activation = 16, None
        self._streams.add(origin)
        self._sites.pop(origin, None)

    def can_smooth(self, tensor: str) -> bool:
        """Whether a factor for each of its channels costs nothing, and loses no precision."""
        return _is_norm((source := _source(self._tensors[tensor])).op) or source in self._streams

    def _find_masks(self, found: set[Value]) -> set[Value]:
        """What holds the huge negative numbers that hide values from a softmax or a maximum."""
        factors = {
            x for v in self._graph.values if isinstance(v.op, _PRODUCTS) for x in v.op.operands
        }
        data = set(ir.in_order(factors, lambda value: not _is_pointwise(value)))
        for value in self._graph.values:
            if _is_pointwise(value):
                numbers = (x for x in value.op.operands if x.is_constant and x.type.is_float)
                is_huge = not isinstance(value.op, ir.Gather) and any(
                    _is_huge(x, either_sign=value not in data) for x in numbers
                )
                is_spread = found.intersection(value.op.operands) and not _is_curve(value.op)
                found |= {value} if is_huge or is_spread else set()
        return found

    def _find_layers(self) -> set[Value]:
        """The operators that are to work on integers. What only prepares an input is not one."""
        values = [v for v in self._graph.values if v.dtype == "float32" and not v.is_constant]
        within = {each.softmax for each in self._attentions.values()}
        layers, later = set[Value](), set[Value]()
        is_late = not any(isinstance(value.op, _PRODUCTS) for value in values)
        for value in values:
            op, operands = value.op, set(value.op.operands)
            if isinstance(op, _PRODUCTS):
                is_layer = True
            elif _is_norm(op) or isinstance(op, ir.Softmax):
                is_layer = self._has_wide and value not in within and _along_rows(op)
            elif isinstance(op, ir.Binary) and op.function == "multiply":
                is_layer = not any(x.is_constant for x in operands) and (
                    is_late or later >= operands
                )
            else:
                is_layer = _is_vector_work(value) and (is_late or not later.isdisjoint(operands))
            if (
                is_layer
                and value.name not in self._left
                and self._masks.isdisjoint({value, *operands})
            ):
                layers.add(value)
            later |= {value} if value in layers or not later.isdisjoint(operands) else set()
        # Between the products of an attention, nothing is rounded.
        for each in self._attentions.values():
            before = {each.scores, *(term.values for term in each.terms)}
            layers -= set(ir.in_order([each.softmax], lambda v, known=before: v in known))  # type: ignore[misc]
        return layers

    def _find_streams(self) -> set[Value]:
        """The residual streams: all that is summed with what a norm reads. Outliers live there."""
        beside: dict[Value, set[Value]] = defaultdict(set)
        for value in (value for value in self._graph.values if _is_join(value)):
            for source in map(_source, value.op.operands):
                beside[value].add(source)
                beside[source].add(value)
        norms = (value.op for value in self._graph.values if _is_norm(value.op))
        waiting = list(found := {_source(op.operands[0]) for op in norms})
        while waiting:
            waiting += (new := beside[waiting.pop()] - found)
            found |= new
        return found

    def _visit(self, value: Value) -> None:
        op = value.op
        if value in self._layers and isinstance(op, _PRODUCTS):
            return self._visit_product(value)
        if value not in self._layers:
            is_passive = _passed_on(value) or value in self._masks or value.name in self._left
            for operand in () if is_passive or value in self._streams else op.operands:
                self._hand_over(operand)
            return None
        is_wide = isinstance(op, ir.AlongAxes) and not isinstance(op, ir.Reduce)
        is_wide |= _is_join(value) and value in self._streams
        sites = [self._need(operand, is_wide) for operand in op.operands]
        if isinstance(op, ir.Unary) and sites[0] and self._is_only_read_by(value):
            sites[0].activation = op
        if isinstance(op, ir.Concat) and op.axis != (1 if value.rank == 4 else value.rank - 1):
            self._share(list(filter(None, [*sites, self._need(value, is_wide)])))
        return None

    def _visit_product(self, value: Value) -> None:
        attention = self._attentions.get(value)
        is_inner = attention or value in self._scores
        for operand in (x for x in value.op.operands if is_inner or not x.is_constant):
            if attention and operand is not attention.values:
                self._need(attention.softmax, self._has_wide)
            elif is_inner:
                self._need_heads(operand)
            elif not (_is_norm((source := _source(operand)).op) or source in self._streams):
                self._need(operand, False)
            elif self._origin(operand) is not _arranged_from(operand):  # as for a class token
                self._need(operand, True)

    def _need_heads(self, operand: Value) -> None:
        """Scalar factors on the way to an attention change nothing but its scale."""
        path = [operand]
        while _is_scaled(path[-1]) or isinstance(path[-1].op, ir.Reshape | ir.Transpose | ir.Slice):
            path.append(path[-1].op.operands[0])
        if not (site := self._need(origin := path.pop(), False)):
            return
        site.symmetric = True
        if self._tensors[site.names[0]] is origin and origin.rank:
            channels = ir.constant(np.broadcast_to(np.arange(origin.shape[-1]), origin.shape))
            for step in (step for step in reversed(path) if not _is_scaled(step)):
                channels = step.op.with_operands(lambda _, new=channels: new).named()  # type: ignore[misc]
            if len(own := np.unique(ir.array_of(channels))) < origin.shape[-1]:
                site.parts.append(own)

    def _hand_over(self, value: Value) -> None:
        """A layer's result that the host reads, or the user, must be rounded too."""
        source = _source(value)
        if source in self._layers and value not in self._masks and source not in self._scores:
            self._need(value, _is_norm(source.op) or isinstance(source.op, ir.Softmax))

    def _need(self, value: Value, is_wide: bool) -> Site | None:
        origin = self._origin(value)
        is_wide |= _source(origin) in self._streams
        if origin not in self._names or 0 in origin.shape or (is_wide and not self._has_wide):
            return None
        site = self._sites.setdefault(origin, Site(list(self._names[origin]), 8))
        site.bits = max(site.bits, 16 if is_wide else 8)
        return site

    def _share(self, sites: list[Site]) -> None:
        names = [name for site in dict.fromkeys(sites) for name in site.names]
        shared = Site(names, max((site.bits for site in sites), default=8))
        self._sites = {v: shared if site in sites else site for v, site in self._sites.items()}

    def _origin(self, value: Value) -> Value:
        """The earliest tensor that has the same grid, if the model names one."""
        found = value = _arranged_from(value)
        while _keeps_grid(value) and value.name not in self._left:
            value = _arranged_from(value.op.operands[0])
            found = value if value in self._names else found
        return found

    def _is_only_read_by(self, reader: Value) -> bool:
        value = reader.op.operands[0]
        while self._graph.readers[value] == 1 and value is not self._origin(value):
            value = value.op.operands[0]
        return self._graph.readers[value] == 1


def _is_pointwise(value: Value) -> bool:
    return value.type.is_float and isinstance(value.op, ir.Elementwise | ir.Movement)


def _is_huge(constant: Value, either_sign: bool) -> bool:
    """A mask is often made as (keep − 1) × 10,000. Before a product, such a factor scales data."""
    array = ir.compact(ir.array_of(constant))
    least = array.min() if array.size else 0
    return bool(least <= 10 * MASKED or (either_sign and least >= -10 * MASKED))


def _is_curve(op: ir.Op) -> bool:
    return isinstance(op, ir.Unary) and op.function in _CURVES


def _along_rows(op: ir.Op) -> bool:
    is_log = isinstance(op, ir.Softmax) and op.is_log
    return isinstance(op, ir.AlongAxes) and op.axes == (op.data.rank - 1,) and not is_log


def _is_norm(op: ir.Op) -> bool:
    return isinstance(op, ir.Normalize) and _along_rows(op)


def _is_scaled(value: Value) -> bool:
    op = value.op
    is_product = isinstance(op, ir.Binary) and op.function in ("multiply", "divide")
    return is_product and bool(ir.number_of(op.operands[1]))


def _is_free(value: Value) -> bool:
    """Whether the rounding of the layer before can do it: a clip, or numbers for each channel."""
    op = value.op
    if not (isinstance(op, ir.Binary) and op.right.is_constant and op.left.shape == value.shape):
        return isinstance(op, ir.Clip)
    is_linear = op.function in ("add", "subtract", "multiply", "divide")
    return is_linear and sum(size > 1 for size in op.right.shape) <= 1


def _is_join(value: Value) -> bool:
    is_sum = isinstance(value.op, ir.Binary) and value.op.function in ("add", "subtract")
    return isinstance(value.op, ir.Concat) or (is_sum and not _is_free(value))


def _is_vector_work(value: Value) -> bool:
    op = value.op
    is_mean = isinstance(op, ir.Reduce) and op.function == "mean"
    is_leaky = isinstance(op, ir.Binary) and op.function == "prelu" and not op.right.rank
    return _is_curve(op) or _is_join(value) or isinstance(op, ir.AveragePool) or is_mean or is_leaky


def _keeps_grid(value: Value) -> bool:
    match op := value.op:
        case ir.Movement() | ir.MaxPool() | ir.Pad(fill=0) | ir.Resize(method="nearest"):
            return not op.data.is_constant
    return False


def _passed_on(value: Value) -> bool:
    return _keeps_grid(value) or _is_free(value)


def _arranged_from(value: Value) -> Value:
    while isinstance(value.op, ir.Reshape | ir.Transpose):
        value = value.op.data
    return value


def _source(value: Value) -> Value:
    """The operator that does the work behind a value."""
    while _passed_on(value):
        value = value.op.operands[0]
    return value
