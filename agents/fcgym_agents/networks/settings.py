"""The shape of one of our networks."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class NetworkConfig:
    """The shape of one of our networks, for `CardPolicy`."""

    card_width: int = 32
    """Of each card's vector."""
    mixing_layers: int = 0
    """Rounds in which cards hear from their neighbours."""
    move_width: int = 64
    """Of the first layer that scores a move."""
    hidden_features: tuple[str, ...] = ()
    """The old name of `masked_features`."""
    masked_features: tuple[str, ...] = ()
    """Columns of the observation that the network may not read, for ablations."""
    kind: str = "cards"
    """Or "graph"."""
    message_width: int = 8
    """Of what a card tells one kind of relative, in the graph network."""

    def __post_init__(self) -> None:
        masked = dict.fromkeys([*self.hidden_features, *self.masked_features])
        object.__setattr__(self, "masked_features", tuple(masked))

    def __setstate__(self, stored: dict[str, Any]) -> None:
        """An SB3 zip pickles it. The first ones saw what a card lies on, even where told not to."""
        vars(self).update(stored)
        if "masked_features" not in stored:
            hidden = vars(self).pop("hidden_features", ())
            vars(self)["masked_features"] = tuple(name for name in hidden if name != "card_beneath")
