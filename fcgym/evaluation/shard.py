"""One shard of an evaluation: the solver and each agent on its deals, as games.jsonl has them."""

import dataclasses
import json
import threading
from collections.abc import Mapping
from time import perf_counter
from typing import Any

import numpy as np

from fcgym.arrays import Array
from fcgym.env.tasks import is_scored
from fcgym.evaluation.agent import AgentError, AnyAgent
from fcgym.evaluation.conversation import Talk
from fcgym.evaluation.grades import graded_scores
from fcgym.evaluation.mistakes import DEFAULT_EXPLAIN_NODES, find_mistakes
from fcgym.evaluation.reference import fewest_cells, optimal_lengths, short_lengths
from fcgym.evaluation.runner import Played, play
from fcgym.evaluation.terms import Terms, games_of
from fcgym.game.move import format_packed
from fcgym.game.replay import single_card_moves
from fcgym.jobs.loop import ShardResult

HANDICAPS = (3, 2)
"""The numbers of cells that agents also play with, for the table of difficulty."""
_Records = list[dict[str, Any]]


@dataclasses.dataclass(frozen=True)
class Analyses:
    short: bool = False
    explain: bool = True
    difficulty: bool = False
    optimal: bool = False
    explain_nodes: int = DEFAULT_EXPLAIN_NODES


@dataclasses.dataclass(frozen=True)
class EvaluateShard:
    """Its games come deal by deal, and within a deal in the order of the agents."""

    agents: Mapping[str, AnyAgent]
    terms: Terms
    analyses: Analyses
    talk: Talk

    def __call__(self, deals: Array, _cancel: threading.Event | None = None) -> ShardResult:
        try:
            return self._up_to_a_failure(deals)
        finally:
            self.talk.replies.forget()

    def _up_to_a_failure(self, deals: Array) -> ShardResult:
        failure = None
        while len(scored := deals[is_scored(self.terms.task, deals)]):
            try:
                games, totals = self._play(scored)
            except AgentError as error:
                failure = error
                # Concurrent games are all under way, and their replies are kept.
                n_before = 0 if self.talk.concurrency > 1 else deals.tolist().index(error.deal)
                deals = deals[:n_before]
            else:
                return ShardResult(len(deals), as_lines(games), totals, games, failure)
        return ShardResult(len(deals), b"", {}, [], failure)

    def _play(self, deals: Array) -> tuple[_Records, dict[str, float]]:
        totals = {}
        played = {}
        for name, agent in self.agents.items():
            played[name], seconds = play(agent, name, deals, self.terms, self.talk)
            totals[f"seconds of {name}"] = seconds
        facts = self._solver_facts(deals, totals)
        columns = []
        for name, games in played.items():
            records = [_record(name, *game) for game in zip(games, facts, strict=True)]
            if self.analyses.optimal:
                self._count_moves(records, games, deals)
            if self.analyses.explain:
                self._explain(records, name, games, deals)
            if self.analyses.difficulty:
                self._handicap(records, name, deals)
            for record in records:
                record |= graded_scores(record, self.terms)
            columns.append(records)
        return [record for row in zip(*columns, strict=True) for record in row], totals

    def _solver_facts(self, deals: Array, totals: dict[str, float]) -> _Records:
        rules = self.terms.solver_rules
        started = perf_counter()
        solved = games_of(deals, rules).solve()
        totals["solver seconds"] = perf_counter() - started
        totals["solver nodes"] = int(solved.nodes.sum())
        lengths = np.full(len(deals), None)
        won = solved.solvable
        if self.analyses.short:
            lengths[won] = short_lengths(deals[won], rules)
        else:
            lengths[won] = solved.lengths[won].tolist()
        columns = {"solver_verdict": solved.verdicts, "solver_length": lengths.tolist()}
        if self.analyses.optimal:
            fewest = np.full(len(deals), None)
            fewest[won] = optimal_lengths(deals[won], rules)
            columns["optimal_moves"] = fewest.tolist()
        if self.analyses.difficulty:
            columns["fewest_cells"] = fewest_cells(deals, rules)
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _count_moves(self, records: _Records, games: list[Played], deals: Array) -> None:
        for record, game, start in zip(records, games, self.terms.starts(deals), strict=True):
            record["single_card_moves"] = len(single_card_moves(start, game.moves))

    def _explain(self, records: _Records, name: str, games: list[Played], deals: Array) -> None:
        lost = [i for i, game in enumerate(games) if not game.won]
        starts = self.terms.starts(deals[lost])
        moves = [games[i].packed_moves for i in lost]
        rules = self.terms.rules_of(self.agents[name], name)
        mistakes = find_mistakes(starts, moves, rules, self.analyses.explain_nodes)
        for i, mistake in zip(lost, mistakes, strict=True):
            records[i]["mistake"] = mistake

    def _handicap(self, records: _Records, name: str, deals: Array) -> None:
        for cells in HANDICAPS:
            terms = dataclasses.replace(
                self.terms, rules=self.terms.rules.replace(free_cells=cells)
            )
            games, _ = play(self.agents[name], name, deals, terms, self.talk)
            for record, game in zip(records, games, strict=True):
                record.setdefault("won_with_cells", {})[str(cells)] = game.won


def as_lines(games: _Records) -> bytes:
    return "".join(json.dumps(game) + "\n" for game in games).encode()


def _record(name: str, game: Played, facts: dict[str, Any]) -> dict[str, Any]:
    return {
        "deal": game.deal,
        "agent": name,
        "won": game.won,
        "moves": format_packed(game.packed_moves),
        "length": game.length,
        "nodes": game.nodes,
        **facts,
        "loss": game.loss,
        **game.details,
    }
