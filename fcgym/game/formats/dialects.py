"""The same written moves mean different games to different programs. This plays each meaning."""

import dataclasses
from typing import NamedTuple, TypeAlias

from fcgym.errors import IllegalMoveError
from fcgym.game.board import Board, card_moved, move_of_card
from fcgym.game.formats import catalogue
from fcgym.game.move import Move
from fcgym.kernels.position import N_COLUMNS

STANDARD, FC_SOLVE, CATALOGUE = DIALECTS = ("standard", "fc-solve", "catalogue")
_Path: TypeAlias = "tuple[_Path, Move] | None"
_TRIES_A_MOVE = 10
"""Bounds the search for the counts that `fc-solve -sn` leaves out."""


class Attempt(NamedTuple):
    dialect: str
    moves: list[Move]
    """In the standard dialect, as far as they are legal."""
    end: Board
    n_read: int
    """How many of the written moves that took."""
    refusal: str | None = None


def attempt(dialect: str, board: Board, written: list[Move], take_back: bool) -> Attempt:
    if dialect == FC_SOLVE:
        return _with_any_counts(board, written, take_back)
    moves: list[Move] = []
    for index, move in enumerate(written):
        if dialect == CATALOGUE and board.is_won:
            return Attempt(dialect, moves, board, index)  # some go on after the win
        if dialect == CATALOGUE:
            most = min(_counts(board, move)[-1], board.cells.count(None) + 1)
            move = dataclasses.replace(move, count=max(most, move.count))
        try:
            move, board = _played(board, move, take_back)
        except IllegalMoveError as error:
            return Attempt(dialect, moves, board, index, str(error))
        moves.append(move)
        if dialect == CATALOGUE:
            automatic, board = catalogue.autoplayed(board)
            moves += automatic
    return Attempt(dialect, moves, board, len(written))


def _played(board: Board, move: Move, take_back: bool) -> tuple[Move, Board]:
    after = board.play(move, take_back)
    if move.count > 1:  # onto a card, the standard dialect writes none
        move = move_of_card(board, card_moved(board, move), move.target)
    return move, after


def _counts(board: Board, move: Move) -> range:
    """How many cards a move could mean: any part of a run, if it goes to an empty column."""
    if move.count > 1 or max(move.source, move.target) >= N_COLUMNS:
        return range(move.count, move.count + 1)
    columns, run = board.columns, 1
    source = columns[move.source]
    while not columns[move.target] and run < len(source) and source[-run - 1] in source[-run].hosts:
        run += 1
    return range(1, run + 1)


def _with_any_counts(start: Board, written: list[Move], take_back: bool) -> Attempt:
    """Depth first, the largest count first. A wrong one soon makes a later move illegal."""
    stack: list[tuple[int, Board, _Path]] = [(0, start, None)]
    furthest: tuple[int, Board, _Path, str | None] = (-1, start, None, None)
    seen = set()
    for _ in range(_TRIES_A_MOVE * (len(written) + 1)):
        if not stack:
            break
        index, board, path = stack.pop()
        refusal = None
        for count in _counts(board, written[index]) if index < len(written) else ():
            try:
                move, after = _played(
                    board, dataclasses.replace(written[index], count=count), take_back
                )
            except IllegalMoveError as error:
                refusal = str(error)
                continue
            if (index, after) not in seen:
                seen.add((index, after))
                stack.append((index + 1, after, (path, move)))
        is_win = board.is_won and index == len(written)
        if index > furthest[0] or is_win:
            furthest = index, board, path, refusal
        if is_win:
            break
    n_read, end, path, refusal = furthest
    moves = []
    while path:
        path, move = path
        moves.append(move)
    return Attempt(FC_SOLVE, moves[::-1], end, n_read, refusal)
