"""Kernels as a static library for bare metal, which is made with no C compiler."""

import struct
from collections.abc import Sequence

from llvmlite import ir as ll

from accel import ir
from accel.backends.llvm._c_api import NEGATIVE_SIZE, EntryPoint
from accel.backends.llvm._expressions import I32, I64, storage_type
from accel.backends.llvm._machine import joined, object_code
from accel.backends.llvm._processor import Processor
from accel.backends.llvm._statements import generate

_POINTER = ll.PointerType()


def archive(entries: Sequence[EntryPoint], cpu: Processor) -> bytes:
    """In the format of GNU's ar: an index of symbols, and then an object for each kernel."""
    objects = [
        object_code(joined([generate(entry.function, cpu, entry.code), _entry(entry)]), cpu)
        for entry in entries
    ]
    members = [_member(f"{number}.o/", code) for number, code in enumerate(objects)]
    names = b"".join(entry.name.encode() + b"\0" for entry in entries)

    def head(offsets: Sequence[int]) -> bytes:
        numbers = struct.pack(f">{1 + len(offsets)}I", len(offsets), *offsets)
        return b"!<arch>\n" + _member("/", numbers + names)

    first = len(head([0] * len(members)))
    return head([first + sum(map(len, members[:n])) for n in range(len(members))]) + b"".join(
        members
    )


def _member(name: str, content: bytes) -> bytes:
    header = f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n"
    return header.encode() + content + b"\n" * (len(content) % 2)


def _entry(entry: EntryPoint) -> str:
    """What `library.c` has for a shared library: the function that the header declares."""
    module, function = ll.Module(), entry.function
    types = [
        _POINTER if isinstance(each, ir.Buffer) else storage_type(each.dtype)
        for each in entry.arguments
    ]
    code = ll.Function(module, ll.FunctionType(I64, [_POINTER, _POINTER]), entry.code)
    own = ll.Function(module, ll.FunctionType(I32, types), entry.name)
    own.return_value.add_attribute("signext")
    b, given = (
        ll.IRBuilder(own.append_basic_block()),
        dict(zip(entry.arguments, own.args, strict=True)),
    )
    pointers = [given[param] for param in function.params]
    for symbol in function.symbols:
        pointers.append(b.alloca(given[symbol].type))
        b.store(given[symbol], pointers[-1])
    slots = b.alloca(_POINTER, len(pointers))
    slots.type = _POINTER
    for position, pointer in enumerate(pointers):
        b.store(pointer, b.gep(slots, [I32(position)], source_etype=_POINTER))
    for size in entry.dimensions:
        with b.if_then(b.icmp_signed("<", given[size], given[size].type(0))):
            b.ret(I32(NEGATIVE_SIZE))
    b.ret(b.trunc(b.call(code, [slots, _POINTER(None)]), I32))
    return str(module)
