"""The files of an exported model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from accel.backends.c import value_type
from accel.errors import ModelError
from accel.graph._compile import compile_graph
from accel.graph._model import Model, batch_of
from accel.graph.exported._source import Source, label
from accel.graph.plan import ALIGNMENT, Buffer
from accel_plumbing import FilePath, packaged, render, write_project
from sim.rtl.internal import DRAM_ALIGNMENT, hosting_files, isa_id

_GENERATED = ("model.h", "model.c", "kernels.h", "kernels.c", "constants.c")
_ONLY_WITH_A_CORE = ("accel_program", "linux", "verilator")
_BENCH_BYTES = 32 << 20  # The bench's memory grows by this much, so that most models share a build.


class Port(NamedTuple):
    """An input or an output of a pass."""

    name: str
    dtype: str
    type: str
    shape: tuple[int, ...]
    bytes: int
    address: int


def export(model: Model, folder: FilePath, *inputs: ArrayLike) -> int:
    """Write a model as a C99 project, which runs it with no Python, heap or operating system.

    `inputs` are samples, as for calling the model. `make test` there holds the project to the
    model's own outputs for them. It returns the bytes of the project's arena.
    """
    if not isinstance(model, Model):
        raise ModelError("export takes a model from accel.compile or accel.load")
    if model.device.target not in ("vta", "llvm"):  # Its layers may be fused as no host's are.
        model = compile_graph(model._graph, "cpu", model.config)
    source, samples = Source(model._units), _samples_per_pass(model)
    has_core = bool(source.jobs)
    bench_bytes = source.arena_bytes + -source.arena_bytes % _BENCH_BYTES
    values = {
        "source": source,
        "inputs": _ports(source.plan.inputs),
        "outputs": _ports(source.plan.outputs),
        "samples": samples,
        "has_core": has_core,
        "has_test": bool(inputs),
        "alignment": DRAM_ALIGNMENT if has_core else ALIGNMENT,
        "isa_id": isa_id(model.config),
        "bench_words": bench_bytes // model.config.bus_bytes,
    }
    files: dict[str, str | bytes] = {
        **{f"model/{name}": render((__package__,), name, **values) for name in _GENERATED},
        **{name: render((__package__,), name, **values) for name in ("Makefile", "README.md")},
    }
    unwanted = "no_core" if has_core else _ONLY_WITH_A_CORE
    for name, text in packaged(__package__, "driver").items():
        if not name.startswith(unwanted):
            files["main.c" if name == "main.c" else f"model/{name}"] = text
    for name, text in packaged(__package__, "platform").items():
        if not name.startswith(unwanted):
            files[f"platform/{name}"] = text
    if has_core:
        files |= hosting_files(model.config) | {"config.json": model.config.to_json()}
    if inputs:
        files |= _test_files(model, inputs, samples)
    write_project(files, folder)
    return source.arena_bytes


def _ports(buffers: Mapping[str, Buffer]) -> list[Port]:
    return [
        Port(label(name), t.dtype, value_type(t.dtype), t.shape, buffer.size, buffer.address)
        for name, buffer in buffers.items()
        for t in [buffer.layout.packed]
    ]


def _samples_per_pass(model: Model) -> int:
    """Into how many samples a file may cut a pass."""
    batch, graph = batch_of(model), model._graph
    ends = (*graph.inputs.values(), *graph.outputs.values())
    is_divisible = all(value.shape and value.shape[0] % max(batch, 1) == 0 for value in ends)
    return batch if batch and graph.samples == "free" and is_divisible else 1


def _test_files(model: Model, inputs: Sequence[ArrayLike], samples: int) -> dict[str, bytes]:
    passes = model.split(*inputs)
    results = [list(model._executor.run(each)[0].values()) for each in passes]

    def raw(arrays: Sequence[Sequence[np.ndarray]]) -> bytes:
        return b"".join(
            array.reshape(samples, array.size // samples)[number].tobytes()
            for each in arrays
            for number in range(samples)
            for array in each
        )

    return {"test/input.bin": raw(passes), "test/expected.bin": raw(results)}
