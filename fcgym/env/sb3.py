"""The games as a Stable-Baselines3 `VecEnv`. This module needs the `train` extra."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.episodes import EnvBatch
from fcgym.env.options import MAX_STEPS, fixed_options
from fcgym.env.tasks import ENV_ID, task_named
from fcgym.env.vector import RENDER_MODES, FreeCellVectorEnv
from fcgym.errors import one_of, whole_number
from fcgym.render.viewer import Viewer

__all__ = ["FreeCellVecEnv"]


@fixed_options("max_episode_steps", "num_threads", "copy")
class FreeCellVecEnv(VecEnv):
    """A Stable-Baselines3 `VecEnv` that steps many FreeCell games together in one process.

    To save time, a game's info is empty unless its episode has just ended or its action was
    illegal.

    Args:
        num_envs: the number of games.
        env_id: the id of the task whose options are the defaults.
        max_episode_steps: the step at which an episode is truncated; None or -1 for no limit.
        num_threads: the number of threads that share a step. The results do not depend on it.
        copy: has no effect. SB3 reads an observation after the next step, so each is a new array.
        render_mode: None, "ansi" or "rgb_array".
        **options: the options of `FreeCellEnv`, which override the task's.
    """

    def __init__(
        self,
        num_envs: int = 1,
        *,
        env_id: str = ENV_ID,
        max_episode_steps: int | None = MAX_STEPS,
        num_threads: int = 1,
        copy: bool = True,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        one_of("render_mode", render_mode, (None, *RENDER_MODES))
        size = whole_number("num_envs", num_envs, 1)
        options = dict(task_named(env_id).options) | options
        self._games = EnvBatch(size, options, max_episode_steps, n_threads=num_threads)
        own = {"max_episode_steps": max_episode_steps, "num_threads": num_threads, "copy": True}
        self._settings = self._games.env_options.as_keywords() | own
        spaces: dict[str, gym.Space[Any]] = {
            "observation_space": self._games.observation_space,
            "action_space": self._games.new_action_space(),
        }
        self._attributes = self._settings | {
            "render_mode": render_mode,
            "metadata": FreeCellVectorEnv.metadata,
            "spec": None,
            "action_masks": self.action_masks,
            **spaces,
        }
        super().__init__(size, *spaces.values())
        self._viewer = Viewer(render_mode, fps=0)
        self._actions: Array = np.zeros(size, np.int64)

    @property
    def batch(self) -> GameBatch:
        """The env's live games as a `GameBatch`. Changing the batch changes the env."""
        return self._games.shared()

    def restart(self, rows: Array) -> None:
        """Start new games in the `rows` of `batch` whose episodes have just ended.

        `step` calls this method with an array of indices. Override it to choose how games start.
        """
        self.batch.restart(rows)

    def reset(self) -> Array:
        """Start a new game in every env, and return the observations (num_envs, ...)."""
        games = self._games
        rows = np.arange(len(games))
        seeds = [None if seed is None else whole_number("seed", seed, 0) for seed in self._seeds]
        starts = [games.start_for(each) for each in self._options[: len(rows)]]
        with games.lock:
            games.reset(rows, seeds, starts)
            time_step = games.describe()
        self.reset_infos = [time_step.info_of(row) for row in rows.tolist()]
        self._reset_seeds()
        self._reset_options()
        return time_step.observations

    def step_async(self, actions: Array) -> None:
        """Store integer actions (num_envs,) for `step_wait` to apply."""
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        """Apply the stored actions, and return observations, float32 rewards, dones and infos.

        A game whose episode ends restarts at once. Its info then has `terminal_observation` and
        `TimeLimit.truncated`.
        """
        games = self._games
        infos: list[dict[str, Any]] = [{} for _ in range(len(games))]
        with games.lock:
            time_step = games.advance(self._actions)
            dones = time_step.terminated | time_step.truncated
            for row in np.flatnonzero(dones | time_step.info()["illegal_action"]).tolist():
                infos[row] = time_step.info_of(row)
            if len(rows := np.flatnonzero(dones)):
                for row in rows.tolist():
                    infos[row]["terminal_observation"] = time_step.observations[row].copy()
                    infos[row]["TimeLimit.truncated"] = not time_step.terminated[row]
                self.restart(rows.copy())
                first = games.describe_restarted(time_step, rows)
                for i, row in enumerate(rows.tolist()):
                    self.reset_infos[row] = first.info_of(i)
        return time_step.observations, time_step.rewards.astype(np.float32), dones, infos

    def action_masks(self) -> Array:
        """Return the action masks, as bool (num_envs, 260), true where an action is legal."""
        return self._games.action_masks()

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> Any:
        """Return each game's result of "action_masks" or "render", the only methods offered."""
        if method_name not in ("action_masks", "render"):
            raise AttributeError(f"the games have no method {method_name!r}")
        results = self.action_masks() if method_name == "action_masks" else self.get_images()
        return results if indices is None else [results[i] for i in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Return an attribute of each game, such as "board", a space or an option."""
        chosen = self._get_indices(indices)
        if attr_name == "board":
            return [self._games.shared().board(i) for i in chosen]
        if attr_name not in self._attributes:
            raise AttributeError(f"the games have no attribute {attr_name!r}")
        return [self._attributes[attr_name] for _ in chosen]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Raise AttributeError, since options are fixed when the env is made."""
        raise AttributeError(f"cannot set {attr_name!r}: options are fixed when the env is made")

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        """Return False for each game, since the games have no Gymnasium wrappers."""
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[Array | None]:
        """Return each game rendered in `render_mode`, or None for each game if no mode is set."""
        if self.render_mode is None:
            return [None] * self.num_envs
        return [self._viewer.show(board) for board in self._games.shared().boards]

    def close(self) -> None:
        """Stop the worker threads."""
        with self._games.lock:
            self._games.threads.close()
