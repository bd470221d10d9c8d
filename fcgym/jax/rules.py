"""The rules for one game, as arrays over the 52 cards. A test checks them against the kernels."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fcgym.game.rules import Rules
from fcgym.jax.fusion import in_memory
from fcgym.kernels.cards import HOSTS, N_CARDS, N_RANKS, N_SUITS
from fcgym.kernels.position import CELL, FIRST_CELL, FOUNDATION, HOME, N_COLUMNS, TABLE
from fcgym.kernels.rules import N_KINDS, TO_CELL, TO_EMPTY_COLUMN, TO_HOME, TO_MINOR_HOST

CARDS, PILES, SUITS = (np.arange(n, dtype=np.int32) for n in (N_CARDS, HOME + 1, N_SUITS))
KIND_BITS = 1 << np.arange(N_KINDS, dtype=np.int32)
RANKS = CARDS // N_SUITS + 1
HOST_SUITS = np.array(HOSTS[:N_SUITS], np.int32) % N_SUITS
SUPPORTS = np.array([(FOUNDATION, CELL, TABLE, *(h or (TABLE, TABLE))) for h in HOSTS], np.int32)
"""(52, 5): what a card lies on after each kind of action."""
SUIT_BITS = 16
_IN_WORD = np.arange(2)[:, None] == CARDS % N_SUITS // 2
_CARD_BITS = (_IN_WORD * (1 << RANKS + SUIT_BITS * (CARDS % 2))).astype(np.int32)
"""(2, 52): each card in a set of two words, with two suits to a word and a bit for each rank."""


class Position(NamedTuple):
    """A position as int32 arrays. The last five fields are derived, but slow to recompute."""

    pile: Array
    """(52,): 0-7 for the columns, 8-11 for the cells, 12 for home."""
    place: Array
    """(52,): 0 at the base."""
    under: Array
    """(52,): a card, TABLE, CELL or FOUNDATION."""
    run: Array
    """(52,): the breaks at or beneath a card, which the cards of a run have in common."""
    home: Array
    """(4,): the foundations' ranks."""
    height: Array
    """(13,): 0 for home, and 1 for a cell that the game does not have."""
    breaks: Array
    """(13,): the cards in each column that lie on a card that they do not fit."""
    beneath: Array | None = None
    """(2, 52): the set of cards beneath each card. Only the observation "cards" needs it."""


def arranged(pile: Array, place: Array, n_cells: int) -> Position:
    together = (pile[:, None] == pile) & (pile < N_COLUMNS)
    lies_on = together & (place[:, None] == place + 1)
    elsewhere = jnp.select([pile < N_COLUMNS, pile < HOME], [TABLE, CELL], FOUNDATION)
    under = jnp.where(lies_on.any(axis=1), lies_on.argmax(axis=1), elsewhere).astype(jnp.int32)
    is_break, in_pile = _is_break(CARDS, under), (PILES[:, None] == pile) & (pile < HOME)
    missing = (FIRST_CELL + n_cells <= PILES) & (PILES < HOME)
    return Position(
        pile,
        place,
        under,
        run=count(together & (place[:, None] >= place) & is_break),
        home=count((pile == HOME).reshape(N_RANKS, N_SUITS).T),
        height=count(in_pile) + missing,
        breaks=count(in_pile & is_break),
    )


def with_beneath(position: Position) -> Position:
    pile, place = position.pile, position.place
    is_beneath = (pile[:, None] == pile) & (place[:, None] > place)
    sets = jnp.where(is_beneath, _CARD_BITS[:, None], 0).sum(axis=2, dtype=jnp.int32)
    return position._replace(beneath=sets)


def count(flags: Array) -> Array:
    return flags.sum(axis=-1, dtype=jnp.int32)


def _is_break(card: Array | np.ndarray, under: Array) -> Array:
    hosts = jnp.asarray(SUPPORTS)[card, TO_MINOR_HOST:]
    return (under < N_CARDS) & (under != hosts[..., 0]) & (under != hosts[..., 1])


def by_suit(values: Array) -> Array:
    """Expand a value for each suit to a value for each card."""
    return spread(values, CARDS % N_SUITS)


def spread(table: Array | list[Array], indices: Array | np.ndarray) -> Array:
    """`table[indices]` for a short table. Unlike a gather, this runs on many cards at once."""
    values = table[0]
    for index in range(1, len(table)):
        values = jnp.where(indices == index, table[index], values)
    return values


def safe_ranks(home: Array) -> Array:
    """(4,): the highest rank that autoplay takes in each suit."""
    other_colour = jnp.minimum(home[HOST_SUITS[:, 0]], home[HOST_SUITS[:, 1]])
    return jnp.maximum(jnp.minimum(other_colour + 2, home[::-1] + 3), 2)


def cards_above(position: Position) -> Array:
    """The number of cards on top of each card; negative for a card at home."""
    return spread(position.height, position.pile) - position.place - 1


def look_up(table: Array, indices: Array) -> Array:
    """Unsigned indices spare XLA the test for negative ones."""
    return table.at[jnp.asarray(indices, jnp.uint32)].get(mode="promise_in_bounds")


def room(position: Position) -> tuple[Array, Array]:
    """The numbers of empty cells and of empty columns."""
    vacant = position.height == 0
    return count(vacant[FIRST_CELL:HOME]), count(vacant[:N_COLUMNS])


def legal_actions(position: Position, rules: Rules) -> Array:
    """int32 (52,): a bit for each kind of action, which is far quicker to test than a mask."""
    pile, above, home = position.pile, cards_above(position), by_suit(position.home)
    cells, empties = room(position)
    exposed, in_column = above == 0, pile < N_COLUMNS
    movable = (pile < HOME) & (position.run == spread(position.breaks, pile))
    if not rules.supermoves:
        movable &= exposed
    if rules.take_back:
        bounces = (by_suit(safe_ranks(position.home)) >= RANKS) & rules.autoplay
        movable |= (home == RANKS) & ~bounces
    to_empty = movable & (above < (cells + 1) << jnp.maximum(empties - 1, 0))
    to_host = movable & (above < (cells + 1) << empties)
    # For each suit, a bit for each rank that lies on top of a column.
    bits = in_memory((exposed & in_column).astype(jnp.int32) << RANKS)
    tops = bits.reshape(N_RANKS, N_SUITS).sum(axis=0, dtype=jnp.int32)
    kinds = [
        exposed & (home + 1 == RANKS),
        exposed & in_column & (cells > 0),
        to_empty & (position.under != TABLE) & (empties > 0),
        *(to_host & (by_suit(tops[suits]) & (2 << RANKS) > 0) for suits in HOST_SUITS.T),
    ]
    return jnp.asarray(sum(legal.astype(jnp.int32) << kind for kind, legal in enumerate(kinds)))


def as_mask(bits: Array) -> Array:
    """Expand the bits of `legal_actions` to a bool (260,) mask."""
    # Without the barrier, XLA recomputes all five kinds for each entry of the mask.
    bits = jax.lax.optimization_barrier(bits.astype(jnp.uint8))
    return jnp.ravel((bits[:, None] & KIND_BITS.astype(np.uint8)) > 0)


def played(position: Position, action: Array, rules: Rules) -> Position:
    """The position after a legal action."""
    pile, place, under, run, home, height, breaks, beneath = position
    card, kind = action // N_KINDS, action % N_KINDS
    support, source = jnp.asarray(SUPPORTS)[card, kind], pile[card]
    alike = jnp.where(kind == TO_CELL, PILES >= FIRST_CELL, PILES < N_COLUMNS)
    first_vacant = jnp.where(alike & (height == 0), PILES, HOME).min()
    target = jnp.where(kind > TO_EMPTY_COLUMN, pile[support % N_CARDS], first_vacant)
    target = jnp.where(kind == TO_HOME, HOME, target)

    leaves, arrives = source == PILES, target == PILES
    moving = (card == CARDS) | ((pile == source) & (place > place[card]) & (pile < HOME))
    n_cards = jnp.maximum(height[source] - place[card], 1)
    new_place = jnp.where(kind == TO_HOME, card // N_SUITS, height[target])
    if beneath is not None:
        host = support % N_CARDS
        gained = jnp.where(
            kind > TO_EMPTY_COLUMN, beneath[:, host] | jnp.asarray(_CARD_BITS)[:, host], 0
        )
        beneath = jnp.where(moving, beneath & ~beneath[:, card, None] | gained[:, None], beneath)
    moved = Position(
        jnp.where(moving, target, pile),
        jnp.where(moving, place - place[card] + new_place, place),
        jnp.where(card == CARDS, support, under),
        jnp.where(moving, breaks[target], run),
        home + (card % N_SUITS == SUITS) * (arrives[HOME].astype(jnp.int32) - leaves[HOME]),
        height + (PILES < HOME) * (n_cards * arrives - n_cards * leaves),
        breaks - leaves * _is_break(card, under[card]).astype(jnp.int32),
        beneath,
    )
    return autoplayed(moved) if rules.autoplay else moved


def autoplayed(position: Position) -> Position:
    """Send safe cards home. A turn checks only four cards, as vmap waits for the slowest game."""
    pile, place, under, run = position[:4]

    def going(counts: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        home, height, _ = counts
        cards = N_SUITS * jnp.minimum(home, N_RANKS - 1) + SUITS
        is_exposed = look_up(height, look_up(pile, cards)) == look_up(place, cards) + 1
        return cards, is_exposed & (home < jnp.minimum(safe_ranks(home), N_RANKS))

    def send_home(counts: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        (home, height, breaks), (cards, go) = counts, going(counts)
        leave = (PILES[:, None] == look_up(pile, cards)) & go
        are_breaks = _is_break(cards, look_up(under, cards))
        return home + go, height - count(leave), breaks - count(leave & are_breaks)

    counts = position.home, position.height, position.breaks
    home, height, breaks = jax.lax.while_loop(lambda c: going(c)[1].any(), send_home, counts)
    gone = by_suit(home) >= RANKS
    at_home = ((HOME, pile), (RANKS - 1, place), (FOUNDATION, under), (0, run))
    pile, place, under, run = (jnp.where(gone, new, old) for new, old in at_home)
    return Position(pile, place, under, run, home, height, breaks, position.beneath)
