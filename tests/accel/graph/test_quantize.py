"""`accel.quantize` and `accel.compare`. onnxruntime runs both the float and the quantised file."""

import dataclasses

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_models import Network, quantized, run_onnxruntime
from transformer_models import Encoder

import accel
from accel.errors import AccuracyWarning, ModelError

f32 = np.float32
SMALL = Encoder(layers=1)


def error(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


@pytest.fixture
def quantize(tmp_path):
    def quantize(source, *samples, **options):
        source = source if samples else source.save(tmp_path / "float.onnx")
        samples = samples or SMALL.samples(16)
        accuracy = accel.quantize(
            source, *samples, output=(path := tmp_path / "out.onnx"), **options
        )
        return (
            accuracy,
            path,
            run_onnxruntime(path, *samples)[0],
            run_onnxruntime(source, *samples)[0],
        )

    return quantize


def stored_types(path):
    return {
        onnx.TensorProto.DataType.Name(each.data_type) for each in onnx.load(path).graph.initializer
    }


@pytest.mark.parametrize(("config", "has_16_bits"), [(None, False), ("gen2", True)])
def test_it_reports_the_error_that_onnxruntime_gives(quantize, config, has_16_bits):
    accuracy, path, found, wanted = quantize(SMALL, config=config)
    [(reported, cosine)] = accuracy.outputs.values()
    assert reported == pytest.approx(error(found, wanted), rel=0.02)
    assert 0.998 < cosine < 1
    assert ("INT16" in stored_types(path)) == has_16_bits


@pytest.mark.parametrize("config", [None, "gen2"])
@pytest.mark.parametrize("form", ["product", "where", "input", "never seen"])
def test_a_mask_is_left_alone(quantize, tmp_path, form, config):
    net = Network()
    scores, given = net.MatMul(net.input("n", 8), net.weights(8, 8)), net.input("n", 8)
    x, keep = net.samples(32)[0], np.tile(f32([1, 1, 0, 1, 0, 0, 1, 0]), (32, 1))
    if form == "input":
        y, keep = net.Add(scores, given), np.where(keep, f32(0), f32(-np.inf))
    elif form == "where":
        y = net.Where(net.Greater(given, f32(0)), scores, f32(-1e9))
    else:
        y = net.Add(scores, net.Mul(net.Sub(given, f32(1)), f32(1e4)))
    source = net.save(tmp_path / "float.onnx", net.Softmax(y))
    _, path, *_ = quantize(
        source, x, np.ones_like(keep) if form == "never seen" else keep, config=config
    )
    found = accel.compile(path, config=config)(x, keep)
    np.testing.assert_allclose(found, run_onnxruntime(source, x, keep)[0], atol=0.02)


def test_smoothing_saves_a_model_with_an_outlier_channel(quantize, tmp_path):
    net = Network()
    gain, weights = np.ones(32, f32), net.weights(32, 32)
    gain[3], weights[3] = 200, weights[3] / 200
    y = net.MatMul(net.LayerNormalization(net.input("n", 9, 32), gain), weights)
    source, [x] = net.save(tmp_path / "float.onnx", y), net.samples(16)
    assert error(*quantize(source, x, config="gen2")[2:]) < 0.03
    with pytest.warns(AccuracyWarning, match="These layers lose the most: 'MatMul1' "):
        assert error(*quantize(source, x, config="gen2", smoothing=0)[2:]) > 0.25


def test_an_activation_gets_16_bits_where_it_has_outliers(quantize, tmp_path):
    net = Network(20)
    first, second = net.weights(64, 32).T.copy(), net.weights(16, 64).T.copy()
    first[:, 5], second[5] = first[:, 5] * 100, second[5] / 100
    y = net.MatMul(net.Gelu(net.MatMul(net.input("n", 9, 32), first)), second)
    source, [x] = net.save(tmp_path / "float.onnx", y), net.samples(16)
    _, path, _, wanted = quantize(source, x, config="gen2")
    model = accel.compile(path, config="gen2")
    assert error(model(x), wanted) < 0.05
    assert [row.op for row in model.run(x[:1]).layers if row.device == "sim"] == [
        "dense",
        "gated",
        "dense",
    ]


@pytest.mark.parametrize("method", ["percentile", "mse"])
def test_other_methods_give_up_a_stray_value(quantize, tmp_path, method):
    def step(**options):
        path = quantize(source, x, **options)[1]
        return next(
            onnx.numpy_helper.to_array(t)
            for t in onnx.load(path).graph.initializer
            if t.name.startswith("input0_Quant")
        )

    net = Network()
    source = net.save(
        tmp_path / "float.onnx", net.MatMul(net.input("n", 2000, 16), net.weights(16, 4))
    )
    [x] = net.samples(4)
    x[0, 0, 0] = 30
    assert step() == pytest.approx((30 - x.min()) / 255)
    assert step(method=method) < 0.8 * step()


def test_nodes_can_stay_in_float(quantize):
    _, path, *_ = quantize(SMALL, config="gen2", keep_float=["MatMul1[0-9]"])
    run = accel.compile(path, config="gen2").run(*SMALL.samples(1))
    assert run.host.macs == 3 * 12 * 32 * 32
    with pytest.raises(ModelError, match="no node has the name or the operator 'Matmul'"):
        quantize(SMALL, keep_float="Matmul")


@pytest.mark.parametrize("group_size", [0, 16])
def test_weights_of_4_bits_stay_on_the_accelerator(quantize, group_size):
    _, path, _, wanted = quantize(SMALL, config="gen2", weight_bits=4, group_size=group_size)
    model = accel.compile(path, config="gen2")
    assert "INT4" in stored_types(path)
    assert len(model.programs) == 1
    assert 0.04 < error(model(*SMALL.samples(16)), wanted) < 0.2


def test_symbolic_sizes_stay_symbolic(quantize, tmp_path):
    net = Network()
    y = net.MatMul(
        net.LayerNormalization(net.input("n", "tokens", 8), np.ones(8, f32)), net.weights(8, 8)
    )
    source, rng = net.save(tmp_path / "float.onnx", y), np.random.default_rng(0)
    _, path, *_ = quantize(source, f32(rng.normal(size=(8, 30, 8))), config="gen2")
    x = f32(rng.normal(size=(2, 5, 8)))
    assert error(run_onnxruntime(path, x)[0], run_onnxruntime(source, x)[0]) < 0.05


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"method": "entropy"}, "there are minmax, percentile, mse"),
        ({"weight_bits": 3}, "4 or 8 bits"),
        ({"group_size": -1}, "whole number of inputs"),
        ({"smoothing": 2}, "from 0 to 1"),
    ],
)
def test_a_bad_option_is_refused(quantize, options, problem):
    with pytest.raises(ModelError, match=problem):
        quantize(SMALL, **options)


def test_a_convolutional_network_stays_one_program_of_8_bits(quantize, tmp_path):
    def conv(x, channels=8):
        return net.Conv(x, net.weights(8, channels, 3, 3), net.weights(8), pads=[1] * 4)

    net = Network()
    x = net.MaxPool(net.Relu(conv(net.input("n", 3, 8, 8), 3)), kernel_shape=[2, 2], strides=[2, 2])
    y = net.HardSwish(conv(x))
    y = net.Mul(y, net.HardSigmoid(conv(net.GlobalAveragePool(y))))
    y = conv(net.Concat(net.Relu(net.Add(x, y)), net.LeakyRelu(conv(x)), axis=1), 16)
    y = net.Gemm(net.Flatten(net.AveragePool(y, kernel_shape=[2, 2])), net.weights(5, 72), transB=1)
    source, [x] = net.save(tmp_path / "float.onnx", y), net.samples(16)
    _, path, found, wanted = quantize(source, x, config="gen2")
    model = accel.compile(path, config="gen2")
    assert (len(model.programs), "INT16" in stored_types(path)) == (1, False)
    assert max(error(found, wanted), error(model(x), wanted)) < 0.05


def test_a_comparison_shows_where_the_error_comes_in(quantize, tmp_path):
    _, path, _, wanted = quantize(SMALL, config="gen2")
    model, inputs = accel.compile(path, config="gen2"), SMALL.samples(16)
    accuracy = accel.compare(model, source := tmp_path / "float.onnx", *inputs)
    rows = [row for row in model.run(*(x[:1] for x in inputs)).layers if row.device == "sim"]
    assert {row.name for row in rows} <= accuracy.layers.keys()
    assert 0 < max(accuracy.layers.values()) < 0.05
    assert next(iter(accuracy.outputs.values())).error == pytest.approx(
        error(model(*inputs), wanted), 1e-3
    )

    changed = onnx.load(source)
    last = [node for node in changed.graph.node if node.op_type == "MatMul"][-1]
    weights = next(each for each in changed.graph.initializer if each.name == last.input[1])
    weights.CopyFrom(
        onnx.numpy_helper.from_array(-onnx.numpy_helper.to_array(weights), weights.name)
    )
    onnx.save(changed, source)
    errors = accel.compare(model, source, *inputs).layers
    assert next(row.name for row in rows if errors[row.name] > 0.05) == last.name


def test_a_comparison_with_another_model_is_refused(quantize, tmp_path):
    model = accel.compile(quantize(SMALL)[1], "cpu")
    for other, problem in [({"mask": None}, "has 1 input"), ({"end": "mean"}, "has the shape")]:
        with pytest.raises(ModelError, match=problem):
            accel.compare(
                model,
                dataclasses.replace(SMALL, **other).save(tmp_path / "other.onnx"),
                *SMALL.samples(1),
            )


def test_onnxruntime_can_optimise_a_file_for_gen2(quantize, tmp_path):
    net = Network()
    y = net.Transpose(net.MatMul(net.input("n", 4, 8), net.weights(8, 8)), perm=[0, 2, 1])
    source, [x] = (
        net.save(tmp_path / "float.onnx", net.MatMul(y, net.weights(4, 4))),
        net.samples(8),
    )
    _, path, found, _ = quantize(source, x, config="gen2")
    assert onnxruntime.InferenceSession(path).run(None, {"input0": x})[0].shape == found.shape


@pytest.mark.parametrize("operator", ["Div", "Mul"])
def test_a_large_factor_on_the_data_is_no_mask(quantize, tmp_path, operator):
    net = Network()
    y = net.MatMul(
        net.Abs(getattr(net, operator)(net.input("n", 8), f32(32768))), net.weights(8, 8)
    )
    assert "INT8" in stored_types(
        quantize(net.save(tmp_path / "float.onnx", y), *net.samples(8))[1]
    )


def test_layers_behind_an_unknown_node_are_quantised_too(quantize, tmp_path):
    net = Network()
    y = net.Add(net.MatMul(net.input("n", 3, 8), net.weights(8, 3)), 9 * np.eye(3, dtype=f32))
    y = net.MatMul(net.Inverse(y, domain="com.microsoft"), net.weights(3, 5))
    _, path, found, wanted = quantize(net.save(tmp_path / "float.onnx", y), *net.samples(8))
    weights = [each for each in onnx.load(path).graph.initializer if len(each.dims) == 2]
    assert [tuple(w.dims) for w in weights if w.data_type == w.INT8] == [(8, 3), (3, 5)]
    assert error(found, wanted) < 0.05


def test_an_output_that_is_no_tensor_has_no_figure(tmp_path):
    net = Network()
    y = net.MatMul(net.input("n", 8), net.weights(8, 2))
    labelled = net.ZipMap(y, classlabels_int64s=[0, 1], domain="ai.onnx.ml")
    for outputs in ([], [y]):
        source = net.save(tmp_path / "float.onnx", labelled, *outputs)
        accuracy = accel.quantize(source, *net.samples(8), output=tmp_path / "out.onnx")
        assert list(accuracy.outputs) == outputs


def test_a_mask_may_be_an_input_of_truth_values(quantize, tmp_path):
    net = Network()
    scores = net.MatMul(net.input("n", 8), net.weights(8, 8))
    y = net.Softmax(net.Where(net.input("n", 8, dtype="bool"), scores, f32(-1e9)))
    x, keep = net.samples(16)
    assert error(*quantize(net.save(tmp_path / "float.onnx", y), x, keep > -0.5)[2:]) < 0.05


def test_weights_that_follow_a_symbolic_size_still_do(quantize, tmp_path):
    net = Network()
    x = net.input("n", "tokens", 8)
    weights = net.Slice(net.weights(4, 40), [0], net.Shape(x, start=1, end=2), [1])
    source, rng = net.save(tmp_path / "float.onnx", net.MatMul(weights, x)), net.rng
    _, path, *_ = quantize(source, f32(rng.normal(size=(8, 30, 8))))
    run = accel.compile(path, shapes=[(1, 20, 8)]).run(x := f32(rng.normal(size=(1, 20, 8))))
    assert run.host.macs == 0
    assert error(*run.outputs.values(), run_onnxruntime(source, x)[0]) < 0.05


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_comparison_matches_the_layers_of_onnxruntimes_quantiser(tmp_path, form):
    net = Network()
    y = net.Relu(net.Conv(net.input("n", 3, 6, 6), net.weights(8, 3, 3, 3)))
    source = net.save(tmp_path / "float.onnx", net.Conv(y, net.weights(4, 8, 1, 1)))
    model = accel.compile(quantized(source, inputs := net.samples(8), form))
    errors = accel.compare(model, source, *inputs).layers
    assert [0 < errors[name] < 0.03 for name in errors if name.startswith("Conv")] == [True] * 2


def test_an_attention_stays_in_float_with_its_softmax(quantize):
    _, path, *_ = quantize(SMALL, config="gen2", keep_float=["Softmax"])
    run = accel.compile(path, config="gen2").run(*SMALL.samples(1))
    assert run.host.macs == 2 * 12 * 12 * 32
