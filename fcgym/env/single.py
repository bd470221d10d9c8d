"""The Gymnasium env."""

import operator
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium as gym
import numpy as np

from fcgym.env.batch import Batch
from fcgym.env.observations import observation_space
from fcgym.env.options import RENDER_MODES, EndReason, Options, one_of
from fcgym.game.board import Board, board_at
from fcgym.game.move import Move
from fcgym.kernels import episodes
from fcgym.kernels.jit import Array
from fcgym.kernels.position import POSITION
from fcgym.kernels.rules import N_ACTIONS
from fcgym.render.viewer import Viewer

if TYPE_CHECKING:
    from numpy.random import Generator

_END_REASONS = tuple(EndReason)
_INT8 = np.dtype(np.int8)


class SavedGame(NamedTuple):
    """What `FreeCellEnv.save` returns. It is for use within one program, not for storage."""

    options: Options
    position: bytes
    episode: bytes
    seen: bytes


class FreeCellEnv(gym.Env[Array, Any]):
    """FreeCell with supermoves as masked actions. docs/environment.md lists the options."""

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": 4}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        one_of("render_mode", render_mode, (None, *RENDER_MODES))
        self.render_mode = render_mode
        self._batch = batch = Batch(1, Options.from_keywords(options))
        self.observation_space = observation_space(batch.options.observation)
        self.action_space = gym.spaces.Discrete(N_ACTIONS)
        self._raises = batch.options.illegal_action == "raise"
        self._batch_shape = (1, *batch.encoding.shape)
        self._started = False
        self._seeded_from: Generator | None = None
        self._viewer = Viewer(render_mode, self.metadata["render_fps"])
        self._last_move: tuple[Board, Move] | None = None

    @property
    def board(self) -> Board:
        """The current position."""
        return self._running().board(0)

    def action_masks(self) -> Array:
        """The legal actions as bool, which is what MaskablePPO asks for."""
        return np.asarray(self._running().masks()[0])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        batch = self._batch
        request = batch.request(options or {})
        super().reset(seed=seed)
        if seed is not None:
            batch.seed(0, seed)
        elif self.np_random is not self._seeded_from:  # never seeded, or given a generator
            batch.seed(0, int(self.np_random.integers(2**63)))
        self._seeded_from = self.np_random
        if isinstance(request, Board):
            batch.reset(np.zeros(1, np.int64), {0: request})
        else:
            batch.reset(np.array([request]))
        self._started, self._last_move = True, None
        if self.render_mode == "human":
            self.render()
        return self._describe()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        batch = self._batch
        try:
            number = operator.index(action)
        except TypeError:
            raise ValueError(f"an action must be a whole number, not {action!r}") from None
        if self._raises or not self._started or not 0 <= number < N_ACTIONS:
            self._running().checked_actions(np.array([number]))
        before = None if self.render_mode is None else self.board

        mask = np.empty(N_ACTIONS, _INT8)
        reward, illegal, deal, cards_home, end_reason, n_seen = episodes.step_one(
            batch.positions, batch.episodes, batch.seen, number, mask
        )
        if n_seen:
            batch.make_room(n_seen)
        observations = np.empty(self._batch_shape, batch.encoding.dtype)
        batch.encoding.write(batch.positions, observations)
        info = {
            "action_mask": mask,
            "is_success": end_reason == episodes.WON,
            "deal": deal,
            "cards_home": cards_home,
            "end_reason": _END_REASONS[end_reason],
            "illegal_action": illegal,
        }
        if before is not None:
            self._show_step(before, number)
        return observations[0], reward, end_reason != episodes.PLAYING, False, info

    def save(self) -> SavedGame:
        """A cheap copy of the game. Wrappers' state, such as TimeLimit's count, is not in it."""
        batch = self._running()
        n_seen = batch.episodes["n_seen"][0] if batch.options.mask_repeats else 0
        state = batch.positions, batch.episodes, batch.seen[0, :n_seen]
        return SavedGame(batch.options, *(array.tobytes() for array in state))

    def restore(self, saved: SavedGame) -> tuple[Array, dict[str, Any]]:
        """Go back to a saved game, and return its observation and info."""
        batch = self._batch
        if saved.options is not batch.options and repr(saved.options) != repr(batch.options):
            raise ValueError("this game was saved by an env with other options")
        batch.positions = np.frombuffer(bytearray(saved.position), POSITION)
        batch.episodes = np.frombuffer(bytearray(saved.episode), episodes.EPISODE)
        if saved.seen:
            seen = np.frombuffer(saved.seen, np.int64)
            while batch.seen.shape[1] <= len(seen):
                batch.make_room(len(seen))
            batch.seen[0, : len(seen)] = seen
        self._started, self._last_move = True, None
        self._seeded_from = self.np_random
        return self._describe()

    def render(self) -> Any:
        if self.render_mode is None:
            gym.logger.warn("render() needs a render_mode: pass one to gym.make")
            return None
        return self._viewer.show(self.board, self._last_move)

    def close(self) -> None:
        self._viewer.close()

    def _running(self) -> Batch:
        if not self._started:
            raise gym.error.ResetNeeded("there is no game yet: call reset() first")
        return self._batch

    def _describe(self) -> tuple[Array, dict[str, Any]]:
        report = self._batch.describe(self._batch.new_report())
        deal, cards_home, end_reason = report.numbers[:, 0].tolist()
        return report.observations[0], {
            "action_mask": report.masks[0],
            "is_success": end_reason == episodes.WON,
            "deal": deal,
            "cards_home": cards_home,
            "end_reason": _END_REASONS[end_reason],
            "illegal_action": bool(report.flags[episodes.ILLEGAL, 0]),
        }

    def _show_step(self, before: Board, action: int) -> None:
        if board_at(self._batch.positions) != before:
            self._last_move = before, before.move(action)
        if self.render_mode == "human":
            self.render()
