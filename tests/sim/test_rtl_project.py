"""The exported project: its testbench, its driver, lint and synthesis."""

import dataclasses
import json
import re
import subprocess
from pathlib import Path

import pytest

import isa
import sim.rtl
from sim.rtl._header import header
from sim.rtl._interface import parse
from sim.rtl._sources import core_files

from .machines import MACHINES, SMALL, sized
from .programs import worked_example


def shell(command, folder):
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_the_plain_testbench_passes_and_can_fail(needs, tmp_path):
    needs("cocotb")
    program, by_hand = worked_example()
    sim.rtl.export(program, tmp_path)
    status, output = shell("make", tmp_path)
    assert (status, output.count(f"PASS: {by_hand[-1][1]} cycles")) == (0, 1), output

    sim.rtl.export(dataclasses.replace(program, expected=program.dram), tmp_path)
    status, output = shell("make", tmp_path)
    address = json.loads((tmp_path / "test/program.json").read_text())["tensors"]["y"]["address"]
    assert status
    assert f"FAIL: at byte {address} " in output


def test_the_driver_is_strict_c99(needs, tmp_path):
    needs("verilator")
    sim.rtl.export(isa.random_program(SMALL, 0), tmp_path)
    flags = "-x c -std=c99 -ffreestanding -Wall -Wextra -Wconversion -pedantic"
    assert shell(f"g++ {flags} -c driver/accel_driver.c", tmp_path) == (0, "")


def test_the_driver_checks_a_job_and_calls_its_hooks_in_order(needs, tmp_path):
    needs("verilator")
    sim.rtl.export(isa.random_program(SMALL, 0), tmp_path)
    test = Path(__file__).with_name("driver_test.c")
    build = f"gcc -std=c99 -Idriver driver/accel_driver.c '{test}' -o driver_test"
    status, output = shell(f"{build} && ./driver_test", tmp_path)
    assert output.splitlines() == [
        "poll: not started",
        "no id: wrong config",
        "other id: wrong config",
        "control 1, isa id: ok",
        "control 1, data to the end: ok",
        "data past the end: out of reach",
        "code past the end: out of reach",
        "clean 100+48, clean 2000+500, barrier, control 1, start: ok",
        "control 4, poll: running",
        "invalidate 2000+500, barrier, control 2, poll: ok",
        "barrier, control 2, poll: ok",
    ]
    assert status == 0


def test_the_isa_id_leaves_out_just_what_changes_only_cycles(tmp_path):
    def ids(config):
        sim.rtl.export(isa.random_program(config, 0), tmp_path)
        facts = json.loads((tmp_path / "test/program.json").read_text())
        return facts["config_id"], facts["isa_id"]

    config_id, isa_id = ids(SMALL)
    assert config_id == 0xDF40B338  # as the first release has it
    for name in ("deep", "full_width"):
        other_config_id, same_isa_id = ids(MACHINES[name])
        assert (other_config_id != config_id, same_isa_id) == (True, isa_id)
    for change in ({"extensions": frozenset()}, {"acc_bytes": 2 * SMALL.acc_bytes}):
        assert ids(dataclasses.replace(SMALL, **change))[1] != isa_id


def test_an_edited_copy_is_not_overwritten(tmp_path):
    program, source = isa.random_program(SMALL, 0), tmp_path / "core" / "accel_alu.v"
    sim.rtl.export(program, tmp_path)
    source.write_text(source.read_text() + "// mine\n")
    with pytest.raises(sim.rtl.RtlError, match="has been edited"):
        sim.rtl.export(program, tmp_path)
    sim.rtl.export(program, tmp_path, rtl_dir=tmp_path)
    assert source.read_text().endswith("// mine\n")
    with pytest.raises(sim.rtl.RtlError, match="has been edited"):
        sim.rtl.export(program, tmp_path)


def test_every_macro_has_the_prefix(tmp_path):
    sim.rtl.export(isa.random_program(SMALL, 0), tmp_path)
    sources = "".join(path.read_text() for path in (tmp_path / "core").iterdir())
    assert {name[:6] for name in re.findall(r"`define (\w+)", sources)} == {"ACCEL_"}


def test_two_named_cores_share_a_design(needs, tmp_path):
    needs("cocotb")
    programs = {"one": isa.random_program(SMALL, 0), "two": worked_example()[0]}
    for name, program in programs.items():
        sim.rtl.export(program, tmp_path / name, name=name)
    # Each testbench runs with the other core's macros and modules read first.
    for name, other in (("one", "two"), ("two", "one")):
        first = f"-I../{other}/core ../{other}/core/*.v"
        build = f"iverilog -g2005 -s accel_tb -o test/both {first} -f files.f bench/*.v test/*.v"
        _, output = shell(f"{build} && cd test && vvp -n both", tmp_path / name)
        assert output.splitlines()[0] == f"PASS: {sim.timing(programs[name]).cycles} cycles"


def test_a_named_core_can_be_edited_compared_and_written_again(needs, tmp_path):
    needs("cocotb")
    program, source = worked_example()[0], tmp_path / "core" / "big_accel_alu.v"
    sim.rtl.export(program, tmp_path, name="big")
    source.write_text(edited := source.read_text() + "// mine\n")
    assert sim.rtl.compare(program, simulator="cocotb", rtl_dir=tmp_path) is None
    sim.rtl.export(program, tmp_path, rtl_dir=tmp_path)
    assert source.read_text() == edited
    with pytest.raises(sim.rtl.RtlError, match="has been edited"):
        sim.rtl.export(program, tmp_path, name="small")
    with pytest.raises(sim.rtl.RtlError, match="cannot name a core"):
        sim.rtl.export(program, tmp_path / "other", name="my core")


@pytest.mark.parametrize("name", ["README.md", "Makefile", "config.json"])
def test_a_users_own_file_is_not_overwritten(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(isa.Error, match=f"{name} was edited or not generated"):
        sim.rtl.export(isa.random_program(SMALL, 0), tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


@pytest.mark.parametrize(
    "name", [name for name in MACHINES if name not in ("block128", "deep_default")]
)
def test_lint_is_clean(name, needs, tmp_path):
    needs("verilator")
    sim.rtl.export(isa.random_program(MACHINES[name], 0), tmp_path)
    status, output = shell(
        "verilator --lint-only -Wall --top-module accel_top -f files.f", tmp_path
    )
    assert status == 0, output


def test_pyverilog_parses_each_file_as_the_module_of_its_name():
    for name, text in core_files(None).items():
        assert f"core/{parse(name, text, header(isa.Config())).name}.v" == name


@pytest.mark.slow
def test_synthesis_finds_rams_and_multipliers_and_no_latch(needs):
    needs("yosys")
    used = sim.rtl.synthesize(sized(inp=2048, acc=1024, block=2, bus_bytes=4, queue_depth=2))
    assert used.latches == 0
    assert used.block_rams >= 3 * 2 + 1  # three copies of 8 KiB, and 4 KiB
    assert used.dsps >= 2
    assert used.luts > 0
    assert used.flip_flops > 0


@pytest.mark.parametrize("name", ["small", "full_width", "deep_one_bit"])
def test_no_input_reaches_an_output_without_a_clock(name, needs, tmp_path):
    needs("yosys")
    sim.rtl.export(isa.random_program(MACHINES[name], 0), tmp_path)
    datapath = "accel_pipeline accel_sequencer"  # far from the buses, and slow to read
    script = f"blackbox {datapath}; hierarchy -top accel_top; proc; flatten; opt_expr; opt_clean"
    script += "; splitnets; opt_clean; select -assert-none o:* %ci*:-$dff i:* %i"
    status, output = shell(f"yosys -q -p '{script}' core/*.v", tmp_path)
    assert status == 0, output
