"""Drives the search kernels over packed positions, returning to Python often enough for Ctrl-C."""

import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass

import numpy as np

from fcgym.arrays import Array
from fcgym.errors import whole_number
from fcgym.game.replay import spell_out_packed
from fcgym.game.rules import Rules
from fcgym.kernels import search, transcript
from fcgym.kernels.cards import DECK
from fcgym.kernels.frontier import new_frontier
from fcgym.kernels.seen import NONE
from fcgym.solver.shortening import direct_actions
from fcgym.solver.weights import load_weights
from fcgym.usage import note_solver

DEFAULT_MAX_NODES = 8_000_000
LARGEST_MAX_NODES = 200_000_000
BEAM_WIDTH = 1024

_FIRST_TRY_NODES = 20_000
NODES_BETWEEN_PAUSES = 100_000
_LONGEST_BEAM = 150


@dataclass
class Outcomes:
    """What the solver found, with an element for each position."""

    verdicts: Array
    nodes: Array
    lengths: Array
    moves: list[Array]
    """Each win's packed moves, with the automatic moves spelled out."""
    lower_bounds: Array | None = None
    """Lower bounds on any win's single-card moves. None unless the search minimised those moves."""

    def replace(self, index: int, root: Array, actions: Array | list[int], rules: Rules) -> None:
        """Replace a position's win with `actions`, after checking them by replay."""
        moves = spell_out_packed(root, actions, rules)
        end = root.copy()
        if transcript.replay_moves(end, moves, rules.switches) < len(moves) or end["home"] != DECK:
            raise RuntimeError("the rules refused a shorter solution: this is a bug in fcgym")
        self.moves[index] = moves
        self.lengths[index] = len(actions)

    def lower_bound(self, index: int) -> int | None:
        """A position's lower bound, or None unless a search for few single-card moves won it."""
        if self.lower_bounds is None or self.verdicts[index] != search.SOLVABLE:
            return None
        return int(self.lower_bounds[index])


def _no_repeats(n_roots: int) -> Array:
    """An empty `repeats`, which has a row per root of the barred hashes, padded with zeros."""
    return np.zeros((n_roots, 0), np.int64)


def checked_max_nodes(max_nodes: object) -> int:
    return whole_number("max_nodes", max_nodes, 1, LARGEST_MAX_NODES)


def solve_positions(
    roots: Array,
    rules: Rules,
    max_nodes: int = DEFAULT_MAX_NODES,
    short: bool = False,
    cancel: threading.Event | None = None,
    repeats: Array | None = None,
) -> Outcomes:
    """Solve each root. The search uses autoplay whatever the rules say, which never costs a win."""
    repeats = _no_repeats(len(roots)) if repeats is None else repeats
    max_nodes = checked_max_nodes(max_nodes)
    weights = load_weights("fast")
    # Nearly all searches are small, so try with little memory first. A retry with the full memory
    # repeats the same steps, so the result is that of one search.
    outcomes = best_first(roots, rules, min(max_nodes, _FIRST_TRY_NODES), weights, cancel, repeats)
    hard = np.flatnonzero(outcomes.verdicts == search.UNKNOWN)
    if len(hard) and max_nodes > _FIRST_TRY_NODES:
        again = best_first(roots.take(hard), rules, max_nodes, weights, cancel, repeats[hard])
        outcomes.verdicts[hard], outcomes.nodes[hard] = again.verdicts, again.nodes
        outcomes.lengths[hard] = again.lengths
        for index, moves in zip(hard, again.moves, strict=True):
            outcomes.moves[index] = moves
    unlimited = ~repeats.any(axis=1) & rules.supermoves
    for i in np.flatnonzero(unlimited & (outcomes.lengths > _LONGEST_BEAM)).tolist():
        root = roots[i : i + 1]
        outcomes.replace(i, root, direct_actions(root, outcomes.moves[i], rules), rules)
    if short:
        Beam(BEAM_WIDTH).improve(outcomes, roots, rules, outcomes.lengths - 1, repeats, cancel)
    return outcomes


def best_first(
    roots: Array,
    rules: Rules,
    max_nodes: int,
    weights: Array,
    cancel: threading.Event | None = None,
    repeats: Array | None = None,
) -> Outcomes:
    note_solver()
    repeats = _no_repeats(len(roots)) if repeats is None else repeats
    with enough_memory(max_nodes):
        frontier = new_frontier(max_nodes, weights)
    progress = np.zeros(1, search.PROGRESS)
    results = np.zeros(len(roots), search.RESULT)
    moves = np.empty(128 * len(roots) + 512, np.int16)
    while progress["root"][0] < len(roots):
        check_cancel(cancel)
        if (wanted := progress["moves_wanted"][0]) > len(moves):
            moves = np.resize(moves, 2 * wanted)
        actions = np.empty_like(moves)
        search.search_many(
            frontier,
            progress,
            roots,
            repeats,
            rules.switches,
            results,
            actions,
            moves,
            NODES_BETWEEN_PAUSES,
        )
    if (results["verdict"] == search.FAILED_REPLAY).any():
        raise RuntimeError("the rules refused a solution: this is a bug in fcgym")
    ends = results["moves_end"].tolist()
    solutions = [moves[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    return Outcomes(results["verdict"], results["nodes"], results["length"], solutions)


class Beam:
    """A beam search that reuses its memory from one position to the next."""

    def __init__(self, width: int, weights: Array | None = None) -> None:
        self._width = width
        weights = load_weights("short") if weights is None else weights
        self._frontier = new_frontier(width * _LONGEST_BEAM, weights, n_recent=2 * width)
        self.nodes = 0
        """The number of nodes of the last search."""

    def actions(
        self, root: Array, rules: Rules, limit: int = _LONGEST_BEAM, repeats: Array | None = None
    ) -> Array | None:
        """A win of at most `limit` decisions under autoplay, if the beam finds one."""
        note_solver()
        actions = np.empty(min(limit, _LONGEST_BEAM), np.int16)
        repeats = _no_repeats(1) if repeats is None else repeats
        length, self.nodes = search.beam_search(
            self._frontier, root, repeats[0], rules.switches, self._width, actions
        )
        return None if length == NONE else actions[:length]

    def improve(
        self,
        outcomes: Outcomes,
        roots: Array,
        rules: Rules,
        limits: Array,
        repeats: Array,
        cancel: threading.Event | None = None,
    ) -> None:
        """Give each root a win of at most its limit of decisions, if the beam finds one."""
        for i in np.flatnonzero(limits > 0).tolist():
            check_cancel(cancel)
            root = roots[i : i + 1]
            actions = self.actions(root, rules, limits[i], repeats[i : i + 1])
            outcomes.nodes[i] += self.nodes
            if actions is not None:
                outcomes.verdicts[i] = search.SOLVABLE
                outcomes.replace(i, root, actions, rules)


def beam_positions(
    roots: Array, rules: Rules, width: int, repeats: Array | None = None
) -> Outcomes:
    """Run only the beam search, which finds short wins and proves no position lost."""
    repeats = _no_repeats(len(roots)) if repeats is None else repeats
    verdicts = np.full(len(roots), search.UNKNOWN)
    nodes, lengths = np.zeros((2, len(roots)), np.int64)
    outcomes = Outcomes(verdicts, nodes, lengths, [np.empty(0, np.int16)] * len(roots))
    Beam(width).improve(outcomes, roots, rules, np.full(len(roots), _LONGEST_BEAM), repeats)
    return outcomes


def check_cancel(cancel: threading.Event | None) -> None:
    if cancel is not None and cancel.is_set():
        raise CancelledError


@contextlib.contextmanager
def enough_memory(max_nodes: int) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise ValueError(f"max_nodes={max_nodes} needs more memory than is available") from None
