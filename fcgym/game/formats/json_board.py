"""A board in JSON. The columns are the list of eight lists of cards, whatever its key."""

import itertools
import json
import re
from typing import Any

from fcgym.errors import InvalidBoardError, quoted
from fcgym.game.card import Card, card_named
from fcgym.game.formats.sheet import fitted
from fcgym.game.piles import Piles
from fcgym.kernels.cards import N_RANKS, N_SUITS
from fcgym.kernels.position import N_COLUMNS


def read_json(text: str, n_cells: int) -> Piles:
    found: dict[str, list[Any]] = {"columns": [], "cells": [], "home": []}
    try:
        _sort_into(found, "", json.loads(text))
    except InvalidBoardError:
        raise
    except (ValueError, RecursionError) as error:
        raise InvalidBoardError(f"this is not valid JSON: {error}") from None
    if len(found["columns"]) != N_COLUMNS:
        raise InvalidBoardError("a board in JSON has exactly one list of 8 lists of cards")
    columns = [[_card(name) for name in column] for column in found["columns"]]
    cells = fitted([_card(name) if name else None for name in found["cells"]], n_cells)
    in_play = [card for card in itertools.chain(*columns, cells) if card is not None]
    return Piles(columns, cells, _foundations(found["home"], in_play))


def _sort_into(found: dict[str, list[Any]], key: str, value: Any) -> None:
    if re.search("found|home", key, re.IGNORECASE):
        found["home"] += _leaves(value)
    elif isinstance(value, dict):
        for inner_key, inner in value.items():
            _sort_into(found, inner_key, inner)
    elif isinstance(value, list) and re.search("cell|reserve", key, re.IGNORECASE):
        found["cells"] += _leaves(value)
    elif isinstance(value, list) and [type(each) for each in value] == [list] * N_COLUMNS:
        found["columns"] += value
    elif isinstance(value, list) and {card_named(str(leaf)) for leaf in _leaves(value)} != {None}:
        raise InvalidBoardError(f"{quoted(key)} has cards, but is not a list of 8 columns")


def _leaves(value: Any) -> list[Any]:
    parts = list(value.values()) if isinstance(value, dict) else value
    if isinstance(parts, list) and parts:
        return [leaf for part in parts for leaf in _leaves(part)]
    return [value]


def _foundations(written: list[Any], in_play: list[Card]) -> list[int]:
    """Read foundations given as cards, or as bare ranks whose suits the cards in play imply."""
    ranks = sorted(int(value) for value in written if re.fullmatch("[1-9]|1[0-3]", str(value)))
    if ranks:
        suits = ([card.rank for card in in_play if card.suit == suit] for suit in range(N_SUITS))
        implied = [min(suit, default=N_RANKS + 1) - 1 for suit in suits]
        return implied if sorted(filter(None, implied)) == ranks else [0] * N_SUITS
    tops = {c.suit: c.rank for c in sorted(_card(name) for name in written if name and name != "0")}
    return [tops.get(suit, 0) for suit in range(N_SUITS)]


def _card(name: Any) -> Card:
    if (card := card_named(str(name))) is None:
        raise InvalidBoardError(f"{quoted(str(name))} is not a card")
    return card
