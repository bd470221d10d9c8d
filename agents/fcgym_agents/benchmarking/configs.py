"""Enters a training config in the benchmark, as a function of a `Run` that calls our trainer."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic

from fcgym.evaluation import Run
from fcgym.evaluation.benchmark import tasks as benchmark_tasks
from fcgym.evaluation.benchmark.folder import Submission
from fcgym.evaluation.benchmark.resuming import MAY_CHANGE
from fcgym.evaluation.benchmark.tasks import ENV_IDS
from fcgym.evaluation.benchmark.tracks import TRACKS, Track
from fcgym.jobs.secrets import hide_secrets
from fcgym.jobs.storage import without
from fcgym_agents.loading import load_agent
from fcgym_agents.storage import user_code
from fcgym_agents.training import Config, train
from fcgym_agents.training import config_files as files
from fcgym_agents.training.recipes import merged

_Settings = dict[str, Any]


class _PublishedConfig(Config):
    """A config whose dumps hide secrets, because a benchmark's folder is meant to be published."""

    @pydantic.field_serializer("algorithm_args")
    def _without_secrets(self, arguments: _Settings) -> Any:
        return hide_secrets(arguments)


def enter_config(
    given: Any,
    overrides: Mapping[str, Any],
    submission: Submission,
    stored: Mapping[str, _Settings],
) -> dict[str, Config]:
    """Describe a config in the submission, and return it for each task.

    A stopped benchmark goes on from its `stored` configs, as the recipes may have changed.
    """
    track, is_file = TRACKS[submission.track], isinstance(given, str | Path)
    written = files.read_config(Path(given)) if is_file else files.nested(given or {})
    layers = _changes_from_its_task(written, track), files.nested(overrides)
    configs: dict[str, Config] = {}
    for task in submission.tasks:
        own = _own_settings(*layers, task)
        settings = files.with_changes(stored.get(task) or _protocol(track, task), own)
        config = files.checked(settings, given if is_file else "config")
        configs[task] = _PublishedConfig.model_construct(**dict(config))
        submission.configs[task] = configs[task].model_dump()
        submission.config_keys[task] = sorted(files.leaves(without(own, MAY_CHANGE)))
        user_code.source_checksums(config.own_parts())  # which imports them
    return configs


def _own_settings(written: _Settings, overrides: _Settings, task: str) -> _Settings:
    """Return the user's settings for a task, without the keys that the benchmark sets."""
    own = merged(files.for_task(written, ENV_IDS[task]), files.for_task(overrides, ENV_IDS[task]))
    if taken := {"seed", "env.id"}.intersection(files.leaves(own)):
        raise ValueError(f"the benchmark sets {min(taken)} itself: leave it out, or use --tasks")
    if isinstance(own.get("validation"), dict):
        own["validation"] = without(own["validation"], ["deals", "ranks"])
    return own


def _protocol(track: Track, task: str) -> _Settings:
    """Return the settings with which the benchmark overrides a task's defaults."""
    protocol: _Settings = {
        "env": {
            "id": ENV_IDS[task],
            "deals": benchmark_tasks.env_options(task, track.n_deals)["deals"],
        },
        "validation": {"deals": benchmark_tasks.validation_deals(task)},
    }
    return protocol | ({"steps": track.steps} if track.steps else {})


def _changes_from_its_task(settings: _Settings, track: Track) -> _Settings:
    """Reduce a config that names a task to the keys that differ from that task's defaults."""
    env, network = settings.get("env"), settings.get("network")
    if not isinstance(env, dict) or "id" not in env:
        return settings
    kept: _Settings = {"algorithm": settings.get("algorithm", "ppo")}
    if isinstance(network, dict) and "kind" in network:
        kept["network"] = {"kind": network["kind"]}
    protocols = [_protocol(track, task) for task in ENV_IDS if ENV_IDS[task] == env["id"]]
    for base in ({"env": {"id": env["id"]}}, *protocols):
        settings = files.edits(files.checked(merged(base, kept), "config").model_dump(), settings)
    settings.pop("seed", None)
    settings["env"].pop("id", None)
    return merged(settings, kept)


def train_config(configs: Mapping[str, Config], run: Run) -> Any:
    train(configs[run.task].model_copy(update={"seed": run.seed}), run.folder, resume=True)
    return load_agent(f"search:{run.folder}" if run._track.max_nodes else run.folder)
