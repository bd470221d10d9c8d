"""The settings of an evaluation. Its rules bind all agents and the solver alike."""

import dataclasses
import functools
from typing import Any, Self

import msgspec

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.tasks import ENV_ID, Task, task_named
from fcgym.env.text.prompts import DEFAULT_RETRIES, Prompting
from fcgym.evaluation.agent import AgentRecord, Planner, Player, player_of
from fcgym.evaluation.critical.positions import set_for
from fcgym.game.board import Board
from fcgym.game.rules import RULE_NAMES, Rules
from fcgym.solver.batch import checked_max_nodes
from fcgym.solver.weights import SOLVER_VERSION

DEFAULT_AGENT_NODES = 10_000
DEFAULT_EXPLAIN_NODES = 300_000
CHOSEN_RULES = ("free_cells", "take_back", "ranks", "supermoves")
"""The rules that an evaluation may choose, and stores. The others come from the task."""


class Settings(msgspec.Struct, frozen=True, dict=True):
    env_id: str
    free_cells: int
    take_back: bool
    ranks: int
    supermoves: bool
    deals: str = ""
    max_nodes: int = DEFAULT_AGENT_NODES
    prompt: str | None = None
    legal_moves: bool = True
    history: bool = False
    retries: int = DEFAULT_RETRIES
    short: bool = False
    explain: bool = True
    difficulty: bool = False
    optimal: bool = False
    critical: bool = False
    explain_nodes: int = DEFAULT_EXPLAIN_NODES
    command: str = "evaluate"
    solver_version: int = SOLVER_VERSION
    earlier_solvers: dict[str, int] | msgspec.UnsetType = msgspec.UNSET

    def __post_init__(self) -> None:
        checked_max_nodes(self.max_nodes)
        checked_max_nodes(self.explain_nodes)
        _ = self.rules, self.prompting  # each checks its values
        if self.critical:
            set_for(self.rules)

    @classmethod
    def of(cls, env: str = ENV_ID, **keywords: Any) -> Self:
        """Settings from a task's id and `evaluate`'s keywords. None means the default."""
        task = task_named(env)
        given = {name: value for name, value in keywords.items() if value is not None}
        for name in CHOSEN_RULES:
            own = getattr(task.rules, name)
            value = given.get(name, own)
            if task.id != ENV_ID and name != "supermoves" and value != own:
                raise ValueError(f"{task.id} has {name}={own}; for other rules use {ENV_ID}")
            given[name] = bool(value) if isinstance(own, bool) else value
        if unknown := next((name for name in given if name not in cls.__struct_fields__), None):
            kind = "a rule of the task's own" if unknown in RULE_NAMES else "not a known setting"
            raise TypeError(f"{unknown!r} is {kind}")
        return cls(task.id, **given)

    def replace(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)

    @functools.cached_property
    def task(self) -> Task:
        return task_named(self.env_id)

    @functools.cached_property
    def rules(self) -> Rules:
        return self.task.rules.replace(**{name: getattr(self, name) for name in CHOSEN_RULES})

    @property
    def prompting(self) -> Prompting:
        """The prompt settings for text agents. Each agent's record has its own copy."""
        return Prompting(self.prompt, self.legal_moves, self.history, self.retries)

    def player(self, name: str, agent: object) -> Player:
        player = player_of(name, agent, self.task, self.rules, self.prompting)
        budget = self.max_nodes if isinstance(agent, Planner) else None
        return player._replace(record=dataclasses.replace(player.record, max_nodes=budget))

    def rules_of(self, record: AgentRecord, plans: bool) -> Rules:
        """The rules that judge an agent's games. Written games spell out any automatic moves."""
        if plans:
            return self.rules
        return self.rules.replace(
            take_back=self.take_back and record.take_back,
            supermoves=self.supermoves and record.supermoves,
            mask_repeats=record.mask_repeats,
        )

    def start(self, deal: int) -> Board:
        """The deal's board, before any automatic move."""
        return Board.from_deal(deal, self.free_cells, ranks=self.ranks)


def games_of(deals: Array, rules: Rules, **options: Any) -> GameBatch:
    return GameBatch.from_deals(deals, **rules.as_options(), **options)
