"""Small transformers with seeded weights, spelt in the ways that exporters have."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper
from onnx_models import Network

f32 = np.float32
MS = "com.microsoft"


@dataclass(frozen=True)
class Encoder:
    """`Encoder().save(path)` writes one, and `samples(count)` gives a list of its inputs.

    `spelling` is `spelt`, `onnx` or `fused`. `start` is `ids`, `floats` or `picture`. `mask` is
    `keys`, `square`, `causal`, `bias` or None. `end` is `tokens`, `first` or `mean`.
    """

    tokens: int = 12
    heads: int = 2
    size: int = 16
    hidden: int = 48
    layers: int = 2
    spelling: str = "spelt"
    start: str = "ids"
    mask: str | None = "keys"
    norm_first: bool = False
    llama: bool = False  # RMS norms, and a gated SiLU
    packed: bool = False  # one product for queries, keys and values
    merged: bool = False  # samples and heads on one axis
    end: str = "tokens"
    outlier: float = 1.0

    @property
    def width(self):
        return self.heads * self.size

    @property
    def has_mask_input(self):
        return self.mask in ("keys", "square")

    def samples(self, count, seed=0):
        rng = np.random.default_rng(seed)
        first = {
            "ids": rng.integers(0, 50, (count, self.tokens)),
            "floats": rng.normal(size=(count, self.tokens, self.width)).astype(f32),
            "picture": rng.normal(size=(count, 3, 4, 4 * (self.tokens - 1))).astype(f32),
        }[self.start]
        keep = np.arange(self.tokens) < rng.integers(1, self.tokens + 1, (count, 1))
        return [first, keep.astype(np.int64)] if self.has_mask_input else [first]

    def save(self, path):
        return _Writer(self).save(path)


class _Writer:
    def __init__(self, encoder):
        self.e, self.net = encoder, Network(23 if encoder.spelling == "onnx" else 14)

    def save(self, path):
        e, net = self.e, self.net
        x = self.embedded()
        self.keep = net.input("n", e.tokens, dtype="int64") if e.has_mask_input else None
        self.added = self.additive_mask()
        x = x if e.norm_first else self.norm(x)
        for _ in range(e.layers):
            for part in (self.attention, self.feed_forward):
                x = net.Add(x, part(self.norm(x))) if e.norm_first else self.norm(part(x), x)
        x = self.norm(x) if e.norm_first else x
        if e.end == "first":
            x = net.Tanh(self.dense(net.Gather(x, 0, axis=1), e.width, 10))
        elif e.end == "mean":
            mean = net.ReduceMean(x, [1]) if net.opset > 17 else net.ReduceMean(x, axes=[1])
            x = self.dense(mean, e.width, 10)
        model = net.model(x)
        model.graph.output[0].CopyFrom(helper.make_tensor_value_info(x, TensorProto.FLOAT, None))
        path.write_bytes(model.SerializeToString())
        return path

    def numbers(self, *shape, spread=0.1):
        return self.net.rng.normal(0, spread, shape).astype(f32)

    def dense(self, x, inputs, outputs):
        weights = self.net.weights(outputs, inputs).T
        return self.net.Add(self.numbers(outputs), self.net.MatMul(x, weights))

    def embedded(self):
        e, net = self.e, self.net
        if e.start == "floats":
            return net.input("n", e.tokens, e.width)
        if e.start == "ids":
            x = net.Gather(
                self.numbers(50, e.width, spread=1), net.input("n", e.tokens, dtype="int64")
            )
        else:
            picture = net.input("n", 3, 4, 4 * (e.tokens - 1))
            x = net.Conv(
                picture, net.weights(e.width, 3, 4, 4), self.numbers(e.width), strides=[4, 4]
            )
            x = net.Transpose(net.Reshape(x, [0, e.width, -1]), perm=[0, 2, 1])
            shape = net.Concat(net.Slice(net.Shape(picture), [0], [1]), [1, e.width], axis=0)
            x = net.Concat(net.Expand(self.numbers(1, 1, e.width), shape), x, axis=1)
        return net.Add(x, self.numbers(1, e.tokens, e.width))

    def additive_mask(self):
        e, net = self.e, self.net
        if e.mask == "causal":
            return np.triu(np.full((1, 1, e.tokens, e.tokens), -np.inf, f32), 1)
        if e.mask == "bias":
            return self.numbers(1, e.heads, e.tokens, e.tokens, spread=1)
        if not self.keep:
            return None
        keep = net.Cast(net.Unsqueeze(self.keep, [1, 2]), to=TensorProto.FLOAT)
        if e.mask == "square" or e.spelling == "onnx":
            keep = net.Expand(keep, [1, 1, e.tokens, e.tokens])
        return net.Mul(net.Sub(f32(1), keep), np.finfo(f32).min)

    def norm(self, x, skip=None):
        e, net = self.e, self.net
        gain, bias = 1 + self.numbers(e.width), self.numbers(e.width)
        gain[3] *= e.outlier
        if e.spelling == "fused" and skip:
            op = "SkipSimplifiedLayerNormalization" if e.llama else "SkipLayerNormalization"
            return getattr(net, op)(x, skip, *[gain, bias][: 2 - e.llama], domain=MS)
        x = net.Add(x, skip) if skip else x
        if e.spelling == "onnx":
            return (
                net.RMSNormalization(x, gain) if e.llama else net.LayerNormalization(x, gain, bias)
            )
        x = x if e.llama else net.Sub(x, net.ReduceMean(x, axes=[-1]))
        variance = net.ReduceMean(net.Pow(x, f32(2)), axes=[-1])
        x = net.Mul(net.Div(x, net.Sqrt(net.Add(variance, f32(1e-5)))), gain)
        return x if e.llama else net.Add(x, bias)

    def attention(self, x):
        e, net = self.e, self.net
        if e.spelling == "fused" and e.packed:
            keep = net.Cast(self.keep, to=TensorProto.INT32) if self.keep else ""
            options = {"num_heads": e.heads, "unidirectional": int(e.mask == "causal")}
            weights, bias = net.weights(3 * e.width, e.width).T, self.numbers(3 * e.width)
            extra = ["", self.added] if e.mask == "bias" else []
            mixed = net.Attention(x, weights, bias, keep, *extra, domain=MS, **options)
            return self.dense(mixed, e.width, e.width)
        if e.packed:
            whole = self.dense(x, e.width, 3 * e.width)
            whole = net.Transpose(net.Reshape(whole, [0, 0, 3, e.heads, -1]), perm=[2, 0, 3, 1, 4])
            parts = [net.Gather(whole, i, axis=0) for i in range(3)]
        else:
            parts = [self.dense(x, e.width, e.width) for _ in range(3)]
            if e.spelling == "fused":
                keep = net.Cast(self.keep, to=TensorProto.INT32) if self.keep else ""
                bias = "" if self.keep or self.added is None else self.added.clip(-1e4)
                mixed = net.MultiHeadAttention(*parts, "", keep, bias, domain=MS, num_heads=e.heads)
                return self.dense(mixed, e.width, e.width)
            parts = [
                net.Transpose(net.Reshape(p, [0, 0, e.heads, -1]), perm=[0, 2, 1, 3]) for p in parts
            ]
        mask = [] if self.added is None else [self.added]
        mixed = net.Attention(*parts, *mask) if e.spelling == "onnx" else self.spelt(*parts, *mask)
        mixed = net.Reshape(net.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, -1])
        return self.dense(mixed, e.width, e.width)

    def spelt(self, query, key, value, mask=None):
        e, net = self.e, self.net

        def shaped(x, *front):
            return net.Reshape(x, [-1, *front, e.tokens, e.tokens]) if e.merged else x

        if e.merged:
            query, key, value = (
                net.Reshape(x, [-1, e.tokens, e.size]) for x in (query, key, value)
            )
        flipped = net.Transpose(key, perm=[0, 2, 1] if e.merged else [0, 1, 3, 2])
        scores = net.Div(net.MatMul(query, flipped), f32(e.size**0.5))
        if mask is not None:
            scores = shaped(net.Add(shaped(scores, e.heads), mask))
        mixed = net.MatMul(net.Softmax(scores), value)
        return net.Reshape(mixed, [-1, e.heads, e.tokens, e.size]) if e.merged else mixed

    def feed_forward(self, x):
        e, net = self.e, self.net
        h = self.dense(x, e.width, e.hidden)
        if e.llama:
            h = net.Mul(net.Mul(h, net.Sigmoid(h)), self.dense(x, e.width, e.hidden))
        elif e.spelling == "fused":
            h = net.BiasGelu(h, self.numbers(e.hidden), domain=MS)
        elif e.spelling == "onnx":
            h = net.Gelu(h)
        else:
            h = net.Mul(net.Mul(h, net.Add(net.Erf(net.Div(h, f32(2**0.5))), f32(1))), f32(0.5))
        return self.dense(h, e.hidden, e.width)
