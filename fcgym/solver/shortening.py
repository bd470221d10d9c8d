"""Cuts the detours out of the wandering solutions that long searches find."""

from collections import deque

from fcgym.arrays import Array
from fcgym.game.board import board_at, child_positions, positions_of
from fcgym.game.move import unpack
from fcgym.game.replay import decisions
from fcgym.game.rules import Rules
from fcgym.kernels.cards import DECK


def direct_actions(root: Array, moves: Array, rules: Rules) -> list[int]:
    """The shortest win that visits only a solution's positions and their children."""
    rules = rules.replace(autoplay=True)
    path = [board for _, board, _ in decisions(board_at(root), map(unpack, moves.tolist()))]
    nearby = child_positions(positions_of(path), rules)[2]
    unvisited = {under.tobytes() for under in nearby["under"]}
    queue: deque[tuple[Array, list[int]]] = deque([(path[0]._position, [])])
    while True:
        position, taken = queue.popleft()
        _, actions, after = child_positions(position, rules)
        for i, (action, under) in enumerate(zip(actions.tolist(), after["under"], strict=True)):
            if under.tobytes() in unvisited:
                unvisited.remove(under.tobytes())
                if after["home"][i] == DECK:
                    return [*taken, action]
                queue.append((after[i : i + 1], [*taken, action]))
