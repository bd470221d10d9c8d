"""A board row by row, as on screen, with its gaps kept by spaces, tabs, commas or marks."""

import itertools
import re
from typing import NamedTuple

from fcgym.arrays import Array
from fcgym.errors import InvalidBoardError
from fcgym.game.card import Card
from fcgym.game.formats.sheet import Sheet
from fcgym.game.formats.text import WORD, words_of
from fcgym.kernels.cards import N_SUITS
from fcgym.kernels.position import N_COLUMNS

_SPACING = "the spacing leaves the columns in doubt; number them, or give --layout rows"
_USUAL_PITCHES, _WIDE_PITCHES = range(3, 6), range(6, 17)
_Places = list[list[int]]  # for each row, the column of each of its words
_Laid = dict[int, dict[int, Card]]  # the cards by line and column


class DoubtError(InvalidBoardError):
    """The lines are rows, but could describe more than one board."""


class Rows(NamedTuple):
    position: Array
    columns: list[list[Card]]
    has_gaps: bool  # between the cards of a row; a line that is a column has none
    is_indented: bool


def read_rows(sheet: Sheet, guesses: bool = False) -> Rows:
    """Read each line as a row. With `guesses`, ambiguous spacing is taken to be the narrowest."""
    for number, row in sheet.cards.items():
        if len(row) > N_COLUMNS:
            raise InvalidBoardError(f"line {number}: a row has at most 8 cards")
    lines = [sheet.lines[number] for number in sheet.cards]
    grids = _by_delimiter(lines) or _by_position(sheet, lines, guesses) or _from_the_left(sheet)
    readings = [_laid(sheet, places) for places in grids]
    _refuse_top_row(sheet, readings[0][min(sheet.cards)])
    whole = [laid for laid in readings if not _first_gap(laid)]
    if not whole:
        raise InvalidBoardError(_first_gap(readings[0]))
    if whole[0] != whole[-1] and not guesses:
        raise DoubtError(_SPACING)
    numbers, rows = zip(*whole[0].items(), strict=True)
    columns = [[row[column] for row in rows if column in row] for column in range(N_COLUMNS)]
    position = sheet.packed(columns, lambda _, height: numbers[height])
    has_gaps = any(max(row) - min(row) >= len(row) for row in rows if row)
    return Rows(position, columns, has_gaps, any(min(row) > 0 for row in rows if row))


def _laid(sheet: Sheet, places: _Places) -> _Laid:
    return {
        number: {c: card for c, card in zip(columns, row, strict=True) if card is not None}
        for columns, (number, row) in zip(places, sheet.cards.items(), strict=True)
    }


def _first_gap(laid: _Laid) -> str | None:
    for above, number in itertools.pairwise(laid):
        for column in laid[number].keys() - laid[above].keys():
            return f"line {number}: {laid[number][column]} has a gap above it"
    return None


def _refuse_top_row(sheet: Sheet, top: dict[int, Card]) -> None:
    """Refuse a first row that could be the cells and foundations, side by side as on screen."""
    cards = {card for row in sheet.cards.values() for card in row if card is not None}
    lowest = {card for card in cards if card - N_SUITS not in cards}
    halves = [{top[c] for c in top if c // 4 == half} for half in (0, 1)]
    could_be_home = any(half and half <= lowest for half in halves)
    if could_be_home and not sheet.headings and not _is_deal(sheet):
        raise DoubtError(
            f"line {min(sheet.cards)} could be the cells and foundations, or the first row: "
            "put those on lines of their own, after Freecells: and Foundations:"
        )


def _is_deal(sheet: Sheet) -> bool:
    return [len(row) for row in sheet.cards.values()] == [8, 8, 8, 8, 8, 8, 4]


def _from_the_left(sheet: Sheet) -> list[_Places]:
    """Assign each row's cards to columns from the left, for rows with no gaps."""
    first, spread, is_deal = min(sheet.cards), spread_lines(sheet), _is_deal(sheet)
    if is_deal and spread - {max(sheet.cards)}:
        spread.clear()  # full rows have wide spaces too, so those spaces are not gaps
    for number, row in sheet.cards.items():
        is_moved = abs(_indent(sheet.lines[number]) - _indent(sheet.lines[first])) > 1
        if len(row) < N_COLUMNS and ((is_moved and not is_deal) or number in spread):
            raise InvalidBoardError(f"line {number}: its cards do not line up with the others")
    return [[list(range(len(row))) for row in sheet.cards.values()]]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def spread_lines(sheet: Sheet) -> set[int]:
    """The numbers of the lines with a space wide enough for another card between two cards."""
    spaces = [
        (len(space), number)
        for number in sheet.cards
        for space in re.findall(r"\s+", sheet.lines[number].strip())
    ]
    usual, _ = min(spaces, default=(0, 0))
    return {number for width, number in spaces if width >= usual + 3}


def _by_delimiter(lines: list[str]) -> list[_Places]:
    for mark in "\t,;|":
        rows = [[len(words_of(field)) for field in line.split(mark)] for line in lines]
        if mark not in "".join(lines) or max(map(max, rows)) > 1:
            continue
        places = [[i for i, count in enumerate(row) if count] for row in rows]
        # A table's frame or a margin adds empty fields on the left.
        is_framed = mark == "|" and not rows[0][0] and len(rows[0]) > N_COLUMNS
        margin = max(max(itertools.chain([0], *places)) + 1 - N_COLUMNS, int(is_framed))
        if margin <= min(itertools.chain(*places), default=0):
            return [[[place - margin for place in row] for row in places]]
    return []


def _by_position(sheet: Sheet, lines: list[str], guesses: bool) -> list[_Places]:
    """Assign words to columns by position: words that overlap from row to row share a column."""
    ruler = [sheet.lines[sheet.numbers]] if sheet.numbers else []
    margin = min((_indent(sheet.lines[n]) for n in sheet.headings.values()), default=0)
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
    """The column index of each group of words. Empty columns show only in the spacing."""
    if len(groups) >= N_COLUMNS:
        return list(range(N_COLUMNS)) if len(groups) == N_COLUMNS else None
    for pitches in (_USUAL_PITCHES, _WIDE_PITCHES):
        found: list[list[int]] = []
        for pitch, edge in itertools.product(pitches, (0, 1)):  # aligned left, or right
            offsets = [group[edge] - groups[0][edge] for group in groups]
            first, slack = divmod(groups[0][0] - margin, pitch)
            numbers = [first + offset // pitch for offset in offsets]
            is_regular = not any(offset % pitch for offset in offsets)
            is_placed = first >= 0 and (len(groups) > 1 or slack <= 2 or not first)
            if is_regular and is_placed and numbers[-1] < N_COLUMNS and numbers not in found:
                found.append(numbers)
        if len(found) > 1 and not guesses:
            raise DoubtError(_SPACING)
        if found:
            return found[0]
    return None
