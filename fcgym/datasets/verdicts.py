"""Verdicts for many positions under one node budget, which a few hard positions cannot exhaust."""

from collections.abc import Sequence

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.solver.solve import Solutions

MASKED, SOLVABLE, UNSOLVABLE, UNKNOWN = range(4)


def codes_of(found: Solutions) -> Array:
    return np.select([found.solvable, found.unsolvable], [SOLVABLE, UNSOLVABLE], UNKNOWN)


class Verdicts:
    """The solver's verdict on each game of a batch. All begin as unknown."""

    def __init__(self, games: GameBatch) -> None:
        self._games = games
        self.codes = np.full(len(games), UNKNOWN, np.int8)
        self.lengths = np.zeros(len(games), np.int64)
        """The length of the win found for each game."""
        self.n_searched = 0
        """The number of positions searched so far."""

    def search(self, rows: Array, max_nodes: int) -> None:
        """Search each of these rows whose verdict is still unknown."""
        rows = rows[self.codes[rows] == UNKNOWN]
        if len(rows):
            found = self._games.take(rows).solve(max_nodes)
            self.codes[rows], self.lengths[rows] = codes_of(found), found.lengths
            self.n_searched += int(found.nodes.sum())

    def deepen(self, rows: Array, limits: Sequence[int], budget: int) -> None:
        """Search these rows in order, with each limit in turn, until `n_searched` is `budget`."""
        for limit in limits:
            for row in rows[self.codes[rows] == UNKNOWN]:
                if self.n_searched >= budget:
                    return
                self.search(np.array([row]), limit)
