"""From a stream of games to summary.json, in memory that does not grow with their number."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fcgym.evaluation.grades import TOKENS, graded_scores
from fcgym.evaluation.judging import LOSSES
from fcgym.evaluation.mistakes import MISTAKES
from fcgym.evaluation.pairs import Seeds, comparisons
from fcgym.evaluation.statistics import mean_interval, share_interval, wilson_interval
from fcgym.evaluation.terms import Terms
from fcgym.game.constants import N_CARDS

_BUDGETS = tuple(step * 10**power for power in range(1, 9) for step in (1, 2, 5))
_FATAL_EXAMPLES = 3


def rate(wins: int, games: int) -> dict[str, Any]:
    interval = list(wilson_interval(wins, games)) if games else None
    return {"games": games, "wins": wins, "win_rate": _mean(wins, games), "interval": interval}


def _mean(total: float, count: int) -> float | None:
    return total / count if count else None


def _graded(scores: Counter[Any], most: float = math.inf) -> dict[str, Any]:
    mean = _mean(sum(score * count for score, count in scores.items()), scores.total())
    interval = mean_interval(scores, most)
    return {"games": scores.total(), "mean": mean, "interval": interval and list(interval)}


class _AgentMetrics:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.losses: Counter[str] = Counter()
        self.mistakes: Counter[str] = Counter()
        self.expansions: Counter[int] = Counter()
        """The wins, by the least of _BUDGETS that would have done."""
        self.lengths: Counter[tuple[int, int]] = Counter()
        self.by_cells: defaultdict[str, Counter[bool]] = defaultdict(Counter)
        self.with_cells: Counter[str] = Counter()
        self.proved: Counter[str] = Counter()
        self.cards_home: Counter[int] = Counter()
        self.until_fatal: Counter[int] = Counter()
        self.replies: Counter[tuple[int, int]] = Counter()
        self.examples: list[dict[str, Any]] = []

    def add(self, game: Mapping[str, Any]) -> None:
        won = game["won"]
        nodes = game["nodes"] or 0
        self.counts["nodes"] += nodes
        self.counts["uncounted"] += game["nodes"] is None
        self._add_grades(game)
        if won:
            self.counts["wins"] += 1
            self.counts["decisions"] += game["length"]
            self.expansions[next((b for b in _BUDGETS if b >= nodes), _BUDGETS[-1])] += 1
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

    def _add_grades(self, game: Mapping[str, Any]) -> None:
        self.cards_home[game["cards_home"]] += 1
        if "decisions_until_fatal" in game:
            self.until_fatal[game["decisions_until_fatal"]] += 1
        if game.get("replies"):
            self.replies[game["legal_replies"], game["replies"]] += 1
            self.counts.update({kind: game[kind] for kind in ("replies", "legal_replies", *TOKENS)})

    def _grades(self, explained: bool) -> dict[str, Any]:
        grades: dict[str, Any] = {"cards_home": _graded(self.cards_home, N_CARDS)}
        if explained:
            grades["decisions_until_fatal"] = _graded(self.until_fatal)
        if self.replies:
            grades["legal_replies"] = {
                "replies": self.counts["replies"],
                "mean": self.counts["legal_replies"] / self.counts["replies"],
                "interval": list(share_interval(self.replies)),
            }
            grades |= {kind: self.counts[kind] for kind in TOKENS}
        return grades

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
            **self._grades(settings["explain"]),
            "losses": {loss: self.losses[loss] for loss in LOSSES},
            "mean_nodes": self.counts["nodes"] / n_deals,
            "wins_within_nodes": {
                str(budget): sum(n for needed, n in self.expansions.items() if needed <= budget)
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
    def __init__(self, names: Sequence[str], terms: Terms) -> None:
        self._names = list(names)
        self._terms = terms
        self._agents = {name: _AgentMetrics() for name in names}
        self._solver: Counter[str] = Counter()
        self._outcomes: Counter[tuple[bool, ...]] = Counter()
        """The deals, counted by which agents won them."""

    def add(self, games: Iterable[Mapping[str, Any]]) -> None:
        """They come deal by deal. Those of earlier releases lack the graded scores."""
        remaining = iter(games)
        while same_deal := list(itertools.islice(remaining, len(self._names))):
            for game in same_deal:
                grades = {} if "cards_home" in game else graded_scores(game, self._terms)
                self._agents[game["agent"]].add({**game, **grades})
            self._outcomes[tuple(game["won"] for game in same_deal)] += 1
            self._solver[same_deal[0]["solver_verdict"]] += 1
            self._solver["decisions"] += same_deal[0]["solver_length"] or 0

    def summary(
        self,
        settings: Mapping[str, Any],
        totals: Mapping[str, float],
        seeds: Seeds,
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
            **comparisons(self._names, self._outcomes, seeds),
        }
