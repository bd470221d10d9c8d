"""Help for a player: the next move, or the next few."""

import threading
from dataclasses import dataclass

from fcgym.game.board import Board, automatic_move, checked_board
from fcgym.game.move import Move
from fcgym.game.replay import decisions
from fcgym.solver.batch import DEFAULT_MAX_NODES, checked_max_nodes
from fcgym.solver.solve import Verdict, solve

RESCUE_LENGTH = 5
_MAX_REMEMBERED = 100_000

# Two fresh searches can each send the player to the other's position. So hints follow the plans
# made so far, and a new plan stops where it meets an old one: every step is one nearer a win.
_planned_actions: dict[tuple[bytes, bool], int] = {}
_lock = threading.Lock()


@dataclass(frozen=True)
class Rescue:
    verdict: Verdict
    """ "unsolvable": there is no way out. "unknown": the solver could not tell."""
    moves: tuple[Move, ...]
    """The next five decisions of a way out, with the automatic moves around them."""


def hint(board: Board, take_back: bool = True, max_nodes: int = DEFAULT_MAX_NODES) -> Move | None:
    """A move that keeps the game winnable. None if it is won, or no way to win was found."""
    return next(iter(rescue(board, take_back, max_nodes).moves), None)


def rescue(board: Board, take_back: bool = True, max_nodes: int = DEFAULT_MAX_NODES) -> Rescue:
    """The start of a way out, or the reason why there is none to give."""
    board, max_nodes = checked_board(board), checked_max_nodes(max_nodes)
    start = board.autoplay()
    with _lock:
        if start.is_won or (start.key(), take_back) in _planned_actions:
            return Rescue("solvable", _follow_plan(board, take_back))
    solution = solve(board, take_back, max_nodes, short=True)
    if solution.verdict != "solvable":
        return Rescue(solution.verdict, ())
    with _lock:
        if len(_planned_actions) > _MAX_REMEMBERED:
            _planned_actions.clear()
        for _, position, move in decisions(board, solution.moves):
            if (position.key(), take_back) in _planned_actions:
                break
            _planned_actions[position.key(), take_back] = position.action(move)
        return Rescue("solvable", _follow_plan(board, take_back))


def _follow_plan(board: Board, take_back: bool) -> tuple[Move, ...]:
    moves: list[Move] = []
    decided = 0
    while not board.is_won:
        move = automatic_move(board)
        if move is None:
            if decided == RESCUE_LENGTH:
                break
            move = board.move(_planned_actions[board.key(), take_back])
            decided += 1
        moves.append(move)
        board = board.play(move)
    return tuple(moves)
