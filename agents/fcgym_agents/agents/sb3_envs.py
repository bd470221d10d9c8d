"""A Stable-Baselines3 VecEnv as an agent's own env."""

import inspect
import io
import operator
import pickle
import sys
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space, iterate
from stable_baselines3.common import vec_env
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnv,
    VecEnvWrapper,
    VecNormalize,
)

from fcgym.arrays import Array
from fcgym.env.sb3 import FreeCellVecEnv
from fcgym.evaluation.own_env.copying import Env, EnvPickler, cannot_be_copied, copier_of
from fcgym.evaluation.own_env.env import Copies, OwnEnv
from fcgym.evaluation.own_env.referee import Dealer, Referee
from fcgym_agents.agents.in_env import env_with_options_of

_WITHOUT_EFFECT = vec_env.VecMonitor, vec_env.VecCheckNan, vec_env.VecVideoRecorder
_STEPPING = "reset", "step", "step_async", "step_wait", "env_method", "action_masks"
_PARCEL = "fcgym_pickled"


def outer_statistics(envs: VecEnv) -> tuple[VecNormalize | None, VecEnv]:
    """An outermost VecNormalize, which a model can apply itself, and what lies beneath it."""
    wrappers, _ = _stack_of(envs)
    if wrappers and type(wrappers[0]) is VecNormalize:
        return wrappers[0], wrappers[0].venv
    return None, envs


def _stack_of(envs: VecEnv) -> tuple[list[VecEnvWrapper], VecEnv]:
    """The wrappers that may change a game, from the outermost, and the envs beneath them all."""
    wrappers = []
    while isinstance(envs, VecEnvWrapper):
        only_rewards = type(envs) is VecNormalize and not envs.norm_obs
        if not (only_rewards or type(envs) in _WITHOUT_EFFECT):
            wrappers.append(envs)
        envs = envs.venv
    return wrappers, envs


class OwnVecEnv(OwnEnv):
    """Copies of a VecEnv's first env, under copies of its VecEnvWrappers."""

    def __init__(self, envs: VecEnv) -> None:
        wrappers, base = _stack_of(envs)
        super().__init__(_first_env(base))
        self._vec_wrappers: list[Any] = wrappers
        self._workers = base if isinstance(base, SubprocVecEnv) and self.wrappers else None
        self._n_envs = envs.num_envs
        self.wrappers = (*map(type, wrappers), *self.wrappers)
        self.has_blank_statistics |= any(_is_blank(each) for each in wrappers)
        self.observation_space, self.action_space = envs.observation_space, envs.action_space

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_workers": None, "_vec_wrappers": self._wrapper_states()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _vec_wrappers=[_rebuilt(*each) for each in state["_vec_wrappers"]])

    def check_copying(self) -> None:
        super().check_copying()
        self._wrapper_states()

    def _original(self) -> Env | None:
        if self._workers is not None and not self._workers.closed:
            self._env = _first_env(self._workers)
        return self._env

    def _wrapper_states(self) -> list[tuple[type, dict[str, Any]]]:
        """Return copies of the wrappers' attributes, without the envs beneath the wrappers."""
        left_out = {"venv": None, "class_attributes": None}
        states = [(type(wrapper), vars(wrapper) | left_out) for wrapper in self._vec_wrappers]
        return list(copier_of(states).make())

    def _copies(self, dealer: Dealer) -> Copies:
        if not self._vec_wrappers:
            return super()._copies(dealer)
        # A wrapper's buffers have a row for each env, so there are as many as in training.
        referees = [Referee(env, dealer) for env in self._envs(self._n_envs, self._n_envs)]
        envs: VecEnv = DummyVecEnv([lambda env=env: env for env in referees])  # type: ignore[misc]
        for kind, state in reversed(self._wrapper_states()):
            envs = _rebuilt(kind, state | {"venv": envs})
            if isinstance(envs, VecNormalize):
                envs.training = False
        return _VecCopies(referees, envs)


def _is_blank(wrapper: VecEnvWrapper) -> bool:
    if not isinstance(wrapper, VecNormalize) or not wrapper.norm_obs:
        return False
    moments = wrapper.obs_rms
    some = next(iter(moments.values())) if isinstance(moments, dict) else moments
    return bool(some.count < wrapper.num_envs + 1)


def _rebuilt(kind: type, state: dict[str, Any]) -> Any:
    wrapper: Any = object.__new__(kind)
    vars(wrapper).update(state, class_attributes=dict(inspect.getmembers(kind)))
    return wrapper


class _VecCopies(Copies):
    def __init__(self, referees: list[Referee], envs: VecEnv) -> None:
        super().__init__(referees)
        self._envs = envs
        self._batch_space = batch_space(envs.observation_space, 1)

    def reset(self) -> None:
        self._observations = self._envs.reset()

    def observe(self, playing: list[int]) -> tuple[Sequence[Any], Array]:
        observations = list(iterate(self._batch_space, self._observations))
        masks = np.array(self._envs.env_method("action_masks", indices=playing), np.bool_)
        return [observations[index] for index in playing], masks

    def step(self, playing: list[int], actions: Sequence[Any]) -> None:
        everyones = np.array([actions[0]] * len(self.referees))  # the idle ones ignore theirs
        everyones[playing] = actions
        self._observations, *_ = self._envs.step(everyones)


def _first_env(envs: Any) -> Env:
    if _steps_as(envs, FreeCellVecEnv):
        return env_with_options_of(envs)
    if _steps_as(envs, DummyVecEnv):
        return envs.envs[0]  # type: ignore[no-any-return]
    if _steps_as(envs, SubprocVecEnv):
        return _fetched(envs)
    raise cannot_be_copied(f"it is a {type(envs).__name__}")


def _steps_as(envs: VecEnv, kind: type) -> bool:
    """Whether a VecEnv is of this class, or of a subclass that overrides no stepping method."""
    methods = ((getattr(type(envs), name, None), getattr(kind, name, None)) for name in _STEPPING)
    return isinstance(envs, kind) and all(own is usual for own, usual in methods)


def _fetched(envs: SubprocVecEnv) -> Env:
    """A copy of the first worker's env."""
    if envs.closed or envs.waiting:
        raise cannot_be_copied("its processes are closed" if envs.closed else "it is in mid-step")
    if not envs.env_is_wrapped(_Packer(), indices=0)[0]:  # type: ignore[arg-type]
        raise cannot_be_copied("it runs in another process, and is no Gymnasium wrapper")
    (parcel,) = envs.get_attr(_PARCEL, indices=0)
    envs.env_method("__delattr__", _PARCEL, indices=0)
    if isinstance(parcel, str):
        raise cannot_be_copied(parcel)
    return pickle.loads(parcel)  # type: ignore[no-any-return]


class _Packer:
    """Pickles a worker's env in that worker, and leaves the bytes on the env as an attribute.

    A worker replies with plain pickle, and crashes on a lambda. The only way to run our code on its
    outermost wrapper is the `isinstance` check of `env_is_wrapped`.
    """

    def __instancecheck__(self, env: gym.Wrapper[Any, Any, Any, Any]) -> bool:
        file = io.BytesIO()
        try:
            _WorkersPickler(file).dump(env)
            setattr(env, _PARCEL, file.getvalue())
        except Exception as error:
            setattr(env, _PARCEL, f"{type(error).__name__}: {error}")
        return True


class _WorkersPickler(EnvPickler):
    """Pickles the main script's classes by name. By value, they would overwrite the caller's."""

    def reducer_override(self, value: Any) -> Any:
        is_scripts = isinstance(value, type) and value.__module__ in ("__main__", "__mp_main__")
        if is_scripts and "<locals>" not in value.__qualname__:
            return _class_of_the_script, (value.__qualname__,)
        return super().reducer_override(value)


def _class_of_the_script(name: str) -> Any:
    return operator.attrgetter(name)(sys.modules["__main__"])
