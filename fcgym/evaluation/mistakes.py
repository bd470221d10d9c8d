"""The fatal move: where a lost game stopped being winnable, under the rules that it was played by.

Every position before a winnable one is winnable too, so a bisection finds the place.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.evaluation.positions import PlayedGames
from fcgym.game.board import Board, automatic_move, card_moved
from fcgym.game.constants import HOME, N_COLUMNS, N_KINDS, TO_MINOR_HOST
from fcgym.game.move import Move, unpack
from fcgym.game.rules import Rules
from fcgym.solver.solve import Solution

DEFAULT_EXPLAIN_NODES = 300_000
_QUICK_NODES = 20_000
MISTAKES = (
    "filled the last cell",
    "spent a cell",
    "wasted an empty column",
    "sent a card home too early",
    "built on the wrong host",
    "gave a host to the wrong card",
    "covered a needed card",
    "shut in by repeats",
    "other",
    "still winnable",
    "unknown",
    "unsolvable deal",
)
(
    LAST_CELL, SPENT_CELL, EMPTY_COLUMN, HOME_TOO_EARLY, WRONG_HOST, WRONG_GUEST, COVERED, REPEATS,
    OTHER, STILL_WINNABLE, UNKNOWN, UNSOLVABLE_DEAL,
) = MISTAKES  # fmt: skip
# WRONG_HOST stands only in stored results. A card can always move on to its other host, so the
# choice between the two is never fatal.
_SOON = 5
"""A card is needed if the solver's win moves it, or one beneath it, within so many decisions."""


def find_mistakes(
    starts: Sequence[Board], moves: Sequence[Array], rules: Rules, max_nodes: int
) -> list[dict[str, Any]]:
    """For each lost game a `kind` and, if it has a fatal move, `index`, `move` and `better`."""
    games = PlayedGames(starts, moves, rules)
    winnable, lost = bracket_losses(games, max_nodes)
    mistakes = []
    for row, length in enumerate(games.lengths.tolist()):
        if lost[row] - winnable[row] > 1:
            mistakes.append({"kind": UNKNOWN})
        elif lost[row] == 0:
            mistakes.append({"kind": UNSOLVABLE_DEAL})
        elif winnable[row] == length:
            mistakes.append({"kind": STILL_WINNABLE})
        else:
            mistakes.append(_fatal_move(games, row, int(winnable[row]), max_nodes))
    return mistakes


def bracket_losses(games: PlayedGames, max_nodes: int) -> tuple[Array, Array]:
    """The most decisions after which each game is proved winnable, and the fewest for lost.

    Where nothing is proved, those are -1 and one more than the game has.
    """
    winnable = np.full(len(games.lengths), -1)
    lost = games.lengths + 1
    for nodes in sorted({min(_QUICK_NODES, max_nodes), max_nodes}):
        doubtful = lost.copy()
        rows = np.flatnonzero(lost - winnable > 1)
        probes = lost[rows] - 1  # the smallest search, and often the only one needed
        while len(rows):
            found = games.after(rows.tolist(), probes.tolist()).solve(nodes)
            winnable[rows[found.solvable]] = probes[found.solvable]
            lost[rows[found.unsolvable]] = probes[found.unsolvable]
            doubtful[rows[~found.solvable]] = probes[~found.solvable]
            rows = np.flatnonzero(doubtful - winnable > 1)
            probes = (winnable[rows] + doubtful[rows]) // 2
    return winnable, lost


def _fatal_move(games: PlayedGames, row: int, decision: int, max_nodes: int) -> dict[str, Any]:
    board = games.board(row, decision)
    before = games.after([row], [decision])
    (win,) = before.solve(max_nodes)
    index = int(games.games[row].indices[decision])
    move = unpack(int(games.games[row].moves[index]))
    better = board.move(win.actions[0]) if board == before.board(0) else automatic_move(board)

    kind = None
    if games.rules.mask_repeats:
        # The move's own kind is blamed only once it is proved to lose without the mask too.
        unmasked = games.after([row], [decision + 1]).with_options(mask_repeats=False)
        kind = {"solvable": REPEATS, "unknown": UNKNOWN}.get(unmasked.solve(max_nodes).verdicts[0])
    kind = kind or _kind(board, move, before, win)
    return {"kind": kind, "index": index, "move": str(move), "better": str(better)}


def _kind(board: Board, move: Move, before: GameBatch, win: Solution) -> str:
    if move.target == HOME:
        return HOME_TOO_EARLY
    if move.target >= N_COLUMNS:
        return LAST_CELL if board.cells.count(None) == 1 else SPENT_CELL
    if not (column := board.columns[move.target]):
        return EMPTY_COLUMN

    def wins_by(card: int, kind: int) -> bool:
        action = N_KINDS * card + kind
        game = before.take([0])
        if not game.masks()[0, action]:
            return False
        game.step([action])
        return bool(game.solve(_QUICK_NODES).solvable[0])

    card, host = card_moved(board, move), column[-1]
    kind = TO_MINOR_HOST + card.hosts.index(host)
    soon = [divmod(action, N_KINDS) for action in win.actions[:_SOON]]
    if (card.twin, kind) in soon or wins_by(card.twin, kind):
        return WRONG_GUEST
    awaited = [held for held in column if board.foundations[held.suit] == held.rank - 1]
    return COVERED if awaited or any(moved in column for moved, _ in soon) else OTHER
