"""Finding the tensors that are integers times a scale, and making integer layers of their products.

Each value of the old graph gets up to two forms in the new one: its `Affine` form, and its real
one. Both are written down for every value, and the new graph keeps only what its outputs need.
"""

import functools

from accel.graph import ir
from accel.graph.ir import Builder, Graph, Value
from accel.graph.passes._reach import before_products
from accel.graph.passes.integers._affine import NARROW_BITS, Affine
from accel.graph.passes.integers._attention import attended
from accel.graph.passes.integers._matrices import matrix_terms
from accel.graph.passes.integers._preserving import in_its_type, preserved
from accel.graph.passes.integers._products import product_terms
from accel.graph.passes.integers._roundings import of_constant, of_input, of_integers, quantized
from accel.graph.passes.integers._rows import of_rows
from accel.graph.passes.integers._shares import WithWeights
from accel.graph.passes.integers._spelt import spelt_quantizer
from accel.graph.passes.integers._tflite import as_in_tflite_micro
from accel.graph.passes.integers._thresholds import counted
from isa import Config, Extension

__all__ = ["find_integers"]


def find_integers(graph: Graph, config: Config | None = None) -> Graph:
    """With a `config`, it uses TFLite Micro's rounding and the vector unit, if that has them."""
    analysis = _Analysis(graph, config)
    for value in graph.values:
        analysis.visit(value)
    return ir.with_outputs(graph, analysis.real)


class _Analysis:
    def __init__(self, graph: Graph, config: Config | None) -> None:
        self._follows_tflite = config is not None and config.has(Extension.TFLITE)
        has_both = config and config.has(Extension.VECTOR) and config.has(Extension.TABLES)
        self._vectors = config if has_both else None
        self._before_products = before_products(graph)
        self._affine: dict[Value, Affine | None] = {}
        self._real: dict[Value, Value] = {}
        # Those that come from a quantiser with no arithmetic between. As floats, they are exact.
        self._stored: set[Value] = set()

    def real(self, value: Value) -> Value:
        if value not in self._real:  # A rule has just made it from old values.
            self._real[value] = value.op.with_operands(self.real).named(value.name)
        return self._real[value]

    def affine(self, value: Value) -> Affine | None:
        if value not in self._affine:  # a constant, which is looked into only on demand
            self._affine[value] = self._derived(value)
        return self._affine[value]

    def visit(self, value: Value) -> None:
        op = value.op
        self._real[value] = ir.on_operands(value, self._real)
        if value.is_constant:
            return
        if terms := self._terms(value):
            self._real[value] = _total(value, terms)
            is_whole = len(terms) == 1 and terms[0].ints.rank == value.rank
            found = in_its_type(terms[0], value) if is_whole else None
            whole = self._vectors and attended(value, self, self._vectors.block)
            self._affine[value] = whole or found or of_integers(self._real[value])
            return
        found = self._affine[value] = self._derived(value)
        only_moves = isinstance(op, ir.Dequantize | ir.Movement | ir.MaxPool | ir.Pad)
        is_stored = isinstance(op, ir.Quantize | ir.CountThresholds) or (
            only_moves and op.operands[0] in self._stored
        )
        if is_stored and found and not found.is_clipped:
            self._stored.add(value)
            self._real[value] = found.computed(value.dtype, value.name)

    def _derived(self, value: Value) -> Affine | None:
        match op := value.op:
            case ir.Constant():
                return of_constant(value)
            case ir.Input(values=promised) if promised:
                return of_input(value, promised)
            case ir.Quantize():
                exact = self._follows_tflite and as_in_tflite_micro(op, value.name, self)
                return exact or quantized(op, value.name, self)
            case ir.CountThresholds():
                return counted(value, op, self) or of_integers(self._real[value])
            case ir.Layer() | ir.External():
                return of_integers(self._real[value])
            case ir.MatMul() if self._vectors and not value.is_constant:
                return attended(value, self, self._vectors.block) or of_integers(self._real[value])
            case ir.Normalize() | ir.Softmax() | ir.Unary() if (
                self._vectors and not value.is_constant
            ):
                if (found := of_rows(value, self)) and not self._is_last_softmax(value, found):
                    return found
        found = None if value.is_constant else spelt_quantizer(value, self)
        return found or preserved(value, self) or of_integers(self._real[value])

    def _is_last_softmax(self, value: Value, found: Affine) -> bool:
        """That of an 8-bit classifier costs no trip on the host, which rounds it exactly."""
        op = found.ints.op
        is_narrow = isinstance(op, ir.RowSoftmax) and op.data.type.values.bits <= NARROW_BITS
        return is_narrow and value not in self._before_products

    def _terms(self, value: Value) -> list[Affine]:
        """Of a product that can be one of integers."""
        op = value.op
        if any(0 in each.shape for each in (value, *op.operands)):
            return []
        if isinstance(op, ir.MatMul):
            return matrix_terms(value, op, self)
        # One that rounds, or is on narrow integers, is a layer already, as in a stored model.
        if (
            isinstance(op, WithWeights)
            and not op.rounding
            and (op.data.type.is_float or op.data.type.values.bits > NARROW_BITS)
        ):
            return product_terms(value, op, self, self._vectors)
        return []


def _total(value: Value, terms: list[Affine]) -> Value:
    """Several terms are added as float64, in which they cancel well enough."""
    b = Builder(value.name)
    is_single = len(terms) == 1 and terms[0].ints.rank == value.rank
    dtype = "float64" if value.type.is_float and not is_single else value.dtype
    parts = [term.computed(dtype, value.name) for term in terms]
    parts = [part if part.rank == value.rank else b.reduce("sum", part, [0]) for part in parts]
    return b.cast(ir.reshaped(functools.reduce(b.add, parts), value.shape), value.dtype)
