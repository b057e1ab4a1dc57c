"""Integers are found whichever way they are spelt, and give onnxruntime's results."""

import numpy as np
import onnx
import pytest
from graphs import one_product, recorded
from quantizers import Attempt, f32

import isa
from accel.graph import compile_graph, ir

PADS = [1, 1, 1, 1]
BORDER = np.int64([0, 0, 1, 2, 0, 0, 2, 1])
THIN_BORDER = np.int64([0, 0, 1, 1] * 2)
FLOAT, INT32, UINT8 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT32, onnx.TensorProto.UINT8


def image(net, channels=16):
    return net.input(1, channels, 5, 4)


def sums(net, channels=16):
    """The result of a first layer, not rounded yet. Its bias keeps it off ties, as floats need."""
    data = net.quant(image(net), 0.4137)
    return net.Conv(data, net.kernel(channels, 16, 1, 1), net.weights(channels) / 4)


def narrow(net, scale=0.2371, channels=16, **options):
    return net.quant(sums(net, channels), scale, **options)


def by_channel(net, low, high, channels=16):
    return net.rng.uniform(low, high, (1, channels, 1, 1)).astype(f32)


def normalized(net, x):
    gamma, beta, mean, variance = net.rng.normal(size=(4, 16)).astype(f32)
    return net.BatchNormalization(x, gamma, beta, mean, variance**2 + f32(0.5))


def pooled(net, x, **attrs):
    return net.MaxPool(x, kernel_shape=[2, 2], **attrs)


def clipped(net, x, low, high, dtype=f32):
    return net.Clip(x, dtype(low), dtype(high))


def steps(net, scale=0.2371):
    return net.Div(sums(net), f32(scale))


def straight_through(net, x):
    return net.Add(x, net.Sub(net.Round(x), x))


def does_nothing(net, x):
    x = net.Dropout(net.Identity(net.Cast(x, to=FLOAT)))
    x = net.Transpose(net.Transpose(x, perm=[0, 2, 3, 1]), perm=[0, 3, 1, 2])
    x = net.Reshape(net.Flatten(x), np.int64([1, 16, 5, 4]))
    x = net.Add(f32(0), net.Mul(x, np.ones((16, 1, 1), f32)))
    x = net.Pad(net.Tile(x, np.int64([1] * 4)), np.int64([0] * 8))
    x = net.Slice(net.Concat(x, axis=2), np.int64([0]), np.int64([99]), np.int64([3]))
    return net.Neg(net.Neg(net.Expand(x, np.int64([1, 1, 1, 1]))))


# Each gives 16 channels, which a padded convolution then reads.
ON_THE_ACCELERATOR = {
    "operators that do nothing": lambda n: does_nothing(n, narrow(n)),
    "casts there and back": lambda n: n.qdq(
        sums(n), 0.0313, 120, "uint8", lambda x: n.Cast(n.Cast(x, to=INT32), to=UINT8)
    ),
    "dequantised by hand": lambda n: n.Mul(
        f32(0.03),
        n.Sub(n.Cast(n.QuantizeLinear(sums(n), f32(0.0313), np.uint8(99)), to=FLOAT), f32(99)),
    ),
    "quantised twice": lambda n: n.qdq(n.qdq(sums(n), 0.0313, 3), 0.0313, 131, "uint8"),
    "integer clip": lambda n: n.qdq(
        sums(n), 0.4171, 2, "uint8", lambda x: clipped(n, x, 1, 7, np.uint8)
    ),
    "integer max and min": lambda n: n.qdq(
        sums(n), 0.4171, between=lambda x: n.Min(n.Max(np.int8(-2), x), np.int8(1))
    ),
    "relu after dequantising": lambda n: n.Relu(n.qdq(sums(n), 0.0313, -9)),
    "relu after a pool": lambda n: n.Relu(pooled(n, narrow(n))),
    "clip on the grid": lambda n: clipped(n, narrow(n, 0.3), -0.9, 1.2),
    "round, then clip": lambda n: clipped(n, n.Round(steps(n)), -4, 3),
    "round, shift, clip": lambda n: n.Sub(
        clipped(n, n.Add(n.Round(steps(n)), f32(5)), 0, 15), f32(5)
    ),
    "clip, scale, round": lambda n: n.Round(n.Mul(clipped(n, sums(n), 0, 1), f32(7))),
    "straight through": lambda n: straight_through(n, clipped(n, steps(n), -8, 7)),
    "zero point": lambda n: narrow(n, 0.0313, bits=8, signed=0, zero=77),
    "bipolar": lambda n: n.bipolar(normalized(n, sums(n)), 0.37),
    "bipolar twice": lambda n: n.bipolar(pooled(n, n.bipolar(sums(n)))),
    "bipolar at a zero point": lambda n: n.bipolar(n.qdq(sums(n), 0.7137, 93, "uint8")),
    "bipolar as bits": lambda n: n.Div(n.Add(n.bipolar(sums(n)), f32(1)), f32(2)),
    "sign": lambda n: n.Sign(normalized(n, sums(n))),
    "sign with zeros": lambda n: n.Sign(narrow(n, 0.7137)),
    "sign of a sign": lambda n: n.Sign(n.Add(n.Sign(narrow(n, 0.7137)), f32(0.1))),
    "where greater": lambda n: n.Where(n.Greater(narrow(n, 0.7137), f32(0)), f32(1), f32(-1)),
    "where less": lambda n: n.Where(n.Less(by_channel(n, -1, 1), sums(n)), f32(-2), f32(2)),
    "heaviside": lambda n: n.Cast(n.Not(n.LessOrEqual(narrow(n, 0.1), f32(0.3))), to=FLOAT),
    "twice a bit, less one": lambda n: n.Sub(
        n.Mul(n.Cast(n.GreaterOrEqual(narrow(n), f32(0)), to=FLOAT), f32(2)), f32(1)
    ),
    "zero border": lambda n: n.Pad(n.qdq(sums(n), 0.0313, 9), BORDER),
    "integer border": lambda n: n.qdq(
        sums(n), 0.0313, 9, "uint8", lambda x: n.Pad(x, BORDER, np.uint8(9))
    ),
    "two borders": lambda n: n.Pad(n.Pad(n.bipolar(sums(n)), BORDER), BORDER),
    "border before the quantiser": lambda n: n.quant(n.Pad(n.Relu(sums(n)), BORDER), 0.2371),
    "pool of a border of -inf": lambda n: pooled(n, n.Pad(narrow(n), THIN_BORDER, f32(-np.inf))),
    "pool of a border after relu": lambda n: pooled(
        n, n.Pad(n.qdq(n.Relu(sums(n)), 0.0313), THIN_BORDER)
    ),
    "pool before the quantiser": lambda n: n.quant(
        n.Relu(pooled(n, normalized(n, sums(n)))), 0.2371, signed=0
    ),
    "pool of negative scales": lambda n: n.quant(pooled(n, normalized(n, narrow(n))), 0.2913),
    "average of four": lambda n: n.AveragePool(narrow(n), kernel_shape=[2, 2]),
    "sum of like scale": lambda n: n.Add(narrow(n), narrow(n, signed=0)),
    "difference of related scales": lambda n: n.Sub(narrow(n, 0.2), narrow(n, 0.6, bits=2)),
    "sum of signs": lambda n: n.Sum(*(n.bipolar(sums(n)) for _ in range(3))),
    "joined": lambda n: n.Concat(narrow(n, channels=5), narrow(n, channels=11, signed=0), axis=1),
    "joined, with two zero points": lambda n: n.Concat(
        narrow(n, 0.0171, 8, bits=8, signed=0), narrow(n, 0.0171, 8, signed=0), axis=-3
    ),
    "joined, with related scales": lambda n: n.Concat(
        narrow(n, 0.25, 8), narrow(n, 0.75, 8), axis=1
    ),
    "joined before the quantiser": lambda n: n.quant(
        n.Relu(n.Concat(sums(n, 8), normalized(n, sums(n)), axis=1)), 0.2371
    ),
    "joined with zeros": lambda n: n.Concat(
        narrow(n, channels=12), np.zeros((1, 4, 5, 4), f32), axis=1
    ),
}
WITH_THE_HOSTS_HELP = {
    "unbounded round, then clip": lambda n: clipped(
        n, n.Mul(n.Round(n.Div(image(n), f32(0.25))), f32(0.25)), -1, 1.5
    ),
    "round of a tanh": lambda n: n.Round(n.Mul(n.Tanh(image(n)), f32(3))),
    "floor": lambda n: clipped(n, n.Floor(n.Add(steps(n), f32(0.5))), -8, 7),
    "sign of floats": lambda n: n.Sign(image(n)),
    "mask": lambda n: n.Cast(n.input(1, 16, 5, 4, dtype="bool"), to=FLOAT),
    "pixels": lambda n: n.Div(
        n.Sub(n.Cast(n.input(1, 16, 5, 4, dtype="uint8"), to=FLOAT), by_channel(n, 90, 130)),
        f32(58),
    ),
    "sixteen bits": lambda n: n.qdq(sums(n), 0.00013, 30000, "uint16"),
    "sum of nine bits": lambda n: n.Add(n.qdq(sums(n), 0.0313), n.qdq(sums(n), 0.0313, 7)),
    "magnitude": lambda n: n.Abs(n.qdq(sums(n), 0.0313, 7)),
    "larger of two": lambda n: n.Max(narrow(n), narrow(n, 2 * 0.2371, zero=2)),
    "masked": lambda n: n.Where(n.input(1, 1, 5, 4, dtype="bool"), narrow(n), f32(0)),
    "border of ones": lambda n: n.Pad(n.bipolar(sums(n)), BORDER, f32(1)),
    "border off the grid": lambda n: n.Pad(n.bipolar(sums(n), 0.37), BORDER, f32(1)),
    "border of a fractional zero point": lambda n: n.Pad(narrow(n, zero=0.5), BORDER),
    "border of channels": lambda n: n.Pad(narrow(n, channels=10), np.int64([0, 3, 0, 0] * 2)),
    "reflected border": lambda n: n.Pad(narrow(n), BORDER, mode="reflect"),
    "an offset for each pixel": lambda n: n.Add(narrow(n), n.weights(1, 16, 5, 4)),
    "joined, with unrelated scales": lambda n: n.Concat(
        narrow(n, 0.2371, 5), narrow(n, 0.3119, 11), axis=1
    ),
    "joined by rows": lambda n: n.Concat(narrow(n), n.qdq(sums(n), 0.2371), axis=2),
    "joined with a real constant": lambda n: n.Concat(n.weights(1, 16, 2, 4), narrow(n), axis=2),
    "scales that alternate": lambda n: narrow(n, np.resize([0.2371, 0.3119], (1, 16, 1, 1))),
    "shuffled": lambda n: n.Reshape(
        n.Transpose(n.Reshape(narrow(n), np.int64([1, 2, 8, 5, 4])), perm=[0, 2, 1, 3, 4]),
        np.int64([1, 16, 5, 4]),
    ),
    "every other pixel": lambda n: n.Slice(narrow(n), *np.int64([[9], [-9], [2], [-2]])),
    "enlarged": lambda n: n.Resize(narrow(n), "", f32([1, 1, 2, 2]), mode="nearest"),
    "enlarged before the quantiser": lambda n: n.quant(
        n.DepthToSpace(sums(n, 64), blocksize=2), 0.2371
    ),
    "least of each column": lambda n: n.ReduceMin(narrow(n), np.int64([2])),
    "sum of each row": lambda n: n.ReduceSum(narrow(n), np.int64([3])),
}


def then_a_convolution(build, name):
    channels = 24 if name == "joined before the quantiser" else 16
    return lambda net: net.conv(build(net), channels, pads=PADS)


def assert_products_are_offloaded(run):
    assert {layer.device for layer in run.layers if layer.macs} == {"sim"}
    assert run.host.macs == 0


@pytest.mark.parametrize("name", ON_THE_ACCELERATOR)
def test_these_leave_one_program(name, tmp_path):
    run = Attempt(then_a_convolution(ON_THE_ACCELERATOR[name], name), tmp_path).checked_run()
    assert_products_are_offloaded(run)
    assert len(run.programs) == 1


@pytest.mark.parametrize("name", WITH_THE_HOSTS_HELP)
def test_these_leave_every_product_on_the_accelerator(name, tmp_path):
    attempt = Attempt(then_a_convolution(WITH_THE_HOSTS_HELP[name], name), tmp_path)
    assert_products_are_offloaded(attempt.checked_run())


def scaled_by_channel(net):
    return narrow(net, by_channel(net, 0.2, 0.4), zero=1)


def signal(net):
    return net.Conv(net.quant(net.input(1, 16, 9), 0.4137), net.kernel(16, 16, 1), net.weights(16))


def as_rows(net, x):
    return net.Reshape(x, np.int64([1, 16, 20]))


def on_a_grid(net, *shape):
    """Floats that were quantised before export, with a step for each output."""
    whole = net.rng.integers(-127, 128, shape)
    return (whole.T * net.rng.uniform(0.001, 0.002, shape[0])).T.astype(f32)


def stored(net, shape, dtype, zero, scale=0.0037, **attrs):
    limits = np.iinfo(dtype)
    whole = net.rng.integers(limits.min, limits.max + 1, shape).astype(dtype)
    return net.DequantizeLinear(whole, f32(scale), np.full(np.shape(scale), zero, dtype), **attrs)


ONE_PROGRAM = {
    "a scale for each channel, depthwise": lambda n: n.conv(
        scaled_by_channel(n), 16, group=16, pads=PADS
    ),
    "a scale for each channel, with a multiplier": lambda n: n.conv(
        pooled(n, n.qdq(sums(n), n.rng.uniform(0.02, 0.04, 16), 5, axis=1)), 16, 32, group=16
    ),
    "a scale for each group": lambda n: n.conv(
        n.Mul(narrow(n), np.repeat(by_channel(n, -1, 1, 4), 4, axis=1)), 16, group=4, pads=PADS
    ),
    "a scale for each channel, in a signal": lambda n: n.Conv(
        n.quant(
            signal(n),
            by_channel(n, 0.2, 0.4)[..., 0],
        ),
        n.kernel(16, 1, 3),
        group=16,
    ),
    "a batch norm, depthwise": lambda n: n.conv(normalized(n, narrow(n)), 16, group=16),
    "a border of ones": lambda n: n.conv(n.Pad(n.bipolar(sums(n), 0.5), BORDER, f32(0.5)), 16),
    "a border off the grid": lambda n: n.conv(n.Pad(narrow(n), BORDER, f32(0.1)), 16),
    "a causal border": lambda n: n.Conv(
        n.Pad(
            n.bipolar(signal(n)),
            np.int64([0, 0, 2, 0, 0, 0]),
            f32(-1),
        ),
        n.kernel(16, 16, 3),
    ),
    "weights on a grid": lambda n: n.Conv(narrow(n), on_a_grid(n, 16, 1, 3, 3), group=16),
    "weights cast and scaled": lambda n: n.Conv(
        narrow(n),
        n.Mul(n.Cast(n.rng.integers(-99, 99, (5, 16, 1, 1), np.int8), to=FLOAT), f32(0.013)),
    ),
    "weights of sixteen bits": lambda n: n.Conv(
        narrow(n), stored(n, (5, 16, 3, 3), "uint16", 31000, 1e-5), pads=PADS
    ),
    "a transposed convolution with offsets": lambda n: n.ConvTranspose(
        n.Add(narrow(n), by_channel(n, -1, 1)), n.kernel(16, 3, 3, 2), strides=[2, 3], pads=PADS
    ),
    "a mean, then a dense layer": lambda n: n.Gemm(
        n.ReduceMean(n.bipolar(sums(n)), np.int64([2, 3]), keepdims=0), n.kernel(9, 16), transB=1
    ),
    "a scale for each sample": lambda n: n.conv(
        n.quant(n.input(2, 16, 4, 4), f32([0.3, 0.4137]).reshape(2, 1, 1, 1)), 16, pads=PADS
    ),
    "a scale for each token": lambda n: n.MatMul(
        n.qdq(n.input(1, 7, 20), n.rng.uniform(0.02, 0.04, 7), 3, axis=1), n.kernel(20, 9)
    ),
    "a scale for each block of weights": lambda n: n.MatMul(
        n.qdq(n.input(3, 170), 0.0313, 3),
        stored(n, (170, 9), "int8", 0, n.rng.uniform(0.01, 0.02, (11, 9)), axis=0, block_size=16),
    ),
    "weights on the left": lambda n: n.MatMul(n.kernel(9, 16), as_rows(n, n.bipolar(image(n)))),
    "a stack of unsigned weights": lambda n: n.MatMul(
        n.qdq(n.input(3, 7, 20), 0.0313, 3), stored(n, (3, 20, 9), "uint8", 121)
    ),
    "a stack of integer weights": lambda n: n.MatMulInteger(
        n.input(3, 7, 20, dtype="uint8"),
        n.rng.integers(0, 256, (3, 20, 9), np.uint8),
        np.uint8(3),
        np.uint8(121),
    ),
    "two activations of sixteen bits": lambda n: n.MatMul(
        n.qdq(n.input(2, 7, 20), 0.00013, 99, "int16"), n.qdq(n.input(2, 20, 9), 0.0313, 3)
    ),
    "an embedding": lambda n: n.MatMul(
        n.Gather(stored(n, (256, 20), "uint8", 121), n.Cast(n.input(7, dtype="uint8"), to=INT32)),
        n.kernel(20, 9),
    ),
}


@pytest.mark.parametrize("name", ONE_PROGRAM)
def test_products_of_every_form(name, tmp_path):
    run = Attempt(ONE_PROGRAM[name], tmp_path).checked_run()
    assert_products_are_offloaded(run)
    assert len(run.programs) == 1


@pytest.mark.parametrize(
    ("annotation", "values"),
    [("BIPOLAR", [-1, 1]), ("BINARY", [0, 1]), ("TERNARY", [-1, 0, 1]), ("UINT8", range(256))],
)
def test_an_annotated_input_is_integers(annotation, values, tmp_path):
    def annotate(model):
        note = model.graph.quantization_annotation.add(tensor_name="input0")
        note.quant_parameter_tensor_names.add(key="finn_datatype", value=annotation)

    def build(net):
        return net.conv(net.Sub(net.Mul(image(net), f32(2)), f32(1)), 16, pads=PADS)

    attempt = Attempt(build, tmp_path, annotate)
    attempt.inputs = [np.random.default_rng(0).choice(values, (1, 16, 5, 4)).astype(f32)]
    assert_products_are_offloaded(attempt.checked_run())


def test_a_wide_product_that_has_its_rounding_keeps_it():
    x, w = np.int16([[3000, -2000, 500]]), np.int8([[1, 2, 3], [-4, 5, 6]])
    rounding = recorded(isa.Requant(1, 0, 8))
    graph = one_product(ir.Dense, x, "int16", w, "int8", rounding=rounding)
    np.testing.assert_array_equal(compile_graph(graph, "cpu")(x), np.rint(x @ w.T / 256))
