"""Operators of every family, each with its arguments and its result in plain NumPy."""

import msgpack
import numpy as np
import pytest
import reference

import accel
import topi_accel as topi
from accel import te
from isa import IntType

TOLERANCE = 1e-5  # for floats, of the largest magnitude in the result


def nchw(x, w, *args, **kwargs):
    result = reference.conv2d(x.transpose(0, 2, 3, 1), w.transpose(2, 3, 1, 0), *args, **kwargs)
    return result.transpose(0, 3, 1, 2)


def transposed(x, w):
    """With a stride of 2 and a padding of 1."""
    (n, _, height, width), out = x.shape, w.shape[1]
    result = np.zeros((n, out, 2 * height + 1, 2 * width + 1))
    for dy, dx in np.ndindex(3, 3):
        tap = np.einsum("nihw,io->nohw", x, w[:, :, dy, dx])
        result[:, :, dy : dy + 2 * height : 2, dx : dx + 2 * width : 2] += tap
    return result[:, :, 1:-1, 1:-1]


def softmax(x, axis):
    powers = np.exp(x.astype(np.float64))
    return powers / powers.sum(axis, keepdims=True)


def integer_edges(a, b):
    return [
        topi.floor_divide(a, b),
        topi.floor_mod(a, b),
        topi.left_shift(a, topi.bitwise_and(b, 7)),
    ]


def distances(a, b):
    k = te.reduce_axis((0, a.shape[1]))
    return te.compute(
        (a.shape[0], b.shape[0]), lambda i, j: te.sum(te.popcount(a[i, k] ^ b[j, k]), k)
    )


ONES = (1, 1, 1, 1)
# By name: the type and shape of each input, the operator, and NumPy's answer.
CASES = {
    "broadcast": (
        [("float32", 5, 1, 37), ("float32", 3, 1)],
        lambda a, b: [topi.tanh(a * b + a), topi.greater(a, b), topi.cast(a * 90.0, "int8")],
        lambda a, b: [np.tanh(a * b + a), a > b, (a * 90).clip(-128, 127).astype(np.int8)],
    ),
    "integers": (
        [("int16", 301), ("int4", 301)],
        integer_edges,
        lambda a, b: [a // b, a % b, a.astype(np.int32) << (b & 7)],
    ),
    "concatenate": (
        [("int8", 3, 5, 7), ("int8", 3, 2, 7)],
        lambda a, b: topi.transpose(topi.concatenate([a, b, a], 1)),
        lambda a, b: np.concatenate([a, b, a], 1).T,
    ),
    "reductions": (
        [("float64", 7, 300)],
        lambda x: [topi.sum(x, 1), topi.min(x, 0), topi.argmax(x, 1)],
        lambda x: [x.sum(1), x.min(0), x.argmax(1)],
    ),
    "long sum": ([("int32", 70001)], topi.sum, lambda x: x.sum(dtype=np.int32)),
    "pools": (
        [("float32", 2, 9, 8, 5)],
        lambda x: [topi.nn.pool(x, 3, 2, 1, kind, layout="NHWC") for kind in ("max", "avg")],
        lambda x: [
            reference.windows(x, (3, 3), (2, 2), ONES, fill=-np.inf).max((4, 5)),
            reference.windows(x, (3, 3), (2, 2), ONES).mean((4, 5)),
        ],
    ),
    "softmax": ([("float32", 5, 333)], topi.nn.softmax, lambda x: softmax(x, -1)),
    "dense": (
        [("float32", 70, 130), ("float32", 90, 130), ("float32", 90)],
        topi.nn.dense,
        lambda x, w, bias: x.astype(np.float64) @ w.T + bias,
    ),
    "dense uint8": (
        [("uint8", 65, 203), ("int8", 50, 203)],
        lambda x, w: topi.nn.dense(x, w, out_dtype="int32"),
        lambda x, w: x.astype(int) @ w.T,
    ),
    "conv2d with its tail": (
        [("float32", 2, 14, 13, 11), ("float32", 40, 14, 3, 3), ("float32", 40)],
        lambda x, w, bias: topi.nn.relu(topi.nn.conv2d(x, w, 1, 1, 1, bias=bias)),
        lambda x, w, bias: np.maximum(nchw(x, w, padding=ONES) + bias[:, None, None], 0),
    ),
    "conv2d int8": (
        [("int8", 1, 23, 20, 18), ("int8", 3, 3, 18, 50)],
        lambda x, w: topi.nn.conv2d(x, w, (2, 1), 2, 2, "NHWC", "int32"),
        lambda x, w: reference.conv2d(x, w, (2, 1), (2,) * 4, (2, 2)),
    ),
    "grouped": (
        [("float32", 1, 36, 15, 15), ("float32", 72, 12, 3, 3)],
        lambda x, w: topi.nn.group_conv2d_nchw(x, w, 1, 1, 1, 3),
        lambda x, w: nchw(x, w, padding=ONES, groups=3),
    ),
    "depthwise": (
        [("int8", 1, 11, 9, 20), ("int8", 3, 3, 20, 1)],
        lambda x, w: topi.nn.depthwise_conv2d_nhwc(x, w, 2, 1, 1, "int32"),
        lambda x, w: reference.conv2d(x, w.swapaxes(2, 3), (2, 2), ONES, groups=20),
    ),
    "transposed": (
        [("float32", 1, 16, 9, 8), ("float32", 16, 20, 3, 3)],
        lambda x, w: topi.nn.conv2d_transpose_nchw(x, w, 2, 1),
        transposed,
    ),
    "one bit": (
        [("uint32", 250, 37), ("uint32", 130, 37)],
        distances,
        lambda a, b: np.bitwise_count(a[:, None] ^ b).sum(2),
    ),
    "bit-serial": (
        [("uint2", 1, 12, 12, 70), ("bipolar", 3, 3, 70, 40)],
        lambda x, w: topi.nn.bitserial_conv2d(x, w, 1, 1, 1, "uint2", "bipolar"),
        lambda x, w: reference.conv2d(x, w, padding=ONES),
    ),
}


def device_or_skip(name):
    """OpenCL and Vulkan must be there, since PoCL and lavapipe run on any Linux."""
    if name in ("cuda", "rocm", "metal") and not accel.device(name).exist:
        pytest.skip(f"needs {accel.device(name).description}")
    return accel.device(name)


def case(name):
    """The kernel's placeholders and outputs, and an array for each."""
    types, operator, answer = CASES[name]
    rng = np.random.default_rng(0)
    arrays = [
        rng.standard_normal(shape).astype(dtype)
        if dtype.startswith("float")
        else IntType.parse(dtype).random(tuple(shape), rng)
        for dtype, *shape in types
    ]
    inputs = [te.placeholder(x.shape, x.dtype) for x in arrays]
    with np.errstate(divide="ignore"):
        outputs, expected = operator(*inputs), answer(*arrays)
    if isinstance(outputs, te.Tensor):
        outputs, expected = [outputs], [expected]
    return inputs, outputs, arrays, expected


def assert_same(results, expected):
    for actual, wanted in zip(results, expected, strict=True):
        assert actual.shape == wanted.shape
        if actual.dtype.kind == "f":
            np.testing.assert_allclose(actual, wanted, 0, TOLERANCE * np.abs(wanted).max())
        else:
            np.testing.assert_array_equal(actual, wanted)


def kernels_in(code):
    """What an AMD code object's note says of each kernel, by name."""
    (note := msgpack.Unpacker()).feed(code.partition(b"AMDGPU\0\0")[2])
    return {kernel[".name"]: kernel for kernel in next(note)["amdhsa.kernels"]}
