"""Builds a network from a config's `network` section."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
from torch import nn

from fcgym.arrays import Array
from fcgym.env import CARD_FEATURES, N_ACTIONS, N_RANKS
from fcgym_agents.networks.cards import CardNetwork
from fcgym_agents.networks.compiled import CompiledNetwork
from fcgym_agents.networks.fixed_outputs import are_alike, fixed_positions, outputs_of
from fcgym_agents.networks.graph import GraphNetwork
from fcgym_agents.networks.protocol import predict
from fcgym_agents.networks.residual import ResidualNetwork
from fcgym_agents.networks.scorer import MoveScorer
from fcgym_agents.networks.settings import NetworkConfig, shape_of
from fcgym_agents.storage import user_code

_ROUNDING = 1e-3
OURS: dict[str, Callable[[gym.Space[Any], NetworkConfig], MoveScorer]] = {
    "cards": CardNetwork,
    "graph": GraphNetwork,
    "residual": ResidualNetwork,
}


def our_network(space: gym.Space[Any], shape: NetworkConfig) -> MoveScorer:
    return OURS[shape.kind](space, shape)


def build_network(
    section: Mapping[str, Any], space: gym.Space[Any], run: Path | None = None
) -> nn.Module:
    """Build the network of a section. `run` is the folder that the section came from, if any."""
    kind = section["kind"]
    if kind in OURS:
        return our_network(space, shape_of(section))
    if kind == "mlp":
        from sb3_contrib.ppo_mask import MlpPolicy

        return MlpPolicy(space, gym.spaces.Discrete(N_ACTIONS), lambda _: 0.0)
    made_as = user_code.subclass("network.kind", kind, nn.Module, "torch.nn.Module", run)
    with user_code.naming_faults(f"network.kind: cannot make {kind}"):
        network: nn.Module = made_as(space, **section["args"])
    return network


def compiled(network: nn.Module) -> CompiledNetwork | None:
    """Copy a network into the compiled kernel, if it is an unmodified graph network on the CPU.

    A hook or a swapped layer does not change the class, so the outputs are compared too.
    """
    if not isinstance(network, GraphNetwork) or type(network) not in OURS.values():
        return None
    if network.embed.weight.device.type != "cpu":
        return None
    observations, masks = _positions(network.embed.in_features == len(CARD_FEATURES))
    by_torch = outputs_of(predict(network, observations, masks), masks)
    arrays = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    try:
        kernel = CompiledNetwork(arrays, network.config, network.value_reads_moves)
    except ValueError:
        return None
    by_kernel = outputs_of(kernel(observations, masks), masks)
    return kernel if are_alike(by_torch, by_kernel, _ROUNDING) else None


@functools.cache
def _positions(reads_cards: bool) -> tuple[Array, Array]:
    games = fixed_positions({"free_cells": 4, "ranks": N_RANKS})
    return games.observe("cards" if reads_cards else "raw"), games.masks()
