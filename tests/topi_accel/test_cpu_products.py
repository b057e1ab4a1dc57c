"""The CPU's blocked kernels on each family of processors, against NumPy."""

import platform

import numpy as np
import pytest
import reference
from graphs import model_with, one_product, placed_alone, recorded

import accel
import isa
from accel.graph import ir
from accel.strategy import Window

# A feature that this machine lacks is left out, so each name runs the best path that it has.
X86 = ["x86-64", "nehalem", "haswell", "alderlake", "skylake-avx512", "native"]
CPUS = X86 if platform.machine() == "x86_64" else ["native"]
SHAPES = [  # batch, height, width, channels, outputs, groups, window, pad value
    (1, 7, 7, 64, 64, 1, Window.of(3, 1, 1), 0),
    (2, 6, 5, 3, 10, 1, Window.of((3, 2), (2, 1), (2, 0, 1, 3)), 1),
    (1, 5, 9, 140, 128, 2, Window.of(2, 1, 2, (2, 1)), 0),
    (1, 2, 3, 300, 35, 1, Window.of(3, 1, 1), 0),
]


def values(dtype, shape, seed):
    rng = np.random.default_rng(seed)
    if dtype == "float32":
        return rng.integers(-8, 8, shape).astype(dtype)  # whose sums are exact in any order
    return isa.IntType.parse(dtype).random(shape, rng)


def convolve(x, w, types, window, cpu, strategy, groups=1, pad=0, rounding=None, seed=None):
    graph = one_product(ir.Conv, x, types[0], w, types[1], window, groups, pad, rounding=rounding)
    placed, knobs = placed_alone(graph, accel.target.create(f"llvm -mcpu={cpu}"), strategy), None
    if seed is not None:
        space = placed.choice.implementation.space
        positions = np.argwhere(space.costs() < 3 * placed.choice.cost)
        knobs = space.choice_at(np.random.default_rng(seed).choice(positions))
    return model_with(graph, placed, accel.cpu(), knobs)(x)


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(
    ("strategy", "types"),
    [
        ("integer", ("int8", "int8")),
        ("integer", ("uint8", "int9")),
        ("integer", ("float32", "float32")),
        ("bitserial", ("bipolar", "bipolar")),
        ("bitserial", ("uint2", "bipolar")),
        ("bitserial", ("int2", "int1")),
        ("bitserial", ("bipolar", "int2")),
    ],
)
def test_every_path_is_exact(cpu, strategy, types):
    first = CPUS.index(cpu) + len(types[0] + types[1])
    for seed in (first, first + 1):
        *image, outputs, groups, window, pad = SHAPES[seed % len(SHAPES)]
        x, w = (
            values(types[0], image, 0),
            values(types[1], (*window.size, image[3] // groups, outputs), 1),
        )
        np.testing.assert_array_equal(
            convolve(x, w, types, window, cpu, strategy, groups, pad, seed=seed),
            reference.conv2d(x, w, window.strides, window.padding, window.dilation, groups, pad),
        )


@pytest.mark.parametrize("cpu", CPUS[-4::3])
@pytest.mark.parametrize(
    ("types", "extremes", "channels"),
    [
        (("uint8", "int8"), (255, -128), 64),
        (("uint2", "uint1"), (3, 1), 512),
        (("uint2", "uint1"), (3, 1), 2560),
        (("bipolar", "bipolar"), (1, -1), 512),
    ],
)
def test_no_partial_sum_overflows(cpu, types, extremes, channels):
    x, w = np.full((1, 3, 3, channels), extremes[0]), np.full((3, 3, channels, 32), extremes[1])
    found = convolve(x, w, types, Window.of(3), cpu, None)
    np.testing.assert_array_equal(found, np.full((1, 1, 1, 32), 9 * channels * np.prod(extremes)))


@pytest.mark.parametrize("dtype", ["int8", "bipolar"])
@pytest.mark.parametrize(("groups", "outputs"), [(1, 20), (8, 32), (24, 24)])
def test_requantisation_is_fused_into_plain_grouped_and_depthwise_layers(groups, outputs, dtype):
    x, w = values("int8", (1, 5, 4, 24), 0), values("int8", (3, 3, 24 // groups, outputs), 1)
    scales = np.linspace(-2e-3, 2e-3, outputs)
    requant = (
        isa.Requant.threshold(scales, 0.3)
        if dtype == "bipolar"
        else isa.Requant.from_real(scales, 0.3, zero_point=5)
    )
    found = convolve(
        x,
        w,
        ("int8", "int8"),
        Window.of(3, 1, 1),
        "native",
        "integer",
        groups,
        -7,
        recorded(requant, dtype),
    )
    wanted = reference.requantize(
        reference.conv2d(x, w, padding=(1,) * 4, groups=groups, fill=-7), requant
    )
    np.testing.assert_array_equal(found, 2 * wanted - 1 if dtype == "bipolar" else wanted)


@pytest.mark.parametrize("cpu", CPUS[-5::2])
@pytest.mark.parametrize(
    ("types", "extremes", "channels"),
    [
        (("int2", "int2"), (1, -2), 600),
        (("int2", "int2"), (1, -2), 610),  # whose sums just pass 16 bits
        (("uint2", "uint2"), (3, 3), 800),
        (("uint4", "int4"), (15, -8), 5),
    ],
)
def test_narrow_operands_are_exact_up_to_their_largest_sums(cpu, types, extremes, channels):
    x, w = values(types[0], (1, 4, 5, channels), 0), values(types[1], (3, 3, channels, 19), 1)
    x[:, :3, :3], w[..., 0] = extremes
    found = convolve(x, w, types, Window.of(3, 1, 1), cpu, "integer", pad=1)
    np.testing.assert_array_equal(found, reference.conv2d(x, w, padding=(1,) * 4, fill=1))


@pytest.mark.parametrize("cpu", CPUS[-4::3])
@pytest.mark.parametrize(
    ("types", "channels", "window", "pad"),
    [
        (("int8", "int8"), 8, Window.of(3, 2, (0, 0, 1, 1)), -128),
        (("uint8", "int9"), 21, Window.of((5, 7), 1, 3, (2, 1)), 255),
    ],
)
def test_a_depthwise_layer_is_exact(cpu, types, channels, window, pad):
    x, w = (
        values(types[0], (2, 9, 8, channels), 0),
        values(types[1], (*window.size, 1, channels), 1),
    )
    np.testing.assert_array_equal(
        convolve(x, w, types, window, cpu, "integer", channels, pad, seed=1),
        reference.conv2d(x, w, window.strides, window.padding, window.dilation, channels, pad),
    )


@pytest.mark.parametrize(
    "requant",
    [
        isa.Requant(1, 0, 9, zero_point=3),  # with many ties
        isa.Requant(1, (1 << 54) + 1, 55, low=-5, high=5),  # whose bias float64 cannot hold
        isa.Requant(1 << 22, 0, 0),  # whose results pass 32 bits
    ],
)
def test_rounding_in_floats_is_used_only_where_it_is_exact(requant):
    x, w = values("int8", (1, 30, 30, 4), 0), values("int8", (1, 1, 4, 16), 1)
    x[0, 0] = 0
    found = convolve(
        x, w, ("int8",) * 2, Window.of(1), "native", None, rounding=recorded(requant, "int8")
    )
    np.testing.assert_array_equal(found, reference.requantize(reference.conv2d(x, w), requant))


@pytest.mark.parametrize("dtype", ["bipolar", "uint1", "int1"])
def test_a_result_of_one_bit_steps_where_the_formula_does(dtype):
    rng, count, low = np.random.default_rng(0), 512, -(dtype == "int1")
    x = np.arange(-128, 128, dtype=np.int8).reshape(1, 16, 16, 1)
    w = np.ones((1, 1, 1, count), np.int8)
    # Small numbers make ties, and large ones put the step beyond every sum.
    multiplier = rng.integers(-4, 5, count) << rng.choice([0, 0, 20], count)
    bias = rng.integers(-99, 99, count) << rng.choice([0, 0, 20, 45], count)
    shift, zero_point = rng.choice([0, 1, 2, 3, 22, 50], count), rng.integers(-3, 4, count)
    ends = low + (rng.random((2, count)) < [[0.1], [0.9]])
    requant = isa.Requant(multiplier, bias, shift, zero_point, *ends)
    rounding = recorded(requant, dtype)
    found = convolve(x, w, ("int8",) * 2, Window.of(1), "native", None, rounding=rounding)
    bits = reference.requantize(reference.conv2d(x, w), requant)
    np.testing.assert_array_equal(found, 2 * bits - 1 if dtype == "bipolar" else bits)
