"""Drives the search kernels over packed positions, returning to Python often enough for Ctrl-C."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fcgym.arrays import Array
from fcgym.errors import whole_number
from fcgym.game.replay import spell_out_packed
from fcgym.kernels import search, transcript
from fcgym.kernels.cards import DECK
from fcgym.kernels.frontier import new_frontier
from fcgym.kernels.seen import NONE
from fcgym.solver.shortening import direct_actions
from fcgym.solver.weights import NOVELTY, load_weights

DEFAULT_MAX_NODES = 8_000_000
LARGEST_MAX_NODES = 200_000_000
BEAM_WIDTH = 1024

_FIRST_TRY_NODES = 20_000
_NODES_BETWEEN_PAUSES = 100_000
_LONGEST_BEAM = 150


class CancelledError(Exception):
    """The search was asked to stop."""


@dataclass
class Outcomes:
    """What the solver found, with an element for each position."""

    verdicts: Array
    nodes: Array
    lengths: Array
    moves: list[Array]
    """Packed, with the automatic moves spelled out."""
    lower_bounds: Array | None = None
    """On the single-card moves of any win, where the search was for few of those."""

    def replace(self, index: int, root: Array, actions: Array | list[int], take_back: bool) -> None:
        """Take another win, once the rules have replayed it."""
        moves, end = spell_out_packed(root, actions, take_back), root.copy()
        if transcript.replay_moves(end, moves, take_back) < len(moves) or end["home"] != DECK:
            raise RuntimeError("the rules refused a shorter solution: this is a bug in fcgym")
        self.moves[index], self.lengths[index] = moves, len(actions)


class Limits(NamedTuple):
    """The moves that the env's options bar, beyond take-backs."""

    single_cards: bool
    repeats: Array
    """For each root a row of the hashes that may not come again, padded with zeros."""

    def take(self, rows: Array) -> "Limits":
        return Limits(self.single_cards, self.repeats[rows])


def no_limits(n_roots: int) -> Limits:
    return Limits(False, np.zeros((n_roots, 0), np.int64))


def checked_max_nodes(max_nodes: object) -> int:
    return whole_number("max_nodes", max_nodes, 1, LARGEST_MAX_NODES)


def solve_positions(
    roots: Array,
    take_back: bool,
    max_nodes: int = DEFAULT_MAX_NODES,
    short: bool = False,
    cancel: threading.Event | None = None,
    limits: Limits | None = None,
) -> Outcomes:
    limits = limits or no_limits(len(roots))
    take_back, max_nodes = bool(take_back), checked_max_nodes(max_nodes)
    weights = load_weights("fast")
    # Nearly all searches are small. Only the others reserve the full memory, and they repeat the
    # same steps, so the result is that of one search.
    outcomes = best_first(
        roots, take_back, min(max_nodes, _FIRST_TRY_NODES), weights, cancel, limits
    )
    hard = np.flatnonzero(outcomes.verdicts == search.UNKNOWN)
    if len(hard) and max_nodes > _FIRST_TRY_NODES:
        again = best_first(
            roots.take(hard), take_back, max_nodes, weights, cancel, limits.take(hard)
        )
        outcomes.verdicts[hard], outcomes.nodes[hard] = again.verdicts, again.nodes
        outcomes.lengths[hard] = again.lengths
        for index, moves in zip(hard, again.moves, strict=True):
            outcomes.moves[index] = moves
    unlimited = ~limits.repeats.any(axis=1) & (not limits.single_cards)
    for i in np.flatnonzero(unlimited & (outcomes.lengths > _LONGEST_BEAM)).tolist():
        root = roots[i : i + 1]
        outcomes.replace(i, root, direct_actions(root, outcomes.moves[i], take_back), take_back)
    if short:
        _shorten(roots, take_back, outcomes, cancel, limits)
    return outcomes


def best_first(
    roots: Array,
    take_back: bool,
    max_nodes: int,
    weights: Array,
    cancel: threading.Event | None = None,
    limits: Limits | None = None,
) -> Outcomes:
    single_cards, repeats = limits or no_limits(len(roots))
    with enough_memory(max_nodes):
        frontier = new_frontier(max_nodes, weights)
    frontier.state["single_cards"] = single_cards
    progress = np.zeros(1, search.PROGRESS)
    progress[["least_penalty", "most_penalty", "nodes_a_penalty_step"]] = NOVELTY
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
            take_back,
            results,
            actions,
            moves,
            _NODES_BETWEEN_PAUSES,
        )
    if (results["verdict"] == search.FAILED_REPLAY).any():
        raise RuntimeError("the rules refused a solution: this is a bug in fcgym")
    ends = results["moves_end"].tolist()
    solutions = [moves[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    return Outcomes(results["verdict"], results["nodes"], results["length"], solutions)


class Beam:
    """A beam search that keeps its memory from one position to the next."""

    def __init__(self, width: int, weights: Array | None = None) -> None:
        self._width = width
        weights = load_weights("short") if weights is None else weights
        self._frontier = new_frontier(width * _LONGEST_BEAM, weights, n_recent=2 * width)
        self.nodes = 0
        """Of the last search."""

    def actions(
        self, root: Array, take_back: bool, limit: int = _LONGEST_BEAM, limits: Limits | None = None
    ) -> Array | None:
        """A win of at most `limit` decisions under autoplay, if the beam finds one."""
        actions = np.empty(min(limit, _LONGEST_BEAM), np.int16)
        self._frontier.state["single_cards"], repeats = limits or no_limits(1)
        length, self.nodes = search.beam_search(
            self._frontier, root, repeats[0], take_back, self._width, actions
        )
        return None if length == NONE else actions[:length]


def beam_positions(roots: Array, take_back: bool, width: int, limits: Limits) -> Outcomes:
    """The beam search alone. It finds short wins and proves nothing."""
    beam, (verdicts, nodes, lengths) = Beam(width), np.zeros((3, len(roots)), np.int64)
    outcomes = Outcomes(verdicts, nodes, lengths, [np.empty(0, np.int16)] * len(roots))
    for i in range(len(roots)):
        actions = beam.actions(roots[i : i + 1], take_back, limits=limits.take(np.array([i])))
        nodes[i], verdicts[i] = beam.nodes, search.UNKNOWN if actions is None else search.SOLVABLE
        if actions is not None:
            outcomes.replace(i, roots[i : i + 1], actions, take_back)
    return outcomes


def _shorten(
    roots: Array,
    take_back: bool,
    outcomes: Outcomes,
    cancel: threading.Event | None,
    limits: Limits,
) -> None:
    beam = Beam(BEAM_WIDTH)
    for i in np.flatnonzero(outcomes.lengths > 1).tolist():
        check_cancel(cancel)
        root = roots[i : i + 1]
        actions = beam.actions(root, take_back, outcomes.lengths[i] - 1, limits.take(np.array([i])))
        outcomes.nodes[i] += beam.nodes
        if actions is not None:
            outcomes.replace(i, root, actions, take_back)


def check_cancel(cancel: threading.Event | None) -> None:
    if cancel is not None and cancel.is_set():
        raise CancelledError


@contextlib.contextmanager
def enough_memory(max_nodes: int) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise ValueError(f"max_nodes={max_nodes} needs more memory than is available") from None
