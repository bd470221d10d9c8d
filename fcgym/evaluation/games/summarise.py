"""Turns a stream of games into their summary, keeping a few numbers of each game."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import msgspec
import numpy as np

from fcgym.arrays import Array
from fcgym.env.text.game import CUT_OFF, OUTCOMES
from fcgym.evaluation.agent import AgentRecord, Records, about_of
from fcgym.evaluation.asking.replies import reached_the_limit
from fcgym.evaluation.critical.choices import Choices, chance_rate, n_not_on_offer, scores_of
from fcgym.evaluation.critical.positions import set_for
from fcgym.evaluation.games import summary
from fcgym.evaluation.games.mistakes import MISTAKES, Mistake
from fcgym.evaluation.games.notes import notes_on, remarks_on
from fcgym.evaluation.games.records import TOKENS, GameRecord
from fcgym.evaluation.games.replay import LOSSES, TIME_OUT
from fcgym.evaluation.games.settings import Settings
from fcgym.evaluation.games.summary import (
    AgentStatistics,
    FatalChoices,
    GamesSummary,
    Graded,
    GradedDifference,
    MethodPair,
    Pair,
    Rate,
)
from fcgym.evaluation.games.value_accuracy import ValueCounts
from fcgym.evaluation.results.scores import Scores
from fcgym.evaluation.results.seeds import Methods
from fcgym.evaluation.results.statistics import mean_interval, mean_of, median_interval, share
from fcgym.kernels.cards import N_CARDS

_FATAL_EXAMPLES = 3
_NUMBERS = (
    "cards_home", "length", "solver_length", "nodes", "decisions_until_fatal", "replies",
    "legal_replies",
)  # fmt: skip
_ROW = np.dtype(
    [("won", "?"), ("fatal", "?"), ("verdict", "S10"), *((name, "f8") for name in _NUMBERS)]
)
"""The numbers that are kept for each game, with NaN for None."""


def summarise(
    settings: Settings,
    records: Records,
    games: Iterable[GameRecord],
    methods: Methods,
    totals: Mapping[str, float],
    choices: Mapping[str, Choices],
) -> GamesSummary:
    """Summarise games that are ordered by deal. `totals` has the times and the solver's nodes."""
    counts = {name: _AgentCounts(record, settings) for name, record in records.items()}

    def rows() -> Iterator[tuple[object, ...]]:
        for game in games:
            counts[game.agent].add(game)
            numbers = (getattr(game, name) for name in _NUMBERS)
            yield game.won, game.has_fatal_move, game.solver_verdict, *numbers

    by_agent = np.fromiter(rows(), _ROW).reshape(-1, len(records)).T
    if not by_agent.size:
        raise ValueError(f"none of these deals counts in {settings.env_id}: none can be won")
    own = dict(zip(records, by_agent, strict=True))
    scores = Scores.of_agents(records, by_agent["won"][..., None])
    by_method = scores.by_method(methods.seeds)
    counted = GamesSummary(
        settings=settings,
        solver=_solver(by_agent[0], totals),
        agents={n: counts[n].statistics(own[n], totals[f"seconds of {n}"]) for n in records},
        pairs=[_pair(scores, own, *names) for names in itertools.combinations(records, 2)],
        methods={
            name: summary.Method(list(seeds), name in methods.declared, *by_method.estimate(name))
            for name, seeds in methods.seeds.items()
        },
        method_pairs=[
            summary.MethodPair(**msgspec.structs.asdict(pair))
            for pair in by_method.differences(methods.seeds)
        ],
        lead=by_method.lead(),
    )
    if settings.critical:
        _add_fatal_choices(counted, choices)
    counted.add_notes([*methods.notes, *notes_on(counted), *_notes_on_choices(counted)])
    return counted


def _known(values: Array) -> Array:
    return np.asarray(values[~np.isnan(values)])


def _solver(games: Array, totals: Mapping[str, float]) -> summary.SolverStatistics:
    return summary.SolverStatistics.of(
        games["verdict"] == b"solvable",
        unsolvable=int((games["verdict"] == b"unsolvable").sum()),
        unknown=int((games["verdict"] == b"unknown").sum()),
        mean_length=mean_of(_known(games["solver_length"])),
        mean_nodes=totals["solver nodes"] / len(games),
        seconds=totals["solver seconds"],
    )


def _pair(scores: Scores, games: Mapping[str, Array], first: str, second: str) -> summary.Pair:
    def graded(gaps: Array, most: float) -> summary.GradedDifference | None:
        gaps = _known(gaps)
        interval = mean_interval(gaps, -most, most)
        return summary.GradedDifference(float(gaps.mean()), interval) if len(gaps) else None

    def legal_share(own: Array) -> Array:
        return np.asarray(own["legal_replies"] / np.where(own["replies"], own["replies"], np.nan))

    one, other = games[first], games[second]
    return summary.Pair(
        **msgspec.structs.asdict(scores.difference(first, second)),
        only_first_won=int((one["won"] & ~other["won"]).sum()),
        only_second_won=int((other["won"] & ~one["won"]).sum()),
        cards_home=graded(one["cards_home"] - other["cards_home"], N_CARDS),
        legal_replies=graded(legal_share(one) - legal_share(other), 1),
    )


def _graded(values: Array, most: float = np.inf) -> Graded:
    return Graded(len(values), mean_of(values), mean_interval(values, most=most))


class _AgentCounts:
    """One agent's running counts of whatever does not fit in a `_ROW`."""

    def __init__(self, record: AgentRecord, settings: Settings) -> None:
        self._settings = settings
        self._record = record
        self._losses: Counter[str | None] = Counter()
        self._n_circles = 0
        self._mistakes: Counter[str] = Counter()
        self._examples: list[summary.FatalExample] = []
        self._blunders = summary.Blunders()
        self._values = ValueCounts(record.estimate or "value")
        self._outcomes: Counter[str] = Counter()
        self._n_at_limit = 0
        self._tokens: Counter[str] = Counter()
        self._models: set[str] = set()
        self._against_optimum: list[tuple[int, int]] = []
        self._difficulty: list[tuple[str, dict[str, bool]]] = []

    def add(self, game: GameRecord) -> None:
        self._losses[game.loss] += 1
        if game.loss == TIME_OUT:
            self._n_circles += game.replayed(self._settings).has_repeats
        if game.mistake:
            self._add_mistake(game, game.mistake)
        if self._settings.explain:
            self._add_blunders(game)
            self._values.add(game)
        if game.replies:
            self._outcomes.update(game.outcomes)
            self._tokens.update({kind: getattr(game, kind) for kind in TOKENS})
            self._models.update(game.models or ())
        if CUT_OFF in (game.outcomes or ()):
            self._n_at_limit += sum(reached_the_limit(self._record, t) for t in game.transcript)
        if game.won and game.single_card_moves and game.optimal_moves:
            self._against_optimum.append((game.single_card_moves, game.optimal_moves))
        if game.fewest_cells is not None:
            self._difficulty.append((game.fewest_cells, game.won_with_cells or {}))

    def _add_blunders(self, game: GameRecord) -> None:
        if game.n_winnable is None:
            self._blunders.unknown_games += 1
            self._blunders.unknown_decisions += game.length
        else:
            self._blunders.decisions += game.n_winnable
            self._blunders.fatal_moves += game.has_fatal_move

    def _add_mistake(self, game: GameRecord, mistake: Mistake) -> None:
        self._mistakes[mistake.kind] += 1
        is_new_kind = self._mistakes[mistake.kind] == 1
        if mistake.index is not None and is_new_kind and len(self._examples) < _FATAL_EXAMPLES:
            before = " ".join(game.moves.split()[: mistake.index])
            fields = msgspec.structs.asdict(msgspec.structs.replace(mistake, line=None))
            self._examples.append(summary.FatalExample(**fields, deal=game.deal, after=before))

    def statistics(self, games: Array, seconds: float) -> AgentStatistics:
        won, is_counted = games["won"], not np.isnan(games["nodes"]).any()
        statistics = AgentStatistics.of(
            won,
            record=self._record,
            about=about_of(self._record),
            searches=self._record.searches or not is_counted,
            remarks=remarks_on(self._record, self._settings),
            on_solvable=Rate.of(won[games["verdict"] == b"solvable"]),
            mean_length=mean_of(games["length"][won]),
            both_won=_both_won(games[won & ~np.isnan(games["solver_length"])]),
            losses={loss: self._losses[loss] for loss in LOSSES},
            mean_nodes=mean_of(games["nodes"]) if is_counted else None,
            seconds=seconds,
            time_outs_in_circles=self._n_circles,
            cards_home=_graded(games["cards_home"], N_CARDS),
        )
        if self._outcomes:
            self._add_replies(statistics, games[games["replies"] > 0])
        if self._settings.explain:
            self._add_mistakes(statistics, games["decisions_until_fatal"][games["fatal"]])
        if self._settings.optimal:
            moves, fewest = np.array(self._against_optimum, float).reshape(-1, 2).T
            n_unproved, n_optimal = statistics.wins - len(moves), int((moves == fewest).sum())
            statistics.against_optimum = summary.AgainstOptimum(
                len(moves), n_unproved, mean_of(moves), mean_of(fewest), n_optimal
            )
        if self._difficulty:
            fewest = np.array([cells for cells, _ in self._difficulty])
            statistics.by_fewest_cells = {
                n: Rate.of(won[fewest == n]) for n in sorted(set(fewest.tolist()))
            }
            statistics.with_cells = {
                cells: Rate.of(np.array([won_with[cells] for _, won_with in self._difficulty]))
                for cells in self._difficulty[0][1]
            }
        return statistics

    def _add_replies(self, statistics: AgentStatistics, games: Array) -> None:
        legal = share(games["legal_replies"], games["replies"])
        statistics.legal_replies = summary.LegalReplies(int(games["replies"].sum()), *legal)
        statistics.outcomes = {outcome: self._outcomes[outcome] for outcome in OUTCOMES}
        statistics.at_token_limit = self._n_at_limit
        statistics.models = sorted(self._models)
        statistics.prompt_tokens, statistics.completion_tokens = (
            self._tokens[k] or None for k in TOKENS
        )

    def _add_mistakes(self, statistics: AgentStatistics, until_fatal: Array) -> None:
        statistics.decisions_until_fatal = _graded(until_fatal)
        if len(until_fatal):
            statistics.decisions_until_fatal.median = float(np.median(until_fatal))
            statistics.decisions_until_fatal.median_interval = median_interval(until_fatal)
        statistics.mistakes = {kind: self._mistakes[kind] for kind in MISTAKES}
        statistics.fatal_examples = self._examples
        statistics.blunders = self._blunders
        statistics.value = self._values.statistics()


def _both_won(games: Array) -> summary.BothWon:
    extra, counts = np.unique(games["length"] - games["solver_length"], return_counts=True)
    by_extra = {str(int(n)): count for n, count in zip(extra, counts.tolist(), strict=True)}
    return summary.BothWon(mean_of(games["length"]), mean_of(games["solver_length"]), by_extra)


def _add_fatal_choices(summary: GamesSummary, choices: Mapping[str, Choices]) -> None:
    positions = set_for(summary.settings.rules)
    by_agent = scores_of(choices, positions)
    seeds = {m: own for m, own in summary.grouping.seeds.items() if set(own) <= set(by_agent.rows)}
    by_method = by_agent.by_method(seeds)

    def statistics(scores: Scores, name: str) -> FatalChoices | None:
        if name not in scores.rows:
            return None
        return FatalChoices(*scores.estimate(name), chance_rate(positions), len(positions.masks))

    for name, agent in summary.agents.items():
        agent.critical_choices, agent.fatal_choices = choices[name], statistics(by_agent, name)
    for name, method in summary.methods.items():
        method.fatal_choices = statistics(by_method, name)
    _add_differences(summary.pairs, by_agent)
    _add_differences(summary.method_pairs, by_method)
    if len(fewest_first := by_method.ranked()[::-1]) > 1:
        summary.critical_lead = by_method.difference(*fewest_first[:2])


def _add_differences(pairs: Iterable[Pair | MethodPair], scores: Scores) -> None:
    for pair in pairs:
        if pair.first in scores.rows and pair.second in scores.rows:
            gap = scores.difference(pair.first, pair.second)
            pair.fatal_choices = GradedDifference(gap.difference, gap.interval)


def _notes_on_choices(summary: GamesSummary) -> Iterator[str]:
    asked = (summary.records[name] for name, own in summary.choices.items() if own.actions)
    if any(record.take_back for record in asked):
        yield "The critical positions are judged without take-back, which saves some fatal moves."
    for name, own in summary.choices.items():
        if own.actions is None:
            yield f"{name} has no rate for the critical positions: {own.reason}."
        elif n_moves := n_not_on_offer(own.actions, set_for(summary.settings.rules)):
            yield f"{n_moves:,} choices of {name} were not on offer, and count as fatal."
