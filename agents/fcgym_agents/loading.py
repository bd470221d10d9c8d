"""From what a user types after --agent to an agent."""

import importlib
import operator
import re
import sys
from pathlib import Path
from typing import Any

from fcgym.evaluation.agent import Agent, AnyAgent, Planner, traits_of
from fcgym.extras import require
from fcgym_agents.baselines import HeuristicAgent, RandomAgent, SolverAgent

_BASELINES = {"random": RandomAgent, "heuristic": HeuristicAgent, "solver": SolverAgent}
_SEARCH_WITH = "search:"
_IMPORTABLE = re.compile(r"([\w.]+):([\w.]+)")


def load_agent(name: str | Path) -> AnyAgent:
    """A built-in agent, a run folder, weights, a MaskablePPO .zip, or `module:attribute`.

    `search:PATH` searches with the network at PATH.
    """
    name = str(name)
    if name in _BASELINES:
        agent: Any = _BASELINES[name]()
    elif name in ("policy", "search") or Path(name.removeprefix(_SEARCH_WITH)).exists():
        agent = _learned(name)
    elif found := _IMPORTABLE.fullmatch(name):
        agent = _imported(*found.groups())
    else:
        raise ValueError(
            f"unknown agent {name!r}: it is not random, heuristic, policy, search or solver, "
            "an existing run folder or file, or module:attribute"
        )
    traits_of(agent, name)
    checked: AnyAgent = agent
    return checked


def _learned(name: str) -> AnyAgent:
    require("train", f"the agent {name!r}")
    from fcgym_agents import stored
    from fcgym_agents.checkpoints import SHIPPED

    if name == "policy":
        return stored.stored_policy(SHIPPED / "policy.safetensors")
    if name == "search":
        return stored.stored_search(SHIPPED / "search.safetensors")
    if name.startswith(_SEARCH_WITH):
        return stored.stored_search(Path(name.removeprefix(_SEARCH_WITH)))
    path = Path(name)
    return stored.zipped_policy(path) if path.suffix == ".zip" else stored.stored_policy(path)


def _imported(module: str, attribute: str) -> object:
    """The attribute is an agent, or a class or function that makes one from no arguments."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = operator.attrgetter(attribute)(importlib.import_module(module))
        is_agent = isinstance(found, Agent | Planner) and not isinstance(found, type)
        return found() if callable(found) and not is_agent else found
    except Exception as error:
        raise ValueError(
            f"cannot load the agent {module}:{attribute}: {type(error).__name__}: {error}"
        ) from error
