"""Which cards of a position are relatives, and the messages that pass between them."""

import numpy as np

from fcgym.kernels.cards import N_CARDS
from fcgym.kernels.dense import clear
from fcgym.kernels.jit import Array, inlined, subroutine
from fcgym.kernels.network_arrays import (
    BENEATH,
    CARD_OF,
    N_MESSAGES,
    N_RELATIVES,
    ROW_OF,
    Activations,
    Shape,
)
from fcgym.kernels.position import FOUNDATION, TABLE
from fcgym.kernels.rules import N_ACTIONS, N_KINDS
from fcgym.kernels.simd import LANES, Lanes, load, store

_NOTHING = TABLE
_FIRST_FIXED = 8


@subroutine
def _find_supports(shape: Shape, observation: Array, beneath: Array) -> bool:
    """Write what each card lies on to `beneath`. Return False if the observation is invalid."""
    is_sound, first = True, 0
    while not shape.supports[first]:
        first += 1
    for card in range(N_CARDS):
        number = np.float32(0)
        for feature in range(first, len(shape.supports)):
            number += observation[card, feature] * shape.supports[feature]
        is_sound &= bool(0 <= number <= FOUNDATION and number == np.floor(number))
        beneath[card] = int(number) if shape.sees_columns else max(int(number), _NOTHING)
    return is_sound


@subroutine
def _number_rows(shape: Shape, numbers: Array, actions: Array) -> int:
    """Give each card in play a row. Return the next row, which stands for no card."""
    beneath, row_of, card_of = numbers[BENEATH], numbers[ROW_OF], numbers[CARD_OF]
    for card in range(N_CARDS):
        row_of[card] = beneath[card] != FOUNDATION
    if shape.value_reads_moves:
        for action in actions:
            row_of[action // N_KINDS] = True
    nothing = 0
    for card in range(N_CARDS):
        nothing += row_of[card]
    row = 0
    for card in range(N_CARDS):
        if row_of[card]:
            row_of[card], card_of[row] = row, card
            row += 1
        else:
            row_of[card] = nothing
    row_of[_NOTHING] = nothing
    return nothing


@subroutine
def _link(shape: Shape, numbers: Array, relatives: Array, nothing: int) -> None:
    beneath, row_of, card_of = numbers[BENEATH], numbers[ROW_OF], numbers[CARD_OF]
    for row in range(nothing + 1):
        for relative in range(N_RELATIVES):
            relatives[row, relative] = nothing
    for row in range(nothing):
        under = row_of[min(beneath[card_of[row]], _NOTHING)]
        relatives[row, 0] = under
        if under != nothing:
            relatives[under, 1] = row
        for i in range(N_RELATIVES - _FIRST_FIXED):
            relatives[row, _FIRST_FIXED + i] = row_of[shape.fixed_relatives[card_of[row], i]]
    for row in range(nothing):
        deeper, higher = relatives[row, 0], relatives[row, 1]
        for step in range(3):
            deeper, higher = relatives[deeper, 0], relatives[higher, 1]
            relatives[row, 2 + step], relatives[row, 5 + step] = deeper, higher


@subroutine
def _find_involved(shape: Shape, game: Activations, row_of: Array) -> None:
    """List each move's rows: its card and the three beneath, and its host and the one beneath."""
    under = game.relatives[:, 0]
    for move in range(game.counts[1]):
        action, rows = game.actions[move], game.involved[move]
        rows[0] = row_of[action // N_KINDS]
        rows[1] = row_of[shape.host_of_action[action]]
        rows[2] = under[rows[0]]
        rows[3] = under[rows[2]]
        rows[4] = under[rows[3]]
        rows[5] = under[rows[1]]


@subroutine
def read_position(
    shape: Shape, game: Activations, numbers: Array, observation: Array, mask: Array
) -> bool:
    """Fill `counts`, `relatives`, `actions` and `involved`. Return False for a bad observation."""
    if not _find_supports(shape, observation, numbers[BENEATH]):
        return False
    n_moves = 0
    for action in range(N_ACTIONS):
        if mask[action]:
            game.actions[n_moves] = action
            n_moves += 1
    n_cards = _number_rows(shape, numbers, game.actions[:n_moves])
    game.counts[0], game.counts[1] = n_cards, n_moves
    _link(shape, numbers, game.relatives, n_cards)
    _find_involved(shape, game, numbers[ROW_OF])
    return True


@inlined
def _sum_of(messages: Array, relatives: Array, row: int, first: int, n: int, column: int) -> Lanes:
    """Sum the messages of n of a row's relatives, starting at relative number `first`."""
    sums = load(messages, relatives[row, first], column)
    for relative in range(first + 1, first + n):
        sums = sums + load(messages, relatives[row, relative], column)
    return sums


@inlined
def _exchange(heard: Array, at: int, said: Array, start: int, relatives: Array, size: int) -> None:
    for row in range(len(relatives)):
        first = 0
        for pair in range(N_MESSAGES // 2):
            n = (1, 3, 2, 1)[pair]
            one, other = 2 * pair * size, (2 * pair + 1) * size
            for i in range(0, size, LANES):
                sums = _sum_of(said, relatives, row, first, n, start + other + i)
                store(heard, row, at + one + i, sums)
            for i in range(0, size, LANES):
                sums = _sum_of(said, relatives, row, first + n, n, start + one + i)
                store(heard, row, at + other + i, sums)
            first += 2 * n


@subroutine
def exchange(heard: Array, at: int, said: Array, start: int, relatives: Array, size: int) -> None:
    """Sum the messages to each row, by kind of relative. The last row, for no card, sends zeros.

    Messages are read from column `start` of `said`, and written from column `at` of `heard`. The
    kinds come in opposite pairs: a card receives what the card beneath it sends upwards.
    """
    clear(said, len(relatives) - 1, start, start + N_MESSAGES * size)
    if size == LANES:  # the usual size, whose loops the compiler can unroll
        _exchange(heard, at, said, start, relatives, LANES)
    else:
        _exchange(heard, at, said, start, relatives, size)
