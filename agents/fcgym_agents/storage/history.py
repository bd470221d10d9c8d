"""How an agent was trained, as the description of its weights tells it."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from fcgym.evaluation import AgentRecord, Training
from fcgym.evaluation.curves import CurvePoint, Validation
from fcgym_agents.storage.description import Curve, Description, EarlierRuns, Spent


class History(NamedTuple):
    """The training settings and validation curve of a learned agent.

    An agent that `load_agent` reads from a run folder or a weights file has one as `history`.
    """

    config: dict[str, Any]
    """The settings of the agent's last training run, as a nested dict."""
    curve: Curve
    """The validation curve across all the runs that led to the weights, one dict per validation.

    The keys are `steps` and `seconds` (both cumulative over the runs), `win_rate` (0 to 1),
    `mean_length` (decisions per win), and the labels `validation` and `task`, which say what was
    played.
    """
    is_whole: bool = True
    """Whether the curve is complete. False if the curve of an earlier run was not kept."""


def history_of(description: Description) -> History:
    earlier = description.earlier
    curve = list(earlier.curve) if earlier else []
    start = curve[-1] if curve else {"steps": 0, "seconds": 0}
    labels = validation_of(description.config).labels()
    for point in description.curve:
        totals = {key: point[key] + start[key] for key in ("steps", "seconds")}
        curve.append(point | totals | labels)
    return History(description.config, curve, earlier.is_whole if earlier else True)


def validation_of(config: Mapping[str, Any]) -> Validation:
    env, validation = config["env"], config["validation"]
    return Validation(
        env_id=env["id"],
        deals=validation["deals"],
        free_cells=env["free_cells"],
        ranks=validation["ranks"],
        supermoves=env["supermoves"],
        max_nodes=validation["max_nodes"] if validation["agent"] == "search" else None,
    )


def best_point(description: Description) -> dict[str, Any] | None:
    """The point of a run's own curve that a file's weights are from."""
    curve = [point for point in description.curve if description.steps in (None, point["steps"])]
    return max(reversed(curve), key=lambda point: point["win_rate"], default=None)


def as_earlier(description: Description) -> EarlierRuns:
    """What a run that starts from these weights keeps of their history."""
    _, curve, is_whole = history_of(description)
    best = best_point(description)
    n_after_best = len(description.curve) - 1 - description.curve.index(best) if best else 0
    up_to_best = curve[: len(curve) - n_after_best]
    return EarlierRuns(up_to_best, is_whole, _total_spent(description), _all_deals(description))


def _total_spent(description: Description) -> Spent:
    """Add up what a run and its earlier runs spent. A total is None if a run did not record it."""
    runs: list[Spent] = [description.spent]
    if description.earlier:
        runs.append(description.earlier.spent)
    moves = [run.moves for run in runs if run.moves is not None]
    solver = [run.solver for run in runs]
    return Spent(
        steps=sum(run.steps for run in runs),
        moves=sum(moves) if len(moves) == len(runs) else None,
        solver=any(solver) or (None if None in solver else False),
        teacher=",".join(run.teacher for run in runs if run.teacher) or None,
    )


def training_deals(config: Mapping[str, Any]) -> str:
    """The deals that a config may train on. A sampler or boards may use any training deal."""
    has_others = config["curriculum"]["sampler"] or config["curriculum"]["boards"]
    return f"{config['env']['deals']},train" if has_others else str(config["env"]["deals"])


def _all_deals(description: Description) -> str:
    earlier = [description.earlier.deals] if description.earlier else []
    return ",".join(dict.fromkeys([training_deals(description.config), *earlier]))


def _recipe(description: Description, plays_by: str) -> str | None:
    """A digest that the seeds of one method share, or None if a part of the run is unknown."""
    if None in description.parts.values():
        return None
    # `threads` and `device` change how fast a run is, and not what it learns.
    method = description.config | {"seed": None, "threads": None, "device": None}
    recipe = [plays_by, method, description.sources, description.spent.teacher]
    recipe += [f"{name} {value:.6g}" for name, value in description.parts.items()]
    return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:12]


def record_of(description: Description, plays_by: str) -> AgentRecord:
    config, curve, spent = description.config, description.curve, description.spent
    env = config["env"]
    all_runs = as_earlier(description)
    training = Training(
        algorithm=config["algorithm"],
        env_id=env["id"],
        free_cells=env["free_cells"],
        ranks=env["ranks"],
        observation=env["observation"],
        deals=all_runs.deals,
        finished=bool(curve) and curve[-1]["steps"] >= config["steps"],
        from_weights=bool(config["start_from"]),
        reward=env["reward"],
        seconds=None if description.earlier else spent.seconds,
        cpu_seconds=None if description.earlier else spent.cpu_seconds,
        validation_deals=config["validation"]["deals"],
        **msgspec.structs.asdict(all_runs.spent),
    )
    return AgentRecord(
        checksum=description.sha256,
        recipe=_recipe(description, plays_by),
        seed=config["seed"],
        training=training,
        training_steps=all_runs.curve[-1]["steps"] if all_runs.curve else 0,
        curve=msgspec.convert(history_of(description).curve, tuple[CurvePoint, ...]),
        curve_is_whole=all_runs.is_whole,
    )
