"""Flags and inputs that several commands share."""

import decimal
import os
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from fcgym.env.tasks import TASKS
from fcgym.errors import InvalidBoardError, InvalidMoveError
from fcgym.game.board import Board
from fcgym.game.deals import Deals
from fcgym.game.formats.deal_list import MAX_DEAL_LIST_KIB, parse_deal_list
from fcgym.game.formats.move_list import MAX_MOVE_LIST_KIB
from fcgym.game.formats.solutions import WrittenGame, read_games
from fcgym.game.rules import Rules

DEALS_HELP = (
    "The deals: a split (test, validation, hard, train), numbers such as 5,9,100-200, "
    "or a file that lists them (- for standard input)."
)
AGENT_HELP = (
    "random, heuristic, policy, search, raw, solver, a run folder, a Stable-Baselines3 .zip, "
    "search:RUN, sample:RUN, openai:MODEL, or module:attribute."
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
    bool, typer.Option("--traceback", callback=_remember, help="Print an error's traceback.")
]
Env = Annotated[str, typer.Option(metavar="ID", help=f"The task's id: {', '.join(TASKS)}.")]
TaskCells = Annotated[
    int | None, typer.Option(min=0, max=4, help="The number of free cells.  [default: the task's]")
]
TaskTakeBack = Annotated[
    bool | None,
    typer.Option(
        "--take-back/--no-take-back",
        help="Whether a card may come back from a foundation.  [default: the task's]",
    ),
]
Ranks = Annotated[
    int | None, typer.Option(min=1, max=13, help="Deal only this many ranks, the highest ones.")
]
Layout = Annotated[
    str | None,
    typer.Option(help="Read the board's lines as rows or as columns, if it is ambiguous."),
]
Dialect = Annotated[
    str | None,
    typer.Option(
        help="The move notation: standard, fc-solve or catalogue. By default it is detected."
    ),
]
FreeCells = Annotated[int, typer.Option(min=0, max=4, help="The number of free cells.")]
TakeBack = Annotated[bool, typer.Option(help="Whether a card may come back from a foundation.")]
AgentNodes = Annotated[
    int, counted("The most positions that a searching agent may expand on a deal.")
]
Workers = Annotated[int, typer.Option(min=1, help="The number of CPU cores to use.")]
Resume = Annotated[bool, typer.Option("--resume", help="Resume the job in the --out folder.")]
Changes = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Override one setting, as in ppo.epochs=2. Repeat it for several.",
    ),
]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Ray cluster at this address.")
]


def read_input(name: str, max_kib: int = MAX_MOVE_LIST_KIB) -> bytes:
    """Read a file, or standard input for "-", up to one byte more than its parser accepts."""
    enough = max_kib * 1024 + 1
    if name == "-":
        return sys.stdin.buffer.read(enough)
    with Path(name).open("rb") as file:
        return file.read(enough)


def input_name(name: str) -> str:
    return "standard input" if name == "-" else name


def read_board(name: str, free_cells: int, layout: str | None) -> Board:
    try:
        return Board.parse(read_input(name), free_cells, layout=layout)
    except InvalidBoardError as error:
        raise InvalidBoardError(f"{input_name(name)}: {error}") from None


def read_deals(spec: str) -> Deals:
    """Parse --deals. A split or a list takes precedence over a file of the same name."""
    try:
        return Deals.parse(spec)
    except ValueError as error:
        if spec != "-" and not os.path.exists(spec):  # noqa: PTH110 (Path raises on long lists)
            if re.search(r"[./\\]", spec):
                error.add_note("nor is there such a file")
            raise
    try:
        return parse_deal_list(read_input(spec, MAX_DEAL_LIST_KIB))
    except ValueError as error:
        raise ValueError(f"{input_name(spec)}: {error}") from None


def read_written_games(
    name: str, start: Board | int | None, dialect: str | None, rules: Rules
) -> list[WrittenGame]:
    try:
        return read_games(
            read_input(name),
            start,
            dialect=dialect,
            free_cells=rules.free_cells,
            take_back=rules.take_back,
        )
    except (InvalidMoveError, InvalidBoardError) as error:
        raise InvalidMoveError(f"{input_name(name)}: {error}") from None


def check_resumable(out: Path | None, resume: bool) -> None:
    """Refuse --resume without its folder, so that a mistyped name does not restart the work."""
    if resume and out is None:
        raise ValueError("--resume needs --out, the folder of the job")
    if resume and out is not None and not out.exists():
        raise ValueError(
            f"there is nothing to resume in {out}: check its name, or leave out --resume"
        )


def overrides_in(changes: list[str] | None) -> dict[str, Any]:
    """Parse each --set KEY=VALUE, with the value as YAML."""
    overrides = {}
    for change in changes or ():
        from fcgym_agents.storage.yaml_text import parse_yaml

        key, equals, value = change.partition("=")
        if not equals or not key.strip():
            raise ValueError(f"--set takes KEY=VALUE, as in ppo.epochs=2, not {change!r}")
        overrides[key.strip()] = parse_yaml(value, f"--set {key}")
    return overrides


def exactly_one(choices: dict[str, object]) -> None:
    if sum(value is not None for value in choices.values()) != 1:
        raise ValueError(f"give exactly one of {' and '.join(choices)}")
