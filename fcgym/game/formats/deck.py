"""A whole board on one line: a deck in the order of dealing, or columns with marks between."""

import re

from fcgym.errors import InvalidBoardError
from fcgym.game.card import Card, card_named
from fcgym.game.formats.text import words_of
from fcgym.kernels.cards import N_CARDS
from fcgym.kernels.position import N_COLUMNS

_BETWEEN_COLUMNS = re.compile(r"[|;/:]|\]\s?,?\s?\[")
_RUN_TOGETHER = re.compile(r"(?<=[^\s0-9ATJQKatjqk])(?=[0-9ATJQKatjqk])")
_DEALT = (0, 7, 14, 21, 28, 34, 40, 46, 52)


def read_deck(line: str, layout: str | None) -> list[list[Card]] | None:
    """The columns, if the line holds all 52 cards and nothing else."""
    groups = []
    for part in _BETWEEN_COLUMNS.split(line):
        words = words_of(_RUN_TOGETHER.sub(" ", part.strip("[] ")))
        cards = [card for card in map(card_named, words) if card is not None]
        if len(cards) < len(words):
            return None
        groups += [cards] if cards else []
    deck, sizes = [card for group in groups for card in group], [*map(len, groups)]
    if len(deck) != N_CARDS:
        return None
    if len(groups) == N_COLUMNS:
        return groups
    if sizes not in ([N_CARDS], [1] * N_CARDS, [8] * 6 + [4]):
        raise InvalidBoardError(f"the line's {len(groups)} groups of cards are no rows or columns")
    if layout == "columns":
        return [deck[_DEALT[column] : _DEALT[column + 1]] for column in range(N_COLUMNS)]
    return [deck[column::N_COLUMNS] for column in range(N_COLUMNS)]
