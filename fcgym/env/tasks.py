"""The tasks: each registered Gymnasium id, its options, and the deals that it is scored over."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any

import gymnasium as gym
import numpy as np

from fcgym.arrays import Array
from fcgym.env.options import MAX_STEPS
from fcgym.errors import one_of
from fcgym.game.board import deal_positions
from fcgym.game.deals import POOLS, Deals
from fcgym.game.rules import Rules
from fcgym.solver.solvable import are_solved

ENV_ID = "FreeCell-v0"
SCORING_NODES = 20_000
"""The solver's node budget for deciding whether a deal beyond the shipped lists can be won."""
SCORED_DEALS = Path(__file__).with_name("scored-deals.npy")
"""The cell tasks' deals: a row of bits for each number of cells, from scripts/score_deals.py."""


@dataclass(frozen=True)
class Task:
    """A registered variant of the env: its id, its options, and the deals used to score it."""

    id: str
    """The Gymnasium id, such as "FreeCell-2Cells-v1"."""
    options: Mapping[str, Any]
    """The env options that the task sets. All others keep the defaults of FreeCell-v0."""

    @property
    def rules(self) -> Rules:
        """The rules of the task's games."""
        return Rules.among(self.options)

    @property
    def name(self) -> str:
        """The id without its version suffix, such as "FreeCell-2Cells"."""
        return self.id.rpartition("-v")[0]

    @property
    def only_winnable(self) -> bool:
        """Whether the task is scored only over deals that are known to be winnable."""
        return "free_cells" in self.options

    def deals(self, split: str) -> Deals:
        """Return the task's deals in the split "train", "validation" or "test".

        A task that is `only_winnable` leaves out the deals that the solver has not won. The lists
        are the same in every release.

        Raises:
            ValueError: for another split.
        """
        one_of("split", split, ("train", "validation", "test"))
        if split != "train":
            deals = np.fromiter(Deals.parse(split), np.int64)
            return Deals.parse(deals[is_scored(self, deals)].tolist())
        return Deals.parse(self.options.get("deals", "train"))


def is_scored(task: Task, deals: Array) -> Array:
    """Whether the task scores each deal. The solver decides for deals beyond the shipped lists."""
    if not task.only_winnable:
        return np.ones(len(deals), np.bool_)
    rules = task.rules
    listed = _scored_deals()[rules.free_cells - 1]
    scored = listed.take(deals - 1, mode="clip")
    beyond = deals > len(listed)
    if beyond.any():
        positions = deal_positions(deals[beyond], rules.free_cells)
        scored[beyond] = are_solved(positions, rules, SCORING_NODES)
    return np.asarray(scored)


@functools.cache
def _scored_deals() -> Array:
    return np.unpackbits(np.load(SCORED_DEALS), axis=1).astype(np.bool_)


def _with_cells(n_cells: int) -> dict[str, Any]:
    return {
        "free_cells": n_cells,
        "take_back": False,
        "mask_repeats": True,
        "deals": POOLS[n_cells],
    }


_OPTIONS: dict[str, dict[str, Any]] = {
    ENV_ID: {},
    "FreeCell-Mini-v0": {"ranks": 10, "mask_repeats": True},
    "FreeCell-3Cells-v1": _with_cells(3),
    "FreeCell-2Cells-v1": _with_cells(2),
    "FreeCell-1Cell-v1": _with_cells(1),
    "FreeCell-Raw-v0": {
        "observation": "raw",
        "reward": "sparse",
        "take_back": False,
        "mask_repeats": False,
    },
}
TASKS: Mapping[str, Task] = MappingProxyType(
    {name: Task(name, MappingProxyType(options)) for name, options in _OPTIONS.items()}
)
"""A read-only mapping from each Gymnasium id, such as "FreeCell-v0", to its `Task`."""


def task_named(env_id: str) -> Task:
    one_of("the env's id", name := env_id.removeprefix("fcgym:"), TASKS)
    return TASKS[name]


def register() -> None:
    for task in TASKS.values():
        gym.register(
            task.id,
            entry_point="fcgym.env.single:FreeCellEnv",
            vector_entry_point="fcgym.env.vector:FreeCellVectorEnv",
            max_episode_steps=MAX_STEPS,
            kwargs=dict(task.options),
        )
