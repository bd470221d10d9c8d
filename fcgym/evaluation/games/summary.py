"""From settings and a stream of games to summary.json, in memory that does not grow with them."""

import itertools
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fcgym.env.text.game import OUTCOMES
from fcgym.evaluation import records
from fcgym.evaluation.games.game import TOKENS, GameRecord
from fcgym.evaluation.games.judging import LOSSES, TIME_OUT
from fcgym.evaluation.games.measures import Blunders, ValueTruth
from fcgym.evaluation.games.mistakes import MISTAKES
from fcgym.evaluation.games.notes import notes_on, remarks_on
from fcgym.evaluation.games.settings import EvaluationSettings
from fcgym.evaluation.results.pairs import Pairs
from fcgym.evaluation.results.seeds import Seeds
from fcgym.evaluation.results.statistics import (
    mean_interval,
    median_with_interval,
    rate,
    ratio,
    share_interval,
)
from fcgym.kernels.cards import N_CARDS

_BUDGETS = tuple(step * 10**power for power in range(1, 9) for step in (1, 2, 5))
_FATAL_EXAMPLES = 3


def summarise(
    settings: EvaluationSettings,
    games: Iterable[GameRecord],
    totals: Mapping[str, float],
    seeds: Seeds,
    notes: Sequence[str] = (),
) -> dict[str, Any]:
    """The games come deal by deal. `totals` has what no game stores: times, and solver's nodes."""
    agents = {name: _AgentCounts(name, settings) for name in settings.agents}
    pairs = Pairs(list(agents))
    solver: Counter[str] = Counter()
    remaining = iter(games)
    n_deals = 0
    while same_deal := list(itertools.islice(remaining, len(agents))):
        n_deals += 1
        for game in same_deal:
            agents[game.agent].add(game)
        pairs.add(same_deal)
        solver[same_deal[0].solver_verdict] += 1
        if (length := same_deal[0].solver_length) is not None:
            solver.update(decisions=length, lengths=1)
    if not n_deals:
        raise ValueError(f"none of these deals counts in {settings.env_id}: none can be won")

    summary = {
        "settings": settings.stored(),
        "solver": {
            **rate(solver["solvable"], n_deals),
            "unsolvable": solver["unsolvable"],
            "unknown": solver["unknown"],
            "mean_length": ratio(solver["decisions"], solver["lengths"]),
            "mean_nodes": totals["solver nodes"] / n_deals,
            "seconds": totals["solver seconds"],
        },
        "agents": {
            name: counts.summary(solver["solvable"]) | {"seconds": totals[f"seconds of {name}"]}
            for name, counts in agents.items()
        },
        **pairs.summary(seeds),
    }
    summary["notes"] = list(dict.fromkeys([*notes, *notes_on(summary, settings)]))
    as_stored: dict[str, Any] = json.loads(json.dumps(summary))
    return as_stored


def _graded(scores: Counter[Any], most: float = math.inf) -> dict[str, Any]:
    mean = ratio(sum(score * count for score, count in scores.items()), scores.total())
    return {"games": scores.total(), "mean": mean, "interval": mean_interval(scores, most)}


class _AgentCounts:
    def __init__(self, name: str, settings: EvaluationSettings) -> None:
        self._settings = settings
        self._record = settings.agents[name]
        self._counts: Counter[str] = Counter()
        self._losses: Counter[str | None] = Counter()
        self._mistakes: Counter[str] = Counter()
        self._expansions: Counter[int] = Counter()
        """The wins, by the least of _BUDGETS that would have done."""
        self._lengths: Counter[tuple[int, int]] = Counter()
        self._by_cells: defaultdict[str, Counter[bool]] = defaultdict(Counter)
        self._with_cells: Counter[str] = Counter()
        self._proved: Counter[str] = Counter()
        self._cards_home: Counter[int] = Counter()
        self._until_fatal: Counter[int] = Counter()
        self._replies: Counter[tuple[int, int]] = Counter()
        self._outcomes: Counter[str] = Counter()
        self._models: set[str] = set()
        self._examples: list[dict[str, Any]] = []
        self._blunders = Blunders(settings)
        self._value = ValueTruth(self._record.estimate or "value")

    def add(self, game: GameRecord) -> None:
        self._counts["games"] += 1
        self._counts["nodes"] += game.nodes or 0
        self._counts["uncounted"] += game.nodes is None
        self._cards_home[game.cards_home] += 1
        if game.won:
            self._add_win(game)
        else:
            self._add_loss(game)
        if self._settings.explain:
            self._blunders.add(game)
            self._value.add(game)
            self._counts["values"] += game.values is not None
        if game.fewest_cells is not None:
            self._by_cells[game.fewest_cells][game.won] += 1
            self._with_cells.update(game.won_with_cells)
        if game.replies:
            self._replies[game.legal_replies or 0, game.replies] += 1
            self._outcomes.update(game.outcomes)
            self._models.update(game.models or ())
            self._counts.update({kind: getattr(game, kind) for kind in TOKENS})

    def _add_win(self, game: GameRecord) -> None:
        self._counts["wins"] += 1
        self._counts["decisions"] += game.length
        self._counts["solvable wins"] += game.solver_verdict == "solvable"
        self._expansions[next((b for b in _BUDGETS if b >= (game.nodes or 0)), _BUDGETS[-1])] += 1
        if game.solver_length is not None:
            self._lengths[game.length, game.solver_length] += 1
        if game.optimal_moves and game.single_card_moves:
            moves, fewest = game.single_card_moves, game.optimal_moves
            self._proved.update(games=1, moves=moves, fewest=fewest, equal=int(moves == fewest))

    def _add_loss(self, game: GameRecord) -> None:
        self._losses[game.loss] += 1
        if game.loss == TIME_OUT and game.replayed(self._settings).has_repeats:
            self._counts["circles"] += 1
        if game.decisions_until_fatal is not None:
            self._until_fatal[game.decisions_until_fatal] += 1
        if (mistake := game.mistake) is None:
            return
        self._mistakes[mistake.kind] += 1
        is_new_kind = self._mistakes[mistake.kind] == 1
        if mistake.index is not None and is_new_kind and len(self._examples) < _FATAL_EXAMPLES:
            moves_before = " ".join(game.moves.split()[: mistake.index])
            self._examples.append({"deal": game.deal, "after": moves_before, **mistake.stored()})

    def summary(self, n_solvable: int) -> dict[str, Any]:
        settings, counts = self._settings, self._counts
        summary = {
            **records.as_stored(self._record),
            "searches": self._record.searches or counts["uncounted"] > 0,
            "remarks": remarks_on(self._record, settings),
            **rate(counts["wins"], counts["games"]),
            "on_solvable": rate(counts["solvable wins"], n_solvable),
            "mean_length": ratio(counts["decisions"], counts["wins"]),
            "both_won": self._both_won(),
            "cards_home": _graded(self._cards_home, N_CARDS),
            "losses": {loss: self._losses[loss] for loss in LOSSES},
            "time_outs_in_circles": counts["circles"],
            "mean_nodes": None if counts["uncounted"] else counts["nodes"] / counts["games"],
        }
        if self._record.searches and not counts["uncounted"]:
            summary["wins_within_nodes"] = self._wins_within_nodes()
        if self._replies:
            summary |= self._of_replies()
        if settings.explain:
            summary |= self._of_mistakes()
        if settings.optimal:
            summary["against_optimum"] = self._against_optimum()
        if settings.difficulty:
            by_cells, with_cells = sorted(self._by_cells.items()), self._with_cells.items()
            summary["by_fewest_cells"] = {k: rate(won[True], won.total()) for k, won in by_cells}
            summary["with_cells"] = {k: rate(int(n), counts["games"]) for k, n in with_cells}
        return summary

    def _both_won(self) -> dict[str, Any]:
        n_games = self._lengths.total()
        own = sum(length * count for (length, _), count in self._lengths.items())
        solvers = sum(length * count for (_, length), count in self._lengths.items())
        excess: Counter[int] = Counter()
        for (length, solver_length), count in self._lengths.items():
            excess[length - solver_length] += count
        return {
            "mean_length": ratio(own, n_games),
            "solver_mean_length": ratio(solvers, n_games),
            "extra_decisions": {str(extra): excess[extra] for extra in sorted(excess)},
        }

    def _wins_within_nodes(self) -> dict[str, int]:
        max_nodes = self._settings.max_nodes
        smaller = {
            str(budget): sum(n for needed, n in self._expansions.items() if needed <= budget)
            for budget in _BUDGETS
            if budget < max_nodes
        }
        return smaller | {str(max_nodes): self._counts["wins"]}

    def _of_replies(self) -> dict[str, Any]:
        n_legal = sum(legal * count for (legal, _), count in self._replies.items())
        n_replies = sum(replies * count for (_, replies), count in self._replies.items())
        interval = share_interval(self._replies)
        return {
            "legal_replies": {
                "replies": n_replies,
                "mean": n_legal / n_replies,
                "interval": interval,
            },
            "outcomes": {outcome: self._outcomes[outcome] for outcome in OUTCOMES},
            "models": sorted(self._models),
            **{kind: self._counts[kind] or None for kind in TOKENS},
        }

    def _of_mistakes(self) -> dict[str, Any]:
        median, interval = median_with_interval(self._until_fatal)
        until_fatal = _graded(self._until_fatal) | {"median": median, "median_interval": interval}
        summary = {
            "decisions_until_fatal": until_fatal,
            "mistakes": {kind: self._mistakes[kind] for kind in MISTAKES},
            "fatal_examples": self._examples,
            "blunders": self._blunders.summary(),
        }
        if self._counts["values"]:
            summary["value"] = self._value.summary()
        return summary

    def _against_optimum(self) -> dict[str, Any]:
        compared = self._proved["games"]
        return {
            "games": compared,
            "unproved": self._counts["wins"] - compared,
            "mean_moves": ratio(self._proved["moves"], compared),
            "mean_optimal_moves": ratio(self._proved["fewest"], compared),
            "optimal_wins": self._proved["equal"],
        }
