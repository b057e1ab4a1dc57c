"""`accel.quantize`."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from accel.errors import AccuracyWarning, ModelError
from accel.graph._accuracy import Accuracy, Deviation, Settings, Tally
from accel.graph._inputs import split_passes
from accel.graph.ir import Cast, Graph, Input
from accel_plumbing import FilePath, write_atomically
from isa import Config, Extension

_LARGE_ERROR = 0.25  # which goes with a cosine of 0.97
_MOST_CHECKED = 32  # samples


def quantize(
    model: FilePath,
    *calibration: ArrayLike,
    output: FilePath,
    config: Config | FilePath | None = None,
    method: str = "minmax",
    keep_float: Sequence[str] = (),
    weight_bits: int = 8,
    group_size: int = 0,
    smoothing: float | None = None,
) -> Accuracy:
    """Write `model` in QDQ form. Each input has its calibration samples along its first axis.

    Tensors that need 16 bits get them if `config` has those, and otherwise stay floats. The
    `method` of choosing a range is `minmax`, `percentile` or `mse`. `keep_float` has names of
    nodes, patterns of names, or operators. With a `group_size`, a matrix has a scale for each group
    of so many inputs. `smoothing` is a strength from 0 to 1, in place of the best for each tensor.

    The errors of the layers that it returns are those of their own roundings alone.
    """
    from accel.graph.onnx import OnnxModel, load_onnx
    from accel.graph.quantizer import quantized

    hardware = Config.load(config or Config.current())
    has_wide = hardware.has(Extension.VECTOR) and hardware.has(Extension.TABLES)
    patterns = [keep_float] if isinstance(keep_float, str) else keep_float
    settings = Settings(has_wide, method, patterns, weight_bits, group_size, smoothing)
    proto, arrays = load_onnx(model), [np.asarray(x) for x in calibration]
    inputs = OnnxModel(proto).input_types([x.shape for x in arrays])
    if any("Quant" in node.op_type or "QLinear" in node.op_type for node in proto.graph.node):
        raise ModelError(f"{model} is quantised already")
    ends = {name: Input(tensor).named(name) for name, tensor in inputs.items()}
    passes, _ = split_passes(
        Graph(ends, {name: Cast(v, "int8").named() for name, v in ends.items()}), arrays
    )
    feeds = [
        {n: x.astype(t.dtype, copy=False) for (n, t), x in zip(inputs.items(), own, strict=True)}
        for own in passes
    ]

    result, errors = quantized(proto, feeds, settings)
    checked = feeds[:: -(-len(feeds) // _MOST_CHECKED)]
    accuracy = Accuracy(_deviations(result, load_onnx(model), checked), dict(errors))
    with write_atomically(output) as file:
        file.write(result.SerializeToString())
    if accuracy.outputs:
        _warn_if_far(accuracy)
    return accuracy


def _deviations(
    model: Any, reference: Any, feeds: Sequence[Mapping[str, np.ndarray]]
) -> dict[str, Deviation]:
    from accel.graph.quantizer import Session

    names, tallies = [each.name for each in model.graph.output], defaultdict[str, Tally](Tally)
    own, wanted = (Session(each, names) for each in (model, reference))
    for feed in feeds:
        found = own(feed)
        for name, f in wanted(feed).items():
            if found[name].shape == f.shape:  # The number of boxes that are found may differ.
                tallies[name].add(found[name], f)
    return {name: tally.deviation for name, tally in tallies.items()}


def _warn_if_far(accuracy: Accuracy) -> None:
    name, (error, cosine) = max(accuracy.outputs.items(), key=lambda item: item[1].error)
    if error > _LARGE_ERROR:
        worst = ", ".join(f"{n!r} ({accuracy.layers[n]:.1%})" for n in accuracy.worst())
        warnings.warn(
            f"the output {name!r} is far from the float model's: its error is {error:.1%}, and its "
            f"cosine {cosine:.3f}. These layers lose the most: {worst}. Try leaving them in float, "
            "another method of calibration, or more samples",
            AccuracyWarning,
            stacklevel=3,
        )
