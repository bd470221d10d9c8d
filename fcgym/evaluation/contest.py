"""One shard of an evaluation: the solver and each agent on its deals, as games.jsonl has them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from fcgym.evaluation.agent import AgentError, AnyAgent
from fcgym.evaluation.mistakes import find_mistakes
from fcgym.evaluation.runner import Played, Rules, play
from fcgym.evaluation.yardstick import fewest_cells, short_lengths
from fcgym.game.board import deal_positions
from fcgym.game.move import format_packed
from fcgym.kernels.jit import Array
from fcgym.kernels.search import SOLVABLE
from fcgym.solver.batch import solve_positions
from fcgym.solver.solve import VERDICTS

HANDICAPS = (3, 2)
"""The numbers of cells that agents also play with, for the table of difficulty."""


class Round(NamedTuple):
    n_deals: int
    games: list[dict[str, Any]]
    """Deal by deal, and within a deal in the order of the agents."""
    totals: Counter[str]
    failure: AgentError | None = None
    """If an agent failed, the rest is about the deals before that one."""


@dataclass(frozen=True)
class Contest:
    agents: Mapping[str, AnyAgent]
    rules: Rules
    short: bool
    explain: bool
    difficulty: bool

    def __call__(self, deals: Array) -> Round:
        failure = None
        while len(deals):
            try:
                return self._play(deals)._replace(failure=failure)
            except AgentError as error:
                failure, deals = error, deals[: deals.tolist().index(error.deal)]
        return Round(0, [], Counter(), failure)

    def _play(self, deals: Array) -> Round:
        rules, starts = self.rules, deal_positions(deals, self.rules.free_cells)
        totals: dict[str, Any] = {}
        played = {}
        for name, agent in self.agents.items():
            played[name], totals[f"seconds of {name}"] = play(agent, name, deals, rules)

        started = perf_counter()
        solved = solve_positions(starts, rules.take_back)
        totals |= {
            "solver seconds": perf_counter() - started,
            "solver nodes": int(solved.nodes.sum()),
        }
        solvable = solved.verdicts == SOLVABLE
        if self.short:
            solved.lengths[solvable] = short_lengths(
                deals[solvable], rules.free_cells, rules.take_back
            )
        facts: list[dict[str, Any]] = [
            {
                "solver_verdict": VERDICTS[code],
                "solver_length": length if code == SOLVABLE else None,
            }
            for code, length in zip(solved.verdicts.tolist(), solved.lengths.tolist(), strict=True)
        ]
        if self.difficulty:
            for fact, cells in zip(facts, fewest_cells(deals, rules.take_back), strict=True):
                fact["fewest_cells"] = cells

        columns = []
        for name, games in played.items():
            records = [*map(_record, deals.tolist(), [name] * len(deals), games, facts)]
            if self.explain:
                self._explain(records, games, starts, solved.verdicts)
            if self.difficulty:
                self._handicap(records, name, deals)
            columns.append(records)
        return Round(
            len(deals), [r for row in zip(*columns, strict=True) for r in row], Counter(totals)
        )

    def _explain(
        self, records: list[dict[str, Any]], games: list[Played], starts: Array, verdicts: Array
    ) -> None:
        lost = np.flatnonzero([game.loss is not None for game in games])
        moves = [games[i].moves for i in lost]
        mistakes = find_mistakes(starts.take(lost), moves, verdicts[lost], self.rules.take_back)
        for i, mistake in zip(lost, mistakes, strict=True):
            records[i]["mistake"] = mistake

    def _handicap(self, records: list[dict[str, Any]], name: str, deals: Array) -> None:
        for cells in HANDICAPS:
            rules = Rules(cells, self.rules.take_back, self.rules.max_nodes)
            for record, game in zip(
                records, play(self.agents[name], name, deals, rules)[0], strict=True
            ):
                record.setdefault("won_with_cells", {})[str(cells)] = game.loss is None


def _record(deal: int, name: str, game: Played, facts: dict[str, Any]) -> dict[str, Any]:
    return {
        "deal": deal,
        "agent": name,
        "won": game.loss is None,
        "moves": format_packed(game.moves),
        "length": game.length,
        "nodes": game.nodes,
        **facts,
        "loss": game.loss,
    }
