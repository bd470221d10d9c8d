"""The packed position, and the two ways to change it: lay a card down, or move one."""

import numpy as np

from fcgym.kernels.cards import DECK, N_CARDS, fits_on, guests, minor_host, rank_of, twin
from fcgym.kernels.jit import (
    Array,
    Record,
    copy_record,
    count,
    inlined,
    kernel,
    lowest,
    scratch,
    subroutine,
)

N_COLUMNS = 8
MAX_CELLS = 4
MAX_HEIGHT = 19
FIRST_CELL = 8
HOME = 12
COLUMN_PILES = 0x0FF
CELL_PILES = 0xF00

# What a card can lie on, apart from another card. TABLE is also the top of an empty pile.
TABLE = 52
"""The `card_beneath` feature, before scaling, of a card at the base of a column: 52."""
CELL = 53
"""The `card_beneath` feature, before scaling, of a card in a free cell: 53."""
FOUNDATION = 54
"""The `card_beneath` feature, before scaling, of a card on a foundation: 54."""

#   pile    0    1   ...  7   |  8 .. 11  |  12          under[7H] = 8S     place[7H] = 1
#          8S   KD            |   cells   | foundations  under[8S] = TABLE  place[8S] = 0
#          7H                 |           |              top[0] = 7H        height[0] = 2
#
# `under` alone is the position up to the order of columns and cells, and determines `hash`.
# The bit sets hold the same information, in a form where finding moves takes a few shifts.
POSITION = np.dtype(
    [
        ("home", "i8"),  # the set of cards on the foundations
        ("in_cells", "i8"),
        ("uncovered", "i8"),  # column tops
        ("bases", "i8"),  # column bottoms
        ("on_minor", "i8"),  # cards that lie on their minor host
        ("on_major", "i8"),
        ("hash", "i8"),
        ("under", "i1", N_CARDS),
        ("pile", "i1", N_CARDS),
        ("place", "i1", N_CARDS),
        ("top", "i1", HOME),
        ("height", "i1", HOME + 1),  # 0 beyond the columns
        ("n_cells", "i1"),
        ("vacant", "i2"),  # a bit for each empty column and free cell
    ]
)

_HASH_KEYS = np.random.PCG64(52).random_raw(N_CARDS * 64).view(np.int64).reshape(N_CARDS, 64)


@inlined
def free_cells(position: Record) -> int:
    return count(position.vacant & CELL_PILES)


@inlined
def empty_columns(position: Record) -> int:
    return count(position.vacant & COLUMN_PILES)


@inlined
def first_vacant(position: Record, piles: int) -> int:
    return lowest(position.vacant & piles)


@inlined
def fitted(position: Record) -> int:
    """The cards that lie on a card that they fit."""
    return int(position.on_minor | position.on_major)


@inlined
def breaks(position: Record) -> int:
    """The cards that lie on a card that they do not fit. No move makes a new one."""
    placed = position.home | position.in_cells | position.bases | fitted(position)
    return int(DECK & ~placed)


@inlined
def cards_above(position: Record, card: int) -> int:
    """The number of cards on top of a card; 0 for a card in a cell or at home."""
    return int(max(position.height[np.uint8(position.pile[card])] - position.place[card] - 1, 0))


@inlined
def placeable(position: Record) -> int:
    """The cards that fit on an uncovered card."""
    return guests(position.uncovered)


@inlined
def hash_after(position: Record, card: int, support: int) -> int:
    """The hash once `card` lies on `support`."""
    return int(position.hash ^ _HASH_KEYS[card, position.under[card]] ^ _HASH_KEYS[card, support])


@inlined
def clear(position: Record, n_cells: int) -> None:
    position.home = position.in_cells = position.uncovered = position.bases = 0
    position.on_minor = position.on_major = position.hash = 0
    for pile in range(HOME):
        position.top[pile] = TABLE
        position.height[pile] = 0
    position.height[HOME] = 0
    position.n_cells = n_cells
    position.vacant = (1 << (FIRST_CELL + n_cells)) - 1


@inlined
def lay(position: Record, card: int, pile: int) -> None:
    """Put a card that is not on the board on top of a pile."""
    bit = 1 << card
    if pile < N_COLUMNS:
        support = int(position.top[pile]) & 63
        fits = int(fits_on(card, support))
        position.uncovered = position.uncovered & ~(1 << support) | bit
        position.bases |= int(support == TABLE) << card
        position.on_minor |= (fits & (support == minor_host(card))) << card
        position.on_major |= (fits & (support == twin(minor_host(card)))) << card
        position.place[card] = position.height[pile]
        position.height[pile] += 1
        position.top[pile] = card
    elif pile < HOME:
        support = CELL
        position.in_cells |= bit
        position.place[card] = 0
        position.top[pile] = card
    else:
        support = FOUNDATION
        position.home |= bit
        position.place[card] = rank_of(card) - 1
    position.vacant &= ~(1 << pile)
    position.under[card] = support
    position.pile[card] = pile
    position.hash ^= _HASH_KEYS[card, support]


@inlined
def _lift(position: Record, card: int) -> None:
    """Take a card off the board, and detach the cards above it from their pile."""
    pile, support, others = position.pile[card] & 15, position.under[card] & 63, ~(1 << card)
    if pile < N_COLUMNS:
        position.uncovered = (position.uncovered & ~(1 << position.top[pile]) | 1 << support) & DECK
        position.bases &= others
        position.on_minor &= others
        position.on_major &= others
        position.top[pile] = support
        position.height[pile] = position.place[card]
        position.vacant |= int(support == TABLE) << pile
    elif pile < HOME:
        position.in_cells &= others
        position.top[pile] = TABLE
        position.vacant |= 1 << pile
    else:
        position.home &= others
    position.hash ^= _HASH_KEYS[card, support]


@subroutine
def move(position: Record, card: int, target: int) -> None:
    """Move a card, with everything on top of it, to a pile. The move must be legal."""
    card, target = card & 63, target & 15  # lets numba skip its checks for negative indices
    riders = cards_above(position, card)
    rider = position.top[position.pile[card]] if riders else card
    _lift(position, card)
    lay(position, card, target)
    if riders:
        position.uncovered ^= 1 << card | 1 << rider
        position.top[target] = rider
        position.height[target] += riders
        for above in range(riders, 0, -1):
            position.pile[rider] = target
            position.place[rider] = position.place[card] + above
            rider = position.under[rider]


@kernel
def arrange(positions: Array, n_cells: int, cards: Array, piles: Array) -> None:
    """Build `positions[0]` by laying each card on its pile, in order."""
    clear(positions[0], n_cells)
    for i in range(len(cards)):
        lay(positions[0], cards[i], piles[i])


@inlined
def _rider_of(position: Record, card: int) -> int:
    """The card that lies directly on `card`, which must be covered."""
    rider = position.top[position.pile[card]]
    while position.under[rider] != card:
        rider = position.under[rider]
    return int(rider)


@kernel
def count_breaks(positions: Array, counts: Array) -> None:
    for i in range(len(positions)):
        counts[i] = count(breaks(positions[i]))


@kernel
def sort_piles(positions: Array) -> None:
    """Sort each position's columns by their base cards, and its cells by their cards."""
    old = scratch(POSITION)
    for i in range(len(positions)):
        position = positions[i]
        copy_record(old, position)
        clear(position, old.n_cells)
        for card in range(N_CARDS):
            if old.under[card] == FOUNDATION:
                lay(position, card, HOME)
            elif old.under[card] == CELL:
                lay(position, card, first_vacant(position, CELL_PILES))
            elif old.under[card] == TABLE:
                column = first_vacant(position, COLUMN_PILES)
                lay(position, card, column)
                for _ in range(cards_above(old, card)):
                    lay(position, _rider_of(old, position.top[column]), column)
