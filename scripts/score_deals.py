"""Find the deals that the cell tasks are scored over, and compare them with the shipped ones.

    python scripts/score_deals.py min-free-cells-1-32000.txt

A deal counts if the solver has won it. On the validation split, the solver has the node budget that
the tasks allow for a training deal. On the test split, longer searches follow wherever the list of
fewest cells says that there is a win, which spares the long proofs. The file is written only if it
is missing: the scored deals never change.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np

from fcgym import GameBatch
from fcgym.env.tasks import SCORED_DEALS, SCORING_NODES

SEARCHES: list[dict[str, Any]] = [
    {"max_nodes": SCORING_NODES},
    *({"beam_width": width} for width in (256, 4096, 65_536)),
    {"max_nodes": 3_000_000},
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("list", type=Path)
    fewest = np.loadtxt(parser.parse_args().list, np.int64)[:, 1]
    won, rows = np.zeros(64_000, np.bool_), []
    for cells in (1, 2, 3):  # a win with fewer cells is one with more
        listed = np.pad(fewest <= cells, (0, len(won) - len(fewest)))
        for search in SEARCHES:
            deals = np.flatnonzero(~won & (listed | (search is SEARCHES[0]))) + 1
            games = GameBatch.from_deals(deals, free_cells=cells, take_back=False)
            won[deals - 1] = games.solve(**search).solvable
        test, validation = won.reshape(2, -1).sum(axis=1)
        missed = (listed & ~won).sum()
        print(f"{cells} cells: {test} test, {validation} validation, {missed} listed wins missed")
        rows.append(np.packbits(won))
    if not SCORED_DEALS.exists():
        np.save(SCORED_DEALS, rows)
    differences = np.bitwise_count(np.load(SCORED_DEALS) ^ rows).sum()
    sys.exit(f"{differences} deals differ from the shipped ones" if differences else 0)


if __name__ == "__main__":
    main()
