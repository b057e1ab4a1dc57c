"""The files that put the core into a design, each under its own tool where there is one.

The LiteX module is tested as a part of the SoC, in tests/accel/test_soc.py.
"""

import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pynq_stand_in import Board
from support import ROOT, unavailable

import accel
import isa
import sim.rtl

from .machines import SMALL
from .programs import worked_example

# From the technical reference manuals, UG585 and UG1085: the window of the processor's first
# master port, and the GIC's ID for the first interrupt from the programmable logic.
BOARDS = {
    "pynq_z2": (range(0x4000_0000, 0x8000_0000), 61),
    "kv260": (range(0xA000_0000, 0xB000_0000), 121),
}
BASE_TREE = """/dts-v1/;
/ {
    #address-cells = <CELLS>; #size-cells = <CELLS>;
    fpga_full: fpga-region {};
    amba: axi { #address-cells = <CELLS>; #size-cells = <CELLS>; ranges; };
    intc: gic: interrupts { interrupt-controller; #interrupt-cells = <3>; #address-cells = <0>; };
    clkc: zynqmp_clk: clocks { #clock-cells = <1>; };
    zynqmp_reset: resets { #reset-cells = <1>; };
};
"""


def tool(*words, folder, status=0):
    if not shutil.which(words[0]):
        unavailable(f"needs {words[0]}")
    done = subprocess.run(list(map(str, words)), cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("integration") / "my [core]"
    sim.rtl.export(isa.random_program(SMALL, 0), folder, name="small")
    return folder


@pytest.mark.parametrize("name", ["", "mine"])
def test_fusesoc_lints_and_simulates_the_core(name, needs, tmp_path, monkeypatch):
    needs("verilator")
    needs("cocotb")
    if not importlib.util.find_spec("fusesoc"):
        unavailable("needs fusesoc")
    for variable in ("XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    program, by_hand = worked_example()
    sim.rtl.export(program, tmp_path / "core", name=name)
    run = [sys.executable, "-m", "fusesoc.main", "--cores-root", "core", "run", "--target"]
    core = f"topi:accel:{name and name + '_'}accel_top"
    assert f"PASS: {by_hand[-1][1]} cycles" in tool(*run, "sim", core, folder=tmp_path)
    if not name:
        assert "verilator" in tool(*run, "lint", core, folder=tmp_path)


def vivado(project, board, *arguments, status=0):
    """What the board's script prints, which is each call to Vivado as its words."""
    stand_in = Path(__file__).with_name("vivado.tcl")
    script = project / "vivado" / f"{board}.tcl"
    output = tool("tclsh", stand_in, script, *arguments, folder=project.parent, status=status)
    return output if status else [line.split("\t") for line in output.splitlines()]


@pytest.mark.parametrize("board", BOARDS)
def test_the_block_design_connects_every_port_of_the_core(board, project):
    calls = vivado(project, board)
    wired = {pin for name, *pins in calls if name.startswith("connect_bd") for pin in pins}
    top = (project / "core/small_accel_top.v").read_text()
    ports = {re.sub(r"(?<=_axi)_.*", "", p) for p in re.findall(r"put +wire .* (\w+),?\n", top)}
    assert {pin for pin in wired if pin.startswith("accel/")} == {f"accel/{p}" for p in ports}
    cells = {call[-1]: call[-2] for call in calls if call[0] == "create_bd_cell"}
    assert {pin.split("/")[0] for pin in wired if "/" in pin} == cells.keys()
    assert cells["accel"] == "topi_accel:rtl:small_accel_top:1.0"
    assert ["set_property", "name", "small_accel_top", "ipx::current_core"] in calls
    for pin in re.findall(r"get_ports (\w+)", (project / f"vivado/{board}.xdc").read_text()):
        assert pin in wired
    for kind in ("bit", "hwh"):
        assert (project / f"vivado/build/{board}.{kind}").is_file()


def test_a_design_that_misses_its_timing_leaves_no_bitstream(tmp_path):
    sim.rtl.export(isa.random_program(SMALL, 0), tmp_path / "core")
    assert "misses its timing" in vivado(tmp_path / "core", "kv260", -0.1, status=1)
    assert not (tmp_path / "core/vivado/build/kv260.bit").exists()


@pytest.mark.parametrize("board", BOARDS)
def test_the_overlay_applies_and_agrees_with_the_block_design(board, project, tmp_path):
    window, interrupt = BOARDS[board]
    cells = 2 if board == "kv260" else 1
    (tmp_path / "base.dts").write_text(BASE_TREE.replace("CELLS", str(cells)))
    tool("dtc", "-@", "-o", "base.dtb", "base.dts", folder=tmp_path)
    source = project / f"linux/{board}.dts"
    assert tool("dtc", "-@", "-o", "overlay.dtbo", source, folder=tmp_path) == ""
    tool("fdtoverlay", "-i", "base.dtb", "-o", "all.dtb", "overlay.dtbo", folder=tmp_path)

    def numbers(node, name):
        text = tool("fdtget", "-t", "u", "all.dtb", f"/axi/{node}", name, folder=tmp_path)
        return list(map(int, text.split()))

    calls = vivado(project, board)
    [address] = (int(call[2], 16) for call in calls if call[:2] == ["assign_bd_address", "-offset"])
    [mhz] = re.findall(r"FREQMHZ (\d+)", str(calls))
    assert address in window
    high = [0] * (cells - 1)
    assert numbers(f"accel@{address:x}", "reg") == [*high, address, *high, 4096]
    assert numbers(f"accel@{address:x}", "interrupts") == [0, interrupt - 32, 4]
    assert numbers("accel-clock", "assigned-clock-rates") == [int(mhz) * 10**6]


def test_the_pynq_driver_runs_an_exported_model(project, tmp_path, monkeypatch):
    model = accel.compile(ROOT / "examples/digits.onnx", config="gen2_ecp5")
    samples = np.load(ROOT / "examples/digits.npz")["input"][:3]
    accel.export(model, tmp_path)
    monkeypatch.setitem(sys.modules, "pynq", board := Board(model.config))
    driver = {}
    exec((project / "python/accel_pynq.py").read_text(), driver)

    on_board = driver["Model"](tmp_path, board)
    np.testing.assert_allclose(on_board(samples), model(samples), rtol=1e-5, atol=1e-7)
    assert on_board.cycles == model.run(samples[:1]).cycles
    with pytest.raises(ValueError, match="must be passes of"):
        on_board(samples[..., 1:])

    board.hangs = True
    with pytest.raises(RuntimeError, match="did not finish in time"):
        on_board(samples[0])
    board.hangs, board.start = False, lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        on_board(samples[0])
    board.registers["ISA_ID"] += 1
    with pytest.raises(RuntimeError, match="another config"):
        on_board(samples[0])
