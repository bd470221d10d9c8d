"""Flags and inputs that several commands share."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from fcgym.errors import InvalidBoardError
from fcgym.game.board import Board
from fcgym.game.move import MAX_MOVE_LIST_KIB

DEALS_HELP = "test, validation, train, or numbers and ranges such as 5,9,100-200."

FreeCells = Annotated[int, typer.Option(min=0, max=4, help="How many cells the game has.")]
TakeBack = Annotated[bool, typer.Option(help="Whether a card may come back from a foundation.")]
AgentNodes = Annotated[int, typer.Option(help="A searching agent's expansions on a deal.")]
Workers = Annotated[int, typer.Option(min=1, help="How many cores to use.")]
Resume = Annotated[bool, typer.Option("--resume", help="Finish the job in the --out folder.")]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Ray cluster at this address.")
]


def read_input(name: str) -> bytes:
    """A file, or standard input for "-". It stops just beyond what any parser accepts."""
    enough = MAX_MOVE_LIST_KIB * 1024 + 1
    if name == "-":
        return sys.stdin.buffer.read(enough)
    with Path(name).open("rb") as file:
        return file.read(enough)


def input_name(name: str) -> str:
    return "standard input" if name == "-" else name


def read_board(name: str, free_cells: int) -> Board:
    try:
        return Board.parse(read_input(name), free_cells)
    except InvalidBoardError as error:
        raise InvalidBoardError(f"{input_name(name)}: {error}") from None


def exactly_one(choices: dict[str, object]) -> None:
    if sum(value is not None for value in choices.values()) != 1:
        raise ValueError(f"give exactly one of {' and '.join(choices)}")
