"""The solver over many deals, as a job that streams its results and can be resumed."""

import dataclasses
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from fcgym.arrays import Array
from fcgym.game.board import deal_positions
from fcgym.game.deals import Deals
from fcgym.game.move import format_packed
from fcgym.game.piles import checked_cells
from fcgym.jobs.journal import Journal
from fcgym.jobs.loop import Job, ShardResult
from fcgym.solver.batch import DEFAULT_MAX_NODES, Outcomes, checked_max_nodes, solve_positions
from fcgym.solver.solve import VERDICTS
from fcgym.solver.weights import SOLVER_VERSION

SOLUTIONS = "solutions.jsonl"
_SHARD, _SHORT_SHARD = 2000, 20
SOLVABLE = VERDICTS.index("solvable")
_DEALS_NAMED = 20
"""How many unsolvable deals, and how many unknown ones, the summary names."""


@dataclasses.dataclass(frozen=True)
class SolverSettings:
    free_cells: int = 4
    take_back: bool = True
    max_nodes: int = DEFAULT_MAX_NODES
    short: bool = False

    def __post_init__(self) -> None:
        checked_cells(self.free_cells)
        checked_max_nodes(self.max_nodes)


def solution_lines(deals: list[int], outcomes: Outcomes) -> str:
    columns = outcomes.verdicts.tolist(), outcomes.lengths.tolist(), outcomes.nodes.tolist()
    # Nothing here needs escaping, and json.dumps would hold the GIL for longer.
    return "".join(
        f'{{"deal": {deal}, "verdict": "{VERDICTS[code]}", "moves": "{format_packed(moves)}", '
        f'"length": {length if code == SOLVABLE else "null"}, "nodes": {nodes}}}\n'
        for deal, moves, code, length, nodes in zip(deals, outcomes.moves, *columns, strict=True)
    )


@dataclasses.dataclass(frozen=True)
class _SolveShard:
    settings: SolverSettings
    with_lines: bool

    def __call__(self, deals: Array, cancel: threading.Event | None = None) -> ShardResult:
        free_cells, take_back, max_nodes, short = dataclasses.astuple(self.settings)
        roots = deal_positions(deals, free_cells)
        outcomes = solve_positions(roots, take_back, max_nodes, short, cancel)
        counts = np.bincount(outcomes.verdicts, minlength=len(VERDICTS)).tolist()
        totals = dict(zip(VERDICTS, counts, strict=True))
        totals |= {"decisions": int(outcomes.lengths.sum()), "nodes": int(outcomes.nodes.sum())}
        unsolved = np.flatnonzero(outcomes.verdicts != SOLVABLE)
        named = [(int(deals[i]), str(VERDICTS[outcomes.verdicts[i]])) for i in unsolved]
        lines = solution_lines(deals.tolist(), outcomes) if self.with_lines else ""
        return ShardResult(len(deals), lines.encode(), totals, named)


class Sweep(Job):
    """Solves each deal once. `on_lines` gets the new JSON lines."""

    kind, lines_file, runs_in_kernels = "sweep", SOLUTIONS, True

    def __init__(
        self,
        deals: Deals,
        settings: SolverSettings,
        with_lines: bool = True,
        on_lines: Callable[[bytes], None] | None = None,
    ) -> None:
        self.settings = {"command": "solve", "deals": str(deals), "solver_version": SOLVER_VERSION}
        self.settings |= dataclasses.asdict(settings)
        self.defaults = dataclasses.asdict(SolverSettings())
        self.shard_size = _SHORT_SHARD if settings.short else _SHARD
        self.work, self._on_lines = _SolveShard(settings, with_lines), on_lines
        self._named: dict[str, list[int]] = {"unsolvable": [], "unknown": []}

    def recall(self, journal: Journal) -> None:
        if journal.totals["solvable"] < journal.deals_done:
            for record in journal.records():
                self._name(record["deal"], record["verdict"])

    def add(self, result: ShardResult) -> None:
        for deal, verdict in result.content:
            self._name(deal, verdict)
        if self._on_lines:
            self._on_lines(result.lines)

    def _name(self, deal: int, verdict: str) -> None:
        if verdict in self._named and len(self._named[verdict]) < _DEALS_NAMED:
            self._named[verdict].append(deal)

    def summary(self, journal: Journal) -> dict[str, Any]:
        totals = journal.totals
        return {
            "settings": self.settings,
            "deals": journal.deals_done,
            **{verdict: totals[verdict] for verdict in ("solvable", "unsolvable", "unknown")},
            **{f"first_{verdict}": listed for verdict, listed in self._named.items()},
            "mean_length": totals["decisions"] / totals["solvable"] if totals["solvable"] else None,
            "mean_nodes": totals["nodes"] / journal.deals_done,
        }
