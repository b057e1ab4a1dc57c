"""Well-known shapes of network as int8 TFLite files, with seeded weights, for whole_networks.py.

    python benchmarks/seeded_networks.py FOLDER

They compute nothing of use. Each layer's scale keeps its results about as large as its data.
"""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from tflite_models import RELU, SAME, VALID, Network, Type, options

SIGNED, POSITIVE = Type("int8", 0.05, 3), Type("int8", 0.025, -128)
GATE = Type("int8", 1 / 256, -128)
WEIGHT_SPREAD = 73  # the standard deviation of random bytes


class Layers(Network):
    def conv(self, x, outputs, size=1, stride=1, relu=True, depthwise=False):
        shape = (1, size, size, outputs) if depthwise else (outputs, size, size, x.shape[3])
        scales = self.rng.uniform(0.7, 1.4, outputs) / WEIGHT_SPREAD
        scales /= np.sqrt(np.prod(shape) / outputs)
        kernel = self.weights(shape, Type("int8", scales, axis=3 * depthwise))
        bias = self.weights((outputs,), Type("int32", scales * x.type.scale))
        kind, own = ("DepthwiseConv2D", {"depthMultiplier": 1}) if depthwise else ("Conv2D", {})
        table = options(
            kind,
            padding=SAME,
            strideW=stride,
            strideH=stride,
            fusedActivationFunction=RELU * relu,
            **own,
        )
        y = self.tensor(self._strided(x, stride, outputs), POSITIVE if relu else SIGNED)
        return self.op("DEPTHWISE_" * depthwise + "CONV_2D", [x, kernel, bias], y, table)

    def add(self, x, y, relu=True):
        table = options("Add", fusedActivationFunction=RELU * relu)
        return self.op("ADD", [x, y], self.tensor(x.shape, POSITIVE if relu else SIGNED), table)

    def swish(self, x):
        gate = self.op("LOGISTIC", [x], self.tensor(x.shape, GATE))
        return self.op(
            "MUL", [x, gate], self.tensor(x.shape, Type("int8", 0.026, -117)), options("Mul")
        )

    def pool(self, kind, x, size, stride, padding=SAME):
        table = options(
            "Pool2D",
            padding=padding,
            strideW=stride,
            strideH=stride,
            filterWidth=size,
            filterHeight=size,
        )
        return self.op(kind, [x], self.tensor(self._strided(x, stride, x.shape[3]), x.type), table)

    def classify(self, x):
        side = x.shape[1]
        return self.conv(self.pool("AVERAGE_POOL_2D", x, side, side, VALID), 1000, relu=False)

    def _strided(self, x, stride, channels):
        return 1, *(-(-side // stride) for side in x.shape[1:3]), channels


def resnet(n, depths, bottleneck):
    x = n.pool("MAX_POOL_2D", n.conv(n.input((1, 224, 224, 3), SIGNED), 64, 7, 2), 3, 2)
    for stage, depth in enumerate(depths):
        for block in range(depth):
            width, stride = 64 << stage, 2 if stage and not block else 1
            outputs = 4 * width if bottleneck else width
            y = n.conv(n.conv(x, width) if bottleneck else x, width, 3, stride)
            y = n.conv(y, outputs, 1 if bottleneck else 3, relu=False)
            x = n.add(x if x.shape == y.shape else n.conv(x, outputs, 1, stride, relu=False), y)
    n.classify(x)


def mobilenetv1(n):
    """At three quarters of the width, on 160 × 160."""
    x = n.conv(n.input((1, 160, 160, 3), SIGNED), 24, 3, 2)
    for outputs in (48, 96, 96, 192, 192, *[384] * 6, 768, 768):
        stride = 2 if x.shape[3] < outputs > 48 else 1
        x = n.conv(n.conv(x, x.shape[3], 3, stride, depthwise=True), outputs)
    n.classify(x)


def efficientnet(n):
    """B0, with its swishes, and without its squeeze-and-excite."""
    x = n.swish(n.conv(n.input((1, 224, 224, 3), SIGNED), 32, 3, 2, relu=False))
    stages = [(16, 3, 1, 1), (24, 3, 2, 2), (40, 5, 2, 2), (80, 3, 2, 3), (112, 5, 1, 3)]
    for outputs, size, stride, depth in [*stages, (192, 5, 2, 4), (320, 3, 1, 1)]:
        for block in range(depth):
            y = x if outputs == 16 else n.swish(n.conv(x, 6 * x.shape[3], relu=False))
            y = n.conv(y, y.shape[3], size, 1 if block else stride, relu=False, depthwise=True)
            y = n.conv(n.swish(y), outputs, relu=False)
            x = n.add(x, y, relu=False) if block else y
    n.classify(n.swish(n.conv(x, 1280, relu=False)))


NETWORKS = {
    "resnet18": lambda n: resnet(n, (2, 2, 2, 2), bottleneck=False),
    "resnet50": lambda n: resnet(n, (3, 4, 6, 3), bottleneck=True),
    "mobilenetv1": mobilenetv1,
    "efficientnet": efficientnet,
}

if __name__ == "__main__":
    [folder] = map(Path, sys.argv[1:] or sys.exit(__doc__))
    folder.mkdir(parents=True, exist_ok=True)
    for name, build in NETWORKS.items():
        build(network := Layers())
        (folder / f"{name}.tflite").write_bytes(network.content())
        np.savez(folder / f"{name}.npz", input=network.inputs[0])
