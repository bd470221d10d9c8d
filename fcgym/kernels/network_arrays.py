"""The arrays that the networks' kernels read and write."""

from typing import NamedTuple

import numpy as np

from fcgym.kernels.cards import N_CARDS
from fcgym.kernels.dense import room
from fcgym.kernels.jit import TILE_COLUMNS, Array, inlined
from fcgym.kernels.rules import N_ACTIONS

N_MESSAGES = 8
CARDS_PER_MOVE = 6
N_RELATIVES = 14
"""A card's relatives: beneath, above, 3 deeper, 3 higher, 2 hosts, 2 guests and 2 in its suit."""
BENEATH, ROW_OF, CARD_OF = range(3)
_MOST_ROWS = N_CARDS + 1


class Layers(NamedTuple):
    """Linear layers, as `dense.panels` gives them. The message-passing ones are stacked."""

    embed: Array
    message: Array
    mixing: Array
    """The weights of the `own` and `heard` layers, side by side."""
    board: Array
    """An empty stack in the `graph` network, as is `out`."""
    out: Array
    context: Array
    move_context: Array
    move_cards: Array
    move_deeper: Array
    pooled_moves: Array
    value_hidden: Array
    value_out: Array


class Weights(NamedTuple):
    layers: Layers
    move_kind: Array
    """(4, move_width), in a `dense.room`."""
    score: Array
    """(1, move_width // 2), in a `dense.room`."""


class Shape(NamedTuple):
    """A network's architecture: everything but its weights."""

    readable: Array
    """(1, features): 1 for each feature that the network may read."""
    supports: Array
    """(features,): weights whose dot product with a card's features is the card beneath it."""
    fixed_relatives: Array
    """(52, 6): hosts, guests, and neighbours in suit."""
    host_of_action: Array
    card_width: int
    hidden_width: int
    message_width: int
    move_width: int
    is_residual: bool
    sees_columns: bool
    value_reads_moves: bool


class Activations(NamedTuple):
    """What a forward pass computes for one game. For many games, each array has a leading axis.

    Each card in play has a row, and the next row stands for no card. `cards`, `hidden`, `scales`
    and `pooled` have a slot per layer. If no backward pass follows, all layers share one slot.
    """

    counts: Array
    """The numbers of cards in play and of legal moves."""
    relatives: Array
    features: Array
    embedded: Array
    cards: Array
    """Each layer's input, followed by each row's incoming messages. The last slot is the output."""
    hidden: Array
    scales: Array
    pooled: Array
    actions: Array
    involved: Array
    """The rows of each move's cards."""
    move_inputs: Array
    move_hidden: Array
    moves: Array
    probabilities: Array
    pooled_moves: Array
    summary: Array
    """The context, and after it the pooled move features."""
    value_hidden: Array


class Scratch(NamedTuple):
    numbers: Array
    """Rows: what each card lies on, each card's row, and each row's card."""
    first: Array
    second: Array
    third: Array
    pooled: Array
    stream: Array
    """The `residual` network's vectors before they are normalised, or any network's gradient."""


def new_activations(
    shape: Shape, layers: Layers, n_games: int, depth: int, most_moves: int
) -> Activations:
    width, n_context = shape.card_width, shape.move_width // 2
    return Activations(
        counts=np.zeros((n_games, 2), np.int64),
        relatives=np.zeros((n_games, _MOST_ROWS, N_RELATIVES), np.int32),
        features=room(n_games, _MOST_ROWS, len(shape.supports)),
        embedded=room(n_games, _MOST_ROWS, width),
        cards=room(n_games, depth, _MOST_ROWS, width + N_MESSAGES * shape.message_width),
        hidden=room(n_games, depth, _MOST_ROWS, shape.hidden_width),
        scales=np.zeros((n_games, depth, _MOST_ROWS), np.float32),
        pooled=room(n_games, depth, 1, width),
        actions=np.zeros((n_games, most_moves), np.int64),
        involved=np.zeros((n_games, most_moves, CARDS_PER_MOVE), np.int32),
        move_inputs=room(n_games, most_moves, CARDS_PER_MOVE * width),
        move_hidden=room(n_games, most_moves, shape.move_width),
        moves=room(n_games, most_moves, n_context),
        probabilities=np.zeros((n_games, most_moves), np.float32),
        pooled_moves=room(n_games, 1, n_context),
        summary=room(n_games, 1, layers.value_hidden.shape[1]),
        value_hidden=room(n_games, 1, n_context),
    )


def new_scratch(shape: Shape, layers: Layers) -> Scratch:
    widest = max(max(TILE_COLUMNS * layer.shape[-3], layer.shape[-2]) for layer in layers)
    return Scratch(
        numbers=np.zeros((3, _MOST_ROWS), np.int64),
        first=room(N_ACTIONS, widest),
        second=room(N_ACTIONS, widest),
        third=room(_MOST_ROWS, widest),
        pooled=room(1, widest),
        stream=room(_MOST_ROWS, shape.card_width),
    )


@inlined
def activations_of(games: Activations, game: int) -> Activations:
    return Activations(
        games.counts[game],
        games.relatives[game],
        games.features[game],
        games.embedded[game],
        games.cards[game],
        games.hidden[game],
        games.scales[game],
        games.pooled[game],
        games.actions[game],
        games.involved[game],
        games.move_inputs[game],
        games.move_hidden[game],
        games.moves[game],
        games.probabilities[game],
        games.pooled_moves[game],
        games.summary[game],
        games.value_hidden[game],
    )
