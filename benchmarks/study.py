"""The study in docs/costs.md, on this machine's cores and then on a Dask cluster.

python benchmarks/study.py FOLDER
"""

import csv
import json
import os
import statistics
import subprocess
import sys
import time
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests"))

from cluster import Cluster  # noqa: E402

NAMES = ["dscnn_kws_int8", "resnet8_int8", "autoencoder_ad_int8"]
SPACE = ROOT / "examples/study.toml"
AXES = {k: v for k, v in tomllib.loads(SPACE.read_text()).items() if isinstance(v, list)}


def explore(folder: Path, *options: str) -> None:
    models = [str(ROOT.parent / f"shared/models/{name}.onnx") for name in NAMES]
    command = ["explore", *models, "--space", str(SPACE), "--rank", "latency", "-o", str(folder)]
    began, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([sys.executable, "-m", "accel", *command, *options], check=True)
    print(f"{time.perf_counter() - began:.0f} s, and {sum(os.times()[2:4]) - before:.0f} s of CPU")


def print_effects(folder: Path) -> None:
    """Of each step in a key's value: the geometric mean over the pairs that differ only in it."""
    with open(folder / "points.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        extensions = row["extensions"].split("+")
        row |= {key: json.dumps(key in extensions) for key in AXES if key not in row}
    columns = [*(f"estimated_latency_s:{name}" for name in NAMES), "estimated_energy_j", "luts"]
    columns.append("block_rams")
    print("| change |", " | ".join(columns), "|")
    for key in AXES:
        values = list(dict.fromkeys(row[key] for row in rows))
        sides = [[row for row in rows if row[key] == value] for value in values]
        for number in range(1, len(values)):
            pairs = list(zip(sides[number - 1], sides[number], strict=True))
            ratios = (
                statistics.geometric_mean(float(new[c]) / float(old[c]) for old, new in pairs)
                for c in columns
            )
            cells = " | ".join(f"{ratio - 1:+.0%}" for ratio in ratios)
            print(f"| `{key}` from {values[number - 1]} to {values[number]} | {cells} |")


def main() -> None:
    local, remote = Path(sys.argv[1], "local"), Path(sys.argv[1], "cluster")
    explore(local)
    print_effects(local)
    with Cluster() as cluster:
        explore(remote, "--scheduler", cluster.address)
    if (local / "points.csv").read_bytes() != (remote / "points.csv").read_bytes():
        sys.exit("the cluster's rows differ")
    print("the cluster's rows are the same")


if __name__ == "__main__":
    main()
