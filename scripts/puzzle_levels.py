"""Score chance and a shallow search on each level's test puzzles, as a Markdown table.

python scripts/puzzle_levels.py [COUNT]
"""

import sys
from typing import Any

import numpy as np

from fcgym import GameBatch
from fcgym.llm import puzzles
from fcgym.llm.levels import LEVELS, N_LEVELS
from fcgym.llm.scoring import board_of, chance

POSITIONS = 30


def searched(puzzle: dict[str, Any]) -> float:
    """Score the solver with a tiny budget. A position that it cannot refute counts as winnable."""
    board = board_of(puzzle)
    moves = board.legal_moves(take_back=False)
    boards = [board.play(move) for move in moves] if puzzle["kind"] == "move" else [board]
    found = GameBatch.from_boards(boards, take_back=False).solve(POSITIONS)
    if puzzle["kind"] == "plan":
        return float(found.solvable[0])
    if puzzle["kind"] == "verdict":
        return float(found.unsolvable[0] != puzzle["winnable"])
    is_right = np.array([str(move) in puzzle["winning_moves"].split() for move in moves])
    return float(is_right[found.solvable if found.solvable.any() else ~found.unsolvable].mean())


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    numbers = range(1, N_LEVELS + 1)
    print_row("kind", "level", *numbers)
    print("|---" * (N_LEVELS + 2) + "|")
    for kind, levels in LEVELS.items():
        print_row(f"`{kind}`", "ranks, cells", *(f"{e.ranks}, {e.free_cells}" for e in levels))
        made = [puzzles(kind, number, count, split="test") for number in numbers]
        for name, player in {"chance": chance, "search": searched}.items():
            print_row("", name, *(f"{np.mean([*map(player, some)]):.2f}" for some in made))


if __name__ == "__main__":
    main()
