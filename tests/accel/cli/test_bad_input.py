"""Input past the limits, models that hide a fault, and commands that are cut short."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import Network
from support import ROOT

import accel as sdk
import isa
from accel.cli import _common

DIGITS, SAMPLES = ROOT / "examples/digits.onnx", ROOT / "examples/digits.npz"


@pytest.mark.parametrize(
    ("name", "limit", "command"),
    [
        ("big.onnx", 2**31 - 1, ["run", "--input", SAMPLES]),
        ("big.accel", 2**32, ["run", "--input", SAMPLES]),
        ("big.npz", 2**32, ["sim"]),
        ("big.s", 2**32, ["check"]),
        ("big.json", 2**20, ["config"]),
        ("big.toml", 2**20, ["explore", DIGITS, "-o", "out", "--space"]),
    ],
)
def test_a_file_past_its_limit_is_not_read(accel, name, limit, command):
    with open(name, "wb") as file:
        file.truncate(limit + 1)
    _, message = accel(*command, name, status=2)
    assert message == f"error: {name} holds {limit + 1:,} bytes; the limit is {limit:,}\n"


@pytest.mark.parametrize(
    "huge",
    [
        lambda net: net.ConstantOfShape([1 << 15, 1 << 15]),
        lambda net: net.Range(*np.float32([0, 1 << 30, 1])),
        lambda net: net.Tile(np.float32([1]), [1 << 30]),
        lambda net: net.Add(np.ones((1 << 15, 1), "f4"), np.ones(1 << 15, "f4")),
    ],
)
def test_a_small_model_cannot_ask_for_a_huge_constant(accel, huge):
    net = Network()
    onnx.save(net.model(net.Add(net.input(1), huge(net))), "model.onnx")
    _, message = accel("compile", "model.onnx", "-o", "out.accel", status=2)
    assert "1,073,741,824 values; the limit is 268,435,456" in message


def test_a_layer_that_is_too_large_is_named(accel):
    net = Network()
    x, kernel = net.input(1, 16, 8192, 8192, dtype="int8"), np.ones((16, 16, 3, 3), np.int8)
    onnx.save(net.model(net.ConvInteger(x, kernel, pads=[1] * 4)), "model.onnx")
    assert "'ConvInteger0" in accel("compile", "model.onnx", "-o", "out.accel", status=2)[1]


ONES = np.ones((2, 1, 8, 8), np.float32)


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (np.where(np.arange(8) == 5, np.nan, ONES), "has NaN at (0, 0, 0, 5)"),
        (np.full(ONES.shape, 1e300), "too large for float32"),
        (ONES.astype(np.uint8), "is uint8, but the model takes float32"),
        (ONES.reshape(2, 8, 8, 1), "(samples, 1, 8, 8); put its axes in that order"),
    ],
)
def test_python_and_the_command_refuse_the_same_samples(accel, x, cause):
    np.save("x.npy", x)
    assert cause in accel("run", DIGITS, "--input", "x.npy", status=2)[1]
    with pytest.raises(isa.Error) as refusal:
        sdk.compile(DIGITS)(x)
    assert cause in str(refusal.value)


def test_nan_passes_through_a_model_that_rounds_nothing(tmp_path):
    net = Network()
    onnx.save(net.model(net.IsNaN(net.input(1, 2))), tmp_path / "model.onnx")
    assert sdk.compile(tmp_path / "model.onnx")([[np.nan, 1]]).tolist() == [[True, False]]


@pytest.mark.parametrize("label", [[1, np.nan], [1, 2.5], [1, np.inf], np.zeros((2, 0))])
def test_labels_must_be_classes(accel, label):
    np.savez("x.npz", input=ONES, label=label)
    assert "class" in accel("run", DIGITS, "--input", "x.npz", status=2)[1]


@pytest.mark.parametrize(
    ("shapes", "cause"), [(["1x1x9x9"], "takes (samples, 1, 8, 8)"), (["1", "1"], "one shape for")]
)
def test_a_shape_that_the_model_contradicts_is_not_ignored(accel, shapes, cause):
    options = [word for shape in shapes for word in ("--shape", shape)]
    assert cause in accel("compile", DIGITS, *options, "-o", "out.accel", status=2)[1]


@pytest.mark.parametrize(
    "command",
    [
        ["compile", DIGITS],
        ["run", DIGITS, "--input", SAMPLES],
        *([name, ROOT / "examples/matmul.s"] for name in ("asm", "disasm", "sim")),
    ],
)
def test_the_config_is_never_written_over(accel, command):
    isa.Config().save("mine.json")
    assert "be lost" in accel(*command, "--config", "mine.json", "-o", "mine.json", status=2)[1]


def test_a_zero_point_outside_its_tensors_type(accel):
    net = Network()
    y = net.DequantizeLinear(net.input(1, 4, dtype="uint8"), np.float32(1), np.int8(-128))
    onnx.save(net.model(y), "model.onnx")
    _, message = accel("compile", "model.onnx", "-o", "out.accel", status=2)
    assert "'DequantizeLinear0': its input is uint8, but its zero point is -128" in message


def test_a_compiled_model_whose_weights_are_cut_short(accel):
    accel("compile", DIGITS, "-o", "whole.accel", "--device", "cpu")
    arrays = dict(np.load("whole.accel"))
    np.savez("cut.npz", **arrays | {"array0": arrays["array0"].ravel()[:-1]})
    assert "cut.npz is damaged" in accel("run", "cut.npz", "--input", SAMPLES, status=2)[1]


def test_a_table_shows_control_characters(capsys):
    _common.print_table(["layer"], [["\x1b[2Ja\nb é"]])
    assert "\\x1b[2Ja\\nb é" in capsys.readouterr().out


def test_nan_in_a_models_weights(accel):
    net = Network()
    onnx.save(net.model(net.Mul(net.input(1, 2), np.float32([[1, np.nan]]))), "model.onnx")
    _, message = accel("compile", "model.onnx", "-o", "out.accel", status=2)
    assert "'constant0' have NaN at (0, 1)" in message


@pytest.mark.parametrize(
    ("location", "status"),
    [("own.bin", 0), ("../other.bin", 2), ("{}/other.bin", 2), ("link.bin", 2)],
)
def test_external_weights_stay_in_the_models_folder(accel, tmp_path, location, status):
    Path("folder").mkdir()
    Path("folder/link.bin").symlink_to("../other.bin")
    for name in ("folder/own.bin", "other.bin"):
        np.ones(4, np.float32).tofile(name)
    net = Network()
    model = net.model(net.Add(net.input(1, 4), np.ones(4, np.float32)))
    [weights] = model.graph.initializer
    onnx.external_data_helper.set_external_data(weights, location.format(tmp_path))
    weights.ClearField("raw_data")
    Path("folder/model.onnx").write_bytes(model.SerializeToString())
    _, message = accel("compile", "folder/model.onnx", "-o", "out.accel", status=status)
    assert ("cannot read the weights" in message) == bool(status)


@pytest.mark.parametrize(
    ("report", "cause"), [("no/page.html", "there is no folder no"), ("./out", "two outputs")]
)
def test_no_output_is_written_if_another_cannot_be(accel, report, cause):
    options = ["--input", SAMPLES, "--output", "out", "--report", report]
    assert cause in accel("run", DIGITS, *options, status=2)[1]
    assert os.listdir() == []


def test_termination_in_the_middle_of_a_write_keeps_the_old_file(tmp_path):
    script = """
import os, signal, numpy, accel.cli
numpy.savez_compressed = numpy.savez = lambda *args, **kwargs: os.kill(os.getpid(), signal.SIGTERM)
accel.cli.main()
"""
    (tmp_path / "out.npz").write_text("old")
    command = [sys.executable, "-c", script, "asm", ROOT / "examples/matmul.s", "-o", "out.npz"]
    assert subprocess.run(command, cwd=tmp_path).returncode == 128 + signal.SIGTERM
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.npz": "old"}


def test_progress_in_a_log_is_a_line_at_times(capsys, monkeypatch):
    clock = [0]
    monkeypatch.setattr(_common.time, "monotonic", lambda: clock[0])
    for _ in _common.with_progress(range(7), "samples", 7):
        clock[0] += 2
    assert capsys.readouterr().err == "samples: 3/7\nsamples: 6/7\n"


def test_a_compiled_model_takes_no_other_shape(accel):
    accel("compile", DIGITS, "--device", "cpu", "-o", "one.accel")
    _, message = accel("compile", "one.accel", "--shape", "1x1x9x9", "-o", "two.accel", status=2)
    assert "its shapes are fixed" in message
