"""An exported model as firmware for the SoC's processor."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from accel.graph import Model, export
from accel.soc._hardware import TOOLS
from accel_plumbing import call, packaged, read_text, render, write_files
from sim.rtl import RtlError
from sim.rtl.internal import require

_FRAME_BYTES, _STACK_BYTES = 12 << 10, 16 << 10
_OPTIONS = [
    *("-march=rv32im", "-misa-spec=2.2", "-mabi=ilp32", "-std=gnu99", "-O2", "-ffp-contract=off"),
    *("--specs=picolibc.specs", "--picolibc-buildtype=release", "-nostartfiles"),
    *("-ffunction-sections", "-fdata-sections", f"-Werror=stack-usage={_FRAME_BYTES}"),
    *("-I.", "-Imodel", "-Idriver", "-Iplatform", "-T", "firmware.ld", "-Wl,--gc-sections"),
    f"-Wl,--defsym=soc_stack_bytes={_STACK_BYTES},--no-warn-rwx-segments",
]
# In model.c: a kernel's call under the name of its layer, or the call that runs a Program.
_STEP = re.compile(r"/\* (.*) \*/\n +(accel_kernel\w*)\(|accel_program_run\(")


class Firmware(NamedTuple):
    """`steps` has the layer of each of the host's kernels in turn, and None for each Program."""

    image: bytes
    steps: list[str | None]

    @property
    def memory_bytes(self) -> int:
        """With the arena and the stack. start.S has it in its second word."""
        return int.from_bytes(self.image[4:8], "little")


def build_firmware(model: Model) -> Firmware:
    require("litex")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        export(model, folder)
        passage = read_text(folder / "model/model.c")
        calls = list(_STEP.finditer(passage))
        steps, kernels = [each[1] for each in calls], {each[2] for each in calls if each[2]}
        timing = render(("accel.soc",), "steps.h", steps=steps, kernels=sorted(kernels))
        timed = {"steps.h": timing, "model/model.c": f'#include "steps.h"\n{passage}'}
        write_files(packaged("accel.soc", "system") | timed, folder)

        sources = ["start.S", "firmware.c", "platform/bare_metal.c"]
        sources += sorted(map(str, [*folder.glob("model/*.c"), *folder.glob("driver/*.c")]))
        call([f"{TOOLS}gcc", *_OPTIONS, *sources, "-lm", "-o", "firmware.elf"], folder, RtlError)
        call([f"{TOOLS}objcopy", "-O", "binary", "firmware.elf", "firmware.bin"], folder, RtlError)
        return Firmware((folder / "firmware.bin").read_bytes(), steps)
