"""What tests in several folders share."""

import os
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def unavailable(reason):
    """Skip for want of a tool or of data, except in CI, which has them all."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need(*programs):
    if not all(map(shutil.which, programs)):
        unavailable(f"needs {' and '.join(programs)}")


def shared(name):
    """A file or folder of the outside test data."""
    path = SHARED / name
    if not path.exists():
        unavailable(f"needs ../shared/{name}")
    return path


def manual(page, language):
    """The blocks of code in a page of the manual."""
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def conformance_names():
    """For `parametrize`; pass each to `conformance`."""
    return sorted(path.stem for path in SHARED.glob("conformance/*.npz")) or ["minimal__default"]


def conformance(name):
    return shared(f"conformance/{name}.npz")
