"""Deals the harness's games to copies of an env, and says when each game has ended."""

from collections.abc import Sequence
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from fcgym.arrays import Array
from fcgym.env.options import MAX_STEPS
from fcgym.env.recording import RecordedGame, Recorder
from fcgym.errors import IllegalMoveError
from fcgym.evaluation.own_env.copying import Env, layers_of, prepare_for_play
from fcgym.game.rules import Rules

MOST_STEPS = 10 * MAX_STEPS
"""The outermost env's step limit per game. A wrapper may take several for a move, or never move."""


class Dealer:
    """Hands out each deal once, and collects its game. A row is an index into the deals."""

    def __init__(self, deals: Sequence[int], rules: Rules, most_steps: int = MOST_STEPS) -> None:
        self.deals = deals
        self.most_steps = most_steps
        self.games: list[RecordedGame] = []
        """The games that have begun, by row."""
        self.latest_row = 0
        """The row whose env ran last, which is blamed if an env fails."""
        self.rules = rules

    def recorder(self, row: int) -> Recorder:
        return Recorder(self.deals[row], self.rules.free_cells, self.rules.ranks)


class Referee(gym.Wrapper[Any, Any, Any, Any]):
    """The outermost wrapper of a copy. Each reset begins the next deal that has a move to make.

    When the deals have run out, its `row` is None and its steps do nothing.
    """

    def __init__(self, env: Env, dealer: Dealer) -> None:
        super().__init__(env)
        layers = layers_of(env)
        prepare_for_play(layers)
        self.row: int | None = None
        self.observation: Any = None
        self._core = layers[-1]
        self._core._play_by(dealer.rules)
        self._masker = next(layer for layer in layers if hasattr(layer, "action_masks"))
        self._dealer = dealer
        self._n_steps = 0

    def reset(self, **_: Any) -> tuple[Any, dict[str, Any]]:
        dealer = self._dealer
        while len(dealer.games) < len(dealer.deals):
            self.row = dealer.latest_row = len(dealer.games)
            info = self._begin(self.row)
            dealer.games.append(self._game)
            if not self._game.has_ended:
                return self.observation, info
        self.row = None
        if self.observation is None:  # a vector env needs an observation from every env
            self._begin(0)
        return self.observation, {}

    def _begin(self, row: int) -> dict[str, Any]:
        self._recorder = self._core._recorder = self._dealer.recorder(row)
        self.observation, info = self.env.reset(seed=self._recorder.deal)
        self._game, self._n_steps = self._recorder.game, 0
        if not self._game.actions:  # the game may be over as dealt
            self._game.end_reason = self._core._game.end_reasons[0]
        return info

    def action_masks(self) -> Array:
        if self.row is not None:
            self._dealer.latest_row = self.row
        return np.asarray(self._masker.action_masks())

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self.row is None:
            return self.observation, 0.0, False, False, {}
        self._dealer.latest_row = self.row
        self._n_steps += 1
        try:
            self.observation, reward, terminated, truncated, info = self.env.step(action)
        except IllegalMoveError:
            if not self._game.has_ended or self._core.illegal_action != "raise":
                raise
            return self.observation, 0.0, True, False, {}
        was_reset = self._recorder.game is not self._game
        is_over = self._game.has_ended or was_reset or self._n_steps >= self._dealer.most_steps
        return self.observation, reward, terminated, truncated or is_over, info
