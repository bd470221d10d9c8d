"""The graph network's forward pass, a position at a time, as in fcgym_agents.networks.graph."""

from typing import NamedTuple

import numpy as np

from fcgym.kernels.cards import N_CARDS
from fcgym.kernels.jit import (
    TILE_COLUMNS,
    TILE_ROWS,
    Array,
    inlined,
    kernel,
    multiply_tile,
    subroutine,
)
from fcgym.kernels.position import FOUNDATION, TABLE
from fcgym.kernels.rules import N_ACTIONS, N_KINDS, TO_MINOR_HOST

MASKED = -1e8
_NOTHING = TABLE
_CARDS_A_MOVE = 6
_KIND_OF_RELATIVE = np.array([0, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 7])
"""Beneath, above, three deeper, three higher, two hosts, two guests, and the two in its suit."""
_N_RELATIVES = len(_KIND_OF_RELATIVE)
_N_MESSAGES = 8
_FIRST_FIXED = 8
_MOST_ROWS = N_CARDS + 1 + TILE_ROWS
_MOST_MOVES = N_ACTIONS + TILE_ROWS
_ZERO = np.float32(0)


class Weights(NamedTuple):
    """Each linear layer is as `panels` gives it. The mixing layers' have a first axis."""

    embed: Array
    message: Array
    mixing: Array
    context: Array
    move_context: Array
    move_cards: Array
    move_deeper: Array
    prospect: Array
    judge_hidden: Array
    judge: Array
    move_kind: Array
    score: Array
    supports: Array
    fixed_relatives: Array
    """(52, 6): hosts, guests, and neighbours in suit."""
    host_of_action: Array
    card_width: int
    message_width: int
    sees_columns: bool
    value_reads_moves: bool


class Memory(NamedTuple):
    """Scratch room. A product may also write the rows and columns that pad its tiles."""

    numbers: Array
    """Rows: what each card lies on, each card's row, each row's card, and the legal actions."""
    relatives: Array
    inputs: Array
    cards: Array
    """Each row's vector, and after it the messages that it hears."""
    first: Array
    second: Array
    summary: Array
    """The context, and after it the prospects."""


_BENEATH, _ROW_OF, _CARD_OF, _ACTIONS = range(4)


def panels(weight: Array, bias: Array | None = None) -> Array:
    """A linear layer as (tiles of outputs, 1 + inputs, TILE_COLUMNS), with the biases first."""
    matrix = np.vstack([np.zeros(len(weight)) if bias is None else bias, weight.T])
    padded = np.pad(matrix, ((0, 0), (0, -len(weight) % TILE_COLUMNS)))
    tiles = padded.reshape(len(padded), -1, TILE_COLUMNS).swapaxes(0, 1)
    return aligned(tiles)


def aligned(array: Array) -> Array:
    """A float32 copy that begins at a cache line: a vector across two takes twice as long."""
    room = np.zeros(array.size + 16, np.float32)
    start = -room.ctypes.data % 64 // 4
    copy = room[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


def new_memory(weights: Weights) -> Memory:
    layers = [layer for layer in weights[:10] if len(layer)]
    widest = TILE_COLUMNS * max(layer.shape[-3] for layer in layers)
    n_inputs = max(len(weights.supports), _CARDS_A_MOVE * weights.card_width)
    n_heard = _N_MESSAGES * weights.message_width
    return Memory(
        np.zeros((4, N_ACTIONS), np.int64),
        np.zeros((_MOST_ROWS, _N_RELATIVES), np.int64),
        aligned(np.zeros((_MOST_MOVES, n_inputs + 16))),
        aligned(np.zeros((_MOST_ROWS, weights.card_width + n_heard + 16))),
        aligned(np.zeros((_MOST_MOVES, widest + 16))),
        aligned(np.zeros((_MOST_MOVES, widest + 16))),
        aligned(np.zeros((TILE_ROWS, 2 * widest))),
    )


@subroutine
def _linear(out: Array, inputs: Array, n_rows: int, layer: Array) -> None:
    for tile in range(len(layer)):
        for row in range(0, n_rows, TILE_ROWS):
            multiply_tile(out, inputs, layer[tile], row, tile * TILE_COLUMNS)


@inlined
def _copy(target: Array, source: Array) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@inlined
def _add(target: Array, source: Array) -> None:
    for i in range(len(target)):
        target[i] += source[i]


@inlined
def _clear(target: Array) -> None:
    for i in range(len(target)):
        target[i] = _ZERO


@inlined
def _relu(target: Array, source: Array) -> None:
    for i in range(len(target)):
        target[i] = _ZERO if source[i] < _ZERO else source[i]


@subroutine
def _find_supports(weights: Weights, observation: Array, beneath: Array) -> bool:
    """What each card lies on. Return False if the observation does not say."""
    is_sound = True
    for card in range(N_CARDS):
        number = _ZERO
        for feature in range(len(weights.supports)):
            if weights.supports[feature]:
                number += observation[card, feature] * weights.supports[feature]
        is_sound &= bool(0 <= number <= FOUNDATION and number == np.floor(number))
        beneath[card] = int(number) if weights.sees_columns else max(int(number), _NOTHING)
    return is_sound


@subroutine
def _number_rows(weights: Weights, numbers: Array, n_moves: int) -> int:
    """The cards in play get a row each. Return the next row, which stands for no card."""
    beneath, row_of, card_of = numbers[_BENEATH], numbers[_ROW_OF], numbers[_CARD_OF]
    for card in range(N_CARDS):
        row_of[card] = beneath[card] != FOUNDATION
    if weights.value_reads_moves:
        for move in range(n_moves):
            row_of[numbers[_ACTIONS, move] // N_KINDS] = True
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
def _link(weights: Weights, numbers: Array, relatives: Array, nothing: int) -> None:
    beneath, row_of, card_of = numbers[_BENEATH], numbers[_ROW_OF], numbers[_CARD_OF]
    for row in range(nothing + 1):
        for relative in range(_N_RELATIVES):
            relatives[row, relative] = nothing
    for row in range(nothing):
        under = row_of[min(beneath[card_of[row]], _NOTHING)]
        relatives[row, 0] = under
        if under != nothing:
            relatives[under, 1] = row
        for i in range(_N_RELATIVES - _FIRST_FIXED):
            relatives[row, _FIRST_FIXED + i] = row_of[weights.fixed_relatives[card_of[row], i]]
    for row in range(nothing):
        deeper, higher = relatives[row, 0], relatives[row, 1]
        for step in range(3):
            deeper, higher = relatives[deeper, 0], relatives[higher, 1]
            relatives[row, 2 + step], relatives[row, 5 + step] = deeper, higher


@subroutine
def _encode(weights: Weights, memory: Memory, observation: Array, nothing: int) -> None:
    """Leave each row's vector in `memory.cards`."""
    cards, products = memory.cards, memory.first
    width, size, n_features = weights.card_width, weights.message_width, observation.shape[1]
    for row in range(nothing):
        _copy(memory.inputs[row, :n_features], observation[memory.numbers[_CARD_OF, row]])
    _clear(memory.inputs[nothing, :n_features])
    _linear(products, memory.inputs, nothing + 1, weights.embed)
    for row in range(nothing + 1):
        _relu(cards[row, :width], products[row])

    for layer in range(len(weights.mixing)):
        _linear(products, cards, nothing, weights.message[layer])
        _clear(products[nothing, : _N_MESSAGES * size])
        for row in range(nothing + 1):
            heard = cards[row, width : width + _N_MESSAGES * size]
            _clear(heard)
            for relative in range(_N_RELATIVES):
                kind = _KIND_OF_RELATIVE[relative]
                said = products[memory.relatives[row, relative], (kind ^ 1) * size :]
                if size == 8:  # the usual size, as one vector
                    for i in range(8):
                        heard[np.uint32(8 * kind + i)] += said[i]
                else:
                    _add(heard[kind * size : (kind + 1) * size], said)
        _linear(products, cards, nothing + 1, weights.mixing[layer])
        for row in range(nothing + 1):
            _relu(products[row, :width], products[row])
            _add(cards[row, :width], products[row])


@subroutine
def _move_vectors(weights: Weights, memory: Memory, nothing: int, n_moves: int) -> None:
    """Leave the context in `memory.summary`, and each move's vector in `memory.second`."""
    cards, inputs, first, second = memory.cards, memory.inputs, memory.first, memory.second
    width, n_context = weights.card_width, len(weights.score)
    move_width = weights.move_kind.shape[1]
    sums = inputs[0, :width]
    _clear(sums)
    for row in range(nothing):
        _add(sums, cards[row])
    _linear(first, inputs, 1, weights.context)
    _relu(memory.summary[0, :n_context], first[0])
    _linear(second, memory.summary, 1, weights.move_context)

    row_of, under = memory.numbers[_ROW_OF], memory.relatives[:, 0]
    for move in range(n_moves):
        action = memory.numbers[_ACTIONS, move]
        card, host = row_of[action // N_KINDS], row_of[weights.host_of_action[action]]
        third = under[under[under[card]]]
        involved = card, host, under[card], under[under[card]], third, under[host]
        for i in range(_CARDS_A_MOVE):
            _copy(inputs[move, i * width : (i + 1) * width], cards[involved[i]])
    _linear(first, inputs, n_moves, weights.move_cards)
    for move in range(n_moves):
        hidden = first[move, :move_width]
        _add(hidden, second[0])
        _add(
            hidden, weights.move_kind[min(memory.numbers[_ACTIONS, move] % N_KINDS, TO_MINOR_HOST)]
        )
        _relu(hidden, hidden)
    _linear(second, first, n_moves, weights.move_deeper)
    for move in range(n_moves):
        _relu(second[move, :n_context], second[move])


@subroutine
def _score(weights: Weights, memory: Memory, n_moves: int, logits: Array, log_probs: Array) -> None:
    actions = memory.numbers[_ACTIONS]
    for action in range(N_ACTIONS):
        logits[action] = MASKED
        log_probs[action] = MASKED if n_moves else -np.log(N_ACTIONS)
    highest, total = -np.inf, 0.0
    for move in range(n_moves):
        logit = _ZERO
        for i in range(len(weights.score)):
            logit += weights.score[i] * memory.second[move, i]
        logits[actions[move]] = logit
        highest = max(highest, float(logit))
    for move in range(n_moves):
        total += np.exp(logits[actions[move]] - highest)
    for move in range(n_moves):
        log_probs[actions[move]] = logits[actions[move]] - highest - np.log(total)


@subroutine
def _judge(weights: Weights, memory: Memory, n_moves: int, log_probs: Array) -> None:
    """Leave the value and the distance in `memory.second`."""
    first, summary, n_context = memory.first, memory.summary, len(weights.score)
    prospects = summary[0, n_context : weights.judge_hidden.shape[1] - 1]
    _clear(prospects)
    if weights.value_reads_moves:
        _linear(first, memory.second, n_moves, weights.prospect)
        for move in range(n_moves):
            chance = np.exp(log_probs[memory.numbers[_ACTIONS, move]])
            for i in range(len(prospects)):
                prospects[i] += chance * first[move, i]
    _linear(first, summary, 1, weights.judge_hidden)
    _relu(first[0, :n_context], first[0])
    _linear(memory.second, first, 1, weights.judge)


@kernel
def forward(
    weights: Weights,
    memory: Memory,
    observations: Array,
    masks: Array,
    logits: Array,
    log_probs: Array,
    estimates: Array,
) -> bool:
    """Fill the last three. Return False, at once, for an observation that is none of the env's."""
    numbers = memory.numbers
    for game in range(len(observations)):
        if not _find_supports(weights, observations[game], numbers[_BENEATH]):
            return False
        n_moves = 0
        for action in range(N_ACTIONS):
            if masks[game, action]:
                numbers[_ACTIONS, n_moves] = action
                n_moves += 1
        nothing = _number_rows(weights, numbers, n_moves)
        _link(weights, numbers, memory.relatives, nothing)
        _encode(weights, memory, observations[game], nothing)
        _move_vectors(weights, memory, nothing, n_moves)
        _score(weights, memory, n_moves, logits[game], log_probs[game])
        _judge(weights, memory, n_moves, log_probs[game])
        _copy(estimates[game], memory.second[0])
    return True
