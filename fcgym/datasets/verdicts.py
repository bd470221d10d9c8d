"""Verdicts for many positions within one budget, so that a few hard ones cannot take it all."""

from collections.abc import Sequence

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.solver.solve import Solutions

MASKED, SOLVABLE, UNSOLVABLE, UNKNOWN = range(4)


def codes_of(found: Solutions) -> Array:
    return np.select([found.solvable, found.unsolvable], [SOLVABLE, UNSOLVABLE], UNKNOWN)


class Verdicts:
    """What is proved of each of some games. All begin as unknown."""

    def __init__(self, games: GameBatch) -> None:
        self._games = games
        self.codes = np.full(len(games), UNKNOWN, np.int8)
        self.lengths = np.zeros(len(games), np.int64)
        """Of the wins that its own searches have found."""
        self.n_searched = 0
        """The positions that they have taken so far."""

    def search(self, rows: Array, max_nodes: int) -> None:
        """Give a search to each of these rows that is still unknown."""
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
