"""Boards as text: fc-solve's format out, and that format as people type it in."""

import re
from dataclasses import dataclass, field

from fcgym.arrays import Array
from fcgym.errors import InvalidBoardError
from fcgym.game.card import CARDS, RANKS, SUIT_SYMBOLS, SUITS, Card, card_named
from fcgym.game.formats.text import clean_lines, quoted, words_of
from fcgym.game.piles import Piles, pack_piles
from fcgym.kernels.position import FIRST_CELL, HOME, N_COLUMNS

MAX_BOARD_KIB = 64

_FOUNDATION_RANKS = "0" + RANKS
_HEADING = re.compile(r"(?:(found(?:ation)?s?)|free ?cells?|fc) ?(?::| |$)(.*)", re.IGNORECASE)
_FOUNDATION = re.compile(f"([{SUITS}])-([{_FOUNDATION_RANKS}])")
_ROWS_OF_A_DEAL = [8, 8, 8, 8, 8, 8, 4]


def format_board(piles: Piles) -> str:
    ranks = (_FOUNDATION_RANKS[rank] for rank in piles.foundations)
    lines = [
        ["Foundations:", *(f"{suit}-{rank}" for suit, rank in zip(SUITS, ranks, strict=True))],
        ["Freecells:", *("-" if card is None else str(CARDS[card]) for card in piles.cells)],
        *([":", *(str(CARDS[card]) for card in column)] for column in piles.columns),
    ]
    return "\n".join(" ".join(line) for line in lines)


@dataclass
class _Reading:
    """A board's lines, sorted by kind. Each is kept under its line number."""

    headings: dict[int, tuple[int, list[str]]] = field(default_factory=dict)
    card_lines: dict[int, list[Card]] = field(default_factory=dict)
    blanks: list[int] = field(default_factory=list)
    titles: list[int] = field(default_factory=list)


def parse_board(text: str | bytes, n_cells: int) -> Array:
    reading = _sort_lines(clean_lines(text, "board", MAX_BOARD_KIB, InvalidBoardError))
    foundations_line, foundation_words = reading.headings.get(HOME, (0, []))
    cells_line, cell_words = reading.headings.get(FIRST_CELL, (0, []))
    foundations = _read_foundations(foundations_line, foundation_words)
    cells = _read_cells(cells_line, cell_words, n_cells)
    lines = {HOME: foundations_line} | dict.fromkeys(range(FIRST_CELL, HOME), cells_line)

    rows = list(reading.card_lines.values())
    if [len(row) for row in rows] == _ROWS_OF_A_DEAL:
        _check_rows(reading.card_lines)
        columns = [[row[i] for row in rows if i < len(row)] for i in range(N_COLUMNS)]
    else:
        numbers = _column_lines(reading)
        columns = [reading.card_lines.get(number, []) for number in numbers]
        lines |= dict(enumerate(numbers))
    return pack_piles(Piles(columns, cells, foundations), lines)


def _sort_lines(lines: list[str]) -> _Reading:
    reading = _Reading()
    for number, raw_line in enumerate(lines, 1):
        line = " ".join(words_of(raw_line))
        words = line.removeprefix(":").split()
        started = reading.headings or reading.card_lines
        heading = _HEADING.fullmatch(line)
        if not line:
            reading.blanks.append(number)
        elif line.startswith("#"):
            continue
        elif heading and (started or not _is_title_with_heading(line, heading)):
            pile = HOME if heading[1] else FIRST_CELL
            if pile in reading.headings:
                first = reading.headings[pile][0]
                raise InvalidBoardError(f"line {number}: this repeats the heading of line {first}")
            reading.headings[pile] = number, heading[2].split()
        elif not started and not line.startswith(":") and _is_prose(words):
            reading.titles.append(number)
        else:
            reading.card_lines[number] = [_read_card(number, word) for word in words]
    return reading


def _is_prose(words: list[str]) -> bool:
    return 2 * sum(card_named(word) is not None for word in words) <= len(words)


def _is_title_with_heading(line: str, heading: re.Match[str]) -> bool:
    """Tell "FreeCell deal 24" and "FreeCell: game 617" from the line that lists the cells."""
    words = [word for word in heading[2].split() if word != "-"]
    if heading[1] or re.match(r"free ?cells ?:|fc ?:", line, re.IGNORECASE):
        return False
    return _is_prose(words)


def _read_card(number: int, word: str) -> Card:
    card = card_named(word)
    if card is None:
        raise InvalidBoardError(f"line {number}: {quoted(word)} is not a card")
    return card


def _read_foundations(number: int, words: list[str]) -> list[int]:
    ranks: dict[str, int] = {}
    for word in words:
        found = _FOUNDATION.fullmatch(word.translate(SUIT_SYMBOLS).upper().replace("10", "T"))
        if found is None:
            raise InvalidBoardError(
                f"line {number}: {quoted(word)} is not a foundation: "
                "write the suit and then its top rank, as in H-A or S-0"
            )
        if found[1] in ranks:
            raise InvalidBoardError(f"line {number}: foundation {found[1]} is given twice")
        ranks[found[1]] = _FOUNDATION_RANKS.index(found[2])
    return [ranks.get(suit, 0) for suit in SUITS]


def _read_cells(number: int, words: list[str], n_cells: int) -> list[Card | None]:
    cells = [None if word in ("-", "*") else _read_card(number, word) for word in words]
    for index, card in enumerate(cells):
        if card is not None and index >= n_cells:
            raise InvalidBoardError(
                f"line {number}: {card} is in cell {index + 1}, but this game has {n_cells}"
            )
    return (cells + [None] * n_cells)[:n_cells]


def _check_rows(rows: dict[int, list[Card]]) -> None:
    """Name a doubled card by its line, before the rows are turned into columns."""
    first_seen: dict[Card, int] = {}
    for number, row in rows.items():
        for card in row:
            if card in first_seen:
                missing = set(CARDS).difference(*rows.values())
                raise InvalidBoardError(
                    f"line {number}: {card} is doubled (also in line {first_seen[card]}); "
                    f"{min(missing)} is missing"
                )
            first_seen[card] = number


def _column_lines(reading: _Reading) -> list[int]:
    """The eight lines that are columns. Blank lines inside the board count if they add up."""
    written = list(reading.card_lines)
    if not written:
        raise InvalidBoardError("no board found: there is no line of cards")
    if len(written) == N_COLUMNS:
        return written
    if len(written) > N_COLUMNS:
        raise InvalidBoardError(
            f"line {written[N_COLUMNS]}: a ninth column; a board has 8 (found {len(written)})"
        )
    board_start = min([written[0], *(number for number, _ in reading.headings.values())])
    for start in (written[0], board_start):
        inside = [number for number in reading.blanks if start < number < written[-1]]
        if len(written) + len(inside) == N_COLUMNS:
            return sorted(written + inside)

    message = f"lines {written[0]}-{written[-1]} hold {len(written)} columns, but a board has 8"
    if reading.blanks:
        message += "; it is in doubt which blank lines are empty columns"
    if reading.titles:
        message += f"; line {reading.titles[-1]} was taken for a title"
    raise InvalidBoardError(message + ". Write an empty column as a line with only ':'")
