"""The host's share of a graph that has no kernel of its own: library calls, and rare layers."""

import topi_accel as topi
from accel import te
from accel.strategy import Table, Window, Workload
from accel.strategy import table as current_table
from topi_accel.nn.internal import packed, reduce_window
from topi_accel.schedules._indexing import count_thresholds, running_sum, scatter_rows, take_along
from topi_accel.schedules._recurrent import recur
from topi_accel.schedules._rows import viewed_row
from topi_accel.schedules.cpu import on_plain_arrays, requantized, with_tables


def max_pool(data: te.Tensor, window: Window) -> te.Tensor:
    """NHWC, with dilation."""
    return reduce_window(data, window, 1, te.max, data.dtype)


def sum_pool(data: te.Tensor, window: Window) -> te.Tensor:
    return reduce_window(data, window, 1, te.sum, data.dtype)


@with_tables
def _library(workload: Workload, *inputs: te.Tensor) -> te.Tensor:
    result = current_table().apply(workload.attrs["calls"], inputs)
    return topi.identity(result) if result in inputs else result


@on_plain_arrays
def _conv2d_transpose(
    workload: Workload, data: te.Tensor, kernel: te.Tensor, *records: te.Tensor
) -> te.Tensor:
    window, groups = workload.attrs["window"], workload.attrs["groups"]
    (_, height, width, _), (_, _, inputs, outputs) = data.shape, kernel.shape
    dy, dx, ci = (
        te.reduce_axis((0, n), name)
        for n, name in zip(kernel.shape, ("dy", "dx", "ci"), strict=False)
    )
    dtype = data.dtype if workload.inputs[0].is_float else "int32"

    def value(n: te.Expr, y: te.Expr, x: te.Expr, o: te.Expr) -> te.Expr:
        spots, tests = [], []
        for axis, (at, tap, size) in enumerate([(y, dy, height), (x, dx, width)]):
            step = at + window.padding[axis] - tap * window.dilation[axis]
            stride = window.strides[axis]
            spots.append(step // stride)
            tests += [step % stride == 0, step >= 0, step < size * stride]
        channel = o // (outputs // groups) * inputs + ci if groups > 1 else ci
        centred = data[n, *spots, channel].astype(dtype) - workload.attrs["zero_point"]
        return te.sum(centred * kernel[dy, dx, ci, o].astype(dtype), [dy, dx, ci], te.all(*tests))

    return requantized(
        workload, te.compute(workload.output.shape, value, "conv2d_transpose"), *records
    )


@on_plain_arrays
def _inner_avg_pool(workload: Workload, data: te.Tensor, *records: te.Tensor) -> te.Tensor:
    sums = reduce_window(data, workload.attrs["window"], 1, te.sum, "int32")
    return requantized(
        workload, packed.weigh_windows(sums, workload.attrs["window"], *data.shape[1:3]), *records
    )


@on_plain_arrays
def _batch_dense(
    workload: Workload, data: te.Tensor, kernel: te.Tensor, *records: te.Tensor
) -> te.Tensor:
    """With the kernels transposed first, so that the outputs lie along the vectors."""
    columns = topi.cast(topi.transpose(kernel, (0, 2, 1)), "int16")
    sums = topi.nn.batch_matmul(data, columns, out_dtype="int32", transpose_b=False)
    return requantized(workload, sums, *records)


@on_plain_arrays
def _channels(workload: Workload, data: te.Tensor) -> te.Tensor:
    start = workload.attrs["start"]
    return te.compute(workload.output.shape, lambda *i: data(*i[:-1], i[-1] + start), "channels")


@on_plain_arrays
def _upsample(workload: Workload, data: te.Tensor) -> te.Tensor:
    down, across = workload.attrs["repeats"]
    return te.compute(
        workload.output.shape, lambda n, y, x, c: data[n, y // down, x // across, c], "upsample"
    )


@on_plain_arrays
def _row_view(workload: Workload, data: te.Tensor) -> te.Tensor:
    return te.compute(
        workload.output.shape, lambda *i: data[viewed_row(workload, i[:-1]), i[-1]], "row_view"
    )


@on_plain_arrays
def _row_join(workload: Workload, *parts: te.Tensor) -> te.Tensor:
    return topi.concatenate([topi.cast(part, workload.output.container.name) for part in parts], 1)


def register(table: Table) -> None:
    for prefix, module in (("", topi), ("nn.", topi.nn), ("image.", topi.image)):
        for name in module.__all__:
            if callable(function := getattr(module, name)):
                table.register_function(prefix + name, function)
    table.register_function("vision.non_max_suppression", topi.vision.non_max_suppression)
    for function in (
        max_pool,
        sum_pool,
        count_thresholds,
        running_sum,
        scatter_rows,
        take_along,
        recur,
    ):
        table.register_function(function.__name__, function)
    table.register("library", "llvm", "library", _library)
    table.register("conv2d_transpose", "llvm", "direct", _conv2d_transpose)
    table.register("batch_dense", "llvm", "integer", _batch_dense)
    table.register("inner_avg_pool", "llvm", "integer", _inner_avg_pool)
    for define in (_channels, _upsample, _row_view, _row_join):
        table.register(define.__name__.lstrip("_"), "llvm", "integer", define)
