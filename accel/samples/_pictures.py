"""Pictures as a model's input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from accel.samples._decoding import decode
from accel.strategy import TensorType
from isa import Error

_MODES = {1: "L", 3: "RGB"}


@dataclass(frozen=True)
class Preparation:
    """How pixels become a model's input: each value is `(pixel × scale - mean) / std`.

    A field that is None gets the default for the input's type.
    """

    resize: int | None = None
    scale: float | None = None
    mean: str | None = None
    std: str | None = None


@dataclass(frozen=True)
class Pictures:
    """The samples for an input of the type `tensor`. Each is decoded when it is asked for."""

    paths: Sequence[Path]
    tensor: TensorType
    how: Preparation

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.paths), *self.tensor.shape[1:]

    def whole(self) -> np.ndarray:
        return read_images(self.paths, self.tensor, self.how)

    def parts(self, rows: int) -> Iterator[np.ndarray]:
        for start in range(0, len(self.paths), rows):
            yield read_images(self.paths[start : start + rows], self.tensor, self.how)


def is_image(path: Path) -> bool:
    return Image.registered_extensions().get(path.suffix.lower()) in Image.OPEN


def image_paths(paths: Sequence[Path]) -> list[Path]:
    """The paths, with each folder replaced by the pictures in it, in order of name."""
    found = []
    for path in paths:
        inside = (
            sorted(p for p in path.iterdir() if is_image(p) and not p.name.startswith("."))
            if path.is_dir()
            else [path]
        )
        if not inside:
            raise Error(f"the folder {path} holds no pictures")
        found += inside
    return found


def read_images(paths: Sequence[Path], tensor: TensorType, how: Preparation) -> np.ndarray:
    """Each picture is scaled to cover the input, or to `how.resize`, and its centre is cut out."""
    _, *sizes = tensor.shape
    if len(sizes) != 3 or not _MODES.keys() & {sizes[0], sizes[2]}:
        raise Error(f"the model takes the shape {tensor.shape}, which is no grey or RGB picture")
    channels_first = sizes[0] in _MODES
    channels, height, width = sizes if channels_first else (sizes[2], *sizes[:2])
    pixels = np.stack([_read(path, _MODES[channels], width, height, how.resize) for path in paths])
    scale = (1 / 255 if tensor.is_float else 1) if how.scale is None else how.scale
    if not np.isfinite(scale):
        raise Error(f"--scale is {scale}; give a finite number")
    mean = _per_channel("--mean", how.mean or ("128" if tensor.dtype == "int8" else "0"), channels)
    std = _per_channel("--std", how.std or "1", channels)
    if not std.all():
        raise Error("--std cannot be 0")
    values = (pixels.reshape(-1, height, width, channels) * scale - mean) / std
    if not tensor.is_float:
        values = np.rint(values).clip(tensor.values.min, tensor.values.max)
    return (values.transpose(0, 3, 1, 2) if channels_first else values).astype(tensor.container)


def _read(path: Path, mode: str, width: int, height: int, shorter_side: int | None) -> np.ndarray:
    """One picture's pixels, scaled and cut to this size."""
    picture = decode(path)
    zoom = (
        shorter_side / min(picture.size)
        if shorter_side
        else max(width / picture.width, height / picture.height)
    )
    size = round(picture.width * zoom), round(picture.height * zoom)
    if size[0] < width or size[1] < height:
        raise Error(
            f"--resize {shorter_side} makes {path} smaller than the model's {width}×{height}"
        )
    left, top = (size[0] - width) // 2, (size[1] - height) // 2
    x, y = picture.width / size[0], picture.height / size[1]
    box = (
        left * x,
        top * y,
        min((left + width) * x, picture.width),
        min((top + height) * y, picture.height),
    )
    return np.asarray(picture.convert(mode).resize((width, height), Image.Resampling.BILINEAR, box))


def _per_channel(option: str, text: str, channels: int) -> np.ndarray:
    try:
        return np.broadcast_to(np.asarray_chkfinite(text.split(","), float), channels)
    except ValueError:
        raise Error(
            f"{option} is {text!r}; give one number, or {channels} with commas between"
        ) from None
