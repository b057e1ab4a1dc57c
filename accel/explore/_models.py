"""The models of a study, for each number of samples in a pass."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from accel.errors import ModelError
from accel.graph import Graph, imported, is_compiled, open_importer, read_source
from isa import Config


class Models(NamedTuple):
    """`graphs` has each model by its name, for each number of samples or else for None.

    `config` is that of the first model that is a compiled one.
    """

    graphs: dict[int | None, dict[str, Graph]]
    config: Config | None

    @property
    def names(self) -> list[str]:
        return list(next(iter(self.graphs.values())))

    @staticmethod
    def read(
        paths: Sequence[Path], shapes: Sequence[Sequence[int]] = (), samples: Sequence[int] = ()
    ) -> "Models":
        """Each goes by its file's stem, or by its whole path if two have the same."""
        stems = [path.stem for path in paths]
        named = {str(p) if stems.count(p.stem) > 1 else p.stem: p for p in paths}
        sources = {name: read_source(path, shapes) for name, path in named.items()}
        graphs: dict[int | None, dict[str, Graph]] = {
            count: {name: _batched(named[name], own.graph, count) for name, own in sources.items()}
            for count in samples
        }
        as_given = {name: source.graph for name, source in sources.items()}
        config = next((source.config for source in sources.values() if source.config), None)
        return Models(graphs or {None: as_given}, config)


def _batched(path: Path, graph: Graph, samples: int) -> Graph:
    shapes = [(samples, *value.shape[1:]) for value in graph.inputs.values()]

    def has_them(graph: Graph) -> bool:
        return [value.shape for value in graph.inputs.values()] == shapes

    if not has_them(graph) and not is_compiled(path):
        graph = imported(open_importer(path), shapes)
    if not has_them(graph):
        raise ModelError(
            f"{path} cannot take {samples} sample(s) in a pass, since its first axis is fixed; "
            "give a model in which that axis is symbolic"
        )
    return graph
