"""The processors of embedded hosts, by the architecture that a triple begins with."""

from collections.abc import Mapping
from typing import NamedTuple


class Core(NamedTuple):
    """`cpu`, `flags` and `abi` are in LLVM's words. A `machine` is QEMU's, if not its default."""

    cpu: str
    flags: str = ""
    abi: str = ""
    machine: str = ""
    has_fpu: bool = True
    has_vectors: bool = False


class Family(NamedTuple):
    """The first of its `cores` is the default. `emulator` is QEMU's program for them."""

    emulator: str
    cores: Mapping[str, Core]
    pointer_bits: int = 32
    runs_linux: bool = False


def _cortex_a(*names: str) -> dict[str, Core]:
    return {name: Core(name, machine=name, has_vectors=True) for name in names}


def _cortex_m(*names: str, has_fpu: bool = True) -> dict[str, Core]:
    """qemu-arm 7.2 aborts as one of these. Its default runs all their Thumb code."""
    return {name: Core(name, has_fpu=has_fpu) for name in names}


def _riscv(bits: int, extensions: str) -> Core:
    floats = "d" if "d" in extensions else "f" if "f" in extensions else ""
    flags = ",".join(f"+{letter}" for letter in extensions)
    return Core(f"generic-rv{bits}", flags, f"{'ilp32' if bits == 32 else 'lp64'}{floats}")


FAMILIES: Mapping[str, Family] = {
    "armv7": Family(
        "qemu-arm",
        _cortex_a("cortex-a9", "cortex-a7", "cortex-a8", "cortex-a15"),
        runs_linux=True,
    ),
    "thumbv6m": Family("qemu-arm", _cortex_m("cortex-m0", has_fpu=False)),
    "thumbv7m": Family("qemu-arm", _cortex_m("cortex-m3", has_fpu=False)),
    "thumbv7em": Family("qemu-arm", _cortex_m("cortex-m4", "cortex-m7")),
    "thumbv8m.main": Family("qemu-arm", _cortex_m("cortex-m33")),
    "riscv32": Family(
        "qemu-riscv32", {f"rv32i{own}": _riscv(32, own) for own in ("m", "mac", "mafc")}
    ),
    "riscv64": Family(
        "qemu-riscv64",
        {"rv64gc": _riscv(64, "mafdc"), "rv64imac": _riscv(64, "mac")},
        pointer_bits=64,
        runs_linux=True,
    ),
    # Small data takes a relocation that lld lacks.
    "hexagon": Family(
        "qemu-hexagon", {f"hexagonv{n}": Core(f"hexagonv{n}", "-small-data") for n in (67, 66)}
    ),
}

# Other spellings of an architecture.
ALIASES = {"arm64": "aarch64", "arm": "armv7", "armv7a": "armv7", "armv7l": "armv7"}
