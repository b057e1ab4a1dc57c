"""What WGSL lacks, and the limits of the devices that run it."""

import math
import operator
import sys

import numpy as np
import pytest
from graphs import an_input, graph_to

import accel
import topi_accel as topi
from accel import ir, te
from accel.errors import DeviceError, ScheduleError, UnsupportedError
from accel.graph import compile_graph
from accel.graph import ir as graph_ir

RNG = np.random.default_rng(0)


def on_vulkan(operator, *arrays):
    """The results of a function of single values, at each place of `arrays`."""
    inputs = [te.placeholder(x.shape, x.dtype) for x in arrays]

    def output(n):
        return te.compute(arrays[0].shape, lambda i: operator(*(x[i] for x in inputs))[n])

    outputs = list(map(output, range(len(operator(*(x[0] for x in inputs))))))
    results = [np.empty(y.shape, y.dtype) for y in outputs]
    with accel.target.create("vulkan"):
        accel.build(topi.generic.schedule(outputs), inputs + outputs)(*arrays, *results)
    return results


def of_every_size(dtype, count=4000):
    limits = np.iinfo(dtype)
    values = RNG.integers(limits.min, limits.max, count, dtype, endpoint=True)
    return values >> RNG.integers(0, limits.bits, count, dtype)


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_two_words_make_one_integer(dtype):
    def results(a, b):
        ops = operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.lt
        floats = [
            a.astype("float32"),
            b.astype("float64"),
            (a >> 1).astype("float32").astype(dtype),
        ]
        return [*(op(a, b) for op in ops), a << (b & 63), a >> (b & 63), *floats]

    a, b = of_every_size(dtype), of_every_size(dtype)
    with np.errstate(divide="ignore"):
        expected = results(a, b)
    for actual, wanted in zip(on_vulkan(results, a, b), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted, strict=True)


def test_each_operation_of_floats_is_rounded_as_on_the_cpu():
    """A driver would rather multiply by a reciprocal, fuse, and regroup."""

    def results(a, b, c):
        return [a / b, a / 0.3, a * b + c, a * 0.1 * 0.7, a + c - c]

    scales = 2.0 ** RNG.integers(-40, 40, (3, 20_000))
    arrays = list((RNG.standard_normal(scales.shape) * scales).astype(np.float32))
    for actual, wanted in zip(on_vulkan(results, *arrays), results(*arrays), strict=True):
        np.testing.assert_array_equal(actual, wanted, strict=True)


FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "log", "log2", "log10", "sqrt")},
    **{name + h: getattr(np, name + h) for name in ("sin", "cos", "tan") for h in ("", "h")},
    **{f"a{x}{h}": getattr(np, f"arc{x}{h}") for x in ("sin", "cos", "tan") for h in ("", "h")},
    "erf": np.vectorize(math.erf),
}


def test_the_functions_of_floats():
    sizes = [*np.geomspace(1e-6, 80, 300), *np.linspace(0, 3, 301), 1e4]
    x = np.float32([*sizes, *np.negative(sizes), np.nan])
    y = RNG.choice(np.float32([0, 1, 2, 3, -1, -2, 0.5, -1.7]), x.shape)

    def results(a, b):
        return [*(ir.Unary(a.dtype, name, a) for name in FUNCTIONS), ir.binary("pow", a, b)]

    with np.errstate(all="ignore"):
        wide = x.astype(np.float64)
        expected = [*(f(wide).astype(x.dtype) for f in FUNCTIONS.values()), x**y]
    for name, *pair in zip([*FUNCTIONS, "pow"], on_vulkan(results, x, y), expected, strict=True):
        np.testing.assert_allclose(*pair, 2e-5, 1e-6 * name.startswith("log"), err_msg=name)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16"])
def test_threads_write_their_own_parts_of_a_word(dtype):
    """The values pass through shared memory, and the last word is only partly used."""
    x = te.placeholder((63,), dtype)
    s = te.create_schedule(y := topi.flip(x, 0))
    s[y].bind(y.op.axis[0], thread := te.thread_axis("threadIdx.x"))
    shared = s.cache_read(x, "shared", [y])
    s[shared].compute_at(s[y], y.op.axis[0])
    s[shared].bind(shared.op.axis[0], thread)
    values = (of_every_size("int32", 63) // 2).astype(dtype)
    result = accel.nd.array(~values[::-1], "vulkan")
    accel.build(s, [x, y], "vulkan")(values, result)
    assert result.numpy().tolist() == values[::-1].tolist()


def test_a_grid_may_be_longer_than_the_devices():
    s = te.create_schedule(y := te.compute((140_000,), lambda i: i))
    s[y].bind(y.op.axis[0], te.thread_axis("blockIdx.x"))
    accel.build(s, [y], "vulkan")(result := np.empty(y.shape, np.int32))
    assert (result == np.arange(140_000)).all()


def test_scalars_of_every_type():
    numbers = {"bool": True, "int8": -3, "uint32": 2**32 - 1, "int64": -(2**40), "float64": 0.1}
    symbols = [te.var(dtype, dtype) for dtype in numbers]
    outputs = [te.compute((), lambda: symbol) for symbol in symbols]  # noqa: B023
    results = [np.empty((), dtype) for dtype in numbers]
    kernel = accel.build(te.create_schedule(outputs), symbols + outputs, "vulkan")
    kernel(*numbers.values(), *results)
    assert [result.item() for result in results] == list(numbers.values())


def test_a_long_loop_is_right_or_refused():
    """Lavapipe would end it early and say nothing."""
    x = te.placeholder((te.var("n"),), "int32")
    kernel = accel.build(te.create_schedule(y := topi.sum(x)), [x, y], "vulkan")
    result = np.empty(y.shape, np.int32)
    try:
        kernel(np.ones(70_000, np.int32), result)
        assert result == 70_000
    except DeviceError as error:
        assert "65,535 steps" in str(error)  # noqa: PT017
    kernel(np.ones(60_000, np.int32), result)
    assert result == 60_000


def test_what_wgsl_cannot_do_is_refused():
    y = topi.exp(x := te.placeholder((4,), "float64"))
    with pytest.raises(UnsupportedError, match="no exp of float64"):
        accel.build(te.create_schedule(y), [x, y], "metal")


def test_too_many_arrays_are_refused_before_the_launch(monkeypatch):
    driver = accel.device("vulkan")._driver()
    monkeypatch.setattr(driver, "limits", driver.limits._replace(arrays=3))
    with pytest.raises(ScheduleError, match="it uses 4 arrays, but .* allows 3"):
        on_vulkan(lambda a, b, c: [a + b + c], *np.ones((3, 5), np.float32))


def test_a_model_leaves_float64_to_the_host():
    x = RNG.standard_normal((1, 9))
    graph = graph_to(graph_ir.library("exp", an_input(x.shape, "float64")).named("y"))
    run = compile_graph(graph, "vulkan").run(x)
    np.testing.assert_allclose(run.outputs["y"], np.exp(x), 1e-14)
    assert [layer.device for layer in run.layers] == ["cpu"]


def test_metal_has_the_source_of_vulkan():
    x, w = te.placeholder((64, 256), "int8"), te.placeholder((96, 256), "int8")
    y = topi.nn.dense(x, w, out_dtype="int32")

    def source(name):
        with accel.target.create(name):
            return accel.build(topi.generic.schedule(y), [x, w, y]).get_source()

    assert "dot4I8Packed" in source("metal") == source("vulkan")
    assert sys.platform == "darwin" or "takes a Mac" in accel.device("metal").missing
