"""The lines of a board that give its foundations and its cells."""

import re

from fcgym.errors import InvalidBoardError
from fcgym.game.card import RANKS, SUIT_SYMBOLS, SUITS, Card, card_named
from fcgym.game.formats.text import quoted, words_of

FOUNDATION_RANKS = "0" + RANKS
HEADING = re.compile(r"(?:(found(?:ation)?s?)|free ?cells?|fc) ?(?::| |$)(.*)", re.IGNORECASE)
GAP = re.compile(r"[-_.*]{1,3}|\[\]|\(?empty\)?", re.IGNORECASE)
"""What people write where there is no card."""

_FOUNDATION = re.compile(f"([{SUITS}])-([{FOUNDATION_RANKS}1])")
_CELL_WIDTH = 4


def read_card(number: int, word: str) -> Card:
    card = card_named(word)
    if card is None:
        raise InvalidBoardError(f"line {number}: {quoted(word)} is not a card")
    return card


def read_foundations(number: int, words: list[str]) -> list[int]:
    """Each is `H-7`, or its top card."""
    ranks: dict[str, int] = {}
    for word in words:
        if (card := card_named(word)) is not None:
            word = f"{SUITS[card.suit]}-{RANKS[card.rank - 1]}"
        elif GAP.fullmatch(word) or re.fullmatch(f"-[{SUITS}]", word):
            continue
        found = _FOUNDATION.fullmatch(word.translate(SUIT_SYMBOLS).upper().replace("10", "T"))
        if found is None:
            raise InvalidBoardError(
                f"line {number}: {quoted(word)} is not a foundation: "
                "write the suit and then its top rank, as in H-A or S-0"
            )
        if found[1] in ranks:
            raise InvalidBoardError(f"line {number}: foundation {found[1]} is given twice")
        ranks[found[1]] = FOUNDATION_RANKS.index(found[2].replace("1", "A"))
    return [ranks.get(suit, 0) for suit in SUITS]


def read_cells(number: int, words: list[str], n_cells: int, line: str = "") -> list[Card | None]:
    """In order, unless `line` sets them out as fc-solve does, four characters a cell."""
    cells = [None if GAP.fullmatch(word) else read_card(number, word) for word in words]
    listed = line.partition(":")[2]
    ends = [found.end() for found in re.finditer("[^ ]+", listed)]
    by_position = words_of(listed) == listed.split() == words and "\t" not in listed
    if by_position and all(end % _CELL_WIDTH == 0 and end <= _CELL_WIDTH * n_cells for end in ends):
        placed = dict(zip(ends, cells, strict=True))
        return [placed.get(_CELL_WIDTH * (cell + 1)) for cell in range(n_cells)]
    for index, card in enumerate(cells):
        if card is not None and index >= n_cells:
            raise InvalidBoardError(
                f"line {number}: {card} is in cell {index + 1}, but this game has {n_cells}"
            )
    return (cells + [None] * n_cells)[:n_cells]
