"""A board for the terminal, laid out as on a table."""

import itertools
import os
import sys

from fcgym.game.board import Board
from fcgym.game.card import RANKS, SUITS, Card
from fcgym.game.move import PILE_NAMES
from fcgym.kernels.position import FIRST_CELL, MAX_CELLS, N_COLUMNS

_RED, _PLAIN = "\x1b[31m", "\x1b[0m"


def wants_colour() -> bool:
    return sys.stdout is not None and sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def board_text(board: Board, colour: bool = False) -> str:
    def slot(card: Card | None, empty: str) -> str:
        if card is None:
            return empty
        return f"{_RED}{card}{_PLAIN}" if colour and card.is_red else str(card)

    missing_cells = ["  "] * (MAX_CELLS - board.free_cells)
    cell_names = [f"{name} " for name in PILE_NAMES[FIRST_CELL : FIRST_CELL + board.free_cells]]
    tops = [
        slot(Card.parse(RANKS[rank - 1] + suit) if rank else None, f"-{suit}")
        for suit, rank in zip(SUITS, board.foundations, strict=True)
    ]
    rows = [
        [*cell_names, *missing_cells, *["h "] * len(SUITS)],
        [*(slot(card, "--") for card in board.cells), *missing_cells, *tops],
        [],
        [f"{name} " for name in PILE_NAMES[:N_COLUMNS]],
        *([slot(card, "  ") for card in row] for row in itertools.zip_longest(*board.columns)),
    ]
    return "\n".join("  ".join(row).rstrip() for row in rows)
