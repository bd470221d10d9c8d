"""A list of moves in the standard notation, or in fc-solve's words."""

import functools
import re

from fcgym.errors import InvalidMoveError, naming_place, quoted
from fcgym.game.formats.text import clean_lines, text_of, words_of
from fcgym.game.move import Move
from fcgym.kernels.position import FIRST_CELL, HOME, MAX_CELLS, N_COLUMNS

MAX_MOVE_LIST_KIB = 1024
_NUMBERING = re.compile(r"^\(?[0-9]+[.):]+")

# fc-solve's output: its remarks, and its moves in words.
REMARK = re.compile(
    r"\s*(-=-=|====|This game is solv|Total number of states|This scan generated"
    r"|I could not solve|Iterations count exceeded)",
    re.IGNORECASE,
)
_ANY_MOVE = re.compile(r"Move(:| a card| [0-9]+ cards?) ", re.IGNORECASE)
IN_WORDS = re.compile(
    r"Move (a|[0-9]{1,2}) cards? from (stack|freecell) ([0-9]) "
    r"to (?:(stack|freecell) ([0-9])|the foundations)",
    re.IGNORECASE | re.ASCII,
)
_PILES = {"stack": (0, N_COLUMNS), "freecell": (FIRST_CELL, MAX_CELLS)}


def parse_moves(text: str | bytes) -> list[Move]:
    """Read a list of moves from text in the standard notation, or from fc-solve's output.

    The list may be numbered and have `#` comments. `Move.parse` describes the notation. The moves
    are not checked against any board.

    Raises:
        InvalidMoveError: if the text is not a list of moves, or is over 1 MiB.
    """
    return moves_in(lines_of(text))


def lines_of(text: str | bytes) -> list[str]:
    return clean_lines(text_of(text, "list of moves", MAX_MOVE_LIST_KIB, InvalidMoveError))


def moves_in(lines: list[str], first: int = 1) -> list[Move]:
    """Read the moves in these lines. `first` is the first line's number, for messages."""
    if spoken := _spoken_moves(lines, first):
        return spoken
    if any(line.startswith("====") for line in lines) and any("H-" in line for line in lines):
        raise InvalidMoveError("this output of fc-solve has boards but no moves: add -m or -sam")
    bare = ("" if REMARK.match(line) else line.partition("#")[0] for line in lines)
    rows = [(number, words) for number, words in enumerate(map(words_of, bare), first) if words]
    # "12" is a move too, so bare numbers count as numbering only where they run 1, 2, 3, ...
    numbered = all(words[0] == str(i) and words[1:] for i, (_, words) in enumerate(rows, 1))
    moves: list[Move] = []
    for number, words in rows:
        with naming_place(f"line {number}", InvalidMoveError):
            moves += filter(None, map(_move_in_word, words[1:] if numbered else words))
    return moves


@functools.lru_cache(4096)
def _move_in_word(word: str) -> Move | None:
    """The move in a word, or None if the word only numbers the next move."""
    notation = _NUMBERING.sub("", word)
    return Move.parse(notation) if notation else None


def _spoken_moves(lines: list[str], first: int) -> list[Move]:
    """The moves of fc-solve's `-m` or `-sam`, if the lines have any."""
    moves: list[Move] = []
    for number, raw_line in enumerate(lines, first):
        line = " ".join(raw_line.split())
        if _ANY_MOVE.match(line) or (moves and line.lower().startswith("move")):
            with naming_place(f"line {number}", InvalidMoveError):
                moves.append(Move.parse(line[5:]) if line[4:6] == ": " else _in_words(line))
    return moves


def _in_words(line: str) -> Move:
    if not (found := IN_WORDS.fullmatch(line)):
        raise InvalidMoveError(f"{quoted(line, 60)} is not a move that fc-solve writes")
    target = _pile(found[4], found[5]) if found[4] else HOME
    return Move(_pile(found[2], found[3]), target, int(found[1]) if found[1].isdigit() else 1)


def _pile(kind: str, number: str) -> int:
    first, how_many = _PILES[kind.casefold()]
    if int(number) >= how_many:
        raise InvalidMoveError(f"there is no {kind} {number}: they count from 0 to {how_many - 1}")
    return first + int(number)


def first_board(lines: list[str]) -> str | None:
    """The position that the output of fc-solve's `-p` begins with."""
    start = next((i for i, line in enumerate(lines) if line.startswith("Foundations:")), None)
    return None if start is None else "\n".join(lines[start : start + 2 + N_COLUMNS])
