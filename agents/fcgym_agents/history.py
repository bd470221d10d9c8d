"""How an agent was trained, as its weights file tells it."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from fcgym import GameBatch
from fcgym.env import TASKS
from fcgym_agents.layout import Array

Curve: TypeAlias = list[dict[str, Any]]
"""A point for each validation: steps, seconds, win_rate, mean_length, and `validation`, which says
on what it was taken."""


class History(NamedTuple):
    """A learned agent's `history`."""

    config: dict[str, Any]
    """Of its last run."""
    curve: Curve
    """From the first of the runs that led to these weights, with their steps added up."""
    is_whole: bool = True
    """False if the weights began as another run's, whose curve was not kept."""


def history_of(about: dict[str, Any]) -> History:
    earlier = about["earlier"] or {"curve": [], "is_whole": not about["config"]["start_from"]}
    last = earlier["curve"][-1] if earlier["curve"] else {"steps": 0, "seconds": 0}
    validation = describe_validation(about["config"])
    curve = list(earlier["curve"])
    for point in about["curve"]:
        totals = {key: point[key] + last[key] for key in ("steps", "seconds")}
        curve.append(point | totals | {"validation": validation})
    return History(about["config"], curve, earlier["is_whole"])


def describe_validation(config: Mapping[str, Any]) -> str:
    """All that must be the same for two curves to share an axis."""
    env, validation = config["env"], config["validation"]
    task = TASKS[env.get("id", "FreeCell-v0")]
    parts = [task.name, f"deals {validation['deals']}"]
    if env["free_cells"] != task.rules.free_cells:
        parts.append(f"{env['free_cells']} cells")
    if validation.get("ranks") not in (None, task.rules.ranks):
        parts.append(f"{validation['ranks']} ranks")
    if not env.get("supermoves", True):
        parts.append("no supermoves")
    if validation["agent"] == "search":
        parts.append(f"search within {validation['max_nodes']} expansions")
    return ", ".join(parts)


def best_point(about: dict[str, Any]) -> dict[str, Any] | None:
    """The point of a run's own curve that a file's weights are from."""
    curve = [point for point in about["curve"] if about["steps"] in (None, point["steps"])]
    return max(reversed(curve), key=lambda point: point["win_rate"], default=None)


def as_earlier(about: dict[str, Any]) -> dict[str, Any]:
    """What a run that starts from these weights keeps of their history."""
    _, curve, is_whole = history_of(about)
    point = best_point(about)
    unused = len(about["curve"]) - 1 - about["curve"].index(point) if point else 0
    return {"curve": curve[: len(curve) - unused], "is_whole": is_whole}


def for_results(about: dict[str, Any], plays_by: str) -> dict[str, Any]:
    """A stored agent's `about`. Runs of one `recipe` are the seeds of a method."""
    config, curve, is_whole = history_of(about)
    used = as_earlier(about)["curve"]
    recipe = json.dumps([plays_by, config | {"seed": None}], sort_keys=True)
    return {
        "checksum": about["sha256"],
        "algorithm": config["algorithm"],
        "training_steps": used[-1]["steps"] if used else 0,
        "seed": config["seed"],
        "plays_by": plays_by,
        "recipe": hashlib.sha256(recipe.encode()).hexdigest()[:12],
        "curve": curve,
        "curve_is_whole": is_whole,
    }


class Trained:
    """An agent with a network. One that was loaded from our weights knows where they came from."""

    history: History | None = None
    about: Mapping[str, Any] = {}
    version = ""
    take_back = True

    def opinion(self, game: GameBatch) -> tuple[Array, str]:
        """For a batch of one: each action's probability (260,), and its estimate in words."""
        raise NotImplementedError
