"""The CPU's convolutions beside XNNPACK's and onnxruntime's, on ResNet-18's 3×3 layers.

    python benchmarks/cpu.py [--mcpu haswell]

Times are the best of several interleaved runs, on one thread. All run a chain of layers as a whole
model, and round each result to the data's type. onnxruntime runs `QLinearConv` on uint8 data, its
fastest form. Ours include the check of the input, and the packing of it into bits.
"""

import argparse
import os
import statistics
import time

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from seeded_networks import SIGNED, Layers
from whole_networks import xnnpack

import accel
import isa
from accel.graph import Model, ir, kernels_for, plan
from accel.strategy import TensorType, Window

LAYERS = [(56, 64), (28, 128), (14, 256), (7, 512)]
TYPES = [
    ("int8", "int8"),
    ("bipolar", "bipolar"),
    ("uint1", "uint1"),
    ("uint2", "bipolar"),
    ("uint2", "uint1"),
    ("int2", "int2"),
    ("int4", "int4"),
    ("float32", "float32"),
]
INTEGER_PEERS = ["onnxruntime int8", "XNNPACK int8"]
CHAIN = 4
rng = np.random.default_rng(0)


def values(dtype, shape):
    if dtype == "float32":
        return rng.normal(0, 0.03, shape).astype(dtype)
    return isa.IntType.parse(dtype).random(shape, rng)


def ours(data_type, kernel_type, size, channels, target):
    x, w = (
        values(data_type, (1, size, size, channels)),
        values(kernel_type, (3, 3, channels, channels)),
    )
    layer = data = ir.Input(TensorType(x.shape, data_type)).named("x")
    for number in range(CHAIN):
        options = {} if data_type == "float32" else {"rounding": rounding(data_type)}
        layer = ir.Conv(
            layer, ir.constant(w.copy(), kernel_type), Window.of(3, padding=1), **options
        )
        layer = layer.named(f"y{number}")
    graph = ir.Graph({"x": data}, {"y": layer})
    kernels = kernels_for(graph)
    units = plan.Units(plan.place(kernels, target), kernels.inputs, kernels.outputs)
    model = Model(graph, units, accel.cpu(), target.config)
    return lambda: model(x)


def rounding(dtype):
    limits = isa.IntType.parse(dtype)
    return (
        ir.Threshold(dtype) if limits.bipolar else ir.Scaling(dtype, limits.min, limits.max, 0.001)
    )


def session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options)


def peer(dtype, size, channels):
    is_float = dtype == "float32"
    x = values(dtype if is_float else "uint8", (1, channels, size, size))
    constants = {"w": values(dtype, (channels, channels, 3, 3))}
    if not is_float:
        constants |= {"s": np.float32(0.001), "u": np.uint8(128), "z": np.int8(0)}
    op, rest = ("Conv", "w") if is_float else ("QLinearConv", "suwszsu")
    nodes = [
        helper.make_node(op, [f"x{i}", *rest], [f"x{i + 1}"], pads=[1] * 4) for i in range(CHAIN)
    ]
    kind = TensorProto.FLOAT if is_float else TensorProto.UINT8
    ends = ([helper.make_tensor_value_info(f"x{i}", kind, x.shape)] for i in (0, CHAIN))
    tensors = [numpy_helper.from_array(np.asarray(a), name) for name, a in constants.items()]
    graph = helper.make_graph(nodes, "chain", *ends, tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    runner = session(model.SerializeToString())
    return lambda: runner.run(None, {"x0": x})


def in_litert(size, channels):
    x = (network := Layers()).input((1, size, size, channels), SIGNED)
    for _ in range(CHAIN):
        x = network.conv(x, channels, 3, relu=False)
    return xnnpack(network.content(), *network.inputs)


def best_times(calls, rounds=60, repeats=4):
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(rounds):
        for name, call in calls.items():
            for _ in range(repeats):
                start = time.perf_counter()
                call()
                best[name] = min(best[name], time.perf_counter() - start)
    return best


def with_threads(count, call):
    def run():
        os.environ["ACCEL_NUM_THREADS"] = str(count)
        call()

    return run


def compare_layers(target):
    rates = {}
    for size, channels in LAYERS:
        calls = {f"onnxruntime {t}": peer(t, size, channels) for t in ("int8", "float32")}
        calls["XNNPACK int8"] = in_litert(size, channels)
        for types in TYPES:
            calls[types] = with_threads(1, ours(*types, size, channels, target))
        for dtype in ("int8", "float32"):
            calls[dtype, "2 threads"] = with_threads(2, ours(dtype, dtype, size, channels, target))
        for name, seconds in best_times(calls).items():
            macs = size * size * channels * channels * 9 * CHAIN
            rates.setdefault(name, []).append(macs / seconds / 1e9)
    means = {name: statistics.geometric_mean(row) for name, row in rates.items()}
    layers = (f"{f'{size}²×{channels}':>8}" for size, channels in LAYERS)
    print(f"{'GMAC/s':24}", *layers, " to onnxruntime, and to XNNPACK; or to one thread")
    for name, row in rates.items():
        if name[1] == "2 threads":
            label, bases = ", ".join(name), [(name[0], name[0])]
        else:
            label = name if isinstance(name, str) else " × ".join(name)
            bases = ["onnxruntime float32"] if "float32" in name else INTEGER_PEERS
        ratios = (f"{means[name] / means[base]:8.2f}" for base in bases)
        print(f"{label:24}", *(f"{rate:8.0f}" for rate in row), *ratios)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--mcpu", default="native", help="ours only: onnxruntime uses all there is")
    compare_layers(accel.target.create(f"llvm -mcpu={parser.parse_args().mcpu}"))
