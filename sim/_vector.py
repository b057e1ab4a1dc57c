"""Vectors of sixteen integers for Numba, so that the loops read as Python and run as SIMD.

Arithmetic wraps. The vector is the left operand; the right one may be a scalar. The functions that
take a flat array and an index check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen

LANES = 16

_FEATURES = numba.config.CPU_FEATURES
_FEATURES = (codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES).split(",")
_HAS_VNNI = "+avx512vnni" in _FEATURES

# What `dot` multiplies. VNNI takes bytes, with one side unsigned: the weights, which are offset.
OPERAND = np.dtype(np.int8 if _HAS_VNNI else np.int16)
WEIGHT_OFFSET = 128 if _HAS_VNNI else 0
INPUT_OFFSET = WEIGHT_OFFSET  # For `add_dots`, the inputs are the unsigned side.
WORDS_PER_DOT = LANES * OPERAND.itemsize // 4


def _vector_of(bits: int, lanes: int = LANES) -> Any:
    return ir.VectorType(ir.IntType(bits), lanes)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, bits: int) -> None:
        self.bits = bits
        super().__init__(f"int{bits}x{LANES}")


extending.register_model(_Vector)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _vector_of(kind.bits))
)
_INT32, _INT64 = _Vector(32), _Vector(64)


def _intrinsic(definition: Callable) -> Any:
    return extending.intrinsic(definition)


def _shuffle(builder: Any, vector: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, _vector_of(32, len(picks))(picks))


def _convert(builder: Any, value: Any, bits: int) -> Any:
    """A scalar or a vector as a vector of `bits`, sign-extended or truncated."""
    if isinstance(value.type, ir.IntType):
        first = builder.insert_element(
            _vector_of(value.type.width)(None), value, cgutils.int32_t(0)
        )
        value = _shuffle(builder, first, [0] * LANES)
    resize = builder.sext if value.type.element.width < bits else builder.trunc
    return resize(value, _vector_of(bits, value.type.count))


def _call(builder: Any, name: str, *arguments: Any, result: Any = None) -> Any:
    kind = ir.FunctionType(result or arguments[0].type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _read(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


def _write(builder: Any, address: Any, values: Any) -> None:
    builder.store(values, builder.bitcast(address, values.type.as_pointer()), align=1)


@_intrinsic
def splat(_: Any, value: Any) -> Any:
    """An int32 vector with `value` in every lane."""
    return _INT32(types.int64), lambda _, builder, __, args: _convert(builder, args[0], 32)


@_intrinsic
def widen(_: Any, vector: Any) -> Any:
    return _INT64(vector), lambda _, builder, __, args: _convert(builder, args[0], 64)


@_intrinsic
def narrow(_: Any, vector: Any) -> Any:
    """The low 32 bits of each lane."""
    return _INT32(vector), lambda _, builder, __, args: _convert(builder, args[0], 32)


@_intrinsic
def shift_down(_: Any, vector: Any, amount: Any) -> Any:
    """As `>>`, but with zeros coming in at the top."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.lshr(args[0], _convert(builder, args[1], vector.bits))

    return vector(vector, amount), emit


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Sixteen values of a signed array, as int32 unless they are wider."""
    result = _INT64 if array.dtype.bitwidth == 64 else _INT32

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = _address(context, builder, array, *args)
        values = _read(builder, address, _vector_of(array.dtype.bitwidth))
        return _convert(builder, values, result.bits)

    return result(array, types.int64), emit


@_intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        values = _convert(builder, args[2], array.dtype.bitwidth)
        _write(builder, _address(context, builder, array, *args[:2]), values)

    return types.void(array, types.int64, vector), emit


@_intrinsic
def load_halves(_: Any, array: Any, index: Any) -> Any:
    """Sixteen int16 values, from anywhere in an array of bytes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = _address(context, builder, array, *args)
        return _convert(builder, _read(builder, address, _vector_of(16)), 32)

    return _INT32(array, types.int64), emit


@_intrinsic
def store_halves(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        _write(
            builder, _address(context, builder, array, *args[:2]), _convert(builder, args[2], 16)
        )

    return types.void(array, types.int64, vector), emit


@_intrinsic
def word_at(_: Any, array: Any, index: Any) -> Any:
    """The int32 that begins at any entry of an array."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _read(builder, _address(context, builder, array, *args), cgutils.int32_t)

    return types.int32(array, types.int64), emit


@_intrinsic
def multiply_high(_: Any, left: Any, right: Any) -> Any:
    """The low 32 bits of `(left × right + 2^30) >> 31`, for int32 lanes."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        # Even lanes and odd lanes apart, as the processor multiplies them, which saves shuffles.
        pairs, halves = _vector_of(64, LANES // 2), []

        def each(number: int) -> Any:
            return pairs([number] * pairs.count)

        for up in (32, 0):
            a, b = (
                builder.ashr(builder.shl(builder.bitcast(x, pairs), each(up)), each(32))
                for x in args
            )
            total = builder.add(builder.mul(a, b), each(1 << 30))
            moved = builder.lshr(total, each(31)) if up else builder.shl(total, each(1))
            halves.append(builder.bitcast(moved, args[0].type))
        picks = [lane + lane % 2 * LANES for lane in range(LANES)]
        return builder.shuffle_vector(*halves, _vector_of(32)(picks))

    return _INT32(left, right), emit


@_intrinsic
def with_sign_of(_: Any, vector: Any, other: Any) -> Any:
    """Negate the lanes in which `other` is negative."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        is_negative = builder.icmp_signed("<", args[1], args[1].type(None))
        return builder.select(is_negative, builder.neg(args[0]), args[0])

    return vector(vector, other), emit


@_intrinsic
def transpose_tile(_: Any, source: Any, at: Any, target: Any, to: Any) -> Any:
    """Copy a 16 × 16 tile of bytes, from [lane][word] to [word][lane]."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        words = _read(builder, _address(context, builder, source, *args[:2]), _vector_of(32, 64))
        picks = [4 * lane + word for word in range(4) for lane in range(LANES)]
        _write(
            builder, _address(context, builder, target, *args[2:]), _shuffle(builder, words, picks)
        )

    return types.void(source, types.int64, target, types.int64), emit


@_intrinsic
def look_up(_: Any, array: Any, at: Any, indices: Any) -> Any:
    """For each lane's low byte, its entry in the table of 256 int16 values from `array[at]` on."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        table, index = _address(context, builder, array, *args[:2]), args[2]

        def among(first: int, count: int) -> Any:
            """Of these pairs of entries, the one that has each lane's own."""
            if count > 2 * LANES:
                bit = builder.and_(index, index.type([count] * LANES))
                halves = among(first + count // 2, count // 2), among(first, count // 2)
                return builder.select(builder.icmp_unsigned("!=", bit, index.type(None)), *halves)
            low, high = (
                _read(builder, builder.gep(table, [cgutils.intp_t(4 * pair)]), index.type)
                for pair in (first, first + LANES)
            )
            pair = builder.lshr(index, index.type([1] * LANES))
            return _call(builder, "llvm.x86.avx512.vpermi2var.d.512", low, pair, high)

        if "+avx512f" in _FEATURES:
            up = builder.shl(
                builder.and_(builder.not_(index), index.type([1] * LANES)), index.type([4] * LANES)
            )
            return builder.ashr(builder.shl(among(0, 128), up), index.type([16] * LANES))
        entries = _vector_of(16)(None)
        for lane in map(cgutils.int32_t, range(LANES)):
            byte = builder.and_(builder.extract_element(index, lane), cgutils.int32_t(255))
            entry = _read(builder, builder.gep(table, [builder.add(byte, byte)]), ir.IntType(16))
            entries = builder.insert_element(entries, entry, lane)
        return _convert(builder, entries, 32)

    return _INT32(array, types.int64, indices), emit


@_intrinsic
def bit_length(_: Any, vector: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        zeros = _call(builder, f"llvm.ctlz.v{LANES}i{vector.bits}", args[0], cgutils.false_bit)
        return builder.sub(zeros.type([vector.bits] * LANES), zeros)

    return vector(vector), emit


@_intrinsic
def popcount(_: Any, vector: Any) -> Any:
    name = f"llvm.ctpop.v{LANES}i{vector.bits}"
    return vector(vector), lambda _, builder, __, args: _call(builder, name, args[0])


def _multiply_pairs(builder: Any, left: Any, right: Any) -> Any:
    halves = [builder.bitcast(words, _vector_of(16, 2 * LANES)) for words in (left, right)]
    # LLVM finds pmaddwd in the plain form at the end too, but not once it knows some of the bits.
    if "+avx512bw" in _FEATURES:
        return _call(builder, "llvm.x86.avx512.pmaddw.d.512", *halves, result=left.type)
    if "+avx2" in _FEATURES:
        parts = (
            _call(
                builder,
                "llvm.x86.avx2.pmadd.wd",
                *(_shuffle(builder, half, [*range(first, first + LANES)]) for half in halves),
                result=_vector_of(32, LANES // 2),
            )
            for first in (0, LANES)
        )
        return builder.shuffle_vector(*parts, _vector_of(32)([*range(LANES)]))
    products = builder.mul(*(_convert(builder, half, 32) for half in halves))
    even, odd = (_shuffle(builder, products, [*range(first, 2 * LANES, 2)]) for first in (0, 1))
    return builder.add(even, odd)


def _multiply_words(builder: Any, total: Any, unsigned: Any, signed: Any) -> Any:
    """Add to each lane the products of the operands that its two words hold."""
    if _HAS_VNNI:
        return _call(builder, "llvm.x86.avx512.vpdpbusd.512", total, unsigned, signed)
    return builder.add(total, _multiply_pairs(builder, unsigned, signed))


@_intrinsic
def multiply_pairs(_: Any, left: Any, right: Any) -> Any:
    """Each lane of either holds two int16 values. It gives the sum of their two products."""
    return _INT32(left, right), lambda _, builder, __, args: _multiply_pairs(builder, *args)


@_intrinsic
def add_dots(
    _: Any, totals: Any, weights: Any, at: Any, inputs: Any, rows: Any, offset: Any
) -> Any:
    """Add to each of a tuple of totals a tile of signed weights times a row of 16 operands.

    The tile is [word][lane], from `weights[at]` on. Each row begins at `inputs[row + offset]`.
    """

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        sums, tile = (
            cgutils.unpack_tuple(builder, args[0]),
            _address(context, builder, weights, *args[1:3]),
        )
        first = _address(context, builder, inputs, args[3], args[5])
        starts = [builder.gep(first, [row]) for row in cgutils.unpack_tuple(builder, args[4])]
        for word in range(WORDS_PER_DOT):
            lanes = _read(builder, builder.gep(tile, [cgutils.intp_t(word * LANES)]), sums[0].type)
            for n, start in enumerate(starts):
                address = builder.gep(start, [cgutils.intp_t(word * 4 // OPERAND.itemsize)])
                shared = _convert(builder, _read(builder, address, cgutils.int32_t), 32)
                sums[n] = _multiply_words(builder, sums[n], shared, lanes)
        return context.make_tuple(builder, totals, sums)

    indices = types.UniTuple(types.int64, len(totals))
    return totals(totals, weights, types.int64, inputs, indices, types.int64), emit


@_intrinsic
def dot(_: Any, weights: Any, weight_index: Any, inputs: Any, input_index: Any) -> Any:
    """A row of 16 operands times a 16 × 16 tile, both as int32 words; the tile is [word][lane]."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        tile = _address(context, builder, weights, *args[:2])
        row = _address(context, builder, inputs, *args[2:])
        total = _vector_of(32)(None)
        for word in range(WORDS_PER_DOT):
            lanes = _read(builder, builder.gep(tile, [cgutils.intp_t(word * LANES)]), total.type)
            shared = builder.load(builder.gep(row, [cgutils.intp_t(word)]))
            total = _multiply_words(builder, total, lanes, _convert(builder, shared, 32))
        return total

    return _INT32(weights, types.int64, inputs, types.int64), emit


def _define(function: Callable, emit: Callable) -> None:
    def lower(_: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, args[0], _convert(builder, args[1], signature.return_type.bits))

    extending.type_callable(function)(
        lambda _: lambda left, right: left if isinstance(left, _Vector) else None
    )
    for right in (_Vector, types.Integer):
        extending.lower_builtin(function, _Vector, right)(lower)


def _pick(comparison: str) -> Callable:
    return lambda builder, a, b: builder.select(builder.icmp_signed(comparison, a, b), a, b)


_define(operator.add, ir.IRBuilder.add)
_define(operator.sub, ir.IRBuilder.sub)
_define(operator.mul, ir.IRBuilder.mul)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.or_, ir.IRBuilder.or_)
_define(operator.xor, ir.IRBuilder.xor)
_define(operator.lshift, ir.IRBuilder.shl)
_define(operator.rshift, ir.IRBuilder.ashr)
_define(min, _pick("<"))
_define(max, _pick(">"))
