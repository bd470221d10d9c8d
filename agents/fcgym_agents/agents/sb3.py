"""Stable-Baselines3's models as agents: MaskablePPO, PPO, A2C and DQN."""

import dataclasses
import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy

from fcgym import GameBatch
from fcgym.env import N_ACTIONS, OBSERVATIONS, TASKS
from fcgym.evaluation import AgentRecord, Training
from fcgym.jobs import StorageError
from fcgym.usage import OWN_REWARD
from fcgym_agents import checkpoints, migrations
from fcgym_agents.agents.learned import Learned
from fcgym_agents.agents.sb3_model import SB3Model
from fcgym_agents.networks.protocol import device_named
from fcgym_agents.stored import learned_agent
from fcgym_agents.streams import Turns

_Facts = Mapping[str, Any]
"""A model's attributes, which its zip keeps."""
_RULES_IF_UNKNOWN = {"mask_repeats": True, "take_back": True, "supermoves": True, "autoplay": True}
"""Masking repeats cannot cost a greedy policy a win: after one, it would circle for ever."""


def live_agent(model: Any, plays_by: str = "policy", **changes: Any) -> Learned:
    if unknown := changes.keys() - {"observation", "mask_repeats", "take_back"}:
        raise TypeError(f"a Stable-Baselines3 model takes no option {min(unknown)!r}")
    _check_policy(type(model.policy))
    facts, statistics = dict(vars(model)), model.get_vec_normalize_env()
    if model.get_env() is not None and facts["_last_obs"] is not None:
        facts["action_space"] = model.get_env().action_space  # it keeps that of its first env
    can_tell = model.get_env() is not None and facts["_last_obs"] is None
    if not (statistics or can_tell or "observation" in changes) and _may_need_statistics(facts):
        raise ValueError(
            "this model was trained on changed observations: give it its VecNormalize env again, "
            "or pass your own as observation="
        )
    origin = AgentRecord(training=_training(type(model).__name__, facts))
    return _agent(SB3Model(model.policy, statistics), facts, origin, plays_by, changes)


def zipped_agent(
    path: Path, statistics_file: str | None, plays_by: str, source: str, device: str
) -> Learned:
    """Load an SB3 file. That runs any code that is pickled in it, or in its statistics."""
    if not zipfile.is_zipfile(path):
        raise StorageError(f"{path} is damaged: it is not a zip file")
    place = device_named(device)
    try:
        with Turns():  # its first weights are random
            facts, policy = _read_zip(path)
        _observation_of(facts)
    except Exception as error:
        raise StorageError(
            f"{path} is not a MaskablePPO, PPO, A2C or DQN model for FreeCell-v0: {error}"
        ) from error
    if not checkpoints.are_numbers(policy.state_dict()):
        raise StorageError(f"the weights in {path} are NaN: their training diverged")
    if statistics_file is None and _may_need_statistics(facts):
        raise StorageError(
            f"{path} may have been trained on normalised observations. Name the statistics that "
            f"VecNormalize.save wrote, as in {path}+statistics.pkl. If it needs none, load the "
            "model with its env, and give that to load_agent"
        )
    statistics = _read_statistics(Path(statistics_file), facts) if statistics_file else None
    model = SB3Model(policy.to(place), statistics)
    origin = AgentRecord(source=source, training=_training(_algorithm_in(facts), facts))
    return _agent(model, facts, origin, plays_by, migrations.rules_in_zip(facts))


def _read_zip(path: Path) -> tuple[_Facts, Any]:
    """Only its policy is made. The algorithm's own `load` would reseed the process."""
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


def _algorithm_in(facts: _Facts) -> str | None:
    """A zip does not name it, but has settings that only it takes."""
    if "clip_range" in facts:
        return (
            "MaskablePPO" if issubclass(facts["policy_class"], MaskableActorCriticPolicy) else "PPO"
        )
    if "target_update_interval" in facts:
        return "DQN"
    return None if "cg_max_steps" in facts else "A2C"  # that one is TRPO's


def _options_in(facts: _Facts) -> Mapping[str, Any]:
    """Those of a model's first env, which its action space carries."""
    if (space := facts["action_space"]) != gym.spaces.Discrete(N_ACTIONS):
        raise ValueError(f"its actions are {space}")
    return getattr(space, "fcgym_options", {})


def _agent(
    model: SB3Model, facts: _Facts, origin: AgentRecord, plays_by: str, changes: Mapping[str, Any]
) -> Learned:
    options = {} if _learned_in_several_calls(facts) else _options_in(facts)
    rules = {name: options[name] for name in _RULES_IF_UNKNOWN if name in options} | dict(changes)
    observation = rules.pop("observation", None) or _observation_of(facts)
    agent = learned_agent(model, observation, plays_by=plays_by)
    vars(agent).update(_RULES_IF_UNKNOWN | rules)
    steps = facts["num_timesteps"] if _counts_all_its_steps(facts) else None
    own = {
        "seed": facts["seed"],
        "training_steps": steps,
        "knows_its_rules": "mask_repeats" in rules,
    }
    agent.describe(dataclasses.replace(origin, **own))
    return agent


def _extra_updates(facts: _Facts) -> int:
    """Beyond those that its steps account for. `learn` resets the steps, but not the updates."""
    if "_n_calls" in facts:  # DQN's count of its env's steps
        return int(facts["_n_calls"] - facts["num_timesteps"] // facts["n_envs"])
    n_rounds = facts["num_timesteps"] // (facts["n_steps"] * facts["n_envs"])
    return int(facts["_n_updates"] - n_rounds * facts.get("n_epochs", 1))


def _counts_all_its_steps(facts: _Facts) -> bool:
    """With `target_kl` a round has any number of updates, so they prove nothing."""
    return _extra_updates(facts) <= 0 and not (facts.get("target_kl") and facts["num_timesteps"])


def _learned_in_several_calls(facts: _Facts) -> bool:
    """Then it may have learned in several envs."""
    return _extra_updates(facts) > 0 or facts["_num_timesteps_at_start"] > 0


def _training(algorithm: str | None, facts: _Facts) -> Training:
    """A model that was saved along the way, as the best so far is, does not know its run's end."""
    steps, options = facts["num_timesteps"], _options_in(facts)
    is_at_end, is_counted = steps >= facts["_total_timesteps"], _counts_all_its_steps(facts)
    known: dict[str, Any] = {
        "steps": steps if is_at_end and is_counted else None,
        "finished": (is_at_end or None) if steps else False,
    }
    if options and is_counted and not _learned_in_several_calls(facts):
        known |= {name: options[name] for name in ("free_cells", "ranks", "observation")}
        known["reward"] = options["reward"] or OWN_REWARD
        known |= {
            "env_id": _most_specific_task(options),
            "solver": options["solvable_only"] or None,
        }
        if options["deals"] not in ("random", "daily"):
            known["deals"] = options["deals"]
    return Training(algorithm, **known)


def _most_specific_task(options: Mapping[str, Any]) -> str:
    fitting = (task for task in TASKS.values() if task.options.items() <= options.items())
    return max(fitting, key=lambda task: len(task.options)).id


def _observation_of(facts: _Facts) -> str:
    space, options = facts["observation_space"], _options_in(facts)
    if options and options["observation"] is None:
        raise ValueError("it reads an observation of your own: load_agent(model, observation=...)")
    for kind in OBSERVATIONS:
        shape = GameBatch(0, observation=kind).observation_space.shape or ()
        if space.shape in (shape, (np.prod(shape),)) and options.get("observation", kind) == kind:
            return kind
    raise ValueError(f"its observations, {space}, are not the env's")


def _may_need_statistics(facts: _Facts) -> bool:
    """The env's own numbers are multiples of 1/128, and never negative.

    A model that was loaded and saved again has lost its last observations, but not the sign that
    it had a VecNormalize.
    """
    if (seen := facts["_last_obs"]) is None:
        return facts["_last_original_obs"] is not None
    return not ((seen >= 0) & (np.asarray(seen, float) * 128 % 1 == 0)).all()


def _read_statistics(path: Path, facts: _Facts) -> VecNormalize:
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
