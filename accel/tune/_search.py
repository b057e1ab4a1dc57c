"""A search of several tasks at once, which writes each result to the log as it comes."""

import itertools
import pickle
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from accel.backends.vta import Routine
from accel.errors import ScheduleError
from accel.tune import _trials
from accel.tune._log import Log
from accel.tune._process import LATE
from accel.tune._proposer import MOST_TRIALS, Proposer
from accel.tune._records import Candidate, Record, rank
from accel.tune._task import Task
from accel.tune._workers import Failure, Workers

Progress = Callable[[str, int, int], None]
Job = tuple[Task, Candidate]

_FINALISTS = 5
_TRIALS_IN_ALL, _FEWEST_TRIALS, _PLENTY_OF_TRIALS = 360, 16, 128
_TIMEOUTS_TO_VERIFY = 30  # the finalists run together, and the reference is slow
_CLEAR_GAIN = 0.97  # a time must be below this share of the default's to count as better


@dataclass(frozen=True)
class Budget:
    """`trials` is for each task, and `timeout` is in seconds for each trial."""

    trials: int | None = None
    timeout: float = 120

    def __post_init__(self) -> None:
        if self.trials is not None and self.trials not in range(1, MOST_TRIALS + 1):
            raise ScheduleError(f"trials is {self.trials!r}; give 1 to {MOST_TRIALS}")
        if not 0 < self.timeout <= 86400:
            raise ScheduleError(f"the timeout is {self.timeout!r}; give seconds, up to a day's")

    def share(self, tasks: int) -> int:
        even = _TRIALS_IN_ALL // max(tasks, 1)
        return int(self.trials or min(max(even, _FEWEST_TRIALS), _PLENTY_OF_TRIALS))


class Search:
    """The tasks are for one target. What the log holds already is not tried again."""

    def __init__(
        self, log: Log, workers: Workers, budget: Budget, progress: Progress | None = None
    ) -> None:
        self.log, self._workers, self._budget = log, workers, budget
        self.show: Progress = progress or (lambda *_: None)
        self.measured = 0
        self._routines: dict[Job, bytes] = {}

    def explore(self, tasks: Sequence[Task]) -> None:
        """In rounds, so that what is proposed does not depend on who finishes first."""
        limit = self._budget.share(len(tasks))
        proposers = {task: _proposers(task) for task in tasks}
        total = sum(min(limit, sum(p.left for p in own)) for own in proposers.values())
        tried: dict[Task, dict[Candidate, None]] = {task: {} for task in tasks}
        while jobs := [(t, c) for t in tasks for c in self._next(t, proposers[t], tried[t], limit)]:
            known = {task: self._known(task) for task in tasks}
            jobs = [(task, candidate) for task, candidate in jobs if candidate not in known[task]]
            done = sum(self._spent(task, tried[task]) for task in tasks) - len(jobs)
            self.show("trials", done, total)
            for count, (job, found) in enumerate(self._measure(jobs, self._budget.timeout), 1):
                key, candidate = job[0].key, job[1]
                if isinstance(found, Failure):
                    self.log.append(Record(key, candidate, error=found.reason))
                else:
                    self.log.append(Record(key, candidate, found.cost))
                self.measured += 1
                self.show("trials", done + count, total)
            kept = {(task, c) for task in tasks for c in self.finalists(task)}
            self._routines = {job: each for job, each in self._routines.items() if job in kept}

    def finalists(self, task: Task) -> list[Candidate]:
        """The best few, best first. The default is among them."""
        records = sorted(self.log.latest(task.key).values(), key=rank)
        best: list[Candidate] = []
        for record in records:
            if len(best) < _FINALISTS and not record.error and task.allows(record.candidate):
                best.append(record.candidate)
        return list(dict.fromkeys([*best, task.default]))

    def routines(self, jobs: Collection[Job]) -> dict[Job, Routine]:
        """The instructions of candidates for the accelerator."""
        missing = [job for job in jobs if job not in self._routines]
        for count, ((task, _), found) in enumerate(self._measure(missing, None), 1):
            if isinstance(found, Failure):
                raise ScheduleError(f"cannot compile {task.key.workload}: {found.reason}")
            self.show("finalists", count, len(missing))
        return {job: pickle.loads(self._routines[job]) for job in jobs}

    def crown(self, tasks: Sequence[Task]) -> None:
        """Give each task a verified winner, if any of its candidates works."""
        while entries := {task: own for task in tasks if (own := self._contenders(task))}:
            self.verify(entries)

    def verify(self, entries: Mapping[Any, Sequence[Candidate]]) -> bool:
        """Check candidates against their tensor expressions, and say whether all were right."""
        jobs, right = list(entries.items()), True
        self.show("verifying", 0, len(jobs))
        for count, (index, found) in enumerate(self._examine(jobs), 1):
            task, candidates = jobs[index]
            verdicts = (
                self._culprits(task, candidates) or {candidates[0]: found.reason}
                if isinstance(found, Failure)
                else dict(zip(candidates, found, strict=True))
            )
            for record in self._records(task, verdicts):
                self.log.append(record)
                right &= record.verified
            self.show("verifying", count, len(jobs))
        return right

    def _examine(
        self, jobs: Sequence[tuple[Task, Sequence[Candidate]]]
    ) -> Iterator[tuple[int, list[float | str] | Failure]]:
        alone = any(task.key.is_timed for task, _ in jobs)
        timeout = _TIMEOUTS_TO_VERIFY * self._budget.timeout
        return self._workers.map(_trials.examine, jobs, timeout=timeout, alone=alone)

    def _culprits(self, task: Task, candidates: Sequence[Candidate]) -> dict[Candidate, str]:
        """Of several that have crashed or hung together, those that do so alone."""
        jobs = [(task, [candidate]) for candidate in candidates if len(candidates) > 1]
        results = sorted(self._examine(jobs))
        return {candidates[i]: found.reason for i, found in results if isinstance(found, Failure)}

    def _records(self, task: Task, verdicts: Mapping[Candidate, float | str]) -> list[Record]:
        costs = {c: cost for c, cost in verdicts.items() if not isinstance(cost, str)}
        faults = [Record(task.key, c, error=v) for c, v in verdicts.items() if isinstance(v, str)]
        logged = self.log.latest(task.key).get(task.default)
        default = costs.get(task.default, logged.cost if logged and not logged.error else None)
        if costs and task.key.is_timed:
            best = min(costs, key=lambda c: costs[c] * (_CLEAR_GAIN if c == task.default else 1))
            costs = {best: costs[best]}
        return faults + [Record(task.key, c, cost, "", True, default) for c, cost in costs.items()]

    def _contenders(self, task: Task) -> list[Candidate]:
        """Cycles are exact, so the best will do. Times need a race, unless nothing is new."""
        known = self.log.latest(task.key)
        alive = [c for c in self.finalists(task) if c in known and not known[c].error]
        if not (alive and task.key.is_timed):
            return [candidate for candidate in alive[:1] if not known[candidate].verified]
        # Tasks that differ only in how values are packed share a key, and each needs a winner.
        crowned = itertools.takewhile(lambda r: r.verified, reversed(self.log.records[task.key]))
        return [] if any(task.allows(record.candidate) for record in crowned) else alive

    def _known(self, task: Task) -> Collection[Candidate]:
        """Not those that were late by another timeout, nor any if none has ever worked."""
        errors = {candidate: r.error for candidate, r in self.log.latest(task.key).items()}
        if all(errors.values()):
            return ()  # the fault was most likely the machine's
        late = f"{LATE} {self._budget.timeout:g} s"
        return {c for c, error in errors.items() if error == late or not error.startswith(LATE)}

    def _spent(self, task: Task, tried: Collection[Candidate]) -> int:
        """Those that a template rules out, or that cannot fit, are quick and come free."""
        known = self.log.latest(task.key)
        return sum(c not in known or not known[c].error.startswith(_trials.REFUSED) for c in tried)

    def _next(
        self, task: Task, proposers: list[Proposer], tried: dict[Candidate, None], limit: int
    ) -> list[Candidate]:
        costs = {candidate: record.cost for candidate, record in self.log.latest(task.key).items()}
        begin, size = len(tried), max(4, len(tried) // 4)
        end = begin + limit - self._spent(task, tried)
        tried[task.default] = None
        alive = [proposer for proposer in proposers if proposer.left]
        alive.sort(key=lambda p: min((costs[c] for c in p.proposed), default=0))
        for place, proposer in enumerate(alive):  # the strategies that are behind get less
            share = max(size // 4, 1) if begin and place else size
            tried |= dict.fromkeys(proposer.propose(min(share, end - len(tried)), costs))
        return list(tried)[begin:]

    def _measure(
        self, jobs: Sequence[Job], timeout: float | None
    ) -> Iterator[tuple[Job, _trials.Measured | Failure]]:
        alone = any(task.key.is_timed for task, _ in jobs)
        items = [(task if alone else task.without_data(), candidate) for task, candidate in jobs]
        for index, found in self._workers.map(_trials.measure, items, timeout=timeout, alone=alone):
            if not isinstance(found, Failure):
                self._routines[jobs[index]] = found.routine
            yield jobs[index], found


def _proposers(task: Task) -> list[Proposer]:
    doubt, noise = (0.15, 0.1) if task.key.is_timed else (0.01, 0.02)
    return [Proposer(name, space, doubt, noise) for name, space in task.spaces.items()]
