"""Writing the core as a project that needs no Python."""

import hashlib
import json
from pathlib import Path

from accel_plumbing import FilePath, read_text, write_project
from isa import Program
from sim._run import run
from sim._timing import timing
from sim.rtl import _first_release as first_release
from sim.rtl import _registers as registers
from sim.rtl._integration import integration_files
from sim.rtl._naming import with_name
from sim.rtl._run import cycle_limit
from sim.rtl._sources import (
    Files,
    Layout,
    core_files,
    design,
    memory_image,
    name_of,
    render,
    to_hex,
)
from sim.rtl._tools import RtlError

_STOCK = (
    ".stock"  # the fingerprints of the sources as we ship them, which a later release may replace
)


def export(
    program: Program, folder: FilePath, *, rtl_dir: FilePath | None = None, name: str | None = None
) -> None:
    """Write the core for the program's config, with a testbench that runs the program.

    `name` goes in front of every module and macro, so that several cores can share one design.
    Without it, a core from `rtl_dir` keeps the name that it has.
    """
    target, core = Path(folder), core_files(rtl_dir)
    name = name_of(rtl_dir) if name is None else name
    if name and first_release.is_its_core(core["core/accel_core.v"]):
        raise RtlError(f"{rtl_dir} was exported by the first release, whose core cannot be named")
    _protect_edits(target, core)
    stock = "".join(f"{fingerprint(text)}\n" for text in core_files(None).values())
    files = design(program.config, core)
    files |= integration_files(program.config, files) | _example(program) | {_STOCK: stock}
    write_project(with_name(files, name), target)


def fingerprint(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()[:12]


def _protect_edits(target: Path, core: Files) -> None:
    """Edits that came through `rtl_dir` look generated, so the manifest would not protect them."""
    if not any(target.glob("core/*accel_core.v")):
        return
    unedited = first_release.FINGERPRINTS.split()
    if (target / _STOCK).is_file():
        unedited += read_text(target / _STOCK).split()
    for path, text in core_files(target).items():
        is_ours = path.startswith("core/accel_")
        if is_ours and text != core.get(path) and fingerprint(text) not in unedited:
            raise RtlError(
                f"{target / path} has been edited, and would be lost. "
                f"Write to another folder, or keep the edits with --rtl-dir {target}"
            )


def _example(program: Program) -> Files:
    layout, times = Layout.of(program), timing(program)
    expected = run(program).dram if program.expected is None else program.expected
    tensors = {
        name: {"address": layout.dram_base + t.address, "shape": t.shape, "dtype": t.dtype}
        for name, t in program.tensors.items()
    }
    facts = layout._asdict() | {
        "config_id": registers.config_id(program.config),
        "isa_id": registers.isa_id(program.config),
    }
    return {
        "config.json": program.config.to_json(),
        "Makefile": render("Makefile"),
        "README.md": render("README.md", registers=registers.REGISTERS, errors=registers.ERRORS),
        "test/accel_tb.v": render(
            "accel_tb.v", **facts, cycles=times.cycles, limit=cycle_limit(times)
        ),
        "test/memory.hex": to_hex(memory_image(program, program.dram)),
        "test/expected.hex": to_hex(memory_image(program, expected)),
        "test/program.json": json.dumps({"insn_address": 0, **facts, "tensors": tensors}, indent=2),
    }
