"""A space of configs, and its TOML form."""

import contextlib
import dataclasses
import difflib
import itertools
import math
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from accel.explore._axes import ATTRIBUTES, KEYS, SAMPLES, Setting, axis
from accel.explore._parts import LABELS, Part
from accel_plumbing import MAX_SETTINGS_BYTES, FilePath, read_text
from isa import PRESETS, Config, ConfigError, Error, Extension
from isa.internal import BUILDS_ON, unknown

MAX_POINTS = 10_000

_BASE_KEYS = ("base", "preset", "config")
_PART_KEYS = ("part", "fpga", "limits")
_LIMIT_KEYS = {
    **{kind: kind for kind in LABELS},
    **{kind.removesuffix("s"): kind for kind in LABELS},
    **dict.fromkeys(["ff", "ffs"], "flip_flops"),
    **dict.fromkeys(["bram", "brams"], "block_rams"),
}


@dataclass(frozen=True)
class Space:
    """Every combination of the values of `axes`. What they leave open is as in `base`."""

    axes: Mapping[str, tuple[Setting, ...]]
    base: str | Path | None = None
    part: Part | None = None

    def __post_init__(self) -> None:
        if (count := math.prod(map(len, self.axes.values()))) > MAX_POINTS:
            raise Error(
                f"it has {count:,} points, and the limit is {MAX_POINTS:,}; give fewer values"
            )

    @staticmethod
    def load(path: FilePath) -> "Space":
        text = read_text(path, MAX_SETTINGS_BYTES)
        try:
            return _from_document(tomllib.loads(text), Path(path).parent)
        except Error as error:
            raise Error(f"{path}: {error}") from None
        except (ValueError, RecursionError) as error:
            raise Error(f"{path} is not valid TOML: {error}") from None

    def __len__(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def __iter__(self) -> Iterator[dict[str, Setting]]:
        for values in itertools.product(*self.axes.values()):
            yield dict(zip(self.axes, values, strict=True))

    @property
    def samples(self) -> tuple[int, ...]:
        """The batch sizes. With none, each model keeps its own."""
        return cast(tuple[int, ...], self.axes.get(SAMPLES, ()))

    def with_samples(self, counts: list[object]) -> "Space":
        with _blaming("--batch"):
            return dataclasses.replace(self, axes={**self.axes, SAMPLES: axis(SAMPLES, counts)[1]})

    @property
    def varied(self) -> list[str]:
        return [name for name, values in self.axes.items() if len(values) > 1]


def configured(base: Config, settings: Mapping[str, Setting]) -> Config:
    """The config of one point.

    What `settings` leave open is as in `base`, but gives way where the point would be illegal.
    """
    given: dict[str, Any] = {k: v for k, v in settings.items() if k in vars(base)}
    given["extensions"] = _extensions(vars(base) | given, settings)
    values = vars(base) | given
    try:
        return Config(**values)
    except ConfigError:
        return Config(**values | _as_deep_as(base, values) | given)


def _extensions(values: Mapping[str, Any], settings: Mapping[str, Setting]) -> frozenset[Extension]:
    """The switch of one extension overrules `extensions`, and brings what that one builds on."""
    chosen = {each for each in Extension if settings.get(each, each in values["extensions"])}
    for extension in filter(settings.get, Extension):
        while extension in BUILDS_ON and (extension := BUILDS_ON[extension]) not in settings:
            chosen.add(extension)
    inp, wgt, batch = values["inp_width"], values["wgt_width"], values["batch"]
    suits_array = {
        Extension.BITSERIAL: inp == wgt,
        Extension.NESTS: (inp, wgt, batch) == (8, 8, 1),
        Extension.PACKED_WEIGHTS: wgt == 8,
    }
    for extension in Extension:  # Each comes after the one that it builds on.
        has_footing = extension not in BUILDS_ON or BUILDS_ON[extension] in chosen
        is_open = not settings.keys() & {"extensions", extension}
        if is_open and not (has_footing and suits_array.get(extension, True)):
            chosen.discard(extension)
    return frozenset(chosen)


def _as_deep_as(base: Config, values: Mapping[str, Any]) -> dict[str, Any]:
    """Smaller elements make a buffer deeper, perhaps beyond the reach of an instruction."""
    sides = {
        "inp_bytes": ("batch", "block", "inp_width"),
        "wgt_bytes": ("block", "block", "wgt_width"),
        "acc_bytes": ("batch", "block"),
        "act_bytes": ("block",),
    }
    own = vars(base)
    return {
        key: int(own[key] * min(math.prod(values[side] / own[side] for side in of), 1))
        for key, of in sides.items()
    }


def _from_document(document: dict[str, Any], folder: Path) -> Space:
    found: dict[str, Any] = {}
    for written, value in _entries(document):
        key = _normal(written)
        if key not in (known := (*KEYS, *_BASE_KEYS, *_PART_KEYS)):
            raise _unknown_key(written, known)
        with _blaming(written):
            name, meaning = (
                ("base", _base(value, folder))
                if key in _BASE_KEYS
                else ("part", _part(value))
                if key in _PART_KEYS
                else axis(key, value)
            )
            if name in found:
                raise Error(f"{name} is given twice")
            found[name] = meaning
    base, part = found.pop("base", None), found.pop("part", None)
    if not found:
        raise Error("it has no key of a config; write lines such as block = [8, 16, 32]")
    return Space(found, base, part)


def _unknown_key(written: str, known: Iterable[str]) -> Error:
    """A far-fetched guess would mislead, so all of the keys are listed."""
    close = difflib.get_close_matches(_normal(written)[:80], known, n=1, cutoff=0.75)
    guesses = (f" did you mean {key.upper() if key.startswith('log_') else key}?" for key in close)
    return Error(
        f"unknown key {written[:80]!r};{next(guesses, '')}\nthe keys are base, part, "
        f"{', '.join(ATTRIBUTES)}, samples, extensions, and each extension by its name. "
        "Each takes a list of values, as in block = [8, 16, 32]"
    )


def _entries(table: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Tables only group keys, whatever their names. The part's is the exception."""
    for key, value in table.items():
        if isinstance(value, dict) and _normal(key) not in _PART_KEYS:
            yield from _entries(value)
        else:
            yield key, value


def _normal(key: str) -> str:
    return key.strip().lower().replace("-", "_").replace(" ", "_")


@contextlib.contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Error(f"{key}: {error}") from None


def _base(value: object, folder: Path) -> str | Path:
    if not isinstance(value, str):
        raise Error(f"give one preset ({', '.join(PRESETS)}) or JSON file, in quotes")
    return value if value.lower() in PRESETS else folder / value


def _part(value: object) -> Part:
    if isinstance(value, str):
        return Part.named(value)
    if not isinstance(value, dict) or not value:
        raise Error(f"give one name in quotes, or a table of {', '.join(LABELS)}")
    name, limits = "", {}
    for written, limit in value.items():
        key = _normal(written)
        if key in ("name", "part"):
            name = str(limit)
        elif key not in _LIMIT_KEYS:
            raise unknown("key", written, ["name", *LABELS])
        elif type(limit) not in (int, float) or not 0 <= limit < 1e12:
            raise Error(f"{written} is {limit!r}; it must be a count")
        else:
            limits[_LIMIT_KEYS[key]] = limit
    if not limits:
        return Part.named(name)
    with contextlib.suppress(Error):
        limits = {**Part.named(name).limits, **limits}
    return Part(name or "the part", limits)
