"""The observations of docs/environment.md, for one game."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from fcgym.env.observations import CARD_FEATURE_SCALES, CARD_FEATURES
from fcgym.game.constants import (
    CELL,
    FOUNDATION,
    HOME,
    KING,
    N_CARDS,
    N_COLUMNS,
    N_RANKS,
    N_SUITS,
    TABLE,
    TO_MINOR_HOST,
)
from fcgym.jax.rules import (
    CARDS,
    HOST_SUITS,
    RANKS,
    SUITS,
    SUPPORTS,
    Position,
    by_suit,
    cards_above,
    count,
    of_relatives,
    room,
    safe_ranks,
)

_FAR = 16
_EXPOSED = CARD_FEATURE_SCALES[CARD_FEATURES.index("exposure")]
_IDENTITIES = np.hstack([np.eye(N_RANKS)[RANKS - 1], np.eye(N_SUITS)[CARDS % N_SUITS]])
_SUPPORTS = np.zeros((FOUNDATION + 1, _IDENTITIES.shape[1] + 3), np.float32)
_SUPPORTS[:N_CARDS, :-3], _SUPPORTS[N_CARDS:, -3:] = _IDENTITIES, np.eye(3)


def compact(position: Position) -> Array:
    return jnp.stack([position.pile, position.place], axis=1).astype(jnp.uint8)


def raw(position: Position) -> Array:
    return jnp.hstack([_IDENTITIES.astype(np.float32), jnp.asarray(_SUPPORTS)[position.under]])


def cards(position: Position) -> Array:
    pile, place, under, run, home, _, breaks = position
    in_column, in_cell, above = pile < N_COLUMNS, under == CELL, cards_above(position)
    fitted = (under < N_CARDS) & (under[:, None] == SUPPORTS[:, TO_MINOR_HOST:]).any(axis=1)
    distance, awaited = jnp.maximum(RANKS - 1 - by_suit(home), 0), by_suit(home) + 1 == RANKS
    exposure = jnp.where(pile < HOME, _EXPOSED // (1 + jnp.maximum(above, 0)), 0)

    def of_both(values: Array, ranks_up: int, beyond: int = 0) -> Array:
        """Of each card's two hosts, or its two guests."""
        return jnp.stack([of_relatives(values, ranks_up, s, beyond) for s in HOST_SUITS.T])

    # Row i of these matrices is about the cards in card i's column.
    together = (pile[:, None] == pile) & in_column
    beneath, over = together & (place < place[:, None]), together & (place > place[:, None])
    lowest, nearest = (jnp.where(beneath, values, _FAR).min(axis=1) for values in (RANKS, distance))
    can_leave = of_both(in_column & (above == 0), 1).any(axis=0)
    carries = together & ~over & (run[:, None] == run) & can_leave
    carried_from = jnp.where(carries, place, -1).max(axis=1)
    stuck_above = count(over & ~awaited & (carried_from <= place[:, None]))
    stuck = count(together & ~awaited & (carried_from < 0))
    hosts, guests = of_both(exposure * in_column, 1), of_both(exposure * ~fitted, -1)

    of_column = {
        "uncovered": above == 0,
        "cards_above": above,
        "cards_beneath": place,
        "at_base": under == TABLE,
        "fitted": fitted,
        "in_run": run == breaks[pile],
        "covers_lower": lowest < RANKS,
        "lowest_beneath": lowest,
        "nearest_beneath": nearest,
        "breaks_beneath": run - (~fitted & (place > 0)),
        "stuck_above": stuck_above,
        "stuck_beneath": jnp.maximum(stuck - stuck_above[under % N_CARDS], 0) * (place > 0),
    }
    features: dict[str, Any] = {name: values * in_column for name, values in of_column.items()} | {
        "at_home": pile == HOME,
        "in_cell": in_cell,
        "rank": RANKS,
        "is_king": RANKS == KING,
        "home_distance": distance,
        "next_home": awaited,
        "safe": by_suit(safe_ranks(home)) >= RANKS,
        "free_cells": room(position)[0],
        "empty_columns": room(position)[1],
        "exposure": exposure,
        "host_stuck": of_both(jnp.where(in_column, stuck_above, _FAR), 1, _FAR).min(axis=0),
        "host_exposure": hosts.max(axis=0),
        "other_host_exposure": hosts.min(axis=0),
        "hosts_in_cells": count(of_both(in_cell, 1).T),
        "guest_exposure": guests.max(axis=0),
        "other_guest_exposure": guests.min(axis=0),
        "guests_in_cells": count(of_both(in_cell, -1).T),
        "previous_exposure": of_relatives(exposure, -1, SUITS),
        "following_exposure": of_relatives(exposure, 1, SUITS),
        "card_beneath": under,
    }
    columns = [
        jnp.broadcast_to(features[name], N_CARDS).astype(jnp.float32) for name in CARD_FEATURES
    ]
    return jnp.minimum(jnp.stack(columns, axis=1) / np.array(CARD_FEATURE_SCALES, np.float32), 1)


OBSERVATIONS = {"cards": cards, "compact": compact, "raw": raw}
