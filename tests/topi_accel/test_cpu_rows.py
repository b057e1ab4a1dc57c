"""The CPU's tables and attention on each family of processors."""

import platform

import numpy as np
import pytest
from graphs import an_input, graph_to, model_with, placed_alone, recorded
from onnx_models import Network, run_onnxruntime

import accel
import isa
from accel.graph import ir

CPUS = ["x86-64", "nehalem", "haswell", "skylake-avx512"] * (platform.machine() == "x86_64") + [
    "native"
]


def on(cpu, output, knobs=None):
    graph = graph_to(output.named("y"))
    placed = placed_alone(graph, accel.target.create(cpu))
    return model_with(graph, placed, accel.cpu(), knobs)


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(("dtype", "channels"), [("int8", 256), ("uint8", 75), ("int16", 9)])
def test_a_table_gives_each_of_its_entries(cpu, dtype, channels):
    table = isa.IntType.parse(dtype).random((256,), np.random.default_rng(0))
    x = np.resize(np.arange(-128, 128, dtype=np.int8), (30, channels))
    model = on(f"llvm -mcpu={cpu}", ir.Lookup(an_input(x.shape, "int8"), ir.constant(table, dtype)))
    np.testing.assert_array_equal(model(x), table[x.view(np.uint8)])


@pytest.mark.parametrize("zero", [np.int8(-3), np.uint8(100)])
def test_a_float_function_of_bytes_becomes_a_table_with_any_config(tmp_path, zero):
    net, limits = Network(), np.iinfo(zero.dtype)
    x = np.resize(np.arange(limits.min, limits.max + 1, dtype=zero.dtype), (1, 40, 50))
    real = net.DequantizeLinear(net.input(*x.shape, dtype=zero.dtype.name), np.float32(0.05), zero)
    swish = net.Transpose(net.Mul(real, net.Sigmoid(real)), perm=[0, 2, 1])
    path = net.save(tmp_path / "m.onnx", net.QuantizeLinear(swish, np.float32(0.03), zero))
    model = accel.compile(path, "cpu", "default")
    np.testing.assert_array_equal(model(x), run_onnxruntime(path, x)[0])
    outputs = (step.placed.choice.implementation.output for step in model._plan.steps)
    assert [256] in [[*read.shape] for out in outputs for read in out.op.input_tensors]


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("case", range(2))
def test_attention_by_dot_products_gives_the_integers_of_the_plain_definition(cpu, case):
    """The plain one is that of a processor with no vectors, and is held to floats elsewhere."""
    rng = np.random.default_rng([case, CPUS.index(cpu)])
    batch, heads, queries, keys, depth, size = rng.integers(1, [3, 4, 20, 70, 40, 40]).tolist()
    shapes = [(queries, depth), (keys, depth), (keys, size)]
    dtypes = ["int8", "uint8"][case], "int8", "int8"
    arrays = [
        isa.IntType.parse(dtype).random((batch, count, heads * width), rng)
        for dtype, (count, width) in zip(dtypes, shapes, strict=True)
    ]
    arrays += [np.int16(rng.integers(-99, 0, (1, heads, queries, keys)))] * case
    q, k, v, *mask = (an_input(x.shape, x.dtype.name, f"x{n}") for n, x in enumerate(arrays))
    attention = ir.Attention(q, k, v, tuple(mask), heads, 120 * case - 7, 1e-4, 0)
    knobs = {"rows": int(rng.choice([1, 3, 8])), "vectors": int(rng.choice([1, 2, 4]))}
    found = on(f"llvm -mcpu={cpu}", attention, knobs=knobs)(*arrays)
    np.testing.assert_array_equal(found, by_plain_definition(attention, arrays))


def by_plain_definition(attention, arrays):
    graph, given = graph_to(attention.named("y")), [*arrays, np.array([attention.scale])]
    plain = placed_alone(graph, accel.target.create("micro_dev")).choice.implementation
    feeds = {feed.tensor: feed.layout.pack(given[feed.source]) for feed in plain.feeds}
    return accel.te.internal.evaluate([plain.output], feeds)[0]


def test_attention_takes_a_mask_of_one_number():
    arrays = [*np.random.default_rng(0).integers(-128, 128, (3, 1, 5, 8), np.int8), np.int16(-9)]
    q, k, v, mask = (an_input(x.shape, x.dtype.name, f"x{n}") for n, x in enumerate(arrays))
    attention = ir.Attention(q, k, v, (mask,), 2, 0, 1e-4, 0)
    found = on("llvm", attention).run(*arrays).outputs["y"]
    np.testing.assert_array_equal(found, by_plain_definition(attention, arrays))


@pytest.mark.parametrize("size", [17, 40, 80])
def test_a_tile_of_attention_computes_only_its_own_head(size):
    q, k, v = (an_input((1, 20, 3 * size), "int8", name) for name in "qkv")
    attention = ir.Attention(q, k, v, (), 3, 0, 1e-4, 0, rounding=recorded(isa.Requant()))
    choice = placed_alone(graph_to(attention.named("y")), accel.target.create("llvm")).choice
    lowered = accel.lower(choice.schedule(), choice.implementation.args)
    tiles = (each.buffer for each in accel.ir.find(lowered.body, accel.ir.Allocate))
    assert [tile.shape[1] for tile in tiles if tile.name.startswith("sums")] == [1, 1]
