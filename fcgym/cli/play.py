"""fcgym play"""

import random
import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from fcgym.cli import options
from fcgym.errors import NoDisplayError
from fcgym.extras import MissingExtraError, require
from fcgym.game.board import Board
from fcgym.game.game import Game
from fcgym.kernels.dealing import MAX_DEAL
from fcgym.play.controller import Controller
from fcgym.play.terminal import play_in_terminal
from fcgym.solver.solvable import daily_deal, first_solved


def play(
    deal: Annotated[
        int | None, typer.Option(help="The number of the deal to play. By default a random deal.")
    ] = None,
    board: Annotated[
        str | None, typer.Option(metavar="FILE", help="Play the board in this file.")
    ] = None,
    layout: options.Layout = None,
    daily: Annotated[
        bool, typer.Option("--daily", help="Play the deal of today's UTC date.")
    ] = False,
    solvable_only: Annotated[
        bool, typer.Option(help="Whether a random deal must be one that can be won.")
    ] = True,
    text: Annotated[bool, typer.Option("--text", help="Play in the terminal.")] = False,
    free_cells: options.FreeCells = 4,
    take_back: options.TakeBack = True,
    autoplay: Annotated[
        bool, typer.Option(help="Move safe cards to the foundations automatically.")
    ] = True,
) -> None:
    """Play FreeCell, in a window or in the terminal."""
    if (deal is not None) + (board is not None) + daily > 1:
        raise ValueError("give only one of --deal, --board and --daily")
    if board == "-" and text:
        raise ValueError("--text reads moves from standard input, so the board needs a file")
    if daily:
        deal = daily_deal(free_cells=free_cells)
    elif deal is None and board is None:
        deal = first_solved(_random_deals(), free_cells) if solvable_only else next(_random_deals())
    if deal is None:
        start, title = options.read_board(board or "", free_cells, layout), "Your board"
    else:
        start, title = Board.from_deal(deal, free_cells), f"Deal {deal}"
    controller = Controller(Game(start, autoplay, take_back), title)
    if text:
        play_in_terminal(controller, sys.stdin)
        return
    try:
        require("viz", "the window")
        from fcgym.play.mouse import play_in_window

        play_in_window(controller)
    except (NoDisplayError, MissingExtraError) as error:
        error.add_note("use --text to play in the terminal")
        raise


def _random_deals() -> Iterator[int]:
    while True:
        yield random.randint(1, MAX_DEAL)
