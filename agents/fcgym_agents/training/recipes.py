"""The tuned recipes: how each task and algorithm differs from the defaults in config.py."""

from collections.abc import Mapping
from typing import Any

Settings = dict[str, Any]
_RAW = "FreeCell-Raw-v0"

_BY_ALGORITHM: dict[str, Settings] = {
    "pqn": {"steps": 1_000_000},
    "maskable_ppo": {"ppo": {"keep": 1.0}},
    "imitation": {"optimiser": {"batch_size": 512}},
    "dagger": {"optimiser": {"batch_size": 512}},
}
_MLP: Settings = {
    "optimiser": {"kind": "adam", "learning_rate": 1e-3, "weight_decay": 0.0, "batch_size": 512},
    "ppo": {"rollout_steps": 32, "epochs": 2, "gae_lambda": 0.9, "value_weight": 0.5}
    | {"entropy_weight": 0.01, "final_entropy_weight": 0.0, "rewind_lost": 0.0},
}
_BY_TASK: dict[str, Settings] = {
    # A win is the only reward, and random play almost never earns it in the whole game.
    _RAW: {
        "steps": 1_490_000,
        "env": {"max_episode_steps": 120},
        "network": {"mixing_layers": 3},
        "ppo": {"gamma": 0.97},
        # A Raw agent samples at the temperature `advantage_scale`, so training anneals to that.
        "pqn": {"gamma": 0.97, "advantage_scale": 0.005}
        | {"temperature": 0.01, "final_temperature": 0.005},
        "curriculum": {"ranks": list(range(4, 14)), "follow_win_rates": True},
        "validation": {"every": 250_000, "deals": "32001-32500", "agent": "sample"},
    },
}
_WITHOUT_REWARDS = ("imitation", "dagger", "tree_search")
_FINE_TUNING_SHARE, _LEAST_FINE_TUNING_RATE = 0.05, 1e-4


def over_recipe(given: Mapping[str, Any]) -> Settings:
    """Return the recipe of the task and algorithm that `given` names, overridden by `given`."""
    algorithm = str(given.get("algorithm", "ppo"))
    task = str(_setting(given, "env", "id")).removeprefix("fcgym:")
    settings = dict(given)
    is_mlp = _setting(given, "network", "kind") == "mlp"
    if is_mlp and algorithm == "ppo":  # SB3's own policy needs SB3's own PPO
        algorithm = settings["algorithm"] = "maskable_ppo"

    recipe = merged(_BY_ALGORITHM.get(algorithm, {}), _MLP if is_mlp else {})
    recipe = merged(recipe, _BY_TASK.get(task, {}))
    if algorithm in _WITHOUT_REWARDS:
        recipe.pop("curriculum", None)
    return merged(recipe, settings)


def fine_tuning_rate(optimiser: Mapping[str, Any]) -> float:
    """Return the learning rate for fine-tuning weights that were trained with this `optimiser`.

    The weights improved as their learning rate decayed, and the initial rate would undo that.
    """
    began_with = float(optimiser["learning_rate"])
    return min(max(_FINE_TUNING_SHARE * began_with, _LEAST_FINE_TUNING_RATE), began_with)


def _setting(given: Mapping[str, Any], section: str, key: str) -> Any:
    inner = given.get(section)
    return inner.get(key) if isinstance(inner, dict) else getattr(inner, key, None)


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Settings:
    whole = dict(base)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        whole[key] = merged(base[key], value) if both else value
    return whole
