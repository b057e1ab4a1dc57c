"""Running a kernel for an embedded host under QEMU, a process for each call."""

import re
import struct
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from accel.backends.llvm._machine import object_code
from accel.backends.llvm._processor import Processor
from accel.backends.llvm._support import Service, services
from accel.errors import DeviceError
from accel.runtime import LINKER, missing_to_emulate
from accel_plumbing import call, last_lines, render, write_files

_HEAP_BYTES, _ALIGNMENT = 1 << 30, 64
_BEGIN, _END = -1, -2
_MESSAGE_BYTES, _ANSWER_BYTES = 32, 16
_TYPES = {"f": "float", "d": "double", "i": "i32", "q": "i64"}


class _System(NamedTuple):
    """Linux's numbers, and a C function that makes the call that its fourth argument names."""

    read: int
    write: int
    exit: int
    code: tuple[int, ...]


_SYSTEMS = {
    # push {r7, lr}; mov r7, r3; svc 0; pop {r7, pc}
    "arm": _System(3, 4, 1, (0xE92D4080, 0xE1A07003, 0xEF000000, 0xE8BD8080)),
    "thumb": _System(3, 4, 1, (0x461FB580, 0xBD80DF00)),
    # mv a7, a3; ecall; ret
    "riscv": _System(63, 64, 93, (0x00068893, 0x00000073, 0x00008067)),
    # r6 = r3; trap0(#1); jumpr r31
    "hexagon": _System(63, 64, 93, (0x7063C006, 0x5400C004, 0x529FC000)),
}

# The functions that fill memory, by a pattern of their names: the parameters, and the source.
_FILLS = {
    r"__aeabi_memclr\d?": ("ptr %to, SIZE %bytes", "0"),
    r"__aeabi_memset\d?": ("ptr %to, SIZE %bytes, i32 %value", "%value"),
    r"memset": ("ptr %to, i32 %value, SIZE %bytes", "%value"),
    r"(__aeabi_|__hexagon_)?mem(cpy|move)\w*": ("ptr %to, ptr %from, SIZE %bytes", "%from"),
}


class Emulated:
    """A program around the LLVM function `kernel`."""

    def __init__(self, source: str, cpu: Processor) -> None:
        assert cpu.family
        assert cpu.core
        if reason := missing_to_emulate(cpu.family.emulator):
            raise DeviceError(f"cannot run a kernel for {cpu.triple}: {reason}")
        self._pointer = "I" if cpu.pointer_bits == 32 else "Q"
        folder = tempfile.TemporaryDirectory()
        weakref.finalize(self, folder.cleanup)
        machine = ["-cpu", cpu.core.machine] if cpu.core.machine else []
        self._command = [cpu.family.emulator, *machine, str(Path(folder.name, "guest"))]

        kernel = object_code(source, cpu)
        # An object's table of strings has the name of each function that it calls.
        strings = set(kernel.decode("latin-1").split("\0"))
        self._offered = [name for name in self._services(_Heap(0, 0)) if _is_in(name, strings)]
        guest = object_code(self._guest(cpu, strings), cpu)
        write_files({"kernel.o": kernel, "guest.o": guest}, Path(folder.name))
        call(
            [LINKER, "-static", "kernel.o", "guest.o", "-o", "guest"],
            Path(folder.name),
            DeviceError,
        )

    def run(self, arrays: Sequence[np.ndarray], written: Sequence[int]) -> int:
        """The kernel's status. The arrays at the positions in `written` get its results."""
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                self._command,
                cwd=Path(self._command[-1]).parent,  # where a crash leaves its core file
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            ) as process,
        ):
            assert process.stdin
            assert process.stdout
            try:
                return self._serve(process.stdout, process.stdin, arrays, written)
            except (EOFError, BrokenPipeError):
                status = process.wait()
                errors.seek(0)
                said = last_lines(errors.read().decode(errors="replace"))
                raise DeviceError(
                    f"{self._command[0]} ended with status {status}: {said}"
                ) from None
            finally:
                process.kill()

    def _services(self, heap: "_Heap") -> dict[str, Service]:
        p = self._pointer
        return services() | {
            "aligned_alloc": Service(f"{p}:{p}{p}", lambda _, size: heap.allocate(size)),
            "free": Service(f"{p}:{p}", heap.free),
        }

    def _guest(self, cpu: Processor, strings: set[str]) -> str:
        known = self._services(_Heap(0, 0))
        types = {
            name: [[_TYPES[c.lower()] for c in side] for side in known[name].signature.split(":")]
            for name in self._offered
        }
        fills = {
            found.group(): fill
            for pattern, fill in _FILLS.items()
            for string in sorted(strings | {"memcpy", "memmove", "memset"})
            if (found := re.fullmatch(pattern, string))
        }
        return render(
            (__package__,),
            "guest.ll",
            system=next(own for start, own in _SYSTEMS.items() if cpu.triple.startswith(start)),
            word=f"i{cpu.pointer_bits}",
            heap_bytes=_HEAP_BYTES,
            begin=_BEGIN,
            end=_END,
            services=types,
            fills=fills,
        )

    def _serve(
        self, said: IO[bytes], told: IO[bytes], arrays: Sequence[np.ndarray], written: Sequence[int]
    ) -> int:
        def receive(size: int) -> bytes:
            if len(content := said.read(size)) < size:
                raise EOFError
            return content

        def send(content: bytes | bytearray) -> None:
            told.write(content)
            told.flush()

        [start] = struct.unpack_from("<Q", receive(_MESSAGE_BYTES), 8)
        heap = _Heap(start, start + _HEAP_BYTES)
        sizes = [struct.calcsize(self._pointer) * len(arrays), *(a.nbytes for a in arrays)]
        _, *addresses = map(heap.allocate, sizes)
        if 0 in addresses:
            raise DeviceError(f"the arrays do not fit the {_HEAP_BYTES:,} bytes that QEMU is given")
        image = bytearray(heap.end - start)
        struct.pack_into(f"<{len(arrays)}{self._pointer}", image, 0, *addresses)
        views = [
            np.frombuffer(image, a.dtype, a.size, address - start).reshape(a.shape)
            for a, address in zip(arrays, addresses, strict=True)
        ]
        for view, array in zip(views, arrays, strict=True):
            view[...] = array
        send(struct.pack("<QQ", len(image), 0) + image)

        known = self._services(heap)
        with np.errstate(all="ignore"):
            while True:
                number, first = struct.unpack_from("<qq", message := receive(_MESSAGE_BYTES))
                if number == _END:
                    break
                send(_answer(known[self._offered[number]], message))
        send(bytes(_ANSWER_BYTES))
        memoryview(image)[:] = receive(len(image))
        for position in written:
            arrays[position][...] = views[position]
        return first


class _Heap:
    """Memory is used again once all that lies above it is free."""

    def __init__(self, start: int, limit: int) -> None:
        self._ends: dict[int, int] = {0: start}
        self._limit = limit

    @property
    def end(self) -> int:
        return max(self._ends.values())

    def allocate(self, size: int) -> int:
        address, end = self.end, self.end + (size // _ALIGNMENT + 1) * _ALIGNMENT
        if end > self._limit:
            return 0
        self._ends[address] = end
        return address

    def free(self, address: int) -> int:
        if address:
            del self._ends[address]
        return 0


def _is_in(name: str, strings: set[str]) -> bool:
    """A name that ends another shares its bytes."""
    return any(string.endswith(name) for string in strings)


def _answer(service: Service, message: bytes) -> bytes:
    results, arguments = service.signature.split(":")
    numbers = (struct.unpack_from(f"<{c}", message, 8 * n)[0] for n, c in enumerate(arguments, 1))
    values: Any = service.compute(*numbers)
    parts = zip(results, values if len(results) > 1 else [values], strict=True)
    return b"".join(_packed(*part) for part in parts).ljust(_ANSWER_BYTES, b"\0")


def _packed(letter: str, value: Any) -> bytes:
    if letter in "fd":
        return np.asarray(value).astype(f"<{letter}").tobytes()
    size = struct.calcsize(f"<{letter}")
    return (int(value) % (1 << 8 * size)).to_bytes(size, "little")
