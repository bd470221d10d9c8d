"""Score chance and the agent `heuristic` on the puzzles of each level, as Markdown tables.

    python scripts/puzzle_levels.py [COUNT]

Each plays the puzzle's position to the end, and chance does so with random legal moves. A plan is
that game, and a move is its first. The heuristic's verdict is "yes" if it wins; chance's always is.
"""

import sys
from typing import Any

import numpy as np

from fcgym import Board, GameBatch, format_moves, spell_out
from fcgym.env import MAX_STEPS
from fcgym.llm import puzzles, score
from fcgym.llm.making import LEVELS
from fcgym_agents import load_agent

PLAYERS = {"chance": "random", "`heuristic`": "heuristic"}


def mean_score(kind: str, made: list[dict[str, Any]], name: str) -> float:
    agent = load_agent(name)
    boards = [Board.parse(puzzle["board"], puzzle["free_cells"]) for puzzle in made]
    games = GameBatch.from_boards(boards, take_back=False, mask_repeats=True)
    played = games.play_out(lambda some, _: agent.act(some.observe(), some.masks()), MAX_STEPS)
    scores = []
    for puzzle, board, actions, won in zip(made, boards, played, games.won, strict=True):
        moves = spell_out(board, actions[actions >= 0].tolist())
        answers = {"plan": format_moves(moves), "move": format_moves(moves[:1])}
        scores.append(score(puzzle, answers.get(kind, "yes" if won or name == "random" else "no")))
    return float(np.mean(scores))


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    for kind, levels in LEVELS.items():
        rows: dict[str, list[object]] = {f"`{kind}`": list(range(1, len(levels) + 1))}
        rows["ranks"] = [level.ranks for level in levels]
        rows["cells"] = [level.free_cells for level in levels]
        if kind != "plan":
            rows["least proof"] = [level.least_proof for level in levels]
        made = [puzzles(kind, number, count) for number in range(1, len(levels) + 1)]
        for player, name in PLAYERS.items():
            rows[player] = [f"{mean_score(kind, each, name):.2f}" for each in made]
        heading, *others = (f"| {name} | {' | '.join(map(str, rows[name]))} |" for name in rows)
        print(heading, "|---" * (len(levels) + 1) + "|", *others, "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
