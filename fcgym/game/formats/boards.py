"""Reads a board in any of its formats, and weighs the evidence where a text has two readings."""

import contextlib
import itertools
from collections.abc import Sequence

from fcgym.arrays import Array
from fcgym.errors import InvalidBoardError, one_of
from fcgym.game.card import CARDS, Card
from fcgym.game.formats.columns import column_in, column_lines
from fcgym.game.formats.deck import read_deck
from fcgym.game.formats.rows import Rows, SpacingError, read_rows, spread_lines
from fcgym.game.formats.sheet import Sheet, sort_lines
from fcgym.game.formats.solvitaire import read_solvitaire
from fcgym.game.formats.text import clean_lines
from fcgym.game.piles import Piles, pack_piles, unpack_piles
from fcgym.kernels.position import FIRST_CELL, HOME, N_COLUMNS

MAX_BOARD_KIB = 64
LAYOUTS = ("rows", "columns")

# Evidence is counted in cards that fit the one beneath them, as one in 25 does by chance.
_CLEAR = 3
_HINT = 2
_DEALT = (7, 7, 7, 7, 6, 6, 6, 6)
_SETTLE = "say which with --layout rows or --layout columns (layout= in Python)"


def parse_board(text: str | bytes, n_cells: int, layout: str | None = None) -> Array:
    one_of("layout", layout, (None, *LAYOUTS))
    lines = clean_lines(text, "board", MAX_BOARD_KIB, InvalidBoardError)
    whole = "\n".join("" if line.startswith(("#", "//")) else line for line in lines).strip()
    if whole.startswith("{") and ('"' in whole.partition(":")[0] or whole.endswith("}")):
        return pack_piles(read_solvitaire(whole, n_cells))
    for number, line in enumerate(lines):
        if not line.startswith("#") and len(line) >= 104 and (deck := read_deck(line, layout)):
            rest = sort_lines([*lines[:number], "", *lines[number + 1 :]], n_cells)
            if rest.cards:
                raise InvalidBoardError(f"line {number + 1} is a whole deck, but there is more")
            return _packed(rest, deck, [number + 1] * N_COLUMNS)
    sheet = sort_lines(lines, n_cells)
    if not sheet.cards:
        if HOME not in sheet.headings:
            raise InvalidBoardError("no board found: there is no line of cards")
        return _packed(sheet, [[]] * N_COLUMNS)
    if layout == "rows":
        return _as_rows(sheet, read_rows(sheet, guesses=True))
    return _as_columns(sheet, pads=bool(layout)) if layout or sheet.labels else _as_either(sheet)


def _packed(sheet: Sheet, columns: Sequence[list[Card]], numbers: Sequence[int] = ()) -> Array:
    lines = dict.fromkeys(range(FIRST_CELL, HOME), sheet.headings.get(FIRST_CELL, 0))
    lines |= {HOME: sheet.headings.get(HOME, 0), **dict(enumerate(numbers))}
    return pack_piles(Piles(columns, sheet.cells, sheet.foundations), lines)


def _as_columns(sheet: Sheet, pads: bool = False) -> Array:
    numbers = column_lines(sheet, pads)
    return _packed(sheet, [column_in(sheet, number) for number in numbers], numbers)


def _as_rows(sheet: Sheet, rows: Rows) -> Array:
    first_seen: dict[Card | None, int] = {}
    for number, row in sheet.cards.items():  # name a doubled card by its line, not its column
        for card in row:
            if card is not None and card in first_seen:
                missing = set(CARDS).difference(*sheet.cards.values(), sheet.cells)
                absent = [c for c in sorted(missing) if c.rank > sheet.foundations[c.suit]]
                raise InvalidBoardError(
                    f"line {number}: {card} is doubled (also in line {first_seen[card]})"
                    + "".join(f"; {card} is missing" for card in absent[:1])
                )
            first_seen[card] = number
    return _packed(sheet, rows.columns)


def _as_either(sheet: Sheet) -> Array:
    as_columns = None
    with contextlib.suppress(InvalidBoardError):
        as_columns = _as_columns(sheet)
    steps = {b - a for a, b in itertools.pairwise(sheet.cards)}
    is_double_spaced = len(sheet.cards) > 3 and steps == {2}
    has_hole = not set(sheet.blanks).isdisjoint(range(min(sheet.cards), max(sheet.cards)))
    if (
        as_columns is not None
        and has_hole
        and not is_double_spaced
        and len(sheet.cards) < N_COLUMNS
    ):
        return as_columns  # no row is empty
    try:
        rows = read_rows(sheet)
        as_rows = _as_rows(sheet, rows)
    except SpacingError as error:
        raise InvalidBoardError(f"{error}; number the columns, or {_SETTLE}") from None
    except InvalidBoardError:
        lengths = [len(line) for line in sheet.cards.values()]
        looks_like_rows = sheet.numbers or lengths[:2] == [N_COLUMNS] * 2 or len(lengths) > 9
        # Gaps that fail to line up are no reason to take a game under way for columns.
        could_be_rows = lengths == sorted(lengths, reverse=True) and tuple(lengths) != _DEALT
        if (as_columns is None and looks_like_rows) or (could_be_rows and spread_lines(sheet)):
            raise
        return _as_columns(sheet)
    if rows.has_gaps or sheet.numbers or (as_columns is not None and as_columns == as_rows):
        return as_rows

    for_rows = _evidence(rows.columns) + _HINT * (rows.is_indented - sheet.is_pysols)
    if as_columns is not None:
        # It would be odd for blank lines among rows to make exactly eight.
        blanks_add_up = len(sheet.cards) < N_COLUMNS and not is_double_spaced
        lead = for_rows - _evidence(unpack_piles(as_columns).columns) - _CLEAR * blanks_add_up
        if abs(lead) >= _CLEAR:
            return as_rows if lead > 0 else as_columns
    elif _is_overfull(rows.columns):
        return _as_columns(sheet)  # which says what is wrong
    else:  # they could still be columns, with the empty ones left out
        lines = [[card for card in line if card is not None] for line in sheet.cards.values()]
        longest = max(map(_unfitted, lines))
        if len(lines) > N_COLUMNS or longest > _DEALT[0] or for_rows >= _evidence(lines):
            return as_rows
    raise InvalidBoardError(f"these lines could be rows or columns; {_SETTLE}")


def _unfitted(column: Sequence[int]) -> int:
    """The cards that must lie as they were dealt: all but the run on top."""
    pairs = itertools.pairwise(reversed(column))
    run = itertools.takewhile(lambda pair: pair[1] in CARDS[pair[0]].hosts, pairs)
    return len(column) - len(list(run))


def _is_overfull(columns: Sequence[Sequence[int]]) -> bool:
    return any(_unfitted(column) > dealt for column, dealt in zip(columns, _DEALT, strict=False))


def _evidence(columns: Sequence[Sequence[int]]) -> int:
    """That these columns arose in play: their runs, and that none holds more than was dealt."""
    return sum(len(c) - _unfitted(c) for c in columns) - _CLEAR * _is_overfull(columns)
