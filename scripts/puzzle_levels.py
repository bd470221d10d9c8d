"""Score chance and the agent `heuristic` on the puzzles of each level, as a Markdown table.

    python scripts/puzzle_levels.py [COUNT]

Each plays the puzzle's position to the end, and chance does so with random legal moves. A plan is
that game, a move is its first, and a verdict is "yes" if it wins.
"""

import sys
from typing import Any

import numpy as np

from fcgym import Board, GameBatch, format_moves, spell_out
from fcgym.env import MAX_STEPS
from fcgym.llm import puzzles, score
from fcgym_agents import load_agent

KINDS = ("plan", "move", "verdict")
PLAYERS = {"chance": "random", "`heuristic`": "heuristic"}


def mean_score(kind: str, made: list[dict[str, Any]], agent: Any) -> float:
    boards = [Board.parse(puzzle["board"], puzzle["free_cells"]) for puzzle in made]
    games = GameBatch.from_boards(boards, take_back=False, mask_repeats=True)
    played = games.play_out(lambda some, _: agent.act(some.observe(), some.masks()), MAX_STEPS)
    scores = []
    for puzzle, board, actions, won in zip(made, boards, played, games.won, strict=True):
        moves = spell_out(board, actions[actions >= 0].tolist())
        answers = {"plan": format_moves(moves), "move": format_moves(moves[:1])}
        scores.append(score(puzzle, answers.get(kind, "yes" if won else "no")))
    return float(np.mean(scores))


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    names = [f"`{kind}`: {player}" for kind in KINDS for player in PLAYERS]
    print("| level |", " | ".join(names), "|\n|" + "---|" * (len(names) + 1))
    for level in range(1, 11):
        cells = []
        for kind in KINDS:
            made = puzzles(kind, level, count)
            cells += [f"{mean_score(kind, made, load_agent(a)):.2f}" for a in PLAYERS.values()]
        print(f"| {level} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
