"""The native vector env behind `gym.make_vec`."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from fcgym.env.batch import Batch, Report, info_arrays
from fcgym.env.observations import observation_space
from fcgym.env.options import MAX_STEPS, Options, one_of
from fcgym.env.threads import Threads
from fcgym.errors import whole_number
from fcgym.game.board import Board
from fcgym.kernels import episodes
from fcgym.kernels.jit import Array
from fcgym.kernels.rules import N_ACTIONS
from fcgym.render.viewer import Viewer

_RENDER_MODES = ("ansi", "rgb_array")


class FreeCellVectorEnv(VectorEnv[Array, Array, Array]):
    """Many games stepped together. It takes the single env's options, and these:

    Args:
        max_episode_steps: where episodes are truncated; None or -1 for never.
        autoreset_mode: any of Gymnasium's three.
        num_threads: how many threads share a step. The results do not depend on it.
        copy: False returns the same arrays each time, for callers that copy them anyway.
    """

    metadata = {  # noqa: RUF012
        "render_modes": list(_RENDER_MODES),
        "render_fps": 4,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        num_envs: int = 1,
        *,
        max_episode_steps: int | None = MAX_STEPS,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        num_threads: int = 1,
        copy: bool = True,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        one_of("render_mode", render_mode, (None, *_RENDER_MODES))
        self.num_envs = whole_number("num_envs", num_envs, 1)
        self.render_mode = render_mode
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        unlimited = max_episode_steps in (None, -1)
        self._batch = Batch(
            self.num_envs,
            Options.from_keywords(options),
            None if unlimited else whole_number("max_episode_steps", max_episode_steps, 1),
            resets_itself=self.autoreset_mode == AutoresetMode.NEXT_STEP,
        )
        self.single_observation_space = observation_space(self._batch.options.observation)
        self.single_action_space = gym.spaces.Discrete(N_ACTIONS)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._observation_space: gym.Space[Array] | None = None
        self._threads = Threads(self.num_envs, whole_number("num_threads", num_threads, 1))
        self._kept_report = None if copy else self._batch.new_report()
        self._viewer = Viewer(render_mode, self.metadata["render_fps"])
        self._started = False

    @property
    def observation_space(self) -> gym.Space[Array]:
        # Built on demand: a Box's bounds take more memory than the games and their observations.
        if self._observation_space is None:
            self._observation_space = batch_space(self.single_observation_space, self.num_envs)
        return self._observation_space

    @observation_space.setter
    def observation_space(self, space: gym.Space[Array]) -> None:
        self._observation_space = space

    @property
    def boards(self) -> list[Board]:
        """Each game's current position."""
        return [self._running().board(i) for i in range(self.num_envs)]

    def action_masks(self) -> Array:
        """The legal actions as bool, a row a game."""
        return self._running().masks()

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, dict[str, Any]]:
        """`deal` and `board` are one for all games, or a list with one for each."""
        options = dict(options or {})
        chosen = self._chosen(options.pop("reset_mask", None))
        requests, boards = self._requests(options, chosen)
        for index, game_seed in enumerate(self._seeds(seed)):
            if game_seed is not None and chosen[index]:
                self._batch.seed(index, game_seed)
        if isinstance(seed, int):
            super().reset(seed=seed)
        self._batch.reset(requests, boards)
        self._started = True
        report = self._batch.describe(self._kept_report or self._batch.new_report())
        return report.observations, _with_companions(info_arrays(report), chosen)

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        batch, report = self._batch, self._advance(actions)
        final: dict[str, Any] = {}
        if self.autoreset_mode == AutoresetMode.SAME_STEP:
            final = self._final_info(*batch.restart_finished(report))
        elif batch.options.solvable_only:
            batch.redraw_unsolved(np.flatnonzero(batch.episodes["steps"] == 0))
            batch.describe(report)
        info = _with_companions(info_arrays(report), True) | final
        terminated, truncated = report.flags[episodes.TERMINATED], report.flags[episodes.TRUNCATED]
        return report.observations, report.rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        return tuple(self._viewer.show(board) for board in self.boards)

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_threads"):  # old Gymnasium closes even an env that failed to build
            self._threads.close()

    def _advance(self, actions: Any) -> Report:
        batch = self._running()
        checked = batch.checked_actions(actions)
        report = self._kept_report or batch.new_report()

        def advance(part: slice) -> None:
            batch.step(checked, report.rewards, part)
            batch.describe(report, part)

        self._threads.run(advance)
        return report

    def _running(self) -> Batch:
        if not self._started:
            raise gym.error.ResetNeeded("there are no games yet: call reset() first")
        return self._batch

    def _chosen(self, reset_mask: Any) -> Array:
        if reset_mask is None:
            return np.ones(self.num_envs, np.bool_)
        chosen = np.array(reset_mask)
        if chosen.shape != (self.num_envs,) or chosen.dtype != np.bool_:
            raise ValueError(f"reset_mask must be {self.num_envs} booleans")
        if not chosen.all():
            self._running()
        return chosen

    def _each(self, name: str, value: Any) -> list[Any]:
        if isinstance(value, str | bytes) or np.ndim(value) == 0:
            return [value] * self.num_envs
        if len(value) != self.num_envs:
            raise ValueError(f"{name} has {len(value)} entries for {self.num_envs} envs")
        return list(value)

    def _seeds(self, seed: Any) -> Sequence[int | None]:
        if seed is None or np.ndim(seed):
            seeds = self._each("seed", seed)
            return [None if each is None else whole_number("seed", each, 0) for each in seeds]
        first = whole_number("seed", seed, 0)
        return range(first, first + self.num_envs)

    def _requests(self, options: dict[str, Any], chosen: Array) -> tuple[Array, dict[int, Board]]:
        requests, boards = np.where(chosen, episodes.DRAW, episodes.SKIP), {}
        spread = {name: self._each(name, value) for name, value in options.items()}
        for index in np.flatnonzero(chosen).tolist() if options else ():
            request = self._batch.request({name: each[index] for name, each in spread.items()})
            if isinstance(request, Board):
                boards[index] = request
            else:
                requests[index] = request
        return requests, boards

    def _final_info(self, finished: Array, last: Report | None) -> dict[str, Any]:
        if last is None:
            return {}
        done = np.zeros(self.num_envs, np.bool_)
        done[finished] = True
        observations = np.full(self.num_envs, None, object)
        for index, observation in zip(finished.tolist(), last.observations, strict=True):
            observations[index] = observation
        info = {}
        for name, values in info_arrays(last).items():
            info[name] = np.zeros((self.num_envs, *values.shape[1:]), values.dtype)
            info[name][finished] = values
        final = {"final_obs": observations, "final_info": _with_companions(info, done)}
        return final | {"_final_obs": done, "_final_info": done.copy()}


def _with_companions(info: dict[str, Array], present: Array | bool) -> dict[str, Any]:
    """Add Gymnasium's `_key` arrays, which say for which games each entry holds."""
    companions = np.empty((len(info), len(info["deal"])), np.bool_)
    companions[:] = present
    return info | {f"_{name}": row for name, row in zip(info, companions, strict=True)}
