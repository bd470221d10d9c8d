"""An env's three render modes. pygame is imported only when the first picture is drawn."""

from typing import TYPE_CHECKING, Any

from fcgym.extras import require
from fcgym.game.board import Board
from fcgym.game.move import Move
from fcgym.render.text import board_text, wants_colour

if TYPE_CHECKING:
    from fcgym.render.window import Window


class Viewer:
    def __init__(self, mode: str | None, fps: int) -> None:
        self._mode, self._fps = mode, fps
        self._window: Window | None = None

    def show(self, board: Board, last: tuple[Board, Move] | None = None) -> Any:
        """Render a board. `last` is the move to mark, with the board that it was made on."""
        if self._mode == "ansi":
            return board_text(board, wants_colour()) + "\n"
        require("viz", f"render_mode={self._mode!r}")
        from fcgym.render.picture import Scene, draw, marks_of, pixels
        from fcgym.render.window import Window

        scene = Scene(board, last_move=marks_of(*last) if last else None)
        if self._mode == "rgb_array":
            return pixels(scene)
        self._window = self._window or Window("FreeCell")
        self._window.events()  # unread events make a window look hung
        self._window.show(draw(scene), self._fps)
        return None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Viewer, (self._mode, self._fps)
