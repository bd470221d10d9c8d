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
    """A FreeCell game in progress, with undo and redo.

    A *decision* is a move that the player makes. `undo` and `redo` treat a decision and the
    automatic moves that follow it as one step.

    Args:
        board: the starting position.
        autoplay: whether safe cards, which no later move can need, go to the foundations
            automatically, both at the start and after each decision.
        take_back: whether a card may move from a foundation back to a column.
    """

    def __init__(self, board: Board, autoplay: bool = True, take_back: bool = True) -> None:
        self.start = checked_board(board)
        """The starting position, before any automatic moves."""
        self.take_back = take_back
        """Whether a card may move from a foundation back to a column."""
        self._autoplay = autoplay
        self._turns = [self._settled((), board)]
        self._undone: list[_Turn] = []

    @property
    def rules(self) -> Rules:
        """The rules that apply to the next move."""
        return Rules(
            self.start.free_cells, autoplay=bool(self._autoplay), take_back=bool(self.take_back)
        )

    @property
    def board(self) -> Board:
        """The current position."""
        return self._turns[-1].board

    @property
    def moves(self) -> list[Move]:
        """All moves made since `start`, including the automatic ones."""
        return [move for turn in self._turns for move in turn.moves]

    @property
    def length(self) -> int:
        """The number of decisions so far, which leaves out automatic moves."""
        return len(self._turns) - 1

    @property
    def is_won(self) -> bool:
        """Whether all cards are on the foundations."""
        return self.board.is_won

    @property
    def autoplay(self) -> bool:
        """Whether safe cards go to the foundations automatically.

        Setting this property to True moves any safe cards at once.
        """
        return self._autoplay

    @autoplay.setter
    def autoplay(self, on: bool) -> None:
        self._autoplay = on
        self._settle()

    def legal_moves(self) -> list[Move]:
        """Return each distinct move that `play` accepts in the current position, once."""
        moves = legal_moves(self.board, self.rules.replace(autoplay=False))
        return [move for move in moves if not self._bounces(move)]

    def play(self, move: Move | str) -> Board:
        """Make a move and the automatic moves that follow it, and return the new position.

        Raises:
            IllegalMoveError: if the rules forbid the move, or it takes a card from a foundation
                that autoplay would send straight back.
        """
        move = as_move(move)
        board = played(self.board, move, self.rules)
        if self._bounces(move):
            raise IllegalMoveError(STRAIGHT_HOME_AGAIN)
        self._turns.append(self._settled((move,), board))
        self._undone.clear()
        return self.board

    def undo(self) -> bool:
        """Undo the last decision and its automatic moves, and return whether there was one."""
        if not self.length:
            return False
        self._undone.append(self._turns.pop())
        self._settle()
        return True

    def redo(self) -> bool:
        """Repeat the last undone decision, and return whether there was one."""
        if not self._undone:
            return False
        self._turns.append(self._undone.pop())
        self._settle()
        return True

    def restart(self) -> None:
        """Go back to the starting position, and clear the undo and redo history."""
        self._turns = [self._settled((), self.start)]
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
        """Add any automatic moves that the last turn lacks because autoplay was off."""
        settled = self._settled(*self._turns[-1])
        if settled != self._turns[-1]:
            self._turns[-1] = settled
            self._undone.clear()  # the undone turns follow from the board just replaced
