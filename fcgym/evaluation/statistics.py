"""Win rates and their 95% intervals."""

import math
from collections.abc import Mapping

import numpy as np

from fcgym.arrays import Array

_Z = 1.959963984540054


def wilson_interval(wins: float, games: float) -> tuple[float, float]:
    """The 95% Wilson score interval of a win rate."""
    if not 0 <= wins <= games or not games:
        raise ValueError(f"{wins} wins in {games} games is no win rate")
    centre = (wins + _Z**2 / 2) / (games + _Z**2)
    radius = _Z * math.sqrt(wins * (games - wins) / games + _Z**2 / 4) / (games + _Z**2)
    return (centre - radius if wins else 0.0), (centre + radius if wins < games else 1.0)


def paired_interval(only_first: int, only_second: int, games: int) -> tuple[float, float]:
    """For the difference of two win rates on the same deals, by Agresti and Min (2005)."""
    first, second, total = only_first + 0.5, only_second + 0.5, games + 2
    centre = (first - second) / total
    radius = _Z * math.sqrt(first + second - (first - second) ** 2 / total) / total
    return max(centre - radius, -1.0), min(centre + radius, 1.0)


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
    return max(mean - math.hypot(seeds, mean - low), 0), min(
        mean + math.hypot(seeds, high - mean), 1
    )


def difference_interval(outcomes: Outcomes, n_first: int) -> tuple[float, float]:
    """For the mean win rate of the first `n_first` seeds, less that of the others."""
    won, counts = _as_arrays(outcomes)
    first, second = won[:, :n_first], won[:, n_first:]
    mean, variance = _moments(first.mean(axis=1) - second.mean(axis=1), counts)
    deals = _Z * math.sqrt((variance + 1 / counts.sum()) / counts.sum())  # never quite certain
    radius = math.hypot(_seeds_radius(first, counts), _seeds_radius(second, counts), deals)
    return max(mean - radius, -1.0), min(mean + radius, 1.0)


def _as_arrays(outcomes: Outcomes) -> tuple[Array, Array]:
    patterns = sorted(outcomes)
    return np.array(patterns, float), np.array([outcomes[each] for each in patterns])


def _moments(values: Array, counts: Array) -> tuple[float, float]:
    mean = float(np.average(values, weights=counts))
    return mean, float(np.average((values - mean) ** 2, weights=counts))


def _seeds_radius(won: Array, counts: Array) -> float:
    from scipy.special import stdtrit  # slow to import, and seldom needed

    rates = np.average(won, axis=0, weights=counts)
    return float(stdtrit(len(rates) - 1, 0.975) * rates.std(ddof=1) / math.sqrt(len(rates)))
