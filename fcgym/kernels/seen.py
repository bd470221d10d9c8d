"""The positions that a search has seen: 24 bytes each, and a hash table over them.

No move makes a break, so a card that is not at home, in a cell, on the table or on one of its two
hosts lies where it lay at the search's root. That is six states a card, in three bits.
"""

import numpy as np

from fcgym.kernels.cards import DECK, N_CARDS, holds, minor_host, twin
from fcgym.kernels.jit import Array, Record, inlined, lowest, prefetch, scratch, subroutine
from fcgym.kernels.position import (
    CELL_PILES,
    COLUMN_PILES,
    HOME,
    TABLE,
    clear,
    first_vacant,
    lay,
)

NONE = -1
_FIRST_TABLE_SIZE = 1024
_AHEAD = 16

KEY = np.dtype([("minor", "i8"), ("major", "i8"), ("floor", "i8")])
"""Sets of cards. One in a cell is in `minor` and `major`; one at home, in `minor` and `floor`."""

_COVERS = np.dtype([("card", "i1", N_CARDS)])


def new_table(max_nodes: int) -> Array:
    """Allocate a hash table that stays at most half full. Each slot holds a node, or NONE."""
    return np.empty(max(1 << (2 * max_nodes + 2).bit_length(), _FIRST_TABLE_SIZE), np.int32)


@inlined
def write_key(position: Record, key: Record) -> None:
    """Write the key of a position, which ignores the order of its columns and cells."""
    key.minor = position.on_minor | position.in_cells | position.home
    key.major = position.on_major | position.in_cells
    key.floor = position.bases | position.home


@inlined
def are_equal(one: Record, other: Record) -> bool:
    return bool(
        (one.minor ^ other.minor) | (one.major ^ other.major) | (one.floor ^ other.floor) == 0
    )


@inlined
def cards_home(key: Record) -> int:
    return int(key.minor & key.floor)


@subroutine
def read_key(key: Record, root: Record, position: Record) -> None:
    """Rebuild a key's position. A column whose base is a base in the root keeps the root's pile."""
    in_cells, home = key.minor & key.major, cards_home(key)
    bases, covers = key.floor & ~home, scratch(_COVERS).card
    for card in range(N_CARDS):
        covers[card] = TABLE
    cards = DECK & ~(in_cells | key.floor)
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        host = twin(minor_host(card)) if holds(key.major, card) else minor_host(card)
        covers[host if holds(key.minor | key.major, card) else root.under[card]] = card

    clear(position, root.n_cells)
    while bases:
        card = lowest(bases & root.bases or bases)
        bases ^= 1 << card
        pile = root.pile[card] if holds(root.bases, card) else first_vacant(position, COLUMN_PILES)
        while card != TABLE:
            lay(position, card, pile)
            card = covers[card]
    while in_cells:
        lay(position, lowest(in_cells), first_vacant(position, CELL_PILES))
        in_cells &= in_cells - 1
    while home:
        lay(position, lowest(home), HOME)
        home &= home - 1


@inlined
def first_slot(key: Record, size: int) -> int:
    mixed = key.minor * 0x2545F4914F6CDD1D + key.major * 0x5851F42D4C957F2D
    mixed = (mixed ^ mixed >> 29 ^ key.floor) * 0x14057B7EF767814F
    return int((mixed ^ mixed >> 32) * 0x2545F4914F6CDD1D >> 32 & size - 1)


@inlined
def slot_of(key: Record, keys: Array, table: Array, size: int) -> int:
    """The slot that holds a key's node, or else the empty one where it belongs."""
    slot = first_slot(key, size)
    while table[np.uint32(slot)] != NONE:
        if are_equal(keys[np.uint32(table[np.uint32(slot)])], key):
            break
        slot = (slot + 1) & (size - 1)
    return slot


@subroutine
def _fill_table(keys: Array, n_nodes: int, table: Array, size: int) -> None:
    """Rebuild the table, newest node first, so that `slot_of` finds the newer of two equal keys."""
    for slot in range(size):
        table[slot] = NONE
    for node in range(n_nodes - 1, -1, -1):
        prefetch(table, first_slot(keys[max(node - _AHEAD, 0)], size))
        slot = first_slot(keys[node], size)
        while table[slot] != NONE:
            slot = (slot + 1) & (size - 1)
        table[slot] = node


@inlined
def start_from(root: Record, state: Record, keys: Array, table: Array) -> None:
    """Forget all positions, and make the root node 0."""
    write_key(root, keys[0])
    state.n_nodes, state.table_size = 1, _FIRST_TABLE_SIZE
    _fill_table(keys, 1, table, _FIRST_TABLE_SIZE)


@inlined
def admit(state: Record, keys: Array, table: Array, slot: int) -> None:
    """Add `keys[state.n_nodes]` as a new node. `state` needs `n_nodes` and `table_size`."""
    table[slot] = state.n_nodes
    state.n_nodes += 1
    if 2 * state.n_nodes > state.table_size:
        state.table_size *= 2
        _fill_table(keys, state.n_nodes, table, state.table_size)


@subroutine
def path_to(nodes: Array, node: int, actions: Array) -> int:
    """Write the actions that lead from the root to a node, if they fit. Return their number."""
    length, step = 0, node
    while step != 0 and nodes[step].parent != NONE:
        length += 1
        step = nodes[step].parent
    if length <= len(actions):
        for i in range(length - 1, -1, -1):
            actions[i] = nodes[node].action
            node = nodes[node].parent
    return length
