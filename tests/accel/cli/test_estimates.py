"""Latency and energy in `accel run`."""

import json
from pathlib import Path

import pytest
from support import ROOT

RUN = ["run", ROOT / "examples/digits.onnx", "--input", ROOT / "examples/digits.npz", "--limit", 1]


def exact(report):
    own = {k: v for k, v in report.items() if k not in ("latency", "energy", "assumed", "layers")}
    return own, [exact(layer) for layer in report.get("layers", ())]


def test_the_options_change_the_estimates_and_nothing_else(accel):
    Path("table.toml").write_text("dram_read_byte = 0\ndram_written_byte = 0")
    options = ["--clock", "250MHz", "--host", "cortex-a53", "--energy", "table.toml"]
    usual, other = (json.loads(accel(*RUN, *each, "--json")[0]) for each in ([], options))
    assert exact(usual) == exact(other)
    for report, hertz in ((usual, 100e6), (other, 250e6)):
        latency, energy = report["latency"], report["energy"]
        assert latency["accelerator_s"] == report["cycles"] / hertz
        assert latency["total_s"] == latency["accelerator_s"] + latency["host_s"]
        assert energy["total_j"] == sum(energy["parts"].values())
        assert report["array_busy"] == report["activity"]["gemm_steps"] / report["cycles"]
    assert other["energy"]["parts"]["dram"] == 0 < usual["energy"]["parts"]["dram"]
    assert other["assumed"] == {
        "clock_hz": 250e6,
        "host": "cortex-a53",
        "host_clock_hz": 1.2e9,
        "energy_table": "table.toml",
    }


def test_the_table_says_which_figures_are_estimates(accel):
    out, _ = accel(*RUN, "--clock", "1MHz")
    assert " ".join(out.split()).count("utilisation array busy est. latency est. energy") == 1
    total = next(line for line in out.splitlines() if line.startswith("total")).split()
    assert "Estimates, for the accelerator at 1 MHz, the host cortex-a9 at 667 MHz" in out
    assert f"accelerator {int(total[2].replace(',', '')) / 1000:.3g} ms" in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--clock", "100"], "such as 100MHz"),
        (["--clock", "0MHz"], "such as 100MHz"),
        (["--host", "cortex-a7"], "is no file, and none of cortex-a53, cortex-a9, vexriscv"),
        (["--energy", "absent.toml"], "cannot read absent.toml"),
    ],
)
def test_refusals(accel, options, message):
    assert message in accel(*RUN, *options, status=2)[1]
