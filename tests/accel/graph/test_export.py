"""Models as C projects: on Verilator, as firmware, and on a stand-in for Linux's drivers."""

import dataclasses
import json
import os
import re
import subprocess

import numpy as np
import onnx
import pytest
from firmware import (
    CORTEX_A9,
    HERE,
    NATIVE,
    RISCV,
    SANITIZERS,
    STRICT,
    C,
    Core,
    build_for,
    check_firmware,
    core_for,
    firmware_of,
    macro,
    run_firmware,
)
from onnx_models import Network, run_onnxruntime
from random_graphs import FORMS, RandomGraph
from support import ROOT, manual, need, shared
from transformer_models import Encoder

import accel
import isa
from accel.cli import main

DIGITS = ROOT / "examples/digits.onnx"
X = np.load(ROOT / "examples/digits.npz")["input"][:3]
BAD_ARENA, WRONG_CONFIG, BUSY, TIMEOUT, CORE_ERROR = range(1, 6)


def make(project, *arguments, options=f"-O1 {SANITIZERS}"):
    need("make")
    command = ["make", "-s", "-C", project, f"CFLAGS={STRICT} {options}", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def run(project, *arguments):
    return subprocess.run(["./run", *arguments], cwd=project, capture_output=True, text=True)


@pytest.fixture(scope="module")
def digits():
    return accel.compile(DIGITS)


@pytest.fixture(scope="module")
def project(digits, tmp_path_factory):
    accel.export(digits, folder := tmp_path_factory.mktemp("a project"), X)
    return folder


def test_the_command_writes_a_project_that_runs_on_the_verilog(digits, tmp_path, capsys):
    need("verilator")
    folder = tmp_path / "a project"
    arguments = [
        DIGITS,
        "-o",
        folder,
        "--input",
        DIGITS.with_suffix(".npz"),
        "--limit",
        3,
        "--json",
    ]
    with pytest.raises(SystemExit, match="0"):
        main(["export", *map(str, arguments)])
    assert json.loads(capsys.readouterr().out)["arena_bytes"] == macro(folder, "ARENA_BYTES")
    done = make(folder, "test")
    assert done.returncode == 0, done.stderr
    cycles = digits.run(X[:1]).cycles
    assert f"The core took {cycles} cycles in a pass. 3 of them gave" in done.stdout
    assert macro(folder, "CYCLES") == cycles
    X[::-1].tofile(folder / "in.bin")
    assert run(folder, "in.bin", "out.bin").returncode == 0
    assert (folder / "out.bin").read_bytes() == digits(X[::-1]).tobytes()


@pytest.mark.parametrize("host", [CORTEX_A9, RISCV], ids=["cortex-a9", "rv32im"])
@pytest.mark.parametrize("device", ["sim", "cpu"])
def test_firmware_gives_the_same_outputs_on_other_processors(device, host, tmp_path):
    accel.export(model := accel.compile(DIGITS, device), tmp_path)
    check_firmware(model, tmp_path, X, host=host)


def test_the_library_calls_no_heap_and_no_system(project):
    need("riscv64-unknown-elf-gcc")
    tools = "CC=riscv64-unknown-elf-gcc", "AR=riscv64-unknown-elf-ar", "BUILD=riscv"
    options = "-O2 --specs=picolibc.specs -march=rv32im -mabi=ilp32"
    assert make(project, "library", *tools, options=options).returncode == 0
    listed = subprocess.check_output(["riscv64-unknown-elf-nm", "-u", project / "riscv/libmodel.a"])
    called = set(re.findall(r" U (?!accel_|__)(\w+)", listed.decode()))
    assert {"memcpy"} <= called <= {"memcpy", "memset", "expf", "rintf"}


@pytest.fixture(scope="module")
def firmware(project):
    return firmware_of(project)


def test_a_pass_counts_the_host_and_the_accelerator_apart(digits, project, firmware):
    """The firmware's clock ticks with each hook and each access to a register."""
    first, second = run_firmware(firmware, core_for(project, digits.config), digits.split(X[:2]))
    assert first[:4] == second[:4]
    assert first.host == 2 * len(digits.programs) < first.accelerator


def test_a_core_is_matched_by_what_it_runs_and_not_by_its_speed(digits, project, firmware):
    slower, other = dataclasses.replace(digits.config, bus_bytes=4), isa.Config.load("gen2")
    for config, status in (slower, 0), (other, WRONG_CONFIG):
        [result] = run_firmware(firmware, core := core_for(project, config), digits.split(X[:1]))
        assert result.status == status
    assert (core.memory == 0xA5).all()
    assert not any(result.outputs)


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ({"hangs": True}, TIMEOUT),
        ({"error": C["ERROR_BUS"]}, CORE_ERROR),
        ({"base": 0x40000100}, BAD_ARENA),
        ({"base": 0xFFFFF000}, BAD_ARENA),
    ],
)
def test_a_fault_ends_the_pass_with_a_status(digits, project, firmware, fault, status):
    core = core_for(project, digits.config, **fault)
    [result] = run_firmware(firmware, core, digits.split(X[:1]))
    assert (result.status, any(result.outputs), core.aborts) == (status, False, status == TIMEOUT)


def test_a_core_that_is_at_work_is_left_alone(digits, project, firmware):
    core = core_for(project, digits.config)
    core["STATUS"] = 1 << C["STATUS_RUNNING"]
    assert run_firmware(firmware, core, digits.split(X[:1]))[0].status == BUSY
    assert (core.memory == 0xA5).all()


def test_linux_waits_for_the_interrupt_and_synchronises_the_buffer(digits, project, tmp_path):
    size, base = macro(project, "ARENA_BYTES"), 0x1F000000
    for name, text in {
        "phys_addr": hex(base),
        "size": size,
        "sync_for_cpu": "",
        "sync_for_device": "",
    }.items():
        (tmp_path / name).write_text(f"{text}\n" * bool(text))
    core = Core(digits.config, np.memmap(tmp_path / "buffer", np.uint8, "w+", shape=size), base)
    registers = np.memmap(tmp_path / "uio", np.uint32, "w+", shape=1024)
    registers[:64], core.registers = core.registers, registers
    places = {"UIO": tmp_path / "uio", "DMA_BUFFER": tmp_path / "buffer", "DMA_SYSFS": tmp_path}
    env = os.environ | {f"ACCEL_{name}": str(path) for name, path in places.items()}
    wrapped = ",".join(f"--wrap={name}" for name in ("read", "write", "poll", "accel_start_with"))
    sources = ["main.c", "platform/linux.c", *project.glob("model/*.c"), "driver/accel_driver.c"]
    host = NATIVE._replace(options=f"{NATIVE.options} -U_FORTIFY_SOURCE -Wl,{wrapped}")
    [built] = build_for(host, project, HERE / "uio.c", *sources)
    program = built.rename(tmp_path / "run")

    def attempt(interrupts):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [program, project / "test/input.bin", tmp_path / "out.bin"]
        with subprocess.Popen(command, env=env, text=True, bufsize=1, **pipes) as process:
            while (line := process.stdout.readline()) in ("start\n", "wait\n"):
                if line == "start\n":
                    assert core["CONTROL"] == core["INTERRUPT_ENABLE"] == 1
                    core["STATUS"] = 1 << C["STATUS_RUNNING"]
                elif interrupts:
                    core.finish()
                process.stdin.write("ny"[interrupts])
                process.stdin.flush()
            return process.stderr.read()

    assert attempt(interrupts=True) == ""
    assert (tmp_path / "out.bin").read_bytes() == digits(X).tobytes()
    jobs = len(X) * len(digits.programs)
    for name, direction, count in ("sync_for_device", 1, jobs + 1), ("sync_for_cpu", 2, jobs):
        orders = [int(word, 16) for word in (tmp_path / name).read_text().split()]
        assert [order & 15 for order in orders] == [direction << 2 | 1] * count
        assert all(0 < (order >> 32) + (order & 0xFFFFFFF0) <= size for order in orders)
    assert "did not finish in time" in attempt(interrupts=False)
    assert "another job" in attempt(interrupts=True)
    core["ISA_ID"] = 1
    assert "another config" in attempt(interrupts=True)
    (tmp_path / "size").write_text("4096\n")
    assert "smaller than" in attempt(interrupts=True)


def test_run_takes_several_inputs_and_part_of_a_batch_and_refuses_bad_files(tmp_path):
    net = Network()
    a, b = net.input("batch", 3), net.input("batch", 3, dtype="int8")
    total = net.Add(net.MatMul(a, net.weights(3, 3)), net.Cast(b, to=onnx.TensorProto.FLOAT))
    net.nodes[-1].output[0] = total = 'sum */ "??/\n#error'
    path = net.save(tmp_path / "model.onnx", total, net.ArgMax(total, axis=1))
    x, k = np.random.default_rng(0).normal(size=(3, 3)).astype("f"), np.eye(3, dtype="i1")
    model = accel.compile(path, "cpu", shapes=[(2, 3), (2, 3)])
    accel.export(model, project := tmp_path / "c", x, k)
    done = make(project, "test")
    assert done.returncode == 0, done.stderr
    assert not (project / "driver").exists()

    samples = b"".join(row.tobytes() for pair in zip(x, k, strict=True) for row in pair)
    (project / "in.bin").write_bytes(samples)
    assert run(project, "in.bin", "out.bin").stdout == "Ran 3 samples.\n"
    found = np.fromfile(project / "out.bin", [("sum", "<f4", 3), ("best", "<i8", (1,))])
    expected = run_onnxruntime(path, x, k)
    np.testing.assert_allclose(found["sum"], expected[0], 1e-5)
    np.testing.assert_array_equal(found["best"], expected[1])

    for field, change in ("sum", 0.01), ("best", 1):
        wrong = found.copy()
        wrong[field][1, 0] += change
        wrong.tofile(project / "wrong.bin")
        done = run(project, "in.bin", "out.bin", "wrong.bin")
        assert (done.returncode, done.stdout.count("MISMATCH in sample 1")) == (1, 1)
    (project / "short.bin").write_bytes(samples[:-1])
    (project / "empty.bin").touch()
    for arguments, message in [
        ("short.bin out.bin", "ends within a sample"),
        ("empty.bin out.bin", "no samples"),
        ("absent.bin out.bin", "cannot read"),
        ("in.bin in.bin", "would be lost"),
        ("in.bin", "usage"),
    ]:
        done = run(project, *arguments.split())
        assert (done.returncode, message in done.stderr) == (2, True)
    assert (project / "in.bin").read_bytes() == samples


def test_empty_tensors_and_outputs_of_varying_length_export(tmp_path):
    net = Network()
    empty, boxes, scores = net.input(1, 0), net.input(1, 3, 4), net.input(1, 1, 3)
    kept = net.NonMaxSuppression(boxes, scores, np.array([3]), np.float32([0.5]))
    outputs = net.LogSoftmax(empty), net.ReduceSum(empty), kept
    corners = np.float32([[[0, 0, 2, 2], [0, 0, 2, 1.9], [5, 5, 6, 6]]])
    inputs = np.zeros((1, 0), "f"), corners, np.float32([[[0.5, 0.9, 0.7]]])
    model = accel.compile(net.save(tmp_path / "model.onnx", *outputs), "cpu")
    accel.export(model, project := tmp_path / "c", *inputs)
    done = make(project, "test")
    assert done.returncode == 0, done.stderr
    found = (project / "test/output.bin").read_bytes()
    assert found[:4] == bytes(4)
    assert np.frombuffer(found, "<i8", 6, 4).tolist() == [0, 0, 1, 0, 0, 2]
    assert int.from_bytes(found[4 + 9 * 8 :], "little") == 2


def test_a_library_keeps_nothing_of_the_export_that_it_replaces(digits, tmp_path):
    def members(model):
        accel.export(model, tmp_path)
        assert make(tmp_path, "library", options="-O0").returncode == 0
        listing = subprocess.check_output(["ar", "t", tmp_path / "build/libmodel.a"], text=True)
        return set(listing.split())

    assert "accel_driver.o" in members(digits)
    assert "accel_driver.o" not in members(accel.compile(DIGITS, "cpu"))


def test_an_export_keeps_edits_and_needs_samples_to_test(digits, tmp_path):
    accel.export(digits, tmp_path)
    assert "--input" in make(tmp_path, "test").stderr
    (tmp_path / "main.c").write_text("mine")
    with pytest.raises(isa.Error, match="main.c was edited"):
        accel.export(digits, tmp_path)
    with pytest.raises(isa.Error, match="takes a model from accel.compile"):
        accel.export(DIGITS, tmp_path)


@pytest.mark.parametrize("config", ["default", "vta"])
def test_a_stored_model_of_the_first_release_exports(config, tmp_path):
    folder = ROOT / "tests/accel/graph/stored"
    accel.export(model := accel.load(folder / f"version1_{config}.accel"), tmp_path)
    inputs = (kind.random(np.random.default_rng(0)) for kind in model.inputs.values())
    check_firmware(model, tmp_path, *inputs)


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
@pytest.mark.parametrize("form", FORMS)
def test_a_random_graph_exports(form, seed, tmp_path):
    graph, number = RandomGraph(form, seed), seed + FORMS.index(form)
    device, config = [("sim", "gen2"), ("cpu", None), ("sim", "default"), ("sim", "vta")][
        number % 4
    ]
    onnx.save(graph.net.model(graph.layers[-1].name), tmp_path / "model.onnx")
    accel.export(model := accel.compile(tmp_path / "model.onnx", device, config), tmp_path / "c")
    check_firmware(model, tmp_path / "c", graph.sample)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "config", "host"),
    [
        ("resnet8_int8", "default", RISCV),
        ("resnet8_int8", "vta", NATIVE),
        ("cnv_1w1a", "default", CORTEX_A9),
        ("mobilenetv3_seeded", "gen2", NATIVE),
    ],
)
def test_a_trained_model_exports(name, config, host, tmp_path):
    x = np.load(shared(f"models/{name}.npz"))["input"][:2]
    accel.export(model := accel.compile(shared(f"models/{name}.onnx"), config=config), tmp_path)
    check_firmware(model, tmp_path, x, host=host)


@pytest.mark.slow
def test_a_transformer_exports(tmp_path):
    encoder, path = Encoder(), tmp_path / "integers.onnx"
    source, samples = encoder.save(tmp_path / "float.onnx"), encoder.samples(16)
    accel.quantize(source, *samples, output=path, config="gen2")
    model = accel.compile(path, "sim", "gen2", shapes=[(1, *x.shape[1:]) for x in samples])
    accel.export(model, tmp_path / "c")
    check_firmware(model, tmp_path / "c", *(x[:2] for x in samples))


def test_the_manuals_firmware_compiles(project):
    [example] = manual("docs/export.md", "c")
    (project / "example.c").write_text(example)
    options = f"{STRICT} -Imodel -Iplatform -Idriver -fsyntax-only".split()
    subprocess.run(["cc", *options, "example.c"], cwd=project, check=True)
