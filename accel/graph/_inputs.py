"""Holding what users hand a model to what it takes."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from accel.errors import ModelError
from accel.graph._importing import first_nan
from accel.graph.ir import Graph, Input, Value
from accel.strategy import TensorType
from isa import IntType
from isa.internal import holds


def split_passes(graph: Graph, inputs: Sequence[ArrayLike]) -> tuple[list[list[np.ndarray]], int]:
    """The inputs of each pass, and the number of samples, not counting those that fill it up."""
    if len(inputs) != len(graph.inputs):
        names = ", ".join(graph.inputs)
        raise ModelError(f"the model takes {names}, but got {len(inputs)} inputs")
    arrays = [
        _checked(f"the input {name!r}", value, x, graph)
        for (name, value), x in zip(graph.inputs.items(), inputs, strict=True)
    ]
    _, samples = count_passes(graph, [x.shape for x in arrays])
    passes = [_cut(x, value.shape) for x, value in zip(arrays, graph.inputs.values(), strict=True)]
    return [list(sample) for sample in zip(*passes, strict=True)] or [[]], samples


def one_pass_test(graph: Graph) -> Callable[[Sequence[Any]], bool]:
    """A quick test for the inputs of just one pass, which `split_passes` would take as they are."""
    values = graph.inputs.values()
    wanted = [(np.ndarray, value.shape, value.type.container) for value in values]
    has_promise = any(value.op.fields["values"] for value in values)
    narrow = [value.dtype != value.type.container.name for value in values]
    checked = [(n, v.type) for n, v in enumerate(values) if v.type.is_float or narrow[n]]

    def fits(x: np.ndarray, tensor: TensorType) -> bool:
        return not np.isnan(x).any() if tensor.is_float else holds(tensor.values, x)

    def test(inputs: Sequence[Any]) -> bool:
        found = [(type(x), x.shape, x.dtype) if isinstance(x, np.ndarray) else None for x in inputs]
        return not has_promise and found == wanted and all(fits(inputs[n], t) for n, t in checked)

    return test


def count_passes(graph: Graph, shapes: Sequence[tuple[int, ...]]) -> tuple[int, int]:
    """How many passes and how many samples there are in inputs of these shapes."""
    rows, passes = [], []
    for (name, value), shape in zip(graph.inputs.items(), shapes, strict=True):
        check_shape(f"the input {name!r}", value.type, shape, graph.samples)
        rows.append(shape[0] if shape and len(shape) >= len(value.shape) else 1)
        passes.append(1 if shape == value.shape else -(-rows[-1] // (value.shape or (1,))[0]))
    if len(set(counts := rows if graph.samples == "free" else passes)) > 1:
        raise ModelError(f"the inputs differ in their number of samples: {counts}")
    return (passes[0], rows[0]) if shapes else (1, 1)


def _cut(array: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
    if array.shape == shape:
        return [array]
    if spare := -len(array) % (shape or (1,))[0]:
        array = np.concatenate([array, array[-1:].repeat(spare, axis=0)])
    return [np.asarray(part) for part in array.reshape(-1, *shape)]


def check_shape(
    what: str, tensor: TensorType, shape: tuple[int, ...], samples: str = "fixed"
) -> None:
    """It may be that of whole passes or, where a pass has one sample, that of the sample.

    `samples` is as for `Graph`.
    """
    batch, sample = (tensor.shape or (1,))[0], tensor.shape[1:]
    is_many = bool(shape and shape[0] and batch) and shape[1:] == sample
    is_single = shape == sample and (batch == 1 or samples == "free")
    if shape == tensor.shape or is_single:
        return
    if is_many and samples == "whole":
        raise ModelError(
            f"{what} has the shape {shape}, but the model is compiled for {tensor.shape}. Its "
            "operators mix along the first axis, so compile it with this shape"
        )
    if is_many and (samples == "free" or shape[0] % batch == 0):
        return
    count = "samples" if batch == 1 or samples == "free" else f"a multiple of {batch}"
    wanted = ", ".join([count, *map(str, sample)])
    is_permuted = shape[1:] != sample and sorted(shape[1:]) == sorted(sample)
    hint = "; put its axes in that order, with np.transpose" * is_permuted
    raise ModelError(f"{what} has the shape {shape}, but the model takes ({wanted}){hint}")


def _checked(what: str, value: Value, given: ArrayLike, graph: Graph) -> np.ndarray:
    """In the input's type, and with the samples' axis."""
    tensor = value.type
    try:
        array = np.asarray(given)
    except ValueError:
        raise ModelError(f"{what} has rows of different lengths") from None
    if np.ma.is_masked(given):
        raise ModelError(f"{what} has masked values; give each a number, with its method filled")
    check_shape(what, tensor, array.shape, graph.samples)
    array = _in_a_builtin_type(array)
    if not tensor.is_float:
        array = tensor.values.cast(array, what)
    elif array.dtype.kind not in "biuf":
        raise ModelError(f"{what} must hold numbers, not {array.dtype}")
    elif array.dtype.kind != "f" and array is given:  # raw pixels, or values for an int8 twin
        raise ModelError(
            f"{what} is {array.dtype}, but the model takes {tensor.dtype}; "
            "convert it, and scale it as in training"
        )
    elif (place := first_nan(array)) and _hides_nan(graph):
        raise ModelError(f"{what} has NaN at {place}")
    else:
        array = _narrowed(what, array, tensor)
    if isinstance(value.op, Input) and value.op.values:
        IntType.parse(value.op.values).cast(array, what)
    return array[None] if array.ndim < len(tensor.shape) else array


def _hides_nan(graph: Graph) -> bool:
    """Rounding would turn a NaN into a result that looks like any other."""
    return any("int" in v.dtype or v.dtype == "bipolar" for v in graph.values if not v.is_constant)


def _in_a_builtin_type(array: np.ndarray) -> np.ndarray:
    """Python's own numbers, and types such as ml_dtypes' bfloat16, as one of NumPy's."""
    if array.dtype.kind == "O":
        with contextlib.suppress(ValueError):
            return np.reshape(array.tolist(), array.shape)
    if array.dtype.kind == "V" and np.can_cast(array.dtype, np.float64):
        return array.astype(np.float64)
    return array


def _narrowed(what: str, array: np.ndarray, tensor: TensorType) -> np.ndarray:
    try:
        with np.errstate(over="raise"):
            return array.astype(tensor.container, copy=False)
    except FloatingPointError:
        raise ModelError(f"{what} has values that are too large for {tensor.dtype}") from None
