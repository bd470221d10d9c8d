"""Compare the solver's verdicts, without take-back, with a list of the fewest cells deals need.

    python scripts/check_solver.py min-free-cells-1-32000.txt

Each line of the list has a deal's number and its fewest cells. Any disagreement gives exit code 1.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from fcgym.game.board import deal_positions
from fcgym.game.rules import Rules
from fcgym.kernels.search import SOLVABLE, UNKNOWN
from fcgym.solver.batch import solve_positions

DEALS_BY_CELLS = {0: 32_000, 1: 2_000, 2: 2_000, 3: 32_000, 4: 32_000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("list", type=Path)
    listed = np.loadtxt(parser.parse_args().list, np.int64)
    all_agree = True
    print("cells   deals  solvable  unknown  disagreements")
    for cells, n_deals in DEALS_BY_CELLS.items():
        deals, fewest = listed[:n_deals].T
        verdicts = solve_positions(deal_positions(deals, cells), Rules(take_back=False)).verdicts
        solvable, unknown = verdicts == SOLVABLE, verdicts == UNKNOWN
        wrong = deals[~unknown & (solvable != (fewest <= cells))].tolist()
        counts = f"{cells:5}{len(deals):8,}{solvable.sum():10,}{unknown.sum():9,}{len(wrong):15,}"
        print(counts, *wrong[:10], flush=True)
        all_agree &= not wrong
    sys.exit(not all_agree)


if __name__ == "__main__":
    main()
