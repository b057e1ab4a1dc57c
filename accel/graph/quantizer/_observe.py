"""Running a model in onnxruntime, and keeping what its tensors hold."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from accel.errors import ModelError

Feed = Mapping[str, np.ndarray]

_KEPT_VALUES = 1 << 17  # of each tensor
_LEAST_ROWS = 256


@contextlib.contextmanager
def _as_model_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise ModelError(f"onnxruntime cannot run the model: {error}") from None


def open_session(
    model: onnx.ModelProto, folded: Path | None = None, unwanted: Sequence[str] = ()
) -> Any:
    """It runs each node as written, unless it is to save the `folded` model."""
    import onnxruntime

    options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_BASIC if folded else levels.ORT_DISABLE_ALL
    options.optimized_model_filepath, options.log_severity_level = str(folded or ""), 4
    with _as_model_errors():
        return onnxruntime.InferenceSession(
            model.SerializeToString(),
            options,
            ["CPUExecutionProvider"],
            disabled_optimizers=list(unwanted),
        )


class Session:
    """Called with a model's inputs, it gives those of the `names` that are arrays of numbers."""

    def __init__(self, model: onnx.ModelProto, names: Sequence[str]) -> None:
        outputs, self._names = model.graph.output, list(dict.fromkeys(names))
        known = [each.name for each in outputs]
        outputs.extend(onnx.ValueInfoProto(name=n) for n in self._names if n not in known)
        try:
            self._session = open_session(model)
        finally:
            del outputs[len(known) :]

    def __call__(self, feed: Feed) -> dict[str, np.ndarray]:
        with _as_model_errors():
            results = self._session.run(self._names, dict(feed)) if self._names else []
        pairs = zip(self._names, results, strict=True)
        return {n: x for n, x in pairs if isinstance(x, np.ndarray) and x.dtype.kind in "biuf"}


class Observed(NamedTuple):
    """A tensor as rows along its last axis: some of them, and the extremes of each column."""

    rows: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def largest(self) -> np.ndarray:
        return np.maximum(-self.low, self.high)

    def times(self, factors: np.ndarray) -> "Observed":
        return Observed(*(each * factors for each in self))


def observe(
    model: onnx.ModelProto, names: Sequence[str], feeds: Sequence[Feed]
) -> dict[str, Observed]:
    session, rng = Session(model, names), np.random.default_rng(0)
    rows: dict[str, list[np.ndarray]] = {name: [] for name in names}
    ends: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    for number, feed in enumerate(feeds):
        for name, values in session(feed).items():
            own = values.reshape(-1, (1, *values.shape)[-1])
            low, high = own.min(axis=0), own.max(axis=0)
            least, most = ends.get(name, (low, high))
            ends[name] = np.minimum(low, least), np.maximum(high, most)
            quota = max(_KEPT_VALUES // own.shape[1], _LEAST_ROWS) / len(feeds)
            count = int(quota * (number + 1)) - int(quota * number)
            rows[name].append(own[rng.permutation(len(own))[:count]])
    for name in (name for name, own in ends.items() if not np.isfinite(own).all()):
        raise ModelError(f"the samples put an infinity or NaN in {name!r}, which no scale covers")
    return {name: Observed(np.concatenate(rows[name]), *ends[name]) for name in names}
