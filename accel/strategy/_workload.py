"""Workloads: one operator with its shapes, types and attributes, but no data."""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from accel.errors import ExpressionError
from accel.ir import Expr, dtypes
from accel.strategy._calls import Call
from isa import IntType

_OF_A_PRODUCT = ("data", "kernel", "records")
_OPERANDS: Mapping[str, tuple[str, ...]] = {
    **dict.fromkeys(("conv2d", "conv2d_max_pool", "conv2d_transpose"), _OF_A_PRODUCT),
    **dict.fromkeys(("dense", "batch_dense"), _OF_A_PRODUCT),
    **dict.fromkeys(("requantize", "max_pool", "avg_pool", "inner_avg_pool"), ("data", "records")),
    "conv2d_add": (*_OF_A_PRODUCT, "residual", "sum_records"),
    **dict.fromkeys(("add", "multiply"), ("left", "right", "records")),
    **dict.fromkeys(("channels", "upsample"), ("data",)),
    **dict.fromkeys(("norm", "row_softmax", "gated"), ("data", "numbers", "records")),
    "attention": ("queries", "keys", "values", "numbers", "records"),
    "masked_attention": ("queries", "keys", "values", "mask", "numbers", "records"),
    "grouped_dense": ("data", "kernel", "scales", "records"),
    "offset_grouped_dense": ("data", "kernel", "scales", "offsets", "records"),
    "row_view": ("data",),
    "lookup": ("data", "table"),
    "rounded_add": ("left", "right", "left_records", "right_records", "records"),
}


@dataclass(frozen=True)
class TensorType:
    """`dtype` says which values occur: `uint2`, `bipolar`, `int32`, `float32` and so on."""

    shape: tuple[int, ...]
    dtype: str

    @property
    def values(self) -> IntType:
        return dtypes.integer(self.dtype)

    @property
    def is_float(self) -> bool:
        return dtypes.is_float(self.dtype)

    @property
    def container(self) -> np.dtype:
        return dtypes.container(self.dtype)

    def random(self, rng: np.random.Generator) -> np.ndarray:
        if self.is_float:
            return np.asarray(rng.standard_normal(self.shape), self.container)
        return np.asarray(self.values.random(self.shape, rng), self.container)


@dataclass(frozen=True)
class Workload:
    """One operator, with the types of its inputs and its output. `attrs` holds the rest."""

    op: str
    inputs: tuple[TensorType, ...]
    output: TensorType
    attrs: Mapping[str, Any] = field(default_factory=dict)

    @property
    def positions(self) -> dict[str, int]:
        """The position of each input of a built-in operator, by its name.

        A layer has `records` only if it rounds its sums.
        """
        names = _OPERANDS.get(self.op, ())
        if self.op == "concatenate":
            names = (*(f"part{i}" for i in range(len(self.inputs) - 1)), "records")
        if self.op == "row_join":
            names = tuple(f"part{i}" for i in range(len(self.inputs)))
        return {name: position for position, name in enumerate(names[: len(self.inputs)])}

    @property
    def rounding(self) -> str:
        """What its records are: `even` for `isa.Requant`, or `tflite` for `isa.TfliteRequant`."""
        return str(self.attrs.get("rounding", "even"))

    def input(self, name: str) -> TensorType:
        return self.inputs[self.positions[name]]


# Attributes that say that a kernel may choose its data's layout, since the host has that data
# anyway, or since the layer before it can give any.
ORIGINS = ("from_host", "from_layer")


def without_values(workload: Workload) -> Workload:
    """Without what cannot change a schedule's speed, so that more layers share one search.

    Of an add's factors, only 1 saves a multiply.
    """
    attrs = {name: value for name, value in workload.attrs.items() if name not in ORIGINS}
    if "factors" in attrs:
        attrs["factors"] = [factor if abs(factor) <= 1 else None for factor in attrs["factors"]]
    return dataclasses.replace(workload, attrs=attrs)


def hashable(item: Any) -> Hashable:
    """A key that is equal for equal workloads, or for equal parts of them."""
    match item:
        case Workload() | Call():
            return tuple(map(hashable, vars(item).values()))
        case Mapping():
            return tuple((name, hashable(value)) for name, value in item.items())
        case tuple() | list():
            return tuple(map(hashable, item))
        case np.ndarray():
            return item.shape, item.dtype.name, item.tobytes()
    return type(item).__name__, item


@dataclass(frozen=True)
class Window:
    """How a kernel slides over rows and columns. `padding` is top, left, bottom, right."""

    size: tuple[int, ...]
    strides: tuple[int, ...] = (1, 1)
    padding: tuple[int, ...] = (0, 0, 0, 0)
    dilation: tuple[int, ...] = (1, 1)

    @staticmethod
    def of(size: Any, strides: Any = 1, padding: Any = 0, dilation: Any = 1) -> Window:
        """From one number for both axes or one for each. Padding may be `SAME` or `VALID` too."""
        window = Window(
            _numbers(size, "size"),
            _numbers(strides, "stride"),
            dilation=_numbers(dilation, "dilation"),
        )
        if padding == "SAME":
            padding = [span // 2 for span in window.span] + [
                (span - 1) // 2 for span in window.span
            ]
        pads = _numbers(0 if padding == "VALID" else padding, "padding", count=4, least=0)
        return Window(window.size, window.strides, pads, window.dilation)

    @property
    def span(self) -> tuple[int, ...]:
        """How far the kernel reaches, with its dilation."""
        return tuple((n - 1) * d + 1 for n, d in zip(self.size, self.dilation, strict=True))

    def output_size(self, height: int, width: int) -> tuple[int, int]:
        if isinstance(height, Expr) or isinstance(width, Expr):
            raise ExpressionError(f"a window needs an image of fixed size, not {height}×{width}")
        top, left, bottom, right = self.padding
        padded = top + height + bottom, left + width + right
        rows, columns = (
            (n - span) // s + 1 for n, span, s in zip(padded, self.span, self.strides, strict=True)
        )
        if min(rows, columns) < 1:
            raise ExpressionError(
                f"the window spans {self.span[0]}×{self.span[1]}, more than the "
                f"{padded[0]}×{padded[1]} of the padded data"
            )
        return rows, columns

    def common_count(self, height: int, width: int) -> list[int]:
        """For each axis, the least multiple of every number of taps that fall inside the image."""
        counts = []
        for axis, (size, steps) in enumerate(
            zip((height, width), self.output_size(height, width), strict=True)
        ):
            begins = np.arange(steps) * self.strides[axis] - self.padding[axis]
            inside = np.minimum(begins + self.size[axis], size) - np.maximum(begins, 0)
            counts.append(math.lcm(*np.unique(inside.clip(1)).tolist()))
        return counts

    def rounded_up(self, height: int, width: int) -> Window:
        """With more padding at the end, for a partial last step that begins before the padding."""
        pads = list(self.padding)
        for axis, size in enumerate((height, width)):
            travel = pads[axis] + size + pads[axis + 2] - self.span[axis]
            extra = -travel % self.strides[axis]
            pads[axis + 2] += extra if travel + extra < pads[axis] + size else 0
        return Window(self.size, self.strides, tuple(pads), self.dilation)


def _numbers(given: Any, what: str, count: int = 2, least: int = 1) -> tuple[int, ...]:
    try:
        numbers = tuple(map(operator.index, given if isinstance(given, Iterable) else [given]))
    except TypeError:
        numbers = ()
    if not numbers or count % len(numbers) or min(numbers) < least or max(numbers) >= 2**31:
        lengths = "1 or 2" if count == 2 else "1, 2 or 4"
        raise ExpressionError(
            f"the {what} is {given!r}; give {lengths} whole numbers of {least} or more, in 32 bits"
        )
    return numbers * (count // len(numbers))
