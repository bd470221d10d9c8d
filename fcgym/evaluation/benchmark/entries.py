"""An entry of the benchmark: each seed's outcome on each deal of each task, and their score."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from fcgym.arrays import Array
from fcgym.evaluation.benchmark.tracks import scored_deals
from fcgym.evaluation.results.scores import Scores
from fcgym.evaluation.results.statistics import Interval
from fcgym.jobs.formats import read_stamped, typed

KIND = "benchmark"
SHIPPED = Path(__file__).with_name("shipped")


class Seed(Struct):
    win_rate: float
    won: bytes
    """A bit for each deal."""
    checksum: str | None
    steps: int | None
    curve: list[tuple[int, float]]


class TaskResult(Struct, omit_defaults=True):
    win_rate: float
    interval: Interval
    seeds: list[Seed]
    config: dict[str, Any] | None
    training_win_rate: float | None = None


class Entry(Struct, kw_only=True):
    track: str
    score: float
    interval: Interval | None = None
    tasks: dict[str, TaskResult]


def baselines_of(track: str) -> dict[str, Entry]:
    paths = sorted((SHIPPED / track).glob("*.json"))
    return {path.stem: typed(read_stamped(path, KIND), Entry, path) for path in paths}


def scores_of(entries: Mapping[str, Mapping[str, Sequence[Seed]]], tasks: Sequence[str]) -> Scores:
    """A deal's tasks are its samples, since a deal that is hard in one is hard in another."""
    deals = [np.fromiter(scored_deals(task), np.int64) for task in tasks]
    items = np.unique(np.concatenate(deals))
    rows: dict[str, range] = {}
    arrays: list[Array] = []
    for name, entry in entries.items():
        n_seeds = len(next(iter(entry.values())))
        rows[name] = range(len(arrays), len(arrays) + n_seeds)
        own = np.full((n_seeds, len(items), len(tasks)), np.nan)
        for column, task in enumerate(tasks):
            for row, seed in enumerate(entry.get(task, ())):
                won = np.unpackbits(np.frombuffer(seed.won, np.uint8), count=len(deals[column]))
                own[row, np.searchsorted(items, deals[column]), column] = won
        arrays += list(own)
    return Scores(np.array(arrays), rows)


def seeds_of(entry: Entry) -> dict[str, list[Seed]]:
    return {task: result.seeds for task, result in entry.tasks.items()}
