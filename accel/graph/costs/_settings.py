"""Reading the files of numbers that estimates rest on."""

import contextlib
import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from accel_plumbing import MAX_SETTINGS_BYTES, FilePath, packaged, read_text
from isa import Error

_FREQUENCY = re.compile(r"([0-9]*\.?[0-9]+(?:e[0-9]{1,2})?) *(?:([kmg]?)hz)?")
_PREFIXES = {"k": 1e3, "m": 1e6, "g": 1e9}
_SLOWEST, _FASTEST = 1e3, 1e11
_LARGEST = 1e15


def shipped(folder: str) -> dict[str, dict[str, Any]]:
    """Each of our own files in a folder, by its name."""
    files = packaged(__package__, folder)
    return {name.removesuffix(".toml"): tomllib.loads(text) for name, text in files.items()}


@contextlib.contextmanager
def reading(path: FilePath) -> Iterator[dict[str, Any]]:
    """The keys of a TOML or JSON file. An error in making use of them names the file."""
    text = read_text(path, MAX_SETTINGS_BYTES)
    is_json = Path(path).suffix.lower() == ".json" or text.lstrip().startswith("{")
    try:
        document = json.loads(text) if is_json else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise Error(f"{path} is not valid {'JSON' if is_json else 'TOML'}: {error}") from None
    try:
        if not isinstance(document, dict):
            raise Error("it must give numbers by name")
        yield document
    except Error as error:
        raise Error(f"{path}: {error}") from None


def amount(name: str, value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value < _LARGEST:
        raise Error(f"{name} is {value!r:.80}; give a number from 0 to {_LARGEST:g}")
    return float(value)


def hertz(clock: object) -> float:
    """From text such as 100MHz, or from a number of hertz."""
    if match := _FREQUENCY.fullmatch(str(clock).strip().lower()):
        frequency = float(match[1]) * _PREFIXES.get(match[2], 1)
        if _SLOWEST <= frequency <= _FASTEST:
            return frequency
    raise Error(f"the clock is {clock!r:.80}; give one from 1kHz to 100GHz, such as 100MHz")
