"""Shared libraries: called from C, and loaded again."""

import ctypes
import os
import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import need

import accel
import isa
import topi_accel as topi
from accel import te
from accel.backends.llvm import _library, _processor
from accel.errors import DeviceError, ScheduleError

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 machine")
X = np.random.default_rng(0).normal(size=(37, 50)).astype(np.float32)


def softmax():
    """Parallel, with symbolic sizes, a scalar, temporaries and a function of libm."""
    rows, columns, gain = te.var("rows"), te.var("columns"), te.var("gain", "float32")
    x = te.placeholder((rows, columns), name="x")
    y = topi.nn.softmax(topi.multiply(x, gain))
    s = te.create_schedule(y)
    s[y].parallel(y.op.axis[0])
    s[y].vectorize(s[y].split(y.op.axis[1], 16)[1])
    return accel.lower(s, [x, gain, y], name="softmax")


def window():
    """Whether it reads outside depends on its arguments. It has every kind of expression."""
    n, m, start = te.var("n"), te.var("m"), te.var("start")
    a, k = te.placeholder((n,), "int4", "a"), te.reduce_axis((1, 3), "k")

    def value(i):
        term = te.if_then_else(i > 0, a[i + start + k].astype("int32"), te.popcount(start))
        return te.sum(term, k, where=k < 2)

    b = te.compute((m,), value, "b")
    return accel.lower(te.create_schedule(b), [a, start, b], name="window")


def plus(amount, name="main"):
    a = te.placeholder((), "int32")
    b = topi.add(a, amount)
    return accel.build(te.create_schedule(b), [a, b], name=name)


def expected_softmax(x):
    return np.exp(x / 2) / np.exp(x / 2).sum(axis=1, keepdims=True)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("library") / "libkernels.so"
    accel.build([softmax(), window()]).export_library(path)
    return path


def compiled(source, library, cc="cc", link=True):
    folder = library.parent
    (folder / "main.c").write_text(source)
    flags = ["-L.", "-lkernels", "-Wl,-rpath,$ORIGIN"] if link else ["-ldl"]
    command = [cc, "-Wall", "-Werror", "main.c", *flags, "-pthread", "-o", "main"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "main"


CALLER = """
#include <stdio.h>
#include "libkernels.h"
float x[37 * 50], y[37 * 50];
int main(void) {
  if (!fread(x, sizeof x, 1, stdin)) return 1;
  if (accel_softmax(x, 0.5f, y, -1, 50) != ACCEL_NEGATIVE_SIZE) return 2;
  if (accel_softmax(x, 0.5f, y, INT32_MAX, 1 << 28) != ACCEL_OUT_OF_MEMORY) return 3;
  if (accel_softmax(x, 0.5f, y, 30, 50) != ACCEL_OK) return 4;
  if (accel_softmax(x + 30 * 50, 0.5f, y + 30 * 50, 7, 50) != ACCEL_OK) return 5;
  return !fwrite(y, sizeof y, 1, stdout);
}
"""


def check_caller(*command):
    done = subprocess.run(command, input=X.tobytes(), env={}, stdout=subprocess.PIPE, check=True)
    found = np.frombuffer(done.stdout, np.float32).reshape(X.shape)
    np.testing.assert_allclose(found, expected_softmax(X), rtol=1e-5)


@pytest.mark.parametrize("cc", ["cc", "g++"])
def test_a_c_program_runs_with_no_python(library, cc):
    program = compiled(CALLER, library, cc)
    check_caller(program)
    listing = subprocess.check_output(["ldd", library], text=True, stderr=subprocess.DEVNULL)
    needed = {Path(line.split()[0]).name.partition(".")[0] for line in listing.splitlines()}
    assert {name for name in needed if name.startswith("lib")} <= {"libc", "libm", "libpthread"}


THREADS = """
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include "libkernels.h"
static __typeof__(accel_softmax) *softmax;
static void *call(void *unused) {
  for (int round = 0; round < 50; round++) {
    float x[64 * 8] = {0}, y[64 * 8] = {0};
    if (softmax(x, 1, y, 64, 8)) abort();
    for (int i = 0; i < 64 * 8; i++) if (y[i] != 0.125f) abort();
  }
  return unused;
}
static void print_threads(void) {
  int count = -2;
  for (DIR *tasks = opendir("/proc/self/task"); readdir(tasks);) count++;
  dprintf(1, "%d ", count);
}
int main(int count, char **words) {
  void *library = dlopen(words[1], RTLD_NOW);
  softmax = dlsym(library, "accel_softmax");
  call(NULL);
  print_threads();
  int status;
  if (!fork()) return call(NULL), print_threads(), 0;
  wait(&status);
  pthread_t other;
  pthread_create(&other, NULL, call, NULL);
  call(NULL);
  pthread_join(other, NULL);
  dlclose(library);
  usleep(20000);  // a worker that had stayed would now crash
  return status != 0;
}
"""


def test_the_threads_are_capped_and_survive_fork_and_dlclose(library):
    program, cores = compiled(THREADS, library, link=False), len(os.sched_getaffinity(0))
    for env, threads in [({}, cores), ({"ACCEL_NUM_THREADS": "1"}, 1)]:
        printed = subprocess.check_output([program, library], env=env, text=True, timeout=60)
        assert printed.split() == [str(threads)] * 2


@pytest.mark.parametrize(
    ("target", "cc", "emulator"),
    [
        ("rasp", "aarch64-linux-gnu-gcc", "qemu-aarch64 -cpu cortex-a53 -L /usr/aarch64-linux-gnu"),
        (
            "llvm -mtriple=armv7l-linux-gnueabihf",
            "arm-linux-gnueabihf-gcc",
            "qemu-arm -cpu cortex-a9 -L /usr/arm-linux-gnueabihf",
        ),
        pytest.param("llvm -mcpu=x86-64", "cc", "qemu-x86_64 -cpu qemu64", marks=on_x86),
    ],
)
def test_a_library_runs_on_the_processor_that_it_is_for(target, cc, emulator, tmp_path):
    program, *options = emulator.split()
    need(cc, program)
    accel.build(softmax(), target).export_library(library := tmp_path / "libkernels.so", cc=cc)
    check_caller(shutil.which(program), *options, compiled(CALLER, library, cc))


def check_loaded(module):
    module["softmax"](X, 0.5, y := np.zeros_like(X))
    np.testing.assert_allclose(y, expected_softmax(X), rtol=1e-5)
    a, b = np.arange(8, dtype=np.int8), np.zeros(4, np.int32)
    module["window"](a, 3, b)
    assert b.tolist() == [2, 5, 6, 7]
    with pytest.raises(DeviceError, match="start = 4: b reads .* reaches 8"):
        module["window"](a, 4, b)


def test_a_loaded_kernel_checks_its_arguments_as_a_built_one(library):
    built, loaded = accel.build([softmax(), window()]), accel.load_module(library)
    check_loaded(loaded)
    a, b = np.arange(8, dtype=np.int8), np.zeros(4, np.int32)
    for name, args in [
        ("softmax", (X, 0.5)),
        ("softmax", (X, "1", X.copy())),
        ("softmax", (X, 0.5, X[:5].copy())),
        ("softmax", (X.astype(float), 0.5, X.copy())),
        ("softmax", (X.T, 0.5, X.T.copy())),
        ("window", (a + 1, 0, b)),
        ("window", (a, -3, b)),
    ]:
        with pytest.raises(isa.Error) as wanted:
            built[name](*args)
        with pytest.raises(isa.Error) as found:
            loaded[name](*args)
        assert str(found.value) == str(wanted.value)
    with pytest.raises(DeviceError, match="holds no source"):
        loaded.get_source()
    with pytest.raises(DeviceError, match="copy that file"):
        loaded.export_library(library)


@on_x86
def test_the_stored_library_of_version_1_loads():
    check_loaded(accel.load_module(Path(__file__).parent / "stored" / "version1.so"))


def test_exporting_again_gives_the_new_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    modules = []
    for amount in (1, 2):
        plus(amount).export_library("plus one.so")
        modules.append(accel.load_module("plus one.so"))
    results = [np.zeros((), np.int32) for _ in modules]
    for module, result in zip(modules, results, strict=True):
        module(np.array(10, np.int32), result)
    assert results == [11, 12]
    assert sorted(os.listdir()) == ["plus one.h", "plus one.so"]


def test_names_of_arguments_stay_text(tmp_path):
    n, flag = te.var("int"), te.var("x\n#error", "bool")
    a, b = te.placeholder((n,), "uint64", "*/ \\"), te.placeholder((n * 2,), "bool", "*/ \\")
    out = te.compute((n,), lambda i: te.if_then_else(flag & b[2 * i], a[i], 0), "größe")
    kernel = accel.build(te.create_schedule(out), [flag, out, a, b], name="int")
    kernel.export_library(path := tmp_path / "lib.so")
    x, chosen, y = np.array([7, 8], np.uint64), np.arange(4) > 1, np.ones(2, np.uint64)
    pointers = (ctypes.c_void_p(array.ctypes.data) for array in (y, x, chosen))
    assert ctypes.CDLL(path).accel_int(True, *pointers, 2) == 0
    assert y.tolist() == [0, 8]


def test_no_code_of_a_foreign_or_damaged_file_runs(library, tmp_path, monkeypatch):
    whole, path = library.read_bytes(), tmp_path / "lib.so"
    monkeypatch.setattr(_library.ctypes, "CDLL", lambda path: pytest.fail("it was opened"))
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", path], input=b"int x;", check=True)
    for content, message in [
        (path.read_bytes(), "not written by export_library"),
        (b"", "not written by export_library"),
        (whole[:-1], "cut short"),
        (whole[:5000], "cut short"),
        (whole[-30:], "has changed"),
        (whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:], "has changed"),
    ]:
        path.write_bytes(content)
        with pytest.raises(isa.Error, match=message):
            accel.load_module(path)
    for missing in (tmp_path / "none.so", tmp_path):
        with pytest.raises(isa.Error, match=str(missing)):
            accel.load_module(missing)
    monkeypatch.setattr(_library, "_VERSION", 0)
    with pytest.raises(isa.Error, match="of format 1, and this release reads format 0"):
        accel.load_module(library)


@on_x86
def test_a_library_for_another_processor_is_refused(library, tmp_path, monkeypatch):
    need("aarch64-linux-gnu-gcc")
    arm = accel.build(window(), "arm_cpu -mcpu=cortex-a76")
    with pytest.raises(DeviceError, match="cc= must name a C compiler for aarch64"):
        arm.export_library(tmp_path / "arm.so", cc="cc")
    arm.export_library(tmp_path / "arm.so")
    assert "dotprod neon" in (tmp_path / "arm.h").read_text()
    with pytest.raises(DeviceError, match="needs aarch64-linux-gnu, but this machine is x86_64"):
        accel.load_module(tmp_path / "arm.so")
    older = {**_processor.llvm.get_host_cpu_features(), "ssse3": False}
    monkeypatch.setattr(_processor.llvm, "get_host_cpu_features", lambda: older)
    with pytest.raises(DeviceError, match="needs ssse3, which this processor lacks"):
        accel.load_module(library)


def test_a_failed_export_loses_nothing(tmp_path):
    kernel = plus(1)
    kernel.export_library(tmp_path / "old.so")
    (tmp_path / "mine.h").write_text("int mine(void);")
    (tmp_path / "folder.h").mkdir()

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.iterdir()}

    before = contents()
    for name, cc, message in [
        ("old.so", "no-such-cc -O1", "no-such-cc was not found"),
        ("old.so", "false", "cannot link"),
        ("old.so", "'cc", "cannot read"),
        ("old.h", None, "no name for a shared library"),
        ("mine.so", None, "mine.h was not generated"),
        ("folder.so", None, "it is a folder"),
        ("none/lib.so", None, "cannot write"),
    ]:
        with pytest.raises(isa.Error, match=message):
            kernel.export_library(tmp_path / name, cc=cc)
    with pytest.raises(ScheduleError, match="'a.b' is no name in C"):
        plus(1, "a.b").export_library(tmp_path / "old.so")
    assert contents() == before
