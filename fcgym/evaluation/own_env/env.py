"""A user's env, and the loop that plays deals in copies of it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array
from gymnasium.wrappers import NormalizeObservation

from fcgym.arrays import Array
from fcgym.evaluation.own_env.copying import (
    Env,
    copier_of,
    layers_of,
    without_videos,
    wrapper_classes,
)
from fcgym.evaluation.own_env.referee import Dealer, Referee
from fcgym.game.rules import Rules

_MOST_COPIES = 128
_MOST_BYTES = 2**28
"""The size limit for all copies together, since a wrapper may hold a network."""


class Turn(NamedTuple):
    """The observations and masks of the copies in play. Rows index the dealer's deals."""

    rows: Array
    observations: Sequence[Any]
    masks: Array


class Copies:
    """Envs that are stepped side by side. Each takes the next deal when its game ends."""

    def __init__(self, referees: list[Referee]) -> None:
        self.referees = referees

    def reset(self) -> None:
        for referee in self.referees:
            referee.reset()

    def observe(self, playing: list[int]) -> tuple[Sequence[Any], Array]:
        """The observations and the masks of these copies."""
        referees = [self.referees[index] for index in playing]
        masks = np.array([referee.action_masks() for referee in referees], np.bool_)
        return [referee.observation for referee in referees], masks

    def step(self, playing: list[int], actions: Sequence[Any]) -> None:
        for index, action in zip(playing, actions, strict=True):
            _, _, terminated, truncated, _ = self.referees[index].step(action)
            if terminated or truncated:
                self.referees[index].reset()


class OwnEnv:
    """The env that an agent plays in. `make`, if given, makes more envs like `env`.

    Without `make`, each batch of games takes new copies of `env`. So the env's running statistics
    follow the user's training, as the weights of a live model do.
    """

    def __init__(self, env: Env, make: Callable[[], Env] | None = None) -> None:
        layers = layers_of(env)
        self.options: dict[str, Any] = layers[-1]._settings
        """The options of the FreeCellEnv beneath the wrappers."""
        self.rules = Rules.among(self.options)
        self.wrappers = wrapper_classes(env)
        """The wrapper classes that affect play. With none, the agent can play in a `GameBatch`."""
        self.observation_space: gym.Space[Any] = env.observation_space
        self.action_space: gym.Space[Any] = env.action_space
        if make is not None and layers_of(make())[-1] is layers[-1]:
            make = None  # it returns one and the same env
        self._make = make
        self._env = None if make else env
        self.has_blank_statistics = any(
            isinstance(layer, NormalizeObservation) and layer.obs_rms.count < 2 for layer in layers
        )
        """Whether the env normalises observations, but has seen no more than a first reset."""

    def with_rules(self, **changes: bool) -> Self:
        """A new `OwnEnv` like this one, whose copies play with these changes to the rules."""
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), rules=self.rules.replace(**changes))
        return changed

    def __getstate__(self) -> dict[str, Any]:
        is_needed = self.wrappers and not self._make
        return vars(self) | {"_env": copier_of(self._original()).make() if is_needed else None}

    def check_copying(self) -> None:
        """Raise a ValueError now if the env cannot be copied, and not later during play."""
        if self.wrappers and not self._make:
            copier_of(self._original()).make()

    def _original(self) -> Env | None:
        return self._env

    def _envs(self, n_wanted: int, n_needed: int = 1) -> list[Env]:
        if self._make:
            return [without_videos(self._make()) for _ in range(n_wanted)]
        make, n_bytes = copier_of(self._original())
        return [make() for _ in range(max(min(n_wanted, _MOST_BYTES // n_bytes), n_needed))]

    def _copies(self, dealer: Dealer) -> Copies:
        envs = self._envs(min(len(dealer.deals), _MOST_COPIES))
        return Copies([Referee(env, dealer) for env in envs])

    def batched(self, observations: Sequence[Any]) -> Any:
        """Batch the observations as Gymnasium's vector envs do."""
        batch: Any = create_empty_array(self.observation_space, len(observations), np.empty)
        return concatenate(self.observation_space, observations, batch)

    @contextlib.contextmanager
    def opened(self, dealer: Dealer) -> Iterator[Copies]:
        copies = self._copies(dealer)
        try:
            yield copies
        finally:
            for referee in copies.referees:
                referee.close()


def play_in(copies: Copies, choose: Callable[[Turn], Sequence[Any]]) -> None:
    """Play all of the dealer's deals. `choose` returns an action for each row."""
    copies.reset()
    while playing := [i for i, referee in enumerate(copies.referees) if referee.row is not None]:
        rows = np.array([copies.referees[index].row for index in playing])
        copies.step(playing, choose(Turn(rows, *copies.observe(playing))))
