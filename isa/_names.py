"""Looking up names that people typed."""

import difflib
from collections.abc import Iterable
from enum import IntEnum
from typing import TypeVar

from isa._errors import ProgramError

_Code = TypeVar("_Code", bound=IntEnum)
_MOST_LISTED = 8


def unknown(what: str, name: str, known: Iterable[str], most: int = _MOST_LISTED) -> ProgramError:
    """The error for a name that is not among `known`, with the nearest or else `most` choices."""
    by_lower_case = {choice.lower(): choice for choice in known}
    choices = list(by_lower_case.values())
    if close := difflib.get_close_matches(name[:80].lower(), by_lower_case, n=1):
        hint = f"did you mean {by_lower_case[close[0]]}?"
    else:
        more = ", …" * (len(choices) > most)
        hint = f"there are {', '.join(choices[:most]) or 'none'}{more}"
    return ProgramError(f"unknown {what} {name[:80]!r}; {hint}")


def code_of(codes: type[_Code], name: _Code | str, what: str) -> _Code:
    """A member of `codes`, given as itself or by its name in any letter case."""
    if not isinstance(name, str):
        return codes(name)
    if name.upper() not in codes.__members__:
        raise unknown(what, name, map(str.lower, codes.__members__))
    return codes[name.upper()]


def name_of(codes: type[IntEnum], value: int) -> str:
    """The lower-case name of a code, or its number where it has none."""
    return next((code.name.lower() for code in codes if code == value), str(value))
