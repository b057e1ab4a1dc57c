"""Each operator of a graph, for the CPU."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable

import topi_accel as topi
from accel import ir, te
from accel.backends.llvm import processor
from accel.errors import UnsupportedError
from accel.strategy import Feed, Implementation, Layout, Plain, Table, Workload
from accel.target import Target
from accel.te.internal import broadcast_index
from topi_accel.nn.internal import pad_image, reduce_window
from topi_accel.schedules._products import Product
from topi_accel.schedules.cpu import _planes, _rows
from topi_accel.schedules.cpu._attention import attention
from topi_accel.schedules.cpu._bitserial import LookupProduct, PopcountProduct
from topi_accel.schedules.cpu._blocked import Blocked
from topi_accel.schedules.cpu._layouts import Feeds
from topi_accel.schedules.cpu._multiply import Depthwise, FloatProduct, IntegerProduct, ShortProduct
from topi_accel.schedules.cpu._planes import BitPlanes, can_take_planes
from topi_accel.schedules.cpu._rounding import Rounder, formula, largest
from topi_accel.schedules.cpu._space import RegisterTiling
from topi_accel.schedules.cpu._tables import looked_up, tabulated

Strategy = Callable[[Workload, Target, Layout | None], Implementation]


def _implementation(
    workload: Workload, target: Target, feeds: list[Feed], out: te.Tensor
) -> Implementation:
    return Implementation(feeds, out, Plain(workload.output), RegisterTiling([out], target))


def _feeds(layouts: Iterable[Layout]) -> Feeds:
    feeds = Feeds()
    for source, layout in enumerate(layouts):
        feeds.add("input", source, layout)
    return feeds


def on_plain_arrays(define: Callable[..., te.Tensor]) -> Strategy:
    """The strategy of a function from a workload and its inputs to its output."""

    @functools.wraps(define)
    def strategy(workload: Workload, target: Target, wanted: Layout | None) -> Implementation:
        feeds = _feeds([Plain(tensor) for tensor in workload.inputs])
        return _implementation(
            workload, target, feeds, define(workload, *(f.tensor for f in feeds))
        )

    return strategy


def with_tables(define: Callable[..., te.Tensor]) -> Strategy:
    """As `on_plain_arrays`, but a costly function of one byte becomes a table."""

    def strategy(workload: Workload, target: Target, wanted: Layout | None) -> Implementation:
        feeds = _feeds(map(Plain, workload.inputs))
        out = define(workload, *(feed.tensor for feed in feeds))
        out = tabulated(out) if processor(target).has_vectors else out
        return _implementation(workload, target, feeds, out)

    return strategy


def with_rounding(define: Callable[..., tuple[te.Tensor, int]]) -> Strategy:
    """As `on_plain_arrays`, for a function that gives int32 sums and the most that they can be."""

    @functools.wraps(define)
    def strategy(workload: Workload, target: Target, wanted: Layout | None) -> Implementation:
        has_records = "records" in workload.positions
        feeds = _feeds(map(Plain, workload.inputs[: -1 if has_records else None]))
        sums, reach = define(workload, *(feed.tensor for feed in feeds))
        if not has_records:
            return _implementation(workload, target, feeds, sums)
        rounded = Rounder(workload, processor(target), feeds, reach)
        out = te.compute(sums.shape, lambda *i: rounded(sums(*i), i[-1]), workload.op)
        return _implementation(workload, target, feeds, out)

    return strategy


def requantized(workload: Workload, acc: te.Tensor, records: te.Tensor | None = None) -> te.Tensor:
    if records is None:
        return acc
    dtype = workload.output.container.name
    if workload.output.values.bipolar:
        bit = topi.nn.requantize(acc, records, "int32")
        return topi.cast(topi.subtract(topi.multiply(bit, 2), 1), dtype)
    return topi.nn.requantize(acc, records, dtype, mode=workload.rounding)


@on_plain_arrays
def direct(
    workload: Workload, data: te.Tensor, kernel: te.Tensor, *records: te.Tensor
) -> te.Tensor:
    """For what the blocked kernels do badly or not at all, such as small groups of floats."""
    product, dtype = Product.of(workload), data.dtype if ir.dtypes.is_float(data.dtype) else "int32"
    if product.is_dense:
        rows = data if data.ndim == 2 else topi.reshape(data, (data.shape[0], -1))
        return requantized(workload, topi.nn.dense(rows, kernel, out_dtype=dtype), *records)
    w = product.window
    acc = topi.nn.conv2d(
        data,
        kernel,
        w.strides,
        w.padding,
        w.dilation,
        "NHWC",
        dtype,
        groups=product.groups,
        pad_value=product.pad_value,
    )
    return requantized(workload, acc, *records)


def _cheapest(*strategies: Strategy) -> Strategy:
    def strategy(workload: Workload, target: Target, wanted: Layout | None) -> Implementation:
        found, reasons = [], []
        for candidate in strategies:
            try:
                found.append(candidate(workload, target, wanted))
            except UnsupportedError as error:
                reasons.append(str(error))
        if not found:
            raise UnsupportedError(reasons[0])
        return min(found, key=lambda implementation: implementation.space.best()[1])

    return strategy


def _blocked(kind: Callable[[Workload, Target], Blocked]) -> Strategy:
    return lambda workload, target, wanted: kind(workload, target).implementation(wanted)


def _multiplied(workload: Workload, target: Target) -> Blocked:
    is_float = ir.dtypes.is_float(workload.inputs[0].dtype)
    return (FloatProduct if is_float else IntegerProduct)(workload, target)


_integer = _cheapest(_blocked(_multiplied), _blocked(ShortProduct), _blocked(Depthwise), direct)
_bitserial = _cheapest(_blocked(PopcountProduct), _blocked(LookupProduct))


@with_rounding
def add(workload: Workload, *inputs: te.Tensor) -> tuple[te.Tensor, int]:
    factors = workload.attrs["factors"]
    terms = map(topi.multiply, (topi.cast(x, "int32") for x in inputs), factors)
    sizes = (abs(factor) * largest(x) for factor, x in zip(factors, workload.inputs, strict=False))
    return topi.add(*terms), sum(sizes)


@with_rounding
def multiply(workload: Workload, *inputs: te.Tensor) -> tuple[te.Tensor, int]:
    zeros = workload.attrs["zero_points"]
    factors = map(topi.subtract, (topi.cast(x, "int32") for x in inputs), zeros)
    sizes = (abs(zero) + largest(x) for zero, x in zip(zeros, workload.inputs, strict=False))
    return topi.multiply(*factors), math.prod(sizes)


@with_rounding
def concatenate(workload: Workload, *inputs: te.Tensor) -> tuple[te.Tensor, int]:
    parts = [topi.cast(part, "int32") for part in inputs]
    return topi.concatenate(parts, -1), max(map(largest, workload.inputs[:-1]))


@on_plain_arrays
def lookup(workload: Workload, data: te.Tensor, table: te.Tensor) -> te.Tensor:
    return te.compute(data.shape, lambda *i: looked_up(table, data(*i)), "lookup")


@with_rounding
def requantize(workload: Workload, data: te.Tensor) -> tuple[te.Tensor, int]:
    return topi.cast(data, "int32"), largest(workload.inputs[0])


def rounded_add(workload: Workload, target: Target, wanted: Layout | None) -> Implementation:
    feeds, cpu = _feeds(map(Plain, workload.inputs[:2])), processor(target)
    terms = [
        (feeds[side].tensor, formula(workload, cpu, feeds, 2 + side, clamped=False), factor)
        for side, factor in enumerate(workload.attrs["factors"])
    ]
    rounded = Rounder(workload, cpu, feeds)

    def value(*index: te.Expr) -> te.Expr:
        first, second = (
            scaled(x(*broadcast_index(index, x.shape)).astype("int32"), index[-1]) * factor
            for x, scaled, factor in terms
        )
        return rounded(first + second, index[-1])

    return _implementation(workload, target, feeds, te.compute(workload.output.shape, value, "add"))


def max_pool(workload: Workload, target: Target, wanted: Layout | None) -> Implementation:
    [data], window = workload.inputs, workload.attrs["window"]
    is_packed = isinstance(wanted, BitPlanes) and can_take_planes(workload, processor(target))
    if not is_packed or math.prod(window.size) > _planes.MOST_POOLED:
        return _max_pool(workload, target, wanted)
    feeds = _feeds([BitPlanes(data)])
    out = _planes.max_pool(feeds[0].tensor, data, window)
    return Implementation(feeds, out, BitPlanes(workload.output), RegisterTiling([out], target))


@on_plain_arrays
def _max_pool(workload: Workload, data: te.Tensor) -> te.Tensor:
    return reduce_window(
        data, workload.attrs["window"], 1, te.max, data.dtype, workload.output.values.min
    )


@on_plain_arrays
def avg_pool(workload: Workload, data: te.Tensor, *records: te.Tensor) -> te.Tensor:
    window = workload.attrs["window"]
    padded = pad_image(data, window.padding, workload.attrs["pad_value"], 1)
    total = reduce_window(padded, dataclasses.replace(window, padding=(0,) * 4), 1, te.sum, "int32")
    return requantized(workload, total, *records)


def register(table: Table) -> None:
    _rows.register(table)
    for op in ("conv2d", "dense"):
        table.register(op, "llvm", "integer", _integer)
        table.register(op, "llvm", "bitserial", _bitserial)
    for op, strategy in (
        ("attention", attention),
        ("masked_attention", attention),
        ("add", add),
        ("rounded_add", rounded_add),
        ("multiply", multiply),
        ("concatenate", concatenate),
        ("lookup", lookup),
        ("requantize", requantize),
        ("max_pool", max_pool),
        ("avg_pool", avg_pool),
    ):
        table.register(op, "llvm", "integer", strategy)
