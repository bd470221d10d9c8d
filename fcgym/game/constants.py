"""The game's numbers, for the packages that do not use the kernels."""

from fcgym.kernels.cards import HOSTS, KING, N_CARDS, N_RANKS, N_SUITS
from fcgym.kernels.dealing import MAX_DEAL
from fcgym.kernels.position import (
    CELL,
    FIRST_CELL,
    FOUNDATION,
    HOME,
    MAX_CELLS,
    MAX_HEIGHT,
    N_COLUMNS,
    TABLE,
)
from fcgym.kernels.rules import (
    N_ACTIONS,
    N_KINDS,
    TO_CELL,
    TO_EMPTY_COLUMN,
    TO_HOME,
    TO_MAJOR_HOST,
    TO_MINOR_HOST,
)

__all__ = [
    "CELL",
    "FIRST_CELL",
    "FOUNDATION",
    "HOME",
    "HOSTS",
    "KING",
    "MAX_CELLS",
    "MAX_DEAL",
    "MAX_HEIGHT",
    "N_ACTIONS",
    "N_CARDS",
    "N_COLUMNS",
    "N_KINDS",
    "N_RANKS",
    "N_SUITS",
    "TABLE",
    "TO_CELL",
    "TO_EMPTY_COLUMN",
    "TO_HOME",
    "TO_MAJOR_HOST",
    "TO_MINOR_HOST",
]
