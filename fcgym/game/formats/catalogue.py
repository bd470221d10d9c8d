"""The solution catalogues: many games to a file, each under a header, with no automatic moves."""

import re
from typing import NamedTuple

from fcgym.game.board import Board
from fcgym.game.card import CARDS, Card
from fcgym.game.move import Move
from fcgym.kernels.position import HOME

_HEADER = re.compile(r"\s*(?:(?:game|deal) ?)?#([0-9]{1,20})(?![0-9]|[.,][0-9])", re.IGNORECASE)


class Entry(NamedTuple):
    deal: int
    first: int
    """The number of the line after its header."""
    lines: list[str]


def entries(lines: list[str]) -> list[Entry]:
    """Whatever stands before the first header is a preface."""
    found: list[Entry] = []
    for number, line in enumerate(lines, 1):
        if header := _HEADER.match(line):
            found.append(Entry(int(header[1]), number + 1, []))
        elif found:
            found[-1].lines.append(line)
    return found


def autoplayed(board: Board) -> tuple[list[Move], Board]:
    """By Microsoft's rule: aces, twos, and rank N once the other colour has both N-1 at home.

    It sweeps the columns and then the cells, again and again.
    """
    moves: list[Move] = []
    columns, cells, foundations = board._piles
    piles = [*map(list, columns), *([] if card is None else [card] for card in cells)]
    home, n_before = list(foundations), -1
    while len(moves) > n_before:
        n_before = len(moves)
        for source, pile in enumerate(piles):
            if pile and _is_safe(card := CARDS[pile[-1]], home):
                home[card.suit] += 1
                pile.pop()
                moves.append(Move(source, HOME))
                board = board.play(moves[-1])
    return moves, board


def _is_safe(card: Card, home: list[int]) -> bool:
    others = (home[host.suit] for host in CARDS[card.suit].hosts)
    return home[card.suit] == card.rank - 1 and (card.rank <= 2 or min(others) >= card.rank - 1)
