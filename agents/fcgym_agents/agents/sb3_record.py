"""What a Stable-Baselines3 model's attributes prove about its training."""

from collections.abc import Mapping
from typing import Any

from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy

from fcgym.env import TASKS
from fcgym.evaluation import AgentRecord, Training
from fcgym.usage import OWN_REWARD

Facts = Mapping[str, Any]
"""A model's attributes, which its zip keeps."""


def record_of(algorithm: str | None, facts: Facts, options: Mapping[str, Any]) -> AgentRecord:
    """Return a model's record. `options` are those of its training env, as far as known."""
    steps = facts["num_timesteps"] if _counts_all_its_steps(facts) else None
    training = _training(algorithm, facts, options)
    return AgentRecord(seed=facts["seed"], training=training, training_steps=steps)


def algorithm_in(facts: Facts) -> str | None:
    """Infer the algorithm, which a zip does not name, from its distinctive settings."""
    if "clip_range" in facts:
        return (
            "MaskablePPO" if issubclass(facts["policy_class"], MaskableActorCriticPolicy) else "PPO"
        )
    if "target_update_interval" in facts:
        return "DQN"
    return None if "cg_max_steps" in facts else "A2C"  # only TRPO has cg_max_steps


def _extra_updates(facts: Facts) -> int:
    """Count the updates that the steps do not explain: `learn` resets only the step count."""
    if "_n_calls" in facts:  # DQN's count of its env's steps
        return int(facts["_n_calls"] - facts["num_timesteps"] // facts["n_envs"])
    n_iterations = facts["num_timesteps"] // (facts["n_steps"] * facts["n_envs"])
    return int(facts["_n_updates"] - n_iterations * facts.get("n_epochs", 1))


def _counts_all_its_steps(facts: Facts) -> bool:
    """Whether `num_timesteps` covers all training. With `target_kl`, the updates cannot show it."""
    return _extra_updates(facts) <= 0 and not (facts.get("target_kl") and facts["num_timesteps"])


def learned_in_several_calls(facts: Facts) -> bool:
    """Whether `learn` was called more than once, and so perhaps with several envs."""
    return _extra_updates(facts) > 0 or facts["_num_timesteps_at_start"] > 0


def _training(algorithm: str | None, facts: Facts, options: Mapping[str, Any]) -> Training:
    """Describe the training. A model saved mid-run does not know how long its run went on."""
    steps = facts["num_timesteps"]
    is_at_end, is_counted = steps >= facts["_total_timesteps"], _counts_all_its_steps(facts)
    known: dict[str, Any] = {
        "steps": steps if is_at_end and is_counted else None,
        "finished": (is_at_end or None) if steps else False,
    }
    if options and is_counted and not learned_in_several_calls(facts):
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
