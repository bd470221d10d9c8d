"""A lower bound on a win's single-card moves: the cost of winning with unlimited cells.

That relaxed game takes the cards off the columns one at a time. Taking the lowest remaining card of
a suit is free, and taking any other is a *detour*. docs/solver.md says why the bound never
overestimates.
"""

import numpy as np

from fcgym.kernels.cards import CLUBS, N_CARDS, N_SUITS, holds, suit_of
from fcgym.kernels.jit import Array, Record, count, inlined, kernel, lowest, scratch, subroutine
from fcgym.kernels.position import HOME, MAX_HEIGHT, N_COLUMNS, TABLE

MOST_HEIGHTS = 8**4 * 7**4
"""The most ways to shorten the columns of a position: those of a deal."""
_MEMO_BITS = 10

_STACKS = np.dtype(
    [
        ("height", "i8", N_COLUMNS),
        ("stride", "i8", N_COLUMNS),
        ("card", "i1", (N_COLUMNS, MAX_HEIGHT + 1)),
    ]
)
BOUND = np.dtype(
    [
        ("stride", "i8", N_CARDS),  # what taking a card off the root's columns lowers the index by
        # These describe the current position.
        ("index", "i8"),
        ("unmoved", "i8"),  # the cards that lie as in the root, as do all cards beneath them
        ("doomed", "i8"),  # the moved cards that lie above a lower card of their suit
        ("added", "i8"),  # all other cards in the columns
        ("column", "i8", HOME + 1),
        ("above", "i8", N_CARDS),
        # Scratch for `is_within`. Each step takes a card, and leaves at most three others waiting.
        ("waiting", "i8", (N_SUITS * N_CARDS, 3)),
        ("tried", "i8", (1 << _MEMO_BITS, 2)),
        ("stamp", "i8"),
    ]
)


@inlined
def _lowest_of_suits(cards: int) -> int:
    found = 0
    for suit in range(N_SUITS):
        of_suit = cards & CLUBS << suit
        found |= of_suit & -of_suit
    return found


@inlined
def _lower_of_suit(card: int) -> int:
    return CLUBS << suit_of(card) & (1 << card) - 1


@kernel
def tabulate_detours(roots: Array, bounds: Array, detours: Array) -> int:
    """Tabulate the fewest detours for each way to shorten the root's columns; return the root's."""
    root, bound, stacks = roots[0], bounds[0], scratch(_STACKS)
    size = 1
    for column in range(N_COLUMNS):
        stacks.stride[column] = size
        stacks.height[column] = 0
        stacks.card[column, 0] = TABLE
        size *= root.height[column] + 1
    for card in range(N_CARDS):
        if root.pile[card] < N_COLUMNS:
            stacks.card[root.pile[card], root.place[card] + 1] = card
            bound.stride[card] = stacks.stride[root.pile[card]]

    detours[0] = 0
    cards, tops = np.int64(0), np.int64(0)
    for index in range(1, size):
        column = 0
        while stacks.height[column] == root.height[column]:
            for height in range(1, root.height[column] + 1):
                cards ^= 1 << stacks.card[column, height]
            tops &= cards
            stacks.height[column] = 0
            column += 1
        tops &= ~(1 << stacks.card[column, stacks.height[column]])
        stacks.height[column] += 1
        tops |= 1 << stacks.card[column, stacks.height[column]]
        cards |= tops

        free = tops & _lowest_of_suits(cards)
        if free:
            detours[index] = detours[np.uint32(index - bound.stride[lowest(free)])]
            continue
        fewest, choices = N_CARDS, tops
        while choices:
            fewest = min(fewest, detours[np.uint32(index - bound.stride[lowest(choices)])])
            choices &= choices - 1
        detours[index] = fewest + 1
    return int(detours[size - 1])


@subroutine
def prepare_bound(position: Record, root: Record, bound: Record) -> None:
    """Set `bound` up for `least_detours` and `is_within` on the moves of a position."""
    bound.index = bound.unmoved = bound.doomed = bound.added = 0
    for card in range(N_CARDS):
        bound.above[card] = 0
    for pile in range(HOME + 1):
        bound.column[pile] = 0
    for column in range(N_COLUMNS):
        card, cards, added = position.top[column], 0, 0
        while card != TABLE:
            bound.above[card] = cards
            bound.doomed |= cards & CLUBS << suit_of(card) & -(1 << card)
            cards |= 1 << card
            added = cards if position.under[card] != root.under[card] else added
            card = position.under[card]
        bound.column[column] = cards
        bound.added |= added
        bound.unmoved |= cards & ~added
        if cards != added:
            bound.index += count(cards & ~added) * bound.stride[lowest(cards & ~added)]
    bound.doomed &= bound.added
    bound.added &= ~bound.doomed


@inlined
def _index_after(bound: Record, card: int) -> int:
    return int(bound.index - holds(bound.unmoved, card) * bound.stride[card])


@inlined
def _is_doomed_on(bound: Record, card: int, target: int) -> int:
    return int(bound.column[target] & _lower_of_suit(card) != 0)


@inlined
def _doomed_after(bound: Record, card: int, target: int) -> int:
    return count(bound.doomed & ~(1 << card)) + _is_doomed_on(bound, card, target)


@inlined
def least_detours(bound: Record, detours: Array, card: int, target: int) -> int:
    """A quick lower bound on the detours after a move, ignoring what the added cards block."""
    return int(detours[np.uint32(_index_after(bound, card))] + _doomed_after(bound, card, target))


@subroutine
def is_within(bound: Record, detours: Array, card: int, target: int, allowed: int) -> bool:
    """Whether `allowed` detours suffice after a move that has passed `least_detours`.

    The search digs out the lowest card of one suit after another, until the table settles the rest.
    """
    bit, buried = 1 << card, bound.column[target]
    unmoved, added = bound.unmoved & ~bit, bound.added & ~bit
    if target < N_COLUMNS and not _is_doomed_on(bound, card, target):
        added |= bit
    cards, index = unmoved | added, _index_after(bound, card)
    allowed -= _doomed_after(bound, card, target)
    waiting, n_waiting = bound.waiting, 0
    bound.stamp += 2 * N_CARDS
    while count(cards & added) + detours[np.uint32(index)] > allowed:
        needed, first = _lowest_of_suits(cards), n_waiting
        slot = np.uint32(cards * 0x2545F4914F6CDD1D >> 40 & (1 << _MEMO_BITS) - 1)
        if bound.tried[slot, 0] == cards and bound.tried[slot, 1] >= bound.stamp + allowed:
            needed = 0
        else:
            bound.tried[slot, 0], bound.tried[slot, 1] = cards, bound.stamp + allowed
        while needed:
            wanted = lowest(needed)
            needed &= needed - 1
            cover = (bound.above[wanted] & ~bit | holds(buried, wanted) << card) & cards
            if cover == 0:  # taking a free card is always best, so drop the alternatives
                n_waiting, needed = first, 0
            dug, rest = cover | 1 << wanted, allowed - count(cover)
            lower = index - count(dug & unmoved) * bound.stride[wanted]
            waiting[n_waiting, 0], waiting[n_waiting, 1] = cards ^ dug, lower
            waiting[n_waiting, 2] = rest
            n_waiting += detours[np.uint32(lower)] <= rest
        if n_waiting == 0:
            return False
        n_waiting -= 1
        cards, index, allowed = waiting[n_waiting, 0], waiting[n_waiting, 1], waiting[n_waiting, 2]
    return True
