"""The keys of a space, and the values that each can take."""

import contextlib
import re
from collections.abc import Iterable

from isa import PRESETS, Error, Extension
from isa.internal import FIRST_EXTENSIONS, NUMERIC_KEYS, SWITCH_KEYS, unknown

Setting = int | bool | frozenset[Extension] | None

# Each spelling's attribute of a Config, and how many of its units make one of the attribute's.
_NUMBERS = {
    **{key.attribute: (key.attribute, 1) for key in NUMERIC_KEYS.values()},
    **{name.lower(): (key.attribute, key.unit) for name, key in NUMERIC_KEYS.items()},
    **{
        name.lower().removeprefix("log_"): (key.attribute, key.unit)
        for name, key in NUMERIC_KEYS.items()
    },
    "block_size": ("block", 1),
    "batch_size": ("batch", 1),
    "bus_bits": ("bus_bytes", 8),
    **dict.fromkeys(["latency", "dram_latency", "memory_latency"], ("read_latency", 1)),
}
ATTRIBUTES = (
    *(key.attribute for key in NUMERIC_KEYS.values() if key.low < key.high),
    *SWITCH_KEYS.values(),
)
# The attributes that size an extension, and have no effect without it.
SIZES_OF = {key.attribute: key.extension for key in NUMERIC_KEYS.values() if key.extension}
SAMPLES = "samples"  # in one pass: the one key that is the models' and not the config's
KEYS = (SAMPLES, *_NUMBERS, *SWITCH_KEYS.values(), "extensions", *map(str, Extension))

# Saved spaces say "all" for the first generation's extensions, so it keeps that meaning.
_SETS = {
    "all": FIRST_EXTENSIONS,
    "gen2": PRESETS["gen2"].extensions,
    "none": frozenset[Extension](),
}
_SIZE = re.compile(r"([0-9]{1,18})\s*(?:([km])i?)?b?")
_MOST_LOG = 40
_MOST_SAMPLES = 1 << 16
_AUTOMATIC = "auto"  # for `max_burst`, which a config may leave open


def axis(key: str, given: object) -> tuple[str, tuple[Setting, ...]]:
    """What one of `KEYS` sets, and its distinct values. A value by itself is a list of one."""
    values = given if isinstance(given, list) else [given]
    settings: Iterable[Setting]
    if key == "extensions":
        is_one_set = all(isinstance(v, str) and v.lower() not in _SETS for v in values)
        name, settings = key, map(_extensions, [values] if is_one_set else values)
    elif not values:
        raise Error("it has no values")
    elif key == SAMPLES:
        name, settings = key, map(_samples, values)
    elif key in _NUMBERS:
        name, settings = _NUMBERS[key][0], (_number(key, value) for value in values)
    else:
        name, settings = key, map(_switch, values)
    return name, tuple(dict.fromkeys(settings))


def shown(name: str, setting: Setting) -> str:
    if setting is None:
        return _AUTOMATIC
    if isinstance(setting, frozenset):
        named = (word for word, extensions in _SETS.items() if extensions == setting)
        return next(named, "+".join(each for each in Extension if each in setting))
    if isinstance(setting, bool):
        return "yes" if setting else "no"
    is_large = name.endswith("_bytes") and setting >= 1024 and setting % 1024 == 0
    return f"{setting // 1024} KiB" if is_large else str(setting)


def _number(key: str, value: object) -> int | None:
    attribute, unit = _NUMBERS[key]
    if attribute == "max_burst" and str(value).lower() == _AUTOMATIC:
        return None
    if isinstance(value, str) and (size := _SIZE.fullmatch(value.strip().lower())):
        value = int(size[1]) << {None: 0, "k": 10, "m": 20}[size[2]]
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is not int or value < 0:
        example = ', or a size such as "32 KiB"' * (key == attribute and "_bytes" in key)
        raise Error(f"{value!r} is not a whole number{example}")
    if key.startswith("log_"):
        if value > _MOST_LOG:
            raise Error(f"{value} is no logarithm; for the number itself, write {key[4:]}")
        value = 1 << value
    if unit > 1 and (value < 32 or value % unit):
        raise Error(f"it counts bits, from 32, and gives {value}; for bytes, write {attribute}")
    return value // unit


def _samples(value: object) -> int:
    if type(value) is not int or not 1 <= value <= _MOST_SAMPLES:
        raise Error(f"{value!r} is not a whole number from 1 to {_MOST_SAMPLES:,}")
    return value


def _switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise Error(f"{value!r} is neither true nor false")
    return value


def _extensions(value: object) -> frozenset[Extension]:
    if isinstance(value, bool):
        return _SETS["all" if value else "none"]
    if isinstance(value, list):
        return frozenset[Extension]().union(*map(_extensions, value))
    names = re.findall(r"[^+,\s]+", str(value).lower().replace("-", "_"))
    return frozenset[Extension]().union(*map(_named_extensions, names))


def _named_extensions(name: str) -> frozenset[Extension]:
    with contextlib.suppress(ValueError):
        return _SETS[name] if name in _SETS else frozenset([Extension(name)])
    raise unknown("extension", name, [*Extension, *_SETS])
