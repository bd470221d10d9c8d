"""Help for a player: the next move, or the next few.

Two fresh searches can each send the player to the other's position, so a hint is not the first
move of a solution. It leads toward a *goal*: a position nearby that has fewer breaks, and that the
solver wins. docs/solver.md says why following hints cannot circle.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fcgym.arrays import Array
from fcgym.game.board import Board, automatic_move, checked_board, child_positions, positions_of
from fcgym.game.move import Move
from fcgym.game.rules import Rules, board_rules
from fcgym.kernels.position import count_breaks, sort_piles
from fcgym.kernels.search import SOLVABLE
from fcgym.solver.batch import DEFAULT_MAX_NODES, beam_positions, checked_max_nodes, solve_positions
from fcgym.solver.solve import VERDICTS, Verdict

RESCUE_LENGTH = 5
_FIRST_REACH = 2
"""How many decisions ahead the first stage looks for goals. Each later stage adds one."""
_BEAM_WIDTH = 32
_FIRST_NODES = 1000


@dataclass(frozen=True)
class Rescue:
    """The result of `rescue`: the solver's verdict on a position, and the first moves of a win."""

    verdict: Verdict
    """The solver's verdict: "solvable", "unsolvable" (proved lost) or "unknown" (undecided)."""
    moves: tuple[Move, ...]
    """The next moves of a win: up to five decisions, and the automatic moves around them.

    The tuple is empty if the position is already won, or no win was found.
    """


class _Goals(NamedTuple):
    positions: Array
    distances: Array
    first_actions: Array
    are_all: bool
    """Whether a deeper search would find no more goals."""


def hint(board: Board, take_back: bool = True, max_nodes: int = DEFAULT_MAX_NODES) -> Move | None:
    """Return a move that keeps the game winnable, or None if the game is won or no win is found.

    The hint depends only on the arguments, and following hints wins without repeating a position.
    If autoplay would send a card to the foundations, that move is the hint.

    Args:
        board: the position.
        take_back: whether a card may move from a foundation back to a column.
        max_nodes: the limit on the positions that each search visits, 8,000,000 by default.
    """
    moves = way_out(board, board_rules(take_back), max_nodes, n_decisions=1).moves
    return moves[0] if moves else None


def rescue(board: Board, take_back: bool = True, max_nodes: int = DEFAULT_MAX_NODES) -> Rescue:
    """Return the solver's verdict on a board and, if it is winnable, the first moves of a win.

    The moves are those that repeated calls of `hint` give, for up to five decisions (moves that are
    not automatic). The arguments are the same as for `hint`.
    """
    return way_out(board, board_rules(take_back), max_nodes)


def way_out(
    board: Board, rules: Rules, max_nodes: int = DEFAULT_MAX_NODES, n_decisions: int = RESCUE_LENGTH
) -> Rescue:
    board = checked_board(board)
    max_nodes = checked_max_nodes(max_nodes)
    rules = rules.replace(autoplay=True)
    moves: list[Move] = []
    decided = 0
    while not board.is_won:
        move = automatic_move(board)
        if move is None:
            if decided == n_decisions:
                break
            verdict, action = _next_action(positions_of([board]), rules, max_nodes)
            if action is None:
                return Rescue("solvable", tuple(moves)) if decided else Rescue(verdict, ())
            move = board.move(action)
            decided += 1
        moves.append(move)
        board = board.play(move)
    return Rescue("solvable", tuple(moves))


def _next_action(root: Array, rules: Rules, max_nodes: int) -> tuple[Verdict, int | None]:
    """Head for the goal with the shortest whole game, in the first stage that wins any goal."""
    stages = itertools.islice(_goals_within_reach(root, rules), _FIRST_REACH - 1, None)
    for stage, goals in enumerate(stages):
        nodes = min(_FIRST_NODES << stage, max_nodes)
        if stage == 0:
            outcomes = beam_positions(goals.positions, rules, _BEAM_WIDTH)
        else:
            outcomes = solve_positions(goals.positions, rules, nodes)
        won = np.flatnonzero(outcomes.verdicts == SOLVABLE)
        if len(won):
            best = won[np.argmin(goals.distances[won] + outcomes.lengths[won])]
            return "solvable", int(goals.first_actions[best])

        if stage == 0:
            verdict = VERDICTS[solve_positions(root, rules, max_nodes).verdicts[0]]
            if verdict != "solvable":
                return verdict, None
        elif goals.are_all and nodes == max_nodes:
            break
    return "unknown", None


def _goals_within_reach(root: Array, rules: Rules) -> Iterator[_Goals]:
    """Yield the positions with fewer breaks within one decision, then within two, and so on."""
    root_breaks = _breaks_of(root)[0]
    seen = {root["under"].tobytes()}
    level, first_actions = root, None
    goals = _Goals(root[:0], np.empty(0, np.int64), np.empty(0, np.int64), False)
    for distance in itertools.count(1):
        parents, actions, children = child_positions(level, rules)
        firsts = actions if first_actions is None else first_actions[parents]
        is_new = np.zeros(len(children), np.bool_)
        for row, under in enumerate(children["under"]):
            is_new[row] = under.tobytes() not in seen
            seen.add(under.tobytes())
        is_goal = is_new & (_breaks_of(children) < root_breaks)
        level = children[is_new & ~is_goal]
        first_actions = firsts[is_new & ~is_goal]

        found = children[is_goal]
        sort_piles(found)  # so that a goal is judged the same, whichever way led to it
        goals = _Goals(
            np.concatenate([goals.positions, found]),
            np.concatenate([goals.distances, np.full(len(found), distance)]),
            np.concatenate([goals.first_actions, firsts[is_goal]]),
            are_all=not len(level),
        )
        yield goals


def _breaks_of(positions: Array) -> Array:
    counts = np.empty(len(positions), np.int64)
    count_breaks(positions, counts)
    return counts
