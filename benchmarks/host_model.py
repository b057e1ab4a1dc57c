"""Fit the host `vexriscv` to the simulated SoC, and check its latency on other networks.

python benchmarks/host_model.py [--fit]

With `--fit`, it first prints the cycles of each kind of operation that suit the SoC best, for
accel/graph/costs/hosts/vexriscv.toml. The check always uses that file as it is.
"""

import itertools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.optimize import lsq_linear

import accel
import sim
from accel.graph import plan_of
from accel.graph.costs import Host, host_operations

ROOT = Path(__file__).resolve().parent.parent
MODELS = ROOT.parent / "shared/models"
sys.path.append(str(ROOT / "tests"))

from onnx_models import Network  # noqa: E402

CONFIGS = ("default", "gen2_ecp5")
# A model's name, and a config or the cpu. No network is in both lists.
FITTED = [
    *((name, "cpu") for name in ("digits", "tfc_1w1a", "tfc_2w2a", "autoencoder_ad_int8")),
    ("mnist12_int8", "cpu"),
    *(
        (name, config)
        for config in CONFIGS
        for name in ("digits", "mnist12_int8", "tfc_1w1a", "tfc_2w2a", "autoencoder_ad_int8")
    ),
]
CHECKED = [
    (name, config)
    for config in CONFIGS
    for name in ("dscnn_kws_int8", "resnet8_int8", "mobilenetv1_vww_int8", "cnv_1w1a")
] + [("tflite/mobilenetv2", "default")]
HOST, CLOCK_HZ, BOUND = Host.load("vexriscv"), 50e6, 0.2

Case = tuple[accel.Model, np.ndarray]


def case(name: str, place: str) -> Case:
    stem = ROOT / "examples" / name if name == "digits" else MODELS / name
    sample = np.load(stem.with_suffix(".npz"))["input"][:1]
    if sample.dtype.kind == "f":  # Floats are emulated, and a zero takes far less than the others.
        sample = sample + np.random.default_rng(0).uniform(0, 0.01, sample.shape).astype("float32")
    path = stem.with_suffix(".tflite" if name.startswith("tflite") else ".onnx")
    if place == "cpu":
        return accel.compile(path, "cpu"), sample
    return accel.compile(path, config=accel.soc.config_for(place)), sample


def float_cases() -> Iterator[Case]:
    """Single layers, which tell apart the kinds of float operation."""
    layers = [
        lambda net, x: net.MatMul(x, net.weights(32, 16)),
        lambda net, x: net.Add(x, net.weights(8, 32)),
        lambda net, x: net.Mul(x, net.weights(8, 32)),
        lambda net, x: net.Div(x, net.weights(8, 32)),
        lambda net, x: net.Relu(x),
        lambda net, x: net.Sigmoid(x),
        lambda net, x: net.Tanh(x),
        lambda net, x: net.Softmax(x),
        lambda net, x: net.LayerNormalization(x, net.weights(32), net.weights(32)),
        lambda net, x: net.Transpose(x),
        lambda net, x: net.Cast(x, to=6),
        lambda net, x: net.Round(x),
        lambda net, x: net.Clip(x, np.float32(-1), np.float32(1)),
    ]
    for layer in layers:
        net = Network()
        with tempfile.TemporaryDirectory() as folder:
            path = net.save(Path(folder, "layer.onnx"), layer(net, net.input(8, 32)))
            yield accel.compile(path, "cpu"), net.samples(1)[0]


def image_cases() -> Iterator[Case]:
    """Single convolutions of integers, for which the host only changes layouts."""
    shapes = [(3, 24, 3, 1), (3, 40, 3, 2), (1, 30, 5, 2), (2, 20, 1, 1), (24, 12, 3, 1)]
    for config, (channels, side, window, stride) in itertools.product(CONFIGS, shapes):
        net = Network()
        image = net.input(1, side, side, channels, dtype="int8")
        kernel = net.rng.integers(-9, 9, (8, channels, window, window), np.int8)
        sums = net.ConvInteger(
            net.Transpose(image, perm=[0, 3, 1, 2]),
            kernel,
            strides=[stride] * 2,
            pads=[window // 2] * 4,
        )
        with tempfile.TemporaryDirectory() as folder:
            path = net.save(Path(folder, "layer.onnx"), sums)
            model = accel.compile(path, config=accel.soc.config_for(config))
        yield model, net.rng.integers(-99, 99, (1, side, side, channels), np.int8)


def observations(model: accel.Model, measured: accel.soc.Measured) -> Iterator[tuple[dict, float]]:
    """The operations and the cycles of each step, less those in which the core itself runs."""
    cycles = [step.cycles for step in measured.steps]
    cycles[-1] += max(measured.host_cycles + measured.accelerator_cycles - sum(cycles), 0)
    programs = (sim.timing(program).cycles for program in model.programs)
    for operations, spent in zip(
        host_operations(plan_of(model), HOST.cache_bytes), cycles, strict=True
    ):
        yield operations, spent - (next(programs) if "launch" in operations else 0)


def fit(seen: list[tuple[dict, float]]) -> dict[str, float]:
    """It makes the relative errors least, with a cycle or more for each operation.

    Steps of a few thousand cycles count for less.
    """
    kinds = list(HOST.cycles)
    counts = np.array([[operations.get(kind, 0) for kind in kinds] for operations, _ in seen])
    cycles = np.array([each for _, each in seen], float)
    weights = 1 / (cycles + 5000)
    best = lsq_linear(counts * weights[:, None], cycles * weights, (1, np.inf), "bvls")
    return dict(zip(kinds, best.x, strict=True))


def main() -> None:
    if "--fit" in sys.argv:
        cases = [*(case(*each) for each in FITTED), *float_cases(), *image_cases()]
        seen = [each for m, x in cases for each in observations(m, accel.soc.run(m, x))]
        print(*(f"{kind} = {cycles:.3g}" for kind, cycles in fit(seen).items()), sep="\n")
    print("| model | config | measured | of which the host | estimated | error |")
    errors = []
    for name, config in CHECKED:
        model, sample = case(name, config)
        measured = accel.soc.run(model, sample)
        cycles = measured.host_cycles + measured.accelerator_cycles
        estimate = model.costs(CLOCK_HZ, HOST.name).latency.total_s * CLOCK_HZ
        errors.append(estimate / cycles - 1)
        figures = f"{cycles:,} | {cycles - measured.core_cycles:,} | {estimate:,.0f}"
        print(f"| `{name}` | `{config}` | {figures} | {errors[-1]:+.1%} |", flush=True)
    if max(map(abs, errors)) > BOUND:
        sys.exit(f"an estimate is more than {BOUND:.0%} off")


if __name__ == "__main__":
    main()
