"""NumPy's files: `.npy`, and the zip archives of them that Programs and compiled models are.

`np.load` stops reading as soon as it has the values that a header promises, which is before the
archive's checksum, so it takes many damaged files. Here every byte is read and accounted for.
"""

import contextlib
import math
import os
import struct
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO, TypeVar

import numpy as np
from numpy.lib import format as npy

from accel_plumbing._errors import Error
from accel_plumbing._files import FilePath, check_file_size, check_size, write_atomically

_HEADER_BYTES = 4096  # more than an array takes in an archive, beside its values
_CHUNK_BYTES = 1 << 20

# The record that ends a zip archive: its mark, its count of members, and its comment's length.
_END = struct.Struct("<4s6xH8xH")
_END_MARK = b"PK\5\6"
_MANY_MEMBERS = 0xFFFF  # in place of the count, in an archive that has it elsewhere
_PLAIN = ".npy or .npz file of plain arrays"

_Found = TypeVar("_Found")


class _DamageError(Exception):
    """A fault that the libraries let pass. Its text is for the user."""


@dataclass(frozen=True)
class StoredArray:
    """An array that stays in its file until it is asked for. `member` is its name in an archive."""

    path: FilePath
    member: str | None
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype

    def whole(self) -> np.ndarray:
        check_size(self.path, math.prod(self.shape) * self.dtype.itemsize)
        with self._opened() as file:
            return _array(file)

    def parts(self, rows: int) -> Iterator[np.ndarray]:
        """So many `rows` of its first axis at a time. In Fortran's order, it is read whole."""
        count, *row = self.shape
        starts = range(0, count, rows)
        if self.is_fortran:
            array = self.whole()
            yield from (array[start : start + rows] for start in starts)
            return
        with self._opened() as file:
            _header(file)
            for start in starts:
                shape = (min(rows, count - start), *row)
                content = bytearray(file.read(math.prod(shape) * self.dtype.itemsize))
                yield np.frombuffer(content, self.dtype).reshape(shape)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with _reading(self.path, _PLAIN) as file:
            if self.member is None:
                yield file
            else:
                with zipfile.ZipFile(file) as archive, archive.open(self.member) as member:
                    yield member


def read_arrays(
    path: FilePath, keys: set[str] | None = None, kind: str = _PLAIN
) -> np.ndarray | dict[str, np.ndarray]:
    """The array of an `.npy` file, or the arrays of an `.npz` file (only `keys`, if given).

    The whole file is checked, including the members that are not wanted. Nothing is unpickled.
    """
    with _reading(path, kind) as file:
        check_file_size(path)
        if _is_array(file):
            return _array(file)
        with _archive(file) as archive:
            check_size(path, sum(entry.file_size for entry in archive.infolist()))
            return _members(archive, keys, lambda member, name: _array(member))


def open_arrays(path: FilePath, keys: set[str]) -> StoredArray | dict[str, StoredArray]:
    """As `read_arrays`, with the same checks, but no value is kept, so a file may have any size."""

    def checked(file: IO[bytes], member: str | None) -> StoredArray:
        shape, is_fortran, dtype = _header(file)
        left = math.prod(shape) * dtype.itemsize
        while left and (content := file.read(min(left, _CHUNK_BYTES))):
            left -= len(content)
        if left:
            raise EOFError
        _require_end(file)
        return StoredArray(path, member, shape, is_fortran, dtype)

    with _reading(path, _PLAIN) as file:
        if _is_array(file):
            return checked(file, None)
        with _archive(file) as archive:
            return _members(archive, keys, checked)


def write_arrays(path: FilePath, arrays: Mapping[str, np.ndarray]) -> None:
    """An `.npz` file, which `read_arrays` is sure to take."""
    check_size(path, sum(array.nbytes + _HEADER_BYTES for array in arrays.values()))
    # np.savez takes the names as keywords, and a model may call its output "file".
    with write_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


@contextlib.contextmanager
def _reading(path: FilePath, kind: str) -> Iterator[IO[bytes]]:
    try:
        with open(path, "rb") as file, _refusing_damage(path, kind):
            yield file
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from None


@contextlib.contextmanager
def _refusing_damage(path: FilePath, kind: str) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except _DamageError as error:
        raise Error(f"{path} is not a complete {kind}: {error}") from None
    except Exception:  # damage makes the decompressors and NumPy's parser raise a dozen kinds
        raise Error(f"{path} is not a complete {kind}") from None


def _is_array(file: IO[bytes]) -> bool:
    start = file.read(len(npy.MAGIC_PREFIX))
    file.seek(0)
    return start == npy.MAGIC_PREFIX


def _array(file: IO[bytes]) -> np.ndarray:
    array = npy.read_array(file, allow_pickle=False)
    _require_end(file)
    return array


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    readers = {1: npy.read_array_header_1_0} | dict.fromkeys((2, 3), npy.read_array_header_2_0)
    major, minor = npy.read_magic(file)
    shape, is_fortran, dtype = readers[major](file)
    if minor or dtype.hasobject or min(shape, default=0) < 0:
        raise ValueError("no plain array")
    return shape, is_fortran, dtype


def _require_end(file: IO[bytes]) -> None:
    if file.read(1):
        raise _DamageError("more bytes follow its array, so it is damaged, or holds several")


@contextlib.contextmanager
def _archive(file: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    with zipfile.ZipFile(file) as archive:
        _check_directory(file, archive)
        yield archive


def _members(
    archive: zipfile.ZipFile, keys: set[str] | None, read: Callable[[IO[bytes], str], _Found]
) -> dict[str, _Found]:
    arrays = {}
    for entry in archive.infolist():
        name = entry.filename.removesuffix(".npy")
        try:
            with archive.open(entry) as member:
                if (keys is None or name in keys) and _is_array(member):
                    arrays[name] = read(member, entry.filename)
                while member.read(_CHUNK_BYTES):  # zipfile compares the CRC at the end
                    pass
        except (zipfile.BadZipFile, _DamageError):
            raise _DamageError(f"its member {name!r} is damaged") from None
    return arrays


def _check_directory(file: IO[bytes], archive: zipfile.ZipFile) -> None:
    """zipfile takes bytes around an archive, and a directory that has lost members."""
    entries = archive.infolist()
    file.seek(-_END.size - len(archive.comment), os.SEEK_END)
    mark, count, comment_bytes = _END.unpack(file.read(_END.size))
    if (mark, comment_bytes) != (_END_MARK, len(archive.comment)):
        raise _DamageError("more bytes follow the end of its archive")
    if min((entry.header_offset for entry in entries), default=0):
        raise _DamageError("other bytes come before its archive")
    if count not in (len(entries), _MANY_MEMBERS):
        raise _DamageError("its list of members is damaged")
    if len(set(archive.namelist())) < len(entries):
        raise _DamageError("two of its members have the same name")
