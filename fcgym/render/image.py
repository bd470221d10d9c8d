"""A board as a Pillow image. pygame is imported only when the first image is drawn."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from fcgym.extras import require
from fcgym.game.board import Board, checked_board
from fcgym.game.move import Move, as_move

if TYPE_CHECKING:
    from PIL.Image import Image


def draw_board(
    board: Board,
    *,
    labels: bool = True,
    chances: Mapping[Move, float] | None = None,
    mistake: Move | str | None = None,
    better: Move | str | None = None,
) -> "Image":
    """Draw a board, and return the picture as an RGB Pillow image of 704 x 608 pixels.

    A notebook displays the image, and its `save` method writes a file. Drawing needs the `viz`
    extra, but no display.

    Args:
        board: the position to draw.
        labels: whether to label the piles with their names in the move notation.
        chances: a probability for each move, such as `agent.analyse(board).probabilities`. Up to
            five of the likeliest moves, each of at least 2%, get an arrow with their probability.
        mistake: a legal move to mark with a red arrow.
        better: a legal move to mark with a blue arrow.
    """
    require("viz", "a picture")
    from PIL.Image import fromarray

    from fcgym.render.picture import HINT, MISTAKE, Scene, marks_of, pixels

    marked = ((mistake, MISTAKE), (better, HINT))
    arrows = tuple((marks_of(board, as_move(move)), colour) for move, colour in marked if move)
    shown = tuple((as_move(move), p) for move, p in (chances or {}).items())
    return fromarray(
        pixels(Scene(checked_board(board), arrows=arrows, labels=labels, probabilities=shown))
    )
