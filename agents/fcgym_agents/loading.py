"""From what a user types after --agent, or from a live network or model, to an agent."""

import contextlib
import os
import re
import sys
from pathlib import Path
from typing import Any

from fcgym.evaluation import Agent, AgentRecord, Planner
from fcgym_agents import checkpoints, plugins
from fcgym_agents.agents import chat
from fcgym_agents.agents.baselines import HeuristicAgent, RandomAgent, SolverAgent
from fcgym_agents.agents.learned import Learned, Model
from fcgym_agents.agents.search import SearchAgent
from fcgym_agents.stored import learned_agent, stored_agent

SHIPPED = Path(__file__).parent / "weights"
OURS = "fcgym:"
"""Before a shipped agent's name, it leaves no doubt that ours is meant."""
_SHIPPED_WEIGHTS = ("policy", "search", "raw")
_BASELINES = {"random": RandomAgent, "heuristic": HeuristicAgent, "solver": SolverAgent}
_WAYS_TO_PLAY = ("search", "sample")
_ZIP = re.compile(r"(.*\.zip)(?:\+(.+))?")


def load_agent(name: Any, **options: Any) -> Any:
    """An agent for `evaluate`. A learned one has its `nn.Module` as `network`.

    Args:
        name: a built-in agent; a run folder, weights or a Stable-Baselines3 .zip, perhaps after
            `search:` or `sample:`; `openai:MODEL`; `module:attribute`; or a live `nn.Module` or
            Stable-Baselines3 model, which the agent shares.
        **options: for `openai:MODEL`, the fields of its requests, `timeout` in seconds, and
            `tools=True`. For an `nn.Module`: `observation` ("cards"), `mask_repeats` (True),
            `take_back` (False), and `plays_by` ("policy", "sample" or "search"). For a
            Stable-Baselines3 model the same, which by default are what it was trained by. For a
            stored network, `device` ("cpu"). A zip's `VecNormalize` statistics follow its name,
            as in "model.zip+statistics.pkl".

    Raises:
        ValueError: if there is no such agent, its file is damaged, or a run has a built-in's name.
    """
    if _is_a(name, "stable_baselines3.common.base_class", "BaseAlgorithm"):
        from fcgym_agents.agents.sb3 import live_agent

        return live_agent(name, **options)
    if _is_a(name, "torch.nn", "Module"):
        return learned_agent(Model(name), **options)
    name = as_name(name)
    if name.startswith(chat.PREFIX):
        return chat.ChatAgent(name.removeprefix(chat.PREFIX), **options)
    device = options.pop("device", "cpu")
    if options:
        raise TypeError(f"the agent {name!r} takes no options, not even {next(iter(options))!r}")

    agent = _named_agent(name, str(device))
    if not is_agent(agent):
        raise ValueError(f"{name!r} is not an agent: it needs a method act or a method plan")
    return agent


def _is_a(value: object, module: str, class_name: str) -> bool:
    """With no import: where a module is not imported, nothing is of its classes."""
    return isinstance(value, getattr(sys.modules.get(module), class_name, ()))


def as_name(name: object) -> str:
    """A Path is never a built-in agent."""
    is_taken = str(name) in (*_BASELINES, *_SHIPPED_WEIGHTS)
    return f"./{name}" if isinstance(name, Path) and is_taken else str(name)


def _built_in(name: str) -> str | None:
    """The built-in agent that is meant, if any."""
    bare = name.removeprefix(OURS)
    if bare not in (*_BASELINES, *_SHIPPED_WEIGHTS):
        return None
    if name == bare and any(Path(name, f).exists() for f in (checkpoints.RUN, checkpoints.BEST)):
        raise ValueError(
            f"{name!r} is both a run in this folder and an agent of fcgym's: "
            f"write ./{name} for the run, or {OURS}{name} for ours"
        )
    return bare


def weights_at(name: str) -> Path:
    built_in = _built_in(name)
    return SHIPPED / f"{built_in}.safetensors" if built_in in _SHIPPED_WEIGHTS else Path(name)


def _named_agent(name: str, device: str) -> Any:
    plays_by, path = _split(name)
    built_in = _built_in(path)
    if built_in in _BASELINES and plays_by is None:
        return _BASELINES[built_in]()
    if built_in == "search" and plays_by != "sample":
        agent = _learned(path, "search", name, device)
        assert isinstance(agent, SearchAgent)
        agent.take_advice(_learned(f"{OURS}policy", None, "policy", device))
        return agent
    if built_in in _SHIPPED_WEIGHTS or is_path(path):
        return _learned(path, plays_by, name, device)
    if not plugins.NAME.fullmatch(name) or plays_by == "search":
        raise ValueError(
            f"unknown agent {name!r}: it is not random, heuristic, policy, search, raw or solver, "
            "an existing run folder or file, openai:MODEL, or module:attribute"
        )
    with plugins.naming_faults(f"cannot load the agent {name}"):
        found = plugins.import_named(name)
        # It may be a class or a function that makes an agent.
        return found() if callable(found) and not is_agent(found) else found


def _split(name: str) -> tuple[str | None, str]:
    prefix, colon, path = name.partition(":")
    return (prefix, path) if colon and prefix in _WAYS_TO_PLAY else (None, name)


def is_path(name: str) -> bool:
    """Whether it names a stored agent that is there."""
    _, path = _split(name)
    zipped = _ZIP.fullmatch(path)
    return os.path.exists(zipped[1] if zipped else path)  # noqa: PTH110 (Path raises on long names)


def network_at_hand(record: AgentRecord) -> Learned | None:
    """The agent of someone's results, if these very weights are here and import nothing."""
    _, name = _split(record.source or "")
    bare = name.removeprefix(OURS)
    path = SHIPPED / f"{bare}.safetensors" if record.is_shipped else Path(name)
    with contextlib.suppress(ValueError, ImportError, OSError):
        about = checkpoints.description(path)
        parts = about["config"]["network"]["kind"], about["config"]["env"]["observation"]
        if about["sha256"] == record.checksum and not any(":" in part for part in parts):
            return stored_agent(path, None, name, record.is_shipped)
    return None


def is_agent(found: object) -> bool:
    return isinstance(found, Agent | Planner) and not isinstance(found, type)


def _learned(name: str, plays_by: str | None, source: str, device: str) -> Learned:
    try:
        if zipped := _ZIP.fullmatch(name):
            from fcgym_agents.agents.sb3 import zipped_agent

            return zipped_agent(Path(zipped[1]), zipped[2], plays_by or "policy", source, device)
        return stored_agent(weights_at(name), plays_by, source, _built_in(name) is not None, device)
    except ModuleNotFoundError as error:
        error.add_note(f'the agent {name!r} needs: pip install ".[train]", in a clone of fcgym')
        raise
