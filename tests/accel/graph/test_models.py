"""The trained models of the shared folder, from their files as they are."""

import functools

import numpy as np
import pytest
from onnx_models import run_onnxruntime
from support import SHARED, shared

import accel
import isa

MODELS = sorted(path.stem for path in SHARED.glob("models/*.onnx")) or ["resnet8_int8"]


@functools.cache
def samples(name):
    return dict(np.load(shared(f"models/{name}.npz")))


@functools.cache
def compiled(name, device="sim", config="default"):
    return accel.compile(shared(f"models/{name}.onnx"), device, config)


def error(found, wanted):
    wanted = wanted.astype(float)
    return np.linalg.norm(found.reshape(wanted.shape) - wanted) / np.linalg.norm(
        wanted - wanted.mean()
    )


def one_pass(name):
    return compiled(name).run(samples(name)["input"][:1])


SLOW_TO_COMPILE = ("detector_seeded", "ppocr_det_int8")


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n in SLOW_TO_COMPILE)) for n in MODELS]
)
def test_identical_on_both_devices_and_within_tolerance(name):
    data, model = samples(name), compiled(name)
    found = model(data["input"])
    np.testing.assert_array_equal(found, compiled(name, "cpu")(data["input"]))
    assert error(found, data["expected"]) <= data["tolerance"]
    assert not any(map(isa.check, model.programs))
    # Only a product with float operands may be left to the host.
    assert {row.reason for row in one_pass(name).layers if row.macs and row.device == "cpu"} <= {
        "its values are floats"
    }


def test_resnet8_is_one_program():
    run = one_pass("resnet8_int8")
    on_accelerator = [row.op for row in run.layers if row.device == "sim"]
    assert [on_accelerator.count(op) for op in ("conv2d", "add", "avg_pool", "dense")] == [
        9,
        3,
        1,
        1,
    ]
    assert run.macs == 12_501_632
    [program] = compiled("resnet8_int8").programs
    assert run.cycles == accel.ext_dev().run(program).cycles


def test_resnet8_on_upstreams_instructions_alone():
    x, model = samples("resnet8_int8")["input"][:8], compiled("resnet8_int8", config="vta")
    np.testing.assert_array_equal(model(x), compiled("resnet8_int8", "cpu")(x))
    assert {row.device for row in model.run(x[0]).layers if row.macs} == {"sim"}
    for program in model.programs:
        assert program.config.extensions == frozenset()
        assert isa.check(program) == []
        assert not any(instruction.spare for instruction in program.instructions)


def test_resnet18_keeps_the_array_busy():
    run = one_pass("resnet18_int8")
    products = [row for row in run.layers if row.macs]
    assert (run.macs, len(products), len(compiled("resnet18_int8").programs)) == (
        1_814_073_344,
        21,
        1,
    )
    assert {row.op for row in run.layers if row.device == "sim"} == {
        "conv2d",
        "max_pool",
        "add",
        "avg_pool",
        "dense",
    }
    assert run.cycles <= 8_050_000
    assert sum(row.cycles for row in products[1:-1]) <= 7_200_000


def test_results_share_dram():
    [program] = compiled("resnet8_int8").programs
    addresses = [tensor.address for tensor in program.tensors.values()]
    assert len(set(addresses)) < len(addresses) - 3


def test_the_binary_network_takes_half_the_cycles_of_int8():
    run = one_pass("cnv_1w1a")
    assert run.macs == 59_461_376
    assert run.utilization >= 2


def test_a_float_model_is_quantised_and_runs_on_the_accelerator(tmp_path):
    data, path = samples("resnet8_float"), tmp_path / "int8.onnx"
    accel.quantize(shared("models/resnet8_float.onnx"), data["input"], output=path)
    model = accel.compile(path)
    assert {row.device for row in model.run(data["input"][0]).layers if row.macs} == {"sim"}
    found = model(data["input"])
    assert error(found, run_onnxruntime(path, data["input"])[0]) < 0.05
    assert np.mean(found.argmax(axis=1) == data["expected"].argmax(axis=1)) > 0.9
