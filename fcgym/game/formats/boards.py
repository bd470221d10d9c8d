"""Reads a board in any of its formats, and weighs the evidence where a text has two readings."""

import itertools
import re
from collections.abc import Sequence

from fcgym.arrays import Array
from fcgym.errors import InvalidBoardError, one_of
from fcgym.game.card import CARDS, Card, card_named
from fcgym.game.formats.columns import read_columns
from fcgym.game.formats.json_board import read_json
from fcgym.game.formats.rows import DoubtError, read_rows, spread_lines
from fcgym.game.formats.sheet import Sheet, sort_lines
from fcgym.game.formats.text import clean_lines, text_of, words_of
from fcgym.game.piles import pack_piles, unpack_piles
from fcgym.kernels.cards import N_CARDS
from fcgym.kernels.position import HOME, N_COLUMNS

MAX_BOARD_KIB = 64
LAYOUTS = ("rows", "columns")

# The unit of evidence is a card that fits the one beneath it. By chance, one card in 25 does.
_CLEAR = 3
_HINT = 2
_JSON = re.compile(r'\{(?:[^:]*"|.*\}$)|\[\s*\n\s*\[', re.DOTALL)
_DEALT = (7, 7, 7, 7, 6, 6, 6, 6)
_BETWEEN_COLUMNS = re.compile(r"[|;/:]|\]\s?,?\s?\[")
_RUN_TOGETHER = re.compile(r"(?<=[^\s0-9ATJQKatjqk])(?=[0-9ATJQKatjqk])")


def parse_board(text: str | bytes, n_cells: int, layout: str | None = None) -> Array:
    one_of("layout", layout, (None, *LAYOUTS))
    lines = clean_lines(text_of(text, "board", MAX_BOARD_KIB, InvalidBoardError))
    whole = "\n".join("" if line.startswith(("#", "//")) else line for line in lines).strip()
    if _JSON.match(whole):
        return pack_piles(read_json(whole, n_cells))
    number, deck = _find_deck(lines, layout)
    sheet = sort_lines(["" if n == number else line for n, line in enumerate(lines, 1)], n_cells)
    if deck and sheet.cards:
        raise InvalidBoardError(f"line {number} is a whole deck, but there is more")
    if not sheet.cards:
        if not deck and HOME not in sheet.headings:
            raise InvalidBoardError("no board found: there is no line of cards")
        return sheet.packed(deck or [[]] * N_COLUMNS, lambda *_: number)
    if layout == "rows" or (sheet.shared_word == "row" and not layout):
        return read_rows(sheet, guesses=True).position
    if layout or any(number is not None for number in sheet.labels.values()):
        return read_columns(sheet, pads=bool(layout))
    try:
        as_columns = read_columns(sheet)
    except InvalidBoardError:
        if sheet.labels and len(sheet.cards[min(sheet.cards)]) != N_COLUMNS:
            raise
        return _rows_or_columns(sheet, None)
    has_hole = any(min(sheet.cards) < blank < max(sheet.cards) for blank in sheet.blanks)
    if sheet.labels or (has_hole and _blanks_are_columns(sheet)):  # no row is empty
        return as_columns
    return _rows_or_columns(sheet, as_columns)


def _find_deck(lines: list[str], layout: str | None) -> tuple[int, list[list[Card]]]:
    """Find a line of all 52 cards and nothing else. Return its number and the columns, or (0, []).

    The line is either a deck in the order of dealing, or columns with separators between them.
    """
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
        ends = itertools.accumulate(sizes if len(sizes) == N_COLUMNS else _DEALT, initial=0)
        return number, [deck[start:stop] for start, stop in itertools.pairwise(ends)]
    return 0, []


def _words_in(part: str) -> list[str]:
    words = words_of(part.strip("[] "))
    return (
        _RUN_TOGETHER.sub(" ", " ".join(words)).split() if None in map(card_named, words) else words
    )


def _blanks_are_columns(sheet: Sheet) -> bool:
    steps = {below - above for above, below in itertools.pairwise(sheet.cards)}
    is_double_spaced = len(sheet.cards) > 3 and steps == {2}
    return len(sheet.cards) < N_COLUMNS and not is_double_spaced


def _rows_or_columns(sheet: Sheet, as_columns: Array | None) -> Array:
    try:
        rows = read_rows(sheet)
    except InvalidBoardError as error:
        lengths = tuple(len(line) for line in sheet.cards.values())
        looks_like_rows = sheet.numbers or lengths[:2] == (N_COLUMNS,) * 2 or len(lengths) > 9
        # Gaps that fail to line up are no reason to take a game under way for columns.
        could_be_rows = lengths == tuple(sorted(lengths, reverse=True))
        is_in_doubt = isinstance(error, DoubtError) or (could_be_rows and spread_lines(sheet))
        if (is_in_doubt and lengths != _DEALT) or (as_columns is None and looks_like_rows):
            raise
        return read_columns(sheet)
    if rows.has_gaps or sheet.numbers or (as_columns is not None and as_columns == rows.position):
        return rows.position

    for_rows = _evidence(rows.columns)
    if rows.is_indented:
        for_rows += _HINT
    if sheet.is_pysols:
        for_rows -= _HINT
    if as_columns is not None:
        # It would be odd for blank lines among rows to make exactly eight.
        for_columns = _evidence(unpack_piles(as_columns).columns)
        if _blanks_are_columns(sheet):
            for_columns += _CLEAR
        lead = for_rows - for_columns
        if abs(lead) >= _CLEAR:
            return rows.position if lead > 0 else as_columns
    elif _is_overfull(rows.columns):
        return read_columns(sheet)  # raises, with the reason
    else:  # the lines could still be columns, with the empty columns left out
        lines = [[card for card in line if card is not None] for line in sheet.cards.values()]
        is_no_board = len(lines) > N_COLUMNS or max(map(_unfitted, lines)) > _DEALT[0]
        if is_no_board or for_rows >= _evidence(lines):
            return rows.position
    raise InvalidBoardError(
        "these lines could be rows or columns; "
        "say which with --layout rows or --layout columns (layout= in Python)"
    )


def _unfitted(column: Sequence[int]) -> int:
    """The number of a column's cards that must lie as dealt: all but those fitted on top."""
    pairs = itertools.pairwise(reversed(column))
    run = itertools.takewhile(lambda pair: pair[1] in CARDS[pair[0]].hosts, pairs)
    return len(column) - len(list(run))


def _is_overfull(columns: Sequence[Sequence[int]]) -> bool:
    return any(_unfitted(column) > dealt for column, dealt in zip(columns, _DEALT, strict=False))


def _evidence(columns: Sequence[Sequence[int]]) -> int:
    """Score how likely columns are to come from play: runs count for it, overfull ones against."""
    return sum(len(c) - _unfitted(c) for c in columns) - _CLEAR * _is_overfull(columns)
