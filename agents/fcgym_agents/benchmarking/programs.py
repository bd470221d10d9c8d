"""A user's function, or trained agents, as a function of a `Run`."""

import ast
import dataclasses
import functools
import hashlib
import inspect
import json
import re
import sys
import textwrap
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fcgym.evaluation import Run
from fcgym.evaluation.agent import Player
from fcgym.evaluation.benchmark.run import Order, Program, as_declared
from fcgym.evaluation.benchmark.tasks import RAW
from fcgym.evaluation.results.by_agent import checksum_of
from fcgym.evaluation.results.seeds import Candidate, are_one_method, why_no_seed
from fcgym.game.deals import Deals
from fcgym.jobs.code import module_checksum
from fcgym_agents import plugins
from fcgym_agents.loading import is_agent, load_agent

_TRIAL_DEALS = 16


class Entered:
    program: Program
    terms: dict[str, Any]
    """Its part of the benchmark's `Terms`."""
    code: dict[str, str | None]
    """What must be the same for a stopped benchmark to go on."""
    device: str | None = None
    """None if it does not say."""

    def try_out(self, orders: Sequence[Order]) -> float | None:
        """Refuse what cannot fit, before the long work. Return the seconds for these, if known."""
        return None


def as_agent(returned: Any, order: Order) -> Any:
    """A bare network or model plays as the baselines do."""
    if is_agent(returned):
        return returned
    if isinstance(returned, str | Path):
        return load_agent(returned)
    if not callable(returned) and not hasattr(returned, "policy"):
        kind = type(returned).__name__
        raise TypeError(f"a {kind} is no agent, torch network or Stable-Baselines3 model")
    options: dict[str, Any] = {
        "take_back": False,
        "mask_repeats": order.env_options["mask_repeats"],
    }
    if order.task == RAW:
        options["plays_by"] = "sample"
        if not hasattr(returned, "policy"):  # a Stable-Baselines3 model knows its observation
            options["observation"] = "raw"
    if order.track.max_nodes:
        options["plays_by"] = "search"
    return load_agent(returned, **options)


class OwnFunction(Entered):
    def __init__(self, given: Any, keywords: Mapping[str, Any]) -> None:
        function = given
        if isinstance(given, str):
            with plugins.naming_faults(f"cannot load {given}"):
                function = plugins.import_named(given)
        name = given if isinstance(given, str) else str(plugins.Given(_unwrapped(given)))
        with plugins.naming_faults(
            f"{name} must take a Run{' and these keywords' * bool(keywords)}"
        ):
            arguments = inspect.signature(function).bind(None, **keywords)
        arguments.apply_defaults()
        self.program = Program(
            name, "function", functools.partial(_call, given, keywords), as_agent
        )
        self.device = (device := arguments.arguments.get("device")) and str(device)
        self.terms = {"configs": {}, "function": name, "keywords": _plain(keywords)}
        self.code = {name: _checksum(function)}
        if isinstance(given, str):
            module = given.partition(":")[0]
            self.code[f"the module {module}"] = module_checksum(sys.modules[module])


def _call(function: Any, keywords: Mapping[str, Any], run: Run) -> Any:
    """A name is imported here, so that what the import does is counted too."""
    return (plugins.import_named(function) if isinstance(function, str) else function)(
        run, **keywords
    )


def _unwrapped(function: Any) -> Any:
    return function.func if isinstance(function, functools.partial) else function


def _plain(values: object) -> Any:
    """As JSON holds them, less the addresses that change from process to process."""

    def described(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else re.sub(r" at 0x\w+", "", repr(value))

    return json.loads(json.dumps(values, default=described))


def _checksum(function: Any) -> str:
    """Of its module and of the values that it holds.

    A script is edited to say that it resumes, so of that only what the function uses counts.
    """
    inner = _unwrapped(function)
    defined = inner if inspect.isroutine(inner) else type(inner)
    source = module_checksum(defined) or _script_parts(defined, set())
    held = [getattr(function, name, None) for name in ("args", "keywords")]
    held += [cell.cell_contents for cell in getattr(inner, "__closure__", None) or ()]
    return hashlib.sha256(json.dumps([source, _plain(held)]).encode()).hexdigest()


def _script_parts(value: Any, seen: set[str]) -> Any:
    """A plain value; or a definition of the script's, with all that it names there."""
    if getattr(value, "__module__", None) != "__main__":
        return _plain(value) if isinstance(value, int | float | str | tuple | list | dict) else None
    try:
        source = textwrap.dedent(inspect.getsource(value))
    except (OSError, TypeError):
        return _plain(value)
    script = vars(sys.modules["__main__"])
    used = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    new = sorted((used & script.keys()) - seen)
    seen.update(new)
    return [source, *(_script_parts(script[name], seen) for name in new)]


class TrainedAgents(Entered):
    device = "cpu"

    def __init__(self, agents: Sequence[Any], tasks: Sequence[str]) -> None:
        self._agents = agents
        self.program = Program("the agent", "agents", functools.partial(_pick, agents), as_agent)
        self.terms = {"configs": {}}
        self.code = {}
        for seed, agent in enumerate(agents):
            for task in tasks:
                loaded = _for_task(agent, task)
                loaded = loaded if is_agent(loaded) else load_agent(loaded)
                version = getattr(loaded, "version", None) or module_checksum(type(loaded))
                self.code[f"agent {seed + 1} on {task}"] = str(version)

    def try_out(self, orders: Sequence[Order]) -> float:
        """On a few validation deals."""
        seconds = 0.0
        seeds: dict[str, dict[str, Candidate]] = {order.task: {} for order in orders}
        for order in orders:
            given = _for_task(self._agents[order.seed], order.task)
            name = f"agent {order.seed + 1}" + (
                f" ({given})" if isinstance(given, str | Path) else ""
            )
            player = _declared(order.player(as_agent(given, order)))
            order.try_out(player, name, 1)  # which loads the kernels
            started = time.perf_counter()
            games = order.try_out(player, name, _TRIAL_DEALS)
            n_deals = sum(len(Deals.parse(settings.deals)) for settings in order.scoring.values())
            seconds += (time.perf_counter() - started) * n_deals / len(games)

            others = seeds[order.task]
            candidate = Candidate(player.record, checksum_of(str(game.moves) for game in games))
            if reason := why_no_seed(candidate, others):
                raise ValueError(f"{name} does not count as a seed: {reason}")
            if not are_one_method([player.record, *(other.record for other in others.values())]):
                raise ValueError(
                    f"{name} does not count as a seed: it has another recipe than {min(others)}"
                )
            others[name] = candidate
        return seconds


def _declared(player: Player) -> Player:
    record = dataclasses.replace(player.record, training=as_declared(player.record.training))
    return player._replace(record=record)


def _pick(agents: Sequence[Any], run: Run) -> Any:
    return _for_task(agents[run.seed], run.task)


def _for_task(agent: Any, task: str) -> Any:
    return agent.replace("{task}", task) if isinstance(agent, str) else agent
