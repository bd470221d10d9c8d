"""A playing card."""

from typing import Self

from fcgym.errors import whole_number
from fcgym.kernels.cards import HOSTS, N_CARDS, N_SUITS

RANKS = "A23456789TJQK"
SUITS = "CDHS"
CARD_NAMES = tuple(rank + suit for rank in RANKS for suit in SUITS)
SUIT_NAMES = ("clubs", "diamonds", "hearts", "spades")


class Card(int):
    """A playing card, as an `int` from 0 to 51 whose value is `4 * (rank - 1) + suit`.

    A card prints as its rank and suit, such as `TH` or `AS`.
    """

    __slots__ = ()

    def __new__(cls, number: int) -> Self:
        if isinstance(number, cls):
            return number
        return super().__new__(cls, whole_number("a card", number, 0, N_CARDS - 1))

    @classmethod
    def parse(cls, text: str) -> "Card":
        """Read a card from its name, such as `TH`, `10h`, `1♠` or `D13`, or raise ValueError."""
        card = card_named(text)
        if card is None:
            raise ValueError(f"{text!r} is not a card")
        return card

    @property
    def rank(self) -> int:
        """The card's rank, from 1 for an ace to 13 for a king."""
        return self // N_SUITS + 1

    @property
    def suit(self) -> int:
        """The card's suit: 0 for clubs, 1 for diamonds, 2 for hearts and 3 for spades."""
        return self % N_SUITS

    @property
    def is_red(self) -> bool:
        """Whether the card is a diamond or a heart."""
        return SUITS[self.suit] in "DH"

    @property
    def hosts(self) -> tuple["Card", ...]:
        """The two cards of the next higher rank and the other colour, on which this card fits.

        The club or diamond comes first, as in the env's actions. A king has no hosts.
        """
        return tuple(CARDS[host] for host in HOSTS[self])

    @property
    def twin(self) -> "Card":
        """The other card of the same rank and colour."""
        return CARDS[self ^ 3]

    def __str__(self) -> str:
        return CARD_NAMES[self]

    def __repr__(self) -> str:
        return f"Card.parse('{self}')"


CARDS = tuple(Card(number) for number in range(N_CARDS))
SUIT_SYMBOLS = str.maketrans("♣♦♥♠♧♢♡♤❤", SUITS + SUITS + "H")
_BY_NAME = {
    name: card
    for card in CARDS
    for rank in (RANKS[card.rank - 1], str(card.rank))
    for name in (rank + SUITS[card.suit], SUITS[card.suit] + rank)
}


def card_named(word: str) -> Card | None:
    """The card that a word names by rank and suit, in either order, or None."""
    return _BY_NAME.get(word.translate(SUIT_SYMBOLS).upper())
