"""From a stream of games to summary.json, in memory that does not grow with their number."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fcgym.evaluation.mistakes import MISTAKES
from fcgym.evaluation.runner import LOSSES
from fcgym.evaluation.statistics import (
    difference_interval,
    paired_interval,
    seeds_interval,
    wilson_interval,
)

_BUDGETS = tuple(step * 10**power for power in range(1, 9) for step in (1, 2, 5))
_FATAL_EXAMPLES = 3


def rate(wins: int, games: int) -> dict[str, Any]:
    share, interval = (wins / games, list(wilson_interval(wins, games))) if games else (None, None)
    return {"games": games, "wins": wins, "win_rate": share, "interval": interval}


def _mean(total: float, count: int) -> float | None:
    return total / count if count else None


class _AgentMetrics:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.losses: Counter[str] = Counter()
        self.mistakes: Counter[str] = Counter()
        self.budgets: Counter[int] = Counter()
        self.lengths: Counter[tuple[int, int]] = Counter()
        self.by_cells: defaultdict[str, Counter[bool]] = defaultdict(Counter)
        self.with_cells: Counter[str] = Counter()
        self.proved: Counter[str] = Counter()
        self.examples: list[dict[str, Any]] = []

    def add(self, game: Mapping[str, Any]) -> None:
        won = game["won"]
        nodes = game["nodes"] or 0
        self.counts["nodes"] += nodes
        self.counts["uncounted"] += game["nodes"] is None
        if won:
            self.counts["wins"] += 1
            self.counts["decisions"] += game["length"]
            self.budgets[next((b for b in _BUDGETS if b >= nodes), _BUDGETS[-1])] += 1
            if game["solver_length"] is not None:
                self.lengths[game["length"], game["solver_length"]] += 1
            if fewest := game.get("optimal_moves"):
                moves = game["single_card_moves"]
                self.proved.update(games=1, moves=moves, fewest=fewest, equal=int(moves == fewest))
        else:
            self.losses[game["loss"]] += 1
        if mistake := game.get("mistake"):
            self.mistakes[mistake["kind"]] += 1
            is_new_kind = self.mistakes[mistake["kind"]] == 1
            if "move" in mistake and is_new_kind and len(self.examples) < _FATAL_EXAMPLES:
                moves_before = " ".join(game["moves"].split()[: mistake["index"]])
                self.examples.append({"deal": game["deal"], "after": moves_before, **mistake})
        if "fewest_cells" in game:
            self.by_cells[game["fewest_cells"]][won] += 1
            self.with_cells.update(game["won_with_cells"])

    def summary(
        self, n_deals: int, solvable: int, settings: Mapping[str, Any], searches: bool
    ) -> dict[str, Any]:
        wins, both = self.counts["wins"], self.lengths.total()
        own, solvers = (sum(pair[i] * n for pair, n in self.lengths.items()) for i in (0, 1))
        excess: Counter[int] = Counter()
        for (length, solver_length), count in self.lengths.items():
            excess[length - solver_length] += count
        summary = {
            **rate(wins, n_deals),
            "on_solvable": rate(both, solvable),
            "mean_length": _mean(self.counts["decisions"], wins),
            "both_won": {
                "mean_length": _mean(own, both),
                "solver_mean_length": _mean(solvers, both),
                "extra_decisions": {str(extra): excess[extra] for extra in sorted(excess)},
            },
            "losses": {loss: self.losses[loss] for loss in LOSSES},
            "mean_nodes": self.counts["nodes"] / n_deals,
            "wins_within_nodes": {
                str(budget): sum(n for needed, n in self.budgets.items() if needed <= budget)
                for budget in _BUDGETS
                if budget < settings["max_nodes"]
            }
            | {str(settings["max_nodes"]): wins},
        }
        if self.counts["uncounted"]:
            summary["mean_nodes"] = None
        if self.counts["uncounted"] or not searches:
            del summary["wins_within_nodes"]
        if settings["optimal"]:
            compared = self.proved["games"]
            summary["against_optimum"] = {
                "games": compared,
                "unproved": wins - compared,
                "mean_moves": _mean(self.proved["moves"], compared),
                "mean_optimal_moves": _mean(self.proved["fewest"], compared),
                "optimal_wins": self.proved["equal"],
            }
        if settings["explain"]:
            summary["mistakes"] = {kind: self.mistakes[kind] for kind in MISTAKES}
            summary["fatal_examples"] = self.examples
        if settings["difficulty"]:
            by_cells = sorted(self.by_cells.items())
            summary["by_fewest_cells"] = {k: rate(won[True], won.total()) for k, won in by_cells}
            summary["with_cells"] = {k: rate(int(n), n_deals) for k, n in self.with_cells.items()}
        return summary


class Metrics:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = list(names)
        self._agents = {name: _AgentMetrics() for name in names}
        self._solver: Counter[str] = Counter()
        self._outcomes: Counter[tuple[bool, ...]] = Counter()
        """The deals, counted by which agents won them."""

    def add(self, games: Iterable[Mapping[str, Any]]) -> None:
        for same_deal in zip(*[iter(games)] * len(self._names), strict=True):
            for game in same_deal:
                self._agents[game["agent"]].add(game)
            self._outcomes[tuple(game["won"] for game in same_deal)] += 1
            self._solver[same_deal[0]["solver_verdict"]] += 1
            self._solver["decisions"] += same_deal[0]["solver_length"] or 0

    def summary(
        self,
        settings: Mapping[str, Any],
        totals: Mapping[str, float],
        seeds: Mapping[str, Sequence[str]],
    ) -> dict[str, Any]:
        n_deals, solvable = self._outcomes.total(), self._solver["solvable"]
        if not n_deals:
            raise ValueError(f"none of these deals counts in {settings['env_id']}: none can be won")
        agents = {}
        for name, metrics in self._agents.items():
            traits = settings["agents"][name]
            seconds = {"seconds": totals[f"seconds of {name}"]}
            agents[name] = (
                traits | metrics.summary(n_deals, solvable, settings, traits["searches"]) | seconds
            )
        solver = rate(solvable, n_deals) | {
            "unsolvable": self._solver["unsolvable"],
            "unknown": self._solver["unknown"],
            "mean_length": _mean(self._solver["decisions"], solvable),
            "mean_nodes": totals["solver nodes"] / n_deals,
            "seconds": totals["solver seconds"],
        }
        return {
            "settings": dict(settings),
            "solver": solver,
            "agents": agents,
            "pairs": [self._pair(*pair) for pair in itertools.combinations(self._names, 2)],
            "methods": {method: self._method(names) for method, names in seeds.items()},
            "method_pairs": [
                self._method_pair(*pair, seeds) for pair in itertools.combinations(seeds, 2)
            ],
        }

    def _outcomes_of(self, names: Sequence[str]) -> Counter[tuple[bool, ...]]:
        outcomes: Counter[tuple[bool, ...]] = Counter()
        for won, count in self._outcomes.items():
            outcomes[tuple(won[self._names.index(name)] for name in names)] += count
        return outcomes

    def _pair(self, first: str, second: str) -> dict[str, Any]:
        outcomes = self._outcomes_of([first, second])
        only_first, only_second = outcomes[True, False], outcomes[False, True]
        return {
            "first": first,
            "second": second,
            "only_first_won": only_first,
            "only_second_won": only_second,
            "difference": (only_first - only_second) / outcomes.total(),
            "interval": list(paired_interval(only_first, only_second, outcomes.total())),
        }

    def _method(self, names: Sequence[str]) -> dict[str, Any]:
        outcomes = self._outcomes_of(names)
        wins = sum(sum(won) * count for won, count in outcomes.items())
        return {
            "agents": list(names),
            "win_rate": wins / (len(names) * outcomes.total()),
            "interval": list(seeds_interval(outcomes)),
            "interval_kind": "t",
        }

    def _method_pair(
        self, first: str, second: str, seeds: Mapping[str, Sequence[str]]
    ) -> dict[str, Any]:
        rates = [self._method(seeds[name])["win_rate"] for name in (first, second)]
        outcomes = self._outcomes_of([*seeds[first], *seeds[second]])
        interval = list(difference_interval(outcomes, len(seeds[first])))
        return {
            "first": first,
            "second": second,
            "difference": rates[0] - rates[1],
            "interval": interval,
        }
