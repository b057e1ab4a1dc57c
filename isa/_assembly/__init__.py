"""The assembly language, in both directions. docs/assembly.md describes it."""

from isa._assembly._assembler import assemble
from isa._assembly._disassembler import disassemble, instruction_texts

__all__ = ["assemble", "disassemble", "instruction_texts"]
