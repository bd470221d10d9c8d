"""A network's outputs on a few fixed positions, which show whether its code has changed."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fcgym import GameBatch
from fcgym.arrays import Array
from fcgym.env import N_ACTIONS
from fcgym.usage import uncounted
from fcgym_agents.networks.compiled import Prediction

Outputs = dict[str, list[float]]
_DEALS = range(1_000_001, 1_000_009)
_TOLERANCE, _LEAST_ERROR = 0.03, 1e-3
"""Relative and absolute tolerances, wide enough for another device or for bfloat16."""


def _fixed_actions(games: GameBatch, step: int) -> Array:
    return np.asarray((games.masks() * ((np.arange(N_ACTIONS) + step) ** 2 % 263 + 1)).argmax(1))


def fixed_positions(rules: Mapping[str, Any]) -> GameBatch:
    """Return fixed positions, a few moves into games with these rules' `free_cells` and `ranks`."""
    size = {"free_cells": rules["free_cells"], "ranks": rules["ranks"]}
    games = GameBatch.from_deals(_DEALS, mask_repeats=True, take_back=False, **size)
    with uncounted():
        for step in range(6):
            ahead = games.take(slice(None))
            ahead.step(_fixed_actions(ahead, step))
            games.put(~ahead.over, ahead.take(~ahead.over))
    return games.take(~games.over)


def outputs_of(prediction: Prediction, masks: Array) -> Outputs:
    """Return the values, and the legal moves' log-probabilities centred on each position's mean."""
    legal = np.where(masks, prediction.log_probs, 0)
    centred = legal - legal.sum(axis=1, keepdims=True) / masks.sum(axis=1, keepdims=True)
    return {"logits": centred[masks].tolist(), "values": prediction.values.tolist()}


def are_alike(one: Outputs, other: Outputs, tolerance: float = _TOLERANCE) -> bool:
    def is_near(own: Array, theirs: Array) -> bool:
        least = _LEAST_ERROR * tolerance / _TOLERANCE * math.sqrt(len(own))
        return bool(np.linalg.norm(own - theirs) <= tolerance * np.linalg.norm(own) + least)

    return all(is_near(np.array(one[name]), np.array(other[name])) for name in one)
