"""fcgym deal"""

from typing import Annotated

import typer

from fcgym.game.board import Board


def deal(number: Annotated[int, typer.Argument(help="The deal number, 1 to 8589934591.")]) -> None:
    """Print the starting board of a numbered Microsoft deal."""
    print(Board.from_deal(number))
