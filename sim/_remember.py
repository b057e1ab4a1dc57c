"""Facts about a Program that are worked out once, and dropped with it."""

import functools
import weakref
from collections.abc import Callable
from typing import TypeVar

from isa import Program

Fact = TypeVar("Fact")


def remembered(find: Callable[[Program], Fact]) -> Callable[[Program], Fact]:
    """The fact must not refer to its Program, or both would be kept for ever."""
    known: weakref.WeakKeyDictionary[Program, Fact] = weakref.WeakKeyDictionary()

    @functools.wraps(find)
    def recall(program: Program) -> Fact:
        if program not in known:
            known[program] = find(program)
        return known[program]

    return recall
