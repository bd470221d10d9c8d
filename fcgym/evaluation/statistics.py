"""Win rates and their 95% intervals."""

import math
from collections.abc import Mapping

import numpy as np

_Z = 1.959963984540054
_RESAMPLES = 2000


def wilson_interval(wins: int, games: int) -> tuple[float, float]:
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


def bootstrap_interval(outcomes: Mapping[tuple[bool, ...], int]) -> tuple[float, float]:
    """For the mean win rate of several seeds. It resamples both the seeds and the deals.

    `outcomes` counts the deals by which seeds won them.
    """
    patterns = sorted(outcomes)
    won, counts = np.array(patterns, float), np.array([outcomes[each] for each in patterns])
    n_deals, n_seeds = counts.sum(), won.shape[1]
    rng = np.random.default_rng(0)
    rates = rng.multinomial(n_deals, counts / n_deals, _RESAMPLES) @ won / n_deals
    means = np.take_along_axis(rates, rng.integers(n_seeds, size=rates.shape), 1).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975]).tolist()
    return low, high
