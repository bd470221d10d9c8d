"""Stable-Baselines3's models as agents: MaskablePPO, PPO, A2C and DQN."""

import contextlib
import dataclasses
import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space, iterate
from gymnasium.wrappers import FlattenObservation
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import (
    VecEnv,
    VecNormalize,
    VecTransposeImage,
    unwrap_vec_normalize,
)
from stable_baselines3.dqn.policies import DQNPolicy

from fcgym import GameBatch
from fcgym.arrays import Array
from fcgym.env import N_ACTIONS, OBSERVATIONS, decode, observe
from fcgym.evaluation import AgentRecord
from fcgym.evaluation.own_env.env import OwnEnv
from fcgym.jobs import StorageError
from fcgym_agents.agents.from_weights import learned_agent
from fcgym_agents.agents.in_env import (
    first_observations,
    in_env,
    masks_fit_actions,
    refuse_blank_statistics,
)
from fcgym_agents.agents.learned import Learned
from fcgym_agents.agents.sb3_envs import OwnVecEnv, outer_statistics
from fcgym_agents.agents.sb3_model import OwnActionsAgent, SB3Model
from fcgym_agents.agents.sb3_record import Facts, algorithm_in, learned_in_several_calls, record_of
from fcgym_agents.networks.protocol import device_named
from fcgym_agents.networks.rng import IsolatedRngs
from fcgym_agents.storage import checkpoints, migrations

_RULES_IF_UNKNOWN = {"mask_repeats": True, "take_back": True, "supermoves": True, "autoplay": True}
"""Masking repeats cannot cost a greedy policy a win: after one, it would circle for ever."""
_NEEDS_ENV = (
    "Give it its env, as in load_agent(model, env=make_env), or --agent model.zip+module:make_env"
)


def live_agent(
    model: Any, env: OwnEnv | VecEnv | None, plays_by: str = "policy", **changes: Any
) -> Learned:
    """Make an agent of a model or a policy. With no `env`, a model plays in its training env."""
    if unknown := changes.keys() - {"observation", "mask_repeats", "take_back"}:
        raise TypeError(f"a Stable-Baselines3 model takes no option {min(unknown)!r}")
    if isinstance(model, BasePolicy):
        _check_policy(type(model))
        return _agent(model, {}, AgentRecord(), env, None, plays_by, changes)
    _check_policy(type(model.policy))
    facts, training_env = vars(model), model.get_env()
    options = _options_in(model.action_space)
    if training_env is not None and facts["_last_obs"] is not None:
        options = _options_in(training_env.action_space)  # the model keeps its first env's space
    origin = record_of(type(model).__name__, facts, options)
    if env is not None or training_env is None:
        statistics = outer_statistics(training_env)[0] if training_env else None
        return _agent(model.policy, facts, origin, env, statistics, plays_by, changes)
    if "observation" in changes:
        sb3_model = SB3Model(model.policy, model.get_vec_normalize_env())
        return _in_bare_env(
            sb3_model, origin, _options_in(training_env.action_space), plays_by, changes
        )
    return _in_training_env(model.policy, origin, training_env, plays_by, changes)


def zipped_agent(
    path: Path, statistics_file: str | None, env: OwnEnv | VecEnv | None, plays_by: str, device: str
) -> Learned:
    """Load an SB3 file. That runs any code that is pickled in it, or in its statistics."""
    checkpoints.refuse_torch_save(path)
    if not zipfile.is_zipfile(path):
        raise StorageError(f"{path} is damaged: it is not a zip file")
    place = device_named(device)
    try:
        with IsolatedRngs():  # initialising the weights draws random numbers
            facts, policy = _read_zip(path)
    except Exception as error:
        raise StorageError(
            f"{path} is not a MaskablePPO, PPO, A2C or DQN model for FreeCell-v0: {error}"
        ) from error
    if not checkpoints.have_no_nan(policy.state_dict()):
        raise StorageError(f"the weights in {path} are NaN: their training diverged")
    statistics = _read_statistics(Path(statistics_file), facts) if statistics_file else None
    origin = record_of(algorithm_in(facts), facts, _options_in(policy.action_space))
    changes = {} if env else migrations.rules_in_zip(facts)
    return _agent(policy.to(place), facts, origin, env, statistics, plays_by, changes, str(path))


def _read_zip(path: Path) -> tuple[Facts, Any]:
    """Build only the zip's policy, since the algorithm's own `load` would reseed the process."""
    facts, weights, _ = load_from_zip_file(path, device="cpu")
    assert facts
    _check_policy(facts["policy_class"])
    spaces = facts["observation_space"], facts["action_space"]
    policy = facts["policy_class"](*spaces, lambda _: 0.0, **facts["policy_kwargs"])
    policy.load_state_dict(weights["policy"])
    return facts, policy


def _check_policy(policy: type) -> None:
    kinds = MaskableActorCriticPolicy, ActorCriticPolicy, DQNPolicy
    if not issubclass(policy, kinds) or "Recurrent" in policy.__name__:
        raise ValueError(f"its policy is a {policy.__name__}, which fcgym cannot play")


def _options_in(action_space: gym.Space[Any]) -> Mapping[str, Any]:
    """Return the options of the env that made this space. A wrapper's own space has none."""
    return getattr(action_space, "fcgym_options", {})


def _in_training_env(
    policy: Any, origin: AgentRecord, envs: VecEnv, plays_by: str, changes: Mapping[str, Any]
) -> Learned:
    statistics, envs = outer_statistics(envs)
    model, own_env = SB3Model(policy, statistics), OwnVecEnv(envs)
    if _is_bare(own_env):  # then a task may overrule its rules, as it does any agent's
        return _in_bare_env(model, origin, own_env.options, plays_by, changes)
    return _behind_wrappers(model, origin, own_env.with_rules(**changes), plays_by)


def _agent(
    policy: Any,
    facts: Facts,
    origin: AgentRecord,
    env: OwnEnv | VecEnv | None,
    statistics: VecNormalize | None,
    plays_by: str,
    changes: Mapping[str, Any],
    name: str = "this model",
) -> Learned:
    """Make an agent for the given env, or else the bare env. Either must fit the model."""
    is_told = "observation" in changes or statistics is not None
    if isinstance(env, VecEnv):
        is_told |= unwrap_vec_normalize(env) is not None
        outer, beneath = outer_statistics(env)
        refuse_blank_statistics(OwnVecEnv(beneath if statistics else env))
        statistics, env = statistics or outer, OwnVecEnv(beneath)
    if not is_told and _needs_statistics(facts, env):
        raise StorageError(
            f"{name} may have been trained on normalised observations. Name the statistics that "
            "VecNormalize.save wrote, as in model.zip+statistics.pkl, or pass the VecNormalize to "
            "load_agent as env=, even if it normalised only rewards"
        )
    model = SB3Model(policy, statistics)
    if env is not None and not _is_bare(env):
        _check_spaces(policy, env, name)
        return _behind_wrappers(model, origin, env, plays_by)

    options = dict(env.options if env else _options_in(policy.action_space))
    if policy.action_space != gym.spaces.Discrete(N_ACTIONS):
        raise StorageError(f"the actions of {name} are {policy.action_space}. {_NEEDS_ENV}")
    if "observation" not in changes:
        seen = facts.get("_last_original_obs" if statistics else "_last_obs")
        options["observation"] = _bare_observation(policy.observation_space, options, seen, name)
    if env is not None:
        env.wrappers = ()  # the model flattens its own observations
        return in_env(_in_bare_env(model, origin, options, plays_by, {}), env)  # type: ignore[no-any-return]
    if facts and learned_in_several_calls(facts):  # perhaps in several envs
        options.pop("mask_repeats", None)
    return _in_bare_env(
        model, dataclasses.replace(origin, wrappers=None), options, plays_by, changes
    )


def _is_bare(env: OwnEnv) -> bool:
    """Whether an env has no wrappers, or only flattens an array, which SB3Model does by itself."""
    is_array = GameBatch(0, observation=env.options["observation"]).observation_space.shape
    return not env.wrappers or (bool(is_array) and env.wrappers == (FlattenObservation,))


def _in_bare_env(
    model: SB3Model,
    origin: AgentRecord,
    options: Mapping[str, Any],
    plays_by: str,
    changes: Mapping[str, Any],
) -> Learned:
    known = {**options, **changes}
    agent = learned_agent(model, known["observation"], plays_by=plays_by)
    vars(agent).update({rule: known.get(rule, usual) for rule, usual in _RULES_IF_UNKNOWN.items()})
    agent.describe(dataclasses.replace(origin, knows_its_rules="mask_repeats" in known))
    return agent


def _behind_wrappers(model: SB3Model, origin: AgentRecord, env: OwnEnv, plays_by: str) -> Learned:
    agent = learned_agent(model, take_back=True, plays_by=plays_by)  # its env's masks decide
    with IsolatedRngs():  # a wrapper may draw random numbers
        if isinstance(model.module(), MaskableActorCriticPolicy):
            n_actions = first_observations(env)[1].shape[1]
            has_masks = env.action_space == gym.spaces.Discrete(n_actions)
        else:
            has_masks = masks_fit_actions(env)
    if not has_masks and plays_by != "search":
        agent = OwnActionsAgent(model)
        agent.plays_by = plays_by
    agent.describe(origin)
    return in_env(agent, env)  # type: ignore[no-any-return]


def _check_spaces(policy: Any, env: OwnEnv, name: str) -> None:
    given = [env.observation_space]
    if isinstance(given[0], gym.spaces.Box) and is_image_space(given[0]):
        given.append(VecTransposeImage.transpose_space(given[0]))  # which the policy does itself
    if policy.observation_space not in given or policy.action_space != env.action_space:
        raise ValueError(
            f"{name} was trained on {policy.observation_space} and {policy.action_space}, "
            f"but the env has {env.observation_space} and {env.action_space}"
        )


def _needs_statistics(facts: Facts, env: OwnEnv | None) -> bool:
    """Whether the model trained under a VecNormalize that may have changed its observations."""
    if facts.get("_last_original_obs") is None:
        return False
    if facts["_last_obs"] is None:  # it was loaded and saved again, so only its owner can tell
        return env is None
    space = facts["observation_space"]
    flat = gym.spaces.flatten_space(space)
    if isinstance(flat, gym.spaces.Box) and not flat.is_bounded():  # then any numbers would fit
        return True
    return not all(seen in space for seen in iterate(batch_space(space, 1), facts["_last_obs"]))


def _bare_observation(
    space: gym.Space[Any], options: Mapping[str, Any], seen: Array | None, name: str
) -> Any:
    """Return which of our observations a model was trained on. Refuse one that was transformed."""
    kinds = [options["observation"]] if options else OBSERVATIONS
    for kind in filter(None, kinds):
        ours = GameBatch(0, observation=kind).observation_space
        if space not in (ours, gym.spaces.flatten_space(ours)):
            continue
        stored = () if seen is None or callable(kind) else seen.reshape(-1, *ours.shape or ())
        if all(_is_a_position(observation, kind) for observation in stored):
            return kind
    raise StorageError(f"{name} was not trained on the bare env's observations. {_NEEDS_ENV}")


def _is_a_position(observation: Array, kind: str) -> bool:
    for free_cells in range(4, -1, -1):
        with contextlib.suppress(ValueError, IndexError):
            if np.array_equal(observe(decode(observation, free_cells), kind), observation):
                return True
    return False


def _read_statistics(path: Path, facts: Facts) -> VecNormalize:
    data = path.read_bytes()
    try:
        statistics = pickle.loads(data)
    except Exception as error:
        raise StorageError(f"{path} is damaged: {type(error).__name__}: {error}") from None
    if not isinstance(statistics, VecNormalize):
        raise StorageError(f"{path} is not what VecNormalize.save writes")
    if statistics.observation_space.shape != facts["observation_space"].shape:
        raise StorageError(f"{path} holds the statistics of other observations than the model's")
    return statistics
