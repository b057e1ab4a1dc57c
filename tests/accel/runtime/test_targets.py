import ast
import sys

import numpy as np
import pytest
from support import ROOT

import accel
import isa
import topi_accel as topi
from accel import te, vta
from accel.errors import DeviceError
from accel.registry import GPUS, TARGETS


def test_scopes_nest_and_carry_their_config(tmp_path):
    isa.Config(block=32).save(path := tmp_path / "big one.json")
    with accel.target.create(f"vta -model='{path}'") as outer:
        assert (accel.target.current(), vta.get_env().BLOCK_IN) == (outer, 32)
        with accel.target.create("vta -model=vta"):
            assert vta.get_env().config == isa.PRESETS["vta"]
        assert vta.get_env().BLOCK_IN == 32
    assert (accel.target.current().kind, vta.get_env().BLOCK_IN) == ("llvm", 16)


@pytest.mark.parametrize(
    ("text", "message"),
    [("fpga", "unknown target 'fpga'; there are llvm, vta"), ("llvm -model=x", "it takes -mcpu")],
)
def test_a_wrong_target_lists_the_right_ones(text, message):
    with pytest.raises(DeviceError, match=message):
        accel.target.create(text)


def test_a_device_that_is_absent_says_so():
    name = "cuda" if sys.platform == "darwin" else "metal"
    assert not accel.context(name, 0).exist
    with pytest.raises(DeviceError, match=f"{name} is not available"):
        accel.nd.array([1], accel.device(name))


def test_only_the_registry_and_a_gpus_own_files_name_it():
    names = {name for name, target in TARGETS.items() if target.kind in GPUS}
    found = {
        path.relative_to(ROOT).as_posix()
        for package in ("accel", "topi_accel")
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and node.value in names
    }
    drivers = {f"accel/runtime/{gpu.driver.split('.')[0]}.py" for gpu in GPUS.values()}
    drivers.add("accel/runtime/_dlpack.py")
    # These spell the names of TVM's own functions and modules, such as `opencl()` and `topi.mali`.
    tvms = {f"topi_accel/{name}.py" for name in (*names, "__init__")}
    tvms |= {
        f"accel/{x}.py" for x in ("__init__", "_from_tvm", "runtime/__init__", "runtime/_device")
    }
    assert found - drivers - tvms == {"accel/registry.py"}


def test_devices_go_by_their_targets_names_too():
    assert accel.device("llvm -mcpu=haswell") == accel.cpu()
    assert accel.device("ext_dev") == accel.ext_dev() == accel.device("sim")
    with pytest.raises(DeviceError, match="there are sim, cpu"):
        accel.device("tpu")


def test_the_spellings_of_tvms_tutorials():
    env = vta.get_env()
    assert accel.target.Target("ext_dev", host=env.target_host) == env.target
    a = te.placeholder((6,), "int32")
    b = te.compute(
        topi.utils.get_const_tuple(a.shape), lambda i: a[te.indexdiv(i, 2)] + accel.const(1)
    )
    kernel, x, y = (
        accel.build(te.create_schedule(b.op), [a, b]),
        np.int32(range(6)),
        np.int32(range(6)),
    )
    times = kernel.time_evaluator("main", accel.cpu(), number=2, repeat=3)(x, y)
    assert (len(times.results), y.tolist()) == (3, [1, 1, 2, 2, 3, 3])


def test_verify_runs_a_plain_schedule_as_a_dedicated_hls_kernel():
    a = te.placeholder((6,), "int8")
    b = topi.add(a, 1)
    report = accel.verify(te.create_schedule(b.op), [a, b], [np.arange(6)], ["hls"])
    assert report["hls"].outputs[0].tolist() == [1, 2, 3, 4, 5, 6]
