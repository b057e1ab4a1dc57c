"""Reading a model's samples, and their labels, from arrays or pictures."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from accel.graph import first_nan
from accel.samples._pictures import Pictures, Preparation, image_paths, is_image
from accel.strategy import TensorType
from accel_plumbing import StoredArray, open_arrays
from isa import Error

_SCANNED_VALUES = 1 << 16


@dataclass(frozen=True)
class Samples:
    """Where the values of each of a model's inputs lie. `pictures` lists any that hold them."""

    path: Path
    sources: Sequence[StoredArray | Pictures]
    labels: np.ndarray | None = None
    pictures: Sequence[Path] = ()

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [source.shape for source in self.sources]

    @functools.cached_property
    def arrays(self) -> list[np.ndarray]:
        """All of them in memory."""
        return [source.whole() for source in self.sources]


def read_samples(
    paths: Sequence[Path],
    names: Sequence[str],
    types: Callable[[], Mapping[str, TensorType]],
    how: Preparation,
) -> Samples:
    """Open one file of arrays, or any number of pictures, for the inputs with these `names`.

    `types` is only called for pictures: with arrays, the inputs' shapes may depend on them.
    """
    if all(path.is_dir() or is_image(path) for path in paths):
        if len(names) != 1:
            raise Error(
                f"the model has the inputs {', '.join(names)}; give an .npz file with those keys"
            )
        pictures = image_paths(paths)
        return Samples(paths[0], [Pictures(pictures, types()[names[0]], how)], None, pictures)
    if len(paths) > 1 or how != Preparation():
        raise Error(
            "several inputs, --resize, --scale, --mean and --std are for pictures; "
            "arrays are taken as they are"
        )
    found = open_arrays(paths[0], {*names, "input", "label"})
    arrays = found if isinstance(found, dict) else {"input": found}
    if len(names) == 1 and "input" in arrays:
        arrays.setdefault(names[0], arrays["input"])
    if missing := [repr(name) for name in names if name not in arrays]:
        alternative = " (or 'input')" * (len(names) == 1 and names[0] != "input")
        raise Error(
            f"{paths[0]} must be an .npz file with the key {' and '.join(missing)}{alternative}"
        )
    for name in names:
        if place := _first_nan(arrays[name]):
            raise Error(f"{paths[0]}: the input {name!r} has NaN at {place}")
    labels = arrays["label"].whole() if "label" in arrays and "label" not in names else None
    return Samples(paths[0], [arrays[name] for name in names], labels)


def _first_nan(array: StoredArray) -> tuple[int, ...] | None:
    if array.dtype.kind != "f" or not math.prod(array.shape):
        return None
    if not array.shape:
        return first_nan(array.whole())
    rows = max(_SCANNED_VALUES // math.prod(array.shape[1:]), 1)
    for number, part in enumerate(array.parts(rows)):
        if place := first_nan(part):
            return number * rows + place[0], *place[1:]
    return None
