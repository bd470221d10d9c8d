"""What the solver knows of a deal before any agent plays it: its short length and difficulty."""

import contextlib
import os
import sqlite3
from pathlib import Path

import numpy as np

from fcgym.evaluation.mistakes import ANALYSIS_NODES
from fcgym.game.board import deal_positions
from fcgym.kernels.jit import Array
from fcgym.kernels.search import SOLVABLE, UNSOLVABLE
from fcgym.solver.batch import solve_positions
from fcgym.solver.weights import SOLVER_VERSION

_TABLE = """CREATE TABLE IF NOT EXISTS lengths (
    deal, free_cells, take_back, solver_version, length,
    PRIMARY KEY (deal, free_cells, take_back, solver_version))"""
_LOOK_UP = """SELECT length FROM lengths
    WHERE deal = ? AND free_cells = ? AND take_back = ? AND solver_version = ?"""
_CACHE_FAULTS = sqlite3.Error, OSError, RuntimeError


def short_lengths(deals: Array, free_cells: int, take_back: bool) -> list[int]:
    """The best found length of each solvable deal. A cache that cannot be used is done without."""
    keys = {deal: (deal, free_cells, take_back, SOLVER_VERSION) for deal in deals.tolist()}
    known: dict[int, int] = {}
    with contextlib.suppress(*_CACHE_FAULTS), _open_cache() as cache:
        for deal, key in keys.items():
            if row := cache.execute(_LOOK_UP, key).fetchone():
                known[deal] = row[0]
    if new := [deal for deal in keys if deal not in known]:
        outcomes = solve_positions(deal_positions(new, free_cells), take_back, short=True)
        known.update(zip(new, outcomes.lengths.tolist(), strict=True))
        with contextlib.suppress(*_CACHE_FAULTS), _open_cache() as cache, cache:
            rows = [(*keys[deal], known[deal]) for deal in new]
            cache.executemany("INSERT OR IGNORE INTO lengths VALUES (?, ?, ?, ?, ?)", rows)
    return [known[deal] for deal in keys]


def _open_cache() -> contextlib.closing[sqlite3.Connection]:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fcgym"
    folder.mkdir(parents=True, exist_ok=True)
    cache = sqlite3.connect(folder / "short-lengths.sqlite")
    cache.execute(_TABLE)
    return contextlib.closing(cache)


def fewest_cells(deals: Array, take_back: bool) -> list[str]:
    """The fewest cells that win each deal: "0" to "4", "more", or "unknown"."""
    labels = np.full(len(deals), "more", object)
    rows = np.arange(len(deals))
    for cells in range(4, -1, -1):
        roots = deal_positions(deals[rows], cells)
        verdicts = solve_positions(roots, take_back, ANALYSIS_NODES).verdicts
        labels[rows[verdicts != UNSOLVABLE]] = "unknown"
        labels[rows[verdicts == SOLVABLE]] = str(cells)
        rows = rows[verdicts != UNSOLVABLE]
    return list(labels)
