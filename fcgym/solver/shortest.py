"""Wins in few single-card moves, and the proof that none has fewer."""

import threading

import numpy as np

from fcgym.arrays import Array
from fcgym.game.board import board_at
from fcgym.game.move import unpack
from fcgym.game.replay import env_actions, single_card_moves
from fcgym.game.rules import Rules
from fcgym.kernels import bound, layers
from fcgym.kernels.cards import DECK, N_CARDS
from fcgym.kernels.rules import autoplay_many
from fcgym.kernels.search import SOLVABLE
from fcgym.kernels.seen import NONE
from fcgym.solver.batch import (
    DEFAULT_MAX_NODES,
    Outcomes,
    check_cancel,
    enough_memory,
    solve_positions,
)
from fcgym.solver.weights import load_weights

_FIRST_WIDTH, _WIDENING = 2048, 4
_BEAM_NODES = 2_000_000
"""The node limit of the first beam, whatever `max_nodes` is."""
_LONGEST = 1000
_NODES_BETWEEN_PAUSES = 20_000


class _Search:
    """Narrows the bounds on a position's shortest win. Lengths omit the initial automatic moves."""

    def __init__(self, max_nodes: int, rules: Rules, cancel: threading.Event | None) -> None:
        self._max_nodes, self._cancel = max_nodes, cancel
        with enough_memory(max_nodes):
            self._layers = layers.new_layers(max(max_nodes, _BEAM_NODES), load_weights("short"))
        self._layers.state["switches"] = rules.switches

    def start(self, root: Array, actions: Array | list[int], length: int) -> None:
        """Start from a position and a known win of `length` single-card moves."""
        self._root = root.copy()
        autoplay_many(self._root)
        self.automatic = (int(self._root["home"][0]) ^ int(root["home"][0])).bit_count()
        self.actions, self.upper, self.nodes = actions, length - self.automatic, 0
        detours = bound.tabulate_detours(self._root, self._layers.bound, self._layers.detours)
        self.lower = self._first_lower = N_CARDS - int(self._root["home"][0]).bit_count() + detours

    def _run(self, longest: int, width: int, max_nodes: int) -> bool:
        """Look for a win of at most `longest` moves. Return whether there was room to finish."""
        state, longest = self._layers.state[0], min(longest, _LONGEST)
        state["longest"], state["width"], state["max_nodes"] = longest, width, max_nodes
        layers.start_layers(self._layers, self._root, self._first_lower)
        self._n_counted = 0
        return self._finish()

    def _finish(self) -> bool:
        state = self._layers.state[0]
        end = layers.PAUSED
        while end == layers.PAUSED:
            check_cancel(self._cancel)
            end = layers.search_layers(self._layers, self._root, _NODES_BETWEEN_PAUSES)
        self.nodes += int(state["n_nodes"]) - self._n_counted
        self._n_counted = int(state["n_nodes"])
        if state["best_win"] != NONE:
            actions = np.empty(_LONGEST, np.int16)
            self.actions = actions[: layers.best_actions(self._layers, actions)]
            self.upper = int(state["longest"]) + 1
        if end == layers.FINISHED and not state["has_dropped"]:
            self.lower = max(self.lower, int(state["longest"]) + 1)
        return end == layers.FINISHED

    def shorten(self) -> None:
        if self.lower < self.upper:
            self._run(self.upper - 1, _FIRST_WIDTH, _BEAM_NODES)

    def prove(self) -> None:
        # Each move of slack more than doubles a full search, so widen the beam while that helps.
        width, before = _FIRST_WIDTH, None
        while self.lower < self.upper and self.upper != before:
            width, before = width * _WIDENING, self.upper
            self._run(self.upper - 1, width, self._max_nodes)
        if self.lower == self.upper:
            return
        layers.take_up_dropped(self._layers)
        if not self._finish():
            # Out of room. Searches with lower limits raise the lower bound, and may find a win.
            while self.lower < min(self.upper, _LONGEST):
                if not self._run(self.lower, 0, self._max_nodes):
                    break


def shortest_wins(
    roots: Array,
    rules: Rules,
    max_nodes: int = DEFAULT_MAX_NODES,
    prove: bool = True,
    cancel: threading.Event | None = None,
) -> Outcomes:
    """Solve each root, with a win in single-card moves and a lower bound on their number."""
    outcomes = solve_positions(roots, rules, max_nodes, cancel=cancel)
    outcomes.lower_bounds = np.zeros(len(roots), np.int64)
    search = _Search(max_nodes, rules, cancel)
    for i in np.flatnonzero((outcomes.verdicts == SOLVABLE) & (roots["home"] != DECK)).tolist():
        check_cancel(cancel)
        root, board = roots[i : i + 1], board_at(roots, i)
        singles = single_card_moves(board, map(unpack, outcomes.moves[i].tolist()))
        first = env_actions(board, singles)
        outcomes.replace(i, root, first, rules)
        search.start(root, first, len(outcomes.moves[i]))
        search.shorten()
        if prove:
            search.prove()
        outcomes.replace(i, root, search.actions, rules)
        outcomes.nodes[i] += search.nodes
        outcomes.lower_bounds[i] = search.automatic + search.lower
    return outcomes
