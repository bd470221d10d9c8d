"""The solver's labels for a game that an agent played, in a time that is bounded for each game."""

from typing import NamedTuple

import numpy as np

from fcgym.arrays import Array
from fcgym.datasets.verdicts import MASKED, SOLVABLE, UNKNOWN, UNSOLVABLE, Verdicts
from fcgym.env.batch import GameBatch
from fcgym.game.rules import Rules
from fcgym.kernels.rules import N_ACTIONS
from fcgym.solver.backward import BackwardSearch

_QUICK_NODES = 300
_DEEPER_NODES = (3000, 30_000)
_SEARCHES_PER_GAME = 5
"""The node budget of all of a game's deeper searches, as a multiple of `max_nodes`."""
_WIDEST_BEAM, _NARROWEST_BEAM = 128, 8
_BEAM_PER_GAME = 40 * _WIDEST_BEAM
"""The total width of a game's beam searches, so a long game gets narrower beams."""
_NO_WIN = np.iinfo(np.int16).max


class Labels(NamedTuple):
    """Arrays with a row for each position, as docs/datasets.md lists them."""

    solver_actions: Array
    decisions_left: Array
    verdicts: Array


class GameLabeller:
    def __init__(self, rules: Rules, max_nodes: int, short: bool) -> None:
        self._rules = rules
        self._max_nodes = max_nodes
        self._short = short
        self._backward = BackwardSearch(rules, max_nodes)

    def labels(self, positions: GameBatch, played: Array) -> Labels:
        """Label one game's `positions`, in order of play. `played` has the action made in each."""
        n_open, win = self._not_proved_lost(positions, played)
        distinct, row_of = self._distinct(positions.take(slice(n_open)))
        parents, actions, children, _ = distinct.children()
        child_of = np.full((len(distinct), N_ACTIONS), -1)
        child_of[parents, actions] = np.arange(len(children))
        steps = child_of[row_of, played[:n_open]]

        moves = Verdicts(children)
        if n_open and n_open < len(positions):
            moves.codes[steps[-1]] = UNSOLVABLE
        if len(win):
            _add_win(moves, child_of[row_of[-1], win[0]], len(win) - 1)
        self._search(moves, children)
        if self._short:
            self._shorten(moves, distinct, child_of)

        # The shortest known win from each position, which may begin with the agent's own moves.
        lengths = np.full((len(distinct), N_ACTIONS), _NO_WIN)
        lengths[parents, actions] = np.where(moves.codes == SOLVABLE, moves.lengths + 1, _NO_WIN)
        for step in reversed(range(n_open - 1)):
            here = row_of[step], played[step]
            lengths[here] = min(lengths[here], lengths[row_of[step + 1]].min() + 1)

        verdicts = np.where(positions.masks(), UNSOLVABLE, MASKED).astype(np.int8)
        known = np.full(lengths.shape, MASKED)
        known[parents, actions] = moves.codes
        verdicts[:n_open] = np.where(lengths < _NO_WIN, SOLVABLE, known)[row_of]
        best, left = np.full((2, len(positions)), -1, np.int16)
        rows = np.flatnonzero(lengths.min(axis=1)[row_of] < _NO_WIN)
        best[rows], left[rows] = (
            lengths[row_of[rows]].argmin(axis=1),
            lengths[row_of[rows]].min(axis=1),
        )
        return Labels(best, left, verdicts)

    def _not_proved_lost(self, positions: GameBatch, played: Array) -> tuple[int, Array]:
        """The number of leading positions not proved lost, and a win from the last one, if found.

        One proof covers all the later positions, and every move in them.
        """
        found = self._backward.last_win(positions._state.positions)
        return found.lost_from, played[:0] if found.actions is None else found.actions

    def _distinct(self, positions: GameBatch) -> tuple[GameBatch, Array]:
        """The distinct positions, and each original's row among them. A game may loop."""
        if self._rules.mask_repeats:
            return positions, np.arange(len(positions))
        rows: dict[bytes, int] = {}
        row_of = np.array([rows.setdefault(key, len(rows)) for key in positions.keys()], np.int64)  # noqa: SIM118
        return positions.take(np.unique(row_of, return_index=True)[1]), row_of

    def _search(self, moves: Verdicts, children: GameBatch) -> None:
        rows = np.arange(len(children))
        moves.search(rows, min(_QUICK_NODES, self._max_nodes))
        limits = [limit for limit in _DEEPER_NODES if limit < self._max_nodes]
        budget = moves.n_searched + _SEARCHES_PER_GAME * self._max_nodes
        moves.deepen(rows, [*limits, self._max_nodes], budget)

    def _shorten(self, moves: Verdicts, positions: GameBatch, child_of: Array) -> None:
        width = np.clip(_BEAM_PER_GAME // max(len(positions), 1), _NARROWEST_BEAM, _WIDEST_BEAM)
        wins = positions.solve(beam_width=width)
        for row in np.flatnonzero(wins.solvable):
            _add_win(moves, child_of[row, wins.actions[row, 0]], wins.lengths[row] - 1)


def _add_win(moves: Verdicts, row: int, length: int) -> None:
    if moves.codes[row] == UNKNOWN or length < moves.lengths[row]:
        moves.codes[row], moves.lengths[row] = SOLVABLE, length
