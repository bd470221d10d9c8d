"""In what order a search tries its moves. All weights here were chosen on validation deals."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from fcgym.arrays import Array

BOLD_EXPANSIONS = 100
"""A bold search wins most deals at once, but digs too long in a lost position."""


class Moves(NamedTuple):
    """The legal moves of some positions, as arrays with one entry for each move."""

    surprise: Array
    """Minus the move's log-probability."""
    least_surprise: Array
    """That of the network's first choice in the same position."""
    is_own: Array
    """Whether it goes on with the game that the network would play with no search."""
    distance: Array
    value: Array
    depth: Array
    rewards: Array
    """The sum along the path to the position."""
    regret: Array
    """What the order has charged that path."""


class Priorities(NamedTuple):
    """A lower priority is sooner."""

    bold: Array
    careful: Array
    """It takes over after BOLD_EXPANSIONS."""
    regret: Array


Order: TypeAlias = Callable[[Moves], Priorities]


def by_distance(moves: Moves) -> Priorities:
    """For a network that the solver taught."""
    bold = moves.distance + 0.4 * moves.depth + moves.surprise
    careful = moves.distance + 0.8 * moves.depth + 3 * moves.surprise
    return Priorities(bold, careful, moves.regret)


def by_value(moves: Moves) -> Priorities:
    """The network's own game, and then what departs least from it and promises the most."""
    regret = moves.regret + (moves.surprise - moves.least_surprise)
    priority = regret - 10 * (moves.rewards + moves.value)
    priority = np.where(moves.is_own, -math.inf, priority)
    return Priorities(priority, priority, regret)


def by_both(moves: Moves) -> Priorities:
    """For one network's distances and another's values. Old surprises count for less."""
    regret = 0.7 * moves.regret + moves.surprise
    priority = regret + 0.25 * moves.distance - 6 * (moves.rewards + moves.value)
    return Priorities(priority, priority, regret)
