"""A board row by row, as on screen, with its gaps kept by spaces, tabs, commas or marks."""

import itertools
import re
from typing import NamedTuple

from fcgym.errors import InvalidBoardError
from fcgym.game.card import Card
from fcgym.game.formats.sheet import Sheet
from fcgym.game.formats.text import WORD, words_of
from fcgym.kernels.position import N_COLUMNS

_ROWS_OF_A_DEAL = [8, 8, 8, 8, 8, 8, 4]
_USUAL_PITCHES, _WIDE_PITCHES = range(3, 6), range(6, 17)
_Places = list[list[int]]
"""For each row, the column of each of its words."""


class Rows(NamedTuple):
    columns: list[list[Card]]
    has_gaps: bool
    """Between the cards of a row, which no column has."""
    is_indented: bool


def read_rows(sheet: Sheet, guesses: bool = False) -> Rows:
    """With `guesses`, spacing that is in doubt is taken for the narrowest."""
    rows = list(sheet.cards.values())
    for number, row in sheet.cards.items():
        if number in sheet.labels or len(row) > N_COLUMNS:
            raise InvalidBoardError(f"line {number}: a row has no label, and at most 8 cards")
    lines = [sheet.lines[number - 1] for number in sheet.cards]
    delimited = _by_delimiter(lines)
    grids = [delimited] if delimited else _by_position(sheet, lines, guesses)
    if not grids:
        is_deal, spread = [len(row) for row in rows] == _ROWS_OF_A_DEAL, spread_lines(sheet)
        if is_deal and spread - {max(sheet.cards)}:
            spread.clear()  # full rows have such spaces too, so they are no gaps
        for (number, row), line in zip(sheet.cards.items(), lines, strict=True):
            is_moved = not is_deal and abs(_indent(line) - _indent(lines[0])) > 1
            if len(row) < N_COLUMNS and (is_moved or number in spread):
                raise InvalidBoardError(f"line {number}: its cards do not line up with the others")
        grids = [[list(range(len(row))) for row in rows]]
    whole = [places for places in grids if not _first_gap(sheet, places)]
    if not whole:
        raise InvalidBoardError(_first_gap(sheet, grids[0]))
    if whole[0] != whole[-1] and not guesses:
        raise SpacingError("the spacing leaves it in doubt which columns the cards are in")

    laid = _laid(sheet, whole[0])
    return Rows(
        [[row[column] for row in laid if column in row] for column in range(N_COLUMNS)],
        has_gaps=any(max(row) - min(row) >= len(row) for row in laid if row),
        is_indented=any(min(row) > 0 for row in laid if row),
    )


def _laid(sheet: Sheet, places: _Places) -> list[dict[int, Card]]:
    rows = zip(places, sheet.cards.values(), strict=True)
    return [{c: card for c, card in zip(*row, strict=True) if card is not None} for row in rows]


def _first_gap(sheet: Sheet, places: _Places) -> str | None:
    rows = zip(list(sheet.cards)[1:], itertools.pairwise(_laid(sheet, places)), strict=True)
    for number, (upper, lower) in rows:
        for column in lower.keys() - upper.keys():
            return f"line {number}: {lower[column]} has a gap above it"
    return None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def spread_lines(sheet: Sheet) -> set[int]:
    """Those with room for one more card between two of theirs."""
    spaces = [
        (len(space), number)
        for number in sheet.cards
        for space in re.findall(r"\s+", sheet.lines[number - 1].strip())
    ]
    usual, _ = min(spaces, default=(0, 0))
    return {number for width, number in spaces if width >= usual + 3}


def _by_delimiter(lines: list[str]) -> _Places | None:
    for mark in "\t,;|":
        if not any(mark in line for line in lines):
            continue
        rows = [[len(words_of(field)) for field in line.split(mark)] for line in lines]
        if any(count > 1 for row in rows for count in row):
            continue
        places = [[i for i, count in enumerate(row) if count] for row in rows]
        # A table's frame or a margin adds empty fields on the left.
        margin = max(
            max(map(max, places)) + 1 - N_COLUMNS,
            mark == "|" and not rows[0][0] and len(rows[0]) > N_COLUMNS,
        )
        if margin <= min(map(min, places)):
            return [[place - margin for place in row] for row in places]
    return None


def _by_position(sheet: Sheet, lines: list[str], guesses: bool) -> list[_Places]:
    """Words that overlap from row to row are a column."""
    ruler = [sheet.lines[sheet.numbers - 1]] if sheet.numbers else []
    margin = min((_indent(sheet.lines[n - 1]) for n in sheet.headings.values()), default=0)
    # A 10 may have been given room, or have pushed the rest of its row along.
    grids = []
    for ten in ("10", "T"):
        texts = [line.expandtabs().replace("10", ten) for line in lines + ruler]
        spans = [[word.span() for word in WORD.finditer(text)] for text in texts]
        groups: list[list[int]] = []
        for start, end in sorted(span for row in spans for span in row):
            if groups and start < groups[-1][1]:
                groups[-1][1] = max(groups[-1][1], end)
            else:
                groups.append([start, end])
        places = [[sum(s <= start for s, _ in groups) - 1 for start, _ in row] for row in spans]
        is_grid = all(len(set(row)) == len(row) for row in places)
        if is_grid and (numbering := _numbering(groups, margin, guesses)):
            grids.append([[numbering[place] for place in row] for row in places[: len(lines)]])
    return grids


def _numbering(groups: list[list[int]], margin: int, guesses: bool) -> list[int] | None:
    """Which columns the groups are. Empty columns show only in the spacing."""
    if len(groups) >= N_COLUMNS:
        return list(range(N_COLUMNS)) if len(groups) == N_COLUMNS else None
    for pitches in (_USUAL_PITCHES, _WIDE_PITCHES):
        found: list[list[int]] = []
        for pitch in pitches:
            for edge in (0, 1):  # aligned left, or right
                offsets = [group[edge] - groups[0][edge] for group in groups]
                first, slack = divmod(groups[0][0] - margin, pitch)
                numbers = [first + offset // pitch for offset in offsets]
                is_regular = not any(offset % pitch for offset in offsets)
                is_placed = first >= 0 and (len(groups) > 1 or slack <= 2 or not first)
                if is_regular and is_placed and numbers[-1] < N_COLUMNS and numbers not in found:
                    found.append(numbers)
        if len(found) > 1 and not guesses:
            raise SpacingError("the spacing leaves it in doubt which columns are empty")
        if found:
            return found[0]
    return None


class SpacingError(InvalidBoardError):
    pass
