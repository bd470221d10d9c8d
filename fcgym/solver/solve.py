"""Verdicts for boards."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from fcgym.game.board import Board, child_positions, positions_of
from fcgym.game.move import Move, unpack
from fcgym.kernels import transcript
from fcgym.solver.batch import DEFAULT_MAX_NODES, Outcomes, solve_positions

Verdict: TypeAlias = Literal["solvable", "unsolvable", "unknown"]
VERDICTS: tuple[Verdict, ...] = ("unknown", "solvable", "unsolvable")
"""In the order of the kernel's codes."""


@dataclass(frozen=True)
class Solution:
    verdict: Verdict
    """ "unsolvable" is a proof: the search was exhausted. "unknown" means that it hit a limit."""
    moves: tuple[Move, ...]
    """A win that the rules have replayed, with the automatic moves spelled out; or nothing."""
    length: int | None
    """Its decisions: a supermove is one, an automatic move none."""
    nodes: int
    """How many positions were expanded."""


def solve(
    board: Board, take_back: bool = True, max_nodes: int = DEFAULT_MAX_NODES, short: bool = False
) -> Solution:
    """Find a win or prove that there is none. `short` spends more time on a shorter one."""
    return solution_at(solve_positions(positions_of([board]), take_back, max_nodes, short), 0)


def move_verdicts(
    boards: Sequence[Board], take_back: bool = True, max_nodes: int = DEFAULT_MAX_NODES
) -> list[dict[Move, Verdict]]:
    """For each board, the verdict after each of its legal moves."""
    positions = positions_of(boards)
    parents, actions, after = child_positions(positions, take_back, autoplay=False)
    codes = solve_positions(after, take_back, max_nodes).verdicts
    verdicts: list[dict[Move, Verdict]] = [{} for _ in positions]
    for parent, action, code in np.stack([parents, actions, codes], axis=1).tolist():
        move = unpack(transcript.pack_action(positions[parent : parent + 1], action))
        verdicts[parent][move] = VERDICTS[code]
    return verdicts


def solution_at(outcomes: Outcomes, index: int) -> Solution:
    verdict = VERDICTS[outcomes.verdicts[index]]
    moves = tuple(map(unpack, outcomes.moves[index].tolist()))
    length = int(outcomes.lengths[index]) if verdict == "solvable" else None
    return Solution(verdict, moves, length, int(outcomes.nodes[index]))
