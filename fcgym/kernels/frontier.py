"""What the searches share: the positions seen so far, and a queue of moves not yet tried.

A move waits in the queue as (node, action). Its position is built only when its turn comes.
"""

from typing import NamedTuple

import numpy as np

from fcgym.kernels.cards import holds
from fcgym.kernels.jit import Array, Record, copy_record, inlined, lowest, scratch, subroutine
from fcgym.kernels.position import HOME, POSITION
from fcgym.kernels.rules import AUTOPLAY, LEGAL, N_KINDS, act, autoplay, find_legal
from fcgym.kernels.scoring import (
    SCORER,
    describe_movers,
    move_features,
    prepare_scorer,
    score_move,
    score_position,
)
from fcgym.kernels.seen import (
    KEY,
    NONE,
    admit,
    new_table,
    read_key,
    slot_of,
    start_from,
    write_key,
)

N_BUCKETS = 4096
BUCKET_SHIFT = 3
_ACTION_BITS = 0x1FF
"""Tells LLVM that an action is not negative."""
MOST_MOVES = 128
"""An upper bound on the number of legal moves in a position."""

NODE = np.dtype([("parent", "i4"), ("action", "i2"), ("source", "i2")])
ENTRY = np.dtype([("following", "i4"), ("node", "i4"), ("action", "i2")])
STATE = np.dtype(
    [
        ("n_nodes", "i8"),
        ("table_size", "i8"),
        ("n_entries", "i8"),
        ("spare_entry", "i8"),  # the head of the free list of entries, which ends at `n_entries`
        ("filled_words", "i8"),  # a bit for each word of `filled` that is not 0
        ("origin", "i8"),  # the score that falls in the middle bucket
        ("switches", "i8"),
        ("first_barred", "i8"),  # the least index in `repeats` that a move has led to
        ("filled", "i8", N_BUCKETS // 64),  # a bit for each bucket that has an entry
        ("buckets", "i4", N_BUCKETS),
        ("scorer", SCORER),
    ]
)


class Frontier(NamedTuple):
    state: Array
    root: Array
    recent: Array
    """A ring buffer of the newest nodes' positions. Older positions are rebuilt from their keys."""
    keys: Array
    nodes: Array
    table: Array
    entries: Array
    weights: Array


def new_frontier(max_nodes: int, weights: Array, n_recent: int = 20_000) -> Frontier:
    """Allocate a frontier. The operating system commits the memory only as a search touches it."""
    # A long search has few moves waiting for each position, as most lead to known ones.
    n_entries = max(min(8 * max_nodes, 32_000_000), 4 * max_nodes) + 64 * MOST_MOVES
    return Frontier(
        np.zeros(1, STATE),
        np.empty(1, POSITION),
        np.empty(1 << min(n_recent, max_nodes).bit_length(), POSITION),
        np.empty(max_nodes + 1, KEY),
        np.empty(max_nodes + 1, NODE),
        new_table(max_nodes),
        np.empty(n_entries, ENTRY),
        weights,
    )


@inlined
def empty_queue(state: Record) -> None:
    for word in range(N_BUCKETS // 64):
        state.filled[word] = 0
    state.filled_words = state.n_entries = state.spare_entry = 0


@inlined
def _push(state: Record, entries: Array, bucket: int, node: int, action: int) -> None:
    index, word = state.spare_entry, np.uint64(bucket >> 6)
    entry, is_new = entries[np.uint64(index)], index == state.n_entries
    state.n_entries += is_new
    state.spare_entry = index + 1 if is_new else entry.following
    none_if_empty = holds(state.filled[word], bucket & 63) - 1
    entry.following = state.buckets[np.uint64(bucket)] | none_if_empty
    entry.node, entry.action = node, action
    state.buckets[np.uint64(bucket)] = index
    state.filled[word] |= 1 << (bucket & 63)
    state.filled_words |= 1 << (bucket >> 6)


@inlined
def _pop(state: Record, entries: Array) -> Record:
    """Pop the best entry, the newest among equals. The entry is valid until the next push."""
    word = lowest(state.filled_words)
    bucket = 64 * word + lowest(state.filled[word])
    index = state.buckets[bucket]
    entry = entries[np.uint32(index)]
    state.buckets[bucket] = entry.following
    state.filled[word] &= state.filled[word] - (entry.following == NONE)
    state.filled_words &= state.filled_words - (state.filled[word] == 0)
    entry.following, state.spare_entry = state.spare_entry, index
    return entry


@inlined
def position_at(frontier: Frontier, node: int) -> Record:
    """The position of a node that is still in `frontier.recent`."""
    return frontier.recent[np.uint32(node & len(frontier.recent) - 1)]


@subroutine
def _make_root(frontier: Frontier, node: int) -> None:
    state, position = frontier.state[0], position_at(frontier, node)
    frontier.nodes[node].parent = frontier.nodes[node].source = NONE
    frontier.nodes[node].action = NONE * N_KINDS
    empty_queue(state)
    prepare_scorer(position, state.scorer)
    state.origin = score_position(position, state.scorer, frontier.weights)


@subroutine
def plant(frontier: Frontier, root: Record, switches: int) -> None:
    """Start again, with the root after autoplay as node 0."""
    state, first = frontier.state[0], frontier.root[0]
    copy_record(first, root)
    autoplay(first)
    copy_record(position_at(frontier, 0), first)
    start_from(first, state, frontier.keys, frontier.table)
    state.switches = switches
    _make_root(frontier, 0)


@subroutine
def add_root(frontier: Frontier, root: Record) -> bool:
    """Search on from another root, keeping the table. Return False if the root is already in it.

    The new root must be reachable from `frontier.root`, which the keys are relative to.
    """
    state, keys = frontier.state[0], frontier.keys
    node = state.n_nodes
    position = position_at(frontier, node)
    copy_record(position, root)
    autoplay(position)
    write_key(position, keys[node])
    slot = slot_of(keys[node], keys, frontier.table, state.table_size)
    if frontier.table[slot] != NONE:
        return False
    admit(state, keys, frontier.table, slot)
    _make_root(frontier, node)
    return True


@inlined
def has_room(frontier: Frontier) -> bool:
    """Whether one more node can be made, and all its moves queued."""
    state = frontier.state[0]
    entries_left = len(frontier.entries) - state.n_entries
    return bool(state.n_nodes < len(frontier.keys) and entries_left >= MOST_MOVES)


@inlined
def _queue_moves(
    frontier: Frontier, node: int, position: Record, cards: int, kind: int, base: int
) -> None:
    state, last = frontier.state[0], frontier.nodes[np.uint32(node)]
    last_card, last_source, scorer = last.action // N_KINDS, last.source, state.scorer
    take_backs, cards = cards & position.home, cards & ~position.home
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        features = move_features(position, scorer, card, kind, last_card, last_source)
        score = base + score_move(features, frontier.weights)
        bucket = min(max((score >> BUCKET_SHIFT) + N_BUCKETS // 2, 0), N_BUCKETS - 2)
        _push(state, frontier.entries, bucket, node, N_KINDS * card + kind)
    while take_backs:
        _push(state, frontier.entries, N_BUCKETS - 1, node, N_KINDS * lowest(take_backs) + kind)
        take_backs &= take_backs - 1


@inlined
def expand(frontier: Frontier, node: int, penalty: int) -> None:
    """Queue every legal move of a recent node. Take-backs wait until nothing else is left."""
    state, position, legal = frontier.state[0], scratch(POSITION), scratch(LEGAL)
    copy_record(position, position_at(frontier, node))  # LLVM knows that no push changes this
    find_legal(position, state.switches | AUTOPLAY, legal)
    movers = legal.cards[0] | legal.cards[1] | legal.cards[2] | legal.cards[3] | legal.cards[4]
    if not movers:
        return
    base = score_position(position, state.scorer, frontier.weights) + penalty - state.origin
    describe_movers(position, state.scorer, movers & ~position.home)
    # Written out, so that each kind gets code of its own.
    _queue_moves(frontier, node, position, legal.cards[0], 0, base)
    _queue_moves(frontier, node, position, legal.cards[1], 1, base)
    _queue_moves(frontier, node, position, legal.cards[2], 2, base)
    _queue_moves(frontier, node, position, legal.cards[3], 3, base)
    _queue_moves(frontier, node, position, legal.cards[4], 4, base)


@inlined
def _is_barred(state: Record, position: Record, repeats: Array) -> bool:
    found = False
    for i in range(len(repeats)):
        found |= repeats[i] == position.hash
    if found:
        _note_barred(state, position, repeats)
    return found


@subroutine
def _note_barred(state: Record, position: Record, repeats: Array) -> None:
    for i in range(len(repeats)):
        if repeats[i] == position.hash:
            state.first_barred = min(state.first_barred, i)


@inlined
def advance(frontier: Frontier, repeats: Array) -> int:
    """Make queued moves until one leads to a new position. Return its node, or NONE.

    `repeats` are the hashes of the positions that the env's `mask_repeats` bars.
    """
    state, keys, table = frontier.state[0], frontier.keys, frontier.table
    node = state.n_nodes
    position = position_at(frontier, node)
    while state.filled_words:
        entry = _pop(state, frontier.entries)
        if node - entry.node < len(frontier.recent):
            copy_record(position, position_at(frontier, entry.node))
        else:
            read_key(keys[entry.node], frontier.root[0], position)
        action = entry.action & _ACTION_BITS
        source = position.pile[action // N_KINDS]
        act(position, action, AUTOPLAY)
        write_key(position, keys[node])
        slot = slot_of(keys[node], keys, table, state.table_size)
        if table[slot] == NONE and not _is_barred(state, position, repeats):
            admit(state, keys, table, slot)
            record = frontier.nodes[node]
            record.parent, record.action = entry.node, entry.action
            record.source = source if source < HOME else NONE
            return int(node)
    return NONE
