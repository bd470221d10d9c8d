"""The shape of one of our networks. Stable-Baselines3's zips name this module."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from fcgym_agents.storage.migrations import pickled_shape

COMPILED_KINDS = ("graph", "residual")
"""The networks that the kernel can play."""
OUR_KINDS = ("cards", *COMPILED_KINDS)
HIDDEN_RATIO = 2
"""The width of a residual block's hidden layer, over that of a card's vector."""
POOLED_MOVE_WIDTH = 16
DISTANCE_UNIT = 20.0


@dataclasses.dataclass(frozen=True)
class NetworkConfig:
    """The shape of one of our networks, for `CardPolicy` and `GraphNetwork`."""

    card_width: int = 32
    """Of each card's vector."""
    mixing_layers: int = 0
    """Rounds in which cards hear from their neighbours."""
    move_width: int = 64
    """Of the first layer that scores a move."""
    masked_features: tuple[str, ...] = ()
    """Columns of the observation that the network may not read, for ablations."""
    kind: str = "cards"
    """Or "graph" or "residual"."""
    message_width: int = 8
    """Of what a card tells one kind of relative, in the graph network."""
    heads: Mapping[str, int] = dataclasses.field(default_factory=dict, hash=False)
    """More outputs, by name and size."""

    def __setstate__(self, stored: dict[str, Any]) -> None:
        vars(self).update(pickled_shape(stored))


def shape_of(section: Mapping[str, Any]) -> NetworkConfig:
    """From a config's `network`."""
    return NetworkConfig(**{f.name: section[f.name] for f in dataclasses.fields(NetworkConfig)})
