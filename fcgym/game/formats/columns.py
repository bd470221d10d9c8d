"""Boards with one column per line: fc-solve's format, PySolFC's, and labelled columns."""

from fcgym.arrays import Array
from fcgym.errors import InvalidBoardError
from fcgym.game.card import CARD_NAMES, SUITS, Card
from fcgym.game.formats.sheet import FOUNDATION_RANKS, Sheet
from fcgym.game.piles import Piles
from fcgym.kernels.position import N_COLUMNS


def format_board(piles: Piles) -> str:
    ranks = (FOUNDATION_RANKS[rank] for rank in piles.foundations)
    lines = [
        ["Foundations:", *(f"{suit}-{rank}" for suit, rank in zip(SUITS, ranks, strict=True))],
        ["Freecells:", *("-" if card is None else CARD_NAMES[card] for card in piles.cells)],
        *([":", *[CARD_NAMES[card] for card in column]] for column in piles.columns),
    ]
    return "\n".join(" ".join(line) for line in lines)


def read_columns(sheet: Sheet, pads: bool = False) -> Array:
    """Read each line as a column. With `pads`, missing columns become empty ones at the end."""
    numbers = _column_lines(sheet, pads)
    return sheet.packed([_column_in(sheet, n) for n in numbers], lambda column, _: numbers[column])


def _column_in(sheet: Sheet, number: int) -> list[Card]:
    marks = sheet.cards.get(number, [])
    cards = [card for card in marks if card is not None]
    if marks[: len(cards)] != cards:
        raise InvalidBoardError(f"line {number}: a column cannot have a gap in it")
    return cards


def _column_lines(sheet: Sheet, pads: bool) -> list[int]:
    """The line number of each column. Blank lines are empty columns if that makes eight."""
    written = list(sheet.cards)
    if len(written) > N_COLUMNS:
        raise InvalidBoardError(f"line {written[N_COLUMNS]}: a ninth column; a board has 8")
    if any(label is not None for label in sheet.labels.values()):
        return _by_label(sheet)
    if len(written) == N_COLUMNS:
        return written
    top = min([written[0], *sheet.headings.values()])
    before = [number for number in sheet.blanks if top < number < written[0]]
    span = sorted(written + [n for n in sheet.blanks if written[0] < n < written[-1]])
    after = [number for number in sheet.blanks if number > written[-1]]
    if sheet.is_pysols and len(before + span) <= N_COLUMNS:  # each of its blanks is a column
        return (before + span + [0] * N_COLUMNS)[:N_COLUMNS]
    for lines in (span, before + span, before + span + after):
        if len(lines) == N_COLUMNS:
            return lines
    if pads and len(span) < N_COLUMNS:
        return (span + [0] * N_COLUMNS)[:N_COLUMNS]

    message = f"lines {written[0]}-{written[-1]} hold {len(written)} columns, but a board has 8"
    if sheet.blanks:
        message += "; it is in doubt which blank lines are empty columns"
    if sheet.titles:
        message += f"; line {sheet.titles[-1]} was taken for a title"
    raise InvalidBoardError(message + ". Write an empty column as a line with only ':'")


def _by_label(sheet: Sheet) -> list[int]:
    """The line number of each labelled column, or 0 for an unlisted column, which is empty."""
    lines = dict.fromkeys(range(8) if 0 in sheet.labels.values() else range(1, 9), 0)
    for number in sheet.cards:
        label = sheet.labels.get(number)
        if label is None or lines.get(label, number):
            raise InvalidBoardError(f"line {number}: each column needs a number of its own, 1 to 8")
        lines[label] = number
    return list(lines.values())
