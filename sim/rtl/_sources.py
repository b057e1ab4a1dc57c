"""The files of a project, as text by relative path, and the memory image that it runs."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

import accel_plumbing
from accel_plumbing import FilePath, read_text
from isa import Config, Program
from sim._contract import PAGE_BYTES
from sim.rtl import _first_release as first_release
from sim.rtl import _registers as registers
from sim.rtl._counters import counters
from sim.rtl._header import header
from sim.rtl._interface import read_interface
from sim.rtl._naming import without_name
from sim.rtl._tools import RtlError, require_buildable
from sim.rtl._watched import watched

PACKAGE = Path(__file__).parent

Files = dict[str, str]


def packaged(folder: str) -> Files:
    return {
        f"{folder}/{path.name}": read_text(path) for path in sorted(PACKAGE.glob(folder + "/*"))
    }


def core_files(rtl_dir: FilePath | None) -> Files:
    """The hand-written Verilog: ours, or a user's copy, without the name that it may have."""
    top = _top_of(rtl_dir)
    paths = sorted(top.parent.glob("*.v"))
    files = without_name({f"core/{path.name}": read_text(path) for path in paths}, name_of(rtl_dir))
    return {path: text for path, text in files.items() if path != "core/accel_top.v"}


def name_of(rtl_dir: FilePath | None) -> str:
    """The name under which a core was exported, or nothing."""
    return _top_of(rtl_dir).name.removesuffix("accel_core.v").removesuffix("_")


def _top_of(rtl_dir: FilePath | None) -> Path:
    """A user's copy may lie in an exported project, or in a folder by itself."""
    folder = PACKAGE if rtl_dir is None else Path(rtl_dir)
    for place in (folder / "core", folder):
        for top in (place / "accel_core.v", *sorted(place.glob("*_accel_core.v"))):
            if top.is_file():
                return top
    raise RtlError(f"{rtl_dir} has no accel_core.v; `accel rtl -o DIR` writes a copy to edit")


def header_for(config: Config, core: Files) -> str:
    return header(config, for_first_release=first_release.is_its_core(core["core/accel_core.v"]))


def render(template: str, **values: object) -> str:
    return accel_plumbing.render(("sim.rtl",), template, **values)


def design(config: Config, core: Files) -> Files:
    """The core, the header and the wrapper, the bench around them, and the driver."""
    require_buildable(config)
    macros = header_for(config, core)
    interface = read_interface(core["core/accel_core.v"], macros, config)
    buffers = watched(config, of_first_release=first_release.is_its_core(core["core/accel_core.v"]))
    files = {
        **core,
        "core/accel_config.vh": macros,
        "core/accel_top.v": render("accel_top.v", **interface._asdict()),
        **packaged("bench"),
        "bench/accel_system.v": render(
            "accel_system.v", ports=interface.ports, buffers=buffers, counters=counters(config)
        ),
        **packaged("driver"),
        "driver/accel_registers.h": render("accel_registers.h", constants=registers.constants()),
    }
    listed = [name for name in files if name.startswith("core/") and name.endswith(".v")]
    return files | {"files.f": "\n".join(["+incdir+core", *listed, ""])}


def verilog_in(files: Files, folder: str) -> list[str]:
    return [name for name in files if name.startswith(f"{folder}/") and name.endswith(".v")]


class Layout(NamedTuple):
    """A program in the bench's memory: its instructions at 0, then its DRAM from a new page."""

    insn_count: int
    dram_base: int
    dram_size: int
    words: int

    @staticmethod
    def of(program: Program) -> "Layout":
        base = (program.insns.size // PAGE_BYTES + 1) * PAGE_BYTES
        words = -(-(base + len(program.dram)) // program.config.bus_bytes)
        return Layout(len(program.insns), base, len(program.dram), words)


def memory_image(program: Program, dram: np.ndarray) -> np.ndarray:
    """The bench's memory, one bus word a row."""
    layout = Layout.of(program)
    image = np.zeros(layout.words * program.config.bus_bytes, np.uint8)
    image[: program.insns.size] = program.insns.reshape(-1)
    image[layout.dram_base :][: len(dram)] = dram
    return image.reshape(layout.words, -1)


def to_hex(image: np.ndarray) -> str:
    """For `$readmemh`."""
    return image[:, ::-1].tobytes().hex("\n", image.shape[1]) + "\n"
