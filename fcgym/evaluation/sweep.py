"""The solver over many deals, as a job that streams its results and can be resumed."""

import dataclasses
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fcgym.evaluation.cluster import on_ray
from fcgym.evaluation.journal import SUMMARY, open_journal
from fcgym.evaluation.workers import checked_workers, on_threads
from fcgym.game.board import deal_positions
from fcgym.game.deals import Deals
from fcgym.game.move import format_packed
from fcgym.game.piles import checked_cells
from fcgym.kernels.jit import Array
from fcgym.kernels.search import SOLVABLE
from fcgym.solver.batch import DEFAULT_MAX_NODES, Outcomes, checked_max_nodes, solve_positions
from fcgym.solver.solve import VERDICTS
from fcgym.solver.weights import SOLVER_VERSION
from fcgym.storage import write_stamped

SOLUTIONS = "solutions.jsonl"
_SHARD, _SHORT_SHARD = 2000, 20
_DEALS_NAMED = 20
"""How many unsolvable deals, and how many unknown ones, the summary names."""


class _Solved(NamedTuple):
    n_deals: int
    lines: bytes
    totals: dict[str, int]
    unsolved: list[tuple[int, str]]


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

    def __call__(self, deals: Array, cancel: threading.Event | None = None) -> _Solved:
        free_cells, take_back, max_nodes, short = dataclasses.astuple(self.settings)
        roots = deal_positions(deals, free_cells)
        outcomes = solve_positions(roots, take_back, max_nodes, short, cancel)
        counts = np.bincount(outcomes.verdicts, minlength=len(VERDICTS)).tolist()
        totals = dict(zip(VERDICTS, counts, strict=True))
        totals |= {"decisions": int(outcomes.lengths.sum()), "nodes": int(outcomes.nodes.sum())}
        unsolved = np.flatnonzero(outcomes.verdicts != SOLVABLE)
        named = [(int(deals[i]), str(VERDICTS[outcomes.verdicts[i]])) for i in unsolved]
        lines = solution_lines(deals.tolist(), outcomes) if self.with_lines else ""
        return _Solved(len(deals), lines.encode(), totals, named)


def sweep(
    deals: Deals,
    settings: SolverSettings,
    *,
    out: Path | None = None,
    resume: bool = False,
    workers: int = 1,
    ray: str | None = None,
    progress: Callable[[int], None] | None = None,
    on_lines: Callable[[bytes], None] | None = None,
    purpose: Mapping[str, Any] | None = None,
    afterwards: Callable[[], None] | None = None,
) -> dict[str, Any]:
    """Solve each deal once, and return the summary. `on_lines` gets the new JSON lines.

    A job that builds on the solutions adds its settings as `purpose`, and runs `afterwards`.
    """
    workers = checked_workers(workers)
    job = {"command": "solve", "deals": str(deals), "solver_version": SOLVER_VERSION}
    job |= dataclasses.asdict(settings) | dict(purpose or {})
    work = _SolveShard(settings, with_lines=bool(out or on_lines))
    named: dict[str, list[int]] = {"unsolvable": [], "unknown": []}

    def name(deal: int, verdict: str) -> None:
        if verdict in named and len(named[verdict]) < _DEALS_NAMED:
            named[verdict].append(deal)

    with open_journal(out, SOLUTIONS, job, resume) as journal:
        if journal.totals["solvable"] < journal.deals_done:
            for record in journal.records():
                name(record["deal"], record["verdict"])
        shards = deals.shards(_SHORT_SHARD if settings.short else _SHARD, journal.deals_done)
        with on_ray(work, shards, ray) if ray else on_threads(work, shards, workers) as results:
            for solved in results:
                journal.add(solved.n_deals, solved.lines, solved.totals)
                for deal, verdict in solved.unsolved:
                    name(deal, verdict)
                if on_lines:
                    on_lines(solved.lines)
                if progress:
                    progress(journal.deals_done)
        if afterwards:
            afterwards()
        totals = journal.totals
        summary = {
            "settings": job,
            "deals": len(deals),
            **{verdict: totals[verdict] for verdict in ("solvable", "unsolvable", "unknown")},
            **{f"first_{verdict}": listed for verdict, listed in named.items()},
            "mean_length": totals["decisions"] / totals["solvable"] if totals["solvable"] else None,
            "mean_nodes": totals["nodes"] / len(deals),
        }
        if out:
            write_stamped(out / SUMMARY, "sweep", summary)
    return summary
