"""The points of a learning curve, and what they were validated on."""

import dataclasses

from fcgym.env.tasks import TASKS


@dataclasses.dataclass(frozen=True, slots=True)
class CurvePoint:
    steps: int
    win_rate: float
    validation: str = "deals that were not recorded"
    """The `Validation.caption` of the point. Points share a chart only if their captions match."""
    task: str | None = None
    """A `Validation.task`, if it is known."""


@dataclasses.dataclass(frozen=True, slots=True)
class Validation:
    """The games that give a curve its win rates. None stands for the task's own value."""

    env_id: str
    deals: str
    free_cells: int | None = None
    ranks: int | None = None
    supermoves: bool = True
    max_nodes: int | None = None

    @property
    def task(self) -> str:
        """The task's name, with the rules that differ from the task's."""
        return ", ".join([TASKS[self.env_id].name, *self._changed_rules()])

    @property
    def caption(self) -> str:
        parts = [TASKS[self.env_id].name, f"deals {self.deals}", *self._changed_rules()]
        if self.max_nodes:
            parts.append(f"search within {self.max_nodes} expansions")
        return ", ".join(parts)

    def labels(self) -> dict[str, str]:
        """The fields of a `CurvePoint` that say what the point was validated on."""
        return {"validation": self.caption, "task": self.task}

    def _changed_rules(self) -> list[str]:
        usual, changes = TASKS[self.env_id].rules, []
        if self.free_cells not in (None, usual.free_cells):
            changes.append(f"{self.free_cells} cells")
        if self.ranks not in (None, usual.ranks):
            changes.append(f"{self.ranks} ranks")
        if not self.supermoves:
            changes.append("no supermoves")
        return changes
