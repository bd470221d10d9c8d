"""fcgym verify"""

from typing import Annotated

import typer

import fcgym
from fcgym.cli import options
from fcgym.game.formats.dialects import STANDARD
from fcgym.game.formats.solutions import WrittenGame
from fcgym.game.move import pack_all
from fcgym.game.replay import replay_packed
from fcgym.game.rules import Rules

NOT_A_SOLUTION = 1


def verify(
    moves: Annotated[str, typer.Argument(help="A file of moves (- for standard input).")],
    deal: Annotated[
        int | None, typer.Option(help="The number of the deal that the moves start from.")
    ] = None,
    board: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A file with the starting board, in place of --deal."),
    ] = None,
    layout: options.Layout = None,
    dialect: options.Dialect = None,
    free_cells: options.FreeCells = 4,
    take_back: options.TakeBack = True,
) -> None:
    """Check written solutions by replaying their moves.

    The moves may be in fcgym's notation, fc-solve's or a catalogue's. The exit code is 0 if every
    game is won, and 1 if not.
    """
    if deal is not None and board is not None:
        raise ValueError("give at most one of --deal and --board")
    if moves == board == "-":
        raise ValueError("the moves and the board cannot both come from standard input")
    start = deal if board is None else options.read_board(board, free_cells, layout)
    games = options.read_written_games(
        moves, start, dialect, Rules(free_cells, take_back=take_back)
    )
    n_won = sum(game.won for game in games)
    if len(games) == 1:
        (game,) = games
        print(_verdict(game))
        if not game.won:
            print(f"The legal moves end here:\n{fcgym.replay(game.start, game.moves)}")
    else:
        print(*(f"#{game.deal} {_verdict(game)}" for game in games), sep="\n")
        print(f"{n_won:,} of {len(games):,} games won")
    if n_won < len(games):
        raise typer.Exit(NOT_A_SOLUTION)


def _verdict(game: WrittenGame) -> str:
    dialect = "" if game.dialect == STANDARD else f" (in the {game.dialect} dialect)"
    if not game.won:
        return f"not a solution: {game.problem}{dialect}"
    n_decisions = len(replay_packed(game.start, pack_all(game.moves)).actions)
    return f"won: {len(game.moves)} moves, {n_decisions} decisions{dialect}"
