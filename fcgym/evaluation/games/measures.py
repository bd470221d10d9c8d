"""What only a solver can tell: how often an agent blunders, and how true its value is.

The fatal move labels a whole game, so these need no search of their own.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from fcgym.arrays import Array
from fcgym.evaluation.games.game import GameRecord
from fcgym.evaluation.games.settings import EvaluationSettings
from fcgym.evaluation.results.statistics import ratio, share_interval, wilson_interval
from fcgym.kernels.cards import N_CARDS

_CARDS_A_BIN = 4
_VALUE_BINS = 10
_GameCounts = Counter[tuple[int, int]]
"""Games, counted by their fatal moves and their decisions in winnable positions."""


class Blunders:
    def __init__(self, settings: EvaluationSettings) -> None:
        self._settings = settings
        self._games: _GameCounts = Counter()
        self._by_cards_left: defaultdict[int, _GameCounts] = defaultdict(Counter)
        self._unknown: Counter[str] = Counter()

    def add(self, game: GameRecord) -> None:
        n_winnable = game.n_winnable
        if n_winnable is None:
            self._unknown.update(games=1, decisions=game.length)
        if not n_winnable:
            return
        is_fatal = game.mistake is not None and game.mistake.index is not None
        self._games[int(is_fatal), n_winnable] += 1
        cards_left = N_CARDS - game.replayed(self._settings).cards_home[:n_winnable]
        bins = ((cards_left - 1) // _CARDS_A_BIN).tolist()
        for each, n_decisions in Counter(bins).items():
            self._by_cards_left[each][int(is_fatal and each == bins[-1]), n_decisions] += 1

    def summary(self) -> dict[str, Any]:
        by_cards_left = [
            {"cards_left": [_CARDS_A_BIN * each + 1, _CARDS_A_BIN * (each + 1)], **_rate(games)}
            for each, games in sorted(self._by_cards_left.items())
        ]
        unknown = {f"unknown_{unit}": self._unknown[unit] for unit in ("games", "decisions")}
        return _rate(self._games) | unknown | {"by_cards_left": by_cards_left}


def _rate(games: _GameCounts) -> dict[str, Any]:
    fatal_moves = sum(fatal * count for (fatal, _), count in games.items())
    decisions = sum(decisions * count for (_, decisions), count in games.items())
    return {
        "fatal_moves": fatal_moves,
        "decisions": decisions,
        "rate": ratio(fatal_moves, decisions),
        "interval": _interval(games, fatal_moves, decisions) if decisions else None,
    }


def _interval(games: _GameCounts, fatal_moves: int, decisions: int) -> list[float]:
    if fatal_moves:
        return list(share_interval(games))
    # A game has at most one, so the share of games that could have had one bounds the rate.
    return [0.0, wilson_interval(0, games.total())[1] * games.total() / decisions]


class ValueTruth:
    """A network's *score* is its value, or minus its distance, so that more is always better."""

    def __init__(self, estimate: str) -> None:
        self._estimate = estimate
        self._sign = -1 if estimate == "distance" else 1
        self._winnable: Counter[float] = Counter()
        self._lost: Counter[float] = Counter()
        self._n_unknown = 0
        self._n_blundered = 0
        self._new_lows: Counter[tuple[int, float, float]] = Counter()
        """After fatal moves: the decisions since, the lowest score before, and the new lowest."""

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

    def summary(self) -> dict[str, Any]:
        scores = np.array(sorted(self._winnable.keys() | self._lost.keys()))
        winnable, lost = (
            np.array([counts[score] for score in scores.tolist()], np.int64)
            for counts in (self._winnable, self._lost)
        )
        has_both = bool(winnable.any() and lost.any())
        return {
            "estimate": self._estimate,
            "auc": _auc(winnable, lost) if has_both else None,
            "winnable": int(winnable.sum()),
            "lost": int(lost.sum()),
            "unknown": self._n_unknown,
            "by_value": self._by_value(self._sign * scores, winnable, lost),
            "notices": self._notices(_threshold(scores, winnable, lost)) if has_both else None,
        }

    def _by_value(self, values: Array, winnable: Array, lost: Array) -> list[dict[str, Any]]:
        if not len(values):
            return []
        edges = np.histogram_bin_edges(values, _VALUE_BINS)
        won, total = (
            np.histogram(values, edges, weights=n)[0] for n in (winnable, winnable + lost)
        )
        return [
            {"value": list(ends), "positions": int(count), "winnable_share": float(wins / count)}
            for ends, wins, count in zip(
                itertools.pairwise(edges.tolist()), won, total, strict=True
            )
            if count
        ]

    def _notices(self, threshold: float) -> dict[str, Any]:
        """A game is noticed at the first decision after its fatal move that scores below this."""
        delays: Counter[int] = Counter()
        for (delay, before, lowest), count in self._new_lows.items():
            if lowest < threshold <= before:
                delays[delay] += count
        so_far = itertools.accumulate(delays[delay] for delay in sorted(delays))
        halfway = (
            d for d, n in zip(sorted(delays), so_far, strict=True) if 2 * n >= self._n_blundered
        )
        return {
            "threshold": self._sign * threshold,
            "games": self._n_blundered,
            "never": self._n_blundered - delays.total(),
            "median_decisions": next(halfway, None),
        }


def _hundredths_below(score: float) -> float:
    return math.floor(round(100 * score, 6)) / 100


def _auc(winnable: Array, lost: Array) -> float:
    """From the counts at each score, in rising order. A tie counts half."""
    lost_below = np.cumsum(lost) - lost / 2
    return float(winnable @ lost_below / winnable.sum() / lost.sum())


def _threshold(scores: Array, winnable: Array, lost: Array) -> float:
    """The hundredth that best tells lost positions from winnable ones, by Youden's J."""
    rounded = np.array([_hundredths_below(score) for score in scores.tolist()])
    gain = np.cumsum(lost / lost.sum() - winnable / winnable.sum())
    is_last_of_its_hundredth = np.append(rounded[1:] != rounded[:-1], True)
    best = np.where(is_last_of_its_hundredth, gain, -np.inf).argmax()
    return round(float(rounded[best]) + 0.01, 2)
