"""The counts of `sim.activity`, against the counters of the Verilog's bench and against sums."""

from dataclasses import replace

import pytest
from support import ROOT

import accel
import isa
import sim
import sim.rtl

from .machines import DEEP, MACHINES, SECOND_CONFIGS, SMALL
from .test_rtl_nests import SMALL as SECOND


def totals(program):
    return {name: int(counts.sum()) for name, counts in sim.activity(program).items()}


def test_the_counts_of_a_small_product():
    b = isa.Builder("default")
    b.load("inp", b.tensor("x", (3, 16), "int8"))
    b.load("wgt", b.tensor("w", (16, 16), "int8"), push="compute")
    b.gemm(b.kernel([(0, 0, 0)]), overwrite=True, loops=(1, 3), pop="load", push="store")
    b.store("out", b.tensor("y", (3, 16), "int8"), pop="compute", push="compute")
    b.finish(pop="store")
    assert {name: count for name, count in totals(b.build()).items() if count} == {
        "gemm_steps": 3,
        "uop_written_bytes": 4,
        "uop_read_bytes": 3 * 4,
        "inp_written_bytes": 3 * 16,
        "inp_read_bytes": 3 * 16,
        "wgt_written_bytes": 256,
        "wgt_read_bytes": 3 * 256,
        "acc_written_bytes": 3 * 64,
        "acc_read_bytes": 2 * 3 * 64,
        "dram_read_bytes": 6 * 16 + 4 + 3 * 16 + 256,
        "dram_written_bytes": 3 * 16,
    }


def test_random_programs_of_both_generations(needs):
    needs("verilator")
    occurred = set()
    for config in (SMALL, DEEP, SECOND):
        for seed in range(12):
            program = isa.random_program(config, seed)
            assert sim.rtl.activity(program, stalls=seed % 2 * seed) == totals(program)
            occurred |= {name for name, count in totals(program).items() if count}
    assert totals(program).keys() - occurred == {"custom_steps"}


def test_a_model(needs):
    needs("verilator")
    model = accel.compile(ROOT / "examples/digits.onnx", config=SECOND)
    counted = [sim.rtl.activity(program) for program in model.programs]
    assert model.costs().activity == {name: sum(c[name] for c in counted) for name in counted[0]}


OTHERS = {
    "full_width": MACHINES["full_width"],
    "deep_one_bit": MACHINES["deep_one_bit"],
    "mixed_widths": MACHINES["mixed_widths"],
    "one_lane": SECOND_CONFIGS["block8"],
    "every_lane": replace(SECOND, vector_lanes=4, pipelined=False),
}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (n > 0)) for n, name in enumerate(OTHERS)],
)
def test_other_configs_on_icarus(name, needs):
    needs("cocotb")
    program = isa.random_program(OTHERS[name], 0)
    assert sim.rtl.activity(program, simulator="cocotb") == totals(program)
