"""Verdicts for boards."""

import functools
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from fcgym.arrays import Array
from fcgym.game.board import Board, board_at, child_positions, positions_of
from fcgym.game.move import Move, unpack
from fcgym.game.replay import replay_packed
from fcgym.game.rules import Rules, board_rules
from fcgym.kernels import transcript
from fcgym.kernels.search import SOLVABLE, UNSOLVABLE
from fcgym.solver.batch import DEFAULT_MAX_NODES, Outcomes, solve_positions
from fcgym.solver.shortest import shortest_wins

Verdict: TypeAlias = Literal["solvable", "unsolvable", "unknown"]
VERDICTS: tuple[Verdict, ...] = ("unknown", "solvable", "unsolvable")
"""In the order of the kernel's codes."""


@dataclass(frozen=True)
class Solution:
    """What the solver found for one position."""

    verdict: Verdict
    """ "unsolvable" is a proof: the search was exhausted. "unknown" means that it hit a limit."""
    moves: tuple[Move, ...]
    """A win that the rules have replayed, with the automatic moves spelled out; or nothing."""
    length: int | None
    """Its decisions: a supermove is one, an automatic move none."""
    nodes: int
    """How many positions were expanded."""
    actions: tuple[int, ...] = ()
    """The same win as the default env's actions, without the automatic moves."""
    lower_bound: int | None = None
    """No win has fewer single-card moves. Only for a win that `single_cards` or `optimal` found."""

    @property
    def optimal(self) -> bool:
        """Whether it is proved that no win has fewer single-card moves than `len(moves)`."""
        return is_optimal(len(self.moves), self.lower_bound)


def is_optimal(n_moves: int, lower_bound: int | None) -> bool:
    return n_moves == lower_bound


@dataclass(frozen=True)
class Effort:
    """How far a search goes, and what it looks for. `solve` explains each."""

    max_nodes: int = DEFAULT_MAX_NODES
    short: bool = False
    single_cards: bool = False
    optimal: bool = False


class Solutions(Sequence[Solution]):
    """A `Solution` for each of n games, and the same as arrays."""

    def __init__(self, roots: Array, outcomes: Outcomes) -> None:
        self._roots, self._outcomes = roots, outcomes
        self.solvable: Array = outcomes.verdicts == SOLVABLE
        """bool (n,)"""
        self.unsolvable: Array = outcomes.verdicts == UNSOLVABLE
        """bool (n,). A game that is neither is unknown."""
        self.lengths: Array = outcomes.lengths
        """int64 (n,): the decisions of each win; 0 where there is none."""
        self.nodes: Array = outcomes.nodes
        """int64 (n,)"""

    @property
    def verdicts(self) -> list[Verdict]:
        """Each game's "solvable", "unsolvable" or "unknown"."""
        return [VERDICTS[code] for code in self._outcomes.verdicts.tolist()]

    @functools.cached_property
    def actions(self) -> Array:
        """int64 (n, longest): each win's actions, padded with -1."""
        table = np.full((len(self), self.lengths.max(initial=0)), -1)
        for i in np.flatnonzero(self.lengths).tolist():
            table[i, : self.lengths[i]] = self._actions_of(i)
        return table

    def _actions_of(self, index: int) -> Array:
        return replay_packed(board_at(self._roots, index), self._outcomes.moves[index]).actions

    def __len__(self) -> int:
        return len(self._roots)

    def __getitem__(self, index: Any) -> Any:
        i = range(len(self))[index]
        if isinstance(i, range):
            return [self[each] for each in i]
        return Solution(
            VERDICTS[self._outcomes.verdicts[i]],
            tuple(map(unpack, self._outcomes.moves[i].tolist())),
            int(self.lengths[i]) if self.solvable[i] else None,
            int(self.nodes[i]),
            tuple(self._actions_of(i).tolist()),
            self._outcomes.lower_bound(i),
        )


def solve(
    board: Board,
    take_back: bool = True,
    max_nodes: int = DEFAULT_MAX_NODES,
    short: bool = False,
    *,
    single_cards: bool = False,
    optimal: bool = False,
) -> Solution:
    """Find a win or prove that there is none.

    `short` spends more time on a win of few decisions or, with `single_cards`, of few moves of one
    card. `optimal` goes on until no win can have fewer of those, or `max_nodes` is reached.

    Raises:
        TypeError: if `board` is not a Board.
        ValueError: if `max_nodes` is out of range, or `single_cards` comes without `short`.
    """
    effort = Effort(max_nodes, short, single_cards, optimal)
    return solve_board(board, board_rules(take_back), effort)


def solve_board(board: Board, rules: Rules, effort: Effort) -> Solution:
    roots = positions_of([board])
    (solution,) = Solutions(roots, outcomes_of(roots, rules, effort))
    return solution


def outcomes_of(
    roots: Array, rules: Rules, effort: Effort, cancel: threading.Event | None = None
) -> Outcomes:
    if effort.optimal or (effort.short and effort.single_cards):
        return shortest_wins(roots, rules, effort.max_nodes, effort.optimal, cancel)
    if effort.single_cards:
        raise ValueError("single_cards goes with short; single_card_moves() spells any win out")
    return solve_positions(roots, rules, effort.max_nodes, effort.short, cancel)


def move_verdicts(
    boards: Sequence[Board],
    take_back: bool = True,
    max_nodes: int = DEFAULT_MAX_NODES,
    autoplay: bool = False,
) -> list[dict[Move, Verdict]]:
    """For each board, the verdict after each of its legal moves.

    With `autoplay` those are the env's, which leave out a take-back that would go home again.
    """
    positions = positions_of(boards)
    rules = Rules(autoplay=bool(autoplay), take_back=bool(take_back))
    parents, actions, after = child_positions(positions, rules)
    codes = solve_positions(after, rules, max_nodes).verdicts
    verdicts: list[dict[Move, Verdict]] = [{} for _ in positions]
    for parent, action, code in np.stack([parents, actions, codes], axis=1).tolist():
        move = unpack(transcript.pack_action(positions[parent : parent + 1], action))
        verdicts[parent][move] = VERDICTS[code]
    return verdicts
