"""Flags and inputs that several commands share."""

import decimal
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from fcgym.env.tasks import TASKS
from fcgym.errors import InvalidBoardError
from fcgym.game.board import Board
from fcgym.game.move import MAX_MOVE_LIST_KIB

DEALS_HELP = "test, validation, train, or numbers and ranges such as 5,9,100-200."
AGENT_HELP = (
    "random, heuristic, policy, search, solver, a run folder, a Stable-Baselines3 .zip, "
    "search:RUN, or module:attribute."
)


def count(text: str | int) -> int:
    """A whole number as people type it: 2000000, 2_000_000, 2,000,000 or 2e6."""
    plain = re.sub(r"[,_](?=[0-9]{3}(?![0-9]))", "", str(text))
    if re.fullmatch(r"-?[0-9]{1,30}(\.[0-9]{0,30})?([eE]\+?[0-9]{1,2})?", plain):
        number = decimal.Decimal(plain)
        if number == int(number):
            return int(number)
    raise typer.BadParameter(f"{text!r} is not a whole number, such as 2000000 or 2e6")


def counted(help: str) -> Any:
    return typer.Option(parser=count, metavar="N", help=help)


def _remember(context: typer.Context, asked: bool) -> None:
    context.ensure_object(dict)["traceback"] = asked


Traceback = Annotated[
    bool, typer.Option("--traceback", callback=_remember, help="Show where an error arose.")
]
Env = Annotated[str, typer.Option(metavar="ID", help=f"A task: {', '.join(TASKS)}.")]
TaskCells = Annotated[
    int | None, typer.Option(min=0, max=4, help="How many cells the game has.  [default: 4]")
]
TaskTakeBack = Annotated[
    bool | None,
    typer.Option(
        "--take-back/--no-take-back",
        help="Whether a card may come back from home.  [default: take-back]",
    ),
]
Ranks = Annotated[int | None, typer.Option(min=1, max=13, help="Play with only the highest ranks.")]
FreeCells = Annotated[int, typer.Option(min=0, max=4, help="How many cells the game has.")]
TakeBack = Annotated[bool, typer.Option(help="Whether a card may come back from a foundation.")]
AgentNodes = Annotated[int, counted("A searching agent's expansions on a deal.")]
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
