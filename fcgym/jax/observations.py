"""The observations of docs/environment.md, for one game.

XLA is quick at arithmetic on all 52 cards at once, and slow at gathers and at tables of pairs. So
the features of a card's column are computed from bit sets.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fcgym.env.observations import CARD_FEATURE_SCALES, CARD_FEATURES
from fcgym.jax.fusion import in_memory, row_sums
from fcgym.jax.rules import (
    CARDS,
    PILES,
    RANKS,
    SUIT_BITS,
    SUPPORTS,
    Position,
    by_suit,
    cards_above,
    room,
    safe_ranks,
    spread,
)
from fcgym.kernels.cards import HOSTS, KING, N_CARDS, N_RANKS, N_SUITS
from fcgym.kernels.position import CELL, FOUNDATION, HOME, MAX_HEIGHT, N_COLUMNS, TABLE
from fcgym.kernels.rules import TO_MAJOR_HOST, TO_MINOR_HOST

_FAR = 16
_EXPOSED = CARD_FEATURE_SCALES[CARD_FEATURES.index("exposure")]
_UNITS = 1 / np.array(CARD_FEATURE_SCALES, np.float32)
_WORD_OF_FEATURE, _BYTE_OF_FEATURE = np.divmod(np.arange(len(CARD_FEATURES), dtype=np.int32), 4)
_SHIFTS = 8 * _BYTE_OF_FEATURE
_IDENTITIES = np.hstack([np.eye(N_RANKS)[RANKS - 1], np.eye(N_SUITS)[CARDS % N_SUITS]])
_SUPPORTS = np.zeros((FOUNDATION + 1, _IDENTITIES.shape[1] + 3), np.float32)
_SUPPORTS[:N_CARDS, :-3] = _IDENTITIES
_SUPPORTS[N_CARDS:, -3:] = np.eye(3)
_HOST_OFFSETS = (np.array(HOSTS[:N_SUITS]) - np.arange(N_SUITS)[:, None])[CARDS % N_SUITS].T
"""(2, 52): from each card to its two hosts."""
_GUEST_OFFSETS = _HOST_OFFSETS - 2 * N_SUITS
_MARGIN = 2 * N_SUITS
_BYTE = 0xFF


def compact(position: Position) -> Array:
    return jnp.stack([position.pile, position.place], axis=1).astype(jnp.uint8)


def raw(position: Position) -> Array:
    return jnp.hstack([_IDENTITIES.astype(np.float32), jnp.asarray(_SUPPORTS)[position.under]])


def cards(position: Position) -> Array:
    own = _own_features(position, in_memory(cards_above(position)))
    features = own | _column_features(position, own)
    features |= _relatives_features(position, features)
    # Four features to a word, since interleaving 32 arrays would take longer than all the rest.
    values = [jnp.asarray(features[name], jnp.int32) for name in CARD_FEATURES]
    words = [in_memory(_packed(*values[first : first + 4])) for first in range(0, len(values), 4)]
    numbers = spread([word[:, None] for word in words], _WORD_OF_FEATURE) >> _SHIFTS & _BYTE
    return jnp.minimum(numbers.astype(jnp.float32) * _UNITS, 1)


def _packed(*values: Array) -> Array:
    """Up to four numbers below 256, as the bytes of a word."""
    return jnp.asarray(sum(value << 8 * index for index, value in enumerate(values)))


def _own_features(position: Position, above: Array) -> dict[str, Array]:
    pile, under = position.pile, position.under
    home = by_suit(position.home)
    exposure = (_EXPOSED / (1 + jnp.maximum(above, 0)).astype(jnp.float32) + 0.01).astype(jnp.int32)
    is_on_host = (under == SUPPORTS[:, TO_MINOR_HOST]) | (under == SUPPORTS[:, TO_MAJOR_HOST])
    free_cells, empty_columns = room(position)
    return {
        "at_home": pile == HOME,
        "in_cell": under == CELL,
        "rank": jnp.asarray(RANKS),
        "is_king": jnp.asarray(RANKS == KING),
        "home_distance": jnp.maximum(RANKS - 1 - home, 0),
        "next_home": home + 1 == RANKS,
        "safe": by_suit(safe_ranks(position.home)) >= RANKS,
        "free_cells": free_cells,
        "empty_columns": empty_columns,
        "exposure": jnp.where(pile < HOME, exposure, 0),
        "card_beneath": under,
        "cards_above": above,
        "fitted": is_on_host & (under < N_CARDS),
    }


def _column_features(position: Position, own: dict[str, Array]) -> dict[str, Array]:
    place, above = position.place, own["cards_above"]
    in_column = position.pile < N_COLUMNS
    is_break = (place > 0) & ~own["fitted"]
    lowest, nearest = _lowest_and_nearest(position)
    stuck_above, stuck_beneath = _stuck(position, own, is_break)
    features = {
        "uncovered": above == 0,
        "cards_above": above,
        "cards_beneath": place,
        "at_base": position.under == TABLE,
        "in_run": position.run == spread(position.breaks[:N_COLUMNS], position.pile),
        "covers_lower": lowest < RANKS,
        "lowest_beneath": lowest,
        "nearest_beneath": nearest,
        "breaks_beneath": position.run - is_break,
        "stuck_above": stuck_above,
        "stuck_beneath": stuck_beneath,
    }
    return {name: values * in_column for name, values in features.items()}


def _lowest_bit(bits: Array) -> Array:
    """The index of the lowest set bit, read from a float's exponent."""
    as_float = (bits & -bits).astype(jnp.float32)
    return (jax.lax.bitcast_convert_type(as_float, jnp.int32) >> 23) - 127


def _lowest_and_nearest(position: Position) -> tuple[Array, Array]:
    """The least rank and the least distance from home among the cards beneath each card."""
    assert position.beneath is not None
    ranks = distances = jnp.full(N_CARDS, 1 << _FAR, jnp.int32)
    for suit in range(N_SUITS):
        word, half = divmod(suit, 2)
        of_suit = position.beneath[word] >> SUIT_BITS * half & (1 << SUIT_BITS) - 1
        ranks |= of_suit
        distances |= of_suit >> (position.home[suit] + 1)
    return _lowest_bit(ranks), _lowest_bit(distances)


def _stuck(position: Position, own: dict[str, Array], is_break: Array) -> tuple[Array, Array]:
    """`stuck_above` and `stuck_beneath`. Here a set has a bit for each place in a card's column."""
    pile, place = position.pile, position.place
    in_column = pile < N_COLUMNS

    def of_column(bits: Array) -> Array:
        def by_column(piles: Array, bits: Array) -> Array:
            return jnp.where(PILES[:N_COLUMNS, None] == piles, bits, 0)

        return in_memory(spread(in_memory(row_sums(by_column, pile, in_memory(bits))), pile))

    def stuck_among(places: Array) -> Array:
        leaving = can_leave & places
        first_riders = leaving << 1 & fitted
        # Adding carries a bit up through the whole run above it.
        riders = ((first_riders + fitted) ^ fitted) & fitted | first_riders
        return jax.lax.population_count(places & ~(leaving | riders | awaited))

    is_top = _padded(((own["cards_above"] == 0) & in_column).astype(jnp.int32))
    has_host = _of_relatives(is_top, _HOST_OFFSETS[0]) | _of_relatives(is_top, _HOST_OFFSETS[1])
    # Breaks lie among a column's first seven cards, so they fit in the same word.
    can_leave = of_column((has_host | is_break.astype(jnp.int32) << MAX_HEIGHT) << place)
    awaited = of_column(own["next_home"].astype(jnp.int32) << place)
    column = (2 << (place + own["cards_above"])) - 1
    fitted = column & ~(can_leave >> MAX_HEIGHT)
    from_here = column & -(1 << place)
    stuck_beneath = jnp.maximum(stuck_among(column) - stuck_among(from_here), 0)
    return in_memory(stuck_among(from_here << 1 & column)), stuck_beneath


def _padded(values: Array, beyond: int = 0) -> Array:
    """Pad per-card values with margins for the ranks below the ace and above the king."""
    return in_memory(jnp.pad(in_memory(values), _MARGIN, constant_values=beyond))


def _of_relatives(padded: Array, offsets: np.ndarray) -> Array:
    """For each card, the value of the card whose number is `card + offsets[card]`."""
    first, *others = np.unique(offsets).tolist()
    relatives = padded[_MARGIN + first :][:N_CARDS]
    for offset in others:
        relatives = jnp.where(offsets == offset, padded[_MARGIN + offset :][:N_CARDS], relatives)
    return relatives


def _relatives_features(position: Position, features: dict[str, Array]) -> dict[str, Array]:
    in_column = position.pile < N_COLUMNS
    exposure, in_cell = features["exposure"], features["in_cell"].astype(jnp.int32)
    stuck = jnp.where(in_column, features["stuck_above"], _FAR)
    as_host = _padded(_packed(stuck, exposure * in_column, in_cell), beyond=_FAR)
    as_guest = _padded(_packed(exposure, exposure * ~features["fitted"], in_cell))

    def both(words: Array, offsets: np.ndarray, byte: int) -> list[Array]:
        return [_of_relatives(words, each) >> 8 * byte & _BYTE for each in offsets]

    hosts, guests = both(as_host, _HOST_OFFSETS, 1), both(as_guest, _GUEST_OFFSETS, 1)
    previous, following = both(as_guest, np.repeat([[-N_SUITS], [N_SUITS]], N_CARDS, axis=1), 0)
    return {
        "host_stuck": jnp.minimum(*both(as_host, _HOST_OFFSETS, 0)),
        "host_exposure": jnp.maximum(*hosts),
        "other_host_exposure": jnp.minimum(*hosts),
        "hosts_in_cells": jnp.add(*both(as_host, _HOST_OFFSETS, 2)),
        "guest_exposure": jnp.maximum(*guests),
        "other_guest_exposure": jnp.minimum(*guests),
        "guests_in_cells": jnp.add(*both(as_guest, _GUEST_OFFSETS, 2)),
        "previous_exposure": previous,
        "following_exposure": following,
    }


OBSERVATIONS = {"cards": cards, "compact": compact, "raw": raw}
