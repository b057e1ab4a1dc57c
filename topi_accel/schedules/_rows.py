"""The one integer definition of the norms, softmax, gated activations and attention.

Each is a few *passes* over rows, of which every one is a single VECTOR instruction. `Rows` turns
passes into tensor expressions for one kind of target, so all targets round at the same places.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from accel import te
from accel.strategy import Workload
from accel.strategy.internal import fixed_point
from isa import Requant

# A constant may be a function of the workload's operand `numbers`, so that layers share code.
Records = Requant | Callable[[np.ndarray], Requant]
Table = np.ndarray | Callable[[np.ndarray], np.ndarray]

_LEAST, _MOST = -(2**15), 2**15 - 1
_INDEX = np.arange(256)
_BELOW = -_INDEX % 256  # how far below 0 each index is, if it is the low byte of a number up to 0
_LENGTH = 32_000  # that a norm scales a row up to, at most
_SOFTMAX_STEP = 1 / 24  # 255 of these below the largest value, the exponential counts as 0


class Term(NamedTuple):
    """`formula` of the values of `operands`. One with a single value in each row repeats it."""

    formula: Callable[..., te.Expr]
    operands: tuple[te.Tensor, ...]


def term(formula: Callable[..., te.Expr], *operands: te.Tensor) -> Term:
    return Term(formula, operands)


def plain(tensor: te.Tensor) -> Term:
    return term(lambda x: x, tensor)


def scaled(a: te.Expr, b: te.Expr, shift: int) -> te.Expr:
    """`a × b / 2^shift`, with ties upwards."""
    if not shift:
        return a * b
    return (a.astype("int64") * b.astype("int64") + (1 << shift - 1) >> shift).astype("int32")


class Rows(ABC):
    """Rows of so many `channels`. Of two factors, one must have 16 bits, and the other be int32."""

    channels: int

    @abstractmethod
    def each(
        self,
        name: str,
        value: Term,
        dtype: str = "int32",
        records: Records | None = None,
        table: Table | None = None,
        spare: int | None = None,
    ) -> te.Tensor:
        """`value`, rounded by `records` and looked up in `table`. Only int32 is not clamped.

        Lanes that only fill up a block get the value `spare`, before the table.
        """

    @abstractmethod
    def over(self, combine: Callable[..., te.Expr], value: Term) -> Term:
        """The sum or the maximum of each row, for `each` to finish."""

    def with_spare(self, data: te.Tensor, spare: int) -> te.Tensor:
        """The same, with that value in any lanes that only fill up a block."""
        return data


def resolved(constant: Any, numbers: np.ndarray) -> Any:
    return constant(numbers) if callable(constant) else constant


def _wide(scale: Any = 1.0, offset: Any = 0.0, low: int = _LEAST, high: int = _MOST) -> Requant:
    return Requant.from_real(scale, offset, low=low, high=high)


def _gains(top: int) -> np.ndarray:
    """By a number's length in bits: the power of two that gives it `top` bits, up to 2^14."""
    return 2.0 ** np.clip(top - _INDEX, 0, 14)


def _mantissa(
    rows: Rows, total: te.Tensor, top: int, power: float, one: float
) -> tuple[te.Tensor, te.Tensor]:
    """The gain that brings `total` to m × 2^(top − 1), with m from 1 to 2, and one / m^power."""
    gain = rows.each("gain", term(te.bit_length, total), "int16", table=_gains(top))
    index = _wide(255 / 2 ** (top - 1), -255, 0, 255)
    product, table = term(lambda g, x: g * x, gain, total), one / (1 + _INDEX / 255) ** power
    return gain, rows.each("mantissa", product, "int16", index, table)


def _inverse(rows: Rows, total: te.Tensor, power: float, numerator: float) -> te.Tensor:
    """`numerator / total^power`, for a total from 2^9 to 2^24."""
    _, mantissa = _mantissa(rows, total, 24, power, numerator / 2 ** (9 * power + 10))
    table = 2**14 * (_gains(24) / 2**14) ** power
    exponent = rows.each("exponent", term(te.bit_length, total), table=table)
    return rows.each("inverse", term(lambda m, e: scaled(m, e, 4), mantissa, exponent))


def norm(rows: Rows, workload: Workload, data: te.Tensor) -> Term:
    """A coarse sum of squares first finds the gain at which an exact one just fits 32 bits."""
    zero, count = workload.attrs["zero_point"], rows.channels
    data = rows.with_spare(data, zero)
    coarse = rows.over(te.sum, term(lambda x: scaled(x - zero, x - zero, 12), data))
    bound = rows.each(
        "bound", coarse, records=lambda n: Requant(1, count // 2 + 1 + int(n[0]) // 4096)
    )
    gains = np.minimum(256 * _LENGTH // np.sqrt(4096 * 2.0**_INDEX), _MOST)
    gain = rows.each("scale", term(te.bit_length, bound), table=gains)
    # Epsilon counts as one more channel.
    extra = rows.each(
        "epsilon",
        term(te.bit_length, bound),
        "int16",
        table=lambda n: np.minimum(math.sqrt(n[0]) * gains / 256, _MOST),
    )
    row = rows.each("scaled", term(lambda x, g: scaled(x - zero, g, 8), data, gain), "int16")
    if workload.attrs["centred"]:
        mean = rows.each("mean", rows.over(te.sum, plain(row)), records=_wide(-1 / count))
        row = rows.each("centred", term(lambda x, m: x + m, row, mean), "int16", _wide(), spare=0)
    squares = rows.each("squares", rows.over(te.sum, term(lambda x: x * x, row)))
    total = rows.each("total", term(lambda e, s: e * e + s, extra, squares), records=_wide(1 / 64))
    inverse = _inverse(rows, total, 0.5, fixed_point.NORM * 4096 / 8)
    return term(lambda x, r: scaled(x, r, 12), row, inverse)


def _exponentials(rows: Rows, scores: te.Tensor, dtype: str, table: Table) -> te.Tensor:
    """By how far each score lies below the largest of its row."""
    largest = rows.each("largest", rows.over(te.max, plain(scores)), records=_wide(-1))
    return rows.each(
        "powers", term(lambda x, m: x + m, scores, largest), dtype, _wide(1, 0, -255, 0), table
    )


def _scores(rows: Rows, value: Term, factor: Callable[[np.ndarray], float]) -> te.Tensor:
    """Spare lanes lie so far below even a masked score that their exponential is 0."""
    return rows.each(
        "scores", value, "int16", lambda n: _wide(factor(n), low=_LEAST + 256), spare=_LEAST
    )


def softmax(rows: Rows, workload: Workload, data: te.Tensor) -> Term:
    """Bytes index the table as they are. Wider values are first rounded to its steps."""
    is_narrow = workload.input("data").values.bits <= 8

    def step(numbers: np.ndarray) -> float:
        return float(numbers[0]) if is_narrow else _SOFTMAX_STEP

    def table(numbers: np.ndarray) -> np.ndarray:
        return _MOST * np.exp(-_BELOW * step(numbers)) * (is_narrow | (_BELOW < 255))

    scores = _scores(rows, plain(data), lambda numbers: numbers[0] / step(numbers))
    powers = rows.with_spare(_exponentials(rows, scores, "int16", table), 0)
    total = rows.each("total", rows.over(te.sum, plain(powers)), records=_wide(1 / 32))
    inverse = _inverse(rows, total, 1, fixed_point.SOFTMAX * 4096 / 32)
    return term(lambda x, r: scaled(x, r, 12), powers, inverse)


def gated(rows: Rows, workload: Workload, data: te.Tensor) -> Term:
    zero = workload.attrs["zero_point"]
    gate = rows.each(
        "gate",
        term(lambda x: x - zero, data),
        records=lambda numbers: _wide(numbers[0], 0, -128, 127),
        table=lambda numbers: np.roll(numbers[1:], 128) * fixed_point.GATE,
    )
    return term(lambda x, g: (x - zero) * g, data, gate)


DEFINITIONS = {"norm": norm, "row_softmax": softmax, "gated": gated}
WEIGHT_ZERO = -128  # An attention's weights go from 0 to 255, and are kept as int8.


def mask_in_sums(rows: Rows, mask: te.Tensor) -> te.Tensor:
    """In the units of the products of queries and keys, within 2^30 of 0."""

    def bounds(numbers: np.ndarray) -> Requant:
        most = int(2**30 * numbers[0] / fixed_point.SCORE_STEP)
        return _wide(low=max(-most, _LEAST), high=min(most, _MOST))

    bounded = rows.each("bounded", plain(mask), "int16", bounds)
    return rows.each("mask", plain(bounded), records=lambda n: _wide(fixed_point.SCORE_STEP / n[0]))


def attention_scores(rows: Rows, products: Term) -> te.Tensor:
    return _scores(rows, products, lambda numbers: numbers[0] / fixed_point.SCORE_STEP)


def attention(rows: Rows, scores: te.Tensor, weigh: Callable[[te.Tensor], Term]) -> Term:
    """`weigh` sums the values with the weights. Only then are they divided by the weights' sum."""
    table = 255 * np.exp(-_BELOW * fixed_point.SCORE_STEP) + WEIGHT_ZERO
    weights, top = _exponentials(rows, scores, "int8", table), (255 * rows.channels).bit_length()
    total = rows.each("total", rows.over(te.sum, term(lambda x: x - WEIGHT_ZERO, weights)))
    gain, mantissa = _mantissa(rows, total, top, 1, fixed_point.ATTENTION / 8)
    sums = rows.each("weighted", weigh(weights), records=_wide(2.0 ** (16 - top)))
    raised = rows.each("raised", term(lambda g, x: g * x, gain, sums))
    return term(lambda m, x: scaled(m, x, 12), mantissa, raised)


def viewed_row(workload: Workload, index: Sequence[te.Expr]) -> te.Expr:
    """The row of its data that a `row_view` has at an index along its leading axes."""
    steps = zip(index, workload.attrs["strides"], strict=True)
    return sum((at * stride for at, stride in steps), te.const(workload.attrs["start"]))
