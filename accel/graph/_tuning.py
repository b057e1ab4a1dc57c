"""A model's layers as tasks to tune, and a log's schedules in place of their defaults.

This changes neither placement, fusion nor layouts. `_regrouping` chooses chains beforehand.
"""

import dataclasses
import functools
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from accel.graph.plan import Placed, Slot, Stretch, stretches
from accel.strategy import Choice
from accel.target import Target
from accel.tune.internal import (
    Candidate,
    Key,
    LayerTask,
    Log,
    Picks,
    Plan,
    Record,
    Search,
    Step,
    digest,
    line_of,
    settle,
    winner,
)

# Timings of a whole Program: as many as hold so many instructions, within these bounds.
_INSTRUCTIONS, _FEWEST_TIMINGS, _MOST_TIMINGS = 300_000, 32, 200


class Network:
    """Placed layers. Those of one workload share a task."""

    def __init__(self, layers: Sequence[Placed], outputs: Collection[Slot]) -> None:
        self.layers = layers
        self.stretches = [unit for unit in stretches(layers, outputs) if isinstance(unit, Stretch)]
        distinct: dict[object, LayerTask] = {}
        self._tasks: dict[Slot, LayerTask] = {}
        for placed in layers:
            task = _task(placed)
            self._tasks[placed.kernel.result] = distinct.setdefault((task.key, task.layouts), task)

    def task(self, placed: Placed) -> LayerTask:
        return self._tasks[placed.kernel.result]

    def tasks(self, target: Target) -> list[LayerTask]:
        """Those on `target` that have a choice."""
        own = dict.fromkeys(t for t in self._tasks.values() if t.target.kind == target.kind)
        return [task for task in own if target.kind == "vta" or _has_choice(task)]

    def missing(self, target: Target, log: Log) -> bool:
        return not all(winner(log, task) for task in self.tasks(target)) or not all(
            self.plan(stretch, log) for stretch in self.stretches
        )

    def tune(self, target: Target, search: Search) -> None:
        search.explore(tasks := self.tasks(target))
        search.crown(tasks)
        for stretch in self.stretches:
            while not self._settle(stretch, search):
                search.crown(tasks)

    def plan(self, stretch: Stretch, log: Log) -> Plan | None:
        plans = sorted(self._plans(stretch, log), key=lambda plan: (plan.cycles, plan.among))
        return plans[0] if plans else None

    def entries(self, log: Log) -> dict[Slot, tuple[Candidate, Record | Plan]]:
        """By a layer's output: the log's candidate for it, and the entry that has it."""
        found: dict[Slot, tuple[Candidate, Record | Plan]] = {}
        for stretch in self.stretches:
            if plan := self.plan(stretch, log):
                for placed, step in zip(stretch.layers, plan.steps, strict=True):
                    found[placed.kernel.result] = step.candidate, plan
        for output, task in self._tasks.items():
            if output not in found and (record := winner(log, task)):
                found[output] = record.candidate, record
        return found

    def _key(self, stretch: Stretch) -> Key:
        numbers: dict[str, int] = {}
        wiring = [
            (
                numbers.setdefault(slot.name, len(numbers)),
                slot.data is None,
                slot.name in stretch.kept,
            )
            for placed in stretch.layers
            for slot, _ in (*placed.feeds, placed.result)
        ]
        workloads = [self.task(placed).key.workload for placed in stretch.layers]
        summary = f"a Program of {len(workloads)} layers"
        return Key.of(stretch.layers[0].target, summary, (workloads, wiring))

    def _plans(self, stretch: Stretch, log: Log) -> Iterator[Plan]:
        tasks = list(map(self.task, stretch.layers))
        for plan in log.plans[self._key(stretch)]:
            if len(plan.steps) == len(tasks) and all(
                step.candidate == task.default or _works(task, step.candidate, log)
                for task, step in zip(tasks, plan.steps, strict=True)
            ):
                yield plan

    def _settle(self, stretch: Stretch, search: Search) -> bool:
        """Log a plan for a Program, unless one of its candidates turns out to be wrong."""
        tasks, log = list(map(self.task, stretch.layers)), search.log
        finalists = [search.finalists(task) for task in tasks]
        among = digest(finalists)
        if any(plan.among == among for plan in self._plans(stretch, log)):
            return True
        jobs = [[(task, each) for each in own] for task, own in zip(tasks, finalists, strict=True)]
        routines = search.routines(dict.fromkeys(job for own in jobs for job in own))
        size = sum(len(routines[task, task.default].drafts) for task in tasks)
        effort = min(max(_INSTRUCTIONS // size, _FEWEST_TIMINGS), _MOST_TIMINGS)

        @functools.cache
        def cycles(picks: Picks) -> np.ndarray:
            search.show("fitting layers together", cycles.cache_info().currsize, effort)
            return stretch.cycles(routines[own[p]] for own, p in zip(jobs, picks, strict=True))

        defaults = tuple(own.index(t.default) for t, own in zip(tasks, finalists, strict=True))
        picks = settle(list(map(len, jobs)), defaults, cycles, effort)
        chosen = [own[pick] for own, pick in zip(jobs, picks, strict=True)]
        unchecked: dict[LayerTask, list[Candidate]] = {}
        for task, candidate in dict.fromkeys(chosen):
            if candidate != task.default and not log.latest(task.key)[candidate].verified:
                unchecked.setdefault(task, []).append(candidate)
        if not search.verify(unchecked):
            return False
        before, after = cycles(defaults).tolist(), cycles(picks).tolist()
        steps = map(Step, (candidate for _, candidate in chosen), before, after)
        log.append(Plan(self._key(stretch), tuple(steps), among))
        return True


def retuned(
    layers: Sequence[Placed], outputs: Collection[Slot], log: Log, strategy: str | None = None
) -> tuple[list[Placed], bytes]:
    """The layers with the log's schedules, and the lines of the log that they use."""
    entries = {
        output: (candidate, entry)
        for output, (candidate, entry) in Network(layers, outputs).entries(log).items()
        if strategy in (None, candidate.strategy)
    }
    tuned = [
        _with_candidate(placed, found[0])
        if (found := entries.get(placed.kernel.result))
        else placed
        for placed in layers
    ]
    return tuned, b"".join(dict.fromkeys(line_of(entry) for _, entry in entries.values()))


def _with_candidate(placed: Placed, candidate: Candidate) -> Placed:
    own = placed.choice
    is_own = candidate.strategy == own.name
    implementation = (
        own.implementation if is_own else _task(placed).implementations[candidate.strategy]
    )
    choice = Choice(candidate.strategy, implementation, candidate.knobs, own.cost)
    return dataclasses.replace(placed, choice=choice)


def _task(placed: Placed) -> LayerTask:
    constants = [slot.data for slot in placed.kernel.operands]
    return LayerTask.of(placed.kernel.workload, placed.target, placed.choice, constants)


def _has_choice(task: LayerTask) -> bool:
    return sum(len(space.promising(2)[1]) for space in task.spaces.values()) > 1


def _works(task: LayerTask, candidate: Candidate, log: Log) -> bool:
    record = log.latest(task.key).get(candidate)
    return not (record and record.error) and task.allows(candidate)
