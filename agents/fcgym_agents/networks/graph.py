"""The graph network: each card in play sends a separate message to each kind of relative."""

import dataclasses
from typing import Any, ClassVar

import torch
from gymnasium import Space
from torch import Tensor, nn
from torch.nn import functional

from fcgym.env import FOUNDATION, N_CARDS, N_KINDS
from fcgym.kernels.network_arrays import N_MESSAGES
from fcgym_agents.networks.card_tables import NOTHING, fixed_relatives
from fcgym_agents.networks.messages import CardGraph
from fcgym_agents.networks.scorer import ROW_MULTIPLE, Cards, MoveScorer
from fcgym_agents.networks.settings import NetworkConfig


class _Mixing(nn.Module):
    """A message-passing layer: `x + relu(own(x) + heard(messages to x))`."""

    def __init__(self, width: int, message_width: int) -> None:
        super().__init__()
        self.message = nn.Linear(width, N_MESSAGES * message_width, bias=False)
        self.own = nn.Linear(width, width)
        self.heard = nn.Linear(N_MESSAGES * message_width, width, bias=False)

    def forward(self, cards: Tensor, graph: CardGraph) -> Tensor:
        heard = graph.exchange(self.message(cards))
        change: Tensor = self.own(cards).addmm_(heard, self.heard.weight.T.to(heard.dtype))
        return cards + change.relu_()


class GraphNetwork(MoveScorer):
    """A graph neural network over the cards, with policy and value heads, as an `nn.Module`.

    Related cards exchange messages, and then each legal move is scored from the cards that it
    involves. `forward(observations, masks)` returns logits (n, 260), values (n,), estimated
    decisions left to a win (n,) and, if the config has `heads`, a dict of their outputs.

    Args:
        space: the observation space of one env, with the "cards" or "raw" observation.
        config: the network's sizes; its `kind` is ignored. The default is the network of the
            default training settings, `NetworkConfig(mixing_layers=2)`.
        **shape: fields of `NetworkConfig` to override, such as `card_width=64`.

    Raises:
        ValueError: if the space has the shape of neither observation.
    """

    relatives: Tensor
    """Each card's two hosts, two guests and two neighbours in suit, as int64 (52, 6)."""
    _KIND: ClassVar[str] = "graph"
    _LAYER: ClassVar[type[nn.Module]] = _Mixing

    def __init__(
        self, space: Space[Any], config: NetworkConfig | None = None, **shape: Any
    ) -> None:
        config = dataclasses.replace(
            config or NetworkConfig(mixing_layers=2), kind=self._KIND, **shape
        )
        widths = config.card_width, config.message_width
        layers = (self._LAYER(*widths) for _ in range(config.mixing_layers))
        super().__init__(space, config, layers)
        self.register_buffer("relatives", torch.from_numpy(fixed_relatives()), persistent=False)

    def encode(self, observations: Tensor, beneath: Tensor, masks: Tensor) -> Cards:
        """Embed the cards in play and run the message-passing layers, for `forward`.

        `beneath` is int64 (n, 52): the card that each card lies on, or 52 and above for a place.
        The result's `vectors` has a row for each card in play, then one row that stands for no
        card, and then padding.
        """
        in_play = beneath != FOUNDATION
        if self.value_reads_moves:  # only then may the encoding depend on the masks
            in_play |= masks.unflatten(1, (N_CARDS, N_KINDS)).any(dim=2)  # cards with a take-back
        chosen = in_play.flatten().nonzero()[:, 0]
        nothing, games = len(chosen), chosen // N_CARDS
        padding = ROW_MULTIPLE - nothing % ROW_MULTIPLE
        rows = torch.arange(nothing + padding, device=chosen.device)
        row_of = rows.new_full((len(beneath) * (N_CARDS + 1),), nothing)
        row_of[chosen + games] = rows[:nothing]

        first = games * (N_CARDS + 1)
        under = row_of[first + beneath.flatten()[chosen].clamp(max=NOTHING)]
        under = functional.pad(under, (0, padding), value=nothing)
        fixed = self.relatives.index_select(0, chosen % N_CARDS) + first[:, None]
        fixed = row_of.int().index_select(0, fixed.flatten()).view_as(fixed)
        fixed = functional.pad(fixed, (0, 0, 0, padding), value=nothing)
        graph = CardGraph(under, fixed, games, len(beneath))

        features = observations.flatten(0, 1).index_select(0, functional.pad(chosen, (0, padding)))
        features[nothing:] = 0
        cards = self._pass_messages(self.embedded(features), graph)
        return Cards(cards, row_of, under, graph.pool(cards))

    def _pass_messages(self, cards: Tensor, graph: CardGraph) -> Tensor:
        for layer in self.mixing:
            cards = layer(cards, graph)
        return cards
