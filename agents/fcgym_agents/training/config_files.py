"""Configs as YAML, and the overrides that go on top of them."""

import difflib
import io
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pydantic
from bs4 import UnicodeDammit
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from fcgym.env import TASKS, Task
from fcgym_agents import checkpoints
from fcgym_agents.loading import weights_at
from fcgym_agents.training.config import Config, renamed

DEFAULT_RECIPE = Path(__file__).with_name("default.yaml")
TASK_RECIPES = {"FreeCell-Raw-v0": Path(__file__).with_name("raw.yaml")}
MAX_CONFIG_KIB = 256
MAX_DEPTH = 20
_MOST_ALIASES = 10


def load_config(path: Path | str | None = None, **overrides: Any) -> Config:
    """Read a YAML file, or else the default recipe.

    An override replaces one key and leaves its neighbours, be it `ppo={"epochs": 2}` or
    `**{"ppo.epochs": 2}`. A run that starts from other weights takes their network by default.

    Raises:
        ValueError: which names a key that is unknown, or whose value is wrong.
    """
    changes = _nested(overrides)
    settings = read_settings(Path(path)) if path is not None else _default_recipe(changes)
    return checked(with_changes(settings, changes), path or "config")


def with_changes(settings: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    changes = _nested(overrides)
    task, old_task = _task_in(changes), _task_in(settings)
    if task and task is not old_task:
        # How the old task draws its deals does not carry over to the new one.
        drawing = set(old_task.options if old_task else ()) & {"deals", "solvable_only"}
        kept = {k: v for k, v in _section(settings, "env").items() if k not in drawing}
        settings = settings | {"env": kept}
        changes["env"] = dict(task.options) | changes["env"]
    settings = _merged(settings, changes)
    if "network" not in settings:
        settings["network"] = _network_of(settings.get("start_from"))
    return settings


def _task_in(settings: dict[str, Any]) -> Task | None:
    return TASKS.get(str(_section(settings, "env").get("id")).removeprefix("fcgym:"))


def _default_recipe(changes: dict[str, Any]) -> dict[str, Any]:
    """Without the parts that do not go with these changes."""
    task = _task_in(changes)
    recipe = read_settings(TASK_RECIPES.get(task.id if task else "", DEFAULT_RECIPE))
    kind = _section(changes, "network").get("kind")
    if kind == "mlp" or changes.get("algorithm") == "maskable_ppo":
        del recipe["ppo"], recipe["optimiser"]
    network = _network_of(changes.get("start_from")) or recipe["network"]
    return recipe | {"network": network if kind in (None, network["kind"]) else {}}


def _network_of(start: object) -> dict[str, Any]:
    """Of the weights that a run starts from. That they are missing is for the run to say."""
    if not start or not isinstance(start, str | Path) or not weights_at(str(start)).exists():
        return {}
    return dict(checkpoints.load(weights_at(str(start)))[1]["config"]["network"])


def _section(settings: dict[str, Any], name: str) -> dict[str, Any]:
    section = settings.get(name)
    return section if isinstance(section, dict) else {}


def read_settings(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_CONFIG_KIB * 1024 + 1)
    if len(data) > MAX_CONFIG_KIB * 1024:
        raise ValueError(f"{path} is over {MAX_CONFIG_KIB} KiB, which is too long for a config")
    text = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "windows-1252"])
    settings = parse_yaml(text.unicode_markup or "", path)
    if not isinstance(settings, dict | None):
        raise ValueError(f"{path} must hold keys and values, such as 'steps: 1000000'")
    return _nested(settings or {}, path)


def parse_yaml(text: str, source: object) -> Any:
    text = re.sub("(?m)^```", "#", text.replace("\xa0", " "))  # pasted from a page
    text = _indented_with_spaces(text)
    try:
        depth = aliases = 0
        for event in YAML(typ="safe", pure=True).parse(text):  # lazily, to stop in time
            depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
            aliases += isinstance(event, AliasEvent)
            if depth > MAX_DEPTH or aliases > _MOST_ALIASES:
                raise ValueError(f"it may nest {MAX_DEPTH} deep, and have {_MOST_ALIASES} aliases")
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError, TypeError) as error:
        cause = " ".join(str(error).split())
        if isinstance(error, MarkedYAMLError) and error.problem_mark:
            cause = f"line {error.problem_mark.line + 1}: {error.problem}"
        raise ValueError(f"{source} is not valid YAML: {cause}") from None


def _indented_with_spaces(text: str) -> str:
    """YAML refuses tabs. Among lines that begin with spaces their depth is in doubt: they stay."""
    if re.search(r"(?m)^ +[^\s#]", text):
        return text
    return re.sub(r"(?m)^\t+", lambda tabs: tabs[0].expandtabs(2), text)


def as_yaml(config: Config) -> bytes:
    yaml, file = YAML(typ="safe", pure=True), io.BytesIO()
    yaml.default_flow_style = yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(config.model_dump(), file)
    return file.getvalue()


def _nested(settings: Mapping[Any, Any], source: object = None) -> dict[str, Any]:
    """Spell dotted keys out. In a file, a key may stand only once."""
    whole: dict[str, Any] = {}
    seen = set()
    for key, value in settings.items():
        *sections, last = str(key).split(".", MAX_DEPTH)
        change = {last: value.model_dump() if isinstance(value, pydantic.BaseModel) else value}
        for section in reversed(sections):
            change = {section: change}
        change = renamed(change)
        network = _section(change, "network")
        if "hidden_features" in network and "masked_features" not in network:
            network = change["network"] = dict(network)
            network["masked_features"] = network.pop("hidden_features")
        for name in _leaves(change) if source else ():
            if name in seen:
                raise ValueError(f"{source}: {name} is given twice")
            seen.add(name)
        whole = _merged(whole, change)
    return whole


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both else value
    return merged


def _leaves(settings: dict[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, dict) and value:
            yield from (f"{name}.{inner}" for inner in value)
        else:
            yield name


def config_keys() -> list[str]:
    return list(_leaves(Config().model_dump()))


def checked(settings: dict[str, Any], source: object) -> Config:
    try:
        return Config.model_validate(settings)
    except pydantic.ValidationError as error:
        raise ValueError(f"{source}: {'; '.join(map(_describe, error.errors()[:5]))}") from None


def _describe(fault: Any) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        close = difflib.get_close_matches(key, config_keys(), 1)
        return f"unknown key {key!r}" + (f" (did you mean {close[0]!r}?)" if close else "")
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}".removeprefix(": ")
    return f"{key}: {fault['msg'].replace('Input should', 'must')}, not {fault['input']!r:.80}"
