import operator
import platform

import numpy as np
import pytest

import accel
import isa
from accel import te
from accel.backends.llvm import processor
from accel.backends.llvm._statements import generate
from accel.errors import DeviceError


def shift(value, amount):
    return value << min(amount, 64) if amount >= 0 else value >> -amount


INTEGER_OPS = {
    operator.add: operator.add,
    operator.sub: operator.sub,
    operator.mul: operator.mul,
    operator.xor: operator.xor,
    operator.floordiv: lambda a, b: a // b if b else 0,
    operator.mod: lambda a, b: a % b if b else 0,
    operator.lshift: shift,
    operator.rshift: lambda a, b: shift(a, -b),
    te.min: min,
    te.max: max,
    (lambda a, b: te.if_then_else(a <= b, ~a, -b)): lambda a, b: ~a if a <= b else -b,
}


def run(body, *arrays, dtype=None, vectorize=False):
    """The outputs of `body(*values)`, which are also checked against direct evaluation."""
    inputs = [te.placeholder(x.shape, dtype or x.dtype) for x in arrays]
    outs = [te.compute(arrays[0].shape, lambda i, f=f: f(*(t[i] for t in inputs))) for f in body]
    s = te.create_schedule(outs)
    for out in outs if vectorize else []:
        s[out].vectorize(s[out].split(out.op.axis[0], 8)[1])
    return accel.verify(s, inputs + outs, arrays, ["cpu"])["cpu"].outputs


@pytest.mark.parametrize("vectorize", [False, True])
@pytest.mark.parametrize("dtype", ["int4", "uint3", "int8", "uint8", "int32", "int64", "uint64"])
def test_integer_operators_wrap_and_never_trap(dtype, vectorize):
    limits = isa.IntType.parse(dtype)
    edges = {limits.min, limits.max, limits.bits, -limits.bits, -3, -1, 0, 1, 2, 7}
    edges = [n for n in edges if limits.min <= n <= limits.max]
    a, b = (
        np.array(x, limits.container)
        for x in zip(*[(a, b) for a in edges for b in edges], strict=True)
    )
    results = run(INTEGER_OPS, a, b, dtype=dtype, vectorize=vectorize)
    for result, exact in zip(results, INTEGER_OPS.values(), strict=True):
        wanted = map(exact, a.tolist(), b.tolist())
        assert result.tolist() == [(n - limits.min) % 2**limits.bits + limits.min for n in wanted]


@pytest.mark.parametrize("vectorize", [False, True])
def test_floats_round_and_saturate(vectorize):
    x = np.float32([0.5, 1.5, -2.5, -1.9, 300, -300, np.inf, np.nan, 3])
    body = [
        te.nearbyint,
        lambda v: v.astype("int8"),
        lambda v: te.exp(v / 100),
        lambda v: te.max(v, 0),
    ]
    rounded, cast, powers, rectified = run(body, x, vectorize=vectorize)
    np.testing.assert_array_equal(rounded, np.rint(x))
    assert cast.tolist() == [0, 1, -2, -1, 127, -128, 127, 0, 3]
    np.testing.assert_allclose(powers, np.exp(x / 100), rtol=1e-6)
    np.testing.assert_array_equal(rectified, np.maximum(x, 0))


def test_popcount_counts_the_bits_of_the_type():
    [counts] = run([te.popcount], np.int8([-1, -8, 5, 0]), dtype="int4")
    assert counts.tolist() == [4, 1, 2, 0]


def doubling(target="llvm"):
    a = te.placeholder((4, 16), "float32", "a")
    b = te.compute(a.shape, lambda i, j: a[3 - i, j] * 2, "b")
    s = te.create_schedule(b.op)
    s[b].vectorize(b.op.axis[1])
    return accel.build(s, [a, b], target)


def test_vectorize_gives_vector_code():
    assert "fmul <16 x float>" in doubling().get_source()


@pytest.mark.parametrize(
    "cpu", ["x86-64", "haswell", "znver5"] if platform.machine() == "x86_64" else ["native"]
)
def test_code_for_any_named_cpu_runs_here(cpu):
    x, y = np.arange(64, dtype=np.float32).reshape(4, 16), np.empty((4, 16), np.float32)
    doubling(f"llvm -mcpu={cpu}")(x, y)
    np.testing.assert_array_equal(y, x[::-1] * 2)


def test_an_unknown_cpu_is_refused():
    with pytest.raises(DeviceError, match="unknown -mcpu=pentium9; .* native"):
        doubling("llvm -mcpu=pentium9")


def test_an_output_may_be_its_own_input():
    x = np.arange(64, dtype=np.float32).reshape(4, 16)
    wanted = x[::-1] * 2
    doubling()(x, x)
    np.testing.assert_array_equal(x, wanted)


GOOD = np.zeros((4, 16), np.float32)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([GOOD], "takes a, b, but got 1"),
        (
            [GOOD[:2], GOOD],
            r"a must be float32 of shape \(4, 16\), but it is float32 of shape \(2,",
        ),
        ([GOOD.astype(float), GOOD], "but it is float64"),
        ([np.asfortranarray(GOOD), GOOD], "strides"),
        ([GOOD, np.frombuffer(bytes(256), np.float32).reshape(4, 16)], "read-only"),
        ([GOOD.tolist(), GOOD], "must be an array, not list"),
        ([accel.nd.array(GOOD, accel.ext_dev()), GOOD], "arrays are on sim"),
    ],
)
def test_wrong_arguments_are_refused(args, message):
    with pytest.raises(DeviceError, match=message):
        doubling()(*args)


@pytest.mark.parametrize("lanes", [None, 8, 16, 64])
@pytest.mark.parametrize("types", [("float32", "int8"), ("int64", "int8"), ("int64", "int32")])
def test_a_narrowing_store_stays_within_its_tensor(types, lanes):
    for length in (9, 17, 33, 65):
        a = te.placeholder((3, length), types[0])
        b = te.compute(a.shape, lambda i, j, a=a: (a[i, j] * a[0, j] - 5).astype(types[1]))
        s = te.create_schedule(b.op)
        if lanes:
            s[b].vectorize(s[b].split(b.op.axis[1], lanes)[1])
        memory = np.full(3 * length + 64, 77, types[1])
        accel.build(s, [a, b])(np.ones(a.shape, types[0]), memory[: 3 * length].reshape(b.shape))
        assert memory.tolist() == [-4] * (3 * length) + [77] * 64


def test_vector_code_does_not_double_with_each_nested_guard():
    def lines_for(count):
        parts = [te.placeholder((5,), "int32", f"x{n}") for n in range(count)]

        def joined(i, n=0):
            own = parts[n][i - 5 * n]
            return own if n == count - 1 else te.if_then_else(i < 5 * n + 5, own, joined(i, n + 1))

        y = te.compute((5 * count,), lambda i: joined(i))
        s = te.create_schedule(y)
        s[y].vectorize(s[y].split(y.op.axis[0], 16)[1])
        x, found = np.arange(5 * count, dtype=np.int32), np.zeros(5 * count, np.int32)
        accel.build(s, [*parts, y], "llvm")(*np.split(x, count), found)
        np.testing.assert_array_equal(found, x)
        cpu = processor(accel.target.create("llvm"))
        return generate(accel.lower(s, [*parts, y]), cpu, "kernel").count("\n")

    assert lines_for(8) < 6 * lines_for(4)
