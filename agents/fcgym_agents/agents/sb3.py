"""Stable-Baselines3's models as agents: MaskablePPO, PPO, A2C and DQN."""

import pickle
import re
import warnings
import zipfile
from collections.abc import Mapping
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
from fcgym.env import N_ACTIONS, OBSERVATIONS, TASKS
from fcgym.evaluation import AgentRecord, Training
from fcgym.jobs import StorageError
from fcgym_agents import checkpoints, migrations
from fcgym_agents.agents.learned import Learned, Model
from fcgym_agents.agents.policy import PolicyAgent
from fcgym_agents.agents.search import SearchAgent
from fcgym_agents.layout import Array
from fcgym_agents.networks.compiled import NotFiniteError, Prediction
from fcgym_agents.networks.protocol import MASKED, for_playing

_ALGORITHMS = {MaskableActorCriticPolicy: MaskablePPO, ActorCriticPolicy: PPO, DQNPolicy: DQN}
_RULES_IF_UNKNOWN = {"mask_repeats": True, "take_back": True, "supermoves": True, "autoplay": True}
"""Masking repeats cannot cost a greedy policy a win: after one, it would circle for ever."""


class SB3Model(Model):
    """Scores only the legal moves, even for a policy that was trained without masks."""

    def __init__(self, policy: Any, statistics: VecNormalize | None = None) -> None:
        super().__init__(policy)
        self._statistics = statistics

    def checksum(self) -> str:
        tensors = self.module().state_dict()
        if self._statistics:
            moments: Any = self._statistics.obs_rms
            tensors |= {"mean": torch.tensor(moments.mean), "var": torch.tensor(moments.var)}
        return checkpoints.checksum(tensors)

    def __call__(self, observations: Array, masks: Array) -> Prediction:
        policy: Any = self.module()
        shaped: Any = observations.reshape(len(masks), *policy.observation_space.shape)
        if self._statistics:
            shaped = self._statistics.normalize_obs(shaped)
        illegal = torch.as_tensor(~masks, device=policy.device)
        with torch.no_grad(), for_playing(policy):
            tensor, _ = policy.obs_to_tensor(shaped)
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
        log_probs = logits.masked_fill(illegal, MASKED).log_softmax(dim=1)
        return Prediction(log_probs.cpu().numpy(), values.cpu().numpy(), values.cpu().numpy())


def live_agent(model: Any, plays_by: str = "policy", **changes: Any) -> Learned:
    if unknown := changes.keys() - {"observation", "mask_repeats", "take_back"}:
        raise TypeError(f"a Stable-Baselines3 model takes no option {min(unknown)!r}")
    _algorithm_of(type(model.policy))
    statistics = model.get_vec_normalize_env()
    if statistics and not statistics.norm_obs:
        statistics = None
    seen = vars(model).get("_last_obs")
    if not statistics and "observation" not in changes and seen is not None and not _is_plain(seen):
        raise ValueError(
            "this model was trained on changed observations: give it its VecNormalize env again, "
            "or pass your own as observation="
        )
    # A model that was loaded keeps its first env's space, though it may have learned in another.
    has_learned_here = model.get_env() is not None and seen is not None
    space = model.get_env().action_space if has_learned_here else model.action_space
    return _agent(model, _options_in(space), statistics, plays_by, None, changes)


def zipped_agent(path: Path, plays_by: str, source: str) -> Learned:
    """Load an SB3 file. That runs any code that is pickled in it, or in its statistics."""
    if not zipfile.is_zipfile(path):
        raise StorageError(f"{path} is damaged: it is not a zip file")
    try:
        stored = load_from_zip_file(path, device="cpu")[0] or {}
        model = _algorithm_of(stored["policy_class"]).load(path, buffer_size=1, n_envs=1)
        options = _options_in(model.action_space)
        observation = _observation_of(model.observation_space, options)
    except Exception as error:
        raise StorageError(
            f"{path} is not a MaskablePPO, PPO, A2C or DQN model for FreeCell-v0: {error}"
        ) from error
    if not checkpoints.are_numbers(model.policy.state_dict()):
        raise StorageError(f"the weights in {path} are NaN: their training diverged")
    _, statistics = _statistics(path, stored, observation)
    agent = _agent(model, options, statistics, plays_by, source, migrations.rules_in_zip(stored))
    checkpoints.note_teacher(agent.model.checksum())
    return agent


def _algorithm_of(policy: type) -> Any:
    algorithm = next((a for kind, a in _ALGORITHMS.items() if issubclass(policy, kind)), None)
    if algorithm is None or "Recurrent" in policy.__name__:
        raise ValueError(f"its policy is a {policy.__name__}, which fcgym cannot play")
    return algorithm


def _options_in(space: gym.Space[Any]) -> Mapping[str, Any]:
    """Those of the env that a model was trained in, which its action space carries."""
    if space != gym.spaces.Discrete(N_ACTIONS):
        raise ValueError(f"its actions are {space}")
    return getattr(space, "fcgym_options", {})


def _agent(
    model: Any,
    options: Mapping[str, Any],
    statistics: VecNormalize | None,
    plays_by: str,
    source: str | None,
    changes: Mapping[str, Any],
) -> Learned:
    if plays_by not in ("policy", "sample", "search"):
        raise ValueError(f"plays_by must be 'policy', 'sample' or 'search', not {plays_by!r}")
    rules = {name: options[name] for name in _RULES_IF_UNKNOWN if name in options}
    rules |= changes
    observation = rules.pop("observation", None) or _observation_of(
        model.observation_space, options
    )

    made_as = SearchAgent if plays_by == "search" else PolicyAgent
    agent = made_as(SB3Model(model.policy, statistics), observation)
    vars(agent).update(_RULES_IF_UNKNOWN | rules, plays_by=plays_by)
    origin = AgentRecord(
        seed=model.seed,
        source=source,
        training=_training(model, options),
        training_steps=model.num_timesteps,
        knows_its_rules="mask_repeats" in rules,
    )
    agent.describe(origin)
    return agent


def _training(model: Any, options: Mapping[str, Any]) -> Training:
    """A model that was saved along the way, as the best so far is, does not know its run's end."""
    steps = model.num_timesteps
    is_at_end = steps >= vars(model).get("_total_timesteps", 0)
    finished = (is_at_end or None) if steps else False
    known: dict[str, Any] = {}
    if options:
        tasks = [task.id for task in TASKS.values() if task.options.items() <= options.items()]
        known = {name: options[name] for name in ("free_cells", "ranks", "observation")}
        known |= {"env_id": tasks[-1], "solver": options["solvable_only"] or None}
        if options["deals"] not in ("random", "daily"):
            known["deals"] = options["deals"]
    return Training(
        type(model).__name__, steps=steps if is_at_end else None, finished=finished, **known
    )


def _is_plain(observations: Array) -> bool:
    """The env's own numbers are multiples of 1/128, and never negative."""
    return bool(((observations >= 0) & (np.asarray(observations, float) * 128 % 1 == 0)).all())


def _observation_of(space: gym.Space[Any], options: Mapping[str, Any]) -> str:
    if options and options["observation"] is None:
        raise ValueError("it reads an observation of your own: load_agent(model, observation=...)")
    for kind in OBSERVATIONS:
        shape = _space_of(kind).shape or ()
        if space.shape in (shape, (np.prod(shape),)) and options.get("observation", kind) == kind:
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
    saw_plain = seen is not None and _is_plain(seen)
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
