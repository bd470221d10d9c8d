"""Inspects an env's wrappers, and copies an env without changing it."""

import io
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle
import gymnasium as gym
from gymnasium import wrappers

from fcgym.env.options import MAX_STEPS
from fcgym.env.single import FreeCellEnv

Env = gym.Env[Any, Any]

_MONITOR = "stable_baselines3.common.monitor.Monitor"
_FOR_SHOW = wrappers.RecordVideo, wrappers.HumanRendering, wrappers.RenderCollection
"""Wrappers that a copy leaves out, or it would overwrite the user's videos."""
_WITHOUT_EFFECT = (
    *_FOR_SHOW,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.NormalizeReward,
)
"""Wrappers that change nothing that an agent sees or does. Their subclasses might."""


def layers_of(env: Env) -> list[Any]:
    """The envs from the outermost wrapper to the FreeCellEnv. A user's env may hold the next."""
    layers: list[Any] = [env]
    while not isinstance(layer := layers[-1], FreeCellEnv):
        held = vars(layer).values()
        inner = [layer.env] if isinstance(layer, gym.Wrapper) else list(filter(_is_env, held))
        if len(inner) != 1 or any(inner[0] is outer for outer in layers):
            raise ValueError(f"env must be over one FreeCell env, and {env} is not")
        layers += inner
    return layers


def _is_env(value: object) -> bool:
    return isinstance(value, gym.Env)


def _is_monitor(value: object) -> bool:
    return f"{type(value).__module__}.{type(value).__name__}" == _MONITOR


def _own_time_limit(layers: list[Any]) -> Any:
    """The innermost TimeLimit, which `gym.make` adds. The task's time limit overrides it."""
    return next((each for each in reversed(layers) if type(each) is wrappers.TimeLimit), None)


def wrapper_classes(env: Env) -> tuple[type, ...]:
    """The classes of the layers that may change what an agent sees or does."""
    layers = layers_of(env)
    time_limit = _own_time_limit(layers)
    return tuple(
        type(layer)
        for layer in layers
        if "action_masks" in vars(layer) or not (layer is time_limit or _has_no_effect(layer))
    )


def _has_no_effect(layer: Any) -> bool:
    if not isinstance(layer, gym.RewardWrapper):
        return type(layer) in (FreeCellEnv, *_WITHOUT_EFFECT) or _is_monitor(layer)
    kind, usual = type(layer), gym.RewardWrapper
    steps_as_usual = kind.step is usual.step and kind.reset is usual.reset
    return steps_as_usual and not hasattr(layer, "action_masks")


def without_videos(env: Env) -> Env:
    """Remove the video and rendering wrappers from an env that was made for the harness."""
    outermost = layer = gym.Wrapper[Any, Any, Any, Any](env)
    while isinstance(layer, gym.Wrapper):
        inner: Any = layer.env
        if type(inner) in _FOR_SHOW:
            layer.env = inner.env
        else:
            layer = inner
    return outermost.env


def prepare_for_play(layers: list[Any]) -> None:
    """Freeze a copy's running statistics, and give it the task's time limit."""
    for layer in layers:
        if hasattr(layer, "update_running_mean"):
            layer.update_running_mean = False
    if time_limit := _own_time_limit(layers):
        time_limit._max_episode_steps = MAX_STEPS


def _itself(value: object) -> object:
    return value


class EnvPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Unlike `deepcopy`, it also copies a function that closes over the env beneath a wrapper."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) in _FOR_SHOW:
            return _itself, (value.env,)
        if _is_monitor(value):  # only the original writes to the log file
            return object.__new__, (type(value),), vars(value) | {"results_writer": None}
        return super().reducer_override(value)


class Copier(NamedTuple):
    make: Callable[[], Any]
    """Returns a new copy each time."""
    n_bytes: int


def copier_of(original: object) -> Copier:
    """Take a snapshot of an object, and return a `Copier` that makes copies of the snapshot.

    Copies share the original's classes, since cloudpickle would rewrite those of the main script.
    """
    classes: list[type] = []

    class Pickler(EnvPickler):
        def persistent_id(self, value: object) -> int | None:
            if not isinstance(value, type):
                return None
            classes.append(value)
            return len(classes) - 1

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> type:
            return classes[index]

    file = io.BytesIO()
    try:
        Pickler(file).dump(original)
    except Exception as error:
        raise cannot_be_copied(f"{type(error).__name__}: {error}") from error
    data = file.getvalue()
    return Copier(lambda: Unpickler(io.BytesIO(data)).load(), len(data))


def cannot_be_copied(cause: str) -> ValueError:
    return ValueError(
        f"the agent's env cannot be copied ({cause}). "
        "Pass a function that makes one, as in load_agent(model, env=make_env)"
    )
