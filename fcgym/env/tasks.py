"""The ids that Gymnasium knows: each one's options, and the deals that it is scored over."""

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
from fcgym.game.deals import Deals
from fcgym.solver.solvable import are_solved

ENV_ID = "FreeCell-v0"
DRAW_NODES = 20_000
"""What the solver may spend to see if a drawn deal can be won. More makes resets too slow."""
SCORED_DEALS = Path(__file__).with_name("scored-deals.npy")
"""A row of bits for each number of cells, from scripts/score_deals.py. It defines the tasks."""


@dataclass(frozen=True)
class Task:
    id: str
    options: Mapping[str, Any]
    """Those that differ from FreeCell-v0's."""

    def deals(self, split: str) -> Deals:
        """The deals of "validation" or "test" that count. They are the same in every release."""
        one_of("split", split, ("validation", "test"))
        deals = np.fromiter(Deals.parse(split), np.int64)
        return Deals.parse(deals[is_scored(self, deals)].tolist())


def is_scored(task: Task, deals: Array) -> Array:
    """Beyond the validation and test splits, it is for the solver to say which can be won."""
    if not task.options.get("solvable_only"):
        return np.ones(len(deals), np.bool_)
    cells = task.options["free_cells"]
    listed = _scored_deals()[cells - 1]
    scored, beyond = listed.take(deals - 1, mode="clip"), deals > len(listed)
    if beyond.any():
        scored[beyond] = are_solved(deal_positions(deals[beyond], cells), False, DRAW_NODES)
    return np.asarray(scored)


@functools.cache
def _scored_deals() -> Array:
    return np.unpackbits(np.load(SCORED_DEALS), axis=1).astype(np.bool_)


def _with_cells(free_cells: int) -> dict[str, Any]:
    rules = {"take_back": False, "mask_repeats": True, "solvable_only": DRAW_NODES}
    return {"free_cells": free_cells, **rules}


_OPTIONS: dict[str, dict[str, Any]] = {
    ENV_ID: {},
    "FreeCell-Mini-v0": {"ranks": 10, "mask_repeats": True},
    "FreeCell-3Cells-v0": _with_cells(3),
    "FreeCell-2Cells-v0": _with_cells(2),
    "FreeCell-1Cell-v0": _with_cells(1),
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
