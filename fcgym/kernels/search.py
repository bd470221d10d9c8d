"""The searches: a complete best-first one for verdicts, and a beam for short solutions."""

import numpy as np

from fcgym.kernels.cards import N_CARDS
from fcgym.kernels.frontier import (
    Frontier,
    add_root,
    advance,
    empty_queue,
    expand,
    has_room,
    plant,
    position_at,
)
from fcgym.kernels.jit import Array, Record, copy_record, inlined, kernel, subroutine
from fcgym.kernels.position import breaks
from fcgym.kernels.rules import is_won
from fcgym.kernels.seen import NONE, path_to
from fcgym.kernels.transcript import spell_out, wins

UNKNOWN, SOLVABLE, UNSOLVABLE, SEARCHING, FAILED_REPLAY = range(5)

_VISIT_BITS = 10
_LEAST_PENALTY, _MOST_PENALTY, _NODES_PER_PENALTY_STEP = 40, 160, 128
"""The weight of `_novelty_penalty`, which rises as a search goes on."""

RESULT = np.dtype([("verdict", "i8"), ("nodes", "i8"), ("length", "i8"), ("moves_end", "i8")])
PROGRESS = np.dtype(
    [
        ("root", "i8"),  # the index of the root being searched
        ("under_way", "i8"),
        ("n_moves", "i8"),  # written so far
        ("moves_wanted", "i8"),  # the room that the next solution needs
        ("first_node", "i8"),  # of the root being searched
        ("first_barred", "i8"),  # the frontier's `first_barred` when that root's search began
        ("visits", "i4", 1 << _VISIT_BITS),
    ]
)


@inlined
def _novelty_penalty(progress: Record, position: Record, node: int) -> int:
    """A penalty that grows with the number of nodes that have had the same breaks.

    A failing search shuffles cards without digging any out, and the penalty sends it elsewhere. The
    weight rises as the search goes on, because easy deals are won soonest with a light penalty.
    """
    mixed = np.uint64(breaks(position)) * np.uint64(0x9E3779B97F4A7C15)
    slot = mixed >> np.uint64(64 - _VISIT_BITS)
    progress.visits[slot] += 1
    weight = _LEAST_PENALTY + (node - progress.first_node) // _NODES_PER_PENALTY_STEP
    return int(min(weight, _MOST_PENALTY) * np.sqrt(np.float32(progress.visits[slot] - 1)))


@inlined
def _begin(progress: Record, state: Record, node: int) -> None:
    for slot in range(1 << _VISIT_BITS):
        progress.visits[slot] = 0
    progress.first_node = node
    progress.first_barred = state.first_barred
    progress.under_way = True


@subroutine
def _best_first(frontier: Frontier, progress: Record, repeats: Array, pause_at: int) -> int:
    """Search on from the newest node, and return a verdict. A win is left as the newest node."""
    node = frontier.state[0].n_nodes - 1
    while not is_won(position_at(frontier, node)):
        if not has_room(frontier):
            return UNKNOWN
        if node >= pause_at:
            return SEARCHING
        expand(frontier, node, _novelty_penalty(progress, position_at(frontier, node), node))
        node = advance(frontier, repeats)
        if node == NONE:
            return UNSOLVABLE
    return SOLVABLE


@kernel
def search_many(
    frontier: Frontier,
    progresses: Array,
    roots: Array,
    repeats: Array,
    switches: int,
    results: Array,
    actions: Array,
    moves: Array,
    budget: int,
) -> None:
    """Search the roots in turn, and replay each win. Call again until `root` is past the last.

    It pauses after about `budget` nodes, and when `moves` or `actions` is too short.
    """
    progress, state = progresses[0], frontier.state[0]
    while progress.root < len(roots) and budget > 0:
        root, result = roots[progress.root], results[progress.root]
        if not progress.under_way:
            plant(frontier, root, switches)
            _begin(progress, state, 0)
        before = state.n_nodes
        result.verdict = _best_first(frontier, progress, repeats[progress.root], before + budget)
        budget -= state.n_nodes - before + 1
        if result.verdict == SEARCHING:
            return
        result.nodes = state.n_nodes - (result.verdict != UNSOLVABLE)
        if result.verdict == SOLVABLE:
            result.length = path_to(frontier.nodes, state.n_nodes - 1, actions)
            progress.moves_wanted = progress.n_moves + 2 * result.length + N_CARDS
            if progress.moves_wanted > min(len(moves), len(actions)):
                return
            solution = moves[progress.n_moves :]
            written = spell_out(root, actions[: result.length], switches, solution)
            if not wins(root, solution[:written], switches):
                result.verdict = FAILED_REPLAY
            progress.n_moves += written
        result.moves_end = progress.n_moves
        progress.root += 1
        progress.under_way = False


@kernel
def search_backward(
    frontier: Frontier,
    progresses: Array,
    positions: Array,
    repeats: Array,
    switches: int,
    max_nodes: int,
    actions: Array,
    budget: int,
) -> tuple[int, int, int]:
    """Search a game's positions backwards from `root`, leaving `root` at the first not proved lost.

    The searches share one table, since what is lost from a later position is lost from an earlier
    one. Each position is barred from the `repeats` up to its own. Return the verdict, the length of
    any win in `actions`, and the earliest position that the lost ones could return to but for the
    mask. The search pauses, with SEARCHING, after about `budget` nodes.
    """
    progress, state = progresses[0], frontier.state[0]
    if progress.root == len(positions) - 1 and not progress.under_way:
        plant(frontier, positions[progress.root], switches)
        copy_record(frontier.root[0], positions[0])
        state.first_barred = len(positions)
        _begin(progress, state, 0)
    pause_at = state.n_nodes + budget
    while progress.root >= 0:
        if not progress.under_way:
            if not has_room(frontier):
                return UNKNOWN, 0, progress.first_barred
            if add_root(frontier, positions[progress.root]):
                _begin(progress, state, state.n_nodes - 1)
        if progress.under_way:
            limit = progress.first_node + max_nodes
            barred = repeats[: progress.root + 1]
            verdict = _best_first(frontier, progress, barred, min(limit, pause_at))
            if verdict == SOLVABLE:
                length = path_to(frontier.nodes, state.n_nodes - 1, actions)
                return SOLVABLE, length, progress.first_barred
            if verdict != UNSOLVABLE:
                return UNKNOWN if state.n_nodes > limit else verdict, 0, progress.first_barred
        progress.under_way = False
        progress.root -= 1
    return UNSOLVABLE, 0, progress.first_barred


@kernel
def beam_search(
    frontier: Frontier, roots: Array, repeats: Array, switches: int, width: int, actions: Array
) -> tuple[int, int]:
    """Look for a win of at most len(actions) decisions. Return (its length or NONE, node count)."""
    state = frontier.state[0]
    plant(frontier, roots[0], switches)
    if is_won(position_at(frontier, 0)):
        return 0, 0
    level_start = 0
    for _ in range(len(actions)):
        level_end = state.n_nodes
        empty_queue(state)
        for node in range(level_start, level_end):
            if has_room(frontier):
                expand(frontier, node, 0)
        while state.n_nodes < min(level_end + width, len(frontier.keys)):
            node = advance(frontier, repeats)
            if node == NONE:
                break
            if is_won(position_at(frontier, node)):
                return path_to(frontier.nodes, node, actions), level_end
        level_start = level_end
    return NONE, state.n_nodes
