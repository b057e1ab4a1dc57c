"""Comparing hardware configs for some models. Internal: users call `accel explore`."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import sim.rtl
from accel.errors import ModelError
from accel.explore._axes import SIZES_OF
from accel.explore._measure import Figures, Method, Rank, measure
from accel.explore._models import Models
from accel.explore._page import page
from accel.explore._parts import Part
from accel.explore._points import Point, Status, judged, reasons
from accel.explore._space import Space, configured
from accel.explore._study import Study
from accel.tune.internal import Failure, Workers
from accel_plumbing import Files, check_replaceable, write_project
from isa import Config, ConfigError, Error

__all__ = [
    "PAGE",
    "TABLE",
    "Method",
    "Models",
    "Part",
    "Rank",
    "Space",
    "Status",
    "Study",
    "check_folder",
    "explore",
    "reasons",
    "save",
]

TABLE, PAGE = "points.csv", "index.html"


def explore(
    models: Models,
    space: Space,
    base: Config,
    method: Method,
    workers: Workers,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Study:
    points = _points(space, base)
    done, total = itertools.count(1), sum(bool(point.config) for point in points)
    progress(0, total)
    for samples, graphs in models.graphs.items():
        legal = [(n, p.config) for n, p in enumerate(points) if p.config and p.samples == samples]
        job = functools.partial(measure, graphs, method)
        for position, result in workers.map(job, [config for _, config in legal]):
            index = legal[position][0]
            points[index] = _measured(points[index], result)
            progress(next(done), total)
    if not any(point.figures for point in points):
        raise ModelError("\n".join(["no point of the space can be built:", *reasons(points)]))
    return Study(space, base, judged(points, space.part, method.rank), models.names, method)


def _measured(point: Point, result: Mapping[str, Figures] | Failure) -> Point:
    if isinstance(result, Failure):
        return dataclasses.replace(point, reason=f"the model fails: {result.reason}")
    return dataclasses.replace(point, figures=Figures.total(list(result.values())), models=result)


def save(study: Study, folder: Path, title: str) -> None:
    """In place of an earlier study, but never of a file that the user made or edited."""
    views = {TABLE: study.to_csv(), PAGE: page(study, title)}
    write_project({**_configs(study.points), **views}, folder)


def check_folder(space: Space, base: Config, folder: Path) -> None:
    """Refuse now what `save` would refuse after all the work."""
    check_replaceable({**_configs(_points(space, base)), TABLE: "", PAGE: ""}, folder)


def _points(space: Space, base: Config) -> list[Point]:
    points = []
    for number, settings in enumerate(space, 1):
        name = f"p{number:0{len(str(len(space)))}}"
        try:
            config = configured(base, settings)
            points.append(Point(name, settings, config, sim.rtl.estimate(config)))
        except ConfigError as error:
            points.append(Point(name, settings, reason=str(error)))
    _require_effect(space, [point.config for point in points if point.config])
    return points


def _require_effect(space: Space, configs: Sequence[Config]) -> None:
    """Without this, a study would show equal points as if their key made no difference."""
    for key, extension in SIZES_OF.items():
        if key in space.varied and configs and not any(each.has(extension) for each in configs):
            raise Error(
                f"{key} sizes the {extension} extension, which no point has; "
                f'add base = "gen2" or {extension} = true to the space'
            )


def _configs(points: Sequence[Point]) -> Files:
    return {point.file: point.config.to_json() for point in points if point.config}
