"""Exported models on Verilator, built strictly and with the sanitizers, and their sizes.

    python benchmarks/export.py MODEL:CONFIG …

Each MODEL has its samples beside it, in an .npz file. A CONFIG of `cpu` leaves the core out. The
MODEL `transformer` is the tests' small encoder, quantised for its CONFIG.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import accel

sys.path.append(str(Path(__file__).parent.parent / "tests"))

SAMPLES = 2
STRICT = "CFLAGS=-std=c99 -O2 -Wall -Wextra -Werror"
SANITIZERS = "-fsanitize=address,undefined -fno-sanitize-recover=all"
RISCV = "--specs=picolibc.specs -march=rv32im -mabi=ilp32"


def opened(name, config, folder):
    if name != "transformer":
        return name, [np.load(Path(name).with_suffix(".npz"))["input"]]
    from transformer_models import Encoder

    source, samples = Encoder().save(folder / "float.onnx"), Encoder().samples(16)
    accel.quantize(source, *samples, output=folder / "integers.onnx", config=config)
    return folder / "integers.onnx", samples


def make(project, *arguments):
    subprocess.run(["make", "-s", "-C", project, *arguments], check=True, stdout=subprocess.DEVNULL)


def report(name, config, folder):
    project, core = folder / "project", folder / f"core-{Path(config).stem}"
    device, hardware = ("cpu", None) if config == "cpu" else ("sim", config)
    path, samples = opened(name, hardware, folder)
    model = accel.compile(path, device, hardware, shapes=[(1, *x.shape[1:]) for x in samples])
    arena = accel.export(model, project, *(x[:SAMPLES] for x in samples))
    # Models of one config share Verilator's build.
    reuse = ["-o", core / "core.a"] if (core / "core.a").exists() else []
    make(project, "test", f"CORE={core}", f"{STRICT} {SANITIZERS}", *reuse)
    tools = (f"{tool}=riscv64-unknown-elf-{own}" for tool, own in (("CC", "gcc"), ("AR", "ar")))
    make(project, "library", "BUILD=riscv", f"{STRICT} {RISCV}", *tools)
    listing = subprocess.check_output(["riscv64-unknown-elf-size", project / "riscv/libmodel.a"])
    sizes = {row[5]: int(row[3]) for row in map(str.split, listing.decode().splitlines()[1:])}
    constants = sizes.pop("constants.o")
    numbers = (f"{n:,}" for n in (len(model.programs), arena, constants, sum(sizes.values())))
    print(f"| {Path(name).stem} | `{config}` | {' | '.join(numbers)} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print("| model | config | Programs | arena | constants | code for rv32im |")
    with tempfile.TemporaryDirectory() as scratch:
        for case in sys.argv[1:]:
            report(*case.rsplit(":", 1), Path(scratch))
