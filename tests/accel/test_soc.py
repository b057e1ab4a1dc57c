"""The reference SoC, on a small core. `benchmarks/soc.py` runs larger models, and routes it."""

import dataclasses
import json
import os
import subprocess
import tty

import numpy as np
import onnxruntime
import pytest
from support import ROOT, unavailable

import accel
import isa
import sim.rtl
from accel.cli import main
from accel.soc import _firmware, _hardware, _run, _simulator

DIGITS = ROOT / "examples/digits.onnx"
CORE = isa.Config(
    block=4,
    inp_bytes=4 << 10,
    wgt_bytes=4 << 10,
    acc_bytes=8 << 10,
    uop_bytes=4 << 10,
    extensions=frozenset({"requantize"}),
)


@pytest.fixture(scope="module", autouse=True)
def _tools():
    for tool in ("verilator", "litex"):
        if advice := sim.rtl.missing(tool):
            unavailable(f"needs {tool}: {advice}")


@pytest.fixture(scope="module")
def digits():
    return accel.compile(DIGITS, config=CORE)


@pytest.fixture(scope="module")
def samples():
    return np.load(DIGITS.with_suffix(".npz"))["input"][:2]


def check_outputs(result, samples):
    session = onnxruntime.InferenceSession(DIGITS)
    feeds = ({session.get_inputs()[0].name: sample[None]} for sample in samples)
    expected = np.concatenate([session.run(None, feed)[0] for feed in feeds])
    [found] = result.outputs.values()
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("bits", [pytest.param(32, marks=pytest.mark.slow), 64])
def test_firmware_gives_the_outputs_in_the_contracts_cycles(bits, digits, samples):
    result = accel.soc.run(digits, samples, bus_bits=bits)
    check_outputs(result, samples)
    hardware = dataclasses.replace(CORE, bus_bytes=bits // 8, read_latency=3)
    programs = [dataclasses.replace(program, config=hardware) for program in digits.programs]
    assert result.core_cycles == sum(sim.timing(program).cycles for program in programs)
    assert result.core_cycles == result.contract_cycles < result.accelerator_cycles

    on_host = [step for step in result.steps if step.place == "host"]
    assert len(result.steps) - len(on_host) == len(programs)
    assert {step.name for step in on_host} <= {each.name for each in digits.run(samples[0]).layers}
    # The steps are timed apart from the whole. They leave out only the copying of the outputs.
    whole = result.host_cycles + result.accelerator_cycles
    assert sum(step.cycles for step in result.steps) == pytest.approx(whole, abs=1000)


@pytest.mark.slow
def test_a_wide_core_works_on_litexs_own_narrower_bus(digits, samples):
    result = accel.soc.run(digits, samples, bus_bits=64, shared_bus=True)
    check_outputs(result, samples)
    assert result.core_cycles > result.contract_cycles


def test_the_litex_module_refuses_narrow_bursts_on_a_narrower_bus(tmp_path):
    files = _hardware.sources(CORE, 1 << 16, 50_000_000, for_board=False, shared_bus=True)
    with pytest.raises(sim.rtl.RtlError, match="again with FULL_WIDTH_BURSTS"):
        _hardware.generate(files, tmp_path)


def test_litex_builds_the_soc_for_the_board(tmp_path):
    files = _hardware.sources(accel.soc.config_for(CORE), 1 << 16, 50_000_000, for_board=True)
    assert all((tmp_path / path).is_file() for path in _hardware.generate(files, tmp_path))
    assert 'FREQUENCY PORT "clk25" 25.0 MHz' in (tmp_path / "gateware/soc.lpf").read_text()
    assert "EHXPLLL" in (tmp_path / "gateware/soc.v").read_text()


def test_a_board_takes_one_model_after_another_through_its_serial_port(digits, samples):
    """The simulator stands in for the board, behind a pseudo-terminal and with an empty memory."""
    program = _simulator.build_simulator(accel.soc.config_for(CORE), 0, shared_bus=False)
    board_end, our_end = os.openpty()
    tty.setraw(our_end)
    other = accel.compile(DIGITS, config=dataclasses.replace(CORE, acc_bytes=16 << 10))
    with subprocess.Popen([program], stdin=board_end, stdout=board_end) as board:
        try:
            with pytest.raises(sim.rtl.RtlError, match="another config"):
                accel.soc.run(other, samples, port=os.ttyname(our_end))
            check_outputs(accel.soc.run(digits, samples, port=os.ttyname(our_end)), samples)
        finally:
            board.kill()
            os.close(board_end)
            os.close(our_end)


def test_firmware_that_does_not_fit_is_refused(digits, samples, monkeypatch):
    monkeypatch.setattr(_simulator, "_MEMORY_BYTES", _simulator._MEMORY_BYTES[:1])
    huge = _firmware.Firmware(np.array([0, 1 << 30], "<u4").tobytes(), [])
    monkeypatch.setattr(_run, "build_firmware", lambda model: huge)
    with pytest.raises(sim.rtl.RtlError, match="needs 1,073,741,824 bytes .* has 33,554,432"):
        accel.soc.run(digits, samples)


def test_a_trap_is_reported(digits, samples, monkeypatch):
    def export_with_an_illegal_instruction(model, folder):
        accel.export(model, folder)
        source, start = folder / "model/model.c", "const uint64_t start"
        source.write_text(source.read_text().replace(start, f'__asm__(".word -1"); {start}'))

    monkeypatch.setattr(_firmware, "export", export_with_an_illegal_instruction)
    with pytest.raises(sim.rtl.RtlError, match="trapped at 0x4000...., with mcause 2"):
        accel.soc.run(digits, samples)


def test_the_command_compares_with_accel_run(tmp_path, capsys, monkeypatch):
    def command(*more):
        inputs = ["--input", DIGITS.with_suffix(".npz"), "--limit", 1]
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, ["soc", "run", DIGITS, *inputs, "--config", config, *more])))
        return stop.value.code, *capsys.readouterr()

    CORE.save(config := tmp_path / "core.json")
    status, out, _ = command("--json", "-o", tmp_path / "out.npz")
    facts = json.loads(out)
    assert (status, facts["ok"], facts["samples"]) == (0, True, 1)
    assert facts["core_cycles"] == facts["contract_cycles"]
    [(name, saved)] = np.load(tmp_path / "out.npz").items()
    assert saved.shape == (1, 10)

    monkeypatch.setattr(_run, "trimmed", lambda model, outputs: {name: outputs[name] + 1})
    status, out, _ = command()
    assert (status, out.splitlines()[-1]) == (1, f"MISMATCH with accel run in {name}")
    status, _, err = command("--bus-bits", 48)
    assert (status, "cannot have 48 bits" in err) == (2, True)


def test_a_missing_serial_port_and_a_bad_clock_are_refused(digits, samples, tmp_path):
    with pytest.raises(sim.rtl.RtlError, match="cannot use the serial port"):
        accel.soc.run(digits, samples, port=str(tmp_path / "absent"))
    with pytest.raises(sim.rtl.RtlError, match="clock cannot be 0 MHz"):
        accel.soc.build_bitstream(CORE, tmp_path, clock_mhz=0)
    with pytest.raises(sim.rtl.RtlError, match="does not fit"):
        accel.soc.build_bitstream("gen2", tmp_path)
