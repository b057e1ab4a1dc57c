"""On an NVIDIA GPU: the matrix of operators, and ResNet-18's 3×3 layers beside PyTorch's cuDNN.

    python benchmarks/gpu.py [--batch 32] [--trials 12] [--device opencl]

It needs the `test` extra and PyTorch. Each side queues many calls on data that is on the GPU
already, and waits once. cuDNN searches its algorithms, in NCHW and NHWC, with TF32 off. Ours gives
its default schedule, and the best of the `--trials` that its cost function likes most. The 1×1-bit
time includes packing the data's bits. Every schedule's result is checked against PyTorch's float64.
With `--device opencl` and no GPU for PyTorch, the peer runs on the processor.
"""

import argparse
import functools
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch

import accel
import isa
from accel.graph import ir, kernels_for, plan
from accel.registry import GPUS
from accel.strategy import TensorType, Window

LAYERS = [(56, 64), (28, 128), (14, 256), (7, 512)]
# Our type, the strategy, and the peer's type.
CONTESTS = [
    ("float32", "integer", torch.float32),
    ("int8", "integer", torch.float16),
    ("bipolar", "bitserial", torch.float16),
]
MATRIX = Path(__file__).parent.parent / "tests" / "topi_accel" / "test_matrix.py"
PEER = "cuda" if torch.cuda.is_available() else "cpu"
SECONDS, REPEATS = 0.05, 5
rng = np.random.default_rng(0)


def values(dtype, shape):
    if dtype == "float32":
        return rng.standard_normal(shape, np.float32)
    return isa.IntType.parse(dtype).random(shape, rng)


def best_seconds(seconds_per_call):
    """`seconds_per_call(number)` times that many calls together."""
    seconds_per_call(1)
    number = max(round(SECONDS / seconds_per_call(2)), 1)
    return min(seconds_per_call(number) for _ in range(REPEATS))


def peers_convolution(x, w, dtype, layout=torch.contiguous_format):
    data, kernel = (
        torch.from_numpy(array).to(PEER, dtype).contiguous(memory_format=layout)
        for array in (x.transpose(0, 3, 1, 2), w.transpose(3, 2, 0, 1))
    )
    return functools.partial(torch.nn.functional.conv2d, data, kernel, padding=1)


def peers_seconds(convolve, number):
    wait = getattr(torch, PEER).synchronize
    wait()
    start = time.perf_counter()
    for _ in range(number):
        convolve()
    wait()
    return (time.perf_counter() - start) / number


def peer(x, w, dtype):
    layouts = torch.contiguous_format, torch.channels_last
    calls = (peers_convolution(x, w, dtype, layout) for layout in layouts)
    return min(best_seconds(functools.partial(peers_seconds, call)) for call in calls)


def our_seconds(kernel, arrays, number):
    return kernel.time_evaluator(number=number)(*arrays).mean


def ours(x, w, dtype, strategy, device, trials):
    """The seconds of each schedule, from the default on."""
    data = ir.Input(TensorType(x.shape, dtype)).named("x")
    layer = ir.Conv(data, ir.constant(w, dtype), Window.of(3, padding=1)).named("y")
    [conv] = kernels_for(ir.Graph({"x": data}, {"y": layer})).kernels
    target = accel.target.create(device.target)
    implementation = plan.Chooser().on(conv, target, name=strategy).choice.implementation
    space, output = implementation.space, implementation.output
    inputs = [
        accel.nd.array(feed.layout.pack((x, w)[feed.source]), device)
        for feed in implementation.feeds
    ]
    expected = peers_convolution(x, w, torch.float64)().permute(0, 2, 3, 1).cpu().numpy()
    tolerance = 1e-4 * np.abs(expected).max() if dtype == "float32" else 0.25
    for position in space.promising(trials)[0]:
        choice = space.choice_at(position)
        kernel = accel.build(space.schedule(choice), implementation.args, target)
        result = accel.nd.array(np.zeros(output.shape, output.dtype), device)
        kernel(*inputs, result)
        np.testing.assert_allclose(result.numpy(), expected, 0, tolerance, err_msg=str(choice))
        yield best_seconds(functools.partial(our_seconds, kernel, [*inputs, result]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device", choices=list(GPUS), default="cuda")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--trials", type=int, default=12)
    options = parser.parse_args()
    device = accel.device(options.device)
    if not device.exist:
        sys.exit(f"{device.name}: {device.missing}")
    if device.name == "cuda" and not (PEER == "cuda" and torch.backends.cudnn.is_available()):
        sys.exit("this PyTorch cannot use the GPU; install a build with CUDA and cuDNN")
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False

    cases = [MATRIX, "-k", f"on_a_device and {device.name}"]
    status = subprocess.call([sys.executable, "-m", "pytest", "-q", *cases])
    print(f"\n{device._driver().model}, batch {options.batch}")
    print(f"peer: PyTorch {torch.__version__} on {PEER}, cuDNN {torch.backends.cudnn.version()}")
    for dtype, strategy, peers_dtype in CONTESTS:
        print(f"\n{dtype} against {peers_dtype}: µs, and our speed as a multiple of the peer's")
        print(f"{'layer':12}{'peer':>10}{'default':>10}{'best':>10}{'default':>9}{'best':>7}")
        ratios = []
        for size, channels in LAYERS:
            x = values(dtype, (options.batch, size, size, channels))
            w = values(dtype, (3, 3, channels, channels))
            times = list(ours(x, w, dtype, strategy, device, options.trials))
            theirs, own = peer(x, w, peers_dtype), (times[0], min(times))
            ratios.append([theirs / seconds for seconds in own])
            cells = "".join(f"{seconds * 1e6:10.1f}" for seconds in (theirs, *own))
            name = f"{size}×{size}×{channels}"
            print(f"{name:12}{cells}{ratios[-1][0]:9.2f}{ratios[-1][1]:7.2f}", flush=True)
        default, best = map(statistics.geometric_mean, zip(*ratios, strict=True))
        print(f"{'geometric mean':42}{default:9.2f}{best:7.2f}")
    return status


if __name__ == "__main__":
    sys.exit(main())
