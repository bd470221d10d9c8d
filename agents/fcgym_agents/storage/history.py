"""How an agent was trained, as its weights file tells it."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import msgspec

from fcgym.evaluation import AgentRecord, Training
from fcgym.evaluation.agent import CurvePoint, describe_validation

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
    earlier = about["earlier"] or {"curve": [], "is_whole": True}
    last = earlier["curve"][-1] if earlier["curve"] else {"steps": 0, "seconds": 0}
    validation = validation_of(about["config"])
    curve = list(earlier["curve"])
    for point in about["curve"]:
        totals = {key: point[key] + last[key] for key in ("steps", "seconds")}
        curve.append(point | totals | {"validation": validation})
    return History(about["config"], curve, earlier["is_whole"])


def validation_of(config: Mapping[str, Any]) -> str:
    env, validation = config["env"], config["validation"]
    max_nodes = validation["max_nodes"] if validation["agent"] == "search" else None
    rules = env["free_cells"], validation["ranks"], env["supermoves"]
    return describe_validation(env["id"], validation["deals"], *rules, max_nodes)


def best_point(about: dict[str, Any]) -> dict[str, Any] | None:
    """The point of a run's own curve that a file's weights are from."""
    curve = [point for point in about["curve"] if about["steps"] in (None, point["steps"])]
    return max(reversed(curve), key=lambda point: point["win_rate"], default=None)


def as_earlier(about: dict[str, Any]) -> dict[str, Any]:
    """What a run that starts from these weights keeps of their history."""
    _, curve, is_whole = history_of(about)
    point = best_point(about)
    unused = len(about["curve"]) - 1 - about["curve"].index(point) if point else 0
    used = curve[: len(curve) - unused]
    return {"curve": used, "is_whole": is_whole, "spent": _spent(about), "deals": _deals(about)}


def _spent(about: dict[str, Any]) -> dict[str, Any]:
    """By a run and by all that led to it. What any of them did not record is None."""
    stages = [about["spent"], *([about["earlier"]["spent"]] if about["earlier"] else [])]
    moves, solver = ([stage[key] for stage in stages] for key in ("moves", "solver"))
    return {
        "steps": sum(stage["steps"] for stage in stages),
        "moves": None if None in moves else sum(moves),
        "solver": any(solver) or (None if None in solver else False),
        "teacher": ",".join(stage["teacher"] for stage in stages if stage["teacher"]) or None,
    }


def training_deals(config: Mapping[str, Any]) -> str:
    """A sampler and boards may come from any deal that is not held out."""
    has_others = config["curriculum"]["sampler"] or config["curriculum"]["boards"]
    return f"{config['env']['deals']},train" if has_others else str(config["env"]["deals"])


def _deals(about: dict[str, Any]) -> str:
    earlier = [about["earlier"]["deals"]] if about["earlier"] else []
    return ",".join(dict.fromkeys([training_deals(about["config"]), *earlier]))


def record_of(about: dict[str, Any], plays_by: str) -> AgentRecord:
    config, curve = about["config"], about["curve"]
    env = config["env"]
    # Those keys change how fast a run is, and not what it learns.
    method = config | {"seed": None, "threads": None, "device": None}
    recipe = [plays_by, method, about["sources"], about["spent"]["teacher"]]
    recipe += [f"{name} {value:.6g}" for name, value in about["parts"].items() if value is not None]
    digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:12]
    training = Training(
        algorithm=config["algorithm"],
        env_id=env["id"],
        free_cells=env["free_cells"],
        ranks=env["ranks"],
        observation=env["observation"],
        deals=_deals(about),
        finished=bool(curve) and curve[-1]["steps"] >= config["steps"],
        from_weights=bool(config["start_from"]),
        reward=env["reward"],
        seconds=None if about["earlier"] else about["spent"]["seconds"],
        cpu_seconds=None if about["earlier"] else about["spent"].get("cpu_seconds"),
        validation_deals=config["validation"]["deals"],
        **_spent(about),
    )
    _, whole_curve, is_whole = history_of(about)
    used = as_earlier(about)["curve"]
    return AgentRecord(
        checksum=about["sha256"],
        recipe=None if None in about["parts"].values() else digest,
        seed=config["seed"],
        training=training,
        training_steps=used[-1]["steps"] if used else 0,
        curve=msgspec.convert(whole_curve, tuple[CurvePoint, ...]),
        curve_is_whole=is_whole,
    )
