"""The vector env as Stable-Baselines3 wants it. This module needs the `train` extra."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from fcgym.env.batch import Report, info_arrays
from fcgym.env.vector import FreeCellVectorEnv
from fcgym.kernels import episodes
from fcgym.kernels.jit import Array


class FreeCellVecEnv(VecEnv):
    """An SB3 `VecEnv` over the same kernels, with `FreeCellVectorEnv`'s options.

    To save time, an info is empty unless its episode has just ended or its action was illegal.
    """

    def __init__(self, num_envs: int = 1, **options: Any) -> None:
        self._env = FreeCellVectorEnv(num_envs, autoreset_mode="Disabled", **options)
        super().__init__(
            num_envs, self._env.single_observation_space, self._env.single_action_space
        )
        self._actions: Array = np.zeros(num_envs, np.int64)

    def reset(self) -> Array:
        names = {name for options in self._options for name in options}
        options = {name: [each.get(name) for each in self._options] for name in names}
        observations, info = self._env.reset(seed=self._seeds, options=options)
        arrays = {name: values for name, values in info.items() if not name.startswith("_")}
        self.reset_infos = [_info_of(arrays, i) for i in range(self.num_envs)]
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        report = self._env._advance(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for index in np.flatnonzero(report.flags[episodes.ILLEGAL]).tolist():
            infos[index] = _info_of(info_arrays(report), index)
        finished, last = self._env._batch.restart_finished(report)
        if last is not None:
            for index, info in zip(finished.tolist(), _last_infos(last), strict=True):
                infos[index] = info
        dones = report.flags[episodes.TERMINATED] | report.flags[episodes.TRUNCATED]
        return report.observations, report.rewards.astype(np.float32), dones, infos

    def action_masks(self) -> Array:
        return self._env.action_masks()

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> Any:
        if method_name not in ("action_masks", "render"):
            raise AttributeError(f"the games have no method {method_name!r}")
        results = getattr(self._env, method_name)(*args, **kwargs)
        return results if indices is None else [results[i] for i in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        chosen = self._get_indices(indices)
        if attr_name == "board":
            return [self._env._running().board(i) for i in chosen]
        if attr_name in ("observation_space", "action_space"):
            attr_name = f"single_{attr_name}"
        value = getattr(self._env, attr_name)
        return [value for _ in chosen]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"cannot set {attr_name!r}: options are fixed when the env is made")

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[Array | None]:
        return self._env.render() or [None] * self.num_envs

    def close(self) -> None:
        self._env.close()


def _info_of(arrays: dict[str, Array], index: int) -> dict[str, Any]:
    return {
        name: values[index].copy() if values.ndim > 1 else values.item(index)
        for name, values in arrays.items()
    }


def _last_infos(last: Report) -> list[dict[str, Any]]:
    arrays = info_arrays(last)
    arrays["terminal_observation"] = last.observations
    arrays["TimeLimit.truncated"] = ~last.flags[episodes.TERMINATED]
    return [_info_of(arrays, i) for i in range(len(last.rewards))]
