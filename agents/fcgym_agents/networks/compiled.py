"""Our graph network through a kernel: as fast for one position as for many, and no torch."""

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fcgym.env import N_ACTIONS, N_CARDS
from fcgym.kernels import network as kernel
from fcgym_agents.layout import HOST_OF_ACTION, Array, feature_weights, fixed_relatives
from fcgym_agents.networks.settings import (
    CONTEXT_SCALE,
    DISTANCE_UNIT,
    PROSPECT_WIDTH,
    NetworkConfig,
)

_FIXED_RELATIVES = fixed_relatives()
_NO_BIAS = ("message", "move_context", "move_cards")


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
    """It copies the weights, which are named as in the network's `state_dict`."""

    def __init__(
        self, arrays: Mapping[str, Array], shape: NetworkConfig, value_reads_moves: bool
    ) -> None:
        self._arrays = {name: np.array(array) for name, array in arrays.items()}
        self._shape = shape
        self._value_reads_moves = value_reads_moves
        self._weights = _packed(self._arrays, shape, value_reads_moves)
        self._memory = kernel.new_memory(self._weights)
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledNetwork, (self._arrays, self._shape, self._value_reads_moves)

    def __call__(self, observations: Array, masks: Array) -> Prediction:
        return self.forward(observations, masks)[0]

    def forward(self, observations: Array, masks: Array) -> tuple[Prediction, Array]:
        """Also the logits."""
        observations = np.require(observations, np.float32, ("C", "W"))
        masks = np.require(masks, np.bool_, ("C", "W"))
        n_games, wanted = len(masks), (N_CARDS, len(self._weights.supports))
        if observations.shape != (n_games, *wanted) or masks.shape != (n_games, N_ACTIONS):
            raise ValueError(
                f"this network takes observations (n, {wanted[0]}, {wanted[1]}) and masks "
                f"(n, {N_ACTIONS}), not {observations.shape} and {masks.shape}"
            )
        logits, log_probs = np.empty((2, n_games, N_ACTIONS), np.float32)
        estimates = np.empty((n_games, 2), np.float32)
        arrays = observations, masks, logits, log_probs, estimates
        with self._lock:
            if not kernel.forward(self._weights, self._memory, *arrays):
                raise ValueError("these observations are not the env's own, or are normalised")
        if not np.isfinite(estimates).all():
            raise NotFiniteError("the network's outputs are not finite")
        return Prediction(log_probs, estimates[:, 0], DISTANCE_UNIT * estimates[:, 1]), logits


def _packed(
    arrays: Mapping[str, Array], shape: NetworkConfig, value_reads_moves: bool
) -> kernel.Weights:
    """The kernel checks no index, so each layer's size is checked here."""
    cards, moves, context = shape.card_width, shape.move_width, shape.move_width // 2
    heard, n_features = 8 * shape.message_width, arrays["embed.weight"].shape[-1]
    readable, supports = feature_weights(n_features, shape.masked_features)

    unused = {name: array for name, array in arrays.items() if not name.startswith("heads.")}

    def weight(name: str, *size: int) -> Array:
        if name not in arrays or arrays[name].shape != size:
            raise ValueError(f"the weights {name} are missing, or of another size")
        return unused.pop(name)

    def layer(name: str, n_out: int, n_in: int, scale: Any = 1.0) -> Array:
        bias = weight(f"{name}.bias", n_out) if name.split(".")[-1] not in _NO_BIAS else None
        return kernel.panels(scale * weight(f"{name}.weight", n_out, n_in), bias)

    def mixing(index: int) -> Array:
        own = weight(f"mixing.{index}.own.weight", cards, cards)
        both = np.hstack([own, weight(f"mixing.{index}.heard.weight", cards, heard)])
        return kernel.panels(both, weight(f"mixing.{index}.own.bias", cards))

    def stacked(layers: list[Array]) -> Array:
        return kernel.aligned(np.array(layers) if layers else np.zeros((0, 0, 0, 0)))

    indices = range(shape.mixing_layers)
    weights = kernel.Weights(
        embed=layer("embed", cards, n_features, readable),
        message=stacked([layer(f"mixing.{index}.message", heard, cards) for index in indices]),
        mixing=stacked([mixing(index) for index in indices]),
        context=layer("context", context, cards, CONTEXT_SCALE),
        move_context=layer("move_context", moves, context),
        move_cards=layer("move_cards", moves, 6 * cards),
        move_deeper=layer("move_deeper", context, moves),
        prospect=layer("prospect", PROSPECT_WIDTH, context),
        judge_hidden=layer("judge.0", context, context + PROSPECT_WIDTH),
        judge=layer("judge.2", 2, context),
        move_kind=kernel.aligned(weight("move_kind", 4, moves)),
        score=kernel.aligned(weight("score.weight", 1, context)[0]),
        supports=supports,
        fixed_relatives=_FIXED_RELATIVES,
        host_of_action=HOST_OF_ACTION,
        card_width=cards,
        message_width=shape.message_width,
        sees_columns="card_beneath" not in shape.masked_features,
        value_reads_moves=bool(value_reads_moves),
    )
    if unused:
        raise ValueError(f"the weights {min(unused)} are no part of ours")
    return weights
