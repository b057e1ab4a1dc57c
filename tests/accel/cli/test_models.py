"""`accel run`, `compile` and `quantize`."""

import dataclasses
import json
import re
from pathlib import Path

import numpy as np
import pytest
from onnx_models import Network, quantized, run_onnxruntime
from PIL import Image
from support import ROOT, shared
from transformer_models import Encoder

import isa
from accel import graph
from accel.graph.plan import Segment

DIGITS, SAMPLES = ROOT / "examples" / "digits.onnx", ROOT / "examples" / "digits.npz"


def test_run_reports_layers_and_saves_outputs(accel):
    out, _ = accel(
        "run", DIGITS, "--input", SAMPLES, "--limit", 50, "--output", "y.npz", "--json", "--check"
    )
    report, data = json.loads(out), np.load(SAMPLES)
    assert report["macs"] == 8 * 8 * 9 * 16 + 4 * 4 * 9 * 16 * 32 + 512 * 10
    assert report["cycles"] == sum(layer["cycles"] for layer in report["layers"]) > 0
    assert report["utilization"] == report["macs"] / (report["cycles"] * 256)
    assert [(row["name"], row["device"]) for row in report["layers"] if row["macs"]] == [
        ("conv1", "sim"),
        ("conv2", "sim"),
        ("classifier", "sim"),
    ]
    [wanted] = run_onnxruntime(DIGITS, data["input"][:50])
    np.testing.assert_array_equal(np.load("y.npz")["logits"].argmax(axis=1), wanted.argmax(axis=1))
    assert report["top1"] == (wanted.argmax(axis=1) == data["label"][:50]).sum() >= 45
    assert report["ok"]


def test_an_unknown_pass_gets_the_name_of_every_stage(accel):
    model = ROOT / "examples/digits.onnx"
    everything, _ = accel("compile", model, "--config", "gen2", "--print-after", "all")
    _, message = accel("compile", model, "--print-after", "?", status=2)
    listed = set(re.findall(r"\w+", message))
    assert {*re.findall(r"(?m)^# (\w+)$", everything), "all", "loops", "calls"} <= listed


def test_a_compiled_model_runs_the_same(accel):
    accel("compile", DIGITS, "-o", "digits.accel", "--config", "zynq7020")
    direct = accel("run", DIGITS, "--input", SAMPLES, "--config", "zynq7020")
    assert accel("run", "digits.accel", "--input", SAMPLES) == direct
    assert "top-1: " in direct[0]


@pytest.mark.parametrize(
    "command", [["compile"], ["run", "--input", SAMPLES], ["quantize", "--calibration", SAMPLES]]
)
def test_the_model_is_never_written_over(accel, command):
    Path("mine.onnx").write_bytes(DIGITS.read_bytes())
    assert "would be lost" in accel(*command, "mine.onnx", "-o", "mine.onnx", status=2)[1]
    assert Path("mine.onnx").read_bytes() == DIGITS.read_bytes()


def test_check_names_the_first_layer_that_differs(accel):
    model = graph.compile(DIGITS)
    steps = model._units.steps
    [(index, segment)] = ((i, u) for i, u in enumerate(steps) if isinstance(u, Segment))
    dram, kernel = segment.program.dram.copy(), segment.program.tensors["conv2.kernel"]
    dram[kernel.address : kernel.address + 256] ^= 0x55
    steps[index] = dataclasses.replace(
        segment, program=dataclasses.replace(segment.program, dram=dram)
    )
    model.save("faulty.accel")
    out, _ = accel("run", "faulty.accel", "--input", SAMPLES, "--limit", 2, "--check", status=1)
    assert "MISMATCH with the CPU in sample 0, layer 'conv2': " in out
    assert "(STORE OUT, layer conv2, stage cast)" in out


def test_check_shows_which_layer_saturates(accel):
    net = Network()
    first = net.Gemm(net.input("n", 32), net.weights(32, 32), transB=1)
    second = net.Gemm(first, net.weights(32, 32), transB=1)
    [x] = net.samples(20)
    narrow = {
        "TensorQuantOverrides": {second: [{"rmin": np.float32(-0.2), "rmax": np.float32(0.2)}]}
    }
    path = quantized(
        net.save(Path("float.onnx").absolute(), net.Gemm(second, net.weights(32, 8))),
        [x],
        extra_options=narrow,
    )
    np.save("x.npy", x)
    shares = json.loads(accel("run", path, "--input", "x.npy", "--check", "--json")[0])["saturated"]
    assert [name for name, share in shares.items() if share > 0.1] == [second]


def test_several_inputs_and_outputs_go_by_name(accel):
    net = Network()
    a, b = net.input("n", 3), net.input("n", "any")
    net.save("two.onnx", net.Sub(a, b), net.Neg(b))
    x, y = np.float32([[1, 2, 3], [4, 5, 6]]), np.float32([[1], [2]])
    np.savez("x.npz", input1=y, input0=x, notes=np.array([{}]))
    accel("run", "two.onnx", "--input", "x.npz", "-o", "y.npz")
    assert {name: y.tolist() for name, y in np.load("y.npz").items()} == {
        "Sub0": [[0, 1, 2], [2, 3, 4]],
        "Neg1": [[-1], [-2]],
    }


def test_pictures_are_cropped_and_normalised(accel):
    net = Network()
    net.save("same.onnx", net.Identity(net.input("n", 3, 2, 2)))
    Path("pictures").mkdir()
    pixels = np.arange(2 * 6 * 3, dtype=np.uint8).reshape(2, 6, 3)
    Image.fromarray(pixels).save("pictures/a.PNG")
    Image.new("L", (9, 7), 51).save("pictures/b.bmp")
    Path("pictures/notes.txt").touch()
    accel(
        "run",
        "same.onnx",
        "--input",
        "pictures",
        "--mean",
        "0.1,0.2,0.3",
        "--std",
        0.5,
        "-o",
        "y.npz",
    )
    wanted = (np.stack([pixels[:, 2:4], np.full((2, 2, 3), 51)]) / 255 - [0.1, 0.2, 0.3]) / 0.5
    np.testing.assert_allclose(
        np.load("y.npz")["Identity0"], wanted.transpose(0, 3, 1, 2), atol=1e-6
    )


def test_resnet18_sees_an_egyptian_cat(accel):
    model, cat = shared("models/resnet18_int8.onnx"), shared("models/cat.jpg")
    out, _ = accel(
        "run",
        model,
        "--input",
        cat,
        "--resize",
        256,
        "--mean",
        "0.485,0.456,0.406",
        "--std",
        "0.229,0.224,0.225",
    )
    assert "cat.jpg: class 285" in out


def test_quantize_writes_a_model_for_the_accelerator(accel):
    net = Network(opset=11)
    net.save("float.onnx", net.Relu(net.Conv(net.input("n", 3, 6, 6), net.weights(8, 3, 3, 3))))
    np.save("x.npy", net.samples(8)[0].astype(np.float64))
    assert "`accel quantize`" in accel("run", "float.onnx", "--input", "x.npy")[0]
    accel("quantize", "float.onnx", "--calibration", "x.npy", "-o", "int8.onnx")
    report = json.loads(accel("run", "int8.onnx", "--input", "x.npy", "-o", "y.npz", "--json")[0])
    assert [row["device"] for row in report["layers"] if row["macs"]] == ["sim"]
    [found], [wanted] = (
        np.load("y.npz").values(),
        run_onnxruntime("float.onnx", np.float32(np.load("x.npy"))),
    )
    np.testing.assert_allclose(found, wanted, atol=0.1)
    assert (
        "quantised already"
        in accel("quantize", "int8.onnx", "--calibration", "x.npy", "-o", "z.onnx", status=2)[1]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.onnx", "--input", SAMPLES], "cannot read absent.onnx"),
        (["cut.onnx", "--input", SAMPLES], "not a complete ONNX model"),
        ([SAMPLES, "--input", SAMPLES], "not a compiled model"),
        ([DIGITS, "--input", DIGITS], "not a complete .npy or .npz"),
        ([DIGITS, "--input", "other.npz"], "with the key 'input'"),
        ([DIGITS, "--input", "nan.npy"], "NaN at (0, 0, 0, 0)"),
        ([DIGITS, "--input", "labels.npz"], "for each of the 2 samples"),
        ([DIGITS, "--input", "cut.png"], "cannot read the picture"),
        ([DIGITS, "--input", SAMPLES, "--mean", "1"], "are for pictures"),
        ([DIGITS, "--input", SAMPLES, "--device", "metal"], "metal is not available"),
        ([DIGITS, "--input", SAMPLES, "--vcd", "x.vcd"], "for rtl and vpi, not sim"),
        ([DIGITS, "--input", SAMPLES, "--config", "huge"], "presets " + ", ".join(isa.PRESETS)),
    ],
)
def test_bad_input_gets_one_message(accel, arguments, message):
    Path("cut.onnx").write_bytes(DIGITS.read_bytes()[:999])
    Path("cut.png").write_bytes(b"\x89PNG")
    np.savez("other.npz", images=np.zeros(3))
    np.savez("labels.npz", input=np.zeros((2, 1, 8, 8)), label=[1, 2, 3])
    np.save("nan.npy", np.full((1, 1, 8, 8), np.nan))
    out, err = accel("run", *arguments, "-o", "y.npz", status=2)
    assert message in err
    assert not out
    assert not Path("y.npz").exists()


def test_a_transformer_goes_from_floats_to_a_table_of_errors(accel):
    encoder = Encoder(layers=1)
    encoder.save(Path("float.onnx"))
    np.savez("x.npz", **dict(zip(("input0", "input1"), encoder.samples(8), strict=True)))
    made = accel(
        *["quantize", "float.onnx", "--calibration", "x.npz", "-o", "q.onnx", "--config", "gen2"]
    )[0]
    assert re.search(r"has an error of \d\.\d% and a cosine of 0\.99", made)
    command = [
        "run",
        "q.onnx",
        "--input",
        "x.npz",
        "--config",
        "gen2",
        "--against",
        "float.onnx",
        "--limit",
        "2",
    ]
    report = json.loads(accel(*command, "--json")[0])
    [row] = [row for row in report["layers"] if row["op"] == "attention"]
    assert (report["programs"], 0 < row["error"] < 0.05) == (1, True)
    table = accel(*command, "--report", "page.html")[0]
    assert re.search(rf"attention .* {row['error']:.1%}", table)
    assert f">{row['error']:.1%}<" in Path("page.html").read_text()
