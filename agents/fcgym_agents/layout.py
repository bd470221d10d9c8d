"""Tables over the env's cards and actions, for networks and heuristics."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fcgym import Card
from fcgym.env import CARD_FEATURE_SCALES, CARD_FEATURES, N_CARDS, TABLE, TO_MINOR_HOST

Array: TypeAlias = NDArray[Any]

BENEATH = CARD_FEATURES.index("card_beneath")
BENEATH_SCALE = CARD_FEATURE_SCALES[BENEATH]
NOTHING = TABLE
"""Stands for a card that does not exist. As what a card lies on, it is the table."""

HOSTS = np.array([Card(card).hosts or (NOTHING, NOTHING) for card in range(N_CARDS)])
"""int64 (52, 2)"""
HOST_OF_ACTION = np.pad(HOSTS, ((0, 0), (TO_MINOR_HOST, 0)), constant_values=NOTHING).ravel()
"""int64 (260,)"""
