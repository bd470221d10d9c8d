"""The warning for an agent that ignores the action mask, and so loses every game in silence."""

import warnings

import numpy as np

from fcgym.arrays import Array
from fcgym.kernels.episodes import ILLEGAL, TERMINATED, TRUNCATED

_WARNING = (
    "an episode ran out of steps, and most of its actions were illegal. Does the agent use the "
    'action mask? It is in info["action_mask"] and in action_masks(). With Stable-Baselines3, '
    "use sb3-contrib's MaskablePPO, evaluate_policy and MaskableEvalCallback."
)
_FEWEST_STEPS = 20
"""Shorter episodes never warn, since env checkers reset after a few random actions."""


def warn_of_forgotten_mask() -> None:
    warnings.warn(_WARNING, stacklevel=1)


def is_mostly_illegal(n_illegal: int, n_steps: int) -> bool:
    """Judge an unfinished episode of a single env, which cannot see its wrapper's time limit."""
    return n_steps >= _FEWEST_STEPS and 2 * n_illegal > n_steps


class IllegalActions:
    """Counts the illegal actions of each game's episode, and warns at most once."""

    def __init__(self) -> None:
        self._counts: Array | None = None
        """None while all are 0, so that legal steps cost next to nothing."""
        self._has_warned = False

    def count(self, flags: Array, episodes: Array) -> None:
        """Call after each step, with its time step's flags."""
        if self._has_warned:
            return
        illegal = flags[ILLEGAL]
        if self._counts is None:
            if not np.count_nonzero(illegal):
                return
            self._counts = np.zeros(len(illegal), np.int64)
        self._counts += illegal
        terminated = flags[TERMINATED]
        (ended,) = (terminated | flags[TRUNCATED]).nonzero()
        if len(ended):
            timed_out = ended[~terminated[ended]]
            self._has_warned = (2 * self._counts[timed_out] > episodes["steps"][timed_out]).any()
            self.forget(ended)
            if self._has_warned:
                warn_of_forgotten_mask()

    def forget(self, rows: Array) -> None:
        """Clear the counts of the games that start new episodes."""
        if self._counts is not None:
            self._counts[rows] = 0
            if not self._counts.any():
                self._counts = None
