"""Differences between agents and between methods, on the same deals."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fcgym.evaluation.games.game import GameRecord
from fcgym.evaluation.results.seeds import Seeds
from fcgym.evaluation.results.statistics import (
    Outcomes,
    difference_interval,
    paired_interval,
    paired_mean_interval,
    seeds_interval,
)


class PairedScores:
    """A score for each agent on each deal, as sums from which any two can be compared."""

    def __init__(self, n_agents: int) -> None:
        self._counts, self._sums, self._squares = np.zeros((3, n_agents, n_agents))

    def add(self, scores: Sequence[float | None]) -> None:
        own = np.array(scores, float)
        differences = own[:, None] - own
        self._counts += ~np.isnan(differences)
        np.nan_to_num(differences, copy=False)
        self._sums += differences
        self._squares += differences**2

    def difference(self, first: int, second: int) -> dict[str, Any] | None:
        """None unless both have a score."""
        count, total = int(self._counts[first, second]), float(self._sums[first, second])
        if not count:
            return None
        interval = paired_mean_interval(total, float(self._squares[first, second]), count)
        return {"difference": total / count, "interval": interval}


class Pairs:
    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._outcomes: Counter[tuple[bool, ...]] = Counter()
        """The deals, counted by which agents won them."""
        self._cards_home = PairedScores(len(names))
        self._legal_replies = PairedScores(len(names))

    def add(self, games: Sequence[GameRecord]) -> None:
        """Those of one deal."""
        self._outcomes[tuple(game.won for game in games)] += 1
        if len(games) > 1:
            self._cards_home.add([game.cards_home for game in games])
        if any(game.replies for game in games):
            shares = [(g.legal_replies or 0) / g.replies if g.replies else None for g in games]
            self._legal_replies.add(shares)

    def summary(self, seeds: Seeds) -> dict[str, Any]:
        return {
            "pairs": self._pairs(),
            "methods": {method: self._method(names) for method, names in seeds.items()},
            "method_pairs": [
                self._between(seeds, *two) for two in itertools.combinations(seeds, 2)
            ],
            "lead": self._lead(seeds),
        }

    def _outcomes_of(self, chosen: Sequence[str]) -> Outcomes:
        columns = [self._names.index(name) for name in chosen]
        counts: Counter[tuple[bool, ...]] = Counter()
        for won, count in self._outcomes.items():
            counts[tuple(won[column] for column in columns)] += count
        return counts

    def _win_rate(self, names: Sequence[str]) -> float:
        wins = sum(sum(won) * count for won, count in self._outcomes_of(names).items())
        return wins / (len(names) * self._outcomes.total())

    def _pairs(self) -> list[dict[str, Any]]:
        won = np.array(list(self._outcomes), float)
        counts = np.array(list(self._outcomes.values()))
        n_deals = self._outcomes.total()
        only = ((won * counts[:, None]).T @ (1 - won)).astype(int).tolist()
        return [
            {
                "first": self._names[i],
                "second": self._names[j],
                "only_first_won": only[i][j],
                "only_second_won": only[j][i],
                "difference": (only[i][j] - only[j][i]) / n_deals,
                "interval": list(paired_interval(only[i][j], only[j][i], n_deals)),
                "cards_home": self._cards_home.difference(i, j),
                "legal_replies": self._legal_replies.difference(i, j),
            }
            for i, j in itertools.combinations(range(len(self._names)), 2)
        ]

    def _method(self, names: Sequence[str]) -> dict[str, Any]:
        return {
            "agents": list(names),
            "win_rate": self._win_rate(names),
            "interval": list(seeds_interval(self._outcomes_of(names))),
            "interval_kind": "t",
        }

    def _between(self, groups: Seeds, first: str, second: str) -> dict[str, Any]:
        both = self._outcomes_of([*groups[first], *groups[second]])
        if len(groups[first]) == len(groups[second]) == 1:
            only_first, only_second = both.get((True, False), 0), both.get((False, True), 0)
            interval = paired_interval(only_first, only_second, self._outcomes.total())
        else:
            interval = difference_interval(both, len(groups[first]))
        difference = self._win_rate(groups[first]) - self._win_rate(groups[second])
        return {
            "first": first,
            "second": second,
            "difference": difference,
            "interval": list(interval),
        }

    def _lead(self, seeds: Seeds) -> dict[str, Any] | None:
        """The best against the next best, where a method stands for its seeds."""
        grouped = {name for names in seeds.values() for name in names}
        groups = {**seeds, **{name: [name] for name in self._names if name not in grouped}}
        ranked = sorted(groups, key=lambda name: -self._win_rate(groups[name]))
        return self._between(groups, *ranked[:2]) if len(ranked) > 1 else None
