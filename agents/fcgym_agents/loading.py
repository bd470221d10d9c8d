"""From what a user types after --agent, or from a network, to an agent."""

import contextlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fcgym.evaluation import Agent, Planner
from fcgym_agents import parts
from fcgym_agents.agents import chat
from fcgym_agents.agents.baselines import HeuristicAgent, RandomAgent, SolverAgent

SHIPPED = Path(__file__).parent / "weights"
_SHIPPED_NAMES = ("policy", "search", "raw")
_BASELINES = {"random": RandomAgent, "heuristic": HeuristicAgent, "solver": SolverAgent}
_WAYS_TO_PLAY = ("search", "sample")


def load_agent(name: Any, **options: Any) -> Any:
    """An agent for `evaluate`. A learned one has its `nn.Module` as `network`.

    Args:
        name: a built-in agent; a run folder, weights or a Stable-Baselines3 .zip, perhaps after
            `search:` or `sample:`; `openai:MODEL`; `module:attribute`; or a live `nn.Module`.
        **options: for `openai:MODEL`, the fields of its requests. For an `nn.Module`:
            `observation` ("cards"), `mask_repeats` (True), `take_back` (False), and `plays_by`
            ("policy", "sample" or "search").

    Raises:
        ValueError: if there is no such agent, or its file is damaged.
    """
    torch = sys.modules.get("torch")
    if torch and isinstance(name, torch.nn.Module):
        from fcgym_agents.stored import live_agent

        return live_agent(name, **options)
    name = str(name)
    if name.startswith(chat.PREFIX):
        return chat.ChatAgent(name.removeprefix(chat.PREFIX), **options)
    if options:
        raise TypeError(f"the agent {name!r} takes no options, not even {next(iter(options))!r}")

    agent = _named_agent(name)
    if not _is_agent(agent):
        raise ValueError(f"{name!r} is not an agent: it needs a method act or a method plan")
    return agent


def _named_agent(name: str) -> Any:
    if name in _BASELINES:
        return _BASELINES[name]()
    plays_by, path = _split(name)
    if path in _SHIPPED_NAMES or Path(path).exists():
        agent = _learned(path, "search" if name == "search" else plays_by)
        if name in ("search", "search:search"):
            agent.take_advice(_learned("policy", None))
        agent.about = {**agent.about, "source": name}
        return agent
    if not parts.NAME.fullmatch(name) or plays_by == "search":
        raise ValueError(
            f"unknown agent {name!r}: it is not random, heuristic, policy, search, raw or solver, "
            "an existing run folder or file, openai:MODEL, or module:attribute"
        )
    with parts.naming_faults(f"cannot load the agent {name}"):
        found = parts.import_named(name)
        # It may be a class or a function that makes an agent.
        return found() if callable(found) and not _is_agent(found) else found


def _split(name: str) -> tuple[str | None, str]:
    prefix, colon, path = name.partition(":")
    return (prefix, path) if colon and prefix in _WAYS_TO_PLAY else (None, name)


def weights_at(name: str) -> Path:
    """The shipped agents go by their names, but a user's run called `raw` goes first."""
    is_shipped = name in _SHIPPED_NAMES and not (name == "raw" and Path(name, "run.json").exists())
    return SHIPPED / f"{name}.safetensors" if is_shipped else Path(name)


def network_at_hand(result: Mapping[str, Any]) -> Any:
    """The agent of a summary's entry, if these very weights are here. No zip is ever opened."""
    about = result.get("about", {})
    _, path = _split(str(about.get("source", "")))
    if path and not path.endswith(".zip"):
        with contextlib.suppress(ValueError, ImportError, OSError):
            from fcgym_agents import checkpoints

            if checkpoints.load(weights_at(path))[1]["sha256"] == about.get("checksum"):
                return load_agent(about["source"])
    return None


def _is_agent(found: object) -> bool:
    return isinstance(found, Agent | Planner) and not isinstance(found, type)


def _learned(name: str, plays_by: str | None) -> Any:
    try:
        if name.endswith(".zip") and plays_by != "search":
            from fcgym_agents.agents.sb3 import zipped_policy

            return zipped_policy(Path(name), samples=plays_by == "sample")
        from fcgym_agents.stored import stored_agent
    except ModuleNotFoundError as error:
        error.add_note(f'the agent {name!r} needs: pip install ".[train]", in a clone of fcgym')
        raise
    return stored_agent(weights_at(name), plays_by)
