"""Running a model on a set of samples, a few at a time and on all cores."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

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
from accel.runtime import gpu_driver
from accel.samples._classes import boundary_of, class_numbers, predicted_classes
from accel.samples._files import Samples
from accel_plumbing import FilePath

# A thread takes several passes at a time, within these bounds, so that handing them over is cheap.
_MOST_PASSES, _MOST_VALUES = 16, 1 << 16

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_Inputs = Sequence[np.ndarray]


@dataclass(frozen=True)
class Evaluation:
    """The outputs for `count` samples. `last` is the last pass, which has the table of layers.

    `classes` is set for a classifier, and `top1` counts those of them that match their label.
    """

    count: int
    outputs: dict[str, np.ndarray]
    last: Run
    classes: np.ndarray | None
    top1: int | None
    check: Check | None
    accuracy: Accuracy | None


class _Done(NamedTuple):
    inputs: _Inputs
    run: Run
    finding: Finding | None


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
    threads = 1 if in_turn or gpu_driver(model.device) else thread_count()

    def work(share: Sequence[tuple[int, _Inputs]]) -> list[_Done]:
        done = []
        for number, given in share:
            [inputs] = model.split(*given)
            run, what = model.run(*inputs), f"sample {number * batch}"
            done.append(_Done(inputs, run, checker.examine(run, inputs, what) if checker else None))
        return done

    numbered = enumerate(itertools.islice(_passes(model, samples, available), passes))
    values = sum(math.prod(tensor.shape) for tensor in model.inputs.values())
    size = max(min(_MOST_PASSES, _MOST_VALUES // max(values, 1), passes // (4 * threads)), 1)
    shares = iter(lambda: list(itertools.islice(numbered, size)), [])
    results: list[dict[str, np.ndarray]] = []
    progress(0, passes)
    for done in _in_order(work, shares, threads):
        for inputs, _, finding in done:
            if checker and finding:
                checker.add(finding)
            if comparison:
                comparison.add(inputs)
        results.append(model.join([each.run.outputs for each in done]))
        progress(min(len(results) * size, passes), passes)

    outputs = first_samples(model, model.join(results), count, passes)
    scores, source = next(iter(outputs.values())), next(iter(graph_of(model).outputs.values()))
    classes = predicted_classes(scores, count, boundary_of(source))
    top1 = None if classes is None or labels is None else int((classes == labels[:count]).sum())
    accuracy = comparison.accuracy if comparison else None
    return Evaluation(count, outputs, done[-1].run, classes, top1, checker, accuracy)


def _passes(model: Model, samples: Samples, passes: int) -> Iterator[_Inputs]:
    if passes == 1:
        return iter([samples.arrays])
    pairs = zip(samples.sources, model.inputs.values(), strict=True)
    return zip(
        *(source.parts(math.prod(tensor.shape[:1])) for source, tensor in pairs), strict=True
    )


def _in_order(
    work: Callable[[_Item], _Result], items: Iterator[_Item], threads: int
) -> Iterable[_Result]:
    """As an executor's `map`, which would take all the items at once.

    The first runs alone, since it builds what the others need.
    """
    yield work(next(items))
    if threads == 1:
        yield from map(work, items)
        return
    pool, pending = ThreadPoolExecutor(threads), deque[Future[_Result]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(cancel_futures=True)
