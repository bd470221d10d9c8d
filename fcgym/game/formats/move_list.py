"""A list of moves in the standard notation, or in fc-solve's words."""

import re

from fcgym.errors import InvalidMoveError, naming_place
from fcgym.game.formats.fc_solve import REMARK, spoken_moves
from fcgym.game.formats.text import clean_lines, text_of, words_of
from fcgym.game.move import Move

MAX_MOVE_LIST_KIB = 1024
_NUMBERING = re.compile(r"^\(?[0-9]+[.):]+")


def parse_moves(text: str | bytes) -> list[Move]:
    """Read a list of moves. It may be numbered, have `#` comments, or be fc-solve's output."""
    return moves_in(lines_of(text))


def lines_of(text: str | bytes) -> list[str]:
    return clean_lines(text_of(text, "list of moves", MAX_MOVE_LIST_KIB, InvalidMoveError))


def moves_in(lines: list[str], first: int = 1) -> list[Move]:
    """`first` is the number of the first line, for messages."""
    if spoken := spoken_moves(lines, first):
        return spoken
    if any(line.startswith("====") for line in lines) and any("H-" in line for line in lines):
        raise InvalidMoveError("this output of fc-solve has boards but no moves: add -m or -sam")
    bare = ("" if REMARK.match(line) else line.partition("#")[0] for line in lines)
    rows = [(number, words) for number, words in enumerate(map(words_of, bare), first) if words]
    # "12" is a move too, so bare numbers count as numbering only where they run 1, 2, 3, ...
    numbered = all(words[0] == str(i) and words[1:] for i, (_, words) in enumerate(rows, 1))
    moves = []
    for number, words in rows:
        notations = (_NUMBERING.sub("", word) for word in (words[1:] if numbered else words))
        with naming_place(f"line {number}", InvalidMoveError):
            moves += [Move.parse(notation) for notation in notations if notation]
    return moves
