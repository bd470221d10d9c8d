"""A board's lines, sorted by kind, before it is known whether they are rows or columns."""

import re
from dataclasses import dataclass, field

from fcgym.errors import InvalidBoardError
from fcgym.game.card import Card, card_named
from fcgym.game.formats.headings import GAP, HEADING, read_card, read_cells, read_foundations
from fcgym.game.formats.text import words_of
from fcgym.kernels.position import FIRST_CELL, HOME

_NAME = r"(?:c|col|column|stack|pile|cascade|tableau|t) ?#?"
_LABEL = re.compile(rf"(?:{_NAME})?([0-9])(?: ?[:.)]| |$)|:", re.IGNORECASE)
_NUMBERS = re.compile(rf"(?:(?:{_NAME})?[0-8][:.]? ?){{8}}", re.IGNORECASE)
_RULE = re.compile(r"[-=+|:\s]*[-=]{3}[-=+|:\s]*")
_PICTURE_HEAD = re.compile(r"(?:a (?:b (?:c (?:d )?)?)?)?h h h h")


@dataclass
class Sheet:
    """Lines go by their numbers, from 1."""

    lines: list[str]
    foundations: list[int] = field(default_factory=lambda: [0] * 4)
    cells: list[Card | None] = field(default_factory=list)
    headings: dict[int, int] = field(default_factory=dict)
    """The line of HOME and that of FIRST_CELL."""
    cards: dict[int, list[Card | None]] = field(default_factory=dict)
    """None is a mark for a gap."""
    labels: dict[int, int | None] = field(default_factory=dict)
    """Of the lines that are marked as columns: by a number, or by a colon alone."""
    numbers: int | None = None
    """The line that numbers the columns."""
    blanks: list[int] = field(default_factory=list)
    titles: list[int] = field(default_factory=list)

    @property
    def is_pysols(self) -> bool:
        starts = (self.lines[number - 1] for number in self.headings.values())
        return any(line.startswith(("Founds:", "FC:")) for line in starts)


def sort_lines(lines: list[str], n_cells: int) -> Sheet:
    sheet, picture = Sheet(lines, cells=[None] * n_cells), 0
    for number, raw_line in enumerate(lines, 1):
        line = " ".join(words_of(raw_line))
        heading, label = HEADING.fullmatch(line), _LABEL.match(line)
        words = line[label.end() if label else 0 :].split()
        started = sheet.headings or sheet.cards
        if not line:
            sheet.blanks.append(number)
        elif line.startswith("#") or (len(line) < 200 and _RULE.fullmatch(raw_line.strip()[:200])):
            continue
        elif not started and _PICTURE_HEAD.fullmatch(line):
            picture = number
        elif picture and not sheet.headings:  # our own, with the cells and foundations side by side
            _read_heading(sheet, HOME, number, line.split()[-4:])
            _read_heading(sheet, FIRST_CELL, number, line.split()[:-4])
        elif heading and (started or not _is_title_with_heading(line, heading)):
            _read_heading(sheet, HOME if heading[1] else FIRST_CELL, number, heading[2].split())
        elif _NUMBERS.fullmatch(line) and re.sub("[^0-9]", "", line) in ("12345678", "01234567"):
            sheet.numbers = number
        elif (picture or not started) and _is_prose(words) and not _is_column(label, words):
            sheet.titles.append(number)
        else:
            sheet.cards[number] = [
                None if GAP.fullmatch(w) else read_card(number, w) for w in words
            ]
            if label:
                sheet.labels[number] = int(label[1]) if label[1] else None
    return sheet


def _read_heading(sheet: Sheet, pile: int, number: int, words: list[str]) -> None:
    if pile in sheet.headings:
        raise InvalidBoardError(
            f"line {number}: this repeats the heading of line {sheet.headings[pile]}"
        )
    sheet.headings[pile] = number
    if pile == HOME:
        sheet.foundations = read_foundations(number, words)
    else:
        sheet.cells = read_cells(number, words, len(sheet.cells), sheet.lines[number - 1])


def _is_column(label: re.Match[str] | None, words: list[str]) -> bool:
    """An empty one, or one with a mistake in it, though a title could begin with a number too."""
    if label is None:
        return False
    return label[0] == ":" or (label[0][-1] == ":" and all(map(GAP.fullmatch, words)))


def _is_prose(words: list[str]) -> bool:
    counted = [word for word in words if not GAP.fullmatch(word)]
    return 2 * sum(card_named(word) is not None for word in counted) <= len(counted)


def _is_title_with_heading(line: str, heading: re.Match[str]) -> bool:
    """Tell "FreeCell deal 24" and "FreeCell: game 617" from the line that lists the cells."""
    if heading[1] or re.match(r"free ?cells ?:|fc ?:", line, re.IGNORECASE):
        return False
    return _is_prose(heading[2].split())
