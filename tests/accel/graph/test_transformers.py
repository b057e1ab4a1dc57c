"""Whole encoders, from a float file through the quantiser to one Program."""

import numpy as np
import onnx
import pytest
from onnx_models import run_onnxruntime
from transformer_models import Encoder

import accel
import isa

ENCODERS = {
    "bert": Encoder(),
    "odd sizes": Encoder(tokens=21, heads=3, size=10, hidden=37, mask="square", layers=1),
    "vision": Encoder(start="picture", mask=None, norm_first=True, packed=True, end="first"),
    "llama": Encoder(start="floats", mask="causal", norm_first=True, llama=True, layers=1),
    "own operators": Encoder(spelling="onnx", end="mean", layers=1),
    "fused": Encoder(spelling="fused", packed=True, size=8, layers=1),
    "fused heads": Encoder(spelling="fused", mask="bias", llama=True, layers=1),
    "merged heads": Encoder(merged=True, tokens=33, size=20, layers=1, mask="bias", packed=True),
}


def error(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


def quantized(folder, encoder, config="gen2"):
    source, result = encoder.save(folder / "float.onnx"), folder / "integers.onnx"
    accel.quantize(source, *encoder.samples(48), output=result, config=config)
    return source, result


def check(folder, encoder, config, batch=1):
    (source, path), inputs = quantized(folder, encoder, config), encoder.samples(2 * batch, seed=1)
    shapes = [(batch, *x.shape[1:]) for x in inputs]
    model = accel.compile(path, "sim", config, shapes=shapes)
    found = model(*inputs)
    np.testing.assert_array_equal(found, accel.compile(path, "cpu", config, shapes=shapes)(*inputs))
    # With one row for each sample, calibration has seen few, and some values are cut off.
    most = 0.08 if encoder.end == "tokens" else 0.2
    assert error(found, run_onnxruntime(source, *inputs)[0]) < most
    assert [isa.check(program) for program in model.programs] == [[]] * len(model.programs)
    return model, model.run(*(x[:batch] for x in inputs))


@pytest.mark.parametrize("name", ENCODERS)
def test_an_encoder_is_one_program(tmp_path, name):
    encoder = ENCODERS[name]
    model, run = check(tmp_path, encoder, "gen2", batch=1 + (name in ("vision", "merged heads")))
    assert len(model.programs) == 1
    ops = [layer.op for layer in run.layers if layer.device == "sim"]
    assert (ops.count("attention"), ops.count("norm")) == (encoder.layers, 2 * encoder.layers + 1)
    assert run.host.macs == 0
    assert {node.domain for node in onnx.load(tmp_path / "integers.onnx").graph.node} == {""}


def test_filling_up_heads_adds_no_macs(tmp_path):
    _, run = check(tmp_path, Encoder(tokens=5, heads=2, size=6, hidden=7, layers=1), "gen2")
    assert run.macs == 5 * (4 * 12 * 12 + 2 * 12 * 7) + 2 * 5 * 5 * 12


def test_the_first_generation_runs_the_same_file_with_every_product(tmp_path):
    (source, path), inputs = quantized(tmp_path, ENCODERS["bert"]), ENCODERS["bert"].samples(1, 1)
    run = accel.compile(path).run(*inputs)
    assert (len(run.programs), run.host.macs) == (6 * 2, 0)
    assert error(*run.outputs.values(), run_onnxruntime(source, *inputs)[0]) < 0.08


@pytest.mark.parametrize("device", ["rtl", "hls"])
def test_the_cores_agree_on_an_encoder(tmp_path, device):
    encoder = Encoder(tokens=7, size=6, hidden=20, layers=1)
    (_, path), inputs = quantized(tmp_path, encoder, "gen2_ecp5"), encoder.samples(1, seed=1)
    own, wanted = (
        accel.compile(path, where, "gen2_ecp5").run(*inputs) for where in (device, "sim")
    )
    assert len(own.programs) == 1
    np.testing.assert_array_equal(*own.outputs.values(), *wanted.outputs.values())
    assert own.cycles == (wanted.cycles if device == "rtl" else 0)


def test_a_saved_encoder_gives_the_same(tmp_path):
    encoder = ENCODERS["odd sizes"]
    model, inputs = (
        accel.compile(quantized(tmp_path, encoder)[1], "sim", "gen2"),
        encoder.samples(1),
    )
    model.save(tmp_path / "model.accel")
    np.testing.assert_array_equal(accel.load(tmp_path / "model.accel")(*inputs), model(*inputs))


def random_encoder(rng):
    def pick(*options):
        return options[rng.integers(len(options))]

    return Encoder(
        tokens=int(pick(2, 16, *rng.integers(2, 90, 3), 150)),
        heads=int(rng.integers(1, 6)),
        size=int(pick(16, 32, 64, *rng.integers(8, 40, 2))),
        hidden=int(rng.integers(8, 300)),
        layers=1,
        spelling=pick("spelt", "onnx", "fused"),
        start=pick("ids", "floats", "picture"),
        mask=pick("keys", "square", "causal", "bias", None),
        end=pick("tokens", "first", "mean"),
        **{name: pick(False, True) for name in ("norm_first", "llama", "packed", "merged")},
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_random_encoders(tmp_path, seed):
    rng = np.random.default_rng(seed)
    config = ("gen2", "gen2_zynq7020", "gen2_ecp5")[seed % 3]
    model, _ = check(tmp_path, random_encoder(rng), config, batch=int(rng.integers(1, 4)))
    assert len(model.programs) == 1
