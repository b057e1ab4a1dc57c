"""Real encoders, from their float files through `accel.quantize` to one Program on gen2.

    python benchmarks/encoders.py [minilm dinov2 whisper] [--rtl] [--beside RESNET18.onnx]

The models come from Hugging Face. MiniLM needs the package `tokenizers`. The other two are exported
first, which needs `torch`, `transformers` and `onnxscript`, and DINOv2 takes scikit-image's photos.
"""

import argparse
import functools
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from cpu import best_times, session, with_threads
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic

import accel

ROOT = Path(__file__).parent.parent
TOKENS = 128
UNSEEN = [
    "Hello!",
    "The cat sat on the mat.",
    "How do I bake sourdough bread at home?",
    "Photosynthesis turns light into chemical energy.",
    "A man plays the guitar on stage while the crowd cheers.",
    "Stocks fell sharply on Tuesday, after the central bank had raised its rates again.",
    "She walked along the beach at sunset, and thought of her grandmother and of the summers that "
    "they had spent in the little house by the sea, long before the road was built.",
    "The train was late, so we missed the ferry. " * 12,
]
PHOTOS = "astronaut cat coffee rocket camera brick grass gravel moon page text coins clock cell"


def minilm(folder):
    from tokenizers import Tokenizer

    name = "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.enable_padding(length=TOKENS)
    tokenizer.enable_truncation(TOKENS)

    def inputs(sentences):
        found = tokenizer.encode_batch(sentences)
        return [
            np.array([getattr(x, n) for x in found]) for n in ("ids", "attention_mask", "type_ids")
        ]

    def pooled(tokens, given):
        return (tokens * given[1][..., None]).sum(axis=1)

    known = re.split(r"(?<=\.)\s+", (ROOT / "docs/glossary.md").read_text())[:32]
    return hf_hub_download(name, "onnx/model.onnx"), inputs(known), inputs(UNSEEN), pooled


def exported(path, load, shape):
    if not path.exists():
        import torch
        import transformers

        model = load(transformers).eval()
        torch.onnx.export(model, (torch.zeros(shape),), path, external_data=False)
    return path


def dinov2(folder):
    from skimage import color, data, transform

    def prepared(photo):
        square = transform.resize(photo if photo.ndim == 3 else color.gray2rgb(photo), (224, 224))
        return ((square - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)

    def load(library):
        return library.AutoModel.from_pretrained("facebook/dinov2-small")

    photos = np.float32([prepared(getattr(data, name)()) for name in PHOTOS.split()])
    path = exported(folder / "dinov2.onnx", load, (1, 3, 224, 224))
    return path, [photos[::2]], [photos[1::2]], lambda tokens, _: tokens[:, 0]


def whisper(folder):
    """Its samples are seeded sounds with a pitch and harmonics, and not speech."""
    from transformers import WhisperFeatureExtractor

    def sound(rng):
        t = np.arange(30 * 16_000) / 16_000
        phase = 2 * np.pi * np.cumsum(120 + 60 * np.sin(t * rng.uniform(2, 5))) / 16_000
        voice = sum(
            np.sin(n * phase) * np.sin(t * rng.uniform(3, 20)) ** 2 / n for n in range(1, 20)
        )
        return 0.1 * voice * (np.sin(t * rng.uniform(4, 9)) > -0.3) + rng.normal(0, 0.002, len(t))

    def load(library):
        return library.WhisperModel.from_pretrained("openai/whisper-tiny").encoder

    sounds = [sound(np.random.default_rng(seed)) for seed in range(5)]
    spectra = WhisperFeatureExtractor()(
        sounds, sampling_rate=16_000, return_tensors="np"
    ).input_features
    path = exported(folder / "whisper.onnx", load, (1, 80, 3000))
    return path, [spectra[:3]], [spectra[3:]], lambda tokens, _: tokens.reshape(len(tokens), -1)


def compiling(path, shapes):
    """CPU seconds and peak MiB, in a process of its own."""
    code = (
        "import accel, sys, time; accel.compile; start = time.process_time();"
        f"accel.compile(sys.argv[1], config='gen2', shapes={shapes});"
        "print(time.process_time() - start, open('/proc/self/status').read().split('VmHWM:')[1])"
    )
    words = subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
    return float(words[0]), int(words[1]) // 1024


def measure(name, options):
    source, calibration, unseen, pooled = MODELS[name](options.folder)
    accel.quantize(
        source, *calibration, output=(path := options.folder / f"{name}_int.onnx"), config="gen2"
    )
    first = [x[:1] for x in unseen]
    shapes = [x.shape for x in first]
    model = accel.compile(path, "sim", "gen2", shapes=shapes)
    run, session = model.run(*first), onnxruntime.InferenceSession(source)
    names = [each.name for each in session.get_inputs()]
    pairs = [
        [
            pooled(tokens, sample).ravel()
            for tokens in (
                next(iter(model.run(*sample).outputs.values())),
                session.run(None, dict(zip(names, sample, strict=True)))[0],
            )
        ]
        for sample in model.split(*unseen)
    ]
    cosine = np.mean([y @ f / np.linalg.norm(y) / np.linalg.norm(f) for y, f in pairs])
    seconds, memory = compiling(path, shapes)
    print(
        f"{name}: {len(run.programs)} Program(s), {run.cycles:,} cycles, utilisation "
        f"{run.utilization:.1%}, cosine {cosine:.4f}; compiled in {seconds:.1f} s and {memory} MiB"
    )
    if options.beside:
        ratio = seconds / compiling(options.beside, [])[0]
        print(f"  {ratio:.2f} times as long as {options.beside.name}")
    for device in ["cpu", *["rtl"] * options.rtl]:
        other = accel.compile(path, device, "gen2", shapes=shapes).run(*first)
        is_same = all(np.array_equal(y, other.outputs[n]) for n, y in run.outputs.items())
        cycles = f", in {other.cycles:,} cycles" * (device == "rtl")
        print(f"  on {device}: {'the same' if is_same else 'OTHER'} outputs{cycles}")
    beside_onnxruntime(accel.compile(path, "cpu", "gen2", shapes=shapes), source, path, first)


def beside_onnxruntime(model, source, quantized, inputs):
    """On one thread. Its fastest form is usually the one from its own dynamic quantiser."""
    quantize_dynamic(source, dynamic := quantized.with_suffix(".dynamic.onnx"), ["MatMul"])
    calls = {"cpu": with_threads(1, lambda: model(*inputs))}
    for name, path in {"float": source, "our file": quantized, "dynamic int8": dynamic}.items():
        runner = session(str(path))
        feed = {each.name: x for each, x in zip(runner.get_inputs(), inputs, strict=True)}
        calls[f"onnxruntime, {name}"] = functools.partial(runner.run, None, feed)
    for name, seconds in best_times(calls, rounds=4, repeats=3).items():
        print(f"  {name}: {seconds * 1e3:.1f} ms")


MODELS = {each.__name__: each for each in (minilm, dinov2, whisper)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=["minilm"], metavar="|".join(MODELS))
    parser.add_argument("--folder", type=Path, default=Path("build"), help="for the ONNX files")
    parser.add_argument("--rtl", action="store_true", help="run the Verilog too")
    parser.add_argument("--beside", type=Path, help="a model whose compile time is the yardstick")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    for name in options.models:
        measure(name, options)
