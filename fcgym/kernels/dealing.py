"""Microsoft's numbered deals, uniform shuffles, and the RNG that picks them."""

import numpy as np

from fcgym.kernels.cards import N_CARDS, N_RANKS, rank_of
from fcgym.kernels.jit import Array, Record, inlined, kernel, scratch, subroutine
from fcgym.kernels.position import HOME, N_COLUMNS, clear, lay

MAX_DEAL = 2**33 - 1
SHUFFLE = 0
"""The deal number that stands for a random shuffle, or any other unnumbered position."""

STREAM = np.dtype([("state", "u8")])
_DECK = np.dtype([("cards", "i1", N_CARDS)])


@inlined
def _mix(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def draw(stream: Record, bound: int) -> int:
    """A number below `bound`, by SplitMix64. The modulo's bias is under 2**-30."""
    stream.state += np.uint64(0x9E3779B97F4A7C15)
    return np.int64(_mix(stream.state) % np.uint64(bound))  # type: ignore[return-value]


@inlined
def draw_deal(stream: Record, pool: Array) -> int:
    """Draw a deal from `pool`, whose rows are (a range's first deal, the deals before the range).

    A last row holds the total. A pool with no range gives SHUFFLE.
    """
    if len(pool) == 1:
        return SHUFFLE
    index = draw(stream, pool[len(pool) - 1, 1])
    low, high = 0, len(pool) - 1
    while high - low > 1:
        middle = (low + high) >> 1
        if pool[middle, 1] <= index:
            low = middle
        else:
            high = middle
    return int(pool[low, 0] + index - pool[low, 1])


@inlined
def _microsoft_random(number: int, state: int) -> int:
    high = state >> 16
    if number < 2**31:
        return high & 0x7FFF
    return high | 0x8000 if number < 2**32 else high + 1


@subroutine
def deal(position: Record, number: int, n_cells: int, ranks: int, stream: Record) -> None:
    """Deal a numbered game, or a shuffle from the RNG. All but the top `ranks` ranks start home."""
    deck = scratch(_DECK).cards
    for card in range(N_CARDS):
        deck[card] = card
    clear(position, n_cells)
    state = number & 0xFFFFFFFF
    for dealt in range(N_CARDS):
        left = N_CARDS - dealt
        if number == SHUFFLE:
            pick = draw(stream, left)
        else:
            state = (214013 * state + 2531011) & 0xFFFFFFFF
            pick = int(np.uint32(_microsoft_random(number, state)) % np.uint32(left)) & 63
        card = deck[pick]
        deck[pick] = deck[left - 1]
        lay(position, card, dealt % N_COLUMNS if rank_of(card) > N_RANKS - ranks else HOME)


@kernel
def deal_many(positions: Array, numbers: Array, n_cells: int, ranks: int) -> None:
    unused = scratch(STREAM)
    for i in range(len(numbers)):
        deal(positions[i], numbers[i], n_cells, ranks, unused)
