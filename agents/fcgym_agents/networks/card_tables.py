"""Tables over the env's cards and actions, for networks and heuristics. It needs no torch."""

from collections.abc import Sequence

import numpy as np

from fcgym import Card
from fcgym.arrays import Array
from fcgym.env import (
    CARD_FEATURE_SCALES,
    CARD_FEATURES,
    N_CARDS,
    N_RANKS,
    N_SUITS,
    TABLE,
    TO_MINOR_HOST,
)

BENEATH = CARD_FEATURES.index("card_beneath")
BENEATH_SCALE = CARD_FEATURE_SCALES[BENEATH]
NOTHING = TABLE
"""Stands for a card that does not exist. As what a card lies on, it is the table."""

HOSTS = np.array([Card(card).hosts or (NOTHING, NOTHING) for card in range(N_CARDS)])
"""int64 (52, 2): the two cards that each card fits on, or NOTHING for a king."""
HOST_OF_ACTION = np.pad(HOSTS, ((0, 0), (TO_MINOR_HOST, 0)), constant_values=NOTHING).ravel()
"""int64 (260,): the card that each action moves onto, or NOTHING."""


def fixed_relatives() -> Array:
    """int64 (52, 6): each card's hosts, guests, and neighbours in its suit."""
    table = np.full((N_CARDS, 6), NOTHING)
    table[:, :2] = HOSTS
    table[N_SUITS:, 2:4] = [np.nonzero(np.equal(HOSTS, c))[0] for c in range(N_SUITS, N_CARDS)]
    table[N_SUITS:, 4] = range(N_CARDS - N_SUITS)
    table[:-N_SUITS, 5] = range(N_SUITS, N_CARDS)
    return table


def feature_weights(n_features: int, masked_features: Sequence[str]) -> tuple[Array, Array]:
    """Return two float32 arrays (n_features,).

    The first is 1 for each feature that the network may read. The dot product of the second with a
    card's features is the number of the card or place beneath that card.
    """
    readable, supports = np.ones(n_features, np.float32), np.zeros(n_features, np.float32)
    if n_features == len(CARD_FEATURES):
        readable[[BENEATH, *map(CARD_FEATURES.index, masked_features)]] = 0
        supports[BENEATH] = BENEATH_SCALE
    else:  # "raw", whose one-hot rank and suit add up to a card's number
        ranks, suits = range(0, N_CARDS, N_SUITS), range(N_SUITS)
        supports[N_RANKS + N_SUITS :] = [*ranks, *suits, *range(N_CARDS, N_CARDS + 3)]
    return readable, supports
