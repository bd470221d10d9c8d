"""The positions of played games, each under its game's rules and with its history."""

from collections.abc import Sequence

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.game.board import Board
from fcgym.game.replay import replay_packed
from fcgym.game.rules import Rules


class PlayedGames:
    def __init__(self, starts: Sequence[Board], moves: Sequence[Array], rules: Rules) -> None:
        self._starts = starts
        self.rules = rules
        self.games = [replay_packed(*game) for game in zip(starts, moves, strict=True)]
        self.lengths = np.array([len(game.actions) for game in self.games], np.int64)

    def board(self, row: int, n_decisions: int) -> Board:
        """After so many decisions and the automatic moves that follow them."""
        game = self.games[row]
        if n_decisions == len(game.indices):
            return game.end
        return replay_packed(self._starts[row], game.moves[: game.indices[n_decisions]]).end

    def after(self, rows: Sequence[int], n_decisions: Sequence[int]) -> GameBatch:
        """A game for each row, with any automatic moves made that a planner had left."""
        boards = [*map(self.board, rows, n_decisions)]
        options = self.rules.as_options()
        del options["free_cells"]
        games = GameBatch.from_boards(boards, **options)
        if not self.rules.mask_repeats:
            return games
        state = games.state_dict()
        state["repeats"] = np.zeros((len(boards), max(n_decisions, default=0) + 1), np.int64)
        for barred, row, n in zip(state["repeats"], rows, n_decisions, strict=True):
            barred[: n + 1] = self.games[row].hashes[: n + 1]
        games.load_state_dict(state)
        return games
