"""The fatal move: where a lost game stopped being winnable.

Every position before a winnable one is winnable too, so a bisection finds the place.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fcgym.game.board import Board, board_at
from fcgym.game.move import Move, unpack
from fcgym.kernels import transcript
from fcgym.kernels.jit import Array
from fcgym.kernels.position import HOME, N_COLUMNS
from fcgym.kernels.search import SOLVABLE, UNSOLVABLE
from fcgym.solver.batch import solve_positions

ANALYSIS_NODES = 200_000
MISTAKES = (
    "filled the last cell",
    "wasted an empty column",
    "sent a card home too early",
    "other",
    "still winnable",
    "unknown",
    "unsolvable deal",
)
LAST_CELL, EMPTY_COLUMN, HOME_TOO_EARLY, OTHER, STILL_WINNABLE, UNKNOWN, UNSOLVABLE_DEAL = MISTAKES


def find_mistakes(
    starts: Array, games: Sequence[Array], start_verdicts: Array, take_back: bool
) -> list[dict[str, Any]]:
    """For each lost game a `kind` and, if it has a fatal move, `index`, `move` and `better`."""

    def after(rows: Array, n_moves: Array) -> Array:
        positions = starts.take(rows)
        for i, (row, count) in enumerate(zip(rows.tolist(), n_moves.tolist(), strict=True)):
            transcript.replay_moves(positions[i : i + 1], games[row][:count], take_back)
        return positions

    lengths = np.array([len(moves) for moves in games], np.int64)
    # The game is winnable after `good` moves. After `bad` moves it is not known to be.
    good, bad = np.zeros_like(lengths), np.where(start_verdicts == SOLVABLE, lengths + 1, 0)
    verdicts, better = start_verdicts.copy(), np.zeros_like(lengths)
    rows = np.flatnonzero(bad)
    probes = lengths[rows]
    while len(rows):
        found = solve_positions(after(rows, probes), take_back, ANALYSIS_NODES).verdicts
        winnable = found == SOLVABLE
        good[rows[winnable]], bad[rows[~winnable]] = probes[winnable], probes[~winnable]
        verdicts[rows[~winnable]] = found[~winnable]
        rows = np.flatnonzero(bad - good > 1)
        probes = (good[rows] + bad[rows]) // 2

    fatal = np.flatnonzero((bad > 0) & (verdicts == UNSOLVABLE))
    before = after(fatal, good[fatal])
    better[fatal] = [moves[0] for moves in solve_positions(before, take_back).moves]
    kinds = {SOLVABLE: STILL_WINNABLE, UNSOLVABLE: UNSOLVABLE_DEAL}
    mistakes: list[dict[str, Any]] = [{"kind": kinds.get(v, UNKNOWN)} for v in verdicts.tolist()]
    for i, row in enumerate(fatal.tolist()):
        move = unpack(int(games[row][good[row]]))
        mistakes[row] = {
            "kind": _kind(board_at(before, i), move),
            "index": int(good[row]),
            "move": str(move),
            "better": str(unpack(int(better[row]))),
        }
    return mistakes


def _kind(board: Board, move: Move) -> str:
    if move.target == HOME:
        return HOME_TOO_EARLY
    if move.target >= N_COLUMNS:
        return LAST_CELL if board.cells.count(None) == 1 else OTHER
    return OTHER if board.columns[move.target] else EMPTY_COLUMN
