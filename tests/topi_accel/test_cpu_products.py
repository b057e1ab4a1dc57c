"""The CPU's blocked kernels on each family of processors, against NumPy."""

import dataclasses
import platform

import numpy as np
import pytest
import reference
from graphs import an_input, graph_to, model_with, one_product, placed_alone, recorded

import accel
import isa
from accel.graph import Model, ir, kernels_for, plan
from accel.strategy import Window
from topi_accel.schedules.cpu._records import singles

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


def random_records(rng, count, kind):
    """Live and dead channels, with both signs. `kind` decides whether there are ties."""
    scales = rng.choice([-1, 1, 1, 1], count) * 2 ** rng.uniform(-14, -3, count)
    scales[::5] *= 2.0 ** rng.integers(-30, -5, len(scales[::5]))
    scales[3] = 0
    ends = np.sort(rng.integers(-128, 128, (2, count)), axis=0)
    real = isa.Requant.from_real(
        scales,
        rng.normal(0, 60, count),
        zero_point=rng.integers(-99, 99, count),
        low=ends[0],
        high=ends[1],
    )
    if kind == "ties":
        shift = rng.integers(0, 9, count)
        return isa.Requant(rng.integers(-3, 4, count), rng.integers(-999, 999, count), shift)
    if kind == "one tie":  # exactly halfway, at a sum that occurs
        half = (2 * rng.integers(-50, 50, count) + 1) << np.minimum(real.shift, 40) - np.int64(1)
        bias = half - rng.integers(-9000, 9000, count) * real.multiplier
        return dataclasses.replace(real, bias=bias, low=-128, high=127)
    return real


@pytest.mark.parametrize("cpu", CPUS[-4::3])
@pytest.mark.parametrize("kind", ["real", "one tie", "ties"])
def test_rounding_is_exact_for_every_sum(cpu, kind):
    sums = np.arange(-128 * 127, 128 * 127)
    x = np.stack([(sums + 64) // 128, (sums + 64) % 128 - 64], -1).astype(np.int8)
    x, w = -x.reshape(1, 127, 256, 2), np.int8([-128, -1]).repeat(48).reshape(1, 1, 2, 48)
    requant = random_records(np.random.default_rng(len(kind)), 48, kind)
    found = convolve(x, w, ("int8",) * 2, Window.of(1), cpu, None, rounding=recorded(requant))
    unit = np.int64(1) << np.minimum(requant.shift, 60)
    whole, rest = np.divmod(sums[:, None] * requant.multiplier + requant.bias, unit)
    nearest = whole + (2 * rest + whole % 2 > unit)
    wanted = np.clip(nearest + requant.zero_point, requant.low, requant.high)
    np.testing.assert_array_equal(found.reshape(wanted.shape), wanted)


@pytest.mark.parametrize(("kind", "is_used"), [("real", 1), ("one tie", 1), ("ties", 0)])
def test_float32_serves_all_records_but_those_whose_ties_go_both_ways(kind, is_used):
    records = random_records(np.random.default_rng(len(kind)), 48, kind).pack()
    assert singles(records, 2**15)[1][-1, 0] == is_used


def test_float32_is_refused_where_a_step_lies_beyond_its_whole_numbers():
    records = isa.Requant.from_real([1.1e-6]).pack()
    assert [singles(records, reach)[1][-1, 0] for reach in (2**23, 2**26)] == [1, 0]


def max_pooled(x, window):
    taps = reference.windows(x, window.size, window.strides, window.padding, window.dilation, -9)
    return taps.max(axis=(4, 5))


@pytest.mark.parametrize(
    ("cpu", "dtype", "weights", "width"),
    [
        (CPUS[-1], "bipolar", "bipolar", 96),
        (CPUS[-1], "int2", "int1", 32),
        (CPUS[-1], "uint2", "bipolar", 64),
        (CPUS[-4:][0], "bipolar", "bipolar", 32),
        (CPUS[-4:][0], "int2", "bipolar", 96),
        (CPUS[-5:][0], "uint1", "int1", 64),
    ],
)
def test_narrow_values_stay_packed_from_layer_to_layer(cpu, dtype, weights, width):
    limits, x = isa.IntType.parse(dtype), values("int8", (2, 11, 9, 3), 0)
    layer, wanted, pool = an_input(x.shape, "int8"), x, Window.of(3, 2, (1, 0, 1, 1))
    for number, window in enumerate([Window.of(3, 1, 1), Window.of(3, 1, 1), Window.of(2)]):
        w = values(weights, (*window.size, wanted.shape[3], width), number)
        sums = reference.conv2d(wanted, w, padding=window.padding)
        scale, mean = 1 / sums.std(axis=(0, 1, 2)).clip(1), sums.mean(axis=(0, 1, 2))
        requant = isa.Requant.from_real(scale, -mean * scale, low=limits.min, high=limits.max)
        requant = isa.Requant.threshold(scale, -mean * scale) if limits.bipolar else requant
        kernel, rounding = ir.constant(w, weights), recorded(requant, dtype)
        layer = ir.Conv(layer, kernel, window, rounding=rounding).named(f"conv{number}")
        wanted = reference.requantize(sums, requant) * (1 + limits.bipolar) - limits.bipolar
        if number == 1:
            layer, wanted = ir.MaxPool(layer, pool).named("pool"), max_pooled(wanted, pool)
    graph, target = graph_to(layer), accel.target.create(f"llvm -mcpu={cpu}")
    kernels = kernels_for(graph)
    steps = plan.place(kernels, target)
    model = Model(
        graph, plan.Units(steps, kernels.inputs, kernels.outputs), accel.cpu(), target.config
    )
    np.testing.assert_array_equal(model(x), wanted)
    assert [layer.op for layer in model.run(x).layers] == ["conv2d", "conv2d", "max_pool", "conv2d"]
    for placed in steps[:-1]:
        slot, layout = placed.result
        assert 32 * np.prod(layout.packed.shape) == limits.bits * np.prod(slot.type.shape)
        packed = layout.pack(own := values(dtype, slot.type.shape, 0))
        np.testing.assert_array_equal(layout.unpack(packed), own)
        # A tile that outgrew its registers would make the layer many times slower.
        lowered = accel.lower(placed.choice.schedule(), placed.choice.implementation.args)
        tiles = (each.buffer for each in accel.ir.find(lowered.body, accel.ir.Allocate))
        assert all(tile.size <= 512 for tile in tiles if tile.name.startswith("sums"))
