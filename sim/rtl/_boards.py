"""The Zynq boards for which a project has a block design and a device tree, in AMD's own names."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Board:
    """The core's registers hang on the processor's `master`, and its memory port on `slave`.

    `interrupt` is the number of `interrupt_pin` among the GIC's shared ones, which begin at ID 32.
    """

    name: str
    title: str
    part: str
    files: str
    processor: str
    automation: str
    settings: Mapping[str, int | str]
    clock: str
    reset: str
    master: str
    slave: str
    port_clocks: tuple[str, str]
    memory: str
    registers: int
    interrupt_pin: str
    interrupt: int
    interrupt_controller: str
    linux_clock: str
    address_cells: int
    fan_pin: str | None = None


BOARDS = (
    Board(
        name="pynq_z2",
        title="Pynq-Z2",
        part="xc7z020clg400-1",
        files="tul.com.tw:pynq-z2:part0",
        processor="processing_system7",
        automation='make_external "FIXED_IO, DDR" apply_board_preset 1',
        settings={
            "PCW_USE_M_AXI_GP0": 1,
            "PCW_USE_S_AXI_HP0": 1,
            "PCW_S_AXI_HP0_DATA_WIDTH": 64,
            "PCW_USE_FABRIC_INTERRUPT": 1,
            "PCW_IRQ_F2P_INTR": 1,
            "PCW_FPGA0_PERIPHERAL_FREQMHZ": "$clock_mhz",
        },
        clock="FCLK_CLK0",
        reset="FCLK_RESET0_N",
        master="M_AXI_GP0",
        slave="S_AXI_HP0",
        port_clocks=("M_AXI_GP0_ACLK", "S_AXI_HP0_ACLK"),
        memory="S_AXI_HP0/HP0_DDR_LOWOCM",
        registers=0x43C00000,
        interrupt_pin="IRQ_F2P",
        interrupt=29,
        interrupt_controller="intc",
        linux_clock="&clkc 15",
        address_cells=1,
    ),
    Board(
        name="kv260",
        title="Kria KV260",
        part="xck26-sfvc784-2LV-c",
        files="xilinx.com:kv260_som:part0",
        processor="zynq_ultra_ps_e",
        automation="apply_board_preset 1",
        settings={
            "PSU__USE__M_AXI_GP0": 1,
            "PSU__USE__M_AXI_GP1": 0,
            "PSU__USE__M_AXI_GP2": 0,
            "PSU__MAXIGP0__DATA_WIDTH": 128,
            "PSU__USE__S_AXI_GP2": 1,
            "PSU__SAXIGP2__DATA_WIDTH": 128,
            "PSU__USE__IRQ0": 1,
            "PSU__FPGA_PL0_ENABLE": 1,
            "PSU__CRL_APB__PL0_REF_CTRL__FREQMHZ": "$clock_mhz",
        },
        clock="pl_clk0",
        reset="pl_resetn0",
        master="M_AXI_HPM0_FPD",
        slave="S_AXI_HP0_FPD",
        port_clocks=("maxihpm0_fpd_aclk", "saxihp0_fpd_aclk"),
        memory="SAXIGP2/HP0_DDR_LOW",
        registers=0xA0000000,
        interrupt_pin="pl_ps_irq0",
        interrupt=89,
        interrupt_controller="gic",
        linux_clock="&zynqmp_clk 71",
        address_cells=2,
        fan_pin="A12",
    ),
)
