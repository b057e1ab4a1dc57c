"""The compiler and runtime. Names are imported on first use, so that the command starts fast."""

import importlib
from typing import TYPE_CHECKING

from accel._from_tvm import no_attribute

if TYPE_CHECKING:
    from accel import autograd, errors, soc, strategy, target, te, tir, tune, vta
    from accel._verify import verify
    from accel.backends import Module, build, load_module, lower
    from accel.graph import (
        Accuracy,
        Costs,
        Layer,
        Model,
        Run,
        compare,
        compile,
        export,
        load,
        quantize,
    )
    from accel.report import save_report
    from accel.runtime import Device, Kernel, cpu, device, ext_dev, gpu, nd, opencl, vpi
    from accel.runtime import device as context
    from accel.te import const

_HOMES = {
    "accel.te": ["const"],
    "accel._verify": ["verify"],
    "accel.backends": ["Module", "build", "load_module", "lower"],
    "accel.graph": [
        "Accuracy",
        "Costs",
        "Layer",
        "Model",
        "Run",
        "compare",
        "compile",
        "export",
        "load",
        "quantize",
    ],
    "accel.report": ["save_report"],
    "accel.runtime": ["Device", "Kernel", "cpu", "device", "ext_dev", "gpu", "nd", "opencl", "vpi"],
}

__all__ = [
    "Accuracy",
    "Costs",
    "Device",
    "Kernel",
    "Layer",
    "Model",
    "Module",
    "Run",
    "autograd",
    "build",
    "compare",
    "compile",
    "const",
    "context",
    "cpu",
    "device",
    "errors",
    "export",
    "ext_dev",
    "gpu",
    "load",
    "load_module",
    "lower",
    "nd",
    "opencl",
    "quantize",
    "save_report",
    "soc",
    "strategy",
    "target",
    "te",
    "tir",
    "tune",
    "verify",
    "vpi",
    "vta",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise no_attribute(__name__, name)
    own_name = "device" if name == "context" else name
    for home, names in _HOMES.items():
        if own_name in names:
            return getattr(importlib.import_module(home), own_name)
    return importlib.import_module(f"accel.{name}")


def __dir__() -> list[str]:
    return list(__all__)
