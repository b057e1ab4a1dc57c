"""Looking values up in a small table by shuffling its registers, which beats a gather by far."""

from typing import NamedTuple

from llvmlite import ir as ll

from accel.backends.llvm._arithmetic import Arithmetic, Value, constant
from accel.backends.llvm._processor import Processor

_TABLE_SIZES = (16, 256)


class Shuffle(NamedTuple):
    """An instruction whose `lanes` each pick among `entries`, which lie in `registers`."""

    feature: str
    name: str
    bits: int
    lanes: int
    entries: int
    registers: int = 1


# The best come first. One that has fewer entries than lanes repeats them in its register.
_SHUFFLES = (
    Shuffle("avx512vbmi", "x86.avx512.vpermi2var.qi.512", 8, 64, 128, 2),
    Shuffle("avx512bw", "x86.avx512.vpermi2var.hi.512", 16, 32, 64, 2),
    Shuffle("avx512bw", "x86.avx512.pshuf.b.512", 8, 64, 16),
    Shuffle("avx2", "x86.avx2.pshuf.b", 8, 32, 16),
    Shuffle("ssse3", "x86.ssse3.pshuf.b.128", 8, 16, 16),
    Shuffle("neon", "aarch64.neon.tbl4.v16i8", 8, 16, 64, 4),
    Shuffle("neon", "aarch64.neon.tbl1.v16i8", 8, 16, 16),
)


def shuffle_for(cpu: Processor, bits: int, entries: int) -> Shuffle | None:
    """The best instruction for a table of so many entries, of so many bits each."""
    if entries not in _TABLE_SIZES or cpu.core:
        return None
    usable = (s for s in _SHUFFLES if s.feature in cpu.features and s.bits == bits)
    return next((each for each in usable if each.entries <= entries), None)


def look_up(builder: Value, shuffle: Shuffle, table: Value, indices: Value) -> Value:
    """Each part of the vector `table` is shuffled, and an index's upper bits then pick a part."""
    math, size = Arithmetic(builder), shuffle.entries // shuffle.registers

    def register(first: int) -> Value:
        return math.shuffle(table, [first + lane % size for lane in range(shuffle.lanes)])

    def picked(index: Value, first: int, count: int) -> Value:
        if count > shuffle.entries:
            half = count // 2
            bit = builder.and_(index, constant(index.type, half))
            is_upper = builder.icmp_unsigned("!=", bit, constant(index.type, 0))
            return builder.select(
                is_upper, picked(index, first + half, half), picked(index, first, half)
            )
        if count < table.type.count:
            index = builder.and_(index, constant(index.type, count - 1))
        operands = [register(at) for at in range(first, first + count, size)]
        operands.insert(1 if shuffle.name.startswith("x86") else len(operands), index)
        return math.call(f"llvm.{shuffle.name}", index.type, *operands)

    wanted = ll.VectorType(table.type.element, indices.type.count)
    resize = builder.trunc if indices.type.element.width > shuffle.bits else builder.zext
    narrow = indices if indices.type == wanted else resize(indices, wanted)
    return math.in_pieces(shuffle.lanes, lambda index: picked(index, 0, table.type.count), narrow)
