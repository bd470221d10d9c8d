"""Message passing between the cards of a batch of games, and pooling over each game's cards."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from fcgym.kernels.network_arrays import N_MESSAGES

# The kinds of relative, in pairs of opposites, and how many cards are of each.
_KINDS = {
    "beneath": 1, "above": 1,
    "deeper": 3, "higher": 3,
    "hosts": 2, "guests": 2,
    "previous in suit": 1, "following in suit": 1,
}  # fmt: skip

_Map = Callable[[Tensor], Tensor]


class _LinearMap(torch.autograd.Function):
    """A linear map whose transpose is given, which is far faster than autograd's scatter."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, apply: _Map, transpose: _Map) -> Tensor:
        context.maps = apply, transpose
        return apply(inputs.detach().contiguous())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        apply, transpose = context.maps
        return _mapped(gradient, transpose, apply), None, None


def _mapped(inputs: Tensor, apply: _Map, transpose: _Map) -> Tensor:
    outputs: Tensor = _LinearMap.apply(inputs, apply, transpose)  # type: ignore[no-untyped-call]
    return outputs


class CardGraph:
    """The relations between the cards in play of a batch of games.

    There is a row for each card in play, game by game, then one row for no card, and then padding.
    `under` (rows,) is the row of the card beneath. `fixed` (rows, 6) has the rows of the hosts, the
    guests and the neighbours in suit. `games` has the game of each card in play.
    """

    def __init__(self, under: Tensor, fixed: Tensor, games: Tensor, n_games: int) -> None:
        nothing = self._nothing = len(games)
        rows = torch.arange(len(under), dtype=torch.int32, device=under.device)
        down, up = [under.int()], [torch.full_like(rows, nothing).index_put_((under,), rows)]
        up[0][nothing:].fill_(nothing)
        for chain in (down, up):
            for _ in range(_KINDS["deeper"]):
                chain.append(chain[0].index_select(0, chain[-1]))
        in_column = torch.stack([down[0], up[0], *down[1:], *up[1:]], dim=1)
        opposites, firsts = _bags_of_a_row(under.device)
        # `embedding_bag`'s indices and offsets: one bag for each row and kind of relative.
        self._sources = (torch.cat([in_column, fixed], dim=1) * N_MESSAGES + opposites).flatten()
        self._offsets = (rows[:, None] * len(opposites) + firsts).flatten()

        self._cards = rows[:nothing]
        self._games = functional.pad(games, (0, len(under) - nothing))
        numbers = torch.arange(n_games, device=under.device)
        self._first_rows = torch.searchsorted(games, numbers, out_int32=True)

    def exchange(self, messages: Tensor) -> Tensor:
        """Deliver the messages. Return what each row receives, summed by kind of relative."""
        # Every relation has its opposite, so gradients flow back by the same exchange.
        return _mapped(messages, self._exchange, self._exchange)

    def pool(self, cards: Tensor) -> Tensor:
        """(n_games, width): the sum of each game's rows."""
        return _mapped(cards, self._pool, self._spread)

    def spread(self, by_game: Tensor) -> Tensor:
        """(rows, width): each card gets the row of its game, and the other rows zeros."""
        return _mapped(by_game, self._spread, self._pool)

    def _pool(self, cards: Tensor) -> Tensor:
        return functional.embedding_bag(self._cards, cards, self._first_rows, mode="sum")

    def _spread(self, by_game: Tensor) -> Tensor:
        if not len(by_game):
            return by_game.new_zeros(len(self._games), by_game.shape[1])
        rows = by_game.index_select(0, self._games)
        rows[self._nothing :].zero_()
        return rows

    def _exchange(self, messages: Tensor) -> Tensor:
        messages[self._nothing].zero_()
        table = messages.view(len(self._offsets), -1)
        heard = functional.embedding_bag(self._sources, table, self._offsets, mode="sum")
        return heard.view_as(messages)


@functools.cache
def _bags_of_a_row(device: torch.device) -> tuple[Tensor, Tensor]:
    """The kind of message that each relative sends, and the first relative of each kind."""
    counts = torch.tensor(list(_KINDS.values()))
    kinds = torch.arange(N_MESSAGES).repeat_interleave(counts)
    return (kinds ^ 1).int().to(device), (counts.cumsum(0) - counts).int().to(device)
