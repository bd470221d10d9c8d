"""The terms of an evaluation, which bind all agents and the solver alike."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.tasks import ENV_ID, TASKS, Task, task_named
from fcgym.errors import whole_number
from fcgym.evaluation.agent import AnyAgent, Planner, Traits, traits_of
from fcgym.game.board import Board
from fcgym.game.rules import RULE_NAMES, STANDARD_RULES, Rules
from fcgym.llm.game import DEFAULT_RETRIES
from fcgym.llm.prompts import Prompting
from fcgym.solver.batch import checked_max_nodes

DEFAULT_AGENT_NODES = 10_000
_CHOSEN_RULES = ("free_cells", "take_back", "ranks", "supermoves")
"""Those that an evaluation may choose, and stores. The others come with the task."""
_PROMPTING = tuple(field.name for field in dataclasses.fields(Prompting))


@dataclasses.dataclass(frozen=True)
class Terms:
    env_id: str = ENV_ID
    rules: Rules = STANDARD_RULES
    max_nodes: int = DEFAULT_AGENT_NODES
    retries: int = DEFAULT_RETRIES
    prompting: Prompting = dataclasses.field(default_factory=Prompting)

    @classmethod
    def of(cls, env: str = ENV_ID, **keywords: Any) -> Self:
        """From a task and `evaluate`'s keywords. None means the default."""
        task = task_named(env)
        given = {name: value for name, value in keywords.items() if value is not None}
        changes = {name: given.pop(name) for name in _CHOSEN_RULES if name in given}
        for name, value in changes.items():
            own = getattr(task.rules, name)
            if task.id != ENV_ID and name != "supermoves" and value != own:
                raise ValueError(f"{task.id} has {name}={own}; for other rules use {ENV_ID}")
            changes[name] = bool(value) if isinstance(own, bool) else value
        prompting = Prompting(**{name: given.pop(name) for name in _PROMPTING if name in given})
        max_nodes = checked_max_nodes(given.pop("max_nodes", DEFAULT_AGENT_NODES))
        retries = whole_number("retries", given.pop("retries", DEFAULT_RETRIES), 0, 100)
        for name in given:
            kind = "a rule of the task's own" if name in RULE_NAMES else "no term of an evaluation"
            raise TypeError(f"{name!r} is {kind}")
        return cls(task.id, task.rules.replace(**changes), max_nodes, retries, prompting)

    def stored(self) -> dict[str, Any]:
        """As part of a job's settings."""
        return {
            "env_id": self.env_id,
            **{name: getattr(self.rules, name) for name in _CHOSEN_RULES},
            "max_nodes": self.max_nodes,
            "retries": self.retries,
            **vars(self.prompting),
        }

    @classmethod
    def stored_in(cls, settings: Mapping[str, Any]) -> Self:
        names = (*_CHOSEN_RULES, "max_nodes", "retries", *_PROMPTING)
        return cls.of(settings["env_id"], **{name: settings[name] for name in names})

    @property
    def task(self) -> Task:
        return TASKS[self.env_id]

    @property
    def solver_rules(self) -> Rules:
        """From the deal on, a win never needs a repeat."""
        return self.rules.replace(mask_repeats=False)

    def traits(self, agent: AnyAgent, name: str) -> Traits:
        """A task that masks repeats, or that does not, overrules an agent."""
        options = self.task.options
        traits = traits_of(agent, name, options.get("observation", "cards"))
        masks_repeats = options.get("mask_repeats", traits.mask_repeats)
        return dataclasses.replace(traits, mask_repeats=masks_repeats)

    def rules_of(self, agent: AnyAgent, name: str) -> Rules:
        return self.rules_for(vars(self.traits(agent, name)), isinstance(agent, Planner))

    def rules_for(self, traits: Mapping[str, Any], plans: bool) -> Rules:
        """An agent that acts also has the masks that it asks for."""
        if plans:
            return self.rules
        take_back = self.rules.take_back and traits["take_back"]
        return self.rules.replace(take_back=take_back, mask_repeats=traits["mask_repeats"])

    def starts(self, deals: Array) -> list[Board]:
        """As they are dealt, before any automatic move."""
        return games_of(deals, self.rules.replace(autoplay=False)).boards


def games_of(deals: Array, rules: Rules, **options: Any) -> GameBatch:
    return GameBatch.from_deals(deals, **rules.as_options(), **options)
