"""The functions of templates/, for each operation that WGSL lacks or defines otherwise."""

import functools
import re
from collections.abc import Sequence

from accel_plumbing import render


@functools.cache
def functions() -> dict[str, str]:
    """The definition of each, by name."""
    text = "".join(render((__package__,), f"{part}.wgsl") for part in ("integers", "floats"))
    found = re.finditer(r"^fn (\w+)(?:.*\}$|(?s:.*?)^\})", text, re.MULTILINE)
    return {match[1]: match[0] for match in found}


def needed_by(texts: Sequence[str]) -> list[str]:
    """The definitions of what `texts` call, directly or not."""
    library, called, pending = functions(), set[str](), list(texts)
    while pending:
        new = (library.keys() & re.findall(r"(\w+)\(", pending.pop())) - called
        called |= new
        pending += (library[name] for name in new)
    return [text for name, text in library.items() if name in called]
