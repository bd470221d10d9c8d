"""Finds a game's last winnable position, for about the cost of one proof."""

from typing import NamedTuple

import numpy as np

from fcgym.arrays import Array
from fcgym.game.rules import Rules
from fcgym.kernels import search
from fcgym.kernels.frontier import new_frontier
from fcgym.solver.batch import LARGEST_MAX_NODES, NODES_BETWEEN_PAUSES, enough_memory
from fcgym.solver.weights import load_weights
from fcgym.usage import note_solver


class LastWin(NamedTuple):
    lost_from: int
    """The index from which all positions are proved lost; the number of positions if none is."""
    actions: Array | None
    """A win from the position before `lost_from`, if one was found."""
    is_shut_in: bool
    """Given a win: whether only the repeat mask bars a return from lost to winnable positions."""


class BackwardSearch:
    """A search that reuses its memory between games. Each position may add `max_nodes` nodes."""

    def __init__(self, rules: Rules, max_nodes: int) -> None:
        self._rules = rules
        self._max_nodes = max_nodes
        room = min(2 * max_nodes, LARGEST_MAX_NODES)
        with enough_memory(max_nodes):
            self._frontier = new_frontier(room, load_weights("fast"))
            self._actions = np.empty(room, np.int16)

    def last_win(self, positions: Array) -> LastWin:
        """Find the last winnable one of a game's positions, given in the order of play."""
        note_solver()
        repeats = positions["hash"].copy() if self._rules.mask_repeats else np.zeros(0, np.int64)
        progress = np.zeros(1, search.PROGRESS)
        progress["root"] = len(positions) - 1
        verdict = search.SEARCHING
        while verdict == search.SEARCHING:
            verdict, length, first_barred = search.search_backward(
                self._frontier,
                progress,
                positions,
                repeats,
                self._rules.switches,
                self._max_nodes,
                self._actions,
                NODES_BETWEEN_PAUSES,
            )
        lost_from = int(progress["root"][0]) + 1
        actions = self._actions[:length].copy() if verdict == search.SOLVABLE else None
        return LastWin(lost_from, actions, first_barred < lost_from)
