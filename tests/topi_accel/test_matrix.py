"""Every family of operators on every device that takes tensor expressions as they are."""

import re

import lockstep
import numpy as np
import pytest
from gpu_matrix import CASES, assert_same, case, device_or_skip

import accel
import topi_accel as topi
from accel import te
from accel.backends.gpu import launches
from accel.registry import GPUS
from isa import IntType
from topi_accel.schedules.gpu._direct import Threading
from topi_accel.schedules.gpu._tiling import Tiling

INSTRUCTIONS = {
    "dense": "fma.rn.f32",
    "conv2d with its tail": "ld.shared",
    "conv2d int8": "dp4a.s32.s32",
    "dense uint8": "dp4a.u32.s32",
    "one bit": "lop3.b32",
    "bit-serial": "popc.b64",
}


def scheduled(name, target):
    inputs, outputs, arrays, expected = case(name)
    with accel.target.create(target):
        return topi.generic.schedule(outputs), inputs + outputs, arrays, expected


@pytest.mark.parametrize("device", ["cpu", *GPUS])
@pytest.mark.parametrize("name", CASES)
def test_on_a_device(device, name):
    device = device_or_skip(device)
    s, args, arrays, expected = scheduled(name, device.target)
    outputs = [accel.nd.empty(t.shape, t.dtype, device) for t in args[len(arrays) :]]
    accel.build(s, args, device.target)(*(accel.nd.array(x, device) for x in arrays), *outputs)
    assert_same([y.numpy() for y in outputs], expected)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("arch", ["sm_75", "sm_90"])
def test_cuda_compiles_with_no_spills(arch, name):
    s, args, _, _ = scheduled(name, "cuda")
    kernel = accel.build(s, args, f"cuda -arch={arch}")
    assert f".target {arch}" in kernel.get_source("ptx")
    assert INSTRUCTIONS.get(name, "") in kernel.get_source("ptx")
    assert set(re.findall(r"(\d+) bytes spill", kernel.get_source("log"))) == {"0"}


@pytest.mark.parametrize("name", CASES)
def test_cudas_schedule_has_no_race(name):
    s, args, arrays, expected = scheduled(name, "cuda")
    assert_same(lockstep.run(s, args, arrays), expected)


@pytest.mark.parametrize("types", [("uint2", "bipolar"), ("bipolar", "bipolar")])
def test_a_bit_serial_layer_with_no_border_is_tiled(types):
    rng, shapes = np.random.default_rng(0), [(1, 1, 40, 200), (1, 1, 200, 24)]
    x, w = (IntType.parse(t).random(shape, rng) for t, shape in zip(types, shapes, strict=True))
    inputs = [te.placeholder(array.shape, array.dtype) for array in (x, w)]
    out = topi.nn.bitserial_conv2d(*inputs, 1, 0, 1, *types)
    space = Tiling([out], accel.target.create("cuda"))
    results = lockstep.run(space.schedule(space.best()[0]), [*inputs, out], [x, w])
    assert_same(results, [x.astype(int) @ w[0, 0]])


@pytest.mark.parametrize(
    ("space", "name"),
    [
        (Threading, "softmax"),
        (Threading, "reductions"),
        (Tiling, "transposed"),
        (Tiling, "bit-serial"),
    ],
)
def test_other_schedules_that_a_search_may_try(space, name):
    inputs, outputs, arrays, expected = case(name)
    space = space(outputs, accel.target.create("cuda"))
    for position in np.random.default_rng(0).choice(space.promising(100)[0], 2):
        s = space.schedule(space.choice_at(position))
        assert_same(lockstep.run(s, inputs + outputs, arrays), expected)


def test_an_unknown_size_is_planned_as_a_large_one():
    x = te.placeholder((te.var("n"),), "int32")
    outputs = [topi.negative(x), topi.sum(x)]
    s, values = topi.cuda.schedule(outputs), np.arange(700, dtype=np.int32)
    negation, parts, _ = launches(accel.lower(s, [x, *outputs]))
    assert min(negation.block[0], parts.grid[0]) > 32
    assert_same(lockstep.run(s, [x, *outputs], [values]), [-values, values.sum()])
