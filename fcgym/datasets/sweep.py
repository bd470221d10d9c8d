"""The solver over many deals, as a job that streams its results and can be resumed."""

import dataclasses
import json
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fcgym.arrays import Array
from fcgym.game.board import deal_positions
from fcgym.game.deals import Deals
from fcgym.game.move import format_packed
from fcgym.game.rules import Rules
from fcgym.jobs.journal import Journal
from fcgym.jobs.loop import Job, ShardResult
from fcgym.solver.batch import Outcomes, checked_max_nodes
from fcgym.solver.solve import VERDICTS, Effort, is_optimal, outcomes_of
from fcgym.solver.weights import SOLVER_VERSION

SOLUTIONS = "solutions.jsonl"
SOLVABLE = VERDICTS.index("solvable")
_DEALS_NAMED = 20
"""How many unsolvable deals, and how many unknown ones, the summary names."""


def solution_record(deal: int, outcomes: Outcomes, index: int) -> dict[str, Any]:
    """A line of solutions.jsonl."""
    verdict = VERDICTS[outcomes.verdicts[index]]
    moves = outcomes.moves[index]
    record = {
        "deal": deal,
        "verdict": verdict,
        "moves": format_packed(moves),
        "length": outcomes.lengths.item(index) if verdict == "solvable" else None,
        "nodes": outcomes.nodes.item(index),
    }
    if outcomes.lower_bounds is not None:
        bound = outcomes.lower_bound(index)
        record["single_card_moves"] = None if bound is None else len(moves)
        record["lower_bound"] = bound
        record["optimal"] = is_optimal(len(moves), bound)
    return record


@dataclasses.dataclass(frozen=True)
class _SolveShard:
    rules: Rules
    effort: Effort
    with_lines: bool

    def __call__(self, deals: Array, cancel: threading.Event | None = None) -> ShardResult:
        roots = deal_positions(deals, self.rules.free_cells, self.rules.ranks)
        outcomes = outcomes_of(roots, self.rules, self.effort, cancel)
        unsolved = np.flatnonzero(outcomes.verdicts != SOLVABLE)
        named = [(int(deals[i]), str(VERDICTS[outcomes.verdicts[i]])) for i in unsolved]
        lines = ""
        if self.with_lines:
            records = (solution_record(deal, outcomes, i) for i, deal in enumerate(deals.tolist()))
            lines = "".join(json.dumps(record) + "\n" for record in records)
        return ShardResult(deals, [lines.encode()], _totals(outcomes), named)


def _totals(outcomes: Outcomes) -> dict[str, int]:
    counts = np.bincount(outcomes.verdicts, minlength=len(VERDICTS)).tolist()
    totals: dict[str, int] = dict(zip(VERDICTS, counts, strict=True))
    totals["decisions"] = int(outcomes.lengths.sum())
    totals["nodes"] = int(outcomes.nodes.sum())
    if outcomes.lower_bounds is not None:
        n_moves = [len(moves) for moves in outcomes.moves]
        totals["moves"] = sum(n_moves)
        totals["lower bounds"] = int(outcomes.lower_bounds.sum())
        totals["optimal"] = sum(
            is_optimal(n, outcomes.lower_bound(i)) for i, n in enumerate(n_moves)
        )
    return totals


def _shard_size(effort: Effort) -> int:
    if effort.optimal:
        return 1
    return 20 if effort.short else 2000


class Sweep(Job):
    """Solves each deal once. `on_lines` gets the new JSON lines."""

    kind = "sweep"
    lines_file = SOLUTIONS
    runs_in_kernels = True

    def __init__(
        self,
        deals: Deals,
        rules: Rules,
        effort: Effort,
        with_lines: bool = True,
        on_lines: Callable[[bytes], None] | None = None,
    ) -> None:
        checked_max_nodes(effort.max_nodes)
        self.settings = {
            "command": "solve",
            "deals": str(deals),
            "solver_version": SOLVER_VERSION,
            "free_cells": rules.free_cells,
            "take_back": rules.take_back,
            **dataclasses.asdict(effort),
        }
        self._deals = deals
        self._shard_size = _shard_size(effort)
        self.work = _SolveShard(rules, effort, with_lines)
        self._on_lines = on_lines
        self._named: dict[str, list[int]] = {"unsolvable": [], "unknown": []}

    def recall(self, journal: Journal) -> None:
        if journal.totals["solvable"] < journal.n_done:
            for record in journal.records():
                self._name(record["deal"], record["verdict"])

    def shards(self, n_done: int) -> Iterator[Array]:
        return self._deals.shards(self._shard_size, n_done)

    def add(self, result: ShardResult) -> None:
        for deal, verdict in result.content:
            self._name(deal, verdict)
        if self._on_lines:
            self._on_lines(b"".join(result.lines))

    def _name(self, deal: int, verdict: str) -> None:
        if verdict in self._named and len(self._named[verdict]) < _DEALS_NAMED:
            self._named[verdict].append(deal)

    def summary(self, journal: Journal) -> dict[str, Any]:
        totals = journal.totals
        summary = {
            "settings": self.settings,
            "deals": journal.n_done,
            **{verdict: totals[verdict] for verdict in ("solvable", "unsolvable", "unknown")},
            **{f"first_{verdict}": listed for verdict, listed in self._named.items()},
            "mean_length": totals["decisions"] / totals["solvable"] if totals["solvable"] else None,
            "mean_nodes": totals["nodes"] / journal.n_done,
        }
        if totals["moves"]:
            summary["mean_single_card_moves"] = totals["moves"] / totals["solvable"]
            summary["mean_lower_bound"] = totals["lower bounds"] / totals["solvable"]
            summary["optimal"] = totals["optimal"]
        return summary
