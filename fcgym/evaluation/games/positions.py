"""The positions of played games, each under its game's rules and with its history."""

import functools

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.histories import games_at
from fcgym.game.board import Board, board_at, positions_of
from fcgym.game.move import Move, unpack
from fcgym.game.replay import replay_packed
from fcgym.game.rules import Rules
from fcgym.kernels.position import POSITION
from fcgym.kernels.transcript import positions_along


class PlayedGame:
    """Its positions are numbered by the decisions made so far, from 0 to `length`."""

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
        """A game for each of these positions, with any automatic moves that a planner had left."""
        positions, first_alike = self._along
        firsts = first_alike[numbers]
        earlier = firsts[:, None] + np.arange((numbers - firsts).max(initial=0))
        history = np.where(earlier < numbers[:, None], self.hashes.take(earlier, mode="clip"), 0)
        return games_at(positions[numbers], rules, history, np.full(len(numbers), deal), numbers)
