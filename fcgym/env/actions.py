"""An action that remembers how it was written."""

from typing import Any, Self

import numpy as np

from fcgym.arrays import Array
from fcgym.game.move import Move
from fcgym.kernels import episodes

ANY_PILE = episodes.ANY_PILE
NO_PILES = np.empty(0, np.int64)


class WrittenAction(int):
    """Wrappers see a number. The games also see which empty cell or column the text named.

    In an env, an illegal one never raises.
    """

    move: Move | None

    def __new__(cls, action: int, move: Move | None = None) -> Self:
        written = super().__new__(cls, action)
        written.move = move
        return written


def pile_of(action: object) -> int:
    return int(action.move.target) if type(action) is WrittenAction and action.move else ANY_PILE


def piles_of(actions: Any) -> Array:
    return np.array([*map(pile_of, actions)], np.int64) if type(actions) is list else NO_PILES
