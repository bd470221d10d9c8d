"""The rules of an evaluation, which bind all agents and the solver alike."""

import dataclasses
from typing import Any

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.tasks import ENV_ID, TASKS, Task, task_named
from fcgym.errors import whole_number
from fcgym.evaluation.agent import AnyAgent, Planner, Traits, traits_of
from fcgym.game.constants import MAX_CELLS, N_RANKS
from fcgym.game.piles import checked_cells, checked_ranks
from fcgym.solver.batch import checked_max_nodes

DEFAULT_AGENT_NODES = 10_000
DEFAULT_RETRIES = 2


@dataclasses.dataclass(frozen=True)
class Rules:
    free_cells: int = MAX_CELLS
    take_back: bool = True
    max_nodes: int = DEFAULT_AGENT_NODES
    ranks: int = N_RANKS
    supermoves: bool = True
    retries: int = DEFAULT_RETRIES
    env_id: str = ENV_ID

    @classmethod
    def of(cls, env: str = ENV_ID, **given: Any) -> "Rules":
        """A task's rules, or those given. None means the default."""
        task, chosen = task_named(env), {k: v for k, v in given.items() if v is not None}
        if task.id != ENV_ID:
            for name in ("free_cells", "take_back", "ranks"):
                own = task.options.get(name, getattr(cls, name))
                if chosen.setdefault(name, own) != own:
                    raise ValueError(f"{task.id} has {name}={own}; for other rules use {ENV_ID}")
        rules = cls(env_id=task.id, **chosen)
        return cls(
            checked_cells(rules.free_cells),
            bool(rules.take_back),
            checked_max_nodes(rules.max_nodes),
            checked_ranks(rules.ranks),
            bool(rules.supermoves),
            whole_number("retries", rules.retries, 0, 100),
            task.id,
        )

    @classmethod
    def stored_in(cls, settings: dict[str, Any]) -> "Rules":
        names = (field.name for field in dataclasses.fields(cls))
        return cls(**{name: settings[name] for name in names if name in settings})

    @property
    def task(self) -> Task:
        return TASKS[self.env_id]

    def traits(self, agent: AnyAgent, name: str) -> Traits:
        """A task that masks repeats, or that does not, overrules an agent."""
        options = self.task.options
        traits = traits_of(agent, name, options.get("observation", "cards"))
        if isinstance(agent, Planner):
            return traits
        masks = options.get("mask_repeats", traits.mask_repeats)
        return dataclasses.replace(traits, mask_repeats=masks)

    def limits(self, agent: AnyAgent, name: str) -> dict[str, Any]:
        """The options of the games as this agent plays them."""
        traits, acts = self.traits(agent, name), not isinstance(agent, Planner)
        return {
            "take_back": self.take_back and (traits.take_back or not acts),
            "mask_repeats": traits.mask_repeats and acts,
            "supermoves": self.supermoves,
        }

    def games(self, deals: Array, **options: Any) -> GameBatch:
        options = {"take_back": self.take_back} | options
        return GameBatch.from_deals(deals, free_cells=self.free_cells, ranks=self.ranks, **options)
