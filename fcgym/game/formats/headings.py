"""The lines of a board that give its foundations and its cells."""

import re

from fcgym.errors import InvalidBoardError, quoted
from fcgym.game.card import RANKS, SUIT_SYMBOLS, SUITS, Card, card_named
from fcgym.game.formats.text import words_of

FOUNDATION_RANKS = "0" + RANKS
HEADING = re.compile(r"(?:(found(?:ation)?s?)|free ?cells?|fc) ?(?::| |$)(.*)", re.IGNORECASE)
GAP = re.compile(r"[-_.*]{1,3}|\[\]|\(?empty\)?", re.IGNORECASE)
"""What people write where there is no card."""

_FOUNDATION = re.compile(f"([{SUITS}])-?([{FOUNDATION_RANKS}1])")
_CELL_WIDTH = 4


def read_card(word: str) -> Card | None:
    if (card := card_named(word)) is None and not GAP.fullmatch(word):
        raise InvalidBoardError(f"{quoted(word)} is not a card")
    return card


def read_foundations(words: list[str]) -> list[int]:
    """Each is `H-7`, or its top card."""
    ranks: dict[str, int] = {}
    for word in words:
        if (card := card_named(word)) is not None:
            word = f"{SUITS[card.suit]}-{RANKS[card.rank - 1]}"
        elif GAP.fullmatch(word) or re.fullmatch(f"-[{SUITS}]", word):
            continue
        found = _FOUNDATION.fullmatch(word.translate(SUIT_SYMBOLS).upper().replace("10", "T"))
        if found is None:
            raise InvalidBoardError(f"{quoted(word)} is not a foundation, such as H-A or S-0")
        if found[1] in ranks:
            raise InvalidBoardError(f"foundation {found[1]} is given twice")
        ranks[found[1]] = FOUNDATION_RANKS.index(found[2].replace("1", "A"))
    return [ranks.get(suit, 0) for suit in SUITS]


def read_cells(words: list[str], n_cells: int, line: str) -> list[Card | None]:
    """In order, unless `line` sets them out as fc-solve does, four characters a cell."""
    cells = [read_card(word) for word in words]
    listed = line.partition(":")[2]
    ends = [found.end() for found in re.finditer("[^ ]+", listed)]
    by_position = words_of(listed) == listed.split() == words and "\t" not in listed
    if by_position and all(end % _CELL_WIDTH == 0 and end <= _CELL_WIDTH * n_cells for end in ends):
        placed = dict(zip(ends, cells, strict=True))
        return [placed.get(_CELL_WIDTH * (cell + 1)) for cell in range(n_cells)]
    return fitted(cells, n_cells)


def fitted(cells: list[Card | None], n_cells: int) -> list[Card | None]:
    for cell, card in enumerate(cells[n_cells:], n_cells + 1):
        if card is not None:
            raise InvalidBoardError(f"{card} is in cell {cell}, but this game has {n_cells}")
    return (cells + [None] * n_cells)[:n_cells]
