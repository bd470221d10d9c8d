"""The Gymnasium env."""

import operator
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium as gym
import numpy as np

from fcgym.arrays import Array
from fcgym.env.actions import ANY_PILE, WrittenAction, pile_of
from fcgym.env.batch import GameBatch
from fcgym.env.episodes import Episodes
from fcgym.env.options import RENDER_MODES, EndReason, Options, fixed_options
from fcgym.errors import one_of, whole_number
from fcgym.game.board import Board
from fcgym.game.constants import N_ACTIONS
from fcgym.game.move import Move
from fcgym.render.viewer import Viewer

if TYPE_CHECKING:
    from numpy.random import Generator

_END_REASONS = tuple(EndReason)
_PLAYING, _WON = int(EndReason.PLAYING), int(EndReason.WON)
_THE_GAME = np.zeros(1, np.int64)


class SavedGame(NamedTuple):
    """What `FreeCellEnv.save` returns. It is for use within one program, not for storage."""

    options: Options
    game: GameBatch


@fixed_options()
class FreeCellEnv(gym.Env[Array, Any]):
    """FreeCell with supermoves as masked actions. docs/environment.md lists the options."""

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": 4}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        one_of("render_mode", render_mode, (None, *RENDER_MODES))
        self.render_mode = render_mode
        self._games = games = Episodes(1, options)
        self._settings = vars(games.options)
        self.observation_space = games.observation_space
        self.action_space = gym.spaces.Discrete(N_ACTIONS)
        self._raises = games.options.illegal_action == "raise"
        self._seeded_from: Generator | None = None
        self._viewer = Viewer(render_mode, self.metadata["render_fps"])
        self._last_move: tuple[Board, Move] | None = None

    @property
    def board(self) -> Board:
        """The current position."""
        return self._games.running().board(0)

    @property
    def games(self) -> GameBatch:
        """A copy of the game as a batch of one, with its rules and history, for planning."""
        return self._games.copy_for_planning()

    def action_masks(self) -> Array:
        """bool (260,): the legal actions, as MaskablePPO asks for them."""
        return np.asarray(self._games.action_masks()[0])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        starts = [self._games.start_for(options)] if options else []
        seed = None if seed is None else whole_number("seed", seed, 0)
        super().reset(seed=seed)
        if seed is None and self.np_random is not self._seeded_from:
            seed = int(self.np_random.integers(2**63))  # never seeded, or given a generator
        self._seeded_from, self._last_move = self.np_random, None
        self._games.reset(_THE_GAME, [seed], starts)
        if self.render_mode == "human":
            self.render()
        return self._describe()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        games, written, raises = self._games, None, self._raises
        try:
            number = operator.index(action)
        except TypeError:
            raise ValueError(f"an action must be a whole number, not {action!r}") from None
        if type(action) is WrittenAction:
            written, raises = action.move, False
        if raises or not games.started or not 0 <= number < N_ACTIONS:
            games.check_one(number)
        before = None if self.render_mode is None else self.board

        pile = ANY_PILE if written is None else pile_of(action)
        observation, mask, outcome = games.advance_one(number, pile)
        reward, illegal, deal, cards_home, end_reason, _ = outcome
        info = {
            "action_mask": mask,
            "is_success": end_reason == _WON,
            "deal": deal,
            "cards_home": cards_home,
            "end_reason": _END_REASONS[end_reason],
            "illegal_action": illegal,
        }
        if before is not None:
            if self.board != before:
                self._last_move = before, written or before.move(number)
            if self.render_mode == "human":
                self.render()
        return observation, reward, end_reason != _PLAYING, False, info

    def save(self) -> SavedGame:
        """A cheap copy of the game. Wrappers' state, such as TimeLimit's count, is not in it."""
        return SavedGame(self._games.options, self.games)

    def restore(self, saved: SavedGame) -> tuple[Array, dict[str, Any]]:
        """Go back to a saved game, and return its observation and info."""
        options = self._games.options
        if saved.options is not options and repr(saved.options) != repr(options):
            raise ValueError("this game was saved by an env with other options")
        self._games.restore(saved.game)
        self._seeded_from, self._last_move = self.np_random, None
        return self._describe()

    def render(self) -> Any:
        if self.render_mode is None:
            gym.logger.warn("render() needs a render_mode: pass one to gym.make")
            return None
        return self._viewer.show(self.board, self._last_move)

    def close(self) -> None:
        self._viewer.close()

    def _describe(self) -> tuple[Array, dict[str, Any]]:
        time_step = self._games.describe()
        info = time_step.info_of(0)
        info["end_reason"] = _END_REASONS[info["end_reason"]]
        return time_step.observations[0], info
