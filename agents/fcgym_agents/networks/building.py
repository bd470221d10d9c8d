"""From a config's `network` section to a network."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
from torch import nn

from fcgym.env import N_ACTIONS
from fcgym_agents import parts
from fcgym_agents.networks.cards import CardNetwork
from fcgym_agents.networks.graph import GraphNetwork
from fcgym_agents.networks.scorer import MoveScorer
from fcgym_agents.networks.settings import NetworkConfig

OURS = {"cards": CardNetwork, "graph": GraphNetwork}
_SHAPE = ("kind", "card_width", "mixing_layers", "move_width", "message_width", "masked_features")


def shape_of(section: Mapping[str, Any]) -> NetworkConfig:
    return NetworkConfig(**{key: section[key] for key in _SHAPE if key in section})


def our_network(space: gym.Space[Any], shape: NetworkConfig) -> MoveScorer:
    return OURS[shape.kind](space, shape)


def build_network(
    section: Mapping[str, Any], space: gym.Space[Any], run: Path | None = None
) -> nn.Module:
    """`run` is the folder that the section was read from, if any."""
    kind = section["kind"]
    if kind in OURS:
        return our_network(space, shape_of(section))
    if kind == "mlp":
        from sb3_contrib.ppo_mask import MlpPolicy

        return MlpPolicy(space, gym.spaces.Discrete(N_ACTIONS), lambda _: 0.0)
    made_as = parts.subclass("network.kind", kind, nn.Module, "torch.nn.Module", run)
    with parts.naming_faults(f"network.kind: cannot make {kind}"):
        network: nn.Module = made_as(space, **section["args"])
    return network
