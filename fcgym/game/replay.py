"""Whole games as written moves: checking them, and spelling supermoves out card by card."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fcgym.arrays import Array
from fcgym.errors import IllegalMoveError, naming_place, whole_number
from fcgym.game.board import (
    Board,
    automatic_moves,
    board_at,
    card_moved,
    checked_board,
    legal_masks,
    positions_of,
    raw_action,
)
from fcgym.game.formats.move_list import parse_moves
from fcgym.game.move import Move, as_move, pack_all, unpack
from fcgym.game.rules import STANDARD_RULES, Rules, board_rules
from fcgym.kernels import transcript
from fcgym.kernels.cards import N_CARDS
from fcgym.kernels.position import FIRST_CELL, HOME, N_COLUMNS
from fcgym.kernels.rules import N_ACTIONS, N_KINDS, TO_HOME, TO_MINOR_HOST
from fcgym.usage import count_moves


def replay(board: Board, moves: Iterable[Move | str], take_back: bool = True) -> Board:
    """Return the board after a sequence of moves, with no automatic moves added.

    Args:
        board: the starting position.
        moves: `Move`s or their notations, or one string that `parse_moves` reads.
        take_back: whether a card may move from a foundation back to a column.

    Raises:
        IllegalMoveError: if a move cannot be played. The message names the first such move.
    """
    position, listed = positions_of([board]), list(_listed(moves))
    readable = []
    with contextlib.suppress(ValueError, TypeError):  # report an earlier illegal move first
        for move in listed:
            readable.append(as_move(move))
    n_legal = transcript.replay_moves(position, pack_all(readable), board_rules(take_back).switches)
    count_moves(n_legal)
    if n_legal < len(listed):
        with naming_place(f"move {n_legal + 1} ({listed[n_legal]}) is illegal", IllegalMoveError):
            board_at(position).play(listed[n_legal], take_back)  # raises, with the reason
    return board_at(position)


def _listed(moves: Iterable[Move | str]) -> Iterable[Move | str]:
    """Parse a string as a whole written game, the form that result files hold."""
    return parse_moves(moves) if isinstance(moves, str) else moves


def decisions(board: Board, moves: Iterable[Move]) -> Iterator[tuple[int, Board, Move]]:
    """The moves of a written game that were not automatic, with their indices and boards."""
    for index, move in enumerate(moves):
        if move not in automatic_moves(board):
            yield index, board, move
        board = board.play(move)


def spell_out_packed(position: Array, actions: Sequence[int] | Array, rules: Rules) -> Array:
    """Packed moves for actions played under autoplay, up to the first illegal one."""
    moves = np.empty(2 * len(actions) + N_CARDS, np.int16)
    taken = np.ascontiguousarray(actions, np.int16)
    return moves[: transcript.spell_out_actions(position, taken, rules.switches, moves)]


class Replayed(NamedTuple):
    moves: Array
    """The packed moves up to the first illegal one."""
    indices: Array
    """The index in `moves` of each decision."""
    actions: Array
    """The decisions as the env's actions."""
    end: Board
    hashes: Array
    """The hash of the position before each decision, and then that of the final position."""


def replay_packed(board: Board, moves: Array, rules: Rules = STANDARD_RULES) -> Replayed:
    position = positions_of([board])
    indices, actions, hashes = np.empty((3, len(moves) + 1), np.int64)
    n_legal, length = transcript.replay_decisions(
        position, moves, rules.switches, indices, actions, hashes
    )
    hashes[length] = position["hash"][0]
    end = board_at(position)
    return Replayed(moves[:n_legal], indices[:length], actions[:length], end, hashes[: length + 1])


def spell_out(board: Board, actions: Iterable[int]) -> list[Move]:
    """Convert the env's action numbers to a list of moves that includes the automatic moves.

    The actions are played from `board` with autoplay, take-back and supermoves on. `replay` accepts
    the result.

    Raises:
        IllegalMoveError: if an action is not legal when its turn comes.
    """
    taken = [whole_number("an action", action, 0, N_ACTIONS - 1) for action in actions]
    moves = spell_out_packed(positions_of([board]), taken, STANDARD_RULES)
    n_made = len(replay_packed(board, moves).actions)
    if n_made < len(taken):
        raise IllegalMoveError(f"action {taken[n_made]}, at index {n_made}, is not legal there")
    return [*map(unpack, moves.tolist())]


def env_actions(board: Board, moves: Iterable[Move]) -> list[int]:
    """Convert any legal game to the default env's actions, even if it ignores the env's autoplay.

    docs/solver.md says why the env can always follow: where the game builds on a card that autoplay
    has sent home, the env sends that card's guest home too.
    """
    actions, followed = [], board.autoplay()
    for move in moves:
        card, action = card_moved(board, move), raw_action(board, move)
        board = board.play(move)
        kind = action % N_KINDS
        if kind >= TO_MINOR_HOST and followed.pile_of(card.hosts[kind - TO_MINOR_HOST]) == HOME:
            action = N_KINDS * card + TO_HOME
        if legal_masks(positions_of([followed]), STANDARD_RULES)[0, action]:
            actions.append(action)
            followed = followed.play(followed.move(action)).autoplay()
    return actions


def single_card_moves(board: Board, moves: Iterable[Move | str]) -> list[Move]:
    """Return a game's moves with each move of several cards expanded into moves of one card.

    The single cards pass through free cells and empty columns. `moves` are played from `board` with
    no automatic moves added, and may be given in any form that `replay` takes.

    Raises:
        IllegalMoveError: if a move is illegal.
    """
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
