"""fc-solve's output: its remarks, its moves in words, and the boards between them."""

import re

from fcgym.errors import InvalidMoveError, naming_place, quoted
from fcgym.game.move import Move
from fcgym.kernels.position import FIRST_CELL, HOME, MAX_CELLS, N_COLUMNS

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


def spoken_moves(lines: list[str], first: int) -> list[Move]:
    """The moves of `-m` or `-sam`, if the lines have any."""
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
    """The position that the output of `-p` begins with."""
    start = next((i for i, line in enumerate(lines) if line.startswith("Foundations:")), None)
    return None if start is None else "\n".join(lines[start : start + 2 + N_COLUMNS])
