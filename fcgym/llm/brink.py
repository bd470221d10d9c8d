"""Positions in which the next move matters. Fatal moves are rare, so they are found by falling.

Games are played at random, and a move that loses shows that the position before it was a brink.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.game.constants import N_ACTIONS

PROOF_NODES = 5000
"""A position that the solver cannot settle within these is dropped."""
_LONGEST_WALK = 25
_FEWEST_MOVES = 4


class Brink(NamedTuple):
    """A winnable position, with a row for each legal move. Every verdict is proved."""

    game: GameBatch
    actions: Array
    children: GameBatch
    wins: Array
    proofs: Array
    """How many positions settled each child."""


def brinks(games: GameBatch, rng: np.random.Generator) -> Iterator[Brink]:
    """Walk these games through winnable positions. A game may show several brinks."""
    games = games.take(games.solve(PROOF_NODES).solvable & ~games.over)
    for _ in range(_LONGEST_WALK):
        after = games.take(slice(None))
        after.step((rng.random((len(after), N_ACTIONS)) * after.masks()).argmax(axis=1))
        found = after.solve(PROOF_NODES)
        fell = found.unsolvable & (games.masks().sum(axis=1) >= _FEWEST_MOVES)
        yield from _examined(games.take(fell))
        games.put(found.solvable, after.take(found.solvable))
        games = games.take(~games.over)


def _examined(games: GameBatch) -> Iterator[Brink]:
    parents, actions, children, _ = games.children()
    found = children.solve(PROOF_NODES)
    for row in range(len(games)):
        own = np.flatnonzero(parents == row)
        if (found.solvable | found.unsolvable)[own].all():
            wins, proofs = found.solvable[own], found.nodes[own]
            yield Brink(games.take([row]), actions[own], children.take(own), wins, proofs)
