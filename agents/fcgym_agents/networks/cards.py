"""The card network: a row for each of the 52 cards, which sends one message to all relatives."""

from typing import Any

import torch
from gymnasium import Space
from torch import Tensor, nn
from torch.nn import functional

from fcgym import Card
from fcgym.env import N_CARDS, N_RANKS, N_SUITS
from fcgym_agents.networks.card_tables import NOTHING
from fcgym_agents.networks.scorer import Cards, MoveScorer
from fcgym_agents.networks.settings import NetworkConfig

_MESSAGE_WIDTH = 16
_HOST_SUITS = [[host.suit for host in Card(ace).hosts] for ace in range(N_SUITS)]


class _Mixing(nn.Module):
    """A message-passing layer over column neighbours, hosts, guests and neighbours in suit."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.message = nn.Linear(width, _MESSAGE_WIDTH)
        self.own = nn.Linear(width, width)
        self.heard = nn.Linear(6 * _MESSAGE_WIDTH, width, bias=False)

    def forward(self, cards: Tensor, neighbours: Tensor) -> Tensor:
        messages = self.message(cards)
        # With rows for the ranks below the ace and above the king, relatives are slices.
        by_rank = functional.pad(messages.unflatten(1, (N_RANKS, N_SUITS)), (0, 0, 0, 0, 1, 1))
        suits = by_rank.unbind(2)
        other_colour = torch.stack([suits[a] + suits[b] for a, b in _HOST_SUITS], dim=2)
        in_column = _rows(messages).index_select(0, neighbours)
        parts = [
            in_column.view(len(cards), N_RANKS, N_SUITS, 2 * _MESSAGE_WIDTH),
            other_colour[:, 2:],
            other_colour[:, :-2],
            by_rank[:, 2:],
            by_rank[:, :-2],
        ]
        heard = self.heard(torch.cat(parts, dim=-1).flatten(1, 2))
        return cards + functional.relu(self.own(cards) + heard)


def _rows(cards: Tensor) -> Tensor:
    """Flatten to rows, adding a row of zeros for NOTHING after each game's cards."""
    return functional.pad(cards, (0, 0, 0, 1)).flatten(0, 1)


class CardNetwork(MoveScorer):
    def __init__(self, space: Space[Any], config: NetworkConfig) -> None:
        layers = (_Mixing(config.card_width) for _ in range(config.mixing_layers))
        super().__init__(space, config, layers)

    def encode(self, observations: Tensor, beneath: Tensor, masks: Tensor) -> Cards:
        rows = torch.arange(len(beneath) * (N_CARDS + 1), device=beneath.device)
        first_rows = rows[:: N_CARDS + 1, None]
        beneath = functional.pad(beneath.clamp(max=NOTHING), (0, 1), value=NOTHING)
        cards = self.embedded(observations)
        if self.mixing:
            numbers = (rows % (N_CARDS + 1)).view_as(beneath)
            above = torch.full_like(beneath, NOTHING).scatter(1, beneath, numbers)
            neighbours = torch.stack([beneath, above], dim=2)[:, :N_CARDS] + first_rows[:, None]
            for layer in self.mixing:
                cards = layer(cards, neighbours.flatten())
        return Cards(_rows(cards), rows, (beneath + first_rows).flatten(), cards.sum(dim=1))
