"""Moves, and their standard notation."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fcgym.arrays import Array
from fcgym.errors import InvalidMoveError, quoted, whole_number
from fcgym.game.card import SUIT_SYMBOLS, SUITS
from fcgym.kernels.cards import N_RANKS
from fcgym.kernels.position import HOME, N_COLUMNS
from fcgym.kernels.transcript import COUNT_SHIFT, SUIT_SHIFT, TARGET_SHIFT

PILE_NAMES = "12345678abcdh"

_NOTATION = re.compile(r"([1-8a-dh])([1-8a-dh])(?:v([1-9a-d])|([cdhs]))?")


@dataclass(frozen=True, slots=True)
class Move:
    """A move from one pile to another, as the standard notation writes it.

    A move names no cards: the board that it is played on decides which cards move. `str` gives the
    notation that `parse` reads.

    Raises:
        InvalidMoveError: if a field is out of range, or the fields contradict each other.
    """

    source: int
    """The pile that the cards leave: 0-7 for a column, 8-11 for a cell, 12 for the foundations."""
    target: int
    """The pile that the cards go to, numbered as `source` is."""
    count: int = 1
    """The number of cards moved to an empty column.

    For a move onto a card, 1 stands for as many cards as the move needs.
    """
    suit: int | None = None
    """The suit, 0 to 3, of the foundation that a card is taken back from; None for other moves."""

    def __post_init__(self) -> None:
        try:
            whole_number("a move's source", self.source, 0, HOME)
            whole_number("a move's target", self.target, 0, HOME)
            whole_number("a move's count", self.count, 1, N_RANKS)
            if self.suit is not None:
                whole_number("a move's suit", self.suit, 0, len(SUITS) - 1)
        except ValueError as error:
            raise InvalidMoveError(str(error)) from None
        if (self.source == HOME) != (self.suit is not None):
            raise InvalidMoveError("a take-back, and no other move, names its suit, as in h3s")
        if self.count > 1 and max(self.source, self.target) >= N_COLUMNS:
            raise InvalidMoveError("several cards can move only from a column to a column")

    @classmethod
    @functools.lru_cache(4096)
    def parse(cls, text: str) -> "Move":
        """Read one move in the standard notation, such as `3a`, `26v4` or `h3s`.

        The notation is the source and then the target, with `1`-`8` for a column, `a`-`d` for a
        cell and `h` for the foundations. `v` and a hexadecimal digit give the number of cards, and
        a move from the foundations ends in its suit's letter.

        Raises:
            InvalidMoveError: if the text is not a move.
        """
        found = _NOTATION.fullmatch(text.strip().translate(SUIT_SYMBOLS).lower())
        if found is None:
            raise InvalidMoveError(
                f"{quoted(text)} is not a move: write the source and then the target, "
                "with 1-8 for a column, a-d for a cell and h for home"
            )
        source, target, count, suit = found.groups()
        try:
            return cls(
                PILE_NAMES.index(source),
                PILE_NAMES.index(target),
                int(count or "1", 16),
                SUITS.index(suit.upper()) if suit else None,
            )
        except InvalidMoveError as error:
            raise InvalidMoveError(f"{quoted(text)} is not a move: {error}") from None

    def __str__(self) -> str:
        count = f"v{self.count:x}" if self.count > 1 else ""
        suit = "" if self.suit is None else SUITS[self.suit].lower()
        return PILE_NAMES[self.source] + PILE_NAMES[self.target] + count + suit

    def __repr__(self) -> str:
        return f"Move.parse('{self}')"


def format_moves(moves: Iterable[Move]) -> str:
    """Return moves as one line of space-separated notation, which `parse_moves` reads."""
    return " ".join(map(str, moves))


def as_move(move: Move | str) -> Move:
    if isinstance(move, str):
        return Move.parse(move)
    if not isinstance(move, Move):
        raise InvalidMoveError(f"expected a Move or its notation, not {move!r}")
    return move


def pack(move: Move) -> int:
    piles = int(move.source) | int(move.target) << TARGET_SHIFT
    return piles | int(move.count) << COUNT_SHIFT | int(move.suit or 0) << SUIT_SHIFT


def pack_all(moves: Iterable[Move]) -> Array:
    return np.array([pack(move) for move in moves], np.int16)


@functools.cache
def unpack(packed: int) -> Move:
    source, target, count = (packed >> shift & 0xF for shift in (0, TARGET_SHIFT, COUNT_SHIFT))
    return Move(source, target, count, packed >> SUIT_SHIFT if source == HOME else None)


@functools.cache
def notation_of(packed: int) -> str:
    return str(unpack(packed))


def format_packed(moves: Array) -> str:
    return " ".join(map(notation_of, moves.tolist()))


@functools.lru_cache(4096)
def _packed(word: str) -> int:
    return pack(Move.parse(word))


def parse_packed(text: str) -> Array:
    """The inverse of `format_packed`."""
    return np.array([*map(_packed, text.split())], np.int16)
