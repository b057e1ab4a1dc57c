"""Whole TFLite networks on `cpu` and `sim`, beside LiteRT with XNNPACK, which is the fastest peer.

    python benchmarks/whole_networks.py MODEL.tflite...

Each model has its samples in an .npz file of the same name. Times are the best of many interleaved
calls, each of which takes an array and gives one back. All run on one thread, unless they say two.
With the config `gen2`, layers round twice, as TFLite Micro's do. Otherwise they round once.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import accel

ROUNDS, REPEATS = 40, 5


def xnnpack(content, x):
    interpreter = Interpreter(model_content=content, num_threads=1)
    interpreter.allocate_tensors()
    [given], [taken] = interpreter.get_input_details(), interpreter.get_output_details()

    def call():
        interpreter.set_tensor(given["index"], x)
        interpreter.invoke()
        return interpreter.get_tensor(taken["index"])

    return call


def compare(path):
    x = np.load(path.with_suffix(".npz"))["input"][:1]
    on_cpu, simulated = accel.compile(path, "cpu"), accel.compile(path, "sim", "gen2")
    as_micro = accel.compile(path, "cpu", "gen2")
    calls = {
        "XNNPACK": (1, xnnpack(path.read_bytes(), x)),
        "cpu": (1, lambda: on_cpu(x)),
        "cpu, two threads": (2, lambda: on_cpu(x)),
        "cpu on gen2": (1, lambda: as_micro(x)),
        "sim on gen2": (1, lambda: simulated(x)),
    }
    best = dict.fromkeys(calls, float("inf"))
    for name, (threads, call) in [*calls.items()] * ROUNDS:
        os.environ["ACCEL_NUM_THREADS"] = str(threads)
        for _ in range(REPEATS):
            start = time.perf_counter()
            call()
            best[name] = min(best[name], time.perf_counter() - start)
    print(path.stem)
    for name, seconds in best.items():
        print(f"  {name:18}{seconds * 1e3:8.3f} ms {seconds / best['XNNPACK']:6.2f} ×")


if __name__ == "__main__":
    for argument in sys.argv[1:] or sys.exit(__doc__):
        compare(Path(argument))
