"""Starts a network from stored weights, growing a smaller graph network into a larger one."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from fcgym_agents.networks.graph import GraphNetwork
from fcgym_agents.networks.scorer import MoveScorer
from fcgym_agents.networks.settings import shape_of
from fcgym_agents.storage import checkpoints

_NEW_LAYER_SCALE = 0.01
"""Not zero, or a new layer's ReLU would pass no gradient."""
_WRITE_THE_CARDS = ("embed.weight", "embed.bias", "out.weight")


def start_like(
    network: nn.Module, tensors: Mapping[str, Tensor], section: Mapping[str, Any], path: Path
) -> None:
    """Load stored weights into a network. `section` is the `network` section of their config."""
    if isinstance(network, MoveScorer):  # its extra heads may differ from the stored ones
        own = checkpoints.network_tensors(network)
        heads = {name: own[name] for name in own if name.startswith("network.heads.")}
        kept = {name: tensors[name] for name in tensors if ".heads." not in name}
        fitting = {
            n: tensors[n] for n in heads if n in tensors and tensors[n].shape == own[n].shape
        }
        tensors = heads | kept | fitting
    if isinstance(network, GraphNetwork) and section["kind"] == network.config.kind:
        new = network.config
        old = dataclasses.replace(shape_of(section), heads=new.heads)
        is_larger = old.card_width <= new.card_width and old.mixing_layers <= new.mixing_layers
        if is_larger and (old.message_width, old.move_width) == (new.message_width, new.move_width):
            small = type(network)(network.space, old)
            checkpoints.fill(small, tensors, path)
            _grow(small, network)
            return
    try:
        checkpoints.fill(network, tensors, path)
    except ValueError as error:
        if isinstance(network, MoveScorer):
            error.add_note(
                f"it has {_described(section)}, and this run {_described(vars(network.config))}"
            )
        raise


def _described(shape: Mapping[str, Any]) -> str:
    keys = "kind", "card_width", "mixing_layers", "message_width", "move_width"
    return "{" + ", ".join(f"{key}: {shape[key]}" for key in keys) + "}"


@torch.no_grad()
def _grow(small: GraphNetwork, large: GraphNetwork) -> None:
    """Copy the small network into the large one, whose other weights stay random."""
    for layer in large.mixing[len(small.mixing) :]:
        for name, weights in layer.named_parameters():
            if not name.startswith("message"):
                weights.mul_(_NEW_LAYER_SCALE)

    targets = dict(large.named_parameters())
    for name, old in small.named_parameters():
        new = targets[name]
        if name == "move_cards.weight":  # it reads several cards' vectors side by side
            old = old.unflatten(1, (-1, small.config.card_width))
            new = new.unflatten(1, (-1, large.config.card_width))
        _copy_into_corner(old, new)
        if large.config.kind == "residual" and name.endswith(_WRITE_THE_CARDS):
            # New channels repeat old ones, so that each LayerNorm keeps its mean and variance.
            new.copy_(new[torch.arange(len(new)) % len(old)])


def _copy_into_corner(old: Tensor, new: Tensor) -> None:
    """Copy the old weights in, and zero the weights from the new inputs to the old outputs."""
    new[: len(old)] = 0
    new[tuple(slice(size) for size in old.shape)] = old
