"""Plays written moves in each dialect, since programs read the same notation differently."""

import dataclasses
from typing import NamedTuple

from fcgym.errors import IllegalMoveError
from fcgym.game.board import Board, card_moved, move_of_card, played
from fcgym.game.card import CARDS, Card
from fcgym.game.move import Move, pack_all
from fcgym.game.replay import replay_packed
from fcgym.game.rules import Rules
from fcgym.kernels.position import HOME, N_COLUMNS
from fcgym.kernels.rules import N_KINDS, TO_MINOR_HOST
from fcgym.usage import count_moves

STANDARD, FC_SOLVE, CATALOGUE = DIALECTS = ("standard", "fc-solve", "catalogue")
_TRIES_PER_MOVE = 10


class Attempt(NamedTuple):
    """The result of playing the first `n_read` of the written moves."""

    end: Board
    n_read: int = 0
    before: "Attempt | None" = None
    latest: tuple[Move, ...] = ()
    refusal: str | None = None
    """Why the next written move is illegal, if it is."""

    def moves(self) -> tuple[Move, ...]:
        """The moves played so far, in the standard dialect."""
        steps = [self]
        while steps[-1].before is not None:
            steps.append(steps[-1].before)
        return tuple(move for step in reversed(steps) for move in step.latest)


def attempt(dialect: str, start: Board, written: list[Move], rules: Rules) -> Attempt:
    """Play the moves in a dialect, as far as they are legal."""
    if dialect == STANDARD:
        return _replayed(start, written, rules)
    return _searched(dialect, start, written, rules)


def _replayed(start: Board, written: list[Move], rules: Rules) -> Attempt:
    """The standard dialect leaves nothing out, so the kernel plays it in one call."""
    game = replay_packed(start, pack_all(written), rules)
    count_moves(len(game.moves))
    moves = written[: len(game.moves)]
    for index in game.indices[game.actions % N_KINDS >= TO_MINOR_HOST].tolist():
        if moves[index].count > 1:  # onto a card, the standard dialect writes no count
            moves[index] = dataclasses.replace(moves[index], count=1)
    tried = Attempt(game.end, len(moves), latest=tuple(moves))
    try:
        if len(moves) < len(written):
            played(game.end, written[len(moves)], rules)
    except IllegalMoveError as error:
        return tried._replace(refusal=str(error))
    return tried


def _searched(dialect: str, start: Board, written: list[Move], rules: Rules) -> Attempt:
    """Search depth first over unwritten card counts. A wrong count soon makes a move illegal."""
    stack, furthest = [Attempt(start)], Attempt(start, n_read=-1)
    seen: set[tuple[int, Board]] = set()
    while stack and len(seen) <= _TRIES_PER_MOVE * (len(written) + 1):
        tried = stack.pop()
        if tried.end.is_won and (tried.n_read == len(written) or dialect == CATALOGUE):
            return tried  # some catalogues go on after the win
        for move in written[tried.n_read : tried.n_read + 1]:
            for count in _counts(dialect, tried.end, move):
                try:
                    after = _extended(tried, dataclasses.replace(move, count=count), dialect, rules)
                except IllegalMoveError as error:
                    tried = tried._replace(refusal=str(error))
                    continue
                if (after.n_read, after.end) not in seen:
                    seen.add((after.n_read, after.end))
                    stack.append(after)
        furthest = max(furthest, tried, key=lambda each: each.n_read)
    return furthest


def _extended(tried: Attempt, move: Move, dialect: str, rules: Rules) -> Attempt:
    board = played(tried.end, move, rules)
    if move.count > 1:  # onto a card, the standard dialect writes no count
        move = move_of_card(tried.end, card_moved(tried.end, move), move.target)
    automatic, board = _autoplayed(board) if dialect == CATALOGUE else ([], board)
    return Attempt(board, tried.n_read + 1, tried, (move, *automatic))


def _counts(dialect: str, board: Board, move: Move) -> list[int]:
    """How many cards a move could take to an empty column, the likeliest last."""
    is_to_empty = max(move.source, move.target) < N_COLUMNS and not board.columns[move.target]
    if move.count > 1 or not is_to_empty:
        return [move.count]
    source, run = board.columns[move.source], 1
    while run < len(source) and source[-run - 1] in source[-run].hosts:
        run += 1
    if dialect == FC_SOLVE:
        return list(range(1, run + 1))
    by_cells = board.cells.count(None) + 1
    by_columns_too = by_cells << (board.columns.count(()) - 1)
    return sorted({min(run, by_cells), min(run, by_columns_too)}, reverse=True)


def _autoplayed(board: Board) -> tuple[list[Move], Board]:
    """Autoplay by Microsoft's rule, sweeping the columns and then the cells until no card moves.

    The rule sends home aces, twos, and rank N once the other colour has both N-1 at home.
    """
    moves: list[Move] = []
    n_before = -1
    while len(moves) > n_before:
        n_before = len(moves)
        tops = [*(column[-1] if column else None for column in board.columns), *board.cells]
        for source, card in enumerate(tops):
            if card is not None and _is_safe(card, board.foundations):
                moves.append(Move(source, HOME))
                board = board.play(moves[-1])
    return moves, board


def _is_safe(card: Card, home: tuple[int, ...]) -> bool:
    others = (home[host.suit] for host in CARDS[card.suit].hosts)
    return home[card.suit] == card.rank - 1 and (card.rank <= 2 or min(others) >= card.rank - 1)
