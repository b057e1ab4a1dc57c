"""The integer norms, softmax, gates and attention, against the float functions in NumPy.

The bounds are those that docs/transformers.md states.
"""

import math

import ml_dtypes
import numpy as np
import pytest
from onnx_models import Network, run_onnxruntime

import accel
import isa

f32 = np.float32


def rounded(net, x, scale, zero_point):
    scale = np.asarray(scale, f32)
    return net.DequantizeLinear(net.QuantizeLinear(x, scale, zero_point), scale, zero_point)


def on_both(net, tmp_path, y, *inputs, op, config="gen2"):
    path = net.save(tmp_path / "model.onnx", y)
    run = accel.compile(path, "sim", config).run(*inputs)
    assert (op, "sim") in [(layer.op, layer.device) for layer in run.layers]
    assert [isa.check(program) for program in run.programs] == [[]]
    np.testing.assert_array_equal(run.outputs[y], accel.compile(path, "cpu", config)(*inputs))
    return run.outputs[y], run


def softmax(x):
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


@pytest.mark.parametrize(
    ("channels", "centred", "zero", "epsilon"),
    [
        (384, True, np.int16(0), 1e-12),
        (50, True, np.int8(-20), 1e-5),
        (1100, False, np.int16(300), 1e-5),
        (5, False, np.int8(3), 0.1),
    ],
)
def test_a_norm_is_near_the_float_one_for_rows_of_any_size(
    tmp_path, channels, centred, zero, epsilon
):
    net, step, most = Network(23), 2.0**-7, np.iinfo(zero.dtype).max - abs(int(zero))
    spreads = np.geomspace(8, most, 40)[:, None]
    x = np.rint((net.rng.normal(size=(40, channels)) + 0.5) * spreads).clip(-most, most) * step
    x[7, 2], x[8] = most * step, most * step  # an outlier, and a row with no spread
    op = net.LayerNormalization if centred else net.RMSNormalization
    y = op(rounded(net, net.input(*x.shape), step, zero), np.ones(channels, f32), epsilon=epsilon)
    found, _ = on_both(net, tmp_path, rounded(net, y, 2.0**-9, np.int16(0)), f32(x), op="norm")
    x = x - x.mean(axis=1, keepdims=True) * centred
    wanted = x / np.sqrt(np.mean(x * x, axis=1, keepdims=True) + epsilon)
    np.testing.assert_allclose(found, wanted, rtol=0.002, atol=0.01)


@pytest.mark.parametrize(
    ("channels", "zero", "step"),
    [(1000, np.int16(0), 2**-8), (7, np.int16(9), 0.01), (35, np.int8(0), 0.1)],
)
def test_a_softmax_is_near_the_float_one(tmp_path, channels, zero, step):
    net, most = Network(21), np.iinfo(zero.dtype).max - 9
    x = net.rng.normal(size=(200, channels)) * np.geomspace(0.1, 20, 200)[:, None]
    x = np.rint(x / step).clip(-most, most) * f32(step)
    y = net.Softmax(rounded(net, net.input(*x.shape), step, zero))
    if zero.dtype == np.int8:  # The host would keep one that ends an 8-bit model.
        identity = net.DequantizeLinear(np.eye(channels, dtype=np.int8), f32(1))
        y, most = net.MatMul(rounded(net, y, 1 / 255, np.int8(-128)), identity), 0.002 + 0.5 / 255
    else:
        y, most = rounded(net, y, 2.0**-15, np.int16(-16384)), 0.012
    found, _ = on_both(net, tmp_path, y, f32(x), op="softmax")
    np.testing.assert_allclose(found, softmax(x), atol=most)


GATES = {
    "gelu": (
        lambda net, x: net.Gelu(x),
        lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2,
        0.005,
    ),
    "silu": (lambda net, x: net.Mul(x, net.Sigmoid(x)), lambda x: x / (1 + np.exp(-x)), 0.009),
}


@pytest.mark.parametrize("name", GATES)
def test_an_activation_of_16_bits_is_near_the_float_one(tmp_path, name):
    (spell, function, most), net, step = GATES[name], Network(21), 2.0**-10
    x = np.arange(-(2**15), 2**15).reshape(-1, 64) * step
    y = rounded(
        net, spell(net, rounded(net, net.input(*x.shape), step, np.int16(0))), step, np.int16(0)
    )
    np.testing.assert_allclose(
        on_both(net, tmp_path, y, f32(x), op="gated")[0], function(x), atol=most
    )


@pytest.mark.parametrize(
    ("queries", "keys", "size", "mask", "config"),
    [
        (40, 128, 32, (1, 1), "gen2"),
        (1, 5, 16, None, "gen2"),
        (70, 300, 16, (2, 70), "gen2"),
        (9, 1100, 64, (1, 1), "gen2_zynq7020"),  # whose keys and values do not fit at once
    ],
)
def test_attention_is_near_the_float_one(tmp_path, queries, keys, size, mask, config):
    net, steps, zeros = Network(21), (0.03, 0.05, 1.0), np.int8([5, -9, 11])
    shapes = [(1, count, 2 * size) for count in (queries, keys, keys)]
    inputs = [
        f32(net.rng.integers(-110, 110, shape) * step)
        for shape, step in zip(shapes, steps, strict=True)
    ]
    parts = []
    for x, step, zero, order in zip(
        inputs, steps, zeros, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True
    ):
        whole = rounded(net, net.input(*x.shape), step, zero)
        parts.append(net.Transpose(net.Reshape(whole, [1, -1, 2, size]), perm=order))
    q, k, v = (x.reshape(1, -1, 2, size).transpose(0, 2, 1, 3) for x in inputs)
    scores, real = net.Mul(net.MatMul(*parts[:2]), f32(0.1)), q @ k.swapaxes(2, 3) * 0.1
    if mask:
        inputs.append(net.rng.random((1, *mask, keys)) < 0.5)
        scores = net.Where(net.input(*inputs[-1].shape, dtype="bool"), scores, f32(-np.inf))
        real = np.where(inputs[-1], real, -np.inf)
    y = rounded(net, net.MatMul(net.Softmax(scores), parts[2]), 2.0**-7, np.int16(0))
    found, _ = on_both(net, tmp_path, y, *inputs, op="attention", config=config)
    weights = softmax(real)
    lost = (weights * (weights < weights.max(axis=-1, keepdims=True) / 500)).sum(
        axis=-1, keepdims=True
    )
    assert np.all(np.abs(found - weights @ v) <= 110 * (0.025 + 2 * lost))
    assert np.sqrt(np.mean(np.square(found - weights @ v))) < 1


def grouped_layer(net, rows, inputs, outputs, size, form):
    groups, x = -(-inputs // size), rounded(net, net.input(rows, inputs), 0.04, np.int8(-7))
    scales = net.rng.uniform(0.2, 1, (groups, outputs)).astype(f32) / np.sqrt(inputs, dtype=f32) / 4
    if form == "int8":
        weights = net.rng.integers(-128, 128, (inputs, outputs), np.int8)
        y = net.MatMul(x, net.DequantizeLinear(weights, scales[0] / 16, axis=1))
    elif form.startswith("nbits"):
        packed = net.rng.integers(0, 256, (outputs, groups, size // 2), np.uint8)
        zeros = [net.rng.integers(0, 256, (outputs, -(-groups // 2)), np.uint8)] * form.endswith(
            "zeros"
        )
        options = {"K": inputs, "N": outputs, "bits": 4, "block_size": size}
        y = net.MatMulNBits(x, packed, scales.T.copy(), *zeros, domain="com.microsoft", **options)
    else:
        weights = net.rng.integers(-8, 8, (inputs, outputs)).astype(ml_dtypes.int4)
        y = net.MatMul(x, net.DequantizeLinear(weights, scales, axis=0, block_size=size))
    return rounded(net, net.Add(y, net.weights(outputs)), 0.05, np.int8(3))


@pytest.mark.parametrize("form", ["blocked", "nbits", "nbits with zeros"])
@pytest.mark.parametrize(
    ("rows", "inputs", "outputs", "size"), [(1, 256, 48, 32), (19, 100, 21, 16), (3, 200, 40, 128)]
)
def test_weights_in_groups_are_within_a_step(tmp_path, form, rows, inputs, outputs, size):
    net = Network(21)
    y, [x] = grouped_layer(net, rows, inputs, outputs, size, form), net.samples(1)
    found, run = on_both(net, tmp_path, y, x, op="dense")
    steps = np.abs(found - run_onnxruntime(tmp_path / "model.onnx", x)[0]) / 0.05
    assert steps.max() < 1.01
    assert np.mean(steps > 0.5) < 0.03
    assert run.macs == rows * inputs * outputs


def test_packed_weights_pay_for_one_row(tmp_path):
    def cycles(form):
        net = Network(21)
        y = grouped_layer(net, 1, 1536, 1536, 32, form)
        return (
            accel.compile(net.save(tmp_path / "model.onnx", y), "sim", "gen2")
            .run(*net.samples(1))
            .cycles
        )

    assert max(cycles("blocked"), cycles("nbits with zeros")) <= 0.65 * cycles("int8")


MOVES = {
    "channel shuffle": lambda net, x: net.Reshape(
        net.Transpose(net.Reshape(x, [4, 6, 2, 12]), perm=[0, 1, 3, 2]), [4, 6, 24]
    ),
    "time first": lambda net, x: net.Transpose(x, perm=[1, 0, 2]),
    "every other token, backwards": lambda net, x: net.Slice(x, [5], [-99], [1], [-2]),
    "windows": lambda net, x: net.Reshape(
        net.Transpose(net.Reshape(x, [2, 2, 2, 3, 24]), perm=[0, 2, 1, 3, 4]), [4, 6, 24]
    ),
    "both ends": lambda net, x: net.Concat(
        net.Slice(x, [4], [6], [1]), x, net.Slice(x, [0], [1], [1]), axis=1
    ),
}


@pytest.mark.parametrize("name", MOVES)
def test_moves_between_products_stay_in_the_program(tmp_path, name):
    def layer(x):
        weights = net.DequantizeLinear(net.rng.integers(-9, 9, (24, 24), np.int8), f32(1 / 32))
        return rounded(net, net.MatMul(x, weights), 1 / 16, np.int8(1))

    net = Network(21)
    y = layer(MOVES[name](net, layer(rounded(net, net.input(4, 6, 24), 1 / 32, np.int8(0)))))
    found, _ = on_both(net, tmp_path, y, *(inputs := net.samples(1)), op="dense")
    np.testing.assert_array_equal(found, run_onnxruntime(tmp_path / "model.onnx", *inputs)[0])
