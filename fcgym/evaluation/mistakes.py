"""The fatal move: where a lost game stopped being winnable, under the rules that it was played by.

Every position before a winnable one is winnable too, so a bisection finds the place.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.game.board import Board, card_moved
from fcgym.game.constants import HOME, N_ACTIONS, N_COLUMNS, N_KINDS, TO_MAJOR_HOST, TO_MINOR_HOST
from fcgym.game.move import Move, unpack
from fcgym.game.replay import replay_packed
from fcgym.solver.batch import DEFAULT_MAX_NODES
from fcgym.solver.solve import Solution

ANALYSIS_NODES = DEFAULT_MAX_NODES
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
_NEVER_LEGAL = N_ACTIONS - 1
_SOON = 5
"""A card is needed if the solver's win moves it, or one beneath it, within so many decisions."""


class _LostGames:
    def __init__(
        self, starts: Sequence[Board], moves: Sequence[Array], limits: dict[str, Any]
    ) -> None:
        self._starts, self.limits = starts, limits
        self.games = [replay_packed(*game) for game in zip(starts, moves, strict=True)]
        self.lengths = np.array([len(game.actions) for game in self.games], np.int64)

    def board(self, row: int, n_decisions: int) -> Board:
        """After so many decisions and the automatic moves that follow them."""
        moves, indices, _, end = self.games[row]
        if n_decisions == len(indices):
            return end
        return replay_packed(self._starts[row], moves[: indices[n_decisions]]).end

    def after(self, rows: Array, n_decisions: Array) -> GameBatch:
        if not self.limits["mask_repeats"]:
            boards = [*map(self.board, rows.tolist(), n_decisions.tolist())]
            return GameBatch.from_boards(boards, autoplay=False, **self.limits)
        # What is barred as a repeat depends on the whole game so far.
        starts = [self._starts[row] for row in rows]
        games = GameBatch.from_boards(starts, illegal_action="ignore", **self.limits)
        table = np.full((len(rows), n_decisions.max(initial=0)), _NEVER_LEGAL)
        for actions, row, n in zip(table, rows, n_decisions, strict=True):
            actions[:n] = self.games[row].actions[:n]
        for actions in table.T:
            games.step(actions)
        return games


def find_mistakes(
    starts: Sequence[Board], moves: Sequence[Array], limits: dict[str, Any]
) -> list[dict[str, Any]]:
    """For each lost game a `kind` and, if it has a fatal move, `index`, `move` and `better`.

    `limits` are the options of GameBatch that the games were played under.
    """
    games = _LostGames(starts, moves, limits)
    # A game is proved winnable after `good` decisions, and proved lost after `lost`.
    good, lost = np.full(len(starts), -1), games.lengths + 1
    for max_nodes in (min(_QUICK_NODES, ANALYSIS_NODES), ANALYSIS_NODES):
        doubtful = lost.copy()
        rows = np.flatnonzero(lost - good > 1)
        probes = lost[rows] - 1  # the smallest search, and often the only one needed
        while len(rows):
            found = games.after(rows, probes).solve(max_nodes)
            good[rows[found.solvable]] = probes[found.solvable]
            lost[rows[found.unsolvable]] = probes[found.unsolvable]
            doubtful[rows[~found.solvable]] = probes[~found.solvable]
            rows = np.flatnonzero(doubtful - good > 1)
            probes = (good[rows] + doubtful[rows]) // 2

    kinds = np.select(
        [lost - good > 1, lost == 0, good == games.lengths],
        [UNKNOWN, UNSOLVABLE_DEAL, STILL_WINNABLE],
        "",
    )
    return [
        {"kind": kind} if kind else _fatal_move(games, row, int(good[row]))
        for row, kind in enumerate(kinds.tolist())
    ]


def _fatal_move(games: _LostGames, row: int, decision: int) -> dict[str, Any]:
    game, board = games.games[row], games.board(row, decision)
    before = games.after(np.array([row]), np.array([decision]))
    (win,), index = before.solve(ANALYSIS_NODES), int(game.indices[decision])
    move, repeats_barred = unpack(int(game.moves[index])), games.limits["mask_repeats"]
    better = board.move(win.actions[0]) if repeats_barred else win.moves[0]
    free = GameBatch.from_boards([board.play(move)], take_back=games.limits["take_back"])
    is_shut_in = repeats_barred and free.solve(_QUICK_NODES).solvable[0]
    kind = REPEATS if is_shut_in else _kind(board, move, before, win)
    return {"kind": kind, "index": index, "move": str(move), "better": str(better)}


def _kind(board: Board, move: Move, before: GameBatch, win: Solution) -> str:
    if move.target == HOME:
        return HOME_TOO_EARLY
    if move.target >= N_COLUMNS:
        return LAST_CELL if board.cells.count(None) == 1 else SPENT_CELL
    if not (column := board.columns[move.target]):
        return EMPTY_COLUMN

    def wins_by(card: int, kind: int) -> bool:
        action, game = N_KINDS * card + kind, before.take([0])
        if not game.masks()[0, action]:
            return False
        game.step([action])
        return bool(game.solve(_QUICK_NODES).solvable[0])

    card, host = card_moved(board, move), column[-1]
    kind = TO_MINOR_HOST + card.hosts.index(host)
    if wins_by(card, TO_MINOR_HOST + TO_MAJOR_HOST - kind):
        return WRONG_HOST
    soon = [divmod(action, N_KINDS) for action in win.actions[:_SOON]]
    if (card.twin, kind) in soon or wins_by(card.twin, kind):
        return WRONG_GUEST
    awaited = [held for held in column if board.foundations[held.suit] == held.rank - 1]
    return COVERED if awaited or any(moved in column for moved, _ in soon) else OTHER
