"""Devices: the places where kernels and Programs run."""

import importlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

import isa
from accel.errors import DeviceError
from accel.registry import DEVICE_ALIASES, DEVICES, EMULATORS, GPUS, TARGETS
from accel.runtime._gpu import Driver
from accel.target import added_backend
from accel_plumbing import FilePath

VERILOG_DEVICES = ("rtl", "vpi")
LINKER = "ld.lld"  # of what runs under QEMU

Runner = Callable[[isa.Program, np.ndarray | None], isa.Result]


@dataclass(frozen=True)
class Device:
    """`target` names the target whose kernels it runs."""

    name: str
    description: str = field(compare=False)
    target: str = field(default="", compare=False)
    _missing: Callable[[], str | None] = field(default=lambda: None, compare=False, repr=False)
    _runner: Runner | None = field(default=None, compare=False, repr=False)
    _driver: Callable[[], Driver] | None = field(default=None, compare=False, repr=False)

    @property
    def label(self) -> str:
        """Its name, or that of the preset of OpenCL that it was asked for by."""
        return self.target if self._driver else self.name

    @property
    def missing(self) -> str | None:
        """Why the device cannot be used here and how to get it, or None if it can."""
        return self._missing()

    @property
    def exist(self) -> bool:
        return self.missing is None

    def require(self) -> None:
        if reason := self.missing:
            raise DeviceError(f"the device {self.name} is not available: {reason}")

    def run(self, program: isa.Program, dram: np.ndarray | None = None) -> isa.Result:
        """Run a Program from its own memory, or from `dram`."""
        self.require()
        if self._runner is None:
            able = ", ".join(d.name for d in devices() if d._runner)
            raise DeviceError(f"the device {self.name} does not run Programs; these do: {able}")
        return self._runner(program, dram)

    def with_verilog(
        self, vcd: FilePath | None = None, rtl_dir: FilePath | None = None
    ) -> "Device":
        """`rtl` or `vpi`, saving each run's waveforms, or running an edited copy of the core."""
        if self._runner is None or self.name not in VERILOG_DEVICES:
            raise DeviceError(f"waveforms and edited cores are for rtl and vpi, not {self.name}")
        runner: Callable[..., isa.Result] = self._runner
        return replace(self, _runner=partial(runner, vcd=vcd, rtl_dir=rtl_dir))

    def sync(self) -> None:
        """Every call returns only once it is done, so there is nothing to wait for."""


def _simulate(program: isa.Program, dram: np.ndarray | None) -> isa.Result:
    import sim

    return sim.run(program, dram)


def _verilog(simulator: Any) -> dict[str, Any]:
    def missing() -> str | None:
        from sim import rtl

        return rtl.missing(simulator)

    def run(program: isa.Program, dram: np.ndarray | None, **options: Any) -> isa.Result:
        from sim import rtl

        return rtl.run(program, dram, simulator=simulator, **options)

    return {"_missing": missing, "_runner": run}


def _hls() -> dict[str, Any]:
    def missing() -> str | None:
        import hls

        return hls.missing()

    def run(program: isa.Program, dram: np.ndarray | None) -> isa.Result:
        import hls
        import sim

        sim.timing(program)  # It refuses an endless program, which the core would set out to run.
        return hls.run(program, dram)

    return {"_missing": missing, "_runner": run}


def _gpu(name: str) -> dict[str, Any]:
    def driver() -> Driver:
        module, function = GPUS[name].driver.split(".")
        return getattr(importlib.import_module(f"{__package__}.{module}"), function)()

    def missing() -> str | None:
        try:
            driver()
        except DeviceError as error:
            return str(error)
        return None

    return {"_missing": missing, "_driver": driver}


def missing_to_emulate(emulator: str) -> str | None:
    packages = {emulator: "qemu-user", LINKER: "lld"}
    absent = {name: package for name, package in packages.items() if not shutil.which(name)}
    if not absent:
        return None
    return f"it needs {' and '.join(absent)}; run: apt-get install {' '.join(absent.values())}"


# The fields of each device that start it and run it.
_WORKINGS: dict[str, dict[str, Any]] = {
    "sim": {"_runner": _simulate},
    "cpu": {},
    "rtl": _verilog("verilator"),
    "vpi": _verilog("cocotb"),
    "hls": _hls(),
    **{name: {"_missing": partial(missing_to_emulate, own)} for name, own in EMULATORS.items()},
    **{name: _gpu(name) for name in GPUS},
}
_DEVICES = {
    name: Device(name, description, kind, **_WORKINGS[name])
    for name, (description, kind) in DEVICES.items()
}


def devices() -> tuple[Device, ...]:
    """Every device that has a name, whether or not it exists here."""
    return tuple(_DEVICES.values())


def device(name: str | Device, index: int = 0) -> Device:
    """The device of a name, or of a target's text such as `llvm -mcpu=haswell`."""
    if isinstance(name, Device):
        return name
    if index:
        raise DeviceError(f"there is one {name} device, with index 0, not {index}")
    word = str(name).strip().partition(" ")[0].lower()
    if word in TARGETS and TARGETS[word].kind in GPUS:  # a preset keeps its own limits
        return replace(_DEVICES[TARGETS[word].device], target=word)
    if word == "opengl":
        raise DeviceError("opengl is not a device; use opencl, which runs on the same GPUs")
    if found := _DEVICES.get(DEVICE_ALIASES.get(word, word)):
        return found
    if added_backend(word):
        return Device(word, "the target of another package", word)
    raise DeviceError(f"unknown device {name!r}; there are {', '.join(_DEVICES)}")


def gpu_driver(where: Device) -> Driver | None:
    """The driver of a GPU that exists. Other kinds of device have none."""
    return where._driver() if where._driver else None


def run_in_place(where: Device, program: isa.Program, memory: np.ndarray) -> isa.Timing | None:
    """Run a Program from `memory`, and leave its results there."""
    if where._runner is _simulate:
        from sim import internal

        return internal.run_in_place(program, memory)
    result = where.run(program, memory)
    memory[:] = result.dram
    return result.timing


def cpu(index: int = 0) -> Device:
    return device("cpu", index)


def gpu(index: int = 0) -> Device:
    return device("gpu", index)


def opencl(index: int = 0) -> Device:
    return device("opencl", index)


def ext_dev(index: int = 0) -> Device:
    """The simulator."""
    return device("sim", index)


def vpi(index: int = 0) -> Device:
    return device("vpi", index)
