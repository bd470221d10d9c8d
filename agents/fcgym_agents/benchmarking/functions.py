"""A user's function as an entry, and what it returns as an agent."""

import argparse
import dataclasses
import functools
import hashlib
import inspect
import json
import re
import types
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fcgym.evaluation import Run
from fcgym.evaluation.agent import own_env_of
from fcgym.evaluation.benchmark.folder import Submission
from fcgym.evaluation.benchmark.resuming import HIDDEN_SETTINGS, MAY_CHANGE, Checksums
from fcgym.evaluation.benchmark.tasks import RAW
from fcgym.jobs.secrets import checksum_of_secrets, hide_secrets
from fcgym.jobs.storage import without
from fcgym_agents.agents.in_env import in_env
from fcgym_agents.loading import (
    as_name,
    has_agents_method,
    is_agent,
    is_network,
    is_path,
    is_sb3_model,
    load_agent,
)
from fcgym_agents.storage import user_code

_WAYS = ("search:", "sample:")


def as_agent(returned: Any, run: Run) -> Any:
    """Make an agent of what an entry returned. An agent's own env gets the benchmark's rules."""
    agent = _loaded(returned, run)
    if own_env := own_env_of(agent):
        agent = in_env(agent, own_env.with_rules(take_back=False, mask_repeats=run.task != RAW))
    return agent


def _loaded(returned: Any, run: Run) -> Any:
    """Load what an entry returned. A bare network or model plays as the baselines do."""
    plays_by = "search" if run._track.max_nodes else "sample" if run.task == RAW else "policy"
    if is_agent(returned) and (not is_network(returned) or has_agents_method(returned)):
        return returned
    if isinstance(returned, str) and (returned.startswith(_WAYS) or not is_path(returned)):
        return load_agent(returned)  # a name that says how it plays
    if isinstance(returned, str | Path):
        name = as_name(returned)
        agent = load_agent(name if plays_by == "policy" else f"{plays_by}:{name}")
    elif is_network(returned) and run.task == RAW:
        agent = load_agent(returned, plays_by=plays_by, observation="raw")
    elif is_network(returned) or is_sb3_model(returned):
        agent = load_agent(returned, plays_by=plays_by)
    elif inspect.isfunction(returned):
        agent = load_agent(returned)
    else:
        kind = type(returned).__name__
        raise TypeError(f"a {kind} is no agent, torch network or Stable-Baselines3 model")
    agent.take_back = False
    return agent


def enter_function(
    given: Any, keywords: Mapping[str, Any], submission: Submission, checksums: Checksums
) -> tuple[Callable[[Run], Any], str | None]:
    """Describe a function in the submission. Return it with its keywords, and its `device`."""
    function = given
    if isinstance(given, str):
        with user_code.naming_faults(f"cannot load {given}"):
            function = user_code.import_named(given)
    bound = function if isinstance(function, functools.partial) else functools.partial(function)
    name = given if isinstance(given, str) else str(user_code.Given(bound.func))
    with user_code.naming_faults(f"{name} must take a Run{' and these keywords' * bool(keywords)}"):
        arguments = inspect.signature(function).bind(None, **keywords)
    arguments.apply_defaults()

    plain_keywords = _plain(keywords)
    submission.function, submission.keywords = "".join(name), hide_secrets(plain_keywords)
    held = without(_plain([bound.args, bound.keywords]), MAY_CHANGE)
    held_text = json.dumps(hide_secrets(held), sort_keys=True)
    checksums["the arguments of the partial"] = hashlib.sha256(held_text.encode()).hexdigest()
    checksums[HIDDEN_SETTINGS] = checksum_of_secrets([plain_keywords, held])
    device = arguments.arguments.get("device", arguments.kwargs.get("device"))
    return functools.partial(_call, given, keywords), device and str(device)


def _call(function: Any, keywords: Mapping[str, Any], run: Run) -> Any:
    """Call the entry. A name is imported here, so that what its import uses is counted too."""
    if isinstance(function, str):
        function = user_code.import_named(function)
    return function(run, **keywords)


def _plain(value: Any) -> Any:
    """Convert a value to JSON's types, without memory addresses, which differ between processes."""
    if isinstance(value, argparse.Namespace | types.SimpleNamespace):
        value = vars(value)
    elif isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    elif dataclasses.is_dataclass(type(value)):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(type(value), "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, str | int | float | None):
        return json.loads(json.dumps(value))
    return re.sub(r" at 0x\w+", "", repr(value))
