"""Hold every model of ../shared/models on a GPU against the CPU, layer by layer.

Integer layers must be identical. Usage: python benchmarks/gpu_models.py [DEVICE [MODEL…]]
"""

import sys
import time
from pathlib import Path

import numpy as np

import accel

MODELS = Path(__file__).parents[2] / "shared" / "models"
SAMPLES = 4


def compare(path, device):
    """The integer values that were compared and that differ, and the worst error of a float."""
    samples = np.load(path.with_suffix(".npz"))["input"][:SAMPLES]
    ours, theirs = (
        accel.compile(path, d, shapes=[(1, *samples.shape[1:])]) for d in (device, "cpu")
    )
    compared = wrong = error = 0
    for sample in samples:
        run, expected = ours.run(sample), dict(theirs.run(sample).layer_outputs())
        for name, values in run.layer_outputs():
            if values.dtype.kind == "f":
                scale = np.abs(expected[name]).max() or 1
                error = max(error, np.abs(values - expected[name]).max() / scale)
            else:
                compared += values.size
                wrong += np.count_nonzero(values != expected[name])
    return compared, wrong, error, sum(layer.device != device for layer in run.layers)


def main(device="opencl", *names):
    files = [*sorted(MODELS.glob("*.onnx")), *sorted(MODELS.glob("tflite/*.tflite"))]
    paths = {str(path.relative_to(MODELS).with_suffix("")): path for path in files}
    print(f"{'model':24}{'integers':>12}{'differ':>8}{'float error':>13}{'on host':>9}{'CPU s':>7}")
    failed = not paths
    for name in names or paths:
        start = time.process_time()
        compared, wrong, error, on_host = compare(paths[name], device)
        seconds = time.process_time() - start
        print(
            f"{name:24}{compared:12,}{wrong:8,}{error:13.1e}{on_host:9}{seconds:7.0f}",
            flush=True,
        )
        failed |= bool(wrong) or error > 1e-4
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
