"""Replays a played game: to judge it by the rules, and to get its positions."""

import functools
from typing import NamedTuple

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.histories import games_at
from fcgym.env.legality import REPEAT, SEVERAL_CARDS
from fcgym.env.options import MAX_STEPS
from fcgym.errors import IllegalMoveError
from fcgym.game.board import Board, board_at, played, positions_of
from fcgym.game.move import Move, unpack
from fcgym.game.replay import Replayed, replay_packed, single_card_moves
from fcgym.game.rules import Rules
from fcgym.kernels.position import POSITION
from fcgym.kernels.transcript import positions_along

LOSSES = (
    "dead end", "only repeats left", "time-out", "illegal action", "gave up", "cut off",
    "context full", "unread",
)  # fmt: skip
DEAD_END, ONLY_REPEATS, TIME_OUT, ILLEGAL_ACTION, GAVE_UP, CUT_OFF, CONTEXT_FULL, UNREAD = LOSSES


class Judged(NamedTuple):
    game: Replayed
    """The game up to the first move that breaks a rule."""
    loss: str | None = None
    """The kind of loss, if a move broke a rule or the time limit."""
    illegal_move: str | None = None


def judge(start: Board, moves: Array, rules: Rules) -> Judged:
    """Replay the moves, up to the first illegal move, masked repeat or the time limit."""
    judged = Judged(replay_packed(start, moves, rules))

    def cut(index: int, loss: str, reason: str | None = None) -> Judged:
        problem = reason and f"move {index + 1} ({unpack(int(moves[index]))}): {reason}"
        return Judged(replay_packed(start, moves[:index], rules), loss, problem)

    if (n_legal := len(judged.game.moves)) < len(moves):
        judged = cut(n_legal, ILLEGAL_ACTION, _refusal(judged.game.end, moves[n_legal], rules))
    if not rules.supermoves and (index := _first_supermove(start, judged.game.moves)) is not None:
        judged = cut(index, ILLEGAL_ACTION, SEVERAL_CARDS)
    if len(judged.game.actions) > MAX_STEPS:
        judged = cut(judged.game.indices[MAX_STEPS], TIME_OUT)
    if rules.mask_repeats and (index := _first_repeat(judged.game)) is not None:
        judged = cut(index, ILLEGAL_ACTION, REPEAT)
    return judged


def _refusal(board: Board, move: int, rules: Rules) -> str | None:
    try:
        played(board, unpack(int(move)), rules)
    except IllegalMoveError as error:
        return str(error)
    return None


def _first_supermove(board: Board, moves: Array) -> int | None:
    written = [*map(unpack, moves.tolist())]
    singles = single_card_moves(board, written)
    return next((i for i, move in enumerate(written) if singles[i] != move), None)


def _first_repeat(game: Replayed) -> int | None:
    seen = set()
    for n_decisions, position in enumerate(game.hashes.tolist()):
        if position in seen:
            return int(game.indices[n_decisions - 1])
        seen.add(position)
    return None


class PlayedGame:
    """A replayed game. Its positions are numbered by the decisions so far, from 0 to `length`."""

    def __init__(self, start: Board, moves: Array) -> None:
        self.start = start
        self.moves, self.indices, self.actions, self.end, self.hashes = replay_packed(start, moves)
        self.length = len(self.actions)

    @functools.cached_property
    def _along(self) -> tuple[Array, Array]:
        positions = np.zeros(self.length + 1, POSITION)
        positions[:1] = positions_of([self.start])
        first_alike = np.empty(len(positions), np.int64)
        positions_along(
            self.moves, np.append(self.indices, len(self.moves)), positions, first_alike
        )
        return positions, first_alike

    @property
    def positions(self) -> Array:
        return self._along[0]

    @property
    def has_repeats(self) -> bool:
        return len(np.unique(self.hashes)) < len(self.hashes)

    def board(self, number: int) -> Board:
        return board_at(self.positions, number)

    def decision(self, number: int) -> Move:
        return unpack(int(self.moves[self.indices[number]]))

    def games(self, numbers: Array, rules: Rules, deal: int = 0) -> GameBatch:
        """A batch of the numbered positions, after any automatic moves that a planner left."""
        positions, first_alike = self._along
        firsts = first_alike[numbers]
        earlier = firsts[:, None] + np.arange((numbers - firsts).max(initial=0))
        history = np.where(earlier < numbers[:, None], self.hashes.take(earlier, mode="clip"), 0)
        return games_at(positions[numbers], rules, history, np.full(len(numbers), deal), numbers)
