"""Exported models as firmware, here or under QEMU, with the simulator in the place of the core."""

import re
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
from support import need

import isa
import sim
from sim.rtl._registers import constants, isa_id

HERE = Path(__file__).parent
STRICT = "-std=c99 -pedantic -Wall -Wextra -Werror"
SANITIZERS = "-fsanitize=address,undefined -fno-sanitize-recover=all"
C = constants()


class Host(NamedTuple):
    compiler: str
    options: str
    emulator: str = ""


NATIVE = Host("cc", f"-O1 {SANITIZERS}")
CORTEX_A9 = Host(
    "arm-linux-gnueabihf-gcc", "-O2 -mcpu=cortex-a9 -mfpu=neon -static", "qemu-arm -cpu cortex-a9"
)
RISCV = Host(
    "riscv64-unknown-elf-gcc",
    "-O2 --specs=picolibc.specs -march=rv32im -mabi=ilp32 -nostartfiles "
    "-Wl,--defsym=__flash_size=0x8000000,--defsym=__ram_size=0x8000000",
    "qemu-riscv32",
)


def build_for(host, folder, *sources):
    """The command that runs the program."""
    need(host.compiler, *host.emulator.split()[:1])
    start = [HERE / "riscv.c"] * (host is RISCV)
    options = f"{STRICT} {host.options} -Imodel -Iplatform -Idriver".split()
    command = [host.compiler, *options, *start, *sources, "-lm", "-o", "firmware"]
    subprocess.run(command, cwd=folder, check=True)
    return [*host.emulator.split(), folder / "firmware"]


def firmware_of(project, host=NATIVE):
    sources = [*project.glob("model/*.c"), *project.glob("driver/*.c"), "platform/bare_metal.c"]
    return build_for(host, project, HERE / "firmware.c", *sources)


class Core:
    """The registers, and a memory of its own that the host reaches only through its cache hooks."""

    def __init__(self, config, memory, base, *, hangs=False, error=0):
        self.config, self.memory, self.base = config, memory, base
        self.hangs, self.error, self.aborts = hangs, error, 0
        self.registers = np.zeros(64, np.uint32)
        self["ISA_ID"] = isa_id(config)

    def __getitem__(self, name):
        return int(self.registers[C[f"REGISTER_{name}"] // 4])

    def __setitem__(self, name, value):
        self.registers[C[f"REGISTER_{name}"] // 4] = value

    def at(self, address, size):
        assert 0 <= address - self.base <= len(self.memory) - size
        return self.memory[address - self.base :][:size]

    def write(self, offset, value):
        if offset != C["REGISTER_CONTROL"]:
            self.registers[offset // 4] = value
        elif value >> C["CONTROL_START"] & 1:
            self["STATUS"] = 1 << C["STATUS_RUNNING"]
            if not self.hangs:
                self.finish()
        elif value >> C["CONTROL_ABORT"] & 1:
            self["STATUS"], self["ERROR"], self.aborts = 0, C["ERROR_ABORTED"], self.aborts + 1

    def finish(self):
        insns = self.at(self["INSN_ADDRESS"], 16 * self["INSN_COUNT"]).reshape(-1, 16)
        dram = self.at(self["DRAM_BASE"], self["DRAM_SIZE"])
        result = sim.run(isa.Program(self.config, np.array(insns), np.array(dram)))
        dram[:] = result.dram
        self["CYCLES"], self["ERROR"] = result.timing.cycles, self.error
        self["STATUS"] = 1 << C["STATUS_DONE"]


def macro(project, name):
    return int(
        re.search(rf"ACCEL_MODEL_{name} (\w+)u", (project / "model/model.h").read_text())[1], 0
    )


def core_for(project, config, base=0x40000000, **faults):
    return Core(config, np.full(macro(project, "ARENA_BYTES"), 0xA5, np.uint8), base, **faults)


class Pass(NamedTuple):
    status: int
    host: int
    accelerator: int
    core_cycles: int
    outputs: bytes


def run_firmware(command, core, passes):
    """Each of `passes` is a list of inputs. `firmware.c` has the other side of this exchange."""
    results, waiting = [], [b"".join(x.tobytes() for x in inputs) for inputs in passes]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        while message := process.stdout.read(12):
            kind, a, b = struct.unpack("<3I", message)
            answer = b""
            match chr(kind):
                case "b":
                    answer = struct.pack("<I", core.base)
                case "r":
                    answer = core.registers[a // 4].tobytes()
                case "w":
                    core.write(a, b)
                case "c":
                    core.at(a, b)[:] = np.frombuffer(process.stdout.read(b), np.uint8)
                case "i":
                    answer = core.at(a, b).tobytes()
                case "n":
                    answer = b"\1" + waiting.pop(0) if waiting else b"\0"
                case "o":
                    spent = struct.unpack("<3Q", process.stdout.read(24))
                    results.append(Pass(a, *spent, process.stdout.read(b)))
            process.stdin.write(answer)
            process.stdin.flush()
    assert process.returncode == 0
    return results


def check_firmware(model, project, *inputs, host=NATIVE):
    """It must give the model's outputs: integers exactly, and floats to rounding."""
    passes = model.split(*inputs)
    results = run_firmware(firmware_of(project, host), core_for(project, model.config), passes)
    for sample, result in zip(passes, results, strict=True):
        run, offset = model.run(*sample), 0
        assert (result.status, result.core_cycles) == (0, run.cycles)
        for expected in run.outputs.values():
            found = np.frombuffer(result.outputs, expected.dtype, expected.size, offset)
            offset += found.nbytes
            if expected.dtype.kind == "f":
                scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
                np.testing.assert_allclose(found, expected.ravel(), 0, 1e-5 * scale)
            else:
                np.testing.assert_array_equal(found, expected.ravel())
    return results
