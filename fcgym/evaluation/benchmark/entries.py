"""The score, which is the mean of the tasks' win rates, with intervals over seeds and deals."""

import base64
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from fcgym.arrays import Array
from fcgym.evaluation.benchmark.tracks import scored_deals
from fcgym.evaluation.results.statistics import Z, seeds_interval, student_t

Wins = Mapping[str, Array]
"""For each task, bool (seeds, deals)."""


def packed(won: Array) -> str:
    return base64.b64encode(np.packbits(won).tobytes()).decode()


def wins_in(tasks: Mapping[str, Any]) -> dict[str, Array]:
    """From the `tasks` of a benchmark.json."""

    def unpacked(text: str, task: str) -> Array:
        bits = np.unpackbits(np.frombuffer(base64.b64decode(text), np.uint8))
        return bits[: len(scored_deals(task))].astype(np.bool_)

    return {
        task: np.array([unpacked(seed["won"], task) for seed in result["seeds"]])
        for task, result in tasks.items()
    }


def task_rate(won: Array) -> dict[str, Any]:
    interval = seeds_interval(Counter(map(tuple, won.T.tolist())))
    return {"win_rate": float(won.mean()), "interval": list(interval)}


def by_seed(wins: Wins) -> Array:
    """(seeds, tasks): the array of scores that rliable takes."""
    return np.column_stack([won.mean(axis=1) for won in wins.values()])


def score(wins: Wins) -> dict[str, Any]:
    mean = float(by_seed(wins).mean())
    by_deal = {task: won.mean(axis=0) for task, won in wins.items()}
    radius = math.hypot(_seeds_radius(wins), _deals_radius(by_deal))
    return {"score": mean, "interval": [max(mean - radius, 0.0), min(mean + radius, 1.0)]}


def difference(wins: Wins, others: Wins) -> dict[str, Any]:
    """On the same tasks. The deals are paired, and the seeds are not."""
    mean = float(by_seed(wins).mean() - by_seed(others).mean())
    by_deal = {task: wins[task].mean(axis=0) - others[task].mean(axis=0) for task in wins}
    radius = math.hypot(_seeds_radius(wins), _seeds_radius(others), _deals_radius(by_deal))
    return {"difference": mean, "difference_interval": [mean - radius, mean + radius]}


def _seeds_radius(wins: Wins) -> float:
    """A seed's tasks count together, since one set of weights may play them all."""
    scores = by_seed(wins).mean(axis=1)
    if len(scores) < 2:
        return 0.0
    return student_t(len(scores) - 1) * float(scores.std(ddof=1)) / math.sqrt(len(scores))


def _deals_radius(by_deal: Mapping[str, Array]) -> float:
    """A deal's tasks count together too, since one that is hard in one task is hard in another."""
    numbers = np.concatenate([np.fromiter(scored_deals(task), np.int64) for task in by_deal])
    errors = np.concatenate([(rates - rates.mean()) / len(rates) for rates in by_deal.values()])
    variance = (np.bincount(numbers, errors) ** 2).sum()
    variance += sum(1 / len(rates) ** 2 for rates in by_deal.values())  # never quite certain
    return Z * math.sqrt(variance) / len(by_deal)
