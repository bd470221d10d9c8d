"""The graph network: the cards in play pass a message of its own to each kind of relative."""

import dataclasses
from typing import Any, NamedTuple

import torch
from gymnasium import Space
from torch import Tensor, nn
from torch.nn import functional

from fcgym.env import FOUNDATION, N_CARDS, N_KINDS
from fcgym_agents.layout import NOTHING, fixed_relatives
from fcgym_agents.networks.scorer import ROW_MULTIPLE, Cards, MoveScorer
from fcgym_agents.networks.settings import NetworkConfig

# The kinds of relative, in pairs of opposites, and how many cards are of each.
_KINDS = {
    "beneath": 1, "above": 1,
    "deeper": 3, "higher": 3,
    "hosts": 2, "guests": 2,
    "previous in suit": 1, "following in suit": 1,
}  # fmt: skip
_RELATIVES = tuple(_KINDS.values())


class _Graph(NamedTuple):
    """For each row and kind of relative, the messages that it sums, as `embedding_bag` has it."""

    sources: Tensor
    offsets: Tensor
    nothing: int

    def exchange(self, messages: Tensor) -> Tensor:
        messages = messages.detach().contiguous()
        messages[self.nothing] = 0
        table = messages.view(len(self.offsets), -1)
        heard = functional.embedding_bag(self.sources, table, self.offsets, mode="sum")
        return heard.view_as(messages)


class _Exchange(torch.autograd.Function):
    """Every relation has its opposite, so gradients flow back by the same exchange.

    That is several times as fast as the scatter that autograd would use.
    """

    @staticmethod
    def forward(context: Any, messages: Tensor, graph: _Graph) -> Tensor:
        context.graph = graph
        return graph.exchange(messages)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.graph.exchange(gradient), None


class _Mixing(nn.Module):
    def __init__(self, width: int, message_width: int) -> None:
        super().__init__()
        self.message = nn.Linear(width, len(_RELATIVES) * message_width, bias=False)
        self.own = nn.Linear(width, width)
        self.heard = nn.Linear(len(_RELATIVES) * message_width, width, bias=False)

    def forward(self, cards: Tensor, graph: _Graph) -> Tensor:
        heard = _Exchange.apply(self.message(cards), graph)  # type: ignore[no-untyped-call]
        change: Tensor = self.own(cards).addmm_(heard, self.heard.weight.T.to(heard.dtype))
        return cards + change.relu_()


class GraphNetwork(MoveScorer):
    """Our network, for the `cards` or `raw` observation space. By default the training recipe's.

    Keywords change fields of its `NetworkConfig`. `forward(observations, masks)` returns logits
    (n, 260), values (n,), distances (n,) and, if it has heads, a dict of those.
    """

    relatives: Tensor
    opposites: Tensor
    firsts: Tensor

    def __init__(
        self, space: Space[Any], config: NetworkConfig | None = None, **shape: Any
    ) -> None:
        config = dataclasses.replace(
            config or NetworkConfig(mixing_layers=2), kind="graph", **shape
        )
        widths = config.card_width, config.message_width
        super().__init__(space, config, (_Mixing(*widths) for _ in range(config.mixing_layers)))
        counts = torch.tensor(_RELATIVES)
        kinds = torch.arange(len(counts)).repeat_interleave(counts)
        self.register_buffer("relatives", torch.from_numpy(fixed_relatives()), persistent=False)
        self.register_buffer("opposites", (kinds ^ 1).int(), persistent=False)
        self.register_buffer("firsts", (counts.cumsum(0) - counts).int(), persistent=False)

    def encode(self, observations: Tensor, beneath: Tensor, masks: Tensor) -> Cards:
        """Each card in play gets a row. The next row stands for NOTHING; the rest is padding."""
        in_play = (beneath != FOUNDATION).flatten()
        if self.value_reads_moves:  # and so may depend on the masks
            in_play[masks.flatten().nonzero()[:, 0] // N_KINDS] = True  # those that may come back
        chosen = in_play.nonzero()[:, 0]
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
        graph = self._graph(
            under, functional.pad(fixed, (0, 0, 0, padding), value=nothing), nothing
        )

        features = observations.flatten(0, 1).index_select(0, functional.pad(chosen, (0, padding)))
        features[nothing:] = 0
        cards = self.embedded(features)
        for layer in self.mixing:
            cards = layer(cards, graph)
        sums = cards.new_zeros(len(beneath), cards.shape[1]).index_add_(0, games, cards[:nothing])
        return Cards(cards, row_of, under, sums)

    def _graph(self, under: Tensor, fixed: Tensor, nothing: int) -> _Graph:
        rows = torch.arange(len(under), dtype=torch.int32, device=under.device)
        down, up = [under.int()], [torch.full_like(rows, nothing).index_put_((under,), rows)]
        up[0][nothing] = nothing
        for chain in (down, up):
            for _ in range(_KINDS["deeper"]):
                chain.append(chain[0].index_select(0, chain[-1]))
        in_column = torch.stack([down[0], up[0], *down[1:], *up[1:]], dim=1)
        sources = torch.cat([in_column, fixed], dim=1) * len(_RELATIVES) + self.opposites
        offsets = rows[:, None] * sum(_RELATIVES) + self.firsts
        return _Graph(sources.flatten(), offsets.flatten(), nothing)
