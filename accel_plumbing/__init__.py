"""Files, the cache, locks and outside programs: what every package here needs, and none is about.

It is internal, so its names may change in any release.
"""

from accel_plumbing._arrays import StoredArray, open_arrays, read_arrays, write_arrays
from accel_plumbing._cache import cached, cached_build, keep, recall, writable_cache
from accel_plumbing._errors import Error
from accel_plumbing._files import (
    MAX_FILE_BYTES,
    MAX_SETTINGS_BYTES,
    FilePath,
    check_file_size,
    check_size,
    read_text,
    write_atomically,
)
from accel_plumbing._locks import lock_until_closed, machine_lock
from accel_plumbing._projects import Files, check_replaceable, write_files, write_project
from accel_plumbing._templates import packaged, render
from accel_plumbing._tools import call, last_lines

__all__ = [
    "MAX_FILE_BYTES",
    "MAX_SETTINGS_BYTES",
    "Error",
    "FilePath",
    "Files",
    "StoredArray",
    "cached",
    "cached_build",
    "call",
    "check_file_size",
    "check_replaceable",
    "check_size",
    "keep",
    "last_lines",
    "lock_until_closed",
    "machine_lock",
    "open_arrays",
    "packaged",
    "read_arrays",
    "read_text",
    "recall",
    "render",
    "writable_cache",
    "write_arrays",
    "write_atomically",
    "write_files",
    "write_project",
]
