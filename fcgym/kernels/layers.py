"""The search for a win in few single-card moves: breadth first, within a limit on its length.

With a `width` it is a beam search, which keeps each layer's best nodes. With 0 it is exhaustive.
"""

from typing import NamedTuple

import numpy as np

from fcgym.kernels.bound import BOUND, MOST_HEIGHTS, is_within, least_detours, prepare_bound
from fcgym.kernels.cards import DECK, N_CARDS, holds
from fcgym.kernels.frontier import MOST_MOVES
from fcgym.kernels.jit import (
    Array,
    Record,
    copy_record,
    count,
    inlined,
    kernel,
    lowest,
    prefetch,
    scratch,
)
from fcgym.kernels.position import POSITION
from fcgym.kernels.rules import (
    AUTOPLAY,
    LEGAL,
    N_KINDS,
    SUPERMOVES,
    TO_EMPTY_COLUMN,
    TO_HOME,
    act,
    find_legal,
    target_of,
)
from fcgym.kernels.scoring import SCORER, prepare_scorer, score_position
from fcgym.kernels.seen import (
    KEY,
    NONE,
    admit,
    cards_home,
    first_slot,
    new_table,
    path_to,
    read_key,
    slot_of,
    start_from,
    write_key,
)

FINISHED, PAUSED, OUT_OF_ROOM = range(3)
_N_SCORES = 4096
_EXPANDED = -1
_MOVE_WEIGHT = 256
"""The weight in a beam score of each move of the lower bound. Tuned on training deals."""

# A node's `cost` is the moves that led to it, and one more for each card that is not at home.
NODE = np.dtype([("parent", "i4"), ("action", "i2"), ("cost", "i2"), ("score", "i2")])
STATE = np.dtype(
    [
        ("switches", "i8"),
        ("longest", "i8"),  # the limit, which each win lowers
        ("width", "i8"),
        ("max_nodes", "i8"),
        ("has_dropped", "i8"),
        ("n_nodes", "i8"),
        ("table_size", "i8"),
        ("next_node", "i8"),
        ("layer_end", "i8"),
        ("origin", "i8"),
        ("worst_score", "i8"),  # among the nodes that the beam keeps
        ("ties_left", "i8"),
        ("best_win", "i8"),
        ("scores", "i4", _N_SCORES),
        ("scorer", SCORER),
    ]
)


class Layers(NamedTuple):
    state: Array
    keys: Array
    nodes: Array
    table: Array
    bound: Array
    detours: Array
    weights: Array


def new_layers(max_nodes: int, weights: Array) -> Layers:
    """Allocate a search. The operating system commits the memory only as the search touches it."""
    size = max_nodes + MOST_MOVES  # the last node's children may pass the limit
    return Layers(
        np.zeros(1, STATE),
        np.empty(size, KEY),
        np.empty(size, NODE),
        new_table(size),
        np.zeros(1, BOUND),
        np.empty(MOST_HEIGHTS, np.int8),
        weights,
    )


@kernel
def start_layers(layers: Layers, roots: Array, lower_bound: int) -> None:
    """Start again from a root after autoplay, for which `bound.tabulate_detours` has run."""
    state, root = layers.state[0], roots[0]
    start_from(root, state, layers.keys, layers.table)
    layers.nodes[0].cost, layers.nodes[0].score = N_CARDS - count(root.home), 0
    state.next_node = state.layer_end = state.has_dropped = 0
    state.best_win = NONE
    prepare_scorer(root, state.scorer)
    state.origin = score_position(root, state.scorer, layers.weights)
    state.origin += _MOVE_WEIGHT * lower_bound


@inlined
def _open_layer(state: Record, nodes: Array) -> None:
    state.layer_end, state.worst_score = state.n_nodes, _N_SCORES
    if 0 < state.width < state.layer_end - state.next_node:
        for score in range(_N_SCORES):
            state.scores[score] = 0
        for node in range(state.next_node, state.layer_end):
            state.scores[nodes[node].score] += 1
        state.worst_score, state.ties_left, state.has_dropped = 0, state.width, True
        while state.scores[state.worst_score] < state.ties_left:
            state.ties_left -= state.scores[state.worst_score]
            state.worst_score += 1


@inlined
def _list_children(layers: Layers, position: Record, parent: int) -> int:
    """Write the children that pass the quick bound after the last node. Return their end index."""
    state, bound, nodes = layers.state[0], layers.bound[0], layers.nodes
    child, legal, end = scratch(POSITION), scratch(LEGAL), int(state.n_nodes)
    find_legal(position, state.switches & ~SUPERMOVES | AUTOPLAY, legal)
    for kind in range(N_KINDS):
        cards = legal.cards[kind]
        while cards:
            card = lowest(cards)
            cards &= cards - 1
            target = target_of(position, card, kind)
            cost = nodes[parent].cost + (kind != TO_HOME) + holds(position.home, card)
            if cost + least_detours(bound, layers.detours, card, target) > state.longest:
                continue
            copy_record(child, position)
            act(child, N_KINDS * card + kind, AUTOPLAY)
            write_key(child, layers.keys[end])
            prefetch(layers.table, first_slot(layers.keys[end], state.table_size))
            nodes[end].action, nodes[end].cost = N_KINDS * card + kind, cost
            end += 1
    return end


@inlined
def _beam_score(layers: Layers, position: Record, action: int, at_least: int) -> int:
    state, child = layers.state[0], scratch(POSITION)
    copy_record(child, position)
    act(child, action, AUTOPLAY)
    score = score_position(child, state.scorer, layers.weights) - state.origin
    score += _MOVE_WEIGHT * at_least
    return int(min(max((score >> 4) + _N_SCORES // 4, 0), _N_SCORES - 1))


@inlined
def _expand(layers: Layers, root: Record, parent: int) -> None:
    """Expand a node. Memory latency dominates, so all the children's entries are prefetched."""
    state, bound, nodes = layers.state[0], layers.bound[0], layers.nodes
    keys, table, position = layers.keys, layers.table, scratch(POSITION)
    read_key(keys[parent], root, position)
    prepare_bound(position, root, bound)
    first, end = state.n_nodes, _list_children(layers, position, parent)
    for child in range(first, end):
        other = table[first_slot(keys[child], state.table_size)]
        prefetch(keys, other)
        prefetch(nodes, other)

    hopeless = 0  # the cards whose move is over the limit even if it blocks nothing
    for child in range(first, end):
        action, cost = nodes[child].action, nodes[child].cost
        card, kind = action // N_KINDS, action % N_KINDS
        slot = slot_of(keys[child], keys, table, state.table_size)
        if holds(hopeless, card) or (table[slot] != NONE and nodes[table[slot]].cost <= cost):
            continue
        target = target_of(position, card, kind)
        at_least = cost + least_detours(bound, layers.detours, card, target)
        if at_least > state.longest:  # an earlier child has won
            continue
        allowed = state.longest - cost
        if kind != TO_HOME and not is_within(bound, layers.detours, card, target, allowed):
            if kind <= TO_EMPTY_COLUMN:
                hopeless |= position.in_cells if holds(position.in_cells, card) else 1 << card
            continue
        key, node = keys[state.n_nodes], nodes[state.n_nodes]
        copy_record(key, keys[child])
        node.parent, node.action, node.cost = parent, action, cost
        node.score = _beam_score(layers, position, action, at_least) if state.width else 0
        if cards_home(key) == DECK:
            state.best_win, state.longest = state.n_nodes, cost - 1
        admit(state, keys, table, slot)


@kernel
def search_layers(layers: Layers, roots: Array, budget: int) -> int:
    """Search on for about `budget` nodes. Return FINISHED, PAUSED or OUT_OF_ROOM."""
    state, nodes = layers.state[0], layers.nodes
    for _ in range(budget):
        if state.next_node == state.n_nodes:
            return FINISHED
        if state.n_nodes > state.max_nodes:
            return OUT_OF_ROOM
        if state.next_node == state.layer_end:
            _open_layer(state, nodes)
        node = state.next_node
        state.next_node += 1
        is_tie = nodes[node].score == state.worst_score
        state.ties_left -= is_tie
        is_kept = nodes[node].score < state.worst_score or (is_tie and state.ties_left >= 0)
        if is_kept and nodes[node].score != _EXPANDED:
            nodes[node].score = _EXPANDED
            _expand(layers, roots[0], node)
    return PAUSED


@kernel
def take_up_dropped(layers: Layers) -> None:
    """Turn a finished beam into a full search, which goes on with the nodes that it dropped."""
    state = layers.state[0]
    state.width = state.next_node = state.layer_end = state.has_dropped = 0


@kernel
def best_actions(layers: Layers, actions: Array) -> int:
    return path_to(layers.nodes, layers.state[0].best_win, actions)
