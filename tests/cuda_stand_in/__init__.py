"""A stand-in for NVIDIA's driver, beneath the real cuda-bindings: `pytest -p cuda_stand_in`.

It has the C signatures of cuda.h, and refuses what a driver would. The host cannot read its
addresses, and work waits in a queue until something synchronises. It takes the cubins of NVRTC,
reads each kernel's parameters from their PTX, and runs their source on the processor.
"""

import ctypes
import functools
import re
import subprocess
import tempfile
import threading
import traceback
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path

import numpy as np

from accel.runtime import _cuda

INVALID_VALUE, OUT_OF_MEMORY, INVALID_CONTEXT, NOT_SUPPORTED = 1, 2, 201, 801
MEMORY_BYTES = 1 << 30
ON_DEVICE = 1 << 56  # added to an address
CONTEXT = 0xC0
VERSION = 13000
HAS_POOLS = True

_HERE = Path(__file__).parent
_functions, _compiled, _blocks, _handles, _queue = {}, {}, {}, {}, []
_thread, _running = threading.local(), threading.RLock()


class Refusal(Exception):
    """It carries a CUresult."""


def _contexts():
    return vars(_thread).setdefault("contexts", [])


def _exported(*types, needs_context=True):
    def export(function):
        def call(*args):
            if needs_context and _contexts()[-1:] != [CONTEXT]:
                return INVALID_CONTEXT
            try:
                function(*args)
            except Refusal as refusal:
                return refusal.args[0]
            except Exception:
                traceback.print_exc()
                return INVALID_VALUE
            return 0

        _functions[function.__name__.encode()] = ctypes.CFUNCTYPE(c_int, *types)(call)

    return export


def _library(compiler, source, *options):
    with tempfile.TemporaryDirectory() as folder:
        command = [*compiler.split(), "-", "-w", "-shared", "-fPIC", f"-o{folder}/built.so"]
        subprocess.run([*command, *options], input=source, text=True, check=True)
        return ctypes.CDLL(f"{folder}/built.so")


def _on_processor(source, kernels):
    exports = "".join(f"EXPORT({name})\n" for name in kernels)
    text = f'#include "{_HERE}/device.h"\nnamespace device {{\n{source}}}\n{exports}'
    return _library("g++ -xc++ -std=c++20", text, "-ffp-contract=off")


def _on_host(address, size=0):
    for start, block in list(_blocks.items()):
        if start <= address and address + size <= start + block.size:
            return address - ON_DEVICE
    raise Refusal(INVALID_VALUE)


def _drain():
    with _running:
        while _queue:
            _queue.pop(0)()


def _handle(thing):
    _handles[id(thing)] = thing
    return id(thing)


@_exported(c_uint, needs_context=False)
def cuInit(flags):
    assert flags == 0


@_exported(POINTER(c_int), needs_context=False)
def cuDriverGetVersion(version):
    version[0] = VERSION


@_exported(POINTER(c_int), c_int, needs_context=False)
def cuDeviceGet(device, ordinal):
    device[0] = ordinal


@_exported(c_void_p, c_int, c_int, needs_context=False)
def cuDeviceGetName(name, size, device):
    ctypes.memmove(name, b"stand-in\0", 9)


@_exported(POINTER(c_int), c_int, c_int, needs_context=False)
def cuDeviceGetAttribute(value, attribute, device):
    value[0] = {75: 8, 76: 6, 115: HAS_POOLS}[attribute]  # the first two: its compute capability


@_exported(POINTER(c_size_t), c_int, needs_context=False)
def cuDeviceTotalMem(size, device):
    size[0] = MEMORY_BYTES


@_exported(POINTER(c_void_p), c_int, needs_context=False)
def cuDevicePrimaryCtxRetain(context, device):
    context[0] = CONTEXT


@_exported(c_void_p, needs_context=False)
def cuCtxPushCurrent(context):
    _contexts().append(context)


@_exported(POINTER(c_void_p))
def cuCtxPopCurrent(context):
    context[0] = _contexts().pop()


def _require_pools():
    if not HAS_POOLS:
        raise Refusal(NOT_SUPPORTED)


def _allocate(size):
    if size > MEMORY_BYTES:
        raise Refusal(OUT_OF_MEMORY)
    block = np.full(size, 0xA5, np.uint8)
    _blocks[ON_DEVICE + block.ctypes.data] = block
    return ON_DEVICE + block.ctypes.data


@_exported(POINTER(c_uint64), c_size_t)
def cuMemAlloc(address, size):
    address[0] = _allocate(size)


@_exported(c_uint64)
def cuMemFree(address):
    _blocks.pop(address).fill(0x5A)


@_exported(POINTER(c_void_p), POINTER(c_int))
def cuMemPoolCreate(pool, properties):
    _require_pools()
    assert properties[:4] == [1, 0, 1, 0]  # pinned, not exported, on a device, the first
    pool[0] = _handle({4: 0})  # its release threshold


@_exported(c_void_p, c_int, POINTER(c_uint64))
def cuMemPoolSetAttribute(pool, attribute, value):
    _handles[pool][attribute] = value[0]


@_exported(c_void_p, c_int, POINTER(c_uint64))
def cuMemPoolGetAttribute(pool, attribute, value):
    value[0] = _handles[pool][attribute]


@_exported(POINTER(c_uint64), c_size_t, c_void_p, c_void_p)
def cuMemAllocFromPoolAsync(address, size, pool, stream):
    assert pool in _handles
    address[0] = _allocate(size)


@_exported(c_uint64, c_void_p)
def cuMemFreeAsync(address, stream):
    _require_pools()
    _queue.append(functools.partial(_blocks.pop(address).fill, 0x5A))


@_exported(c_uint64, c_void_p, c_size_t)
def cuMemcpyHtoD(target, source, size):
    _drain()
    ctypes.memmove(_on_host(target, size), source, size)


@_exported(c_void_p, c_uint64, c_size_t)
def cuMemcpyDtoH(target, source, size):
    _drain()
    ctypes.memmove(target, _on_host(source, size), size)


@_exported(c_uint64, c_uint64, c_size_t)
def cuMemcpyDtoD(target, source, size):
    ends = _on_host(target, size), _on_host(source, size)
    _queue.append(lambda: ctypes.memmove(*ends, size))


@_exported(c_void_p)
def cuStreamSynchronize(stream):
    _drain()


@_exported(POINTER(c_void_p), c_void_p)
def cuModuleLoadData(module, image):
    cubin = next(x for x in _compiled if ctypes.string_at(image, len(x)) == x)
    source, ptx = _compiled[cubin]
    assert ".target sm_86" in ptx
    module[0] = _handle((_on_processor(source, re.findall(r"\.entry (\w+)", ptx)), source, ptx))


@_exported(c_void_p)
def cuModuleUnload(module):
    del _handles[module]


@_exported(POINTER(c_void_p), c_void_p, c_char_p)
def cuModuleGetFunction(function, module, name):
    (library, source, ptx), name = _handles[module], name.decode()
    head = re.search(rf"\.entry {name}\((.*?)\)\s*\.maxntid (\d+)", ptx, re.DOTALL)
    sizes = [int(bits) // 8 for bits in re.findall(r"\.param \.[a-z](\d+)", head[1])]
    declared = re.search(rf"\b{name}\((.*?)\)", source, re.DOTALL)[1].split(",")
    parameters = [(size, "*" in text) for size, text in zip(sizes, declared, strict=True)]
    function[0] = _handle((module, library[f"run_{name}"], parameters, int(head[2])))


@_exported(POINTER(c_int), c_int, c_void_p)
def cuFuncGetAttribute(value, attribute, function):
    value[0] = {0: _handles[function][-1]}[attribute]  # the most threads of a block


@_exported(c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), c_void_p)
def cuLaunchKernel(function, *args):
    shared_bytes, stream, pointers, extra = args[6:]
    assert (shared_bytes, stream, extra) == (0, 1, None)
    places = [(pointers[n], *parameter) for n, parameter in enumerate(_handles[function][2])]
    _launch(function, args[:3], args[3:6], places)


def _launch(function, grid, block, places):
    """`places` has each argument's address and size, and whether it is a pointer."""
    module, run, _, most_threads = _handles[function]
    assert module in _handles
    assert min(grid) > 0
    assert 0 < np.prod(block) <= most_threads
    values = []
    for address, size, is_pointer in places:
        value = int.from_bytes(ctypes.string_at(address, size), "little")
        values.append(c_uint64(_on_host(value) if is_pointer else value))

    def launch():
        slots = (c_void_p * len(values))(*map(ctypes.addressof, values))
        run((c_uint * 3)(*grid), (c_uint * 3)(*block), slots)

    _queue.append(launch)


@ctypes.CFUNCTYPE(c_void_p, c_char_p)
def _find(name):
    return ctypes.cast(_functions.get(name), c_void_p).value


def _remembering(source, arch, compile_source=_cuda.compile_source, **options):
    compiled = compile_source(source, arch, **options)
    _compiled[compiled.cubin] = source, compiled.ptx
    return compiled


_cuda.compile_source = _remembering
_library("gcc -xc", (_HERE / "driver.c").read_text(), "-Wl,-soname,libcuda.so.1").set_finder(_find)
