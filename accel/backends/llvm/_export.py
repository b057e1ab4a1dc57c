"""Making kernels a library that needs only the C library: shared, or static for bare metal."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from accel.backends._module import check_names
from accel.backends.llvm import _c_api, _pool
from accel.backends.llvm._archive import archive
from accel.backends.llvm._kernel import CpuKernel
from accel.backends.llvm._library import sealed
from accel.backends.llvm._machine import portable_code
from accel.backends.llvm._processor import Processor, gnu_triple, portable, processor
from accel.backends.llvm._statements import generate
from accel.errors import DeviceError
from accel.runtime import Kernel, function_of
from accel_plumbing import FilePath, Files, call, write_atomically, write_files
from isa import Error

_OTHER_SUFFIXES = (".a", ".c", ".h", ".o", ".tar")
# With `defs`, a function that no library has is an error now, and not when a program starts.
_FLAGS = ("-shared", "-fPIC", "-O2", "-s", "-pthread", "-lm", "-Wl,-z,defs")


def export_library(kernels: Sequence[Kernel], path: FilePath, cc: FilePath | None) -> None:
    if not all(isinstance(kernel, CpuKernel) for kernel in kernels):
        raise DeviceError("this module was loaded from a library; copy that file and its header")
    functions = [function_of(kernel) for kernel in kernels]
    check_names([function.name for function in functions])
    cpu = portable(processor(kernels[0].target))
    header_path = _header_path(Path(path), cpu)
    entries = list(map(_c_api.EntryPoint, functions))
    header = _c_api.header(entries, cpu)
    library = archive(entries, cpu) if cpu.is_bare_metal else _shared(entries, header, cpu, cc)
    with write_atomically(header_path) as header_file, write_atomically(path) as library_file:
        header_file.write(header.encode())
        header_file.flush()  # so that a full disk is met before either file is replaced
        library_file.write(library)


def _shared(
    entries: Sequence[_c_api.EntryPoint], header: str, cpu: Processor, cc: FilePath | None
) -> bytes:
    compiler = _compiler(cc, cpu)
    modules = [generate(entry.function, cpu, entry.code) for entry in entries]
    modules += [_pool.SOURCE] * any(entry.is_parallel for entry in entries)
    objects = {f"{number}.o": portable_code(text, cpu) for number, text in enumerate(modules)}
    library = _link(compiler, {"library.c": _c_api.source(entries), **objects}, header, cpu)
    return sealed(library, [entry.function for entry in entries], cpu)


def _header_path(path: Path, cpu: Processor) -> Path:
    if path.is_dir():
        raise Error(f"cannot write {path}: it is a folder")
    if cpu.is_bare_metal and path.suffix != ".a":
        raise Error(f"a library for {cpu.triple} is static; use {path.with_suffix('.a')}")
    if not cpu.is_bare_metal and path.suffix.lower() in _OTHER_SUFFIXES:
        raise Error(f"{path} is no name for a shared library; use {path.with_suffix('.so')}")
    header = path.with_suffix(".h")
    try:
        is_foreign = header.is_file() and not header.read_bytes().startswith(
            _c_api.HEADING.encode()
        )
    except OSError as error:
        raise Error(f"cannot read {header}: {error.strerror}") from None
    if is_foreign:
        raise Error(
            f"{header} was not generated, and the library's header would replace it; "
            "remove it, or give the library another name"
        )
    return header


def _compiler(cc: FilePath | None, cpu: Processor) -> list[str]:
    """`cc` is a program, or a command line that begins with one."""
    default = os.environ.get("CC") or "cc" if cpu.runs_here else f"{gnu_triple(cpu)}-gcc"
    text = os.fspath(cc or default)
    try:
        program, *options = [text] if os.path.isfile(text) else shlex.split(text)
    except ValueError:
        raise DeviceError(f"cannot read {text!r} as the command of a C compiler") from None
    if not (found := shutil.which(program)):
        raise DeviceError(
            f"a library for {cpu.triple} is linked by a C compiler, and {program} was not found; "
            "install it, or name another with cc="
        )
    return [os.path.abspath(found), *options]


def _link(compiler: list[str], inputs: Files, header: str, cpu: Processor) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files({**inputs, "library.h": header}, folder)
        try:
            call([*compiler, *inputs, *_FLAGS, "-o", "library.so"], folder)
            return (folder / "library.so").read_bytes()
        except (Error, OSError) as error:
            raise DeviceError(
                f"cannot link the library; cc= must name a C compiler for {cpu.triple}. {error}"
            ) from None
