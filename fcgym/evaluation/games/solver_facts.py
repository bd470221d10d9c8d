"""What the solver knows of a deal before any agent plays it: its lengths and its difficulty."""

import contextlib
import json
import os
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fcgym.arrays import Array
from fcgym.evaluation.games.settings import games_of
from fcgym.game.rules import Rules
from fcgym.kernels.position import MAX_CELLS
from fcgym.solver.solve import Effort, solve_board
from fcgym.solver.weights import SOLVER_VERSION

DIFFICULTY_NODES = 200_000
_LISTED_NODES = 300_000
_TABLE = "CREATE TABLE IF NOT EXISTS facts (measure, deal, json, PRIMARY KEY (measure, deal))"
_LOOK_UP = "SELECT json FROM facts WHERE measure = ? AND deal = ?"
_CACHE_FAULTS = sqlite3.Error, OSError, RuntimeError


class FirstWin(NamedTuple):
    verdict: str
    length: int | None
    nodes: int
    seconds: float


def first_wins(deals: Array, rules: Rules, are_winnable: bool) -> list[FirstWin]:
    """The solver's verdict and first solution for each deal.

    Deals that a task lists as winnable are hard, so their results are cached. Their verdict is
    already known, so the search gives up sooner, and then only the length is missing.
    """

    def find(new: Array) -> list[FirstWin]:
        started = time.perf_counter()
        games = games_of(new, rules)
        found = games.solve(_LISTED_NODES) if are_winnable else games.solve()
        seconds = (time.perf_counter() - started) / len(new)
        columns = found.verdicts, found.solvable, found.lengths.tolist(), found.nodes.tolist()
        return [
            FirstWin(
                "solvable" if are_winnable else verdict, length if won else None, nodes, seconds
            )
            for verdict, won, length, nodes in zip(*columns, strict=True)
        ]

    if not are_winnable:
        return find(deals)
    return [FirstWin(*each) for each in _cached(f"first {rules.supermoves}", deals, rules, find)]


def short_lengths(deals: Array, rules: Rules) -> list[int | None]:
    """The length of the shortest win that the solver finds for each solvable deal."""

    def find(new: Array) -> list[int | None]:
        games = games_of(new, rules.replace(autoplay=False))
        lengths: list[int | None] = games.solve(short=True).lengths.tolist()
        return lengths

    return _cached(f"short {rules.supermoves}", deals, rules, find)


def optimal_lengths(deals: Array, rules: Rules) -> list[int | None]:
    """The fewest single-card moves that win each deal, or None where that is not proved."""
    any_moves = rules.replace(supermoves=True)

    def find(new: Array) -> list[int | None]:
        boards = games_of(new, rules.replace(autoplay=False)).boards
        found = (solve_board(board, any_moves, Effort(optimal=True)) for board in boards)
        return [len(solution.moves) if solution.optimal else None for solution in found]

    return _cached("optimal", deals, rules, find)


def _cached(
    measure: str, deals: Array, rules: Rules, find: Callable[[Array], list[Any]]
) -> list[Any]:
    """Look up each deal in the disk cache, and `find` the rest. A broken cache is ignored."""
    measure += f" {rules.free_cells} {rules.ranks} {rules.take_back} {SOLVER_VERSION}"
    known: dict[int, Any] = {}
    with contextlib.suppress(*_CACHE_FAULTS), _open_cache() as cache:
        for deal in deals.tolist():
            if row := cache.execute(_LOOK_UP, (measure, deal)).fetchone():
                known[deal] = json.loads(row[0])
    if new := [deal for deal in deals.tolist() if deal not in known]:
        known.update(zip(new, find(np.array(new)), strict=True))
        with contextlib.suppress(*_CACHE_FAULTS), _open_cache() as cache, cache:
            rows = [(measure, deal, json.dumps(known[deal])) for deal in new]
            cache.executemany("INSERT OR IGNORE INTO facts VALUES (?, ?, ?)", rows)
    return [known[deal] for deal in deals.tolist()]


def _open_cache() -> contextlib.closing[sqlite3.Connection]:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fcgym"
    folder.mkdir(parents=True, exist_ok=True)
    cache = sqlite3.connect(folder / "lengths.sqlite")
    cache.execute(_TABLE)
    return contextlib.closing(cache)


def fewest_cells(deals: Array, rules: Rules) -> list[str]:
    """The fewest cells that win each deal: "0" to "4", "more", or "unknown"."""
    labels = np.full(len(deals), "more", object)
    rows = np.arange(len(deals))
    for cells in range(MAX_CELLS, -1, -1):
        games = games_of(deals[rows], rules.replace(free_cells=cells, supermoves=True))
        found = games.solve(DIFFICULTY_NODES)
        labels[rows[~found.unsolvable]] = "unknown"
        labels[rows[found.solvable]] = str(cells)
        rows = rows[~found.unsolvable]
    return list(labels)
