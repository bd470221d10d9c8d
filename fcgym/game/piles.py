"""A position as plain lists of cards, checked, and its packed form for the kernels."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fcgym.arrays import Array
from fcgym.errors import InvalidBoardError, whole_number
from fcgym.game.card import CARDS, Card
from fcgym.kernels.cards import CLUBS, N_RANKS, N_SUITS
from fcgym.kernels.position import FIRST_CELL, HOME, MAX_CELLS, N_COLUMNS, POSITION, TABLE, arrange

LONGEST_DEALT_COLUMN = 7


class Piles(NamedTuple):
    columns: Sequence[Sequence[int]]
    cells: Sequence[int | None]
    foundations: Sequence[int]


def unpack_piles(position: Array) -> Piles:
    """The piles of a packed position, given as an array of length 1."""
    under, tops = position["under"].tobytes(), position["top"].tobytes()
    columns = []
    for card in tops[:N_COLUMNS]:
        downwards = []
        while card != TABLE:
            downwards.append(CARDS[card])
            card = under[card]
        columns.append(tuple(downwards[::-1]))
    held = tops[FIRST_CELL : FIRST_CELL + position["n_cells"].item()]
    home = position["home"].item()
    return Piles(
        tuple(columns),
        tuple([None if card == TABLE else CARDS[card] for card in held]),
        tuple([(home & CLUBS << suit).bit_count() for suit in range(N_SUITS)]),
    )


def pack_piles(piles: Piles, line_of: Callable[[int, int], int | None] | None = None) -> Array:
    """Check piles and pack them. `line_of(pile, height)` gives a card's line, for messages."""

    def place(pile: int, height: int) -> str:
        if line_of and (line := line_of(pile, height)):
            return f"line {line}"
        if pile < N_COLUMNS:
            return f"column {pile + 1}"
        return "the foundations" if pile == HOME else "the cells"

    laid = _cards_and_piles(piles)
    if sorted(card for card, _ in laid) != list(CARDS):
        heights = [itertools.count() for _ in range(HOME + 1)]
        _refuse_deck([(card, place(pile, next(heights[pile]))) for card, pile in laid])
    for pile, cards in enumerate(piles.columns):
        _check_column(cards, functools.partial(place, pile))
    position = np.zeros(1, POSITION)
    numbers, places = np.array(laid, np.int64).T.copy()
    arrange(position, len(piles.cells), numbers, places)
    return position


def _cards_and_piles(piles: Piles) -> list[tuple[Card, int]]:
    columns, cells, foundations = piles
    if len(columns) != N_COLUMNS or len(cells) > MAX_CELLS or len(foundations) != N_SUITS:
        raise InvalidBoardError("a board has 8 columns, up to 4 cells and 4 foundations")
    try:
        laid = [
            (CARDS[N_SUITS * below + suit], HOME)
            for suit, rank in enumerate(foundations)
            for below in range(whole_number("a foundation", rank, 0, N_RANKS))
        ]
        laid += [(Card(card), FIRST_CELL + i) for i, card in enumerate(cells) if card is not None]
        return laid + [(Card(card), i) for i, column in enumerate(columns) for card in column]
    except ValueError as error:
        raise InvalidBoardError(str(error)) from None


def _refuse_deck(laid: list[tuple[Card, str]]) -> None:
    first_seen: dict[Card, str] = {}
    doubled = []
    for card, place in laid:
        if card in first_seen:
            doubled.append(f"{place}: {card} is doubled (also in {first_seen[card]})")
        first_seen.setdefault(card, place)
    faults = doubled[:3]
    if missing := [str(card) for card in CARDS if card not in first_seen]:
        faults.append(f"{' '.join(missing)} {'is' if len(missing) == 1 else 'are'} missing")
    raise InvalidBoardError("; ".join(faults))


def _check_column(cards: Sequence[int], place: Callable[[int], str]) -> None:
    for i in range(LONGEST_DEALT_COLUMN, len(cards)):
        card, beneath = CARDS[cards[i]], CARDS[cards[i - 1]]
        if beneath not in card.hosts:
            raise InvalidBoardError(
                f"{place(i)}: this column cannot arise in play: {card} does not fit on "
                f"{beneath}, as each card beyond the seventh must"
            )
