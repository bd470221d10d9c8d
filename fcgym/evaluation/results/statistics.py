"""Means, differences and their 95% intervals.

Scores are an array (seeds, items, samples) of numbers from 0 to 1, with NaN where there is none.
An item is a deal or a puzzle. Items are independent, and so are seeds, but an item's samples are
not: they are its replies, or its games in several tasks.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from fcgym.arrays import Array

Z = 1.959963984540054
_PRIOR_TRIALS = 4
"""Pseudo-trials that shrink a task's mean toward the overall mean, so its variance is never 0."""
Interval: TypeAlias = tuple[float, float]


class Estimate(NamedTuple):
    mean: float
    interval: Interval


def wilson_interval(wins: float, games: float) -> tuple[float, float]:
    """Return the 95% Wilson score interval of a win rate, as (low, high) in shares of 1.

    Raises:
        ValueError: unless `games` is positive, and `wins` is from 0 to `games`.
    """
    if not 0 <= wins <= games or not games:
        raise ValueError(f"a win rate cannot have {wins} wins in {games} games")
    centre = (wins + Z**2 / 2) / (games + Z**2)
    radius = Z * math.sqrt(wins * (games - wins) / games + Z**2 / 4) / (games + Z**2)
    return (centre - radius if wins else 0.0), (centre + radius if wins < games else 1.0)


def share(hits: Array, trials: Array) -> Estimate:
    """The share of hits among all trials, from counts (items,) or (items, samples).

    The interval is Wilson's. An item's trials are not independent, so it uses an effective sample
    size, from the variance between items. Differences between tasks are left out of that variance.
    """
    hits, trials = (counts.reshape(len(counts), -1) for counts in (hits, trials))
    n_trials = float(trials.sum())
    mean = float(hits.sum()) / n_trials
    variance = float(np.square(_residuals(hits, trials)).sum()) / n_trials**2
    if variance < 1e-18:
        effective = float(trials.any(axis=1).sum())
    else:
        means = (hits.sum(axis=0) + _PRIOR_TRIALS * mean) / (trials.sum(axis=0) + _PRIOR_TRIALS)
        if_independent = float(trials.sum(axis=0) @ (means * (1 - means))) / n_trials**2
        effective = mean * (1 - mean) / max(variance, if_independent)
    return Estimate(mean, wilson_interval(mean * effective, effective))


def _residuals(sums: Array, counts: Array) -> Array:
    """Each item's sum, minus the sum that the samples' means over all items would predict."""
    return np.asarray(sums.sum(axis=1) - counts @ (sums.sum(axis=0) / counts.sum(axis=0).clip(1)))


def estimate(scores: Array) -> Estimate:
    """The mean score. Its interval combines Wilson's over items and Student's over seeds."""
    mean, (low, high) = share(np.nansum(scores, axis=0), (~np.isnan(scores)).sum(axis=0))
    seeds = _seeds_radius(scores)
    below, above = math.hypot(seeds, mean - low), math.hypot(seeds, high - mean)
    return Estimate(mean, (max(mean - below, 0.0), min(mean + above, 1.0)))


def difference(first: Array, second: Array) -> Estimate:
    """The first mean minus the second, where both have scores. Items are paired, seeds are not.

    For two single agents, the interval is Agresti and Min's (2005), which adds half an item to
    each of the four outcomes. With seeds, the added items count only in the variance, which they
    keep above 0.
    """
    gaps = first.mean(axis=0) - second.mean(axis=0)
    in_both = ~np.isnan(gaps)
    mean, counts = float(gaps[in_both].mean()), in_both[in_both.any(axis=1)]
    residuals = _residuals(np.nan_to_num(gaps[in_both.any(axis=1)]), counts)
    by_item = mean + residuals / counts.sum(axis=1).mean()
    n_items = len(by_item) + (2 if len(first) == len(second) == 1 else 0)
    centre = mean * len(by_item) / n_items
    items = Z * math.sqrt(by_item @ by_item + 1 - n_items * centre**2) / n_items
    seeds = (_seeds_radius(np.where(in_both, each, np.nan)) for each in (first, second))
    radius = math.hypot(items, *seeds)
    return Estimate(mean, (max(centre - radius, -1.0), min(centre + radius, 1.0)))


def _seeds_radius(scores: Array) -> float:
    """The half-width of Student's interval over the seeds, or 0 for a single agent."""
    return _student_radius(np.nanmean(scores, axis=(1, 2))) if len(scores) > 1 else 0.0


def _student_radius(values: Array) -> float:
    from scipy.special import stdtrit  # slow to import

    return float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / math.sqrt(len(values)))


def mean_of(values: Array) -> float | None:
    return float(values.mean()) if len(values) else None


def mean_interval(values: Array, least: float = 0, most: float = math.inf) -> Interval | None:
    """Student's interval for the mean of a graded score, or None with fewer than two values."""
    if len(values) < 2:
        return None
    mean, radius = float(values.mean()), _student_radius(values)
    return max(mean - radius, least), min(mean + radius, most)


def median_interval(values: Array) -> Interval | None:
    """The median's interval from order statistics, or None with fewer than six values."""
    from scipy.special import bdtr  # slow to import

    n_outside = int((bdtr(np.arange(len(values)), len(values), 0.5) <= 0.025).sum())
    ranked = np.sort(values)
    return (float(ranked[n_outside - 1]), float(ranked[-n_outside])) if n_outside else None
