"""Kernels for embedded hosts: under QEMU, and as static libraries."""

import operator
import subprocess

import numpy as np
import pytest
from firmware import RISCV, build_for
from support import ROOT, manual, need

import accel
import topi_accel as topi
from accel import te
from accel.errors import DeviceError
from accel.te.internal import evaluate
from isa import Error, IntType

DEFAULTS = ["micro_dev", "hexagon"]
OTHERS = [
    pytest.param(f"micro_dev -mtriple={rest}", marks=pytest.mark.slow)
    for rest in (
        "armv7-linux-gnueabihf",
        "thumbv6m-none-eabi",
        "thumbv7m-none-eabi",
        "thumbv7em-none-eabi -mcpu=cortex-m7",
        "thumbv8m.main-none-eabihf",
        "riscv32-unknown-elf",
        "riscv32-unknown-elf -mcpu=rv32imafc",
        "riscv64-linux-gnu",
        "riscv64-unknown-elf -mcpu=rv64imac",
    )
]
ON_ANY_NUMBER = [operator.add, operator.mul, te.min, operator.lt, operator.ge, operator.ne]
ON_INTEGERS = [operator.floordiv, operator.mod, operator.lshift, operator.rshift]
ON_FLOATS = [
    lambda a, b: te.tanh(a) + te.sqrt(te.abs(b)),  # the one whose rounding is a library's choice
    operator.sub,
    operator.truediv,
    lambda a, b: te.floor(a) + te.round(b),
]


@pytest.fixture(autouse=True)
def _tools():
    need("qemu-arm", "qemu-hexagon", "qemu-riscv32", "ld.lld")


def edges(dtype):
    if dtype.startswith("float"):
        return np.array([0, 0.5, -2.5, 3, 1e10, -1e19, np.inf, np.nan], dtype)
    kind = IntType.parse(dtype)
    wanted = (kind.min, kind.max, kind.max // 3, -3, -1, 0, 1, 7, 40)
    return np.array([n for n in wanted if kind.min <= n <= kind.max], dtype)


def every_operation(dtype):
    """A kernel, its inputs, and the outputs of NumPy's evaluation."""
    values = edges(dtype)
    inputs = np.repeat(values, len(values)), np.tile(values, len(values))
    a, b = (te.placeholder(inputs[0].shape, dtype) for _ in inputs)
    casts = [
        lambda a, b, t=t: a.astype(t) for t in ("int8", "int64", "uint64", "float32", "float64")
    ]
    own = ON_FLOATS if dtype.startswith("float") else ON_INTEGERS
    outs = [te.compute(a.shape, lambda i, f=f: f(a[i], b[i])) for f in ON_ANY_NUMBER + own + casts]
    s = te.create_schedule(outs)
    s[outs[0]].vectorize(s[outs[0]].split(outs[0].op.axis[0], 8)[1])
    return accel.lower(s, [a, b, *outs]), inputs, evaluate(outs, {a: inputs[0], b: inputs[1]})


@pytest.mark.parametrize("target", DEFAULTS + OTHERS)
def test_every_operation_means_what_it_does_in_numpy(target):
    for dtype in ("int32", "int64", "uint64", "float32", "float64"):
        function, inputs, expected = every_operation(dtype)
        found = list(map(np.zeros_like, expected))
        accel.build(function, target)(*inputs, *found)
        for number, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
            where = f"operation {number} of {dtype}"
            if theirs.dtype.kind == "f" and number == len(ON_ANY_NUMBER):
                np.testing.assert_allclose(ours, theirs, 1e-6, 1e-6, err_msg=where)
            else:
                np.testing.assert_array_equal(ours, theirs, where)


def softmax():
    """Parallel, with a symbolic size, a scalar, and temporaries on the heap."""
    rows, gain = te.var("rows"), te.var("gain", "float32")
    x = te.placeholder((rows, 5), name="x")
    y = topi.nn.softmax(topi.multiply(x, gain))
    s = te.create_schedule(y)
    s[y].parallel(y.op.axis[0])
    return s, [x, gain, y]


def test_verify_checks_both_devices():
    x = np.random.default_rng(0).normal(size=(7, 5)).astype(np.float32)
    report = accel.verify(*softmax(), [x, 0.5], DEFAULTS)
    for name in DEFAULTS:
        expected = np.exp(x / 2) / np.exp(x / 2).sum(1, keepdims=True)
        np.testing.assert_allclose(report[name].outputs[0], expected, 1e-5)


@pytest.mark.parametrize("device", ["micro_dev", pytest.param("hexagon", marks=pytest.mark.slow)])
def test_a_model_runs_on_the_device(device):
    x, path = np.load(ROOT / "examples/digits.npz")["input"][:1], ROOT / "examples/digits.onnx"
    run = accel.compile(path, device).run(x)
    assert device in {layer.device for layer in run.layers}
    np.testing.assert_array_equal(*run.outputs.values(), accel.compile(path, "cpu")(x))


def test_a_heap_that_runs_out_is_an_error():
    n = te.var("n")
    k, wide = te.reduce_axis((0, n)), te.compute((n,), lambda i: i.astype("int64"))
    total = te.compute((1,), lambda _: te.sum(wide[k], k))
    kernel, out = accel.build(te.create_schedule(total), [n, total], "micro_dev"), np.zeros(1, int)
    kernel(1000, out)
    assert out == 499500
    with pytest.raises(DeviceError, match="out of memory"):
        kernel(1 << 29, out)  # Its bytes are 0 in 32 bits.


CALLER = """
#include <math.h>
#include "libkernels.h"

int main(void) {
  float x[10] = {0, 0, 0, 0, 0, 2, 2, 2, 2, 2 + 2 * 1.3862944f}, y[10];
  if (accel_softmax(x, 0.5f, y, -1) != ACCEL_NEGATIVE_SIZE) return 1;
  if (accel_softmax(x, 0.5f, y, 2) != ACCEL_OK || accel_again(x, 0, y + 5, 0) != ACCEL_OK) return 2;
  return y[0] == 0.2f && fabsf(y[5] - 0.125f) + fabsf(y[9] - 0.5f) < 1e-5f ? 0 : 3;
}
"""


def test_a_static_library_links_with_a_real_c_library(tmp_path):
    functions = [accel.lower(*softmax(), name) for name in ("again", "softmax")]
    module = accel.build(functions, "llvm -mtriple=riscv32-unknown-elf")
    module.export_library(tmp_path / "libkernels.a")
    (tmp_path / "main.c").write_text(CALLER)
    assert subprocess.run(build_for(RISCV, tmp_path, "main.c", "libkernels.a")).returncode == 0
    with pytest.raises(Error, match="is static; use .*libkernels.a"):
        module.export_library(tmp_path / "libkernels.so")


@pytest.mark.parametrize(
    ("target", "machine", "mark"),
    [
        ("micro_dev", "ARM", "Tag_ABI_VFP_args: VFP registers"),
        ("hexagon", "QUALCOMM DSP6", "accel_main"),
        ("llvm -mtriple=riscv64-unknown-elf", "RISC-V", "double-float ABI"),
    ],
)
def test_a_static_library_is_for_its_processor(target, machine, mark, tmp_path):
    need("readelf")
    accel.build(*softmax(), target).export_library(path := tmp_path / "libkernels.a")
    said = subprocess.check_output(["readelf", "-hAsW", path], text=True)
    assert machine in said
    assert mark in said


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("micro_dev -mcpu=cortex-m0", "cortex-m0 takes an -mtriple that begins with thumbv6m"),
        ("micro_dev -mtriple=thumbv7m-none-eabihf", "no floating-point unit"),
        ("llvm -mtriple=riscv32-linux-gnu", "is for bare metal"),
        ("micro_dev -mtriple=aarch64-linux-gnu", "runs embedded hosts"),
    ],
)
def test_a_target_that_cannot_be_says_why(target, message):
    with pytest.raises(DeviceError, match=message):
        accel.build(*softmax(), target)


def test_a_device_says_what_to_install(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert accel.device("hexagon").missing.endswith("apt-get install qemu-user lld")


def test_the_manuals_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [example] = (block for block in manual("docs/export.md", "python") if "micro_dev" in block)
    exec(example, {})
    assert (tmp_path / "libdouble.h").exists()
