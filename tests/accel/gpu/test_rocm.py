"""HIP's source under AMD's compilers, and its launches where there is no GPU."""

import multiprocessing
import os
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest
from gpu_matrix import CASES, case, kernels_in
from support import ROOT, need

import accel
import topi_accel as topi
from accel import te
from accel.errors import DeviceError
from accel.runtime import _rocm

MATRIX = "tests/topi_accel/test_matrix.py::test_on_a_device"
OWN_CODE = ("dense uint8", "one bit")  # the cases whose source differs from CUDA's


@pytest.fixture(autouse=True)
def hip():
    need("hipcc")  # whose package brings hipRTC


@pytest.fixture(scope="module")
def compiled():
    """By hipRTC, in a process of its own: Debian's cannot share one with PoCL."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda *args: pool.submit(_rocm.compile_source, *args).result()


def source(inputs, outputs):
    with accel.target.create("rocm"):
        return accel.build(topi.generic.schedule(outputs), inputs + outputs).get_source()


def test_hipcc_compiles_it_and_fuses_no_product_by_itself(tmp_path):
    x = te.placeholder((64,))
    (path := tmp_path / "kernel.hip").write_text(
        source([x], [te.compute((64,), lambda i: x[i] * x[i] + x[0])])
    )
    command = ["hipcc", "--offload-arch=gfx90a", "--cuda-device-only", "-S", path, "-o", "-"]
    assembly = subprocess.check_output(command, env=os.environ | {"HIP_PLATFORM": "amd"}, text=True)
    assert re.search("v_(pk_)?mul_f32", assembly)
    assert not re.search("v_(pk_)?(fma|mac|mad)c?_f32", assembly)


def test_a_compilers_complaint_is_passed_on(compiled):
    with pytest.raises(DeviceError, match="undeclared identifier 'nothing'"):
        compiled("__global__ void f() { nothing(); }", "gfx90a")


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_it_compiles_for_a_radeon(compiled, name):
    text = source(*case(name)[:2])
    kernels = kernels_in(compiled(text, "gfx1030"))
    bounds = [(str(kernel[".max_flat_workgroup_size"]), own) for own, kernel in kernels.items()]
    assert bounds == re.findall(r"__launch_bounds__\((\d+)\) (\w+)", text)


def test_with_no_gpu_it_says_what_it_takes():
    command = [sys.executable, "-c", "import accel; print(accel.device('rocm').missing)"]
    hidden = os.environ | {"HIP_VISIBLE_DEVICES": "-1"}
    assert "takes an AMD GPU" in subprocess.check_output(command, env=hidden, cwd=ROOT, text=True)


@pytest.mark.parametrize(
    "tests",
    [
        ["tests/accel/gpu/test_runtime.py", *(f"{MATRIX}[{name}-rocm]" for name in OWN_CODE)],
        pytest.param([MATRIX], marks=pytest.mark.slow),
    ],
    ids=["runtime", "matrix"],
)
def test_the_gpus_own_tests_pass_on_a_stand_in_driver(tests):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "cuda_stand_in.hip", "-k", "rocm"]
    done = subprocess.run([*command, *tests], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^\d+ passed, \d+ deselected", done.stdout, re.MULTILINE), done.stdout
