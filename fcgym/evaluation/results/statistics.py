"""Win rates and their 95% intervals."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fcgym.arrays import Array

Z = 1.959963984540054


def wilson_interval(wins: float, games: float) -> tuple[float, float]:
    """The 95% Wilson score interval of a win rate. Impossible counts raise ValueError."""
    if not 0 <= wins <= games or not games:
        raise ValueError(f"{wins} wins in {games} games is no win rate")
    centre = (wins + Z**2 / 2) / (games + Z**2)
    radius = Z * math.sqrt(wins * (games - wins) / games + Z**2 / 4) / (games + Z**2)
    return (centre - radius if wins else 0.0), (centre + radius if wins < games else 1.0)


def rate(wins: int, games: int) -> dict[str, Any]:
    interval = list(wilson_interval(wins, games)) if games else None
    return {"games": games, "wins": wins, "win_rate": ratio(wins, games), "interval": interval}


def ratio(total: float, count: int) -> float | None:
    return total / count if count else None


def paired_interval(only_first: int, only_second: int, games: int) -> tuple[float, float]:
    """For the difference of two win rates on the same deals, by Agresti and Min (2005)."""
    first, second, total = only_first + 0.5, only_second + 0.5, games + 2
    centre = (first - second) / total
    radius = Z * math.sqrt(first + second - (first - second) ** 2 / total) / total
    return max(centre - radius, -1.0), min(centre + radius, 1.0)


def mean_interval(
    scores: Mapping[float, int], most: float = math.inf
) -> tuple[float, float] | None:
    """Student's, for the mean of games counted by their score from 0 to `most`. It takes two."""
    counts = np.array(list(scores.values()))
    if counts.sum() < 2:
        return None
    mean, variance = _moments(np.array(list(scores), float), counts)
    radius = student_t(counts.sum() - 1) * math.sqrt(variance / (counts.sum() - 1))
    return max(mean - radius, 0.0), min(mean + radius, most)


def median_with_interval(scores: Mapping[int, int]) -> tuple[float | None, list[int] | None]:
    """Of games counted by their score. The interval is from order statistics, and takes six."""
    from scipy.special import bdtr  # slow to import

    values = sorted(scores)
    ends = np.cumsum([scores[value] for value in values])
    if not values:
        return None, None
    n_games = int(ends[-1])

    def ranked(rank: int) -> int:
        return values[int(np.searchsorted(ends, rank, side="right"))]

    median = (ranked((n_games - 1) // 2) + ranked(n_games // 2)) / 2
    n_outside = int((bdtr(np.arange(n_games), n_games, 0.5) <= 0.025).sum())
    return median, [ranked(n_outside - 1), ranked(n_games - n_outside)] if n_outside else None


def paired_mean_interval(total: float, squares: float, count: int) -> list[float] | None:
    """Student's, for the mean of differences, from their sum and the sum of their squares."""
    if count < 2:
        return None
    variance = max(squares - total**2 / count, 0) / (count - 1)
    radius = student_t(count - 1) * math.sqrt(variance / count)
    return [total / count - radius, total / count + radius]


def share_interval(games: Mapping[tuple[int, int], int]) -> tuple[float, float]:
    """Wilson's, for the share of all trials that were hits. Games are counted by hits and trials.

    A game's trials are not independent, so their number is cut to what the games' spread shows.
    """
    hits, trials = np.array(sorted(games)).T
    counts = np.array([games[key] for key in sorted(games)])
    share = (hits @ counts) / (trials @ counts)
    variance = ((hits - share * trials) ** 2 @ counts) / (trials @ counts) ** 2
    effective = min(share * (1 - share) / variance, trials @ counts) if variance > 1e-18 else 0
    effective = float(effective or counts.sum())
    return wilson_interval(float(share) * effective, effective)


Outcomes = Mapping[tuple[bool, ...], int]
"""The deals, counted by which of several agents won them."""


def seeds_interval(outcomes: Outcomes) -> tuple[float, float]:
    """For the mean win rate of two or more seeds, over both new seeds and new deals.

    Its radius joins Student's t over the seeds with Wilson's over the deals, as independent errors.
    """
    won, counts = _as_arrays(outcomes)
    n_deals, by_deal = counts.sum(), won.mean(axis=1)
    mean, variance = _moments(by_deal, counts)
    # Seeds that disagree on a deal count for more than one game there.
    games = n_deals * (min(mean * (1 - mean) / variance, won.shape[1]) if variance > 1e-12 else 1)
    low, high = wilson_interval(min(mean, 1) * games, games)
    seeds = _seeds_radius(won, counts)
    below, above = math.hypot(seeds, mean - low), math.hypot(seeds, high - mean)
    return max(mean - below, 0), min(mean + above, 1)


def difference_interval(outcomes: Outcomes, n_first: int) -> tuple[float, float]:
    """For the mean win rate of the first `n_first` seeds, less that of the others."""
    won, counts = _as_arrays(outcomes)
    first, second = won[:, :n_first], won[:, n_first:]
    mean, variance = _moments(first.mean(axis=1) - second.mean(axis=1), counts)
    deals = Z * math.sqrt((variance + 1 / counts.sum()) / counts.sum())  # never quite certain
    radius = math.hypot(_seeds_radius(first, counts), _seeds_radius(second, counts), deals)
    return max(mean - radius, -1.0), min(mean + radius, 1.0)


def _as_arrays(outcomes: Outcomes) -> tuple[Array, Array]:
    patterns = sorted(outcomes)
    return np.array(patterns, float), np.array([outcomes[each] for each in patterns])


def _moments(values: Array, counts: Array) -> tuple[float, float]:
    mean = float(np.average(values, weights=counts))
    return mean, float(np.average((values - mean) ** 2, weights=counts))


def _seeds_radius(won: Array, counts: Array) -> float:
    """0 for an agent on its own, whose interval covers only the deals."""
    rates = np.average(won, axis=0, weights=counts)
    if len(rates) < 2:
        return 0.0
    return float(student_t(len(rates) - 1) * rates.std(ddof=1) / math.sqrt(len(rates)))


def student_t(degrees_of_freedom: float) -> float:
    from scipy.special import stdtrit  # slow to import

    return float(stdtrit(degrees_of_freedom, 0.975))
