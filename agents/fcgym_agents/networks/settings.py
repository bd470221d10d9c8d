"""The settings of our networks. Saved Stable-Baselines3 models import this module by name."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from fcgym_agents.storage.migrations import pickled_shape

COMPILED_KINDS = ("graph", "residual")
"""The kinds of network that the compiled kernel can run."""
OUR_KINDS = ("cards", *COMPILED_KINDS)
HIDDEN_RATIO = 2
"""The width of a residual block's hidden layer, over that of a card's vector."""
POOLED_MOVE_WIDTH = 16
DISTANCE_UNIT = 20.0


@dataclasses.dataclass(frozen=True)
class NetworkConfig:
    """The architecture and sizes of an fcgym network, for `CardPolicy` and `GraphNetwork`."""

    card_width: int = 32
    """The width of each card's embedding."""
    mixing_layers: int = 0
    """The number of message-passing layers, in which related cards exchange messages."""
    move_width: int = 64
    """The width of the first hidden layer that scores a move."""
    masked_features: tuple[str, ...] = ()
    """The names in `CARD_FEATURES` that are hidden from the network, for ablations."""
    kind: str = "cards"
    """The architecture: "cards", "graph" or "residual"."""
    message_width: int = 8
    """The width of a card's message to one kind of relative, in "graph" and "residual" networks."""
    heads: Mapping[str, int] = dataclasses.field(default_factory=dict, hash=False)
    """Extra output heads for auxiliary losses, as a mapping from each head's name to its size."""

    def __setstate__(self, stored: dict[str, Any]) -> None:
        vars(self).update(pickled_shape(stored))


def shape_of(section: Mapping[str, Any]) -> NetworkConfig:
    """Return the `NetworkConfig` of a config's `network` section."""
    return NetworkConfig(**{f.name: section[f.name] for f in dataclasses.fields(NetworkConfig)})
