"""Configs as YAML, and the overrides that go on top of them."""

import difflib
import io
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pydantic
from bs4 import UnicodeDammit
from ruamel.yaml import YAML

from fcgym.env import TASKS, Task
from fcgym.jobs import parse_stamped
from fcgym.jobs.migrations import present_algorithm
from fcgym_agents.loading import as_name, weights_at
from fcgym_agents.storage import checkpoints
from fcgym_agents.storage.yaml_text import MAX_DEPTH, parse_yaml
from fcgym_agents.training.algorithms import our_trainer
from fcgym_agents.training.config import ALGORITHMS, Config, Env, plain
from fcgym_agents.training.recipes import fine_tuning_rate, merged

CONFIG = "config.yaml"
MAX_CONFIG_KIB = 256


def load_config(path: Path | str | None = None, **overrides: Any) -> Config:
    """Return a `Config` made of the task's tuned defaults, then a YAML file, then the overrides.

    With `start_from`, the network defaults to that of the stored weights, and the learning rate to
    a lower one that suits fine-tuning.

    Args:
        path: a YAML file with the keys that differ from the defaults, or None for no file.
        **overrides: keys that take precedence over the file. `ppo={"epochs": 2}` and
            `**{"ppo.epochs": 2}` both replace one key, and leave the rest of its section.

    Raises:
        ValueError: if a key is unknown or its value is wrong. The message names the key.
    """
    settings = {} if path is None else read_config(Path(path))
    return checked(with_changes(settings, overrides), path or "config")


def read_config(path: Path) -> dict[str, Any]:
    """Read a config file. A run's config.yaml gives the stored config, plus the file's edits."""
    settings = _read_yaml(path)
    if isinstance(settings.get("algorithm"), str):
        settings["algorithm"] = present_algorithm(settings["algorithm"])
    run = path.with_name(checkpoints.RUN)
    if path.name != CONFIG or not run.is_file():
        return settings
    stored = read_run(path.parent)["config"]
    return merged(stored, edits(nested(json.loads(run.read_bytes())["config"]), settings))


def read_run(folder: Path) -> dict[str, Any]:
    path = folder / checkpoints.RUN
    return parse_stamped(path.read_bytes(), "run", path, "config")


def edits(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    changed = {}
    for key, value in after.items():
        if isinstance(value, dict) and isinstance(before.get(key), dict):
            changed[key] = edits(before[key], value)
        elif key not in before or value != before[key]:
            changed[key] = value
    return changed


def with_changes(settings: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    changes = nested(overrides)
    task, old_task = _task_in(changes), _task_in(settings)
    if task and task is not old_task:
        # How the old task draws its deals does not carry over to the new one.
        drawing = set(old_task.options if old_task else ()) & {"deals", "solvable_only"}
        kept = {k: v for k, v in _section(settings, "env").items() if k not in drawing}
        settings = settings | {"env": kept | dict(task.options)}
    env_id = (task or old_task or TASKS[Env().id]).id
    settings = merged(for_task(settings, env_id), for_task(changes, env_id))
    return merged(_inherited(settings), settings)


def for_task(settings: dict[str, Any], env_id: str) -> dict[str, Any]:
    """Return the settings with their `tasks` entry for this task applied."""
    by_task = settings.get("tasks") or {}
    if not isinstance(by_task, dict) or not all(
        isinstance(s, dict | None) for s in by_task.values()
    ):
        raise ValueError("tasks must map ids to keys, as in {FreeCell-v0: {steps: 1000}}")
    for name, own in by_task.items():
        if name not in TASKS:
            raise ValueError(f"tasks: an id must be one of {', '.join(TASKS)}, not {name!r:.80}")
        _check_keys(nested(own or {}, f"tasks: {name}"), f"tasks: {name}")
    shared = {key: value for key, value in settings.items() if key != "tasks"}
    return merged(shared, nested(by_task.get(env_id) or {}))


def _check_keys(own: dict[str, Any], source: str) -> None:
    """Check the keys of a `tasks` entry. Its values may be valid only with the shared settings."""
    if {"tasks", "env.id"}.intersection([*own, *leaves(own)]):
        raise ValueError(f"{source} may not name another task")
    try:
        Config.model_validate(own)
    except pydantic.ValidationError as error:
        if unknown := [fault for fault in error.errors() if fault["type"] == "extra_forbidden"]:
            raise ValueError(f"{source}: {_describe(unknown[0])}") from None


def _task_in(settings: dict[str, Any]) -> Task | None:
    return TASKS.get(str(_section(settings, "env").get("id")).removeprefix("fcgym:"))


def _inherited(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the defaults that `start_from` implies. The run reports missing weights."""
    start = settings.get("start_from")
    if not start or not isinstance(start, str | Path) or not weights_at(as_name(start)).exists():
        return {}
    stored = checkpoints.describe(weights_at(as_name(start))).config
    inherited = {"optimiser": {"learning_rate": fine_tuning_rate(stored["optimiser"])}}
    kind = stored["network"]["kind"]
    has_same_kind = _section(settings, "network").get("kind", kind) == kind
    return inherited | {"network": stored["network"]} if has_same_kind else inherited


def as_it_began(config: Config, stored: dict[str, Any]) -> Config:
    """Restore the defaults that a resumed run first took from `start_from`, if they differ now."""
    settings = config.model_dump()
    if stored["start_from"] != config.start_from:
        return config
    changes = {}
    for section, defaults in _inherited(settings).items():
        if defaults.items() <= settings[section].items():
            own = {
                key: stored[section][key]
                for key in defaults
                if stored[section][key] != defaults[key]
            }
            changes[section] = getattr(config, section).model_copy(update=own)
    return config.model_copy(update=changes)


def _section(settings: dict[str, Any], name: str) -> dict[str, Any]:
    section = settings.get(name)
    return section if isinstance(section, dict) else {}


def _read_yaml(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_CONFIG_KIB * 1024 + 1)
    if len(data) > MAX_CONFIG_KIB * 1024:
        raise ValueError(f"{path} is over {MAX_CONFIG_KIB} KiB, which is too long for a config")
    text = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "windows-1252"])
    settings = parse_yaml(text.unicode_markup or "", path)
    if not isinstance(settings, dict | None):
        raise ValueError(f"{path} must hold keys and values, such as 'steps: 1000000'")
    return nested(settings or {}, path)


def as_yaml(config: Config) -> bytes:
    yaml, file = YAML(typ="safe", pure=True), io.BytesIO()
    yaml.default_flow_style = yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(config.model_dump(), file)
    return file.getvalue()


def nested(settings: Mapping[Any, Any], source: object = None) -> dict[str, Any]:
    """Expand dotted keys into nested dicts. With a `source` file, a repeated key is an error."""
    whole: dict[str, Any] = {}
    seen = set()
    for key, value in plain(settings).items():
        *sections, last = str(key).split(".", MAX_DEPTH)
        change = {last: value.model_dump() if isinstance(value, pydantic.BaseModel) else value}
        for section in reversed(sections):
            change = {section: change}
        for name in leaves(change) if source else ():
            if name in seen:
                raise ValueError(f"{source}: {name} is given twice")
            seen.add(name)
        whole = merged(whole, change)
    return whole


def leaves(settings: dict[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, dict) and value:
            yield from (f"{name}.{inner}" for inner in value)
        else:
            yield name


def config_keys() -> list[str]:
    return list(leaves(Config().model_dump()))


def checked(settings: dict[str, Any], source: object) -> Config:
    try:
        config = Config.model_validate(settings)
    except pydantic.ValidationError as error:
        raise ValueError(f"{source}: {'; '.join(map(_describe, error.errors()[:5]))}") from None
    if config.algorithm in ALGORITHMS:
        our_trainer(config.algorithm).check(config)
    return config


def _describe(fault: Any) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        close = difflib.get_close_matches(key, config_keys(), 1)
        return f"unknown key {key!r}" + (f" (did you mean {close[0]!r}?)" if close else "")
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}".removeprefix(": ")
    return f"{key}: {fault['msg'].replace('Input should', 'must')}, not {fault['input']!r:.80}"
