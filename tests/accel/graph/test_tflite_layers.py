"""TFLite's quantised operators, one at a time, against TFLite Micro."""

import numpy as np
import pytest
from tflite_models import RELU, RELU6, SAME, VALID, Network, Type, options, run_litert, run_micro

import accel

X, OTHER = Type("int8", 0.0371, -9), Type("int8", 0.0523, 14)
IMAGE = 1, 12, 11, 8


def int8(scale, zero_point=3):
    return Type("int8", scale, zero_point)


def scales(n, count):
    return n.rng.uniform(0.002, 0.006, count)


def bias(n, weights, data=X):
    return n.weights(
        (len(np.ravel(weights.type.scale)),), Type("int32", weights.type.scale * data.scale)
    )


def conv(n, size=3, groups=1, result=(1, 12, 11, 16), **fields):
    w = n.weights((16, size, size, 8 // groups), Type("int8", scales(n, 16)))
    table = options("Conv2D", **{"padding": SAME, "strideW": 1, "strideH": 1, **fields})
    n.op("CONV_2D", [n.input(IMAGE, X), w, bias(n, w)], n.tensor(result, int8(0.083)), table)


def depthwise(n, multiplier=1):
    w = n.weights((1, 3, 3, 8 * multiplier), Type("int8", scales(n, 8 * multiplier), axis=3))
    table = options("DepthwiseConv2D", strideW=2, strideH=2, depthMultiplier=multiplier)
    y = n.tensor((1, 6, 6, 8 * multiplier), int8(0.041))
    n.op("DEPTHWISE_CONV_2D", [n.input(IMAGE, X), w, bias(n, w)], y, table)


def transposed(n, padding, shape):
    w = n.weights((16, 3, 3, 8), Type("int8", scales(n, 16)))
    table = options("TransposeConv", padding=padding, strideW=2, strideH=2)
    n.op(
        "TRANSPOSE_CONV",
        [shape, w, n.input(IMAGE, X), bias(n, w)],
        n.tensor(shape, int8(0.07)),
        table,
    )


def dense(n, scale, biases=None):
    """With enough results that the multiplier's last bits show."""
    w = n.weights((64, 24), Type("int8", scale))
    b = n.tensor(
        (64,), Type("int32", scale * X.scale), n.random(64, "int32") if biases is None else biases
    )
    table = options("FullyConnected", keepNumDims=True)
    n.op(
        "FULLY_CONNECTED",
        [n.input((2, 2000, 24), X), w, b],
        n.tensor((2, 2000, 64), int8(0.071)),
        table,
    )


def huge_biases(n):
    """As where training has silenced a channel: its weights' scale is tiny."""
    dense(n, scales(n, 64) * 1e-4, n.rng.integers(-(2**30), 2**30, 64, np.int32) // 7)


def batch_matmul(n):
    operands = [n.input((3, 9, 20), X), n.input((3, 18, 20), OTHER)]
    n.op(
        "BATCH_MATMUL",
        operands,
        n.tensor((3, 9, 18), int8(0.83)),
        options("BatchMatMul", adjY=True),
    )


def binary(n, kind, scale, shape=(1, 40, 40, 16), is_constant=False, **fields):
    x, other = n.input((1, 40, 40, 16), X), (n.weights if is_constant else n.input)(shape, OTHER)
    n.op(kind, [x, other], n.tensor(x.shape, int8(scale)), options(kind.title(), **fields))


def reduce(n, kind, axes, scale, shape=(8, 7, 7, 64)):
    kept = [size for axis, size in enumerate(shape) if axis not in axes]
    n.op(kind, [n.input(shape, X), axes], n.tensor(kept, int8(scale)), options("Reducer"))


def pool(n, kind, size, padding, result, **fields):
    sizes = {"filterWidth": size, "filterHeight": size, "strideW": 2, "strideH": 2}
    table = options("Pool2D", padding=padding, **sizes, **fields)
    n.op(kind, [n.input(IMAGE, X)], n.tensor(result, X), table)


def unary(n, kind, result, table=None, source=X):
    """On every value that there is."""
    limits = np.iinfo(source.dtype)
    values = np.arange(limits.min, limits.max + 1).astype(source.dtype).reshape(1, -1, 16)
    n.op(kind, [n.input(values.shape, source, values)], n.tensor(values.shape, result), table)


def pad(n):
    n.op("PAD", [n.input(IMAGE, X), [[0, 0], [1, 2], [0, 1], [0, 0]]], n.tensor((1, 15, 12, 8), X))


def concatenation(n):
    parts = [n.input(IMAGE, X), n.input(IMAGE, X)]
    n.op("CONCATENATION", parts, n.tensor((1, 12, 11, 16), X), options("Concatenation", axis=-1))


def prelu(n):
    n.op(
        "PRELU", [n.input(IMAGE, X), n.weights((1, 1, 8), int8(0.004))], n.tensor(IMAGE, int8(0.03))
    )


def squared_difference(n):
    n.op(
        "SQUARED_DIFFERENCE",
        [n.input(IMAGE, X), n.input(IMAGE, OTHER)],
        n.tensor(IMAGE, int8(0.4, -128)),
    )


def softmax(n):
    y = n.tensor((30, 10), int8(1 / 256, -128))
    n.op("SOFTMAX", [n.input(y.shape, X)], y, options("Softmax", beta=0.8))


EXACT = {
    "conv": lambda n: conv(n, fusedActivationFunction=RELU6),
    "conv strided": lambda n: conv(n, 4, result=(1, 6, 4, 16), strideH=2, strideW=3),
    "conv dilated": lambda n: conv(n, result=(1, 8, 9, 16), padding=VALID, dilationHFactor=2),
    "conv in groups": lambda n: conv(n, groups=2),
    "depthwise": depthwise,
    "depthwise multiplied": lambda n: depthwise(n, 2),
    "transposed same": lambda n: transposed(n, SAME, [1, 24, 22, 16]),
    "transposed valid": lambda n: transposed(n, VALID, [1, 25, 23, 16]),
    "dense": lambda n: dense(n, 0.00437),
    "dense per channel": lambda n: dense(n, scales(n, 64)),
    "dense with huge biases": huge_biases,
    "batch matmul": batch_matmul,
    "add": lambda n: binary(n, "ADD", 0.0742, fusedActivationFunction=RELU),
    "add a constant": lambda n: binary(n, "ADD", 0.061, (16,), is_constant=True),
    "sub": lambda n: binary(n, "SUB", 0.0742),
    "mul": lambda n: binary(n, "MUL", 0.13),
    "mul broadcast": lambda n: binary(n, "MUL", 0.13, (1, 1, 1, 16)),
    "mul a number": lambda n: binary(n, "MUL", 0.021, (), is_constant=True),
    "mean": lambda n: reduce(n, "MEAN", [1, 2], 0.0093),
    "mean of channels": lambda n: reduce(n, "MEAN", [3], 0.0093, (8, 7, 7, 24)),
    "sum": lambda n: reduce(n, "SUM", [1], 0.11),
    "average pool": lambda n: pool(n, "AVERAGE_POOL_2D", 2, VALID, (1, 6, 5, 8)),
    "average pool padded": lambda n: pool(n, "AVERAGE_POOL_2D", 3, SAME, (1, 6, 6, 8)),
    "max pool": lambda n: pool(
        n, "MAX_POOL_2D", 3, SAME, (1, 6, 6, 8), fusedActivationFunction=RELU
    ),
    "quantize": lambda n: unary(n, "QUANTIZE", int8(0.0742)),
    "quantize uint8": lambda n: unary(n, "QUANTIZE", X, source=Type("uint8", 0.0117, 120)),
    "quantize to uint8": lambda n: unary(n, "QUANTIZE", Type("uint8", 0.0917, 120)),
    "quantize int16": lambda n: unary(n, "QUANTIZE", X, source=Type("int16", 0.0002)),
    "relu": lambda n: unary(n, "RELU", int8(0.0989, -128)),
    "pad": pad,
    "concatenation": concatenation,
}
CLOSE = {
    "logistic": lambda n: unary(n, "LOGISTIC", int8(1 / 256, -128)),
    "tanh": lambda n: unary(n, "TANH", int8(1 / 128, 0)),
    "hard swish": lambda n: unary(n, "HARD_SWISH", int8(0.021, -110)),
    "leaky relu": lambda n: unary(
        n, "LEAKY_RELU", int8(0.023, -90), options("LeakyRelu", alpha=0.1)
    ),
    "prelu": prelu,
    "squared difference": squared_difference,
    "softmax": softmax,
}


def steps_from(reference, build, folder, device, config):
    """How far the model is from the reference at most, and the model's layers."""
    build(n := Network())
    [wanted] = reference(n.content(), n.inputs)
    run = accel.compile(n.saved(folder), device, config).run(*n.inputs)
    [found] = run.outputs.values()
    assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
    assert len(np.unique(wanted)) > 20
    return np.abs(found.astype(int) - wanted).max(), run.layers


@pytest.mark.parametrize("name", EXACT | CLOSE)
def test_within_one_step_on_the_first_generation(name, tmp_path):
    steps, layers = steps_from(run_micro, (EXACT | CLOSE)[name], tmp_path, "sim", "default")
    assert steps <= 1
    assert all(row.device == "sim" for row in layers if row.macs)


@pytest.mark.parametrize("name", EXACT)
def test_exact_on_the_second_generation(name, tmp_path):
    assert steps_from(run_micro, EXACT[name], tmp_path, "cpu", "gen2")[0] == 0


@pytest.mark.parametrize("name", ["conv", "depthwise", "add", "mul", "mean", "average pool padded"])
def test_exact_on_its_simulator(name, tmp_path):
    steps, layers = steps_from(run_micro, EXACT[name], tmp_path, "sim", "gen2")
    assert steps == 0
    assert all(row.device == "sim" for row in layers if row.macs or "pool" in row.op)


def test_a_swish_is_one_exact_table_on_the_second_generation(tmp_path):
    def swish(n):
        x = n.input(IMAGE, X)
        gate = n.op("LOGISTIC", [x], n.tensor(IMAGE, Type("int8", 1 / 256, -128)))
        n.op("MUL", [x, gate], n.tensor(IMAGE, Type("int8", 0.03, -110)), options("Mul"))

    steps, layers = steps_from(run_micro, swish, tmp_path, "sim", "gen2")
    assert steps == 0
    assert [row.op for row in layers if row.op != "layout"] == ["lookup"]


def legacy(n):
    """Before int8, weights too were uint8 with a zero point, and one scale served all channels."""
    x, w = (
        n.input(IMAGE, Type("uint8", 0.04, 121)),
        n.weights((16, 3, 3, 8), Type("uint8", 0.004, 141)),
    )
    y = n.tensor((1, 12, 11, 16), Type("uint8", 0.11, 90))
    table = options("Conv2D", strideW=1, strideH=1)
    n.op("CONV_2D", [x, w, n.weights((16,), Type("int32", 0.04 * 0.004))], y, table)


def wide(n):
    x, w = (
        n.input(IMAGE, Type("int16", 0.001)),
        n.weights((16, 3, 3, 8), Type("int8", scales(n, 16))),
    )
    b, y = (
        n.weights((16,), Type("int64", w.type.scale * 0.001)),
        n.tensor((1, 12, 11, 16), Type("int16", 0.01)),
    )
    n.op("CONV_2D", [x, w, b], y, options("Conv2D", strideW=1, strideH=1))


def four_bits(n):
    packed = n.random(16 * 12, "uint8")
    w, x = n.tensor((16, 24), Type("int4", 0.05), packed), n.input((9, 24), X)
    n.op("FULLY_CONNECTED", [x, w, None], n.tensor((9, 16), int8(0.07)), options("FullyConnected"))


@pytest.mark.parametrize("config", ["default", "gen2"])
@pytest.mark.parametrize("build", [legacy, wide, four_bits])
def test_other_types_against_litert(build, config, tmp_path):
    steps, layers = steps_from(run_litert, build, tmp_path, "sim", config)
    assert steps <= 1
    assert {row.device for row in layers if row.macs} == {"sim"}
