"""What each of the bench's counters adds in a cycle, as Verilog over the core's signals."""

from isa import Config, Extension, Memory
from sim._activity import COUNTS, read_key, written_key
from sim.rtl._watched import watched

_COMPUTE = "top.core.compute"
_PIPELINE = f"{_COMPUTE}.pipeline"
_NESTS = f"{_COMPUTE}.with_nests.nests"
_PACKER = "top.core.store.packer"


def counters(config: Config) -> dict[str, list[tuple[str, object]]]:
    """For each count of `sim.activity`, some conditions, and what each adds while it holds."""
    terms: dict[str, list[tuple[str, object]]] = {name: [] for name in COUNTS}
    for name, condition in _steps(config).items():
        terms[name].append((condition, 1))

    for name, rams in watched(config, of_first_release=False).items():
        buffer = Memory[name.upper()]
        for ram in rams:
            terms[written_key(buffer)].append((f"top.core.{ram.path}.write", ram.bits // 8))
            # Each lane takes its own entry of a table, from its own copy.
            size = "2 * `ACCEL_VECTOR_LANES" if buffer is Memory.TABLE else ram.bits // 8
            terms[read_key(buffer)].append((f"top.core.{ram.path}.read", size))

    # A STORE reads a few rows past its last, by the memory's pace. Only those that leave count.
    row = config.element_bytes(Memory.ACC)
    terms[read_key(Memory.ACC)] += [
        (f"{_COMPUTE}.read_y", row),
        (
            f"{_PACKER}.next && {_PACKER}.is_last_piece",
            f"({_PACKER}.planes ? {config.inp_width * row} : {row})",
        ),
    ]
    terms["dram_read_bytes"].append(
        ("m_axi_arvalid && m_axi_arready", "({56'd0, m_axi_arlen} + 1 << m_axi_arsize)")
    )
    terms["dram_written_bytes"] += (
        (f"m_axi_wvalid && m_axi_wready && m_axi_wstrb[{lane}]", 1)
        for lane in range(config.bus_bytes)
    )
    return terms


def _steps(config: Config) -> dict[str, str]:
    multiplies = f"{_PIPELINE}.gemm.valid"
    steps = {
        "gemm_steps": f"{multiplies} && !{_PIPELINE}.is_window",
        "window_steps": f"{multiplies} && {_PIPELINE}.is_window",
        "alu_steps": f"{_PIPELINE}.valid && !{_PIPELINE}.read_operands && !{_PIPELINE}.is_requant",
        "requant_steps": f"{_PIPELINE}.valid && {_PIPELINE}.is_requant",
    }
    if config.has(Extension.BITSERIAL):
        steps["bitserial_steps"] = f"{_PIPELINE}.with_bitserial.bitserial.valid"
    if config.has(Extension.NESTS):
        finish = f"{_NESTS}.finish"
        steps["requant_steps"] = f"{finish}.has_row && ({finish}.is_even || {finish}.is_tflite)"
        steps["vector_steps"] = f"{_NESTS}.has_row && {_NESTS}.is_vector"
    return steps
