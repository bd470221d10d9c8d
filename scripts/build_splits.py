"""Find the deals of the pools and of the hard splits, and compare them with the shipped ones.

    python scripts/build_splits.py [NAME ...]

All five take about 50 CPU minutes. A file is written only if it is missing: a split never changes.
For a pool, it also says how many of its task's test deals, all winnable, the same searches miss.
"""

import argparse
import sys
from typing import Any

import numpy as np

from fcgym import GameBatch
from fcgym.arrays import Array
from fcgym.env import TASKS
from fcgym.game.deals import LISTED_SPLITS, POOLS, SPLITS_FOLDER

CANDIDATES = {3: 204_000, 2: 256_000, 1: 1_060_000}
"""For each number of cells, how many of the first training deals its pool is taken from."""
SEARCHES: list[dict[str, Any]] = [{"max_nodes": 20_000}, {"beam_width": 128}, {"beam_width": 1024}]
HARD_SEARCHES: list[dict[str, Any]] = [*SEARCHES, {"max_nodes": 30_000_000}]
N_HARD = {"hard": 2000, "hard-validation": 1000}
BATCH = 4000


def settle(deals: Array, cells: int, searches: list[dict[str, Any]]) -> tuple[Array, Array]:
    """Which deals are won without take-back, and which are proved lost."""
    won, lost = np.zeros((2, len(deals)), np.bool_)
    for first in range(0, len(deals), BATCH):
        rows = np.arange(first, min(first + BATCH, len(deals)))
        for search in searches:
            games = GameBatch.from_deals(deals[rows], free_cells=cells, take_back=False)
            found = games.solve(**search)
            won[rows] = found.solvable
            lost[rows] = found.unsolvable
            rows = rows[~found.solvable & ~found.unsolvable]
    return won, lost


def print_share_missed(cells: int) -> None:
    (task,) = (task for task in TASKS.values() if task.options.get("deals") == POOLS[cells])
    won, _ = settle(np.fromiter(task.deals("test"), np.int64), cells, SEARCHES)
    print(f"  it misses {(~won).sum():,} of {len(won):,} winnable test deals: {1 - won.mean():.2%}")


def pool(cells: int) -> Array:
    deals = LISTED_SPLITS[POOLS[cells]] + np.arange(CANDIDATES[cells])
    won, lost = settle(deals, cells, SEARCHES)
    unknown = deals[~won & ~lost]
    print(f"{POOLS[cells]}: {won.sum():,} won, {lost.sum():,} lost, {len(unknown):,} unknown")
    print_share_missed(cells)
    return won


def hard(name: str) -> Array:
    first, size = LISTED_SPLITS[name], N_HARD[name]
    is_hard = np.empty(0, np.bool_)
    while is_hard.sum() < size:
        deals = first + len(is_hard) + np.arange(BATCH)
        won, lost = settle(deals, 3, HARD_SEARCHES)
        if not (won | lost).all():
            print(f"not settled with three cells: {deals[~won & ~lost]}")
        lost[lost] = settle(deals[lost], 4, HARD_SEARCHES)[0]
        is_hard = np.append(is_hard, lost)
    last = np.flatnonzero(is_hard)[size - 1]
    print(f"{name}: {size:,} deals, up to {first + last:,}")
    return is_hard[: last + 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(LISTED_SPLITS)}")
    arguments = parser.parse_args()
    cells_of = {name: cells for cells, name in POOLS.items()}
    for name in arguments.names or LISTED_SPLITS:
        if name not in LISTED_SPLITS:
            parser.error(f"unknown split {name!r}")
        bits = np.packbits(hard(name) if name in N_HARD else pool(cells_of[name]))
        path = SPLITS_FOLDER / f"{name}.npy"
        if not path.exists():
            np.save(path, bits)
        if not np.array_equal(np.load(path), bits):
            sys.exit(f"{name} differs from the shipped one")


if __name__ == "__main__":
    main()
