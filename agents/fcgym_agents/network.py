"""A network that shares its weights between cards and between moves, and scores only legal ones.

It reads nothing that names a suit, so it plays the same under all 8 suit swaps.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from fcgym.env import CARD_FEATURES
from fcgym.env.observations import BENEATH_SCALE
from fcgym.kernels.cards import N_CARDS, N_RANKS, N_SUITS
from fcgym.kernels.rules import N_ACTIONS, N_KINDS, TO_MINOR_HOST

_NOTHING = N_CARDS
"""The row of zeros after each position's cards, for a neighbour that does not exist."""
_BENEATH = CARD_FEATURES.index("card_beneath")
_CARDS_A_MOVE = 6
_MESSAGE_WIDTH = 16
_PROSPECT_WIDTH = 16
_DISTANCE_UNIT = 20.0


@dataclass(frozen=True)
class NetworkConfig:
    card_width: int = 32
    """Of each card's vector."""
    mixing_layers: int = 0
    """Rounds in which cards hear from their neighbours."""
    move_width: int = 64
    """Of the first layer that scores a move."""
    hidden_features: tuple[str, ...] = ()
    """Columns of the observation that the network may not read, for ablations."""


class MoveScores(NamedTuple):
    """The legal moves of a batch of positions, flat and in the order of the masks."""

    games: Tensor
    actions: Tensor
    log_probs: Tensor
    n_games: int

    def total(self, per_move: Tensor) -> Tensor:
        """Sum over each game's moves."""
        return per_move.new_zeros(self.n_games).index_add(0, self.games, per_move)

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.total(self.log_probs * (self.actions == actions[self.games]))

    def entropy(self) -> Tensor:
        return -self.total(self.log_probs.exp() * self.log_probs)

    def best(self) -> Tensor:
        return self._argmax(self.log_probs)

    def sample(self) -> Tensor:
        noise = torch.empty_like(self.log_probs).exponential_().clamp(min=1e-20).log()
        return self._argmax(self.log_probs - noise)

    def dense(self) -> Tensor:
        table = self.log_probs.new_full((self.n_games, N_ACTIONS), -1e8)
        return table.index_put((self.games, self.actions), self.log_probs)

    def _argmax(self, per_move: Tensor) -> Tensor:
        is_best = per_move == _largest(per_move, self.games, self.n_games)[self.games]
        return _largest(self.actions * is_best, self.games, self.n_games)


def _largest(per_move: Tensor, games: Tensor, n_games: int) -> Tensor:
    zeros = per_move.new_zeros(n_games)
    return zeros.scatter_reduce(0, games, per_move.detach(), "amax", include_self=False)


class Output(NamedTuple):
    moves: MoveScores
    values: Tensor
    """The expected return, as PPO learns it."""
    distances: Tensor
    """The decisions left to a win, as the solver teaches it."""


class _Mixing(nn.Module):
    """Each card hears from the cards beneath and above it, its hosts, guests and suit."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.message = nn.Linear(width, _MESSAGE_WIDTH)
        self.own = nn.Linear(width, width)
        self.heard = nn.Linear(6 * _MESSAGE_WIDTH, width, bias=False)

    def forward(self, cards: Tensor, neighbours: Tensor) -> Tensor:
        messages = self.message(cards)
        # With rows for the ranks below the ace and above the king, relatives are slices.
        by_rank = functional.pad(messages.unflatten(1, (N_RANKS, N_SUITS)), (0, 0, 0, 0, 1, 1))
        clubs, diamonds, hearts, spades = by_rank.unbind(2)
        red, black = diamonds + hearts, clubs + spades
        other_colour = torch.stack([red, black, black, red], dim=2)
        in_column = (
            _rows(messages).index_select(0, neighbours).view(len(cards), N_RANKS, N_SUITS, -1)
        )
        parts = [
            in_column,
            other_colour[:, 2:],
            other_colour[:, :-2],
            by_rank[:, 2:],
            by_rank[:, :-2],
        ]
        heard = self.heard(torch.cat(parts, dim=-1).flatten(1, 2))
        return cards + functional.relu(self.own(cards) + heard)


def _rows(cards: Tensor) -> Tensor:
    return functional.pad(cards, (0, 0, 0, 1)).flatten(0, 1)


def _hosts_of_actions() -> Tensor:
    hosts = torch.full((N_CARDS, N_KINDS), _NOTHING)
    for card in range(N_CARDS - N_SUITS):
        rank, suit = divmod(card, N_SUITS)
        host_suits = torch.tensor([0, 3] if suit in (1, 2) else [1, 2])
        hosts[card, TO_MINOR_HOST:] = N_SUITS * (rank + 1) + host_suits
    return hosts.flatten()


class CardNetwork(nn.Module):
    readable: Tensor
    hosts: Tensor

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        cards, moves, context = config.card_width, config.move_width, config.move_width // 2
        self.embed = nn.Linear(len(CARD_FEATURES), cards)
        self.mixing = nn.ModuleList(_Mixing(cards) for _ in range(config.mixing_layers))
        self.context = nn.Linear(cards, context)
        self.move_cards = nn.Linear(_CARDS_A_MOVE * cards, moves, bias=False)
        self.move_kind = nn.Parameter(0.3 * torch.randn(TO_MINOR_HOST + 1, moves))
        self.move_context = nn.Linear(context, moves, bias=False)
        self.move_deeper = nn.Linear(moves, context)
        self.score = nn.Linear(context, 1, bias=False)
        self.prospect = nn.Linear(context, _PROSPECT_WIDTH)
        self.judge = nn.Sequential(
            nn.Linear(context + _PROSPECT_WIDTH, context), nn.ReLU(), nn.Linear(context, 2)
        )
        unread = ("card_beneath", *config.hidden_features)
        readable = torch.tensor([float(name not in unread) for name in CARD_FEATURES])
        self.register_buffer("readable", readable, persistent=False)
        self.register_buffer("hosts", _hosts_of_actions(), persistent=False)

    def forward(self, observations: Tensor, masks: Tensor) -> Output:
        n_games, device = len(observations), observations.device
        first_rows = torch.arange(n_games, device=device)[:, None] * (N_CARDS + 1)
        beneath = (observations[:, :, _BENEATH] * BENEATH_SCALE).round().long().clamp(0, _NOTHING)
        beneath = functional.pad(beneath, (0, 1), value=_NOTHING)

        weight = self.embed.weight * self.readable
        cards = functional.relu(functional.linear(observations, weight, self.embed.bias))
        if self.mixing:
            numbers = torch.arange(N_CARDS + 1, device=device).expand_as(beneath)
            above = torch.full_like(beneath, _NOTHING).scatter(1, beneath, numbers)
            neighbours = torch.stack([beneath, above], dim=2)[:, :N_CARDS] + first_rows[:, None]
            for layer in self.mixing:
                cards = layer(cards, neighbours.flatten())
        context = functional.relu(self.context(cards.sum(dim=1) / 8))

        games, actions = masks.nonzero(as_tuple=True)
        under = (beneath + first_rows).flatten()
        hidden = self._move_vectors(_rows(cards), under, context, games, actions)
        logits = self.score(hidden)[:, 0]
        logits = logits - _largest(logits, games, n_games)[games]
        totals = logits.new_zeros(n_games).index_add(0, games, logits.exp())
        moves = MoveScores(games, actions, logits - totals[games].log(), n_games)

        # A position is as good as the moves that would be played in it.
        likely = self.prospect(hidden) * moves.log_probs.detach().exp()[:, None]
        prospects = likely.new_zeros(n_games, _PROSPECT_WIDTH).index_add(0, games, likely)
        values, distances = self.judge(torch.cat([context, prospects], dim=1)).unbind(1)
        return Output(moves, values, distances * _DISTANCE_UNIT)

    def _move_vectors(
        self, rows: Tensor, under: Tensor, context: Tensor, games: Tensor, actions: Tensor
    ) -> Tensor:
        """A move is its card with the three beneath it, and its host with the one beneath that."""
        card = games * (N_CARDS + 1) + actions // N_KINDS
        host = games * (N_CARDS + 1) + self.hosts[actions]
        first = under[card]
        second = under[first]
        involved = torch.stack([card, host, first, second, under[second], under[host]], dim=1)
        vectors = rows.index_select(0, involved.flatten()).view(-1, self.move_cards.in_features)
        biases = (self.move_context(context)[:, None] + self.move_kind).flatten(0, 1)
        kinds = (actions % N_KINDS).clamp(max=TO_MINOR_HOST)
        hidden = biases.index_select(0, games * len(self.move_kind) + kinds)
        deeper: Tensor = self.move_deeper(hidden.addmm_(vectors, self.move_cards.weight.T).relu_())
        return deeper.relu_()


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
