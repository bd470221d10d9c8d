"""Where piles and cards lie in the picture, in pixels."""

from collections.abc import Iterator
from typing import NamedTuple

from fcgym.game.board import Board
from fcgym.game.card import CARDS, Card
from fcgym.kernels.cards import N_SUITS
from fcgym.kernels.position import FIRST_CELL, HOME, N_COLUMNS

WIDTH, HEIGHT = 704, 608
CARD_WIDTH, CARD_HEIGHT = 72, 96
FAN = 26
"""The visible height of a covered card. It shrinks in a column that would not fit otherwise."""
_PITCH, _MARGIN = 84, 22
_TOP_ROW, _COLUMNS_ROW = 12, 124
_TOP_ROW_SHIFT = 8

Point = tuple[int, int]


class Spot(NamedTuple):
    card: Card
    pile: int
    corner: Point


def pile_corner(pile: int, suit: int = 0) -> Point:
    if pile < N_COLUMNS:
        return _MARGIN + _PITCH * pile, _COLUMNS_ROW
    slot = pile - FIRST_CELL + (suit if pile == HOME else 0)
    return _MARGIN + _PITCH * slot + (_TOP_ROW_SHIFT if pile == HOME else -_TOP_ROW_SHIFT), _TOP_ROW


def spots(board: Board) -> Iterator[Spot]:
    """All 52 cards in drawing order: each comes after the cards that it covers."""
    for suit, rank in enumerate(board.foundations):
        for card in CARDS[suit : N_SUITS * rank : N_SUITS]:
            yield Spot(card, HOME, pile_corner(HOME, suit))
    for pile, held in enumerate(board.cells, FIRST_CELL):
        if held is not None:
            yield Spot(held, pile, pile_corner(pile))
    for pile, column in enumerate(board.columns):
        x, y = pile_corner(pile)
        fan = min(FAN, (HEIGHT - 8 - CARD_HEIGHT - y) // max(len(column) - 1, 1))
        for place, card in enumerate(column):
            yield Spot(card, pile, (x, y + fan * place))


def spot_at(board: Board, point: Point) -> Spot | None:
    for spot in reversed(list(spots(board))):
        x, y = point[0] - spot.corner[0], point[1] - spot.corner[1]
        if 0 <= x < CARD_WIDTH and 0 <= y < CARD_HEIGHT:
            return spot
    return None


def pile_at(point: Point) -> int:
    """The pile nearest to a point. All four foundations are the one pile HOME."""
    slot = min(max((point[0] - _MARGIN + (_PITCH - CARD_WIDTH) // 2) // _PITCH, 0), N_COLUMNS - 1)
    return slot if point[1] >= _COLUMNS_ROW - 8 else min(FIRST_CELL + slot, HOME)
