"""Each layer's MACs per cycle against its MACs per byte, under the hardware's limits."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import isa
from accel.report._chart import Chart, Dot, Frame, Scale, spread
from accel.report._rows import Row

_FRAME = Frame(620, 380)
_SMALLEST, _LARGEST, _REACH = 4, 10, 120


def peaks(programs: Sequence[isa.Program], config: isa.Config) -> dict[str, float]:
    """The most MACs in a cycle, for each way to multiply."""
    found: dict[str, float] = {f"int{config.inp_width}": config.macs_per_cycle}
    if any(map(_uses_bit_planes, programs)):
        found["1 × 1 bit"] = config.batch * config.block * config.plane_bits
    return found | {each.name: each.macs / each.cycles for each in config.custom if each.macs}


def roofline(rows: Sequence[Row], peaks: Mapping[str, float], bus: int) -> dict[str, Any]:
    """The `chart`, and the corners of each of its `roofs`."""
    points = [
        (row, row.layer.macs / max(own.read, own.written), row.layer.macs / own.cycles)
        for row in rows
        if (own := row.activity) and own.cycles and row.layer.macs
    ]
    ridges = [peak / bus * side for peak in peaks.values() for side in (0.7, 1.5)]
    intensities = [*ridges, *(intensity for _, intensity, _ in points)]
    x = Scale.covering("MACs per byte of DRAM", intensities, _FRAME.left, _FRAME.right)
    rates = [*peaks.values(), x.low * bus, *(rate for *_, rate in points)]
    y = Scale.covering("MACs per cycle", rates, _FRAME.bottom, _FRAME.top)
    roofs = {
        name: [(x(across), y(min(across * bus, peak))) for across in (x.low, peak / bus, x.high)]
        for name, peak in peaks.items()
    }
    longest = max((row.layer.cycles for row in rows), default=1)
    dots = [
        Dot(
            row.id,
            row.bound,
            f"{row.number} {row.short}\n{row.layer.cycles:,} cycles\n"
            f"{rate:,.1f} MACs per cycle, {intensity:,.1f} per byte",
            x(intensity),
            y(rate),
            round(max(_LARGEST * math.sqrt(row.layer.cycles / longest), _SMALLEST), 1),
            _REACH,
        )
        for row, intensity, rate in points
    ]
    across, down = zip(*roofs[max(peaks, key=peaks.__getitem__)], strict=True)
    dots = spread(dots, _FRAME, lambda places: np.interp(places, across, down))
    return {"chart": Chart(_FRAME, x, y, dots), "roofs": roofs}


def _uses_bit_planes(program: isa.Program) -> bool:
    insns = program.columns
    return isa.Opcode.BITSERIAL in insns["opcode"] or 1 in insns.get("bitserial", ())
