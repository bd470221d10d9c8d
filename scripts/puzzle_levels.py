"""Score chance, fixed rules and a regression on each level's test puzzles, as Markdown tables.

    python scripts/puzzle_levels.py [COUNT]

The regression is fitted to twice as many training puzzles of the same level. Its features are
read off the board, with no look-ahead, and are not those by which puzzles are filtered. A fixed
rule takes the most or the least of one feature; the best on the training puzzles is shown.
"""

import sys
from typing import Any

import numpy as np
from scipy.optimize import minimize

import fcgym
from fcgym import Board, Card, Move
from fcgym.arrays import Array
from fcgym.llm import puzzles
from fcgym.llm.levels import LEVELS
from fcgym.llm.scoring import board_of, chance

Puzzle = dict[str, Any]
Choice = tuple[Array, Array]
"""A puzzle's possible answers: the features (n, f) of each, and whether it is right (n,)."""
RIDGE = 3.0


def fits(card: Card, host: Card) -> bool:
    return host.rank == card.rank + 1 and host.is_red != card.is_red


def of_board(board: Board) -> list[float]:
    tops = [column[-1] for column in board.columns if column]
    free = [*tops, *(card for card in board.cells if card is not None)]
    pairs = [pair for c in board.columns for pair in zip(c[1:], c, strict=False)]
    depths = [
        len(column) - 1 - height
        for column in board.columns
        for height, card in enumerate(column)
        if card.rank == board.foundations[card % 4] + 1
    ]
    return [
        sum(fits(card, host) for card in free for host in tops),
        sum(fits(card, host) for card, host in pairs),
        sum(card.rank > host.rank for card, host in pairs),
        sum(card.rank for card in tops),
        sum(card.rank == 13 for card in tops),
        sum(column[0].rank for column in board.columns if column),
        sum(card.rank for card in free[len(tops) :]),
        len(tops),
        len(free),
        sum(depths),
        min(depths),
        max(map(len, board.columns)),
        board.cards_home,
    ]


def of_move(board: Board, move: Move) -> list[float]:
    """These levels have no cells."""
    goes_home = move.target >= len(board.columns)
    source, target = board.columns[move.source], () if goes_home else board.columns[move.target]
    tops = [column[-1] for column in board.columns if column]
    beneath = source[-2:-1]
    return [
        len(source),
        len(target),
        not target,
        goes_home,
        source[-1].rank,
        min(card.rank for card in source),
        min((card.rank for card in target), default=14),
        sum(card.rank for card in source) / len(source),
        sum(card.rank for card in beneath),
        any(fits(source[-1], card) for card in beneath),
        any(fits(card, top) for card in beneath for top in tops),
        any(fits(top, card) for card in beneath for top in tops),
        any(card.rank == board.foundations[card % 4] + 1 for card in beneath),
        any(card.rank == board.foundations[card % 4] + 1 for card in source),
        any(card.rank == board.foundations[card % 4] + 1 for card in target),
        sum(fits(source[-1], top) for top in tops),
        sum(fits(top, source[-1]) for top in tops),
    ]


def choice_of(puzzle: Puzzle) -> Choice:
    board = board_of(puzzle)
    if puzzle["kind"] == "verdict":
        features = np.array([1, *of_board(board)], float)
        return np.array([features, 0 * features]), np.array([True, False]) == puzzle["winnable"]
    moves = board.legal_moves(take_back=False)
    is_right = [str(move) in puzzle["winning_moves"].split() for move in moves]
    return np.array([of_move(board, move) for move in moves], float), np.array(is_right)


def mean_score(choices: list[Choice], weights: Array) -> float:
    """Ties are broken at random."""
    scores = [(features @ weights, is_right) for features, is_right in choices]
    return float(np.mean([is_right[each == each.max()].mean() for each, is_right in scores]))


def regression(choices: list[Choice]) -> Array:
    """Logistic, on each pair of a right answer and a wrong one."""
    gaps = np.array([f - g for x, right in choices for f in x[right] for g in x[~right]])
    scales = np.sqrt((gaps**2).mean(axis=0)) + 1e-6

    def loss(weights: Array) -> float:
        return float(np.logaddexp(0, -gaps / scales @ weights).sum() + RIDGE * weights @ weights)

    return np.asarray(minimize(loss, np.zeros(len(scales)), method="L-BFGS-B").x / scales)


def best_rule(kind: str, choices: list[Choice]) -> Array:
    rules = np.eye(choices[0][0].shape[1])
    if kind == "verdict":  # yes if the feature is above its mean
        rules[1:, 0] = -np.mean([features[0, 1:] for features, _ in choices], axis=0)
    return np.asarray(max([*rules, *-rules], key=lambda rule: mean_score(choices, rule)))


def median_proof(made: list[Puzzle]) -> int:
    """The positions that the solver visits to show that a losing move or position is lost."""
    boards = []
    for puzzle in made:
        board = board_of(puzzle)
        moves = board.legal_moves(take_back=False) if puzzle["kind"] == "move" else []
        boards += [board.play(move) for move in moves] or [board]
    found = fcgym.GameBatch.from_boards(boards, take_back=False).solve()
    return int(np.median(found.nodes[found.unsolvable]))


def column(kind: str, number: int, count: int) -> dict[str, object]:
    level = LEVELS[kind][number - 1]
    test = puzzles(kind, number, count, split="test")
    cells: dict[str, object] = {f"`{kind}`": number, "ranks": level.ranks}
    cells["cells"] = level.free_cells
    if kind == "plan":
        cells["moves"] = int(np.median([len(puzzle["answer"].split()) for puzzle in test]))
    else:
        cells["proof"] = median_proof(test)
    cells["chance"] = f"{np.mean([chance(puzzle) for puzzle in test]):.2f}"
    if kind != "plan":
        seen = [choice_of(puzzle) for puzzle in puzzles(kind, number, 2 * count)]
        unseen = [choice_of(puzzle) for puzzle in test]
        cells["best fixed rule"] = f"{mean_score(unseen, best_rule(kind, seen)):.2f}"
        cells["regression"] = f"{mean_score(unseen, regression(seen)):.2f}"
    return cells


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    for kind, levels in LEVELS.items():
        columns = [column(kind, number, count) for number in range(1, len(levels) + 1)]
        heading, *rows = (
            f"| {name} | {' | '.join(str(each[name]) for each in columns)} |" for name in columns[0]
        )
        print(heading, "|---" * (len(levels) + 1) + "|", *rows, "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
