"""The solver's public interface: verdicts and solutions for boards."""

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
"""The verdicts, indexed by the kernel's codes."""


@dataclass(frozen=True)
class Solution:
    """The solver's result for one position: a verdict and, if one was found, a win."""

    verdict: Verdict
    """The solver's verdict: "solvable", "unsolvable" or "unknown".

    "unsolvable" is a proof by exhaustive search. "unknown" means that the search hit a limit.
    """
    moves: tuple[Move, ...]
    """The winning moves, automatic ones included, checked by replay. Empty if no win was found."""
    length: int | None
    """The number of decisions in the win, or None if no win was found.

    A move of several cards counts as one decision, and an automatic move as none.
    """
    nodes: int
    """The number of positions that the search expanded."""
    actions: tuple[int, ...] = ()
    """The win as the default env's action numbers, without the automatic moves."""
    lower_bound: int | None = None
    """A proved lower bound on the number of single-card moves in any win.

    The bound is None unless the win was found with `single_cards` or `optimal`.
    """

    @property
    def optimal(self) -> bool:
        """Whether it is proved that no win has fewer single-card moves than `len(moves)`."""
        return is_optimal(len(self.moves), self.lower_bound)


def is_optimal(n_moves: int, lower_bound: int | None) -> bool:
    return n_moves == lower_bound


@dataclass(frozen=True)
class Effort:
    """How far a search goes, and what it looks for. `solve` explains each field."""

    max_nodes: int = DEFAULT_MAX_NODES
    short: bool = False
    single_cards: bool = False
    optimal: bool = False


class Solutions(Sequence[Solution]):
    """A sequence with a `Solution` for each of n games, which also gives the results as arrays.

    `GameBatch.solve` returns a `Solutions`.
    """

    def __init__(self, roots: Array, outcomes: Outcomes) -> None:
        self._roots, self._outcomes = roots, outcomes
        self.solvable: Array = outcomes.verdicts == SOLVABLE
        """Whether a win was found for each game, as bool (n,)."""
        self.unsolvable: Array = outcomes.verdicts == UNSOLVABLE
        """Whether each game is proved lost, as bool (n,).

        A game that is neither solvable nor unsolvable has the verdict "unknown".
        """
        self.lengths: Array = outcomes.lengths
        """The number of decisions in each game's win, as int64 (n,); 0 where no win was found."""
        self.nodes: Array = outcomes.nodes
        """The number of positions that the search expanded for each game, as int64 (n,)."""

    @property
    def verdicts(self) -> list[Verdict]:
        """Each game's verdict: "solvable", "unsolvable" or "unknown"."""
        return [VERDICTS[code] for code in self._outcomes.verdicts.tolist()]

    @functools.cached_property
    def actions(self) -> Array:
        """The env's actions for each game's win, as int64 (n, longest win), padded with -1."""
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
    """Search for a win from a board, or prove that there is none, and return a `Solution`.

    Args:
        board: the position to solve.
        take_back: whether a card may move from a foundation back to a column.
        max_nodes: the limit on the positions that a search visits, from 1 to 200,000,000 and
            8,000,000 by default. If no win is found within the limit, the verdict is "unknown".
        short: whether to spend more time looking for a win with few decisions (moves that are not
            automatic).
        single_cards: whether `short` looks for few single-card moves instead of few decisions.
        optimal: whether to search on until no win can have fewer single-card moves, or until
            `max_nodes` is reached. `Solution.optimal` says whether the proof was completed.

    Raises:
        TypeError: if `board` is not a Board.
        ValueError: if `max_nodes` is out of range, or `single_cards` is given with neither `short`
            nor `optimal`.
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
    """Return a dict for each board that maps each legal move to the solver's verdict after it.

    Args:
        boards: the positions whose moves are judged.
        take_back: whether a card may move from a foundation back to a column.
        max_nodes: the limit on the positions that the search after each move visits, 8,000,000 by
            default.
        autoplay: whether to list the moves that an env with autoplay allows, which leave out taking
            back a card that would go straight to its foundation again.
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
