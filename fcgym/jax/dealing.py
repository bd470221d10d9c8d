"""Dealing on the device. A deal number is `high * 2**31 + low`, with both parts int32."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fcgym.game.deals import Deals
from fcgym.game.rules import Rules
from fcgym.jax.rules import CARDS, RANKS, Position, arranged, count
from fcgym.kernels.cards import N_CARDS, N_RANKS
from fcgym.kernels.position import HOME, N_COLUMNS

BLOCK = 2**31


def microsoft_order(low: Array, high: Array) -> Array:
    """The cards in the order in which they are dealt."""

    def deal_one(carry: tuple[Array, Array], left: Array) -> tuple[tuple[Array, Array], Array]:
        deck, seed = carry
        seed = 214013 * seed + 2531011
        top = (seed >> 16).astype(jnp.int32)
        pick = jnp.select([high == 0, high == 1], [top & 0x7FFF, top | 0x8000], top + 1) % left
        return (jnp.where(pick == CARDS, deck[left - 1], deck), seed), deck[pick]

    seed = low.astype(jnp.uint32) | high.astype(jnp.uint32) << 31
    deck = jnp.asarray(CARDS) + 0 * low  # under shard_map, a scan may not start from a constant
    order: Array
    _, order = jax.lax.scan(deal_one, (deck, seed), jnp.asarray(N_CARDS - CARDS))
    return order


def dealt(order: Array, rules: Rules) -> Position:
    turn = jnp.zeros(N_CARDS, jnp.int32).at[order].set(CARDS, unique_indices=True)
    in_play = N_RANKS - rules.ranks < RANKS
    pile = jnp.where(in_play, turn % N_COLUMNS, HOME)
    place = count((pile[:, None] == pile) & (turn[:, None] > turn))
    return arranged(pile, jnp.where(in_play, place, RANKS - 1), rules.free_cells)


class Pool:
    """Deals to draw from, as ranges that each lie within one value of `high`."""

    def __init__(self, deals: Deals) -> None:
        pieces = [
            (high, max(each.start - high * BLOCK, 0), min(each.stop - high * BLOCK, BLOCK))
            for each in deals.ranges
            for high in range(each.start // BLOCK, (each.stop - 1) // BLOCK + 1)
        ]
        self._pieces = np.array(pieces, np.uint32)
        sizes = np.diff(pieces)[:, 1]
        self._ends = (sizes.cumsum() / sizes.sum()).astype(np.float32)[:-1]

    def draw(self, key: Array) -> tuple[Array, Array]:
        """Draw a deal number, as `low` and `high`."""
        for_piece, for_deal = jax.random.split(key)
        piece = (
            jnp.searchsorted(self._ends, jax.random.uniform(for_piece), side="right")
            if len(self._ends)
            else 0
        )
        high, start, stop = jnp.asarray(self._pieces)[piece]
        low = jax.random.randint(for_deal, (), start, stop, jnp.uint32)
        return low.astype(jnp.int32), high.astype(jnp.int32)


class ListedPool:
    """A shipped pool, whose many short ranges are quicker to draw from as a list."""

    def __init__(self, deals: Deals) -> None:
        self._deals = np.fromiter(deals, np.int32)

    def draw(self, key: Array) -> tuple[Array, Array]:
        index = jax.random.randint(key, (), 0, len(self._deals), jnp.int32)
        return jnp.asarray(self._deals)[index], jnp.int32(0)
