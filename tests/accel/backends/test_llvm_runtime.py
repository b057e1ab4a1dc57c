"""Symbolic sizes, procedures, threads, the cache on disk, and code for other machines."""

import dataclasses
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import reference
from support import unavailable

import accel
import isa
import topi_accel as topi
from accel import strategy, te
from accel.backends.llvm import _machine, _processor, thread_count
from accel.errors import DeviceError, ScheduleError
from accel.strategy import TensorType, Window, Workload

rng = np.random.default_rng(0)


def test_one_kernel_serves_many_shapes():
    m, k, n, alpha = te.var("m"), te.var("k"), te.var("n"), te.var("alpha", "float64")
    a, b = te.placeholder((m, k), "float64", "a"), te.placeholder((k, n), "float64", "b")
    out = topi.nn.relu(topi.multiply(topi.matmul(a, b), alpha))
    kernel = accel.build(topi.generic.schedule(out), [a, b, alpha, out])
    for rows, depth, columns in [(1, 1, 1), (13, 7, 37), (64, 3, 64), (0, 2, 3), (3, 0, 2)]:
        x, y, z = (rng.normal(size=s) for s in [(rows, depth), (depth, columns), (rows, columns)])
        kernel(x, y, -0.1, z)
        np.testing.assert_allclose(z, np.maximum(x @ y * -0.1, 0), atol=1e-12)
    with pytest.raises(DeviceError, match=r"b must be float64 of shape \(k, n\) = \(3, 2\)"):
        kernel(np.zeros((2, 3)), np.zeros((4, 2)), 1.0, np.zeros((2, 2)))
    with pytest.raises(DeviceError, match="alpha must be one float64"):
        kernel(x, y, "1", z)


def test_verify_takes_symbols_and_tiles_of_unknown_count():
    n, gain = te.var("n"), te.var("gain", "int8")
    a = te.placeholder((n, 3), "int32")
    b = topi.multiply(a, gain)
    out = te.compute((n - 1, 3), lambda i, j: b[i + 1, j] - b[i, j])
    s = te.create_schedule(out)
    outer, _ = s[out].split(out.op.axis[0], 4)
    s[out].parallel(outer)
    s[b].compute_at(s[out], outer)
    for rows in (1, 5, 14):
        x = rng.integers(0, 99, (rows, 3))
        [found] = accel.verify(s, [a, gain, out], [x, -3], ["cpu"])["cpu"].outputs
        np.testing.assert_array_equal(found, np.diff(x * -3, axis=0))


def shifted():
    n, m, start = te.var("n"), te.var("m"), te.var("start")
    a = te.placeholder((n,), "int32", "a")
    b = te.compute((m,), lambda i: a[i + start], "b")
    return te.create_schedule(b), [a, start, b]


def test_a_call_that_would_read_outside_is_refused():
    kernel, x, y = accel.build(*shifted()), np.arange(9, dtype=np.int32), np.zeros(4, np.int32)
    kernel(x, 5, y)
    assert y.tolist() == [5, 6, 7, 8]
    with pytest.raises(DeviceError, match="start = 6: b reads .* reaches 9"):
        kernel(x, 6, y)


def test_a_symbol_needs_a_value_and_a_cpu():
    schedule, args = shifted()
    with pytest.raises(ScheduleError, match="start is not by itself a size"):
        accel.build(schedule, args[::2])
    for target in ("vta", "hls"):
        with pytest.raises(ScheduleError, match=f"{target} cannot take the te.var n"):
            accel.build(schedule, args, target)


def test_a_procedure_clamps_its_indices():
    x = te.placeholder((6,), "int32", "x")

    def count(b, out):
        with b.for_range(6) as i:
            out[x[i]] += 1

    histogram = te.procedure((3,), "int32", count)
    report = accel.verify(
        te.create_schedule(histogram), [x, histogram], [[1, 1, -5, 2, 10**9, 1]], ["cpu"]
    )
    assert report["cpu"].outputs[0].tolist() == [1, 3, 2]


def test_elementwise_stages_are_fused_into_a_reduction():
    a, b = te.placeholder((8, 16), name="a"), te.placeholder((16, 64), name="b")
    out = topi.nn.relu(topi.add(topi.matmul(a, b), 1))
    text = str(accel.lower(topi.generic.schedule(out), [a, b, out]))
    assert text.count("allocate") == 1
    assert text.index("for") < text.index("allocate")


def threaded():
    """Each step has a temporary that is too large for the stack."""
    a = te.placeholder((67, 3000), "int32")
    doubled = topi.multiply(a, 2)
    out = topi.flip(doubled, 1)
    s = te.create_schedule(out)
    s[doubled].compute_at(s[out], out.op.axis[0])
    s[out].parallel(out.op.axis[0])
    return accel.build(s, [a, out])


@pytest.mark.parametrize("cap", ["1", "2", ""])
def test_parallel_kernels_may_be_called_from_several_threads(cap, monkeypatch):
    monkeypatch.setenv("ACCEL_NUM_THREADS", cap)
    kernel = threaded()

    def call(seed):
        x = np.random.default_rng(seed).integers(0, 999, (67, 3000), np.int32)
        kernel(x, y := np.zeros_like(x))
        return np.array_equal(y, 2 * x[:, ::-1])

    with ThreadPoolExecutor(3) as callers:
        assert all(callers.map(call, range(90)))
    assert thread_count() <= int(cap or os.cpu_count())


def test_a_wrong_thread_count_is_refused(monkeypatch):
    monkeypatch.setenv("ACCEL_NUM_THREADS", "0")
    with pytest.raises(DeviceError, match="ACCEL_NUM_THREADS is '0'"):
        thread_count()


def test_the_cache_is_used_and_survives_damage(tmp_path, monkeypatch):
    compiled, compile_object = [], _machine.object_code
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(
        _machine, "object_code", lambda *a, **k: compiled.append(1) or compile_object(*a, **k)
    )

    def plus(amount):
        a = te.placeholder((), "int32")
        b, y = topi.add(a, amount), np.zeros((), np.int32)
        accel.build(te.create_schedule(b), [a, b])(np.array(1, np.int32), y)
        return int(y), len(compiled)

    assert [plus(1), plus(1), plus(2)] == [(2, 1), (2, 1), (3, 2)]
    for path in tmp_path.glob("topi-accel/llvm/*"):
        path.write_bytes(path.read_bytes()[:-40])
    assert plus(1) == (2, 3)


HARNESS = """
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
int64_t accel_main(void **arguments, void *pool);
int main(int count, char **sizes) {
  void *arguments[8];
  for (int i = 1; i < count; i++) {
    arguments[i - 1] = malloc(atol(sizes[i]));
    if (i < count - 1 && !fread(arguments[i - 1], atol(sizes[i]), 1, stdin)) return 2;
  }
  if (accel_main(arguments, NULL)) return 1;
  return !fwrite(arguments[count - 2], atol(sizes[count - 1]), 1, stdout);
}
"""


@pytest.mark.parametrize(
    ("text", "types", "instruction"),
    [
        ("arm_cpu -mcpu=cortex-a76", ("uint8", "int8"), "sdot"),
        ("rasp", ("int8", "int8"), "smull"),
        ("rasp", ("uint2", "bipolar"), "tbl"),
    ],
)
def test_aarch64_code_runs_under_qemu(text, types, instruction, tmp_path):
    assert instruction in convolve_under_qemu(text, types, "max", tmp_path)


def test_aarch64_looks_bytes_up_by_shuffles(tmp_path):
    x, table = np.arange(-128, 128, dtype=np.int8), rng.integers(-128, 128, 256, np.int8)
    workload = Workload("lookup", (TensorType((256,), "int8"),) * 2, TensorType((256,), "int8"))
    wanted = table[x.view(np.uint8)]
    assert "tbl" in check_under_qemu(workload, [x, table], wanted, "rasp", "max", tmp_path)


def test_aarch64_gives_the_attention_of_the_plain_definition(tmp_path):
    tensor, attrs = TensorType((1, 11, 36), "int8"), {"heads": 2, "zero_point": 5}
    inputs = tensor, tensor, tensor, TensorType((1,), "float64")
    workload = Workload("attention", inputs, TensorType(tensor.shape, "int32"), attrs)
    operands = [*(tensor.random(rng) for _ in range(3)), np.array([1e-4])]
    plain = strategy.table().choose(workload, accel.target.create("micro_dev")).implementation
    feeds = {feed.tensor: feed.layout.pack(operands[feed.source]) for feed in plain.feeds}
    [wanted], text = accel.te.internal.evaluate([plain.output], feeds), "arm_cpu -mcpu=cortex-a76"
    assert "sdot" in check_under_qemu(workload, operands, wanted, text, "max", tmp_path)


PRINT_HWCAP = """
#include <stdio.h>
#include <sys/auxv.h>
int main(void) { printf("%lu", getauxval(AT_HWCAP)); }
"""


@pytest.mark.parametrize(("core", "has_sdot"), [("cortex-a76", True), ("cortex-a53", False)])
def test_a_native_arm_host_gets_sdot_if_it_has_it(core, has_sdot, tmp_path, monkeypatch):
    """The host is described: with what QEMU's Linux says of it, and what LLVM would."""
    hwcap = int(under_qemu(PRINT_HWCAP, core, tmp_path))
    libc = SimpleNamespace(getauxval={16: hwcap}.get)
    host = SimpleNamespace(
        get_process_triple=lambda: "aarch64-unknown-linux-gnu",
        get_host_cpu_name=lambda: "generic",
        get_host_cpu_features=lambda: {"neon": True, "fp-armv8": True, "crc": True},
    )
    monkeypatch.setattr(_processor, "llvm", host)
    monkeypatch.setattr(_processor, "ctypes", SimpleNamespace(CDLL=lambda name: libc))
    native = dataclasses.replace(_processor._processor.__wrapped__("", ""), runs_here=False)
    monkeypatch.setattr(_processor, "_processor", lambda triple, name: native)
    assert ("sdot" in convolve_under_qemu("llvm", ("int8", "int8"), core, tmp_path)) == has_sdot


def under_qemu(source, core, folder, objects=(), arguments=(), given=b""):
    """The output of a C program on an emulated AArch64 core."""
    compiler, emulator = "aarch64-linux-gnu-gcc", "qemu-aarch64"
    if not (shutil.which(compiler) and shutil.which(emulator)):
        unavailable(f"needs {compiler} and {emulator}")
    (folder / "main.c").write_text(source)
    subprocess.run([compiler, "-static", "main.c", *objects], cwd=folder, check=True)
    command = [emulator, "-cpu", core, folder / "a.out", *arguments]
    return subprocess.check_output(command, input=given)


def convolve_under_qemu(text, types, core, tmp_path):
    """Check a convolution's result, and give its assembly."""
    shapes = (1, 5, 6, 40), (3, 3, 40, 20)
    operands = [isa.IntType.parse(t).random(s, rng) for t, s in zip(types, shapes, strict=True)]
    wanted = reference.conv2d(*operands, padding=(1,) * 4).astype(np.int32)
    attrs = {"window": Window.of(3, 1, 1), "groups": 1, "pad_value": 0}
    workload = Workload(
        "conv2d", tuple(map(TensorType, shapes, types)), TensorType(wanted.shape, "int32"), attrs
    )
    return check_under_qemu(workload, operands, wanted, text, core, tmp_path)


def check_under_qemu(workload, operands, wanted, text, core, tmp_path):
    choice = strategy.table().choose(workload, target := accel.target.create(text))
    kernel = accel.build(choice.schedule(), choice.implementation.args, target)
    kernel.save(tmp_path / "kernel.o")
    inputs = [feed.layout.pack(operands[feed.source]) for feed in choice.implementation.feeds]
    sizes, given = [str(x.nbytes) for x in (*inputs, wanted)], b"".join(x.tobytes() for x in inputs)
    output = under_qemu(HARNESS, core, tmp_path, ["kernel.o"], sizes, given)
    np.testing.assert_array_equal(np.frombuffer(output, wanted.dtype), wanted.ravel())
    return kernel.get_source("asm")
