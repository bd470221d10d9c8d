"""A board as an image for users. pygame is imported for the first one, not before."""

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
    """A Pillow image, which a notebook shows and `save` writes.

    `labels` names the columns and cells. `chances` are as `agent.analyse` gives them. `mistake`
    gets a red arrow and `better` a blue one.
    """
    require("viz", "a picture")
    from PIL.Image import fromarray

    from fcgym.render.picture import HINT, MISTAKE, Scene, marks_of, pixels

    marked = ((mistake, MISTAKE), (better, HINT))
    arrows = tuple((marks_of(board, as_move(move)), colour) for move, colour in marked if move)
    shown = tuple((as_move(move), chance) for move, chance in (chances or {}).items())
    return fromarray(
        pixels(Scene(checked_board(board), arrows=arrows, labels=labels, chances=shown))
    )
