"""The logic of playing by hand, shared by the window and the terminal and independent of both."""

import itertools
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from fcgym.errors import IllegalMoveError
from fcgym.game.board import Board, card_moved, move_of_card
from fcgym.game.card import Card
from fcgym.game.game import Game
from fcgym.game.move import Move
from fcgym.game.refusals import pile_name
from fcgym.game.replay import decisions
from fcgym.kernels.cards import KING
from fcgym.kernels.position import HOME, N_COLUMNS
from fcgym.kernels.rules import (
    N_KINDS,
    TO_CELL,
    TO_EMPTY_COLUMN,
    TO_HOME,
    TO_MAJOR_HOST,
    TO_MINOR_HOST,
)
from fcgym.solver.hints import Rescue, way_out
from fcgym.solver.solve import Effort, Solution, solve_board

_NO_WAY_OUT = {
    "unsolvable": "There is no way out from here. Undo some moves.",
    "unknown": "The solver could not tell whether there is a way out.",
}


class _Click(NamedTuple):
    card: Card
    places: list[Move]
    """The card's possible moves before the click. The first is the one that was made."""


class Controller:
    """A game with a message for the player. A refused move sets the message and never raises."""

    def __init__(self, game: Game, title: str, clock: Callable[[], float] = time.monotonic) -> None:
        self.game, self.title = game, title
        self.message = ""
        self.hinted: Move | None = None
        self.last_move: tuple[Board, Move] | None = None
        self.queued: deque[Move] = deque()
        """Moves of a rescue or a finish, for `play_queued` to make one by one."""
        self._clock, self._started = clock, clock()
        self._won_at: float | None = None
        self._click: _Click | None = None
        self._answers: queue.SimpleQueue[Callable[[], None]] | None = None
        self._changed()

    @property
    def time_text(self) -> str:
        now = self._clock() if self._won_at is None else self._won_at
        return "{}:{:02}".format(*divmod(int(now - self._started), 60))

    @property
    def thinking(self) -> bool:
        return self._answers is not None

    @property
    def can_finish(self) -> bool:
        """Whether no card covers a lower one, so that all can go straight home."""
        pairs = (pair for column in self.game.board.columns for pair in itertools.pairwise(column))
        return not self.game.is_won and all(under.rank >= over.rank for under, over in pairs)

    def play(self, move: Move) -> bool:
        before = self.game.board
        try:
            self.game.play(move)
        except IllegalMoveError as error:
            return self._refuse(str(error))
        self._changed((before, move))
        return True

    def drop(self, card: Card, target: int) -> bool:
        """Move a card, and the cards on top of it, to a pile."""
        try:
            return self.play(move_of_card(self.game.board, card, target, self.game.rules))
        except IllegalMoveError as error:
            return self._refuse(str(error))

    def click(self, card: Card) -> bool:
        """Send a card to its best place. A repeated click sends it to the next best instead."""
        if self._click and self._click.card == card and len(self._click.places) > 1:
            tried, *others = self._click.places
            places = [*others, tried]
            self.game.undo()
        elif not (places := self._places(card)):
            return self._refuse(self._why_stuck(card))
        self.play(places[0])
        self._click = _Click(card, places)
        return True

    def undo(self) -> None:
        self._travel(self.game.undo(), "There is nothing to undo.")

    def redo(self) -> None:
        self._travel(self.game.redo(), "There is nothing to redo.")

    def restart(self) -> None:
        self.game.restart()
        self._started = self._clock()
        self._changed()

    def toggle_autoplay(self) -> None:
        self.game.autoplay = not self.game.autoplay
        self._changed()
        self.message = self.message or f"Autoplay is {'on' if self.game.autoplay else 'off'}."

    def hint(self) -> None:
        def show(moves: list[Move]) -> None:
            self.hinted = move = moves[0]
            card = card_moved(self.game.board, move)
            self.message = f"Hint: {card} to {pile_name(move.target)} ({move})."

        self._find_way_out(show)

    def rescue(self) -> None:
        def follow(moves: list[Move]) -> None:
            self.queued, self.message = deque(moves), ""

        self._find_way_out(follow)

    def finish(self) -> None:
        if not self.can_finish:
            self.message = self._win_text() or "Finish is offered once every column is in order."
            return
        self._changed()
        rehearsal = Game(self.game.board, self.game.autoplay)
        while not rehearsal.is_won:
            lowest = min(
                (m for m in rehearsal.legal_moves() if m.target == HOME), key=rehearsal.board.action
            )
            self.queued.append(lowest)
            rehearsal.play(lowest)

    def play_queued(self) -> Move:
        move, rest = self.queued.popleft(), self.queued
        self.play(move)
        self.queued = rest
        return move

    def poll(self, wait: bool = False) -> None:
        """Apply the solver's answer if it has arrived, or wait for it if `wait` is true."""
        if self._answers is not None and (wait or not self._answers.empty()):
            apply, self._answers = self._answers.get(), None
            apply()

    def _places(self, card: Card) -> list[Move]:
        board = self.game.board
        pile = board.pile_of(card)
        # A single card is better kept in a cell than in an empty column, unless it is a king.
        is_single = pile >= N_COLUMNS or board.columns[pile][-1] == card
        last_resorts = [TO_CELL, TO_EMPTY_COLUMN]
        if card.rank == KING or not is_single:
            last_resorts.reverse()
        kinds = [TO_HOME, TO_MINOR_HOST, TO_MAJOR_HOST, *last_resorts]
        legal = {board.action(move): move for move in self.game.legal_moves()}
        return [legal[action] for kind in kinds if (action := N_KINDS * card + kind) in legal]

    def _why_stuck(self, card: Card) -> str:
        board = self.game.board
        if board.pile_of(card) < N_COLUMNS and board.columns[board.pile_of(card)][-1] == card:
            reason = "the cells are full" if board.cells else "there are no cells"
            return f"{card} fits nowhere, and {reason}"
        return f"{card} has no place to go"

    def _refuse(self, reason: str) -> bool:
        self.message = f"{reason[0].upper()}{reason[1:]}."
        return False

    def _travel(self, moved: bool, otherwise: str) -> None:
        if moved:
            self._changed()
        else:
            self.message = otherwise

    def _changed(self, last_move: tuple[Board, Move] | None = None) -> None:
        """Reset all state that belonged to the previous board."""
        self.last_move, self.queued = last_move, deque()
        self.hinted = self._click = self._answers = None
        self._won_at = self._clock() if self.game.is_won else None
        self.message = self._win_text()
        if self.game.is_won:
            start, rules = self.game.start, self.game.rules
            self._think(lambda: solve_board(start, rules, Effort(short=True)), self._compare)
        elif not self.game.legal_moves():
            self.message = "No move is left. Undo, or restart."

    def _win_text(self) -> str:
        # Count decisions as the solver does, so that safe cards sent home by hand cost nothing.
        if not self.game.is_won:
            return ""
        length = sum(1 for _ in decisions(self.game.start, self.game.moves))
        return f"You won in {self.time_text} with {length} moves."

    def _compare(self, solution: Solution) -> None:
        if solution.length is not None:
            self.message = f"{self._win_text()} The solver's best found is {solution.length}."

    def _find_way_out(self, use: Callable[[list[Move]], None]) -> None:
        board, rules = self.game.board, self.game.rules

        def answer(found: Rescue) -> None:
            if found.verdict != "solvable":
                self.message = _NO_WAY_OUT[found.verdict]
            elif self.game.autoplay:
                use([move for _, _, move in decisions(board, found.moves)])
            else:
                use(list(found.moves))

        if not (self.game.is_won or self.thinking or self.queued):
            self.message = "Thinking..."
            self._think(lambda: way_out(board, rules), answer)

    def _think(self, question: Callable[[], Any], use: Callable[[Any], None]) -> None:
        """Ask the solver on another thread. The answer is discarded if the board changes first."""
        answers: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._answers = answers

        def work() -> None:
            try:
                answer = question()
                answers.put(lambda: use(answer))
            except Exception as error:
                problem = f"The solver failed: {error}"
                answers.put(lambda: setattr(self, "message", problem))

        threading.Thread(target=work, daemon=True).start()
