"""The picojoules of each thing that the core does."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from accel.graph.costs._settings import amount, reading, shipped
from accel_plumbing import FilePath
from isa import Config, Error, Memory
from isa.internal import BUFFERS, unknown
from sim.internal import read_key, written_key

_SRAM = "sram_byte"
_OWN_PRICES = tuple(f"{buffer.name.lower()}_byte" for buffer in BUFFERS)
_MAC_BITS = 8 * 8  # the product of the widths that `mac` is for


@dataclass(frozen=True)
class EnergyTable:
    """`sram` has sizes of a buffer in bytes, each with the picojoules of moving one byte of it."""

    name: str
    picojoules: Mapping[str, float]
    sram: tuple[tuple[float, float], ...]

    @staticmethod
    def load(source: "EnergyTable | FilePath | None" = None) -> "EnergyTable":
        """The default table, or that with a file's numbers in place of its own."""
        if isinstance(source, EnergyTable):
            return source
        [(name, default)] = shipped("energy").items()
        if source is None:
            return _table(name, default)
        with reading(source) as document:
            for key in document:
                if key not in (known := [*default, *_OWN_PRICES]):
                    raise unknown("key", key, known)
            return _table(str(source), default | document)

    def prices(self, config: Config) -> dict[str, dict[str, float]]:
        """For each part of a core, the picojoules of one of each of its counts."""
        each, lanes = self.picojoules, config.batch * config.block
        step = config.macs_per_cycle * each["mac"] * config.inp_width * config.wgt_width / _MAC_BITS
        return {
            "array": {
                **dict.fromkeys(("gemm_steps", "window_steps", "custom_steps"), step),
                "bitserial_steps": lanes * config.plane_bits * each["bit_mac"],
            },
            "vector": {
                f"{kind}_steps": lanes * each[kind] for kind in ("alu", "vector", "requant")
            },
            **{
                f"{buffer.name.lower()}_buffer": dict.fromkeys(
                    (read_key(buffer), written_key(buffer)), self._byte_of(buffer, config)
                )
                for buffer in BUFFERS
                if config.depth(buffer)
            },
            "dram": {
                "dram_read_bytes": each["dram_read_byte"],
                "dram_written_bytes": each["dram_written_byte"],
            },
        }

    def _byte_of(self, buffer: Memory, config: Config) -> float:
        """Between two sizes it follows a power law, and beyond them it stays level."""
        if (own := self.picojoules.get(f"{buffer.name.lower()}_byte")) is not None:
            return own
        sizes, prices = zip(*self.sram, strict=True)
        size = config.depth(buffer) * config.element_bytes(buffer)
        place = float(np.interp(math.log(size), np.log(sizes), range(len(sizes))))
        share = place % 1
        return prices[math.floor(place)] ** (1 - share) * prices[math.ceil(place)] ** share


def _table(name: str, values: Mapping[str, Any]) -> EnergyTable:
    given = values[_SRAM]
    pairs = given if isinstance(given, list) else [[1, given]]
    if not pairs or not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise Error(f"give {_SRAM} as one number, or as a list of [a size in bytes, picojoules]")
    sram = sorted((max(amount("a size", size), 1), amount(_SRAM, price)) for size, price in pairs)
    others = {key: amount(key, value) for key, value in values.items() if key != _SRAM}
    return EnergyTable(name, others, tuple(sram))
