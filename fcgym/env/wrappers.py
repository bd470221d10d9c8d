"""Wrappers that put the mask inside the observation."""

import importlib
from typing import Any, SupportsFloat, overload

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space
from numpy.typing import DTypeLike

from fcgym.arrays import Array
from fcgym.game.constants import N_ACTIONS

_Env = gym.Env[Any, Any]
_VectorEnv = VectorEnv[Any, Any, Any]
_Info = dict[str, Any]


@overload
def mask_in_observation(
    env: _Env, observation_key: str = ..., mask_key: str = ..., mask_dtype: DTypeLike = ...
) -> _Env: ...
@overload
def mask_in_observation(
    env: _VectorEnv, observation_key: str = ..., mask_key: str = ..., mask_dtype: DTypeLike = ...
) -> _VectorEnv: ...
def mask_in_observation(
    env: _Env | _VectorEnv,
    observation_key: str = "observation",
    mask_key: str = "action_mask",
    mask_dtype: DTypeLike = np.bool_,
) -> _Env | _VectorEnv:
    """Wrap a single or a vector env so that its observation is a Dict with the mask in it.

    The mask has the shape (260,). Two equal keys raise ValueError.
    """
    if observation_key == mask_key:
        raise ValueError(f"the observation and the mask cannot share the key {mask_key!r}")
    if isinstance(env, VectorEnv):
        return _VectorMaskInObservation(env, _Layout(observation_key, mask_key, mask_dtype))
    return _MaskInObservation(env, observation_key, mask_key, mask_dtype)


class _Layout:
    def __init__(self, observation_key: str, mask_key: str, mask_dtype: DTypeLike) -> None:
        self._keys = observation_key, mask_key
        self._dtype: Any = np.dtype(mask_dtype)

    def space(self, observation_space: gym.Space[Any]) -> spaces.Dict:
        mask_space = spaces.Box(0, 1, (N_ACTIONS,), self._dtype)
        return spaces.Dict(dict(zip(self._keys, (observation_space, mask_space), strict=True)))

    def join(self, observation: Any, mask: Array) -> dict[str, Any]:
        return dict(zip(self._keys, (observation, mask.astype(self._dtype)), strict=True))


class _MaskInObservation(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    def __init__(
        self, env: _Env, observation_key: str, mask_key: str, mask_dtype: DTypeLike
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self,
            observation_key=observation_key,
            mask_key=mask_key,
            mask_dtype=np.dtype(mask_dtype).name,
        )
        super().__init__(env)
        self._layout = _Layout(observation_key, mask_key, mask_dtype)
        self.observation_space = self._layout.space(env.observation_space)

    def reset(self, *, seed: int | None = None, options: _Info | None = None) -> tuple[Any, _Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._layout.join(observation, info["action_mask"]), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, _Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        joined = self._layout.join(observation, info["action_mask"])
        return joined, reward, terminated, truncated, info


class _VectorMaskInObservation(VectorWrapper):
    def __init__(self, env: _VectorEnv, layout: _Layout) -> None:
        super().__init__(env)
        self._layout = layout
        self.autoreset_mode = env.metadata.get("autoreset_mode")  # TorchRL looks for it here
        self.single_observation_space = layout.space(env.single_observation_space)
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self._masks = np.zeros((env.num_envs, N_ACTIONS), np.int8)

    def reset(self, *, seed: Any = None, options: _Info | None = None) -> tuple[Any, _Info]:
        observations, info = self.env.reset(seed=seed, options=options)
        # After a partial reset, Gymnasium's own vector envs report only the games that restarted.
        self._masks = np.where(info["_action_mask"][:, None], info["action_mask"], self._masks)
        return self._layout.join(observations, self._masks), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, _Info]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        self._masks = info["action_mask"]
        for index in np.flatnonzero(info.get("_final_obs", ())):
            last_mask = info["final_info"]["action_mask"][index]
            info["final_obs"][index] = self._layout.join(info["final_obs"][index], last_mask)
        return self._layout.join(observations, self._masks), rewards, terminated, truncated, info


def __getattr__(name: str) -> Any:
    """Stored specs name TextWrapper here. It is built on the env, and so cannot be imported yet."""
    if name == "TextWrapper":
        return importlib.import_module("fcgym.llm").TextWrapper
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
