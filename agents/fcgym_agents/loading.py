"""Makes an agent from a name, as typed after --agent, or from a network or model in memory."""

import contextlib
import dataclasses
import inspect
import os
import re
import sys
from pathlib import Path
from typing import Any

import gymnasium as gym

from fcgym.evaluation import Agent, AgentRecord, Planner
from fcgym.evaluation.own_env.env import OwnEnv
from fcgym_agents.agents import chat
from fcgym_agents.agents.baselines import HeuristicAgent, RandomAgent, SolverAgent
from fcgym_agents.agents.from_weights import stored_agent
from fcgym_agents.agents.in_env import (
    FunctionAgent,
    first_observations,
    in_env,
    refuse_blank_statistics,
    single_env_of,
)
from fcgym_agents.agents.learned import Learned
from fcgym_agents.agents.policy import PolicyAgent
from fcgym_agents.agents.search import SearchAgent
from fcgym_agents.storage import checkpoints, user_code

SHIPPED = Path(__file__).parent / "weights"
OURS = "fcgym:"
"""A prefix that selects the shipped agent even if a local run has the same name."""
_SHIPPED_WEIGHTS = ("policy", "search", "raw")
_BASELINES = {"random": RandomAgent, "heuristic": HeuristicAgent, "solver": SolverAgent}
_WAYS_TO_PLAY = ("search", "sample")
_SET_BY_AN_ENV = {"observation", "mask_repeats", "take_back"}
_ZIP = re.compile(r"(.*\.zip)(?:\+(.+))?")


def load_agent(name: Any, *, env: Any = None, **options: Any) -> Any:
    """Return an agent for `evaluate`, made from a name, a file, a function, a network or a model.

    A learned agent has its `nn.Module` as the attribute `network`.

    Args:
        name: what to load. One of:

            - a built-in agent: "random", "heuristic", "solver", "policy", "search" or "raw";
            - the network of a benchmark baseline, such as "fcgym:1M/pqn/2Cells";
            - a run folder, a weights file or a Stable-Baselines3 .zip. The prefix `search:` or
              `sample:` makes the agent search, or sample its moves. The file of a zip's
              `VecNormalize` statistics follows a plus, as in "model.zip+statistics.pkl";
            - `openai:MODEL`, a chat model behind an OpenAI-compatible endpoint;
            - `module:attribute`, which names an agent in your own code;
            - an agent, or a function `act(observations, masks)` that returns actions;
            - an `nn.Module`, or a Stable-Baselines3 model or policy. The agent shares the
              object's weights, and so follows any further training.
        env: the env that the agent plays in, with its wrappers, or a function that makes one.
            Evaluation plays in copies of this env. A name can also give the env after a plus, as
            in "model.zip+module:make_env". A Stable-Baselines3 model in memory uses its training
            env by default.
        **options: settings that depend on the kind of agent.

            - `openai:MODEL` takes the fields of its requests, `timeout` in seconds (600 by
              default), and `tools=True` to make moves by tool calls.
            - An `nn.Module` or a Stable-Baselines3 model takes `plays_by`: "policy" (greedy, the
              default), "sample" or "search". Without `env` it also takes `observation`,
              `mask_repeats` and `take_back`. These default to "cards", True and False for a
              module, and to the training settings for a model.
            - A stored network takes `device`, which is "cpu" by default.

    Raises:
        ValueError: if there is no such agent, the agent cannot be played, its file is damaged, its
            env cannot be copied, or a local run has the name of a built-in agent.
        TypeError: if the agent does not take an option, or `env` already decides that option.
    """
    if env is not None and (set_twice := options.keys() & _SET_BY_AN_ENV):
        raise TypeError(f"the env decides {min(set_twice)!r}: make the env with that option")
    if isinstance(name, str | os.PathLike):
        return _agent_named(as_name(name), env, options)
    if is_sb3_model(name) or _is_a(name, "stable_baselines3.common.policies", "BasePolicy"):
        from fcgym_agents.agents.sb3 import live_agent

        return live_agent(name, _resolved_env(env), **options)
    if is_network(name):
        from fcgym_agents.agents.live_network import NoNetworkError, network_agent

        try:
            return network_agent(name, _own_env(env), **options)
        except NoNetworkError:
            if not has_agents_method(name):
                raise
    elif not is_agent(name):
        if not _takes(name, 2):
            raise ValueError(
                f"this {type(name).__name__} is no agent, network or model, "
                "and no function act(observations, masks)"
            )
        name = FunctionAgent(name)
    _refuse(options, type(name).__name__)
    return _with_env(name, env)


def _agent_named(source: str, env: Any, options: dict[str, Any]) -> Any:
    if source.startswith(chat.PREFIX):
        return _with_env(chat.ChatAgent(source.removeprefix(chat.PREFIX), **options), env)
    device = str(options.pop("device", "cpu"))
    _refuse(options, source)
    name, env_name = _split_env(source)
    if env_name:
        if env is not None:
            raise TypeError(f"{source!r} names its env, so it takes no env=")
        with user_code.naming_faults(f"cannot load the env {env_name}"):
            env = _resolved_env(user_code.import_named(env_name))
    plays_by, path = _split(name)
    try:
        if (zipped := _ZIP.fullmatch(path)) and is_path(path):
            from fcgym_agents.agents.sb3 import zipped_agent

            agent = zipped_agent(
                Path(zipped[1]), zipped[2], _resolved_env(env), plays_by or "policy", device
            )
            agent.origin = dataclasses.replace(agent.origin, source=source)
            return agent
        return _with_env(_named_agent(name, source, device), env)
    except ModuleNotFoundError as error:
        error.add_note(f'the agent {name!r} needs: pip install ".[train]", in a clone of fcgym')
        raise


def _refuse(options: dict[str, Any], name: str) -> None:
    if options:
        raise TypeError(f"the agent {name!r} takes no options, not even {next(iter(options))!r}")


def _takes(function: Any, n_arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*range(n_arguments))
    except TypeError:
        return False
    except ValueError:  # a compiled function with no signature
        return True
    return not isinstance(function, type)


def has_agents_method(value: object) -> bool:
    """Whether `act` or `plan` is an agent's method, and not a layer or helper of that name."""
    return _is_method(value, "act", 2) or _is_method(value, "plan", 3)


def _is_method(value: object, name: str, n_arguments: int) -> bool:
    method = getattr(value, name, None)
    return inspect.ismethod(method) and _takes(method, n_arguments)


def _with_env(agent: Any, env: Any) -> Any:
    own_env = _own_env(env)
    if own_env is None:
        return agent
    if isinstance(agent, PolicyAgent) and not agent.own_env:
        with user_code.naming_faults("this network cannot read that env's observations"):
            agent.outputs(*first_observations(own_env))
    return in_env(agent, own_env)


def _own_env(env: Any) -> OwnEnv | None:
    made = _resolved_env(env)
    if made is None or isinstance(made, OwnEnv):
        return made
    from fcgym_agents.agents.sb3_envs import OwnVecEnv

    return refuse_blank_statistics(OwnVecEnv(made))


def _resolved_env(env: Any) -> Any:
    """Return None, an `OwnEnv`, or an SB3 VecEnv, from which a model may take statistics."""
    if isinstance(env, str):
        env = gym.make(env)
    make = env if callable(env) and not isinstance(env, gym.Env) else None
    made = make() if make else env
    if isinstance(made, gym.Env):
        return refuse_blank_statistics(OwnEnv(made, make))
    if isinstance(made, gym.vector.VectorEnv):
        return refuse_blank_statistics(OwnEnv(single_env_of(made)))
    is_vec_env = _is_a(made, "stable_baselines3.common.vec_env.base_vec_env", "VecEnv")
    if env is None or is_vec_env or isinstance(made, OwnEnv):
        return made
    raise ValueError(
        f"env must be a Gymnasium env or a function that makes one, not {type(made).__name__}"
    )


def _is_a(value: object, module: str, class_name: str) -> bool:
    """`isinstance` without importing the module: if it is not loaded, it has no instances."""
    return isinstance(value, getattr(sys.modules.get(module), class_name, ()))


def is_network(value: object) -> bool:
    return _is_a(value, "torch.nn", "Module")


def is_sb3_model(value: object) -> bool:
    return _is_a(value, "stable_baselines3.common.base_class", "BaseAlgorithm")


def as_name(name: object) -> str:
    """Return an agent's name as text. A Path named like a built-in agent gets the prefix "./"."""
    is_taken = str(name) in (*_BASELINES, *_SHIPPED_WEIGHTS)
    return f"./{name}" if isinstance(name, Path) and is_taken else str(name)


def _built_in(name: str) -> str | None:
    """Return the built-in agent that a name refers to, or None."""
    bare = name.removeprefix(OURS)
    if name.startswith(OURS) and "/" in bare:
        if bare not in (known := _baseline_networks()):
            raise ValueError(f"no baseline's network is called {bare!r}: use {', '.join(known)}")
        return bare
    if bare not in (*_BASELINES, *_SHIPPED_WEIGHTS):
        return None
    if name == bare and any(Path(name, f).exists() for f in (checkpoints.RUN, checkpoints.BEST)):
        raise ValueError(
            f"{name!r} is both a run in this folder and an agent of fcgym's: "
            f"write ./{name} for the run, or {OURS}{name} for ours"
        )
    return bare


def _baseline_networks() -> list[str]:
    """Return the names of the shipped baseline networks, as TRACK/ROW/TASK."""
    paths = sorted(SHIPPED.glob("*/*/*.safetensors"))
    return [path.relative_to(SHIPPED).with_suffix("").as_posix() for path in paths]


def weights_at(name: str) -> Path:
    built_in = _built_in(name)
    is_shipped = built_in is not None and built_in not in _BASELINES
    return SHIPPED / f"{built_in}.safetensors" if is_shipped else Path(name)


def _named_agent(name: str, source: str, device: str) -> Any:
    plays_by, path = _split(name)
    built_in = _built_in(path)
    if built_in in _BASELINES and plays_by is None:
        return _BASELINES[built_in]()
    if built_in == "search" and plays_by != "sample":
        agent = _learned(path, "search", source, device)
        assert isinstance(agent, SearchAgent)
        agent.take_advice(_learned(f"{OURS}policy", None, "policy", device))
        return agent
    if built_in not in (None, *_BASELINES) or is_path(path):
        return _learned(path, plays_by, source, device)
    if not user_code.NAME.fullmatch(name) or plays_by == "search":
        raise ValueError(
            f"unknown agent {name!r}: it is not random, heuristic, policy, search, raw or solver, "
            "an existing run folder or file, openai:MODEL, or module:attribute"
        )
    with user_code.naming_faults(f"cannot load the agent {name}"):
        found = user_code.import_named(name)
        if not is_agent(found) and (isinstance(found, type) or _takes(found, 0)):
            found = found()  # it makes an agent
    if not is_agent(found) and not (inspect.isroutine(found) and _takes(found, 2)):
        raise ValueError(f"{name!r} is not an agent: it needs a method act or a method plan")
    return found if is_agent(found) else FunctionAgent(found)


def _split_env(name: str) -> tuple[str, str | None]:
    """Split "AGENT+module:make_env" into the agent's name and the env's, if there is one."""
    agent, _, env = name.rpartition("+")
    has_env = agent and user_code.NAME.fullmatch(env) and not os.path.exists(_split(name)[1])  # noqa: PTH110
    return (agent, env) if has_env else (name, None)


def _split(name: str) -> tuple[str | None, str]:
    prefix, colon, path = name.partition(":")
    return (prefix, path) if colon and prefix in _WAYS_TO_PLAY else (None, name)


def is_path(name: str) -> bool:
    """Whether a name refers to a file or folder that exists."""
    _, path = _split(_split_env(name)[0])
    zipped = _ZIP.fullmatch(path)
    return os.path.exists(zipped[1] if zipped else path)  # noqa: PTH110 (Path raises on long names)


def network_at_hand(record: AgentRecord) -> Learned | None:
    """Load a record's agent, if its exact weights are on this machine and need no user's code."""
    if record.wrappers:
        return None
    _, name = _split(record.source or "")
    bare = name.removeprefix(OURS)
    path = SHIPPED / f"{bare}.safetensors" if record.is_shipped else Path(name)
    with contextlib.suppress(ValueError, ImportError, OSError):
        description = checkpoints.describe(path)
        parts = description.config["network"]["kind"], description.config["env"]["observation"]
        if description.sha256 == record.checksum and not any(":" in part for part in parts):
            return stored_agent(path, None, name, record.is_shipped)
    return None


def is_agent(found: object) -> bool:
    return isinstance(found, Agent | Planner) and not isinstance(found, type)


def _learned(name: str, plays_by: str | None, source: str, device: str) -> Learned:
    return stored_agent(weights_at(name), plays_by, source, _built_in(name) is not None, device)
