"""Cards as numbers, and sets of cards as bits.

A card is 4 * (rank - 1) + suit, with the suits in the order C D H S. A set has bit `card` set
for each member, so a shift by 4 moves all its cards one rank.

A card's two *hosts* are the cards that it fits on: the *minor* one in clubs or diamonds and the
*major* one in hearts or spades. The card is their *guest*. Its *twin* has its rank and colour.
"""

from fcgym.kernels.jit import inlined

N_CARDS = 52
"""The number of cards in the deck, 52."""
N_RANKS = 13
"""The number of ranks, 13."""
N_SUITS = 4
"""The number of suits, 4."""
KING = 13

DECK = (1 << N_CARDS) - 1
ACES = 0xF
ACES_AND_TWOS = 0xFF
UP_TO_THREES = 0xFFF
CLUBS = DECK // 0xF
DIAMONDS = CLUBS << 1
HEARTS = CLUBS << 2
SPADES = CLUBS << 3
BLACK_PAIR = 0b1001
RED_PAIR = 0b0110

HOSTS = tuple(
    tuple(
        host
        for host in range(N_CARDS)
        if host // N_SUITS == card // N_SUITS + 1
        and (RED_PAIR >> host % N_SUITS & 1) != (RED_PAIR >> card % N_SUITS & 1)
    )
    for card in range(N_CARDS)
)
"""Each card's minor and major host. The kernels below compute the same with bit operations."""


@inlined
def rank_of(card: int) -> int:
    return (card >> 2) + 1


@inlined
def suit_of(card: int) -> int:
    return card & 3


@inlined
def is_red(card: int) -> int:
    return (card ^ (card >> 1)) & 1


@inlined
def holds(cards: int, card: int) -> int:
    return (cards >> card) & 1


@inlined
def twin(card: int) -> int:
    return card ^ 3


@inlined
def minor_host(card: int) -> int:
    """The club or diamond that a card fits on; 52 or more for a king."""
    return (card & ~3) + 5 - is_red(card)


@inlined
def minor_guest(card: int) -> int:
    """The club or diamond that fits on a card; negative for an ace."""
    return minor_host(card) - 8


@inlined
def fits_on(card: int, host: int) -> bool:
    return (host < N_CARDS) & ((host == minor_host(card)) | (host == twin(minor_host(card))))


@inlined
def twins(cards: int) -> int:
    black = (cards & CLUBS) << 3 | (cards & SPADES) >> 3
    return black | (cards & DIAMONDS) << 1 | (cards & HEARTS) >> 1


@inlined
def guests_of_minors(hosts: int) -> int:
    """The cards that fit on a club or a diamond among `hosts`."""
    return ((hosts & CLUBS) * RED_PAIR | (hosts >> 1 & CLUBS) * BLACK_PAIR) >> 4


@inlined
def guests_of_majors(hosts: int) -> int:
    """The cards that fit on a heart or a spade among `hosts`."""
    return ((hosts >> 3 & CLUBS) * RED_PAIR | (hosts >> 2 & CLUBS) * BLACK_PAIR) >> 4


@inlined
def guests(hosts: int) -> int:
    return guests_of_minors(hosts) | guests_of_majors(hosts)


@inlined
def minor_hosts(cards: int) -> int:
    black = (cards | cards >> 3) & CLUBS
    red = (cards >> 1 | cards >> 2) & CLUBS
    return (black << 5 | red << 4) & DECK


@inlined
def major_hosts(cards: int) -> int:
    return twins(minor_hosts(cards))
