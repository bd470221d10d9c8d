"""The forward pass of the `graph` and `residual` networks, a position at a time.

fcgym_agents.networks has the same networks in torch, and is the easier place to read them.
"""

import numpy as np

from fcgym.kernels.card_graph import exchange, read_position
from fcgym.kernels.dense import add, clear, linear, normalise, pool, rectify, spread
from fcgym.kernels.jit import Array, inlined, kernel, subroutine
from fcgym.kernels.network_arrays import (
    CARD_OF,
    CARDS_PER_MOVE,
    Activations,
    Layers,
    Scratch,
    Shape,
    Weights,
    activations_of,
)
from fcgym.kernels.rules import N_ACTIONS, N_KINDS, TO_MINOR_HOST
from fcgym.kernels.simd import LANES, broadcast, load, relu, store, total

MASKED = -1e8
CONTEXT_SCALE = 1 / 8
BOARD_SCALE = 1 / 32


@inlined
def _slot(game: Activations, layer: int) -> int:
    return min(layer, len(game.cards) - 1)


@inlined
def _mix(layers: Layers, shape: Shape, game: Activations, said: Array, layer: int) -> None:
    """Leave `own(cards) + heard(messages)` in the layer's `hidden`."""
    slot = _slot(game, layer)
    cards, n_rows = game.cards[slot], game.counts[0] + 1
    linear(said, cards, n_rows - 1, layers.message[layer])
    exchange(cards, shape.card_width, said, 0, game.relatives[:n_rows], shape.message_width)
    linear(game.hidden[slot], cards, n_rows, layers.mixing[layer])


@subroutine
def _graph_layers(layers: Layers, shape: Shape, game: Activations, scratch: Scratch) -> None:
    width, n_rows = shape.card_width, game.counts[0] + 1
    rectify(game.cards[0], game.embedded, n_rows, width)
    for layer in range(len(layers.mixing)):
        _mix(layers, shape, game, scratch.first, layer)
        slot = _slot(game, layer)
        cards, hidden = game.cards[slot], game.hidden[slot]
        changed = game.cards[_slot(game, layer + 1)]
        for row in range(n_rows):
            for i in range(0, width, LANES):
                store(changed, row, i, load(cards, row, i) + relu(load(hidden, row, i)))


@subroutine
def _residual_layers(layers: Layers, shape: Shape, game: Activations, scratch: Scratch) -> None:
    stream, products, depth = scratch.stream, scratch.first, len(layers.mixing)
    width, n_cards, n_rows = shape.card_width, game.counts[0], game.counts[0] + 1
    rectify(stream, game.embedded, n_rows, width)
    for layer in range(depth):
        slot = _slot(game, layer)
        cards, hidden = game.cards[slot], game.hidden[slot]
        normalise(cards, game.scales[slot], stream, n_rows, width)
        _mix(layers, shape, game, products, layer)
        pool(game.pooled[slot], cards, n_cards, width, BOARD_SCALE)
        linear(products, game.pooled[slot], 1, layers.board[layer])
        spread(hidden, products, n_cards, shape.hidden_width, 1.0)
        rectify(hidden, hidden, n_rows, shape.hidden_width)
        linear(products, hidden, n_rows, layers.out[layer])
        add(stream, products, n_rows, width)
    normalise(game.cards[-1], game.scales[-1], stream, n_rows, width)


@subroutine
def _embed(layers: Layers, shape: Shape, game: Activations, cards: Array, observed: Array) -> None:
    n_cards, n_features = game.counts[0], observed.shape[1]
    for row in range(n_cards):
        for i in range(0, n_features, LANES):
            at = min(i, n_features - LANES)  # an observation is not padded
            store(
                game.features, row, at, load(observed, cards[row], at) * load(shape.readable, 0, at)
            )
    clear(game.features, n_cards, 0, n_features)
    linear(game.embedded, game.features, n_cards + 1, layers.embed)


@inlined
def kind_of(action: int) -> int:
    """An action's row of `move_kind`. Moves onto the two hosts share a row."""
    return min(action % N_KINDS, TO_MINOR_HOST)


@subroutine
def _move_vectors(weights: Weights, shape: Shape, game: Activations, products: Array) -> None:
    layers, hidden, cards = weights.layers, game.move_hidden, game.cards[-1]
    width, n_context, n_moves = shape.card_width, shape.move_width // 2, game.counts[1]
    pool(game.pooled[-1], cards, game.counts[0], width, CONTEXT_SCALE)
    linear(products, game.pooled[-1], 1, layers.context)
    rectify(game.summary, products, 1, n_context)
    linear(products, game.summary, 1, layers.move_context)

    for move in range(n_moves):
        for place in range(CARDS_PER_MOVE):
            row = game.involved[move, place]
            for i in range(0, width, LANES):
                store(game.move_inputs, move, place * width + i, load(cards, row, i))
    linear(hidden, game.move_inputs, n_moves, layers.move_cards)
    for move in range(n_moves):
        kind = kind_of(game.actions[move])
        for i in range(0, shape.move_width, LANES):
            biases = load(products, 0, i) + load(weights.move_kind, kind, i)
            store(hidden, move, i, relu(load(hidden, move, i) + biases))
    linear(game.moves, hidden, n_moves, layers.move_deeper)
    rectify(game.moves, game.moves, n_moves, n_context)


@subroutine
def _score(score: Array, shape: Shape, game: Activations, logits: Array, log_probs: Array) -> None:
    actions, n_moves = game.actions, game.counts[1]
    for action in range(N_ACTIONS):
        logits[action] = MASKED
    for action in range(N_ACTIONS):
        log_probs[action] = MASKED if n_moves else -np.log(N_ACTIONS)
    highest, normaliser = np.float32(-np.inf), np.float32(0)
    for move in range(n_moves):
        products = broadcast(0.0)
        for i in range(0, shape.move_width // 2, LANES):
            products = products + load(score, 0, i) * load(game.moves, move, i)
        logits[actions[move]] = total(products)
        highest = max(highest, logits[actions[move]])
    for move in range(n_moves):
        game.probabilities[move] = np.exp(logits[actions[move]] - highest)
        normaliser += game.probabilities[move]
    log_normaliser = np.log(normaliser)
    for move in range(n_moves):
        game.probabilities[move] /= normaliser
        log_probs[actions[move]] = logits[actions[move]] - highest - log_normaliser


@subroutine
def _value_head(layers: Layers, shape: Shape, game: Activations, products: Array) -> None:
    """Leave the value and the distance in `products`."""
    n_context, n_inputs = shape.move_width // 2, layers.value_hidden.shape[1] - 1
    clear(game.summary, 0, n_context, n_inputs)
    if shape.value_reads_moves and game.counts[1]:
        for i in range(0, n_context, LANES):
            mean = broadcast(0.0)
            for move in range(game.counts[1]):
                mean = mean + broadcast(game.probabilities[move]) * load(game.moves, move, i)
            store(game.pooled_moves, 0, i, mean)
        linear(products, game.pooled_moves, 1, layers.pooled_moves)
        for i in range(n_context, n_inputs, LANES):
            store(game.summary, 0, i, load(products, 0, i - n_context))
    linear(game.value_hidden, game.summary, 1, layers.value_hidden)
    rectify(game.value_hidden, game.value_hidden, 1, n_context)
    linear(products, game.value_hidden, 1, layers.value_out)


@kernel
def forward(
    weights: Weights,
    shape: Shape,
    activations: Activations,
    scratch: Scratch,
    observations: Array,
    masks: Array,
    logits: Array,
    log_probs: Array,
    estimates: Array,
) -> bool:
    """Fill `logits`, `log_probs` and `estimates`. Return False at the first invalid observation.

    `activations` has room either for every game, or for one game at a time.
    """
    layers, numbers = weights.layers, scratch.numbers
    for i in range(len(observations)):
        game = activations_of(activations, min(i, len(activations.counts) - 1))
        if not read_position(shape, game, numbers, observations[i], masks[i]):
            return False
        _embed(layers, shape, game, numbers[CARD_OF], observations[i])
        if shape.is_residual:
            _residual_layers(layers, shape, game, scratch)
        else:
            _graph_layers(layers, shape, game, scratch)
        _move_vectors(weights, shape, game, scratch.first)
        _score(weights.score, shape, game, logits[i], log_probs[i])
        _value_head(layers, shape, game, scratch.first)
        estimates[i, 0], estimates[i, 1] = scratch.first[0, 0], scratch.first[0, 1]
    return True
