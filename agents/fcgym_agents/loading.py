"""From what a user types after --agent to an agent."""

from pathlib import Path
from typing import Any

from fcgym.evaluation import Agent, Planner
from fcgym_agents import parts
from fcgym_agents.agents.baselines import HeuristicAgent, RandomAgent, SolverAgent

SHIPPED = Path(__file__).parent / "weights"
_BASELINES = {"random": RandomAgent, "heuristic": HeuristicAgent, "solver": SolverAgent}
_SEARCH_WITH = "search:"


def load_agent(name: str | Path) -> Any:
    """A built-in agent, a run folder, weights, a Stable-Baselines3 .zip, or `module:attribute`.

    `search:PATH` searches with the network at PATH.
    """
    name = str(name)
    path = name.removeprefix(_SEARCH_WITH)
    if name in _BASELINES:
        agent: Any = _BASELINES[name]()
    elif path in ("policy", "search") or Path(path).exists():
        agent = _learned(path, searches=name != path or name == "search")
    elif parts.NAME.fullmatch(name) and name == path:
        with parts.blamed(f"cannot load the agent {name}"):
            agent = parts.imported(name)
            if callable(agent) and not _is_agent(agent):  # a class or a function that makes one
                agent = agent()
    else:
        raise ValueError(
            f"unknown agent {name!r}: it is not random, heuristic, policy, search or solver, "
            "an existing run folder or file, or module:attribute"
        )
    if not _is_agent(agent):
        raise ValueError(f"{name!r} is not an agent: it needs a method act or a method plan")
    return agent


def weights_at(name: str) -> Path:
    """The shipped agents go by their names."""
    return SHIPPED / f"{name}.safetensors" if name in ("policy", "search") else Path(name)


def _is_agent(found: object) -> bool:
    return isinstance(found, Agent | Planner) and not isinstance(found, type)


def _learned(name: str, searches: bool) -> Any:
    try:
        if name.endswith(".zip") and not searches:
            from fcgym_agents.agents.sb3 import zipped_policy

            return zipped_policy(Path(name))
        from fcgym_agents.stored import stored_agent
    except ModuleNotFoundError as error:
        error.add_note(f'the agent {name!r} needs: pip install ".[train]", in a clone of fcgym')
        raise
    return stored_agent(weights_at(name), searches)
