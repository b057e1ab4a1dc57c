"""Fail if code uses a name with a leading underscore from outside the package that has it.

A module `a.b._c`, or a name `_d` that is defined anywhere in the folder `a/b`, is private to that
folder and to the folders within it. Other packages go through `a.b`, or `a.b.internal`.
"""

import ast
import functools
import sys
from collections.abc import Iterator
from pathlib import Path

# Those of named tuples, and the only place where Numba takes another cache.
_OF_LIBRARIES = {"_asdict", "_fields", "_make", "_replace", "_cache"}


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.startswith("__")


@functools.cache
def _tree(path: Path) -> ast.Module:
    return ast.parse(path.read_text(encoding="utf-8"))


@functools.cache
def _defined_in(folder: Path) -> set[str]:
    """Every name that the files of one folder define or assign, at any depth."""
    names = set()
    for node in (node for path in folder.glob("*.py") for node in ast.walk(_tree(path))):
        match node:
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Name(id=name, ctx=ast.Store())
                | ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store())
            ):
                names.add(name)
    return names


def _imports_privately(parts: list[str], package: tuple[str, ...]) -> bool:
    """Whether the import of a dotted name passes an underscore that `package` may not pass."""
    for position, part in enumerate(parts):
        owner = Path(*parts[:position])
        owner = owner if owner.is_dir() else owner.parent  # a name within a module
        if _is_private(part) and package[: len(owner.parts)] != owner.parts:
            return True
    return False


def trespasses(path: Path) -> Iterator[tuple[int, str]]:
    """The line and the name of each use, in one file, of what is private to another package."""
    folders = [folder for folder in path.parents if folder.parts]
    own = _OF_LIBRARIES.union(*map(_defined_in, folders))
    for node in ast.walk(_tree(path)):
        match node:
            case ast.Import() | ast.ImportFrom():
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in (prefix + alias.name for alias in node.names):
                    if _imports_privately(name.split("."), path.parent.parts):
                        yield node.lineno, name
            case ast.Attribute(value=ast.Name(id="self" | "cls")):
                pass  # A subclass may use what it inherits.
            case ast.Attribute(attr=name) if _is_private(name) and name not in own:
                yield node.lineno, ast.unparse(node)


if __name__ == "__main__":
    found = [
        f"{path}:{line}: {name} is private to another package"
        for package in sys.argv[1:]
        for path in sorted(Path(package).rglob("*.py"))
        for line, name in trespasses(path)
    ]
    sys.exit("\n".join(found) or None)
