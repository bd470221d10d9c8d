"""Picking deals that the solver has solved."""

import datetime
import hashlib
from collections.abc import Iterable

from fcgym.arrays import Array
from fcgym.game.board import deal_positions
from fcgym.game.deals import SPLITS
from fcgym.game.rules import Rules
from fcgym.kernels.cards import N_RANKS
from fcgym.kernels.search import SOLVABLE
from fcgym.solver.batch import solve_positions

MAX_MISSES = 10_000
"""With no cells about one deal in 460 can be won, so this many misses are no accident."""
SOLVABLE_NODES = 200_000
"""The solver's node limit for each deal under `solvable_only=True`."""


def are_solved(positions: Array, rules: Rules, max_nodes: int = SOLVABLE_NODES) -> Array:
    """Whether the solver wins each position, bool (n,).

    Supermoves are always on, so that the deals drawn and scored do not depend on that rule.
    """
    rules = rules.replace(supermoves=True)
    solved: Array = solve_positions(positions, rules, max_nodes).verdicts == SOLVABLE
    return solved


def first_solved(deals: Iterable[int], free_cells: int, ranks: int = N_RANKS) -> int:
    """The first deal that is solved without take-back, and so under either rule."""
    for deal, _ in zip(deals, range(MAX_MISSES), strict=False):
        if are_solved(deal_positions([deal], free_cells, ranks), Rules(take_back=False))[0]:
            return deal
    raise ValueError(f"none of {MAX_MISSES} deals in a row could be solved")


def daily_deal(day: datetime.date | None = None, free_cells: int = 4, ranks: int = N_RANKS) -> int:
    """A solvable deal that is the same for everyone on a date, by default today's in UTC."""
    day = day or datetime.datetime.now(datetime.UTC).date()
    pool = SPLITS["train"]
    digests = (hashlib.sha256(f"{day:%Y-%m-%d}/{i}".encode()).digest() for i in range(MAX_MISSES))
    return first_solved((pool[int.from_bytes(d) % len(pool)] for d in digests), free_cells, ranks)
