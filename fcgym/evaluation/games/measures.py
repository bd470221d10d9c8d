"""What only a solver can tell: how often an agent blunders, and how true its value is.

The fatal move labels a whole game, so these need no search of their own.
"""

import array
import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from msgspec import Struct

from fcgym.arrays import Array
from fcgym.evaluation.games.game import GameRecord
from fcgym.evaluation.games.settings import Settings
from fcgym.evaluation.results.statistics import Interval, share, wilson_interval
from fcgym.kernels.cards import N_CARDS

_CARDS_A_BIN = 4
_N_BINS = N_CARDS // _CARDS_A_BIN
_VALUE_BINS = 10


class BlunderRate(Struct):
    fatal_moves: int
    decisions: int
    """In winnable positions."""
    rate: float | None
    interval: Interval | None

    @classmethod
    def of(cls, fatal: Array, decisions: Array, **more: Any) -> Self:
        """From each game's counts."""
        fatal, decisions = fatal[decisions > 0], decisions[decisions > 0]
        n_fatal, n_decisions = int(fatal.sum()), int(decisions.sum())
        if not n_decisions:
            return cls(0, 0, None, None, **more)
        rate, interval = share(fatal, decisions)
        if not n_fatal:  # a game has at most one, so the share of games that could bounds the rate
            interval = 0.0, wilson_interval(0, len(fatal))[1] * len(fatal) / n_decisions
        return cls(n_fatal, n_decisions, rate, interval, **more)


class BlunderBin(BlunderRate):
    cards_left: tuple[int, int]


class Blunders(BlunderRate):
    unknown_games: int
    unknown_decisions: int
    by_cards_left: list[BlunderBin]


class BlunderCounts:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._decisions = array.array("h")
        """Each game's in winnable positions, by the cards left."""
        self._fatal_bins = array.array("b")
        self._unknown_games = self._unknown_decisions = 0

    def add(self, game: GameRecord) -> None:
        n_winnable = game.n_winnable
        if n_winnable is None:
            self._unknown_games += 1
            self._unknown_decisions += game.length
        if not n_winnable:
            return
        cards_left = N_CARDS - game.replayed(self._settings).cards_home[:n_winnable]
        bins = (cards_left - 1) // _CARDS_A_BIN
        self._decisions.extend(np.bincount(bins, minlength=_N_BINS).tolist())
        self._fatal_bins.append(bins[-1] if game.has_fatal_move else -1)

    def figures(self) -> Blunders:
        decisions, fatal_bins = (
            np.reshape(self._decisions, (-1, _N_BINS)),
            np.array(self._fatal_bins),
        )
        bins = [
            BlunderBin.of(
                fatal_bins == n, own, cards_left=(_CARDS_A_BIN * n + 1, _CARDS_A_BIN * (n + 1))
            )
            for n, own in enumerate(decisions.T)
            if own.any()
        ]
        return Blunders.of(
            fatal_bins >= 0,
            decisions.sum(axis=1),
            unknown_games=self._unknown_games,
            unknown_decisions=self._unknown_decisions,
            by_cards_left=bins,
        )


class ValueBin(Struct):
    value: tuple[float, float]
    positions: int
    winnable_share: float


class Notices(Struct):
    threshold: float
    games: int
    never: int
    median_decisions: int | None


class ValueTruth(Struct):
    estimate: str
    auc: float | None
    winnable: int
    lost: int
    unknown: int
    by_value: list[ValueBin]
    notices: Notices | None


class ValueCounts:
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

    def figures(self) -> ValueTruth | None:
        if not (self._winnable or self._lost or self._n_unknown):
            return None
        scores = np.array(sorted(self._winnable.keys() | self._lost.keys()))
        winnable, lost = (
            np.array([counts[score] for score in scores.tolist()], np.int64)
            for counts in (self._winnable, self._lost)
        )
        has_both = bool(winnable.any() and lost.any())
        return ValueTruth(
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

    def _notices(self, threshold: float) -> Notices:
        """A game is noticed at the first decision after its fatal move that scores below this."""
        delays: Counter[int] = Counter()
        for (delay, before, lowest), count in self._new_lows.items():
            if lowest < threshold <= before:
                delays[delay] += count
        so_far = itertools.accumulate(delays[delay] for delay in sorted(delays))
        halfway = (
            d for d, n in zip(sorted(delays), so_far, strict=True) if 2 * n >= self._n_blundered
        )
        n_never = self._n_blundered - delays.total()
        return Notices(self._sign * threshold, self._n_blundered, n_never, next(halfway, None))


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
