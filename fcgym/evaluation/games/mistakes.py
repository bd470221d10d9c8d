"""The fatal move: where a lost game stopped being winnable, under its own rules."""

import msgspec
import numpy as np

from fcgym.arrays import Array
from fcgym.evaluation.games.replay import PlayedGame
from fcgym.game.board import card_moved
from fcgym.game.move import format_packed
from fcgym.game.replay import spell_out_packed
from fcgym.game.rules import Rules
from fcgym.kernels.position import HOME, N_COLUMNS
from fcgym.kernels.rules import N_KINDS, TO_MINOR_HOST
from fcgym.solver.backward import BackwardSearch, LastWin

_QUICK_NODES = 20_000
MISTAKES = (
    "filled the last cell",
    "spent a cell",
    "wasted an empty column",
    "sent a card home too early",
    "gave a host to the wrong card",
    "covered a needed card",
    "shut in by repeats",
    "other",
    "still winnable",
    "unknown",
    "unsolvable deal",
)
(
    LAST_CELL, SPENT_CELL, EMPTY_COLUMN, HOME_TOO_EARLY, WRONG_GUEST, COVERED, REPEATS,
    OTHER, STILL_WINNABLE, UNKNOWN, UNSOLVABLE_DEAL,
) = MISTAKES  # fmt: skip
_SOON = 5
"""A card is needed if the solver's win moves it, or one beneath it, within this many decisions."""


class Mistake(msgspec.Struct, omit_defaults=True):
    kind: str
    index: int | None = None
    """The fatal move's index among the game's moves, if there is a fatal move."""
    move: str | None = None
    better: str | None = None
    line: str | None = None
    """A win from before the fatal move, or from the end of a game that was still winnable."""


class MistakeFinder:
    def __init__(self, rules: Rules, max_nodes: int) -> None:
        self._rules = rules
        self._search = BackwardSearch(rules, max_nodes)

    def last_win(self, game: PlayedGame) -> LastWin:
        return self._search.last_win(game.positions)

    def mistake(self, game: PlayedGame, found: LastWin) -> Mistake:
        """Classify a lost game, given the result of `last_win`."""
        if found.lost_from == 0:
            return Mistake(UNSOLVABLE_DEAL)
        if found.actions is None:
            return Mistake(UNKNOWN)
        decision = found.lost_from - 1
        line = spell_out_packed(game.positions[[decision]], found.actions, self._rules)
        if decision == game.length:
            return Mistake(STILL_WINNABLE, line=format_packed(line))
        return Mistake(
            kind=REPEATS if found.is_shut_in else self._kind(game, decision, found.actions),
            index=int(game.indices[decision]),
            move=str(game.decision(decision)),
            better=format_packed(line[:1]),
            line=format_packed(line),
        )

    def _kind(self, game: PlayedGame, decision: int, win: Array) -> str:
        board, move = game.board(decision), game.decision(decision)
        if move.target == HOME:
            return HOME_TOO_EARLY
        if move.target >= N_COLUMNS:
            return LAST_CELL if board.cells.count(None) == 1 else SPENT_CELL
        if not (column := board.columns[move.target]):
            return EMPTY_COLUMN

        card, host = card_moved(board, move), column[-1]
        twins_action = N_KINDS * card.twin + TO_MINOR_HOST + card.hosts.index(host)
        soon = win[:_SOON].tolist()
        if twins_action in soon or self._wins_by(game, decision, twins_action):
            return WRONG_GUEST
        is_awaited = any(board.foundations[held.suit] == held.rank - 1 for held in column)
        is_needed = any(action // N_KINDS in column for action in soon)
        return COVERED if is_awaited or is_needed else OTHER

    def _wins_by(self, game: PlayedGame, decision: int, action: int) -> bool:
        here = game.games(np.array([decision]), self._rules)
        if not here.masks()[0, action]:
            return False
        here.step([action])
        return bool(here.solve(_QUICK_NODES).solvable[0])
