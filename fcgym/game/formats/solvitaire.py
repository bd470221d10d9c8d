"""Solvitaire's JSON: "tableau piles", and perhaps "cells" and "foundations"."""

import json
import reprlib
from typing import Any

from fcgym.errors import InvalidBoardError
from fcgym.game.card import Card, card_named
from fcgym.game.formats.text import quoted
from fcgym.game.piles import Piles
from fcgym.kernels.cards import N_SUITS

_KEYS = ("tableau piles", "cells", "foundations")


def read_solvitaire(text: str, n_cells: int) -> Piles:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidBoardError(f"this is not valid JSON: {error}") from None
    for key in content:
        if key not in _KEYS and content[key]:
            raise InvalidBoardError(f"{quoted(key)} is not one of Solvitaire's keys {_KEYS}")
    columns, cells, home = (_listed(content.get(key, []), key) for key in _KEYS)
    piles = [pile if isinstance(pile, list) else [pile] for pile in home]
    at_home = [_card(name) for pile in piles for name in pile if name]
    held = [_card(name) if name else None for name in cells]
    if any(card is not None for card in held[n_cells:]):
        raise InvalidBoardError(f'"cells" has more than this game\'s {n_cells}')
    return Piles(
        [[*map(_card, _listed(column, "a tableau pile"))] for column in columns],
        (held + [None] * n_cells)[:n_cells],
        [max((c.rank for c in at_home if c.suit == suit), default=0) for suit in range(N_SUITS)],
    )


def _listed(value: Any, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise InvalidBoardError(f"{what} must be a list, not {type(value).__name__}")
    return value


def _card(name: Any) -> Card:
    card = card_named(name) if isinstance(name, str) else None
    if card is None:
        raise InvalidBoardError(f"{reprlib.repr(name)} is not a card")
    return card
