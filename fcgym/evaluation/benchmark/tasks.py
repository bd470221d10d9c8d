"""The benchmark's tasks, and the deals that each is trained, validated and scored on."""

import functools
import itertools
from typing import Any

import numpy as np

from fcgym.arrays import Array
from fcgym.env.tasks import TASKS
from fcgym.game.deals import Deals

HARD, RAW = "hard", "Raw"
ENV_IDS = {
    HARD: "FreeCell-v0",
    "2Cells": "FreeCell-2Cells-v1",
    "1Cell": "FreeCell-1Cell-v1",
    RAW: "FreeCell-Raw-v0",
}
"""The env id of each task."""
_N_DEALS = {"test": 2000, "validation": 1000}
_HARD_SPLITS = {"test": "hard", "validation": "hard-validation"}


@functools.cache
def first_deals(task: str, split: str, n_deals: int) -> Deals:
    return Deals.parse(list(itertools.islice(TASKS[ENV_IDS[task]].deals(split), n_deals)))


def deals_of(task: str, split: str) -> Deals:
    """A task's "test" or "validation" deals. All tasks have as many, so they weigh the same."""
    if task == HARD:
        return Deals.parse(_HARD_SPLITS[split])
    return first_deals(task, split, _N_DEALS[split])


def validation_deals(task: str) -> str:
    """A task's validation deals, as text for a config. The task skips any unwinnable ones."""
    deals = list(deals_of(task, "validation"))
    return _HARD_SPLITS["validation"] if task == HARD else f"{deals[0]}-{deals[-1]}"


@functools.cache
def is_validation_deal() -> Array:
    """A bool for each deal number, true if any task may validate on it. The last entry is false."""
    deals = np.fromiter(Deals.parse(f"validation,{_HARD_SPLITS['validation']}"), np.int64)
    return np.isin(np.arange(deals.max() + 2), deals)


def are_for_validation(deals: str) -> bool:
    ranges, table = Deals.parse(deals).ranges, is_validation_deal()
    return all(each.stop < len(table) and table[each.start : each.stop].all() for each in ranges)


def env_options(task: str, n_deals: int | None) -> dict[str, Any]:
    """The env's keywords for training. Repeats are masked on every task except Raw."""
    deals = TASKS[ENV_IDS[task]].options.get("deals", "train")
    if n_deals:
        deals = str(first_deals(task, "train", n_deals))
    return {"take_back": False, "mask_repeats": task != RAW, "deals": deals}
