"""A config as a function of a `Run`, around our trainer."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fcgym.evaluation import Run
from fcgym.evaluation.benchmark import tasks as benchmark_tasks
from fcgym.evaluation.benchmark.job import MAY_CHANGE
from fcgym.evaluation.benchmark.run import Order, Program
from fcgym.evaluation.benchmark.tasks import ENV_IDS
from fcgym.evaluation.benchmark.tracks import Track, check_fit
from fcgym.jobs.storage import without
from fcgym_agents import plugins
from fcgym_agents.benchmarking.programs import Entered, as_agent
from fcgym_agents.benchmarking.trial import try_out
from fcgym_agents.loading import load_agent
from fcgym_agents.training import Config, train
from fcgym_agents.training import config_files as files
from fcgym_agents.training.recipes import merged

_Settings = dict[str, Any]


class Configs(Entered):
    """A stopped benchmark goes on from its `stored` configs, as the recipes may have changed."""

    def __init__(
        self,
        given: Any,
        overrides: Mapping[str, Any],
        track: Track,
        tasks: Sequence[str],
        stored: Mapping[str, _Settings],
    ) -> None:
        is_file = isinstance(given, str | Path)
        source = given if is_file else "config"
        written = files.read_config(Path(given)) if is_file else files.nested(given or {})
        layers = _less_its_task(written, track), files.nested(overrides)
        own = {task: _own_settings(*layers, task) for task in tasks}
        self._configs = {
            task: files.checked(
                files.with_changes(stored.get(task) or _protocol(track, task), own[task]), source
            )
            for task in tasks
        }
        first = self._configs[tasks[0]]
        trains = functools.partial(_train, self._configs, bool(track.max_nodes))
        self.program = Program("this config", "config", trains, as_agent)
        self.device = first.device
        self.terms = {"configs": {task: c.model_dump() for task, c in self._configs.items()}}
        parts = [part for config in self._configs.values() for part in config.own_parts()]
        modules = plugins.source_checksums(parts)
        self.code = {f"the module {name}": checksum for name, checksum in modules.items()}
        # The stored configs still have a key that has since been taken out.
        keys = {task: sorted(files.leaves(without(own[task], MAY_CHANGE))) for task in own}
        self.code["the config"] = str(sorted(keys.items()))

    def try_out(self, orders: Sequence[Order]) -> float:
        trials = {}
        for order in orders:
            if order.task not in trials:
                trial = trials[order.task] = try_out(self._configs[order.task])
                check_fit(order.track, order.task, "this config", trial.record, trial.looked_ahead)
        return sum(trials[order.task].seconds for order in orders)


def _own_settings(written: _Settings, overrides: _Settings, task: str) -> _Settings:
    """What the user sets for a task, less what is the benchmark's to set."""
    own = merged(files.for_task(written, ENV_IDS[task]), files.for_task(overrides, ENV_IDS[task]))
    if taken := {"seed", "env.id"}.intersection(files.leaves(own)):
        raise ValueError(f"the benchmark sets {min(taken)} itself: leave it out, or use --tasks")
    if isinstance(own.get("validation"), dict):
        own["validation"] = without(own["validation"], ["deals", "ranks"])
    return own


def _protocol(track: Track, task: str) -> _Settings:
    """What the benchmark lays over a task's recipe."""
    protocol: _Settings = {
        "env": {
            "id": ENV_IDS[task],
            "deals": benchmark_tasks.env_options(task, track.n_deals)["deals"],
        },
        "validation": {"deals": benchmark_tasks.validation_deals(task)},
    }
    return protocol | ({"steps": track.steps} if track.steps else {})


def _less_its_task(settings: _Settings, track: Track) -> _Settings:
    """A config that names its task, as a run's does, stands for what it changed in that recipe."""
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


def _train(configs: Mapping[str, Config], searches: bool, run: Run) -> Any:
    train(configs[run.task].model_copy(update={"seed": run.seed}), run.folder, resume=True)
    return load_agent(f"search:{run.folder}" if searches else run.folder)
