"""The env's arrays, as docs/environment.md lays them out."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fcgym import Card
from fcgym.env import CARD_FEATURE_SCALES, CARD_FEATURES

Array: TypeAlias = NDArray[Any]

N_RANKS, N_SUITS, N_CARDS, N_KINDS, N_ACTIONS = 13, 4, 52, 5, 260
TO_HOME, TO_CELL, TO_EMPTY_COLUMN, TO_HOST = range(4)
BENEATH = CARD_FEATURES.index("card_beneath")
BENEATH_SCALE = CARD_FEATURE_SCALES[BENEATH]
NOTHING = N_CARDS
"""Stands for a card that does not exist. As what a card lies on, it is the table."""
AT_HOME = N_CARDS + 2

HOSTS = np.array([Card(card).hosts or (NOTHING, NOTHING) for card in range(N_CARDS)])
"""int64 (52, 2)"""
HOST_OF_ACTION = np.pad(HOSTS, ((0, 0), (TO_HOST, 0)), constant_values=NOTHING).ravel()
"""int64 (260,)"""
