"""Migrations from each older version of a stamped JSON file. Readers see only the latest version.

To change a kind, add a migration to the end of its chain. A migration gets the content in the
version before, and changes it in place. evaluation/games/migrations.py migrates stored games.
"""

import contextlib
import json
import re
from collections.abc import Callable, Iterable
from typing import Any, TypedDict

import msgspec

from fcgym.jobs.secrets import without_secrets

Content = dict[str, Any]

_SHIPPED_AGENTS = ("random", "heuristic", "solver", "policy", "search", "raw")
_WEIGHTS_SHIPPED_IN_0_4 = ("d860ee7c96e3", "a7678655d68d", "9ab26cd213ef")
"""How the checksums of `policy`, `search` and `raw` began, in releases 0.3 and 0.4."""
_CONFIG_DEFAULTS_OF_VERSION_2: Content = {
    "algorithm_args": {},
    "device": "auto",
    "precision": "float32",
    "env": {
        "id": "FreeCell-v0",
        "solvable_only": False,
        "supermoves": True,
        "max_episode_steps": 300,
    },
    "network": {"args": {}, "message_width": 8, "heads": {}},
    "ppo": {"keep": 1.0, "rewind_lost": 0.0, "rewind_steps": 12},
    "curriculum": {
        "free_cells": [],
        "ranks": [],
        "follow_win_rates": False,
        "stages": [],
        "sampler": None,
        "boards": [],
        "board_share": 1.0,
    },
    "validation": {"ranks": None},
}
"""The value that each key had when a stored config of version 2 left it out."""


def _add_missing(content: Content, **values: Any) -> None:
    for key, value in values.items():
        if isinstance(value, dict):
            _add_missing(content.setdefault(key, {}), **value)
        else:
            content.setdefault(key, value)


def _sweep_settings_1_to_2(settings: Content) -> None:
    _add_missing(settings, single_cards=False, optimal=False)


def _evaluation_settings_1_to_2(settings: Content) -> None:
    # Only the later of the two releases of version 1 stored `ranks`. It also searched deeper.
    explain_nodes = 8_000_000 if "ranks" in settings else 200_000
    _add_missing(settings, ranks=13, supermoves=True, retries=2, optimal=False)
    _add_missing(
        settings, explain_nodes=explain_nodes, prompt=None, legal_moves=True, history=False
    )


def _job_1_to_2(job: Content) -> None:
    settings = job["settings"]
    remarks = job["remarks"] = {}
    settings.setdefault("command", "benchmark")  # in 0.3, a benchmark's job had its own kind
    if solvers := job.pop("earlier_solvers", None):
        remarks["earlier_solvers"] = solvers
    if settings["command"] == "evaluate":
        _evaluation_settings_1_to_2(settings)
        agents = settings["agents"].values()
        if job["deals_done"]:
            remarks["deals_of_release_0_1"] = job["deals_done"]
        # A task's repeat mask now binds planners too.
        if settings["env_id"] not in ("FreeCell-v0", "FreeCell-Raw-v0"):
            for traits in agents:
                traits["mask_repeats"] = True
    elif "max_nodes" in settings and settings["command"] != "dataset":
        _sweep_settings_1_to_2(settings)


def _evaluation_1_to_2(summary: Content) -> None:
    _evaluation_settings_1_to_2(summary["settings"])
    summary["settings"]["deals_of_release_0_1"] = summary["solver"]["games"]
    _add_missing(summary, method_pairs=[], notes=[])
    for method in summary["methods"].values():
        _add_missing(method, interval_kind="bootstrap")
    for agent in summary["agents"].values():
        _add_missing(agent, about={"fcgym": summary["fcgym"]})


def _sweep_1_to_2(summary: Content) -> None:
    _sweep_settings_1_to_2(summary["settings"])


def _config_1_to_2(config: Content) -> None:
    """The earlier release showed a network `card_beneath`, even if the config hid that feature."""
    network = config["network"]
    if "hidden_features" in network:
        hidden = network.pop("hidden_features")
        _add_missing(network, masked_features=[name for name in hidden if name != "card_beneath"])


def _run_1_to_2(run: Content) -> None:
    _config_1_to_2(run["config"])
    _add_missing(run, sources={})


def _weights_1_to_2(about: Content) -> None:
    _config_1_to_2(about["config"])
    # With no `state`, a run goes on with new games, as it did after every checkpoint then.
    _add_missing(about, steps=None, earlier=None, stage=0, state=None)
    algorithm = about["config"]["algorithm"]
    about["learns_distances"] = algorithm in ("imitation", "dagger", "expert_iteration")
    about["value_reads_moves"] = algorithm != "maskable_ppo"


def _only_sealed(content: Content) -> None:
    """The content is the same, and now has a checksum."""


def _present_task(env_id: str) -> str:
    """The v0 cell tasks had v1's rules and test deals, and drew training games differently."""
    return re.sub(r"([123]Cells?)-v0$", r"\1-v1", env_id)


def _settings_2_to_3(settings: Content) -> None:
    if "env_id" in settings:
        settings["env_id"] = _present_task(settings["env_id"])
    if "order" not in settings:  # only an evaluation stores the order of its agents
        return
    prompting = {key: settings[key] for key in ("prompt", "legal_moves", "history", "retries")}
    for agent in settings["agents"].values():
        is_text = agent["observation"] == "text"
        agent["prompting"] = prompting | {"tools": False} if is_text else None
        _add_missing(agent, supermoves=True, autoplay=True)


def _job_2_to_3(job: Content) -> None:
    _settings_2_to_3(job["settings"])
    agents = job["settings"].get("agents", {}).values()
    if job.get("deals_done") and any(agent["prompting"] for agent in agents):
        job["remarks"]["deals_under_the_prompt_of_0_2"] = job["deals_done"]


def _arrays_2_to_3(summary: Content) -> None:
    _settings_2_to_3(summary["settings"])


def _evaluation_2_to_3(summary: Content) -> None:
    _settings_2_to_3(summary["settings"])
    for name, agent in summary["agents"].items():
        if not isinstance(agent["about"], dict):
            agent["about"] = {}
        agent["record"] = summary["settings"]["agents"][name] | _origin(name, agent["about"])
        agent.get("mistakes", {}).pop("built on the wrong host", None)  # it was always zero
        for kind in ("prompt_tokens", "completion_tokens"):
            if agent.get(kind) == 0:  # they were not counted
                agent[kind] = None
    for method in summary["methods"].values():
        if method.pop("interval_kind") == "bootstrap":  # it was too narrow to be called 95%
            method["bootstrap_interval"] = method.pop("interval")


def _origin(name: str, about: Content) -> Content:
    """The fields of a record that say how an agent was made, as far as its `about` had them."""
    source = about.get("source", name)
    origin: Content = {
        "is_shipped": source in _SHIPPED_AGENTS,
        "sees_the_board": source != "random",
    }
    if "checksum" in about and "training_steps" in about:
        origin |= {key: about.get(key) for key in ("checksum", "recipe", "seed", "source")}
        origin["plays_by"] = about.get("plays_by")
        steps = about["curve"][-1]["steps"] if about.get("curve") else about["training_steps"]
        origin["training"] = {"steps": steps, "finished": False if steps == 0 else None}
    elif "model" in about and "request" in about:
        origin["source"] = f"openai:{about['model']}"
    return origin


def _config_2_to_3(config: Content) -> None:
    """`deals` and `solvable_only` are kept, so a run on a v0 cell task draws the same games."""
    _add_missing(config, **_CONFIG_DEFAULTS_OF_VERSION_2)
    config["env"]["id"] = _present_task(config["env"]["id"])
    if "practice_cells" in config:
        config["curriculum"]["free_cells"] = config.pop("practice_cells")
    if config["algorithm"] == "expert_iteration":
        config["algorithm"] = "dagger"


def _run_2_to_3(run: Content) -> None:
    _config_2_to_3(run["config"])
    run["env_id"] = run["config"]["env"]["id"]


def _weights_2_to_3(about: Content) -> None:
    config, curve, earlier = about["config"], about["curve"], about["earlier"]
    _run_2_to_3(about)
    is_ours = ":" not in config["algorithm"] + config["env"]["reward"]
    is_taught = config["algorithm"] in ("imitation", "dagger")
    asked_solver = is_taught or bool(config["env"]["solvable_only"])
    about["spent"] = {
        "steps": curve[-1]["steps"] if curve else 0,
        "seconds": curve[-1]["seconds"] if curve else 0,
        "moves": None,
        "solver": asked_solver if is_ours or asked_solver else None,
        "teacher": "unrecorded" if config["algorithm"] == "distillation" else None,
    }
    about["sources"] = {}
    about["knows_teachers"] = False
    if earlier is None and config["start_from"]:
        earlier = about["earlier"] = {"curve": [], "is_whole": False}
    if earlier is not None:
        steps = earlier["curve"][-1]["steps"] if earlier["curve"] else 0
        earlier["spent"] = {"steps": steps, "moves": None, "solver": None, "teacher": None}
        earlier["deals"] = "train"


def _run_3_to_4(run: Content) -> None:
    run["parts"] = {}


def _weights_3_to_4(about: Content) -> None:
    about.update(parts={}, outputs=None)
    if about.pop("knows_teachers"):
        about["teachers"] = (about["spent"]["teacher"] or "").split(",")
    if about.get("layout") is None:
        about.pop("layout", None)


def _job_3_to_4(job: Content) -> None:
    settings, remarks = job["settings"], job.pop("remarks", {})
    job["n_done"] = job.pop("deals_done", 0)
    job["earlier_solvers"] = remarks.get("earlier_solvers", {})
    job["earlier_releases"] = {
        "0.1": remarks.get("deals_of_release_0_1", 0),
        "0.2": remarks.get("deals_under_the_prompt_of_0_2", 0),
        "0.3": job["n_done"],
    }
    if settings.get("deals") == "":
        del settings["deals"]
    if settings["command"] == "benchmark":
        settings.update(split="test", function=None, keywords={})
    if settings["command"] == "evaluate --puzzles":
        del settings["deals"], settings["solver_version"]
        settings["order"] = list(settings["agents"])


class _Point(TypedDict):
    steps: int
    win_rate: float


_FACTS_IN_ABOUT = {
    "training_steps": int,
    "adviser": str,
    "curve": list[_Point],
    "curve_is_whole": bool,
}


def _agents_to_records(summary: Content) -> None:
    """Move into each agent's record the facts that were stored beside it or in its `about`."""
    for agent in summary["agents"].values():
        record, about = agent["record"], without_secrets(agent["about"])
        record["release"] = about.pop("fcgym", summary["fcgym"])
        if record.get("checksum"):
            for key, kind in _FACTS_IN_ABOUT.items():
                with contextlib.suppress(KeyError, msgspec.ValidationError):  # a user's own value
                    msgspec.convert(about[key], kind)
                    record[key] = about.pop(key)
            for key in ("checksum", "plays_by", "seed", "recipe", "source", "steps_spent"):
                about.pop(key, None)
            if record.get("training") and "algorithm" in about:
                record["training"]["algorithm"] = about.pop("algorithm")
        record["about"] = about
        agent["about"] = without_secrets(agent["about"])
    # The advice on tokens was often wrong. Recounting the lines restores the notes that are right.
    summary["notes"] = [n for n in summary["notes"] if not re.search("--max-tok|--explain-n", n)]


def _evaluation_3_to_4(summary: Content) -> None:
    _agents_to_records(summary)
    for agent in summary["agents"].values():
        agent.setdefault("remarks", [])
        if agent.pop("wins_within_nodes", None):  # which only a planner had
            agent["record"]["max_nodes"] = summary["settings"]["max_nodes"]
        agent.pop("decisions_until_fatal", None)  # it included games with no fatal move
    for name, method in summary["methods"].items():
        method["is_declared"] = name != ", ".join(method["agents"])
    summary["lasting_notes"] = [note for note in summary["notes"] if " fcgym 0." in note]


def _puzzles_1_to_2(summary: Content) -> None:
    """Intervals are dropped here, and computed again in the same way as for games."""
    _agents_to_records(summary)
    summary.update(methods={}, pairs=[])
    for agent in summary["agents"].values():
        agent["record"]["recipe"] = None
        for statistics in (agent, *agent["groups"]):
            del statistics["interval"]


def _benchmark_1_to_2(summary: Content) -> None:
    """The score's interval is dropped here, and computed again in the same way as a task's."""
    del summary["interval"]
    summary.get("settings", {}).update(command="benchmark")
    for task in summary["tasks"].values():
        for seed in task["seeds"]:  # these two are now derived from the run's record
            del seed["steps"], seed["curve"]


def _job_4_to_5(job: Content) -> None:
    """Version 4 stored the rules that an agent asked for, and not the rules that it played by."""
    settings = job["settings"]
    for agent in settings["agents"].values() if settings["command"] == "evaluate" else ():
        for rule in ("take_back", "supermoves"):
            agent[rule] = agent[rule] and settings[rule]
        agent["wrappers"] = []
    for config in settings.get("configs", {}).values():
        _config_4_to_5(config)


def _evaluation_4_to_5(summary: Content) -> None:
    """The blunder rate is dropped, because an agent could lower it by stalling."""
    for agent in summary["agents"].values():
        for key in ("rate", "interval", "by_cards_left"):
            (agent.get("blunders") or {}).pop(key, None)
        _name_the_tasks(agent["record"].get("curve", ()))
    summary["notes"] = [note for note in summary["notes"] if "The blunders leave" not in note]


def _name_the_tasks(curve: Iterable[Content]) -> None:
    """Give each curve point its `task`, which was stored only as a part of its caption."""
    for point in curve:
        parts = point.get("validation", "").split(", ")
        task = [part for part in parts if not part.startswith(("deals ", "search "))]
        point["task"] = ", ".join(task) or None


def present_algorithm(name: str) -> str:
    """The name of a built-in trainer that was given as a class has its module, which has moved."""
    moved = r"^fcgym_agents\.training\.(?=\w+:)(?!trainer:|rollouts:)"
    return re.sub(moved, "fcgym_agents.training.algorithms.", name)


def _config_4_to_5(config: Content) -> None:
    config["algorithm"] = present_algorithm(config["algorithm"])


def _run_4_to_5(run: Content) -> None:
    _config_4_to_5(run["config"])


def _weights_4_to_5(about: Content) -> None:
    """Version 4 stored the outputs of the live network, not of one rebuilt from its weights."""
    _config_4_to_5(about["config"])
    if about["outputs"]:
        about["outputs"] = {"numbers": about["outputs"], "are_of_rebuilt_network": False}
    if about["earlier"]:
        _name_the_tasks(about["earlier"]["curve"])
    if _was_taught_by_a_shipped_agent(about):
        about["teachers"] = None  # those weights no longer ship, so the run resumes on any teacher


def _was_taught_by_a_shipped_agent(about: Content) -> bool:
    """False if the config names a copy of the weights, since that copy is still there."""
    if not any(each.startswith(_WEIGHTS_SHIPPED_IN_0_4) for each in about.get("teachers", ())):
        return False
    name = str(about["config"]["algorithm_args"].get("teacher", "policy"))
    is_in_the_package = "fcgym_agents/weights/" in name.replace("\\", "/")
    return is_in_the_package or name.rpartition(":")[2] in _SHIPPED_AGENTS  # as in sample:policy


def curve_points(stored: bytes) -> list[list[Any]]:
    """The points of a benchmark's curve.json, without the fourth number that release 0.4 kept."""
    return [point[:3] for point in json.loads(stored)]


FIRST_SEALED_VERSION = 2
"""Files of version 1 have no checksum."""
FORMER_NAMES = {"fcgym-benchmark-job": "fcgym-job"}
MIGRATIONS: dict[str, tuple[Callable[[Content], None], ...]] = {
    "job": (_job_1_to_2, _job_2_to_3, _job_3_to_4, _job_4_to_5),
    "evaluation": (_evaluation_1_to_2, _evaluation_2_to_3, _evaluation_3_to_4, _evaluation_4_to_5),
    "puzzles": (_puzzles_1_to_2,),
    "benchmark": (_benchmark_1_to_2,),
    "sweep": (_sweep_1_to_2,),
    "arrays": (_only_sealed, _arrays_2_to_3),
    "dataset": (),
    "run": (_run_1_to_2, _run_2_to_3, _run_3_to_4, _run_4_to_5),
    "weights": (_weights_1_to_2, _weights_2_to_3, _weights_3_to_4, _weights_4_to_5),
}
