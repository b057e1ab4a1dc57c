"""Running a model on a set of samples, a few at a time and on all cores."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from accel.backends.llvm import thread_count
from accel.graph import (
    Accuracy,
    Check,
    Comparison,
    Finding,
    Model,
    Run,
    batch_of,
    count_passes,
    first_samples,
    graph_of,
)
from accel.samples._classes import boundary_of, class_numbers, predicted_classes
from accel.samples._cores import in_order
from accel.samples._files import Samples
from accel_plumbing import FilePath

# A core takes several passes at a time, within these bounds, so that handing them over is cheap.
_MOST_PASSES, _MOST_VALUES = 16, 1 << 16

_Inputs = Sequence[np.ndarray]
_Share = Sequence[tuple[int, _Inputs]]  # some passes, with their numbers


@dataclass(frozen=True)
class Evaluation:
    """The outputs for `count` samples. `first` is the first pass, which has the table of layers.

    `classes` is set for a classifier, and `top1` counts those of them that match their label.
    """

    count: int
    outputs: dict[str, np.ndarray]
    first: Run
    classes: np.ndarray | None
    top1: int | None
    check: Check | None
    accuracy: Accuracy | None


def evaluate(
    model: Model,
    samples: Samples,
    limit: int | None = None,
    check: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
    against: FilePath | None = None,
    *,
    in_turn: bool = False,
) -> Evaluation:
    """Run the first `limit` samples. Only their outputs are kept.

    With `check`, each pass is compared with the CPU's, and with `against`, with that float model's.
    With `in_turn`, no two passes run at once.
    """
    (available, total), batch = count_passes(graph_of(model), samples.shapes), batch_of(model)
    count = min(total, limit or total)
    labels = None if samples.labels is None else class_numbers(samples.labels, total, samples.path)
    checker, comparison = Check(model) if check else None, against and Comparison(model, against)
    passes = min(-(-count // batch), available)
    runs_apart = not in_turn and (model.device.target == "vta" or model.device.name == "cpu")
    cores = min(thread_count(), passes - 1) if runs_apart else 1
    results: list[dict[str, np.ndarray]] = []

    def run(number: int, given: _Inputs) -> tuple[Run, Finding | None]:
        [inputs] = model.split(*given)
        done = model.run(*inputs)
        return done, checker.examine(done, inputs, f"sample {number * batch}") if checker else None

    def work(share: _Share) -> tuple[dict[str, np.ndarray], Sequence[Finding | None]]:
        runs, findings = zip(*itertools.starmap(run, share), strict=True)
        return model.join([each.outputs for each in runs]), findings

    def keep(share: _Share, joined: dict[str, np.ndarray], found: Sequence[Finding | None]) -> None:
        results.append(joined)
        for (_, given), finding in zip(share, found, strict=True):
            if checker and finding:
                checker.add(finding)
            if comparison:
                comparison.add(model.split(*given)[0])
        progress(share[-1][0] + 1, passes)

    progress(0, passes)
    numbered = enumerate(itertools.islice(_passes(model, samples, available), passes))
    first, finding = run(*(opening := next(numbered)))  # It builds what the other passes need.
    keep([opening], first.outputs, [finding])
    values = sum(math.prod(tensor.shape) for tensor in model.inputs.values())
    size = max(min(_MOST_PASSES, _MOST_VALUES // max(values, 1), passes // (4 * cores or 1)), 1)
    shares = iter(lambda: list(itertools.islice(numbered, size)), [])
    for share, done in in_order(work, shares, cores):
        keep(share, *done)

    outputs = first_samples(model, model.join(results), count, passes)
    scores, source = next(iter(outputs.values())), next(iter(graph_of(model).outputs.values()))
    classes = predicted_classes(scores, count, boundary_of(source))
    top1 = None if classes is None or labels is None else int((classes == labels[:count]).sum())
    accuracy = comparison.accuracy if comparison else None
    return Evaluation(count, outputs, first, classes, top1, checker, accuracy)


def _passes(model: Model, samples: Samples, passes: int) -> Iterator[_Inputs]:
    if passes == 1:
        return iter([samples.arrays])
    pairs = zip(samples.sources, model.inputs.values(), strict=True)
    return zip(
        *(source.parts(math.prod(tensor.shape[:1])) for source, tensor in pairs), strict=True
    )
