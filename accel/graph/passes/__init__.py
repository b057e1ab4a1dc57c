"""The passes that all importers share. Each takes a graph and gives a new one."""

import functools
from collections.abc import Callable, Iterator, Mapping

from accel.graph.ir import Graph, verify
from accel.graph.passes._absorb import absorb_roundings
from accel.graph.passes._attention import MASKED, attention_of
from accel.graph.passes._batch import keeps_samples_apart
from accel.graph.passes._borders import absorb_borders
from accel.graph.passes._constants import fold_constants
from accel.graph.passes._dynamic import expose_products
from accel.graph.passes._early import quantize_early
from accel.graph.passes._lengths import find_lengths
from accel.graph.passes._moves import find_moves, follow_rows
from accel.graph.passes._names import name_uniquely
from accel.graph.passes._recognize import recognize
from accel.graph.passes._simplify import simplify
from accel.graph.passes._sizes import treats_samples_alike
from accel.graph.passes._tables import tabulate
from accel.graph.passes._transposes import sink_transposes
from accel.graph.passes._vectors import find_vector_work
from accel.graph.passes.integers import find_integers
from isa import Config

__all__ = [
    "HARDWARE_PASSES",
    "MASKED",
    "PASSES",
    "attention_of",
    "find_lengths",
    "fold_constants",
    "keeps_samples_apart",
    "lowered",
    "recognized",
    "stages",
    "treats_samples_alike",
]

Pass = Callable[[Graph], Graph]

# By the name that `accel compile --print-after` takes, in the order in which they run.
PASSES: Mapping[str, tuple[Pass, ...]] = {
    "import": (),
    "constants": (fold_constants,),
    "simplify": (simplify,),
    "recognize": (recognize, expose_products),
    "transposes": (sink_transposes, simplify, absorb_borders, quantize_early),
    "integers": (find_integers, simplify),
    "absorb": (
        absorb_roundings,
        absorb_borders,
        functools.partial(fold_constants, keep_quantized=False),
        name_uniquely,
    ),
}

# These come last. They change nothing for a config that lacks the units that they are for.
HARDWARE_PASSES: Mapping[str, Callable[[Graph, Config], Graph]] = {
    "tables": tabulate,
    "moves": find_moves,
    "vectors": find_vector_work,
    "rows": follow_rows,
}


def stages(graph: Graph, config: Config | None = None) -> Iterator[tuple[str, Graph]]:
    """The name of each pass, and the graph after it. With no `config`, for any hardware."""
    for name, steps in PASSES.items():
        for step in steps:
            graph = find_integers(graph, config) if step is find_integers else step(graph)
        yield name, graph
    for name, adapt in HARDWARE_PASSES.items() if config else ():
        adapted = adapt(graph, config)  # type: ignore[arg-type]
        graph = graph if adapted is graph else name_uniquely(adapted)
        yield name, graph


def recognized(graph: Graph) -> Graph:
    """The graph with its activations and norms whole, and still in real numbers."""
    return recognize(simplify(fold_constants(graph)))


def lowered(graph: Graph, config: Config | None = None) -> Graph:
    """The graph after all passes, which is what gets placed."""
    *_, (_, result) = stages(graph, config)
    verify(result)
    return result
