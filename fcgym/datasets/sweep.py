"""The solver over many deals, as a job that streams its results and can be resumed."""

import dataclasses
import json
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from fcgym.arrays import Array
from fcgym.game.board import deal_positions
from fcgym.game.deals import Deals
from fcgym.game.move import format_packed
from fcgym.game.piles import checked_cells
from fcgym.jobs.journal import JOB, Journal, read_job
from fcgym.jobs.loop import Job, Running, ShardResult
from fcgym.solver.batch import DEFAULT_MAX_NODES, Outcomes, checked_max_nodes
from fcgym.solver.solve import VERDICTS, outcomes_of
from fcgym.solver.weights import SOLVER_VERSION

SOLUTIONS = "solutions.jsonl"
SOLVABLE = VERDICTS.index("solvable")
_DEALS_NAMED = 20
"""How many unsolvable deals, and how many unknown ones, the summary names."""


@dataclasses.dataclass(frozen=True)
class SolverSettings:
    free_cells: int = 4
    take_back: bool = True
    max_nodes: int = DEFAULT_MAX_NODES
    short: bool = False
    single_cards: bool = False
    optimal: bool = False

    def __post_init__(self) -> None:
        checked_cells(self.free_cells)
        checked_max_nodes(self.max_nodes)

    @property
    def shard_size(self) -> int:
        return 1 if self.optimal else 20 if self.short else 2000


def default_max_nodes(how: Running) -> int:
    """A resumed job keeps its own limit, which may be an earlier release's default."""
    if how.resume and how.out and (how.out / JOB).exists():
        return int(read_job(how.out)["settings"].get("max_nodes", DEFAULT_MAX_NODES))
    return DEFAULT_MAX_NODES


def length_fields(n_moves: int, lower_bound: int | None) -> dict[str, Any]:
    """What a line adds where the search was for few single-card moves."""
    return {
        "single_card_moves": None if lower_bound is None else n_moves,
        "lower_bound": lower_bound,
        "optimal": n_moves == lower_bound,
    }


def solution_lines(deals: list[int], outcomes: Outcomes) -> str:
    columns = outcomes.verdicts.tolist(), outcomes.lengths.tolist(), outcomes.nodes.tolist()
    rests = ["}"] * len(deals)
    if outcomes.lower_bounds is not None:
        for i, bound in enumerate(outcomes.lower_bounds.tolist()):
            fields = length_fields(len(outcomes.moves[i]), bound or None)
            rests[i] = ", " + json.dumps(fields).removeprefix("{")
    # Nothing here needs escaping, and json.dumps would hold the GIL for longer.
    return "".join(
        f'{{"deal": {deal}, "verdict": "{VERDICTS[code]}", "moves": "{format_packed(moves)}", '
        f'"length": {length if code == SOLVABLE else "null"}, "nodes": {nodes}{rest}\n'
        for deal, moves, rest, code, length, nodes in zip(
            deals, outcomes.moves, rests, *columns, strict=True
        )
    )


@dataclasses.dataclass(frozen=True)
class _SolveShard:
    settings: SolverSettings
    with_lines: bool

    def __call__(self, deals: Array, cancel: threading.Event | None = None) -> ShardResult:
        search = dataclasses.asdict(self.settings)
        roots = deal_positions(deals, search.pop("free_cells"))
        outcomes = outcomes_of(roots, **search, cancel=cancel)
        counts = np.bincount(outcomes.verdicts, minlength=len(VERDICTS)).tolist()
        totals = dict(zip(VERDICTS, counts, strict=True))
        totals |= {"decisions": int(outcomes.lengths.sum()), "nodes": int(outcomes.nodes.sum())}
        if (bounds := outcomes.lower_bounds) is not None:
            n_moves = np.array([*map(len, outcomes.moves)])
            totals |= {"moves": int(n_moves.sum()), "lower bounds": int(bounds.sum())}
            totals["optimal"] = int(((n_moves == bounds) & (outcomes.verdicts == SOLVABLE)).sum())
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
        self.shard_size = settings.shard_size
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
        summary = {
            "settings": self.settings,
            "deals": journal.deals_done,
            **{verdict: totals[verdict] for verdict in ("solvable", "unsolvable", "unknown")},
            **{f"first_{verdict}": listed for verdict, listed in self._named.items()},
            "mean_length": totals["decisions"] / totals["solvable"] if totals["solvable"] else None,
            "mean_nodes": totals["nodes"] / journal.deals_done,
        }
        if totals["moves"]:
            summary["mean_single_card_moves"] = totals["moves"] / totals["solvable"]
            summary["mean_lower_bound"] = totals["lower bounds"] / totals["solvable"]
            summary["optimal"] = totals["optimal"]
        return summary
