"""An entry of the benchmark: each seed's outcome on each deal of each task, and their score."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from msgspec import Struct

from fcgym.arrays import Array
from fcgym.evaluation.benchmark import tasks as benchmark_tasks
from fcgym.evaluation.benchmark.tracks import TRACKS
from fcgym.evaluation.results.scores import Scores
from fcgym.evaluation.results.statistics import Interval
from fcgym.jobs.formats import read_stamped, typed

KIND = "benchmark"
SHIPPED = Path(__file__).with_name("shipped")
_MOST_OF_THE_BUDGET = 0.9


class RunResult(Struct):
    win_rate: float
    won: bytes
    """A bit for each deal, set if the deal was won."""
    checksum: str | None
    steps: int | None = None
    curve: list[tuple[int, float]] = []
    curve_on: str | None = None
    """What the curve was validated on."""
    is_counted: bool = False
    """Whether the harness counted the steps. If not, they are only declared."""
    is_lower_bound: bool = False
    """Whether the steps were counted but not declared, so other processes may have made more."""
    seconds: float | None = None
    """The CPU time of training, or else its wall-clock time, with a remark."""
    remarks: list[str] = []
    won_in_validation: bytes | None = None
    training_win_rate: float | None = None


class TaskResult(Struct, omit_defaults=True):
    win_rate: float
    interval: Interval
    seeds: list[RunResult]
    config: dict[str, Any] | None
    training_win_rate: float | None = None


class Entry(Struct, kw_only=True):
    track: str
    split: str = "test"
    score: float
    interval: Interval | None = None
    tasks: dict[str, TaskResult]

    @classmethod
    def of(
        cls,
        track: str,
        split: str,
        seeds: Mapping[str, list[RunResult]],
        configs: Mapping[str, Any],
    ) -> Self:
        scores, tasks = scores_of({"": seeds}, list(seeds), split), {}
        for column, (task, own) in enumerate(seeds.items()):
            trained = [seed.training_win_rate for seed in own if seed.training_win_rate is not None]
            on_training = float(np.mean(trained)) if trained else None
            win_rate = scores.on(samples=[column]).estimate("")
            tasks[task] = TaskResult(*win_rate, own, configs.get(task), on_training)
        score, interval = scores.estimate("")
        return cls(track=track, split=split, score=score, interval=interval, tasks=tasks)

    @property
    def seeds(self) -> dict[str, list[RunResult]]:
        return {task: result.seeds for task, result in self.tasks.items()}

    @property
    def steps(self) -> int | None:
        """The steps of the entry's longest run."""
        return max((run.steps for run in self.runs if run.steps is not None), default=None)

    @property
    def is_short(self) -> bool:
        """Whether the entry is known to have left over a tenth of its budget unused."""
        budget = TRACKS[self.track].steps
        if not budget or self.steps is None or any(run.is_lower_bound for run in self.runs):
            return False
        return self.steps < _MOST_OF_THE_BUDGET * budget

    @property
    def runs(self) -> list[RunResult]:
        return [seed for result in self.tasks.values() for seed in result.seeds]

    def on(self, tasks: Sequence[str], split: str) -> Self | None:
        """The entry rescored on `split` and on those of `tasks` that it has, if it has results."""
        seeds = {task: self.tasks[task].seeds for task in tasks if task in self.tasks}
        if split != self.split:
            if not all(seed.won_in_validation for seed in self.runs):
                return None
            seeds = {task: [_in_validation(seed, task) for seed in seeds[task]] for task in seeds}
        configs = {task: result.config for task, result in self.tasks.items()}
        return self.of(self.track, split, seeds, configs) if seeds else None


def _in_validation(seed: RunResult, task: str) -> RunResult:
    won = seed.won_in_validation or b""
    win_rate = float(_unpacked(won, task, "validation").mean())
    return msgspec.structs.replace(seed, won=won, win_rate=win_rate)


def _unpacked(won: bytes, task: str, split: str) -> Array:
    n_deals = len(benchmark_tasks.deals_of(task, split))
    return np.unpackbits(np.frombuffer(won, np.uint8), count=n_deals)


def baselines_of(track: str) -> dict[str, Entry]:
    paths = sorted((SHIPPED / track).glob("*.json"))
    return {path.stem: typed(read_stamped(path, KIND), Entry, path) for path in paths}


def scores_of(
    entries: Mapping[str, Mapping[str, Sequence[RunResult]]], tasks: Sequence[str], split: str
) -> Scores:
    """The entries' scores. Tasks are a deal's samples, as a deal hard in one is hard in others."""
    deals = [np.fromiter(benchmark_tasks.deals_of(task, split), np.int64) for task in tasks]
    items = np.unique(np.concatenate(deals))
    rows: dict[str, range] = {}
    arrays: list[Array] = []
    for name, entry in entries.items():
        n_seeds = len(next(iter(entry.values())))
        rows[name] = range(len(arrays), len(arrays) + n_seeds)
        own = np.full((n_seeds, len(items), len(tasks)), np.nan)
        for column, task in enumerate(tasks):
            for row, seed in enumerate(entry.get(task, ())):
                own[row, np.searchsorted(items, deals[column]), column] = _unpacked(
                    seed.won, task, split
                )
        arrays += list(own)
    return Scores(np.array(arrays), rows)
