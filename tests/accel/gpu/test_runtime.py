"""Arrays and kernels on a GPU, and what is said when there is none."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from extremes import float_arithmetic, integer_arithmetic
from support import ROOT

import accel
import topi_accel as topi
from accel import te
from accel.errors import DeviceError
from accel.te._reference import evaluate


def axpy(target):
    n, gain, step = te.var("n"), te.var("gain", "float32"), te.var("step", "int8")
    x = te.placeholder((n,), name="x")
    y = te.compute((n,), lambda i: x[i] * gain + step, "y")
    with accel.target.create(target):
        return accel.build(topi.generic.schedule(y), [x, gain, step, y])


def test_arrays_are_copied_there_and_back(gpu):
    values = np.arange(12, dtype=">i2").reshape(3, 4).T
    array = accel.nd.array(values, gpu)
    assert (array.shape, array.dtype, array.device) == ((4, 3), "int16", gpu)
    assert array.numpy().tolist() == values.tolist()
    assert array.copyfrom(values + 1).numpy().tolist() == (values + 1).tolist()
    assert np.from_dlpack(array, device="cpu").tolist() == (values + 1).tolist()
    assert accel.nd.array(array).numpy().tolist() == (values + 1).tolist()
    assert accel.nd.array(np.float64(2.5), gpu).numpy() == 2.5
    assert accel.nd.empty((0, 3), "int8", gpu).numpy().shape == (0, 3)


def test_arrays_move_as_in_tvms_scripts(gpu):
    array, other = accel.nd.array([1, 2], ctx=gpu), accel.nd.empty((2,), "int8", ctx=gpu)
    assert (array.device, array.copyto(accel.cpu()).device) == (gpu, accel.cpu())
    assert array.copyto(other) is other
    np.testing.assert_array_equal(other, np.int8([1, 2]), strict=True)
    with pytest.raises(DeviceError, match="real numbers, not object"):
        accel.nd.array([None], gpu)


def test_a_kernel_takes_sizes_scalars_and_arrays_from_either_side(gpu):
    kernel = axpy(gpu.target)
    for size in (0, 1, 777):
        x, on_host = np.arange(size, dtype=np.float32), np.empty(size, np.float32)
        on_gpu = accel.nd.empty((size,), "float32", gpu)
        kernel(x, 0.5, -3, on_host)
        kernel(accel.nd.array(x, gpu), 0.5, -3, on_gpu)
        assert on_host.tolist() == on_gpu.numpy().tolist() == (x / 2 - 3).tolist()
    assert len(kernel.time_evaluator(number=2, repeat=3)(x, 2, 0, on_gpu).results) == 3
    kernel(on_gpu, 1, 1, on_gpu)
    assert on_gpu.numpy().tolist() == (x * 2 + 1).tolist()


@pytest.mark.parametrize("kind", ["integers", "floats"])
def test_arithmetic_at_its_extremes(gpu, kind):
    dtypes = ["int3", "uint8", "int32", "uint32", "int64", "uint64"]
    inputs, outputs = float_arithmetic() if kind == "floats" else integer_arithmetic(dtypes)
    expected = evaluate(outputs, inputs)
    results = [np.empty_like(wanted) for wanted in expected]
    with accel.target.create(gpu.target):
        kernel = accel.build(topi.generic.schedule(outputs), [*inputs, *outputs])
    kernel(*inputs.values(), *results)
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, wanted)


def test_names_stay_text(gpu):
    names = [
        "int",
        "*/",
        "",
        "NAN",
        "kernel",
        "threadIdx.x",
        'é"\n#error\\',
        "9" * 999,
        "cl_khr_fp64",
    ]
    tensors = [te.placeholder((), "int32", name) for name in names]
    out = te.compute((1,), lambda i: sum(t() * n for n, t in enumerate(tensors)), "é" * 300)
    kernel = accel.build(topi.cuda.schedule(out), [*tensors, out], gpu.target, name="]; exit [")
    kernel(*(np.array(10**n, np.int32) for n in range(9)), result := np.empty(1, np.int32))
    assert result.tolist() == [876543210]


def test_threads_of_the_host_share_a_kernel(gpu):
    kernel = axpy(gpu.target)

    def call(gain):
        y = np.empty(5, np.float32)
        kernel(np.ones(5, np.float32), gain, 0, y)
        return y.tolist()

    assert call(9) == [9] * 5
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(20))) == [[gain] * 5 for gain in range(20)]


AT_ONCE = """
from concurrent import futures
from accel import nd
arrays = futures.ThreadPoolExecutor(4).map(lambda n: nd.empty((n,), "int8", "opencl"), range(4))
print(len({array._storage.driver for array in arrays}))
"""


def test_threads_that_start_at_once_share_one_driver():
    assert subprocess.check_output([sys.executable, "-c", AT_ONCE], text=True) == "1\n"


def test_wrong_arrays_are_refused(gpu):
    x, y = (accel.nd.empty((4,), "float32", gpu) for _ in range(2))
    for target, args, message in [
        (gpu.target, (x, 1, 1, accel.nd.empty((5,), "float32", gpu)), "y must be"),
        (gpu.target, (x, 1, 1, accel.nd.empty((4,))), "needs them all on one device"),
        ("llvm", (x, 1, 1, y), f"the arrays are on {gpu.name}"),
    ]:
        with pytest.raises(DeviceError, match=message):
            axpy(target)(*args)


def test_too_much_memory_is_an_error(gpu):
    with pytest.raises(DeviceError, match="OUT_OF_MEMORY|OutOfMemory|could not allocate"):
        accel.nd.empty((1 << 42,), "int8", gpu)


def test_opencl_shares_no_memory():
    with pytest.raises(BufferError, match="call .numpy"):
        np.from_dlpack(accel.nd.empty((3,), "int8", "opencl"))


@pytest.mark.parametrize(
    ("preset", "threads"), [("mali", 64), ("bifrost", 128), ("intel_graphics", 256)]
)
def test_a_preset_is_opencl_within_limits(preset, threads):
    x, w = te.placeholder((512, 512)), te.placeholder((512, 512))
    y = topi.nn.dense(x, w)
    kernel = accel.build(getattr(topi, preset).schedule_dense(y), [x, w, y], preset)
    assert (kernel.target.kind, accel.device(preset)) == ("opencl", accel.opencl())
    assert all(32 <= np.prod(launch.block) <= threads for launch in kernel._launches)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("opengl", "use opencl"),
        ("nvptx", "there are .*cuda, opencl, rocm, vulkan, metal, mali, bifrost, intel_graphics"),
        ("cuda -arch=90", "such as sm_90"),
        ("opencl -max_num_threads=0", "1 or more"),
    ],
)
def test_wrong_targets(text, message):
    with pytest.raises(DeviceError, match=message):
        accel.target.create(text)


def test_an_architecture_that_nvrtc_lacks():
    with pytest.raises(DeviceError, match="cannot compile for sm_20; it has .*sm_90"):
        axpy("cuda -arch=sm_20").get_source("ptx")


MISSING = """
import sys, accel, isa
sys.modules.update(dict.fromkeys(sys.argv[1:]))
for device in map(accel.device, ("cuda", "opencl", "vulkan")):
    try:
        accel.nd.empty((1,), "int8", device)
    except isa.Error as error:
        print(device.exist, error)
"""


@pytest.mark.parametrize(
    ("hidden", "advice"),
    [
        (["cuda.bindings", "pyopencl", "wgpu"], ["accel[cuda]", "accel[opencl]", "accel[vulkan]"]),
        ([], ["NVIDIA GPU, and a driver", "pocl-opencl-icd", "mesa-vulkan-drivers"]),
    ],
)
def test_a_missing_device_says_what_to_install(hidden, advice):
    bare = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "PYOPENCL_CTX": "no such platform"}
    bare["WGPUPY_WGPU_ADAPTER_NAME"] = "no such adapter"
    command = [sys.executable, "-c", MISSING, *hidden]
    lines = subprocess.check_output(command, env=bare, cwd=ROOT, text=True).splitlines()
    for line, words in zip(lines, advice, strict=True):
        assert line.startswith("False")
        assert words in line
