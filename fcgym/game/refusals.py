"""The reasons for refusing a move, in words. A `position` is a packed array of length 1."""

from fcgym.arrays import Array
from fcgym.game.card import CARDS, RANKS, SUIT_NAMES, SUITS, Card
from fcgym.game.move import PILE_NAMES, Move
from fcgym.game.piles import unpack_piles
from fcgym.game.rules import Rules
from fcgym.kernels import rules as kernels
from fcgym.kernels.position import FIRST_CELL, HOME, N_COLUMNS


def pile_name(pile: int) -> str:
    if pile == HOME:
        return "the foundations"
    return f"{'column' if pile < N_COLUMNS else 'cell'} {PILE_NAMES[pile]}"


def _no_such_cell(position: Array, pile: int) -> str:
    return f"there is no {pile_name(pile)}: this game has {position['n_cells'][0]}"


def why_no_card(position: Array, move: Move, reason: int) -> str:
    """Why a written move picks up no card."""
    if reason == kernels.NO_SUCH_CELL:
        return _no_such_cell(position, move.source)
    if reason == kernels.WRONG_COUNT:
        return f"{pile_name(move.source)} does not hold {move.count} cards"
    if move.suit is not None:
        return f"the foundation of {SUIT_NAMES[move.suit]} is empty"
    return f"{pile_name(move.source)} is empty"


def why_refused(position: Array, card: Card, target: int, rules: Rules) -> str | None:
    """Why a card may not go to a pile, or None if it may."""
    reason = kernels.refusal_of(position, int(card), target, rules.switches)
    if reason == kernels.ALLOWED:
        return None
    board = unpack_piles(position)
    if reason in (kernels.WRONG_RANK, kernels.SAME_COLOUR):
        cause = "wrong rank" if reason == kernels.WRONG_RANK else "same colour"
        return f"{card} cannot go on {board.columns[target][-1]}: {cause}"
    if reason == kernels.TOO_MANY_CARDS:
        column = board.columns[position["pile"][0, card]]
        to_empty = not board.columns[target]
        return (
            f"{len(column) - column.index(card)} cards, but only "
            f"{kernels.capacity_of(position, to_empty)} can move "
            + ("to an empty column" if to_empty else "at once")
        )
    if reason == kernels.NOT_NEXT_HOME:
        wanted = RANKS[board.foundations[card.suit]] + SUITS[card.suit]
        return f"{card} cannot go home: wrong rank, its foundation needs {wanted}"
    if reason == kernels.CELL_TAKEN:
        holder = board.cells[target - FIRST_CELL]
        full = None not in board.cells
        return "the cells are full" if full else f"{pile_name(target)} already holds {holder}"
    return {
        kernels.NO_SUCH_CELL: _no_such_cell(position, target),
        kernels.SAME_PILE: f"{card} is already in {pile_name(target)}",
        kernels.COVERED: f"{card} is covered",
        kernels.NOT_A_RUN: f"the cards from {card} up are not a run",
        kernels.TAKE_BACK_OFF: f"{card} must stay at home: take-back is off",
        kernels.TAKE_BACK_TO_CELL: f"{card} can come back only to a column, not to a cell",
    }[reason]


def why_not_an_action(position: Array, action: int, rules: Rules) -> str:
    """Why an action is not among the board's legal ones."""
    card, kind = CARDS[action // kernels.N_KINDS], action % kernels.N_KINDS
    board = unpack_piles(position)
    if kind == kernels.TO_HOME:
        target = HOME
    elif kind == kernels.TO_CELL:
        if None not in board.cells:
            return "the cells are full" if board.cells else "this game has no cells"
        target = FIRST_CELL + board.cells.index(None)
    elif kind == kernels.TO_EMPTY_COLUMN:
        if () not in board.columns:
            return "no column is empty"
        target = board.columns.index(())
    elif not card.hosts:
        return f"{card} fits on no card"
    else:
        host = card.hosts[kind - kernels.TO_MINOR_HOST]
        target = int(position["pile"][0, host])
        if target >= N_COLUMNS or board.columns[target][-1] != host:
            return f"{card} cannot go on {host}, which is not on top of a column"
    return why_refused(position, card, target, rules) or f"moving {card} there changes nothing"
