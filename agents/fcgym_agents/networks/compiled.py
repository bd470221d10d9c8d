"""Graph network inference in a compiled kernel: no torch, and no overhead for small batches."""

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fcgym.arrays import Array
from fcgym.env import N_ACTIONS, N_CARDS
from fcgym.kernels import network_arrays as kernel
from fcgym.kernels.dense import panels, room
from fcgym.kernels.network import forward
from fcgym_agents.networks.card_tables import HOST_OF_ACTION, feature_weights, fixed_relatives
from fcgym_agents.networks.settings import (
    DISTANCE_UNIT,
    HIDDEN_RATIO,
    POOLED_MOVE_WIDTH,
    NetworkConfig,
)

_FIXED_RELATIVES = fixed_relatives()


class NotFiniteError(ValueError):
    """A network's weights, outputs or loss are NaN or infinite."""


class Prediction(NamedTuple):
    """What agents need of a network's output for n positions, as arrays."""

    log_probs: Array
    values: Array
    distances: Array

    def probabilities(self) -> Array:
        return np.asarray(np.exp(self.log_probs))


class CompiledNetwork:
    """A copy of a network in the compiled kernel. `arrays` is its `state_dict`, in NumPy."""

    def __init__(
        self, arrays: Mapping[str, Array], config: NetworkConfig, value_reads_moves: bool
    ) -> None:
        self._arrays = {name: np.array(array) for name, array in arrays.items()}
        self._config = config
        self._shape = kernel_shape(config, arrays["embed.weight"].shape[-1], value_reads_moves)
        self._weights = packed(self._arrays, self._shape, config.mixing_layers)
        layers = self._weights.layers
        self._activations = kernel.new_activations(self._shape, layers, 1, 1, N_ACTIONS)
        self._scratch = kernel.new_scratch(self._shape, layers)
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledNetwork, (self._arrays, self._config, self._shape.value_reads_moves)

    def __call__(self, observations: Array, masks: Array) -> Prediction:
        return self.forward(observations, masks)[0]

    def forward(self, observations: Array, masks: Array) -> tuple[Prediction, Array]:
        """Return the prediction and the logits (n, 260)."""
        with self._lock:
            network = self._weights, self._shape, self._activations, self._scratch
            return run_kernel(*network, observations, masks)


def run_kernel(
    weights: kernel.Weights,
    shape: kernel.Shape,
    activations: kernel.Activations,
    scratch: kernel.Scratch,
    observations: Array,
    masks: Array,
) -> tuple[Prediction, Array]:
    observations = np.require(observations, np.float32, ("C", "W"))
    masks = np.require(masks, np.bool_, ("C", "W"))
    n_games, wanted = len(masks), (N_CARDS, len(shape.supports))
    if observations.shape != (n_games, *wanted) or masks.shape != (n_games, N_ACTIONS):
        raise ValueError(
            f"this network takes observations (n, {wanted[0]}, {wanted[1]}) and masks "
            f"(n, {N_ACTIONS}), not {observations.shape} and {masks.shape}"
        )
    logits, log_probs = np.empty((2, n_games, N_ACTIONS), np.float32)
    estimates = np.empty((n_games, 2), np.float32)
    arrays = observations, masks, logits, log_probs, estimates
    if not forward(weights, shape, activations, scratch, *arrays):
        raise ValueError("these observations are not the env's own, or are normalised")
    if not np.isfinite(estimates).all():
        raise NotFiniteError("the network's outputs are not finite")
    return Prediction(log_probs, estimates[:, 0], DISTANCE_UNIT * estimates[:, 1]), logits


def kernel_shape(config: NetworkConfig, n_features: int, value_reads_moves: bool) -> kernel.Shape:
    readable, supports = feature_weights(n_features, config.masked_features)
    is_residual = config.kind == "residual"
    return kernel.Shape(
        readable=readable.reshape(1, -1),
        supports=supports,
        fixed_relatives=_FIXED_RELATIVES,
        host_of_action=HOST_OF_ACTION,
        card_width=int(config.card_width),
        hidden_width=int(config.card_width) * (HIDDEN_RATIO if is_residual else 1),
        message_width=int(config.message_width),
        move_width=int(config.move_width),
        is_residual=is_residual,
        sees_columns="card_beneath" not in config.masked_features,
        value_reads_moves=bool(value_reads_moves),
    )


def packed(arrays: Mapping[str, Array], shape: kernel.Shape, depth: int) -> kernel.Weights:
    """Lay the weights out for the kernel. The kernel checks no bounds, so check sizes here."""
    cards, hidden, moves = shape.card_width, shape.hidden_width, shape.move_width
    context, heard = moves // 2, kernel.N_MESSAGES * shape.message_width
    unused = {name: array for name, array in arrays.items() if not name.startswith("heads.")}

    def weight(name: str, *size: int) -> Array:
        if name not in arrays or arrays[name].shape != size:
            raise ValueError(f"the weights {name} are missing, or of another size")
        return unused.pop(name)

    def layer(name: str, n_out: int, n_in: int, has_bias: bool = True) -> Array:
        bias = weight(f"{name}.bias", n_out) if has_bias else None
        return panels(weight(f"{name}.weight", n_out, n_in), bias)

    def stacked(n_layers: int, name: str, *size: int) -> Array:
        each = [weight(f"mixing.{index}.{name}", *size) for index in range(n_layers)]
        return np.reshape(each, (n_layers, *size))

    def in_room(name: str, n_rows: int, n_columns: int) -> Array:
        padded = room(n_rows, n_columns)
        padded[:n_rows, :n_columns] = weight(name, n_rows, n_columns)
        return padded

    n_blocks = depth if shape.is_residual else 0
    own = stacked(depth, "own.weight", hidden, cards)
    mixing = np.concatenate([own, stacked(depth, "heard.weight", hidden, heard)], axis=2)
    layers = kernel.Layers(
        embed=layer("embed", cards, len(shape.supports)),
        message=panels(stacked(depth, "message.weight", heard, cards)),
        mixing=panels(mixing, stacked(depth, "own.bias", hidden)),
        board=panels(stacked(n_blocks, "board.weight", hidden, cards)),
        out=panels(stacked(n_blocks, "out.weight", cards, hidden)),
        context=layer("context", context, cards),
        move_context=layer("move_context", moves, context, has_bias=False),
        move_cards=layer("move_cards", moves, kernel.CARDS_PER_MOVE * cards, has_bias=False),
        move_deeper=layer("move_deeper", context, moves),
        pooled_moves=layer("prospect", POOLED_MOVE_WIDTH, context),
        value_hidden=layer("judge.0", context, context + POOLED_MOVE_WIDTH),
        value_out=layer("judge.2", 2, context),
    )
    weights = kernel.Weights(
        layers, in_room("move_kind", 4, moves), in_room("score.weight", 1, context)
    )
    if unused:
        raise ValueError(f"the weights {min(unused)} are no part of ours")
    return weights
