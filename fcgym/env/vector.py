"""The native vector env behind `gym.make_vec`."""

import functools
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.episodes import EnvBatch, TimeStep
from fcgym.env.options import MAX_STEPS, fixed_options, refusal_to_set
from fcgym.errors import one_of, whole_number
from fcgym.game.board import Board
from fcgym.render.viewer import Viewer

RENDER_MODES = ("ansi", "rgb_array")


@fixed_options("max_episode_steps", "autoreset_mode", "num_threads", "copy")
class FreeCellVectorEnv(VectorEnv[Array, Array, Array]):
    """A Gymnasium vector env that steps many FreeCell games together in one process.

    `gym.make_vec` returns this env by default.

    Args:
        num_envs: the number of games.
        max_episode_steps: the step at which an episode is truncated; None or -1 for no limit.
        autoreset_mode: any of Gymnasium's three modes: "NextStep", "SameStep" or "Disabled".
        num_threads: the number of threads that share a step. The results do not depend on it.
        copy: if False, each step overwrites and returns the arrays of the step before.
        render_mode: None, "ansi" or "rgb_array".
        **options: the options of `FreeCellEnv`.
    """

    metadata = {  # noqa: RUF012
        "render_modes": list(RENDER_MODES),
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
        one_of("render_mode", render_mode, (None, *RENDER_MODES))
        self.num_envs = whole_number("num_envs", num_envs, 1)
        self.render_mode = render_mode
        self._mode = AutoresetMode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self._mode}
        resets_itself = self._mode == AutoresetMode.NEXT_STEP
        self._games = EnvBatch(
            self.num_envs, options, max_episode_steps, resets_itself, num_threads, copy
        )
        self._settings = self._games.env_options.as_keywords() | {
            "max_episode_steps": max_episode_steps,
            "autoreset_mode": self._mode,
            "num_threads": num_threads,
            "copy": copy,
        }
        self.single_observation_space = self._games.observation_space
        self.single_action_space = self._games.new_action_space()
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._viewer = Viewer(render_mode, self.metadata["render_fps"])

    @functools.cached_property
    def observation_space(self) -> gym.Space[Array]:  # type: ignore[override]
        """The batched observation space of all games. It is large, and so is built on first use."""
        return batch_space(self.single_observation_space, self.num_envs)

    @property
    def boards(self) -> list[Board]:
        """Each game's current position, as a list of `num_envs` boards."""
        return self._games.shared().boards

    @property
    def games(self) -> GameBatch:
        """A copy of the games as a `GameBatch`, with their rules and histories, for planning."""
        return self._games.copy_for_planning()

    def action_masks(self) -> Array:
        """Return the action masks, as bool (num_envs, 260). A finished game allows action 0."""
        return self._games.action_masks()

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, dict[str, Any]]:
        """Start new games, and return the observations (num_envs, ...) and the info.

        Args:
            seed: an int, which gives game i the seed `seed + i`, or a list with a seed for each.
            options: those of `FreeCellEnv.reset`, each as one value for all games or as a list with
                a value for each. `reset_mask`, bool (num_envs,), selects the games to reset.
        """
        games = self._games
        options = dict(options or {})
        chosen = self._chosen(options.pop("reset_mask", None))
        rows, seeds = np.flatnonzero(chosen), self._seeds(seed)
        spread = {name: self._each(name, value) for name, value in options.items()}
        starts = [
            games.start_for({name: each[row] for name, each in spread.items()})
            for row in (rows.tolist() if options else ())
        ]
        if isinstance(seed, int):
            super().reset(seed=seed)
        own_seeds = () if seed is None else [seeds[row] for row in rows.tolist()]
        with games.lock:
            games.reset(rows, own_seeds, starts)
            time_step = games.describe()
        return time_step.observations, _with_companions(time_step.info(), chosen)

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        """Step every game, and return the observations, rewards, terminated, truncated and info.

        The rewards are float64 (num_envs,), and the two flags are bool (num_envs,).

        Raises:
            ValueError: if `actions` is not integers of shape (num_envs,).
            IllegalMoveError: for a masked action, if `illegal_action` is "raise".
        """
        with self._games.lock:
            time_step = self._games.advance(actions)
            terminated, truncated = time_step.terminated, time_step.truncated
            final = {}
            if self._mode == AutoresetMode.SAME_STEP and (done := terminated | truncated).any():
                rows = np.flatnonzero(done)
                final = _final_info(done, time_step.take(rows))
                self._games.reset(rows)
                self._games.describe_restarted(time_step, rows)
        info = _with_companions(time_step.info(), True) | final
        return time_step.observations, time_step.rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...] | None:
        """Return each game as text ("ansi") or an image ("rgb_array"); None if no mode is set."""
        if self.render_mode is None:
            return None
        return tuple(self._viewer.show(board) for board in self.boards)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Return, for each game, the result of a single env's method or the value of its attribute.

        `name` may be `action_masks`, `render`, `board`, `games`, a space, an option, or an
        attribute stored by `set_attr`.

        Raises:
            AttributeError: for a method that changes a game, such as `reset`, or an unknown name.
        """
        if name == "action_masks":
            return tuple(self.action_masks(*args, **kwargs))
        if name == "render":
            return self.render(*args, **kwargs) or (None,) * self.num_envs
        if name == "board":
            return tuple(self.boards)
        if name == "games":
            games = self.games
            return tuple(games.take([row]) for row in range(self.num_envs))
        if name in self._shared_attributes():
            return (self._shared_attributes()[name],) * self.num_envs
        if name in self._users_attributes:
            values = self._users_attributes[name]
            return tuple(value(*args, **kwargs) if callable(value) else value for value in values)
        raise AttributeError(
            f"the games have no {name!r}. They are no separate envs, "
            'unless make_vec gets vectorization_mode="sync" or "async"'
        )

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return an attribute's value for each game. This is the same as `call(name)`."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Store an attribute of your own on the games, for `get_attr` and `call` to read.

        `values` is one value for all games, or a list or tuple with a value for each game.

        Raises:
            AttributeError: if `name` is an option, or another of the env's own names.
        """
        if name in self._shared_attributes():
            raise refusal_to_set(name)
        if name == "board" or hasattr(type(self), name):
            raise AttributeError(f"cannot set {name!r}: reset takes a seed, a deal or a board")
        is_each = isinstance(values, list | tuple)
        if is_each and len(values) != self.num_envs:
            raise ValueError(f"{name} has {len(values)} entries for {self.num_envs} envs")
        self._users_attributes[name] = list(values) if is_each else [values] * self.num_envs

    def _shared_attributes(self) -> dict[str, Any]:
        return self._settings | {
            "observation_space": self.single_observation_space,
            "action_space": self.single_action_space,
            "render_mode": self.render_mode,
            "metadata": self.metadata,
            "spec": self.spec,
        }

    @functools.cached_property
    def _users_attributes(self) -> dict[str, list[Any]]:
        return {}

    def close_extras(self, **kwargs: Any) -> None:
        """Stop the worker threads. Gymnasium's `close` calls this method."""
        with self._games.lock:
            self._games.threads.close()

    def _chosen(self, reset_mask: Any) -> Array:
        if reset_mask is None:
            return np.ones(len(self._games), np.bool_)
        chosen = np.array(reset_mask)
        if chosen.shape != (len(self._games),) or chosen.dtype != np.bool_:
            raise ValueError(f"reset_mask must be {self.num_envs} booleans")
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


def _final_info(done: Array, last: TimeStep) -> dict[str, Any]:
    observations = np.full(len(done), None, object)
    for index, observation in zip(np.flatnonzero(done).tolist(), last.observations, strict=True):
        observations[index] = observation
    info = {}
    for name, values in last.info().items():
        info[name] = np.zeros((len(done), *values.shape[1:]), values.dtype)
        info[name][done] = values
    final = {"final_obs": observations, "final_info": _with_companions(info, done)}
    return final | {"_final_obs": done, "_final_info": done.copy()}


def _with_companions(info: dict[str, Array], present: Array | bool) -> dict[str, Any]:
    """Add Gymnasium's `_key` arrays, which say for which games each entry holds."""
    companions = np.empty((len(info), len(info["deal"])), np.bool_)
    companions[:] = present
    return info | {f"_{name}": row for name, row in zip(info, companions, strict=True)}
