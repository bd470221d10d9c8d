"""A whole board on one line: a deck in the order of dealing, or columns with marks between."""

import itertools
import re

from fcgym.errors import InvalidBoardError
from fcgym.game.card import Card, card_named
from fcgym.game.formats.text import words_of
from fcgym.kernels.cards import N_CARDS
from fcgym.kernels.position import N_COLUMNS

DEALT = (7, 7, 7, 7, 6, 6, 6, 6)
_BETWEEN_COLUMNS = re.compile(r"[|;/:]|\]\s?,?\s?\[")
_RUN_TOGETHER = re.compile(r"(?<=[^\s0-9ATJQKatjqk])(?=[0-9ATJQKatjqk])")


def find_deck(lines: list[str], layout: str | None) -> tuple[int, list[list[Card]]]:
    """The number of a line that holds all 52 cards and nothing else, and its columns."""
    for number, line in enumerate(lines, 1):
        groups = [group for part in _BETWEEN_COLUMNS.split(line) if (group := _words_in(part))]
        deck = [card for card in map(card_named, itertools.chain(*groups)) if card is not None]
        sizes = [len(group) for group in groups]
        if line.startswith("#") or not len(deck) == sum(sizes) == N_CARDS:
            continue
        if len(sizes) != N_COLUMNS and sizes not in ([N_CARDS], [1] * N_CARDS, [8] * 6 + [4]):
            raise InvalidBoardError(f"line {number}: its groups of cards are no rows or columns")
        if len(sizes) != N_COLUMNS and layout != "columns":
            return number, [deck[column::N_COLUMNS] for column in range(N_COLUMNS)]
        ends = itertools.accumulate(sizes if len(sizes) == N_COLUMNS else DEALT, initial=0)
        return number, [deck[start:stop] for start, stop in itertools.pairwise(ends)]
    return 0, []


def _words_in(part: str) -> list[str]:
    words = words_of(part.strip("[] "))
    return (
        _RUN_TOGETHER.sub(" ", " ".join(words)).split() if None in map(card_named, words) else words
    )
