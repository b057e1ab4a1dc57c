"""The stand-in as HIP's runtime, beneath the real hipRTC: `pytest -p cuda_stand_in.hip`.

It reads a launch's arguments from where the code object says that the kernel expects them.
"""

import ctypes
import os
from ctypes import POINTER, c_char_p, c_size_t, c_uint, c_void_p

from gpu_matrix import kernels_in

import cuda_stand_in as cuda
from accel.runtime import _rocm

_sources = {}


@cuda._exported(POINTER(c_void_p), c_void_p)
def load(module, image):
    code = next(x for x in _sources if ctypes.string_at(image, len(x)) == x)
    kernels = kernels_in(code)
    library = cuda._on_processor(f"#define __HIPCC_RTC__\n{_sources[code]}", kernels)
    module[0] = cuda._handle((library, kernels))


@cuda._exported(POINTER(c_void_p), c_void_p, c_char_p)
def get_function(function, module, name):
    library, kernels = cuda._handles[module]
    kernel, run = kernels[name.decode()], library[f"run_{name.decode()}"]
    parameters = [x for x in kernel.get(".args", []) if not x[".value_kind"].startswith("hidden")]
    function[0] = cuda._handle((module, run, parameters, kernel[".max_flat_workgroup_size"]))


@cuda._exported(c_void_p, *[c_uint] * 6, c_void_p, c_size_t)
def launch(function, *args):
    parameters, (packed, size) = cuda._handles[function][2], args[6:]
    assert size == parameters[-1][".offset"] + parameters[-1][".size"]
    places = [
        (packed + x[".offset"], x[".size"], x[".value_kind"] == "global_buffer") for x in parameters
    ]
    cuda._launch(function, args[:3], args[3:6], places)


def _remembering(source, arch="gfx90a", compile_source=_rocm.compile_source):
    _sources[code := compile_source(source, arch)] = source
    return code


def _library(*names, real=_rocm._library):
    return _runtime if names == ("amdhip64",) else real(*names)


_runtime = cuda._library("gcc -xc", (cuda._HERE / "hip.c").read_text(), "-Wl,-Bsymbolic")
_runtime.set_finder(cuda._find)
_rocm.compile_source, _rocm._library = _remembering, _library
_rocm._DEVICE_FILE = os.devnull
cuda._contexts = lambda: [cuda.CONTEXT]  # in HIP, every thread has one
