"""Stable-Baselines3's models as agents: MaskablePPO, PPO, A2C and DQN."""

import pickle
import re
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy

from fcgym import GameBatch
from fcgym.env import N_ACTIONS, OBSERVATIONS
from fcgym.jobs import StorageError
from fcgym_agents import checkpoints
from fcgym_agents.agents.policy import PolicyAgent
from fcgym_agents.layout import Array
from fcgym_agents.networks.protocol import MASKED, NotFiniteError, Output, for_playing

_ALGORITHMS = {MaskableActorCriticPolicy: MaskablePPO, ActorCriticPolicy: PPO, DQNPolicy: DQN}


class SB3Agent(PolicyAgent):
    """Plays the best of the legal moves, even for a model that was trained without masks."""

    def __init__(
        self, policy: Any, observation: Any, normalise: Callable[[Array], Any] | None = None
    ) -> None:
        super().__init__(policy, observation)
        self.policy = policy
        self._normalise = normalise

    def outputs(self, observations: Array, masks: Array) -> Output:
        policy = self.policy
        shaped = observations.reshape(len(masks), *policy.observation_space.shape)
        tensor, _ = policy.obs_to_tensor(self._normalise(shaped) if self._normalise else shaped)
        illegal = torch.as_tensor(~masks, device=policy.device)
        policy.set_training_mode(False)
        with torch.no_grad(), for_playing(policy):
            if isinstance(policy, DQNPolicy):
                values, best = policy.q_net(tensor).masked_fill(illegal, MASKED).max(dim=1)
                logits = torch.full(masks.shape, MASKED, device=policy.device)
                logits.scatter_(1, best[:, None], 0.0)
            else:
                given = (masks,) if isinstance(policy, MaskableActorCriticPolicy) else ()
                logits = policy.get_distribution(tensor, *given).distribution.logits
                values = policy.predict_values(tensor)[:, 0]
        if not values.isfinite().all():
            raise NotFiniteError("the model's outputs are not finite")
        return Output(logits.masked_fill(illegal, MASKED).log_softmax(dim=1), values, values)


def zipped_policy(path: Path, samples: bool = False) -> SB3Agent:
    """Load an SB3 file. That runs any code that is pickled in it, or in its statistics."""
    if not zipfile.is_zipfile(path):
        raise StorageError(f"{path} is damaged: it is not a zip file")
    try:
        stored = load_from_zip_file(path, device="cpu")[0] or {}
        kind = stored["policy_class"]
        algorithm: Any = next((a for p, a in _ALGORITHMS.items() if issubclass(kind, p)), None)
        if algorithm is None or "Recurrent" in kind.__name__:
            raise ValueError(f"its policy is a {kind.__name__}")
        model = algorithm.load(path, buffer_size=1, n_envs=1)
        if model.action_space != gym.spaces.Discrete(N_ACTIONS):
            raise ValueError(f"its actions are {model.action_space}")
        observation = _observation_of(model.observation_space)
    except Exception as error:
        raise StorageError(
            f"{path} is not a MaskablePPO, PPO, A2C or DQN model for FreeCell-v0: {error}"
        ) from error
    tensors = model.policy.state_dict()
    if not checkpoints.are_numbers(tensors):
        raise StorageError(f"the weights in {path} are NaN: their training diverged")
    source, statistics = _statistics(path, stored, observation)
    agent = SB3Agent(model.policy, observation, statistics.normalize_obs if statistics else None)
    agent.mask_repeats = getattr(model, "mask_repeats", False)
    if statistics:
        moments: Any = statistics.obs_rms
        tensors |= {"mean": torch.tensor(moments.mean), "var": torch.tensor(moments.var)}
    checksum = checkpoints.checksum(tensors)
    agent.samples = samples
    agent.version = f"{checksum[:12]} sampled" if samples else checksum[:12]
    agent.about = {
        "checksum": checksum,
        "training_steps": model.num_timesteps,
        "seed": model.seed,
        "plays_by": "sample" if samples else "policy",
        "statistics": source and source.name,
    }
    return agent


def _observation_of(space: gym.Space[Any]) -> str:
    for kind in OBSERVATIONS:
        shape = _space_of(kind).shape or ()
        if space.shape in (shape, (np.prod(shape),)):
            return kind
    raise ValueError(f"its observations, {space}, are not the env's")


def _space_of(observation: str) -> gym.Space[Any]:
    return GameBatch(0, observation=observation).observation_space


def _statistics(
    path: Path, stored: dict[str, Any], observation: str
) -> tuple[Path | None, VecNormalize | None]:
    """The VecNormalize that lies beside a zip, if it normalises observations, and its file.

    A zip does not say whether it needs one. It may hold the last observations that the model saw.
    """
    seen = stored.get("_last_obs")
    # The env's own numbers are multiples of 1/128, and never negative.
    saw_plain = seen is not None and ((seen >= 0) & (np.asarray(seen, float) * 128 % 1 == 0)).all()
    names = _statistics_names(path)
    for name in filter(Path.is_file, [] if saw_plain else names):
        try:
            statistics = pickle.loads(name.read_bytes())
        except Exception as error:
            raise StorageError(f"{name} is damaged: {type(error).__name__}: {error}") from None
        if not isinstance(statistics, VecNormalize):
            continue
        if not statistics.norm_obs:
            break
        if statistics.observation_space.shape != stored["observation_space"].shape:
            raise StorageError(f"{name} holds the statistics of other observations than {path}")
        warnings.warn(f"{path} plays with observations normalised by {name}", stacklevel=1)
        return name, statistics
    if seen is None or saw_plain:
        return None, None
    raise StorageError(
        f"{path} was trained on normalised {observation!r} observations, and needs their "
        f"statistics: save them with VecNormalize.save({str(path.with_suffix('.pkl'))!r})"
    )


def _statistics_names(path: Path) -> list[Path]:
    """Those that are named after the model first. CheckpointCallback's are the first of all."""
    by_callback = re.sub(r"_([0-9]+_steps)$", r"_vecnormalize_\1", path.stem)
    own = [by_callback, path.stem, f"{path.stem}_vecnormalize", f"{path.stem}/vecnormalize"]
    return [path.parent / f"{name}.pkl" for name in (*own, "vecnormalize", "vec_normalize")]
