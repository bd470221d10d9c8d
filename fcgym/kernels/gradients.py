"""The backward pass of network.py. `d_x` is the gradient of the loss with respect to x.

Working on one game at a time keeps the data in the processor's cache, where torch would stream each
layer of the whole batch through memory. The card width must be a multiple of LANES.
"""

from typing import NamedTuple

from fcgym.kernels.card_graph import exchange
from fcgym.kernels.dense import (
    add,
    add_gradient,
    clear,
    linear,
    normalise_backward,
    pool,
    rectify_backward,
    spread,
)
from fcgym.kernels.jit import Array, inlined, kernel, subroutine
from fcgym.kernels.network import BOARD_SCALE, CONTEXT_SCALE, kind_of
from fcgym.kernels.network_arrays import (
    CARDS_PER_MOVE,
    Activations,
    Layers,
    Scratch,
    Shape,
    Weights,
    activations_of,
)
from fcgym.kernels.simd import LANES, broadcast, load, store, where_positive


class Backward(NamedTuple):
    shape: Shape
    transposed: Layers
    """Each layer as `dense.transposed` gives it."""
    score: Array
    gradients: Weights
    """The accumulated gradients, to which each game adds."""


@inlined
def _linear(
    d_in: Array, d_out: Array, inputs: Array, n_rows: int, back: Array, sums: Array
) -> None:
    """Backpropagate through a linear layer with transpose `back` and gradient sum `sums`."""
    add_gradient(sums, inputs, d_out, n_rows)
    linear(d_in, d_out, n_rows, back)


@subroutine
def _value_head(net: Backward, game: Activations, scratch: Scratch, d_estimates: Array) -> None:
    """Leave the gradient of the summary in `third`, and that of the pooled moves in `second`."""
    back, sums, n_context = net.transposed, net.gradients.layers, net.shape.move_width // 2
    first, second, d_summary = scratch.first, scratch.second, scratch.third
    first[0, 0], first[0, 1] = d_estimates[0], d_estimates[1]
    _linear(second, first, game.value_hidden, 1, back.value_out, sums.value_out)
    rectify_backward(second, second, game.value_hidden, 1, n_context)
    _linear(d_summary, second, game.summary, 1, back.value_hidden, sums.value_hidden)
    clear(second, 0, 0, n_context)
    if net.shape.value_reads_moves and game.counts[1]:
        for i in range(0, back.pooled_moves.shape[1] - 1, LANES):
            store(first, 0, i, load(d_summary, 0, n_context + i))
        _linear(second, first, game.pooled_moves, 1, back.pooled_moves, sums.pooled_moves)


@subroutine
def _score(net: Backward, game: Activations, scratch: Scratch, d_logits: Array) -> None:
    """Leave the gradient of the moves' vectors, before their ReLU, in `first`."""
    d_score, d_pooled = net.gradients.score, scratch.second
    for move in range(game.counts[1]):
        d_logit = broadcast(d_logits[game.actions[move]])
        probability = broadcast(game.probabilities[move])
        for i in range(0, net.shape.move_width // 2, LANES):
            vector = load(game.moves, move, i)
            store(d_score, 0, i, load(d_score, 0, i) + d_logit * vector)
            d_vector = d_logit * load(net.score, 0, i) + probability * load(d_pooled, 0, i)
            store(scratch.first, move, i, where_positive(vector, d_vector))


@subroutine
def _move_vectors(net: Backward, game: Activations, scratch: Scratch) -> None:
    """Leave the gradient of the last layer's cards in `stream`."""
    back, sums, d_kinds = net.transposed, net.gradients.layers, net.gradients.move_kind
    first, second, d_summary, d_cards = scratch.first, scratch.second, scratch.third, scratch.stream
    width, move_width = net.shape.card_width, net.shape.move_width
    n_cards, n_moves = game.counts[0], game.counts[1]
    _linear(second, first, game.move_hidden, n_moves, back.move_deeper, sums.move_deeper)
    rectify_backward(second, second, game.move_hidden, n_moves, move_width)
    _linear(first, second, game.move_inputs, n_moves, back.move_cards, sums.move_cards)
    for row in range(n_cards + 1):
        clear(d_cards, row, 0, width)
    for move in range(n_moves):
        kind = kind_of(game.actions[move])
        for i in range(0, move_width, LANES):
            store(d_kinds, kind, i, load(d_kinds, kind, i) + load(second, move, i))
        for place in range(CARDS_PER_MOVE):
            row = game.involved[move, place]
            for i in range(0, width, LANES):
                store(d_cards, row, i, load(d_cards, row, i) + load(first, move, place * width + i))

    pool(first, second, n_moves, move_width, 1.0)
    _linear(second, first, game.summary, 1, back.move_context, sums.move_context)
    add(d_summary, second, 1, move_width // 2)
    rectify_backward(d_summary, d_summary, game.summary, 1, move_width // 2)
    _linear(first, d_summary, game.pooled[-1], 1, back.context, sums.context)
    spread(d_cards, first, n_cards, width, CONTEXT_SCALE)


@inlined
def _mix(net: Backward, game: Activations, scratch: Scratch, layer: int) -> None:
    """Backpropagate from the layer's `hidden` (gradient in `first`) to its cards (in `second`)."""
    back, sums, cards = net.transposed, net.gradients.layers, game.cards[layer]
    first, d_cards, third = scratch.first, scratch.second, scratch.third
    width, n_cards = net.shape.card_width, game.counts[0]
    _linear(d_cards, first, cards, n_cards + 1, back.mixing[layer], sums.mixing[layer])
    # Every relation has its opposite, so gradients flow back by the same exchange.
    exchange(third, 0, d_cards, width, game.relatives[: n_cards + 1], net.shape.message_width)
    _linear(first, third, cards, n_cards, back.message[layer], sums.message[layer])
    add(d_cards, first, n_cards, width)


@subroutine
def _graph_layers(net: Backward, game: Activations, scratch: Scratch) -> None:
    width, n_rows = net.shape.card_width, game.counts[0] + 1
    for layer in range(len(net.transposed.mixing) - 1, -1, -1):
        rectify_backward(scratch.first, scratch.stream, game.hidden[layer], n_rows, width)
        _mix(net, game, scratch, layer)
        add(scratch.stream, scratch.second, n_rows, width)


@subroutine
def _residual_layers(net: Backward, game: Activations, scratch: Scratch) -> None:
    back, sums = net.transposed, net.gradients.layers
    first, second, d_stream = scratch.first, scratch.second, scratch.stream
    width, n_cards, n_rows = net.shape.card_width, game.counts[0], game.counts[0] + 1
    for row in range(n_rows):
        for i in range(0, width, LANES):
            store(second, row, i, load(d_stream, row, i))
        clear(d_stream, row, 0, width)
    normalise_backward(d_stream, second, game.cards[-1], game.scales[-1], n_rows, width)

    for layer in range(len(back.mixing) - 1, -1, -1):
        _linear(first, d_stream, game.hidden[layer], n_rows, back.out[layer], sums.out[layer])
        rectify_backward(first, first, game.hidden[layer], n_rows, net.shape.hidden_width)
        pool(scratch.pooled, first, n_cards, net.shape.hidden_width, 1.0)
        _mix(net, game, scratch, layer)
        _linear(first, scratch.pooled, game.pooled[layer], 1, back.board[layer], sums.board[layer])
        spread(second, first, n_cards, width, BOARD_SCALE)
        normalise_backward(d_stream, second, game.cards[layer], game.scales[layer], n_rows, width)


@kernel
def backward(
    net: Backward, activations: Activations, scratch: Scratch, d_logits: Array, d_estimates: Array
) -> None:
    """Add each game's gradients to `net.gradients`, given the forward pass's `activations`."""
    for i in range(len(d_logits)):
        game = activations_of(activations, i)
        _value_head(net, game, scratch, d_estimates[i])
        _score(net, game, scratch, d_logits[i])
        _move_vectors(net, game, scratch)
        if net.shape.is_residual:
            _residual_layers(net, game, scratch)
        else:
            _graph_layers(net, game, scratch)
        d_cards, n_rows = scratch.stream, game.counts[0] + 1
        rectify_backward(d_cards, d_cards, game.embedded, n_rows, net.shape.card_width)
        add_gradient(net.gradients.layers.embed, game.features, d_cards, n_rows)
