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
_WALK_NODES = 1000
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


def brinks(games: GameBatch, rng: np.random.Generator, most_winning: float) -> Iterator[Brink]:
    """Walk these games through winnable positions. A game may show several brinks.

    Those where more than the share `most_winning` of the moves win are left out.
    """
    games = games.take(games.solve(_WALK_NODES).solvable & ~games.over)
    for _ in range(_LONGEST_WALK):
        after = games.take(slice(None))
        after.step((rng.random((len(after), N_ACTIONS)) * after.masks()).argmax(axis=1))
        found = after.solve(_WALK_NODES)
        games.put(found.solvable, after.take(found.solvable))
        fell = ~found.solvable & (games.masks().sum(axis=1) >= _FEWEST_MOVES)
        yield from _examined(games.take(fell), most_winning)
        games = games.take(~games.over)


def _examined(games: GameBatch, most_winning: float) -> Iterator[Brink]:
    """Wins are found far sooner than losses are proved, so a short search rules most games out."""
    for max_nodes in (_WALK_NODES, PROOF_NODES):
        parents, actions, children, _ = games.children()
        found = children.solve(max_nodes)
        n_wins = np.bincount(parents, found.solvable, len(games))
        is_tight = n_wins <= most_winning * np.bincount(parents, minlength=len(games))
        games = games.take(is_tight)
    for row, parent in enumerate(np.flatnonzero(is_tight)):
        own = np.flatnonzero(parents == parent)
        if (found.solvable | found.unsolvable)[own].all():
            wins, proofs = found.solvable[own], found.nodes[own]
            yield Brink(games.take([row]), actions[own], children.take(own), wins, proofs)
