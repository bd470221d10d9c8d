"""fcgym verify"""

from typing import Annotated

import typer

import fcgym
from fcgym.cli import options
from fcgym.game.replay import decisions

NOT_A_SOLUTION = 1


def verify(
    moves: Annotated[str, typer.Argument(help="A list of moves; - is standard input.")],
    deal: Annotated[int | None, typer.Option(help="The deal that they start from.")] = None,
    board: Annotated[str | None, typer.Option(metavar="FILE", help="Or the board.")] = None,
    free_cells: options.FreeCells = 4,
    take_back: options.TakeBack = True,
) -> None:
    """Replay a solution, ours or fc-solve's. Exit 0 if it wins, and 1 if not."""
    options.exactly_one({"--deal": deal, "--board": board})
    if moves == board == "-":
        raise ValueError("the moves and the board cannot both come from standard input")
    if deal is not None:
        start = fcgym.Board.from_deal(deal, free_cells)
    else:
        start = options.read_board(board or "", free_cells)
    try:
        written = fcgym.parse_moves(options.read_input(moves))
    except fcgym.InvalidMoveError as error:
        raise fcgym.InvalidMoveError(f"{options.input_name(moves)}: {error}") from None
    try:
        end = fcgym.replay(start, written, take_back)
    except fcgym.IllegalMoveError as error:
        print(f"not a solution: {error}")
        raise typer.Exit(NOT_A_SOLUTION) from None
    if not end.is_won:
        print(f"not a solution: the {len(written)} moves are legal, but they end here:\n{end}")
        raise typer.Exit(NOT_A_SOLUTION)
    print(f"won: {len(written)} moves, {sum(1 for _ in decisions(start, written))} decisions")
