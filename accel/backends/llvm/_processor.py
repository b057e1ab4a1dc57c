"""The processor that a target names, and the features of it that schedules choose by."""

import ctypes
import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace

from llvmlite import binding as llvm

from accel.backends.llvm._embedded import ALIASES, FAMILIES, Core, Family
from accel.errors import DeviceError
from accel.target import Target

_SSSE3 = "sse2 sse3 ssse3"
_SSE4 = f"{_SSSE3} sse4.1 sse4.2 popcnt"
_AVX2 = f"{_SSE4} avx avx2 bmi bmi2 f16c fma lzcnt movbe"
_AVX512 = f"{_AVX2} avx512f avx512bw avx512cd avx512dq avx512vl"
_ICE_LAKE = f"{_AVX512} avx512vnni avx512vpopcntdq avx512bitalg avx512vbmi avx512vbmi2 gfni"
# LLVM aborts the process on a name that it does not know, and cannot be asked for its list.
# The first name of an architecture is its baseline.
_FEATURES = {
    "x86_64": {
        "x86-64": "sse2",
        "core2": _SSSE3,
        "x86-64-v2 nehalem": _SSE4,
        "sandybridge": f"{_SSE4} avx",
        "x86-64-v3 core-avx2 haswell broadwell skylake znver1 znver2 znver3": _AVX2,
        "alderlake": f"{_AVX2} avxvnni gfni",
        "x86-64-v4 skylake-avx512": _AVX512,
        "cascadelake": f"{_AVX512} avx512vnni",
        "icelake-client icelake-server tigerlake sapphirerapids znver4 znver5": _ICE_LAKE,
    },
    "aarch64": {
        "generic cortex-a53 cortex-a72": "neon",
        "cortex-a55 cortex-a76 neoverse-n1 neoverse-v1 apple-m1": "neon dotprod",
    },
}
_AT_HWCAP, _HWCAP_ASIMDDP = 16, 1 << 20  # from Linux's headers


@dataclass(frozen=True)
class Processor:
    """`flags` adds features to those of `name`, and takes them away, as LLVM spells it.

    That of an embedded host has a `core`.
    """

    triple: str
    name: str
    features: frozenset[str]
    flags: str = ""
    runs_here: bool = True
    core: Core | None = None

    @property
    def family(self) -> Family | None:
        return FAMILIES[_architecture(self.triple)] if self.core else None

    @property
    def pointer_bits(self) -> int:
        return self.family.pointer_bits if self.family else 64

    @property
    def is_bare_metal(self) -> bool:
        return self.core is not None and "linux" not in self.triple

    @property
    def has_vectors(self) -> bool:
        return self.core is None or self.core.has_vectors

    @property
    def vector_bits(self) -> int:
        """Without vectors, those of an ordinary register."""
        if not self.has_vectors:
            return 32
        return 512 if "avx512bw" in self.features else 256 if "avx2" in self.features else 128

    @property
    def vector_registers(self) -> int:
        return 32 if self.features & {"avx512bw", "neon"} else 16


def processor(target: Target) -> Processor:
    """A named one lacks the features that this machine lacks, so that its code always runs here."""
    return _processor(target.options.get("mtriple", ""), target.options.get("mcpu", ""))


@functools.cache
def _processor(triple: str, name: str) -> Processor:
    here = llvm.get_process_triple()
    architecture = _architecture(triple or here)
    if triple and architecture in FAMILIES:
        return _embedded(triple, name)
    if triple and architecture not in _FEATURES:
        known_ones = ", ".join([*_FEATURES, *FAMILIES])
        raise DeviceError(f"unknown -mtriple={triple}; it must begin with one of {known_ones}")
    groups = _FEATURES.get(architecture, {})
    known = {cpu: frozenset(own.split()) for cpus, own in groups.items() for cpu in cpus.split()}
    is_foreign = architecture != _architecture(here)
    native = [] if is_foreign else ["native", llvm.get_host_cpu_name()]
    name = name or [*native, *known][0]
    if name not in (*native, *known):
        names = ", ".join(dict.fromkeys([*native, *known]))
        raise DeviceError(f"unknown -mcpu={name}; for {architecture} there are {names}")
    if is_foreign:
        return Processor(triple, name, known[name], runs_here=False)

    host = _host_features()
    present = frozenset(feature for feature, has in host.items() if has)
    features = known[name] & present if name in known else present
    flags = [f"+{f}" for f in sorted(features)] + [f"-{f}" for f in sorted(set(host) - present)]
    return Processor(here, native[1] if name == "native" else name, features, ",".join(flags))


def _embedded(triple: str, name: str) -> Processor:
    """LLVM reads a triple by position, so it gets all four parts, whichever were given."""
    architecture, (_, *words) = _architecture(triple), triple.split("-")
    family = FAMILIES[architecture]
    if not (core := family.cores.get(name or next(iter(family.cores)))):
        homes = [own for own, other in FAMILIES.items() if name in other.cores]
        hint = f". {name} takes an -mtriple that begins with {homes[0]}" if homes else ""
        raise DeviceError(
            f"unknown -mcpu={name}; for {architecture} there are {', '.join(family.cores)}{hint}"
        )
    is_linux, passes_floats = "linux" in words, triple.endswith("hf")
    if is_linux and not family.runs_linux:
        raise DeviceError(f"code for {architecture} is for bare metal; leave linux out of {triple}")
    if family.emulator != "qemu-arm":
        environment = "gnu" if is_linux else "elf"
    elif passes_floats and not core.has_fpu:
        raise DeviceError(f"{core.cpu} has no floating-point unit; use {architecture}-none-eabi")
    else:
        environment = f"{'gnu' * is_linux}eabi{'hf' * passes_floats}"
    whole = f"{architecture}-unknown-{'linux' if is_linux else 'none'}-{environment}"
    return Processor(whole, core.cpu, frozenset(), core.flags, runs_here=False, core=core)


def portable(cpu: Processor) -> Processor:
    """With only the features that kernels gain from, so that its code runs on more machines."""
    if cpu.core:
        return cpu
    groups = _FEATURES.get(architecture := _architecture(cpu.triple))
    if not groups or "linux" not in cpu.triple:
        raise DeviceError(
            f"a library is for Linux on {' or '.join(_FEATURES)}, not {cpu.triple}; "
            f"write an object file for {architecture} with kernel.save(FILE)"
        )
    features = cpu.features & set(" ".join(groups.values()).split())
    return replace(cpu, features=features, flags=",".join(f"+{f}" for f in sorted(features)))


def baseline(cpu: Processor) -> str:
    return cpu.name if cpu.core else next(iter(_FEATURES[_architecture(cpu.triple)])).split()[0]


def gnu_triple(cpu: Processor) -> str:
    """As it begins the name of a cross-compiler."""
    return cpu.triple.replace("-unknown", "").replace("armv7", "arm") if cpu.core else cpu.triple


def lacking(triple: str, features: Iterable[str]) -> str:
    """What this machine lacks to run code for those, in words; empty if nothing."""
    here = llvm.get_process_triple()
    if _architecture(triple) != _architecture(here) or "linux" not in here:
        return f"{triple}, but this machine is {here}"
    host = _host_features()
    missing = [feature for feature in features if not host.get(feature)]
    return f"{', '.join(missing)}, which this processor lacks" if missing else ""


def _host_features() -> dict[str, bool]:
    """Whether this machine has each feature, by LLVM's name for it."""
    here, features = llvm.get_process_triple(), dict(llvm.get_host_cpu_features())
    if _architecture(here) == "aarch64":
        # On Linux, LLVM's list never has the dot product. On a Mac, whose processors all have
        # it, the list may be empty.
        if "linux" in here:
            features["dotprod"] = bool(ctypes.CDLL(None).getauxval(_AT_HWCAP) & _HWCAP_ASIMDDP)
        elif "apple" in here:
            features |= {"neon": True, "dotprod": True}
    return features


def _architecture(triple: str) -> str:
    first = triple.partition("-")[0]
    return ALIASES.get(first, first)
