"""How well a network's value tells winnable positions from lost ones.

A game's fatal move labels all its positions, so this needs no search of its own.
"""

import itertools
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from fcgym.arrays import Array
from fcgym.evaluation.games.records import GameRecord
from fcgym.evaluation.games.summary import DetectionDelay, ValueAccuracy, ValueBin

_VALUE_BINS = 10


class ValueCounts:
    """Counts positions by *score*: the value, or minus the distance, so that more is better."""

    def __init__(self, estimate: str) -> None:
        self._estimate = estimate
        self._sign = -1 if estimate == "distance" else 1
        self._winnable: Counter[float] = Counter()
        self._lost: Counter[float] = Counter()
        self._n_unknown = 0
        self._n_blundered = 0
        self._new_lows: Counter[tuple[int, float, float]] = Counter()
        """Counts each new low after a fatal move, by (decisions since, previous low, new low)."""

    def add(self, game: GameRecord) -> None:
        scores = [self._sign * value for value in game.values or ()]
        n_winnable = game.n_winnable
        if n_winnable is None:
            self._n_unknown += len(scores)
            return
        self._winnable.update(scores[:n_winnable])
        self._lost.update(scores[n_winnable:])
        if n_winnable and scores[n_winnable:]:
            self._add_after_fatal(scores[n_winnable:])

    def _add_after_fatal(self, scores: Sequence[float]) -> None:
        self._n_blundered += 1
        lowest = math.inf
        for delay, score in enumerate(scores, 1):
            if (rounded := _hundredths_below(score)) < lowest:
                self._new_lows[delay, lowest, rounded] += 1
                lowest = rounded

    def statistics(self) -> ValueAccuracy | None:
        if not (self._winnable or self._lost or self._n_unknown):
            return None
        scores = np.array(sorted(self._winnable.keys() | self._lost.keys()))
        winnable, lost = (
            np.array([counts[score] for score in scores.tolist()], np.int64)
            for counts in (self._winnable, self._lost)
        )
        has_both = bool(winnable.any() and lost.any())
        return ValueAccuracy(
            estimate=self._estimate,
            auc=_auc(winnable, lost) if has_both else None,
            winnable=int(winnable.sum()),
            lost=int(lost.sum()),
            unknown=self._n_unknown,
            by_value=self._by_value(self._sign * scores, winnable, lost),
            notices=self._notices(_threshold(scores, winnable, lost)) if has_both else None,
        )

    def _by_value(self, values: Array, winnable: Array, lost: Array) -> list[ValueBin]:
        if not len(values):
            return []
        edges = np.histogram_bin_edges(values, _VALUE_BINS)
        won, total = (
            np.histogram(values, edges, weights=n)[0] for n in (winnable, winnable + lost)
        )
        return [
            ValueBin(ends, int(count), float(wins / count))
            for ends, wins, count in zip(
                itertools.pairwise(edges.tolist()), won, total, strict=True
            )
            if count
        ]

    def _notices(self, threshold: float) -> DetectionDelay:
        """How many decisions after a fatal move the score first falls below `threshold`."""
        delays: Counter[int] = Counter()
        for (delay, before, lowest), count in self._new_lows.items():
            if lowest < threshold <= before:
                delays[delay] += count
        so_far = itertools.accumulate(delays[delay] for delay in sorted(delays))
        halfway = (
            d for d, n in zip(sorted(delays), so_far, strict=True) if 2 * n >= self._n_blundered
        )
        n_never = self._n_blundered - delays.total()
        return DetectionDelay(
            self._sign * threshold, self._n_blundered, n_never, next(halfway, None)
        )


def _hundredths_below(score: float) -> float:
    return math.floor(round(100 * score, 6)) / 100


def _auc(winnable: Array, lost: Array) -> float:
    """The AUC from the counts at each score, in rising order of score. A tie counts half."""
    lost_below = np.cumsum(lost) - lost / 2
    return float(winnable @ lost_below / winnable.sum() / lost.sum())


def _threshold(scores: Array, winnable: Array, lost: Array) -> float:
    """The score, to two decimals, that best separates lost from winnable, by Youden's J."""
    rounded = np.array([_hundredths_below(score) for score in scores.tolist()])
    gain = np.cumsum(lost / lost.sum() - winnable / winnable.sum())
    is_last_of_its_hundredth = np.append(rounded[1:] != rounded[:-1], True)
    best = np.where(is_last_of_its_hundredth, gain, -np.inf).argmax()
    return round(float(rounded[best]) + 0.01, 2)
