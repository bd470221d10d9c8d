"""The shipped sets of critical positions. scripts/build_critical_positions.py makes them."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.tasks import ENV_ID, task_named
from fcgym.game.rules import Rules
from fcgym.kernels.cards import N_RANKS
from fcgym.kernels.rules import N_ACTIONS
from fcgym.usage import uncounted

CELLS = (4, 3, 2, 1)
FOLDER = Path(__file__).parent


class CriticalPositions(NamedTuple):
    """A set of n winnable positions, each with a move that wins and a move that loses."""

    games: GameBatch
    """The positions, without take-back and with no history."""
    masks: Array
    """bool (n, 260): the moves on offer, which are the legal ones that cannot be undone."""
    fatal: Array
    """bool (n, 260): the offered moves that lose. The solver has proved every label."""


def critical_positions(env: str = ENV_ID) -> CriticalPositions:
    """Return a task's fixed test set of winnable positions, in which some moves win and some lose.

    Each position comes from a different deal, and none of those deals is in a split. The solver
    has proved every label, under the rules without take-back.

    Args:
        env: the task's id.

    Returns:
        A named tuple. `games` is a `GameBatch` of the n positions. `masks` is a bool array
            (n, 260) of the moves on offer, which are the legal moves that cannot be undone.
            `fatal` is a bool array (n, 260) of the offered moves that lose.

    Raises:
        ValueError: for a task with fewer than 13 ranks, which has no such set.
    """
    task = task_named(env)
    games, masks, fatal = set_for(task.rules)
    observation = task.options.get("observation", "cards")
    return CriticalPositions(
        games.with_options(observation=observation), masks.copy(), fatal.copy()
    )


def set_for(rules: Rules) -> CriticalPositions:
    """The set for these rules' number of cells. It is cached, so callers must not change it."""
    if rules.ranks != N_RANKS or rules.free_cells not in CELLS:
        raise ValueError("there are critical positions only for 13 ranks and 1 to 4 cells")
    return _load(rules.free_cells)


def file_of(free_cells: int) -> Path:
    return FOLDER / f"cells-{free_cells}.npz"


@functools.cache
@uncounted()
def _load(free_cells: int) -> CriticalPositions:
    with np.load(file_of(free_cells)) as stored:
        games = played_to(stored["deals"], stored["paths"], free_cells)
        masks, fatal = (
            np.unpackbits(stored[name], axis=1, count=N_ACTIONS).astype(np.bool_)
            for name in ("masks", "fatal")
        )
    return CriticalPositions(games, masks, fatal)


def played_to(deals: Array, paths: Array, free_cells: int) -> GameBatch:
    """The position after each deal's path, which is a row of actions that is padded with -1."""
    games = GameBatch.from_deals(deals, free_cells=free_cells, take_back=False)
    for actions in paths.T:
        rows = np.flatnonzero(actions >= 0)
        moving = games.take(rows)
        moving.step(actions[rows])
        games.put(rows, moving)
    return games
