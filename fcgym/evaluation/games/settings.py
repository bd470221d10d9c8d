"""The settings of an evaluation. Its rules and budget bind all agents and the solver alike."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.tasks import ENV_ID, TASKS, Task, task_named
from fcgym.env.text.prompts import Prompting
from fcgym.evaluation import records
from fcgym.evaluation.records import AgentRecord
from fcgym.game.board import Board
from fcgym.game.rules import RULE_NAMES, STANDARD_RULES, Rules
from fcgym.solver.batch import checked_max_nodes
from fcgym.solver.weights import SOLVER_VERSION

DEFAULT_AGENT_NODES = 10_000
DEFAULT_EXPLAIN_NODES = 300_000
ANALYSES = ("short", "explain", "difficulty", "optimal")
CHOSEN_RULES = ("free_cells", "take_back", "ranks", "supermoves")
"""Those that an evaluation may choose, and stores. The others come with the task."""
_PROMPTING = tuple(Prompting().as_keywords())
_PLAIN = ("command", "solver_version", "deals", "max_nodes", *ANALYSES, "explain_nodes")


@dataclasses.dataclass(frozen=True)
class EvaluationSettings:
    env_id: str = ENV_ID
    rules: Rules = STANDARD_RULES
    max_nodes: int = DEFAULT_AGENT_NODES
    prompting: Prompting = dataclasses.field(default_factory=Prompting)
    """What text agents are given. Each one's record has its own."""
    short: bool = False
    explain: bool = True
    difficulty: bool = False
    optimal: bool = False
    explain_nodes: int = DEFAULT_EXPLAIN_NODES
    deals: str = ""
    agents: Mapping[str, AgentRecord] = dataclasses.field(default_factory=dict)
    command: str = "evaluate"
    solver_version: int = SOLVER_VERSION
    remarks: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Which deals were done before a job was resumed by another solver or release."""

    def __post_init__(self) -> None:
        checked_max_nodes(self.max_nodes)
        checked_max_nodes(self.explain_nodes)

    @classmethod
    def of(cls, env: str = ENV_ID, **keywords: Any) -> Self:
        """From a task and `evaluate`'s keywords. None means the default."""
        task = task_named(env)
        given = {name: value for name, value in keywords.items() if value is not None}
        changes = {name: given.pop(name) for name in CHOSEN_RULES if name in given}
        for name, value in changes.items():
            own = getattr(task.rules, name)
            if task.id != ENV_ID and name != "supermoves" and value != own:
                raise ValueError(f"{task.id} has {name}={own}; for other rules use {ENV_ID}")
            changes[name] = bool(value) if isinstance(own, bool) else value
        prompting = Prompting(**{name: given.pop(name) for name in _PROMPTING if name in given})
        if unknown := next((name for name in given if name not in _PLAIN), None):
            kind = "a rule of the task's own" if unknown in RULE_NAMES else "no setting of ours"
            raise TypeError(f"{unknown!r} is {kind}")
        return cls(task.id, task.rules.replace(**changes), prompting=prompting, **given)

    @classmethod
    def from_stored(
        cls, stored: Mapping[str, Any], entries: Mapping[str, Any] | None = None
    ) -> Self:
        """`entries` are the summary's agents. A job's settings alone have only how each plays."""
        names = (*CHOSEN_RULES, *_PROMPTING, *_PLAIN)
        settings = cls.of(stored["env_id"], **{name: stored[name] for name in names})
        agents = {}
        for name in stored["order"]:
            entry = entries[name] if entries else {"record": stored["agents"][name], "about": {}}
            agents[name] = records.from_stored(entry["record"], entry["about"])
        remarks = {key: stored[key] for key in stored if key not in settings.stored()}
        return settings.replace(agents=agents, remarks=remarks)

    @classmethod
    def of_summary(cls, summary: Mapping[str, Any]) -> Self:
        return cls.from_stored(summary["settings"], summary["agents"])

    def stored(self) -> dict[str, Any]:
        return {
            "env_id": self.env_id,
            **{name: getattr(self.rules, name) for name in CHOSEN_RULES},
            **self.prompting.as_keywords(),
            **{name: getattr(self, name) for name in _PLAIN},
            "order": list(self.agents),
            "agents": {name: records.identity(record) for name, record in self.agents.items()},
            **self.remarks,
        }

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def with_agents(self, agents: Mapping[str, object]) -> Self:
        made = {n: records.record_of(a, n, self.task, self.prompting) for n, a in agents.items()}
        return self.replace(agents=made)

    @property
    def task(self) -> Task:
        return TASKS[self.env_id]

    @property
    def solver_rules(self) -> Rules:
        """From the deal on, a win never needs a repeat."""
        return self.rules.replace(mask_repeats=False)

    def rules_of(self, name: str, plans: bool) -> Rules:
        return self.rules if plans else records.rules_of(self.agents[name], self.rules)

    def start(self, deal: int) -> Board:
        """As it is dealt, before any automatic move."""
        return Board.from_deal(deal, self.rules.free_cells, ranks=self.rules.ranks)


def games_of(deals: Array, rules: Rules, **options: Any) -> GameBatch:
    return GameBatch.from_deals(deals, **rules.as_options(), **options)
