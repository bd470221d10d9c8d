"""A board with a history."""

from typing import NamedTuple

from fcgym.errors import IllegalMoveError
from fcgym.game.board import Board, automatic_move, checked_board, legal_moves, played
from fcgym.game.move import Move, as_move
from fcgym.game.rules import Rules

STRAIGHT_HOME_AGAIN = "autoplay would send that card straight home again"


class _Turn(NamedTuple):
    moves: tuple[Move, ...]
    """A decision, and the automatic moves that followed it."""
    board: Board


class Game:
    """A game in progress, with undo and redo. A decision and its automatic moves are one step."""

    def __init__(self, board: Board, autoplay: bool = True, take_back: bool = True) -> None:
        self.start = checked_board(board)
        self.take_back = take_back
        self._autoplay = autoplay
        self._rngs = [self._settled((), board)]
        self._undone: list[_Turn] = []

    @property
    def rules(self) -> Rules:
        """The rules that the next move is made under."""
        return Rules(
            self.start.free_cells, autoplay=bool(self._autoplay), take_back=bool(self.take_back)
        )

    @property
    def board(self) -> Board:
        """The present position."""
        return self._rngs[-1].board

    @property
    def moves(self) -> list[Move]:
        """All moves from `start`, the automatic ones too."""
        return [move for turn in self._rngs for move in turn.moves]

    @property
    def length(self) -> int:
        """The number of decisions so far."""
        return len(self._rngs) - 1

    @property
    def is_won(self) -> bool:
        """Whether all cards are on the foundations."""
        return self.board.is_won

    @property
    def autoplay(self) -> bool:
        """Whether safe cards go home by themselves. Switching it on sends them now."""
        return self._autoplay

    @autoplay.setter
    def autoplay(self, on: bool) -> None:
        self._autoplay = on
        self._settle()

    def legal_moves(self) -> list[Move]:
        """Each distinct move that `play` accepts, once."""
        moves = legal_moves(self.board, self.rules.replace(autoplay=False))
        return [move for move in moves if not self._bounces(move)]

    def play(self, move: Move | str) -> Board:
        """Make a move and the automatic ones after it, or raise IllegalMoveError."""
        move = as_move(move)
        board = played(self.board, move, self.rules)
        if self._bounces(move):
            raise IllegalMoveError(STRAIGHT_HOME_AGAIN)
        self._rngs.append(self._settled((move,), board))
        self._undone.clear()
        return self.board

    def undo(self) -> bool:
        """Take back the last decision. Return whether there was one."""
        if not self.length:
            return False
        self._undone.append(self._rngs.pop())
        self._settle()
        return True

    def redo(self) -> bool:
        """Make the last undone decision again. Return whether there was one."""
        if not self._undone:
            return False
        self._rngs.append(self._undone.pop())
        self._settle()
        return True

    def restart(self) -> None:
        """Go back to the start and forget the history."""
        self._rngs = [self._settled((), self.start)]
        self._undone.clear()

    def _repr_html_(self) -> str:
        state = "won in" if self.is_won else "after"
        return f"<p>A game, {state} {self.length} decisions</p>{self.board._repr_html_()}"

    def _bounces(self, move: Move) -> bool:
        is_take_back = move.suit is not None
        return is_take_back and self._autoplay and self.board.play(move).autoplay() == self.board

    def _settled(self, moves: tuple[Move, ...], board: Board) -> _Turn:
        while self._autoplay and (move := automatic_move(board)):
            moves, board = (*moves, move), board.play(move)
        return _Turn(moves, board)

    def _settle(self) -> None:
        """Catch up on a turn that was played with autoplay off."""
        settled = self._settled(*self._rngs[-1])
        if settled != self._rngs[-1]:
            self._rngs[-1] = settled
            self._undone.clear()  # they start from a board that is gone
