"""A board's lines, sorted by kind, before it is known whether they are rows or columns."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from fcgym.arrays import Array
from fcgym.errors import InvalidBoardError, naming_place, quoted
from fcgym.game.card import RANKS, SUIT_SYMBOLS, SUITS, Card, card_named
from fcgym.game.formats.text import MARK, words_of
from fcgym.game.piles import Piles, pack_piles
from fcgym.kernels.position import FIRST_CELL, HOME

FOUNDATION_RANKS = "0" + RANKS
_HEADING = re.compile(r"(?:(found(?:ation)?s?)|free ?cells?|fc) ?(?::| |$)(.*)", re.IGNORECASE)
_GAP = re.compile(r"[-_.*]{1,3}|\[\]|\(?empty\)?", re.IGNORECASE)
"""What people write where there is no card."""

_FOUNDATION = re.compile(f"([{SUITS}])-?([{FOUNDATION_RANKS}1])")
_CELL_WIDTH = 4
_NAMES = "c|col|column|stack|pile|cascade|tableau|t"
_NUMBERS = re.compile(rf"(?:(?:(?:{_NAMES}) ?#?)?[0-8][:.]? ?){{8}}", re.IGNORECASE)
_FIRST_WORD = re.compile(r"\W*([^\W\d]{3,})|")
_RULE = re.compile(r"(?=.*[-=]{3})[-=+|:\s]+")
_CERTAIN = re.compile("found|(free ?cells|fc) ?:", re.IGNORECASE)  # unlike "FreeCell: game 617"
_PICTURE_HEAD = re.compile(r"(?:a (?:b (?:c (?:d )?)?)?)?h h h h")


@dataclass
class Sheet:
    lines: dict[int, str]
    """The lines by number, from 1. Lines of cards have their labels removed."""
    cells: list[Card | None]
    shared_word: str
    foundations: list[int] = field(default_factory=lambda: [0] * 4)
    headings: dict[int, int] = field(default_factory=dict)  # the lines of HOME and FIRST_CELL
    cards: dict[int, list[Card | None]] = field(default_factory=dict)  # None marks a gap
    labels: dict[int, int | None] = field(default_factory=dict)
    """For each labelled line, the number in its label, or None."""
    numbers: int | None = None  # the line that numbers the columns
    is_picture: bool = False
    blanks: list[int] = field(default_factory=list)
    titles: list[int] = field(default_factory=list)

    @property
    def is_pysols(self) -> bool:
        return any(self.lines[n].startswith(("Founds:", "FC:")) for n in self.headings.values())

    def packed(self, columns: list[list[Card]], line_of_card: Callable[[int, int], int]) -> Array:
        """Pack the position with these columns. `line_of_card(column, height)` is for messages."""

        def line_of(pile: int, height: int) -> int | None:
            if pile < FIRST_CELL:
                return line_of_card(pile, height)
            return self.headings.get(HOME if pile == HOME else FIRST_CELL)

        return pack_piles(Piles(columns, self.cells, self.foundations), line_of)


def sort_lines(lines: list[str], n_cells: int) -> Sheet:
    sheet = Sheet(dict(enumerate(lines, 1)), [None] * n_cells, _shared_word(lines))
    label_pattern = _label_pattern(lines, sheet.shared_word)
    for number, line in enumerate(lines, 1):
        with naming_place(f"line {number}", InvalidBoardError):
            _sort_line(sheet, number, label_pattern.match(line))
    return sheet


def _sort_line(sheet: Sheet, number: int, label: re.Match[str] | None) -> None:
    line = " ".join(words_of(sheet.lines[number]))
    unlabelled = sheet.lines[number][label.end() if label else 0 :]
    words, heading = words_of(unlabelled), _HEADING.fullmatch(line)
    started = sheet.headings or sheet.cards
    if not line:
        sheet.blanks.append(number)
    elif line.startswith("#") or _RULE.fullmatch(sheet.lines[number]):
        pass
    elif not started and _PICTURE_HEAD.fullmatch(line):
        sheet.is_picture = True
    elif sheet.is_picture and not sheet.headings:  # the cells and foundations, side by side
        _read_heading(sheet, HOME, number, words[-4:])
        _read_heading(sheet, FIRST_CELL, number, words[:-4])
    elif heading and (started or _CERTAIN.match(line) or not _is_prose(heading[2].split())):
        _read_heading(sheet, HOME if heading[1] else FIRST_CELL, number, heading[2].split())
    elif _NUMBERS.fullmatch(line) and re.sub("[^0-9]", "", line) in ("12345678", "01234567"):
        sheet.numbers = number
    elif (sheet.is_picture or not started) and _is_prose(words) and not _is_column(label, words):
        sheet.titles.append(number)
    else:
        sheet.cards[number] = [_read_card(word) for word in words]
        sheet.lines[number] = unlabelled
        if label:
            sheet.labels[number] = int(label[1]) if label[1] else None


def _shared_word(lines: list[str]) -> str:
    """The word that all lines of cards begin with, if there is one."""
    plain = [" ".join(words_of(line)) for line in lines if not _is_prose(words_of(line)[1:])]
    of_cards = [line for line in plain if not _HEADING.fullmatch(line) and line[0] != "#"]
    words = {_FIRST_WORD.findall(line)[0].lower() for line in of_cards}
    return words.pop() if len(words) == 1 and len(of_cards) > 1 else ""


def _label_pattern(lines: list[str], shared_word: str) -> re.Pattern[str]:
    """A pattern for a line's label: a number, perhaps after a name; the shared word; or a colon."""
    cards = [word for line in lines for word in words_of(line) if card_named(word) is not None]
    is_suit_first = 4 * sum(word[0].upper() in "DHS♦♥♠" for word in cards) > len(cards)
    no_card = "(?!c[0-9]++(?! ?[:.)]))" if is_suit_first else ""  # C7 is then a card, not a label
    word = re.escape(shared_word) or "(?!)"
    numbered = rf"{no_card}(?:(?:{_NAMES}|{word}){MARK}*+#?)?([0-9]{{1,2}})"
    ending = rf"(?:{MARK}*+[:.)=]|(?={MARK})|$)"
    return re.compile(rf"{MARK}*+(?:(?:{numbered}|{word}){ending}|:) ?", re.IGNORECASE)


def _read_heading(sheet: Sheet, pile: int, number: int, words: list[str]) -> None:
    if (first := sheet.headings.setdefault(pile, number)) != number:
        raise InvalidBoardError(f"this repeats the heading of line {first}")
    if pile == HOME:
        sheet.foundations = _read_foundations(words)
    else:
        sheet.cells = _read_cells(words, len(sheet.cells), sheet.lines[number])


def _read_card(word: str) -> Card | None:
    if (card := card_named(word)) is None and not _GAP.fullmatch(word):
        raise InvalidBoardError(f"{quoted(word)} is not a card")
    return card


def _read_foundations(words: list[str]) -> list[int]:
    """Read foundations, each written as in `H-7` or as its top card."""
    ranks: dict[str, int] = {}
    for word in words:
        if (card := card_named(word)) is not None:
            word = f"{SUITS[card.suit]}-{RANKS[card.rank - 1]}"
        elif _GAP.fullmatch(word) or re.fullmatch(f"-[{SUITS}]", word):
            continue
        found = _FOUNDATION.fullmatch(word.translate(SUIT_SYMBOLS).upper().replace("10", "T"))
        if found is None:
            raise InvalidBoardError(f"{quoted(word)} is not a foundation, such as H-A or S-0")
        if found[1] in ranks:
            raise InvalidBoardError(f"foundation {found[1]} is given twice")
        ranks[found[1]] = FOUNDATION_RANKS.index(found[2].replace("1", "A"))
    return [ranks.get(suit, 0) for suit in SUITS]


def _read_cells(words: list[str], n_cells: int, line: str) -> list[Card | None]:
    """Fill the cells in order, or by position if `line` has fc-solve's four characters a cell."""
    cells = [_read_card(word) for word in words]
    listed = line.partition(":")[2]
    ends = [found.end() for found in re.finditer("[^ ]+", listed)]
    by_position = words_of(listed) == listed.split() == words and "\t" not in listed
    if by_position and all(end % _CELL_WIDTH == 0 and end <= _CELL_WIDTH * n_cells for end in ends):
        placed = dict(zip(ends, cells, strict=True))
        return [placed.get(_CELL_WIDTH * (cell + 1)) for cell in range(n_cells)]
    return fitted(cells, n_cells)


def fitted(cells: list[Card | None], n_cells: int) -> list[Card | None]:
    for cell, card in enumerate(cells[n_cells:], n_cells + 1):
        if card is not None:
            raise InvalidBoardError(f"{card} is in cell {cell}, but this game has {n_cells}")
    return (cells + [None] * n_cells)[:n_cells]


def _is_column(label: re.Match[str] | None, words: list[str]) -> bool:
    """Whether a labelled line that looks like a title is an empty or a mistyped column."""
    marks = "".join(words_of(label[0])) if label else ""
    is_bare = marks.endswith(":") or marks.isalpha()
    return marks == ":" or (is_bare and all(map(_GAP.fullmatch, words)))


def _is_prose(words: list[str]) -> bool:
    counted = [word for word in words if not _GAP.fullmatch(word)]
    return 2 * sum(card_named(word) is not None for word in counted) <= len(counted)
