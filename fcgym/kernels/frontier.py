"""What the searches share: the positions seen so far, and a queue of moves not yet tried.

A move waits in the queue as (node, action). Its position is built only when its turn comes.
"""

from typing import NamedTuple

import numpy as np

from fcgym.kernels.cards import holds
from fcgym.kernels.jit import Array, Record, copy_record, inlined, lowest, scratch, subroutine
from fcgym.kernels.position import HOME, POSITION
from fcgym.kernels.rules import LEGAL, N_KINDS, act, autoplay, find_legal, keep_single_cards
from fcgym.kernels.scoring import SCORER, move_features, score_move, score_position, study_root
from fcgym.kernels.seen import (
    FIRST_TABLE_SIZE,
    KEY,
    NONE,
    admit,
    fill_table,
    new_table,
    read_key,
    slot_of,
    write_key,
)

N_BUCKETS = 4096
BUCKET_SHIFT = 3
MOST_MOVES = 128
"""More than any position has."""

NODE = np.dtype([("parent", "i4"), ("action", "i2"), ("source", "i2")])
ENTRY = np.dtype([("following", "i4"), ("node", "i4"), ("action", "i2")])
STATE = np.dtype(
    [
        ("n_nodes", "i8"),
        ("table_size", "i8"),
        ("n_entries", "i8"),
        ("spare_entry", "i8"),  # heads the list of entries that can be used again
        ("best_bucket", "i8"),
        ("worst_bucket", "i8"),
        ("origin", "i8"),  # the score that falls in the middle bucket
        ("take_back", "i8"),
        ("single_cards", "i8"),
        ("buckets", "i4", N_BUCKETS),
        ("scorer", SCORER),
    ]
)


class Frontier(NamedTuple):
    state: Array
    root: Array
    recent: Array
    """The newest nodes' positions, in a ring. An older one is built again from its key."""
    keys: Array
    nodes: Array
    table: Array
    entries: Array
    weights: Array


def new_frontier(max_nodes: int, weights: Array, n_recent: int = 20_000) -> Frontier:
    """Reserve room. The system provides the memory only as a search reaches it."""
    state = np.zeros(1, STATE)
    state["worst_bucket"] = N_BUCKETS - 1
    # A long search has few moves waiting for each position, as most lead to known ones.
    n_entries = max(min(8 * max_nodes, 32_000_000), 4 * max_nodes) + 64 * MOST_MOVES
    return Frontier(
        state,
        np.empty(1, POSITION),
        np.empty(2 << min(n_recent, max_nodes).bit_length() - 1, POSITION),
        np.empty(max_nodes + 1, KEY),
        np.empty(max_nodes + 1, NODE),
        new_table(max_nodes),
        np.empty(n_entries, ENTRY),
        weights,
    )


@inlined
def empty_queue(state: Record) -> None:
    for bucket in range(state.best_bucket, state.worst_bucket + 1):
        state.buckets[np.uint16(bucket)] = NONE
    state.buckets[N_BUCKETS - 1] = NONE
    state.best_bucket, state.worst_bucket = N_BUCKETS - 1, 0
    state.n_entries, state.spare_entry = 0, NONE


@inlined
def _push(state: Record, entries: Array, bucket: int, node: int, action: int) -> None:
    index = state.spare_entry
    if index == NONE:
        index = state.n_entries
        state.n_entries += 1
    else:
        state.spare_entry = entries[index].following
    entry = entries[np.uint32(index)]
    entry.following, entry.node, entry.action = state.buckets[bucket], node, action
    state.buckets[bucket] = index
    state.best_bucket = min(state.best_bucket, bucket)


@inlined
def _pop(state: Record, entries: Array) -> int:
    """The best entry, the newest among equals; or NONE. It is valid until the next push."""
    bucket = state.best_bucket
    while bucket <= state.worst_bucket and state.buckets[bucket] == NONE:
        bucket += 1
    if bucket > state.worst_bucket:
        bucket = N_BUCKETS - 1
    state.best_bucket = bucket
    index = state.buckets[bucket]
    if index != NONE:
        state.buckets[bucket] = entries[index].following
        entries[index].following = state.spare_entry
        state.spare_entry = index
    return int(index)


@inlined
def position_at(frontier: Frontier, node: int) -> Record:
    """Of a recent node."""
    return frontier.recent[np.uint32(node & len(frontier.recent) - 1)]


@subroutine
def plant(frontier: Frontier, root: Record, take_back: bool) -> None:
    """Start again, with the root after autoplay as node 0."""
    state, first = frontier.state[0], frontier.root[0]
    copy_record(first, root)
    autoplay(first)
    copy_record(position_at(frontier, 0), first)
    write_key(first, frontier.keys[0])
    frontier.nodes[0].parent = frontier.nodes[0].source = NONE
    frontier.nodes[0].action = NONE * N_KINDS
    state.n_nodes, state.table_size, state.take_back = 1, FIRST_TABLE_SIZE, take_back
    fill_table(frontier.keys, 1, frontier.table, FIRST_TABLE_SIZE)
    empty_queue(state)
    study_root(first, state.scorer)
    state.origin = score_position(first, state.scorer, frontier.weights)


@inlined
def has_room(frontier: Frontier) -> bool:
    """Whether one more node can be made, and all its moves queued."""
    state = frontier.state[0]
    entries_left = len(frontier.entries) - state.n_entries
    return bool(state.n_nodes < len(frontier.keys) and entries_left >= MOST_MOVES)


@inlined
def expand(frontier: Frontier, node: int, penalty: int) -> None:
    """Queue every legal move of a recent node. Take-backs wait until nothing else is left."""
    state, position, legal = frontier.state[0], position_at(frontier, node), scratch(LEGAL)
    find_legal(position, state.take_back != 0, True, legal)
    if state.single_cards:
        keep_single_cards(position, legal)
    base = score_position(position, state.scorer, frontier.weights) + penalty - state.origin
    last_card, last_source = frontier.nodes[node].action // N_KINDS, frontier.nodes[node].source
    for kind in range(N_KINDS):
        cards = legal.cards[kind]
        while cards:
            card = lowest(cards)
            cards &= cards - 1
            bucket = N_BUCKETS - 1
            if not holds(position.home, card):
                features = move_features(position, state.scorer, card, kind, last_card, last_source)
                score = base + score_move(features, frontier.weights)
                bucket = min(max((score >> BUCKET_SHIFT) + N_BUCKETS // 2, 0), N_BUCKETS - 2)
                state.worst_bucket = max(state.worst_bucket, bucket)
            _push(state, frontier.entries, bucket, node, N_KINDS * card + kind)


@inlined
def _is_among(position: Record, hashes: Array) -> bool:
    found = False
    for i in range(len(hashes)):
        found |= hashes[i] == position.hash
    return found


@inlined
def advance(frontier: Frontier, repeats: Array) -> int:
    """Make queued moves until one leads to a new position. Return its node, or NONE.

    `repeats` are the hashes of the positions that the env's `mask_repeats` bars.
    """
    state, keys, table = frontier.state[0], frontier.keys, frontier.table
    node = state.n_nodes
    position = position_at(frontier, node)
    while True:
        index = _pop(state, frontier.entries)
        if index == NONE:
            return NONE
        entry = frontier.entries[index]
        if node - entry.node < len(frontier.recent):
            copy_record(position, position_at(frontier, entry.node))
        else:
            read_key(keys[entry.node], frontier.root[0], position)
        source = position.pile[entry.action // N_KINDS]
        act(position, entry.action, True)
        write_key(position, keys[node])
        slot = slot_of(keys[node], keys, table, state.table_size)
        if table[slot] == NONE and not _is_among(position, repeats):
            admit(state, keys, table, slot)
            record = frontier.nodes[node]
            record.parent, record.action = entry.node, entry.action
            record.source = source if source < HOME else NONE
            return int(node)
