"""What our networks share: the policy and value heads, on top of a vector for each card.

Weights are shared between cards and between moves, and no weight is specific to a suit.
"""

import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from gymnasium import Space
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from fcgym.env import CARD_FEATURES, N_ACTIONS, N_CARDS, N_KINDS, N_RANKS, N_SUITS, TO_MINOR_HOST
from fcgym.kernels.network import CONTEXT_SCALE, MASKED
from fcgym.kernels.network_arrays import CARDS_PER_MOVE
from fcgym_agents.networks.card_tables import HOST_OF_ACTION, NOTHING, feature_weights
from fcgym_agents.networks.protocol import CHUNK
from fcgym_agents.networks.settings import (
    DISTANCE_UNIT,
    POOLED_MOVE_WIDTH,
    NetworkConfig,
)

ROW_MULTIPLE = 256
"""Matrices are padded to a few sizes: in bfloat16, torch compiles a kernel for each new one."""
_SHAPES = (N_CARDS, len(CARD_FEATURES)), (N_CARDS, 2 * (N_RANKS + N_SUITS) + 3)
_NORMALISED = (
    "these observations are normalised, so the network cannot tell which card lies on which. "
    "They are scaled already: with VecNormalize, pass norm_obs=False"
)


class Cards(NamedTuple):
    vectors: Tensor
    """(rows, card_width)"""
    row_of: Tensor
    """(53 n,): for each game, the rows of its 52 cards and then the row of NOTHING."""
    under: Tensor
    """(rows,): the row of the card beneath."""
    sums: Tensor
    """(n, card_width): the sum of each game's card vectors."""


def _head(context: int, size: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(context + POOLED_MOVE_WIDTH, context), nn.ReLU(), nn.Linear(context, size)
    )


class MoveScorer(nn.Module):
    readable: Tensor
    hosts: Tensor
    supports: Tensor

    def __init__(
        self, space: Space[Any], config: NetworkConfig, mixing: Iterable[nn.Module]
    ) -> None:
        super().__init__()
        self.config = config
        self.space = space
        if space.shape not in _SHAPES:
            raise ValueError(
                f"our networks read the observation cards {_SHAPES[0]} or raw {_SHAPES[1]} as it "
                f"is, and not the shape {space.shape}. For that, use a network of your own"
            )
        n_features = space.shape[-1]
        self.value_reads_moves = True
        """Whether the value head reads the legal moves. False for SB3, which omits the masks."""
        cards, moves, context = config.card_width, config.move_width, config.move_width // 2
        self.embed = nn.Linear(n_features, cards)
        self.mixing = nn.ModuleList(mixing)
        """The message-passing layers."""
        self.context = nn.Linear(cards, context)
        self.move_cards = nn.Linear(CARDS_PER_MOVE * cards, moves, bias=False)
        self.move_kind = nn.Parameter(0.3 * torch.randn(TO_MINOR_HOST + 1, moves))
        self.move_context = nn.Linear(context, moves, bias=False)
        self.move_deeper = nn.Linear(moves, context)
        self.score = nn.Linear(context, 1, bias=False)
        self.prospect = nn.Linear(context, POOLED_MOVE_WIDTH)
        """The layer that makes the pooled move features, which the value head reads."""
        self.judge = _head(context, 2)
        """The value head, whose two outputs are the value and the distance to a win."""
        self.heads = nn.ModuleDict({name: _head(context, n) for name, n in config.heads.items()})

        readable, supports = map(
            torch.from_numpy, feature_weights(n_features, config.masked_features)
        )
        self.register_buffer("readable", readable, persistent=False)
        self.register_buffer("supports", supports, persistent=False)
        self.register_buffer("hosts", torch.tensor(HOST_OF_ACTION), persistent=False)

    def encode(self, observations: Tensor, beneath: Tensor, masks: Tensor) -> Cards:
        """Return the cards' vectors. `beneath` is int64 (n, 52): a card, or 52 up for a place."""
        raise NotImplementedError

    def embedded(self, features: Tensor) -> Tensor:
        """Embed cards' features (..., n_features) as (..., card_width), without masked features."""
        weight = self.embed.weight * self.readable
        return functional.linear(features, weight, self.embed.bias).relu_()

    def _encoded(self, observations: Tensor, masks: Tensor) -> tuple[Cards, Tensor]:
        """The cards' vectors, and each game's context."""
        if self.embed.weight.dtype != torch.float32:
            raise ValueError(
                f"our networks keep their weights in float32, not {self.embed.weight.dtype}: "
                "call network.float(), and use torch.autocast for speed"
            )
        with torch.autocast(observations.device.type, enabled=False):
            numbers = observations @ self.supports
        beneath = numbers.long()
        if ((beneath != numbers) | (beneath < 0)).any():
            warnings.warn(_NORMALISED, stacklevel=1)
            beneath = torch.full_like(beneath, NOTHING)
        elif "card_beneath" in self.config.masked_features:
            beneath = beneath.clamp(min=NOTHING)
        cards = self.encode(observations, beneath, masks)
        return cards, self.context(cards.sums * CONTEXT_SCALE).relu_()

    def embeddings(self, observations: ArrayLike, masks: ArrayLike) -> tuple[Tensor, Tensor]:
        """Return the final embedding of each card and of each move, for probing the network.

        The arguments are arrays or tensors, with the shapes that `forward` takes. The results are
        (n, 52, card_width) and (n, 260, move_width // 2). A move outside the mask has zeros, and so
        has a card on a foundation that the network leaves out.
        """
        device = self.embed.weight.device
        allowed = torch.as_tensor(masks, dtype=torch.bool, device=device)
        inputs = torch.as_tensor(observations, device=device)
        parts = map(self._embeddings, inputs.split(CHUNK), allowed.split(CHUNK))
        cards, moves = zip(*parts, strict=True)
        return torch.cat(cards), torch.cat(moves)

    def _embeddings(self, observations: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
        cards, context = self._encoded(observations, allowed)
        rows, nothing = cards.row_of.view(len(allowed), N_CARDS + 1).split(N_CARDS, dim=1)
        games, actions = allowed.nonzero(as_tuple=True)
        moves = self._move_vectors(cards, context, games, actions)
        by_action = moves.new_zeros(*allowed.shape, moves.shape[1]).index_put(
            (games, actions), moves
        )
        return cards.vectors[rows] * (rows != nothing)[..., None], by_action

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Any, ...]:
        """Return the logits (n, 260), values (n,) and distances to a win (n,) of n positions.

        `observations` is float32 (n, 52, n_features), and `masks` is bool (n, 260). An illegal
        action's logit is -1e8. A distance estimates the decisions left. If the config has `heads`,
        a fourth result is a dict of their outputs, each (n, size).
        """
        n_games, device = len(observations), observations.device.type
        cards, context = self._encoded(observations, masks)
        games, actions = masks.nonzero(as_tuple=True)
        moves = self._move_vectors(cards, context, games, actions)

        with torch.autocast(device, enabled=False):  # the heads are small, and need float32
            moves, context = moves.float(), context.float()
            logits = context.new_full((n_games, N_ACTIONS), MASKED)
            logits.index_put_((games, actions), self.score(moves)[:, 0])
            pooled_moves = context.new_zeros(n_games, POOLED_MOVE_WIDTH)
            if self.value_reads_moves:
                # Pool by the policy: a position is as good as the moves that would be played.
                probabilities = logits.detach().softmax(dim=1)[games, actions]
                pooled_moves.index_add_(0, games, self.prospect(moves) * probabilities[:, None])
            summary = torch.cat([context, pooled_moves], dim=1)
            values, distances = self.judge(summary).unbind(1)
            heads = {name: head(summary) for name, head in self.heads.items()}
        results = logits, values, distances * DISTANCE_UNIT
        return (*results, heads) if heads else results

    def _move_vectors(
        self, cards: Cards, context: Tensor, games: Tensor, actions: Tensor
    ) -> Tensor:
        """Embed each move from its card, the three beneath, its host and the card beneath that."""
        n_moves, under = len(games), cards.under
        games, actions = (functional.pad(t, (0, -n_moves % ROW_MULTIPLE)) for t in (games, actions))
        card = cards.row_of[games * (N_CARDS + 1) + actions // N_KINDS]
        host = cards.row_of[games * (N_CARDS + 1) + self.hosts[actions]]
        first = under[card]
        second = under[first]
        involved = torch.stack([card, host, first, second, under[second], under[host]], dim=1)
        vectors = cards.vectors.index_select(0, involved.flatten())
        biases = (self.move_context(context)[:, None] + self.move_kind).flatten(0, 1)
        kinds = (actions % N_KINDS).clamp(max=TO_MINOR_HOST)
        hidden = biases.to(vectors.dtype).index_select(0, games * len(self.move_kind) + kinds)
        weight = self.move_cards.weight.T.to(vectors.dtype)
        hidden.addmm_(vectors.view(-1, len(weight)), weight).relu_()
        deeper: Tensor = self.move_deeper(hidden).relu_()
        return deeper[:n_moves]
