"""Latency and energy, and the files that they are estimated from."""

import json
import tomllib

import numpy as np
import pytest
from onnx_models import Network
from support import ROOT, manual, shared, unavailable

import accel
import isa
import sim.rtl
from accel import te
from accel.graph.costs import EnergyTable, Host
from accel.graph.costs._operations import operations_in

DIGITS = ROOT / "examples/digits.onnx"
PRICES = tomllib.loads((ROOT / "accel/graph/costs/energy/horowitz-45nm.toml").read_text())
KINDS = list(Host.load("vexriscv").cycles)


@pytest.fixture(scope="module", params=["default", "gen2"])
def model(request):
    return accel.compile(DIGITS, config=request.param)


def written(path, values):
    path.write_text(json.dumps(values))
    return path


def test_the_layers_are_a_runs_and_add_up(model):
    run = model.run(np.zeros((1, 1, 8, 8), np.float32))
    costs, layers = run.costs(), run.costs().layers
    assert [(c.name, c.cycles) for c in layers] == [(r.name, r.cycles) for r in run.layers]
    assert all(0 <= each.array_busy <= 1 for each in layers)
    assert 0 < costs.array_busy == run.array_busy < 1
    for name, count in costs.activity.items():
        assert count == sum(each.activity[name] for each in layers)
    assert sum(each.latency.total_s for each in layers) == pytest.approx(costs.latency.total_s)
    for part, joules in costs.energy.parts.items():
        assert sum(each.energy.parts[part] for each in layers) == pytest.approx(joules, 1e-9, 0)
    on_host = [c for c, r in zip(layers, run.layers, strict=True) if r.device == "cpu"]
    assert all(each.latency.host_s > 0 and not any(each.activity.values()) for each in on_host)


def test_each_clock_times_its_own_side(model):
    slow, fast = model.costs("50 MHz"), model.costs(0.2e9)
    assert slow.latency.accelerator_s == slow.cycles / 50e6 == 4 * fast.latency.accelerator_s
    assert (slow.latency.host_s, slow.energy) == (fast.latency.host_s, fast.energy)
    on_one_clock = [
        model.costs(clock, "vexriscv").latency.total_s for clock in ("1GHz", "500000kHz")
    ]
    assert 2 * on_one_clock[0] == pytest.approx(on_one_clock[1])
    assert model.costs(host="cortex-a53").latency.host_s < slow.latency.host_s


def test_a_host_that_only_launches(model, tmp_path):
    host = written(
        tmp_path / "host.json", dict.fromkeys(KINDS, 0) | {"launch": 70, "clock": "1MHz"}
    )
    costs = model.costs(host=host)
    assert costs.latency.host_s == pytest.approx(70e-6 * len(model.programs))
    assert costs.energy.parts["host"] == pytest.approx(70 * 70e-12 * len(model.programs), 1e-9, 0)


def test_a_host_file_changes_its_base(tmp_path):
    (path := tmp_path / "mine.toml").write_text('base = "vexriscv"\nclock = "75MHz"\nload = 9')
    assert Host.load(path) == Host(str(path), 75e6, 4096, Host.load("soc").cycles | {"load": 9})
    assert all(set(Host.load(name).cycles) == set(KINDS) for name in ("cortex-a9", "cortex-a53"))


def test_energy_is_the_counts_times_the_table(model, tmp_path):
    prices = dict.fromkeys(PRICES, 0) | {"mac": 2, "requant": 3, "wgt_byte": 5, "cycle": 7}
    costs = model.costs(energy=written(tmp_path / "e.json", prices | {"dram_written_byte": 11}))
    counts = costs.activity
    expected = {
        "array": 2 * 256 * (counts["gemm_steps"] + counts["window_steps"]),
        "vector": 3 * 16 * counts["requant_steps"],
        "wgt_buffer": 5 * (counts["wgt_read_bytes"] + counts["wgt_written_bytes"]),
        "dram": 11 * counts["dram_written_bytes"],
        "clock": 7 * costs.cycles,
    }
    assert {k: j * 1e12 for k, j in costs.energy.parts.items() if j} == pytest.approx(expected)
    assert costs.energy.total_j * 1e12 == pytest.approx(sum(expected.values()))


@pytest.mark.parametrize(("kib", "of_64_bits"), [(2, 10), (8, 10), (16, 200**0.5), (32, 20)])
def test_a_buffer_costs_by_its_size(kib, of_64_bits):
    prices = EnergyTable.load().prices(isa.Config(inp_bytes=kib << 10))
    assert 8 * prices["inp_buffer"]["inp_read_bytes"] == pytest.approx(of_64_bits)


def test_a_model_on_the_cpu_is_all_the_hosts(tmp_path):
    net = Network()
    path = net.save(tmp_path / "m.onnx", net.MatMul(net.input(4, 24), net.weights(24, 16)))
    only = dict.fromkeys(KINDS, 0) | {"float_multiply": 1, "clock": 1000}
    costs = accel.compile(path, "cpu").costs(host=written(tmp_path / "host.json", only))
    assert (costs.cycles, costs.array_busy, costs.latency.accelerator_s) == (0, 0, 0)
    assert costs.latency.total_s == pytest.approx(4 * 24 * 16 / 1000)


def test_operations_are_hoisted_shared_and_guarded():
    x, scale = te.placeholder((10, 80), "float32", "x"), te.placeholder((10,), "float32", "scale")

    def value(i, j):
        scaled = x[i, j] * te.exp(scale[i])
        return te.if_then_else(j < 20, scaled / (scaled + 1), 0.0)

    y = te.compute(x.shape, value, "y")
    counts = operations_in(accel.lower(te.create_schedule(y.op), [x, scale, y]), 4096)
    assert [counts[f"float_{kind}"] for kind in ("multiply", "add", "divide")] == [200] * 3
    assert (counts["store"], counts["loop"]) == (800, 810)
    assert counts["function"] <= 10


@pytest.mark.parametrize(("cache_bytes", "misses"), [(1024, 64 * 64), (4096, 64 * 64 // 8)])
def test_a_transpose_misses_unless_the_cache_holds_a_column(cache_bytes, misses):
    x = te.placeholder((64, 64), "int32", "x")
    y = te.compute(x.shape, lambda i, j: x[j, i], "y")
    assert (
        operations_in(accel.lower(te.create_schedule(y.op), [x, y]), cache_bytes)["miss"] == misses
    )


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("host", "lod = 1", "unknown key 'lod'; did you mean load?"),
        ("host", 'base = "z80"', "unknown base 'z80'"),
        ("host", "load = -1", "load is -1; give a number"),
        ("host", 'clock = "fast"', "the clock is 'fast'"),
        ("energy", "mac = nan", "mac is nan"),
        ("energy", "mac = true", "mac is True"),
        ("energy", "macs = 1", "did you mean mac?"),
        ("energy", "sram_byte = [1, 2]", "a list of [a size in bytes, picojoules]"),
        ("energy", "mac = ", "is not valid TOML"),
        ("energy", '{"mac": ', "is not valid JSON"),
    ],
)
def test_a_bad_file_is_named(option, text, message, tmp_path):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(isa.Error, match="mine.toml") as refusal:
        (Host if option == "host" else EnergyTable).load(path)
    assert message in str(refusal.value)


def test_the_manual(tmp_path, monkeypatch):
    page = (ROOT / "docs/costs.md").read_text(encoding="utf-8")
    monkeypatch.chdir(ROOT)
    exec(*manual("docs/costs.md", "python"), {})
    host, energy = tmp_path / "host.toml", tmp_path / "energy.toml"
    for path, text in zip((host, energy), manual("docs/costs.md", "toml"), strict=True):
        path.write_text(text)
    assert Host.load(host).clock_hz == 866e6
    assert EnergyTable.load(energy).prices(isa.Config())["wgt_buffer"]["wgt_read_bytes"] == 0.9
    assert all(f"`{key}`" in page for key in PRICES)


@pytest.mark.slow
def test_the_estimate_is_near_the_simulated_socs_cycles():
    for tool in ("verilator", "litex"):
        if advice := sim.rtl.missing(tool):
            unavailable(advice)
    path = shared("models/dscnn_kws_int8.onnx")
    model = accel.compile(path, config=accel.soc.config_for("gen2_ecp5"))
    measured = accel.soc.run(model, np.load(path.with_suffix(".npz"))["input"][:1])
    latency = model.costs("1MHz", "soc").latency
    cycles = measured.host_cycles + measured.accelerator_cycles
    assert latency.total_s * 1e6 == pytest.approx(cycles, 0.2)
    assert latency.host_s * 1e6 == pytest.approx(cycles - measured.core_cycles, 0.3)
