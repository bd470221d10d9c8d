"""Whole games as written moves: checking them, and spelling supermoves out card by card."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fcgym.errors import IllegalMoveError
from fcgym.game.board import Board, automatic_moves, checked_board
from fcgym.game.move import Move, as_move, parse_moves
from fcgym.kernels import transcript
from fcgym.kernels.cards import N_CARDS
from fcgym.kernels.jit import Array
from fcgym.kernels.position import FIRST_CELL, N_COLUMNS


def replay(board: Board, moves: Iterable[Move | str], take_back: bool = True) -> Board:
    """The board after these moves, with no autoplay. An error names the first bad move."""
    board = checked_board(board)
    for number, move in enumerate(_listed(moves), 1):
        try:
            board = board.play(move, take_back)
        except IllegalMoveError as error:
            raise IllegalMoveError(f"move {number} ({move}) is illegal: {error}") from None
    return board


def _listed(moves: Iterable[Move | str]) -> Iterable[Move | str]:
    """A string is a whole written game, as result files hold it."""
    return parse_moves(moves) if isinstance(moves, str) else moves


def decisions(board: Board, moves: Iterable[Move]) -> Iterator[tuple[int, Board, Move]]:
    """The moves of a written game that were not automatic, with their indices and boards."""
    for index, move in enumerate(moves):
        if move not in automatic_moves(board):
            yield index, board, move
        board = board.play(move)


def spell_out(position: Array, actions: Sequence[int] | Array, take_back: bool) -> Array:
    """Packed moves for actions played under autoplay, up to the first illegal one."""
    moves = np.empty(2 * len(actions) + N_CARDS, np.int16)
    taken = np.ascontiguousarray(actions, np.int16)
    return moves[: transcript.spell_out_actions(position, taken, take_back, moves)]


def single_card_moves(board: Board, moves: Iterable[Move | str]) -> list[Move]:
    """The same game with each supermove written out as moves of one card."""
    board = checked_board(board)
    singles: list[Move] = []
    for move in map(as_move, _listed(moves)):
        after = board.play(move)
        if max(move.source, move.target) < N_COLUMNS:
            columns = board.columns
            n_cards = len(after.columns[move.target]) - len(columns[move.target])
            cells = [FIRST_CELL + i for i, card in enumerate(board.cells) if card is None]
            spare = [i for i, column in enumerate(columns) if not column and i != move.target]
            singles += _shuttle(n_cards, move.source, move.target, cells, spare)
        else:
            singles.append(move)
        board = after
    return singles


def _shuttle(
    n_cards: int, source: int, target: int, cells: list[int], spare: list[int]
) -> list[Move]:
    """Move a run through the free cells, parking part of it in a spare column if need be."""
    if n_cards <= len(cells) + 1:
        used = cells[: n_cards - 1]
        back = [Move(cell, target) for cell in reversed(used)]
        return [*(Move(source, cell) for cell in used), Move(source, target), *back]
    parking, *others = spare
    parked = n_cards - ((len(cells) + 1) << len(others))
    if parked <= 0:
        return _shuttle(n_cards, source, target, cells, others)
    return (
        _shuttle(parked, source, parking, cells, others)
        + _shuttle(n_cards - parked, source, target, cells, others)
        + _shuttle(parked, parking, target, cells, others)
    )
