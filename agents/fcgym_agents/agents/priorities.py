"""In what order a search tries its moves. All weights here were chosen on validation deals."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from fcgym.arrays import Array

BOLD_EXPANSIONS = 100
"""The expansions that use `bold` priorities, which win most deals fast but linger in lost lines."""


class Moves(NamedTuple):
    """The legal moves of some positions, as arrays with one entry for each move."""

    surprise: Array
    """Minus the move's log-probability."""
    least_surprise: Array
    """The surprise of the network's first choice in the same position."""
    is_own: Array
    """Whether the move continues the game that the network would play with no search."""
    distance: Array
    value: Array
    depth: Array
    rewards: Array
    """The sum of the rewards along the path to the position."""
    regret: Array
    """The penalty that the path has accumulated for departing from the policy."""


class Priorities(NamedTuple):
    """The priorities of some moves. The lowest is tried first."""

    bold: Array
    careful: Array
    """The priority that replaces `bold` after BOLD_EXPANSIONS."""
    regret: Array


Order: TypeAlias = Callable[[Moves], Priorities]


def by_distance(moves: Moves) -> Priorities:
    """Prefer likely moves near a win and near the root, for a network that the solver taught."""
    bold = moves.distance + 0.4 * moves.depth + moves.surprise
    careful = moves.distance + 0.8 * moves.depth + 3 * moves.surprise
    return Priorities(bold, careful, moves.regret)


def by_value(moves: Moves) -> Priorities:
    """Follow the greedy game first. Then prefer lines of high return that stay near the policy."""
    regret = moves.regret + (moves.surprise - moves.least_surprise)
    priority = regret - 10 * (moves.rewards + moves.value)
    priority = np.where(moves.is_own, -math.inf, priority)
    return Priorities(priority, priority, regret)


def by_both(moves: Moves) -> Priorities:
    """Combine one network's distances with another's values. Earlier surprises are discounted."""
    regret = 0.7 * moves.regret + moves.surprise
    priority = regret + 0.25 * moves.distance - 6 * (moves.rewards + moves.value)
    return Priorities(priority, priority, regret)
