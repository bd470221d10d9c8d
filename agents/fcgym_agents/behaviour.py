"""Knows a network, a reward, an observation or a sampler by what it does on a few fixed games.

A name proves nothing: a notebook redefines it, a `partial` hides its arguments, a file is edited.
"""

import math
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import cloudpickle
import numpy as np

from fcgym import Board, GameBatch
from fcgym.env import N_ACTIONS
from fcgym.usage import uncounted
from fcgym_agents.layout import Array
from fcgym_agents.networks.compiled import Prediction

Outputs = dict[str, list[float]]
_DEALS = range(1_000_001, 1_000_009)
_TOLERANCE, _LEAST_ERROR = 0.03, 1e-3
"""Of a network's outputs. Another device keeps within them, and so does bfloat16."""


def _games(rules: Mapping[str, Any], ranks: Any, **options: Any) -> GameBatch:
    return GameBatch.from_deals(
        _DEALS, free_cells=rules["free_cells"], ranks=ranks, mask_repeats=True, **options
    )


def _fixed_actions(games: GameBatch, step: int) -> Array:
    return np.asarray((games.masks() * ((np.arange(N_ACTIONS) + step) ** 2 % 263 + 1)).argmax(1))


def fixed_positions(rules: Mapping[str, Any]) -> GameBatch:
    """A few moves into games with these `free_cells` and `ranks`."""
    games = _games(rules, rules["ranks"], take_back=False)
    with uncounted():
        for step in range(6):
            ahead = games.take(slice(None))
            ahead.step(_fixed_actions(ahead, step))
            games.put(~ahead.over, ahead.take(~ahead.over))
    return games.take(~games.over)


def outputs_of(prediction: Prediction, masks: Array) -> Outputs:
    """Each legal move's log-probability less their mean, which is 0 for a policy with no view."""
    legal = np.where(masks, prediction.log_probs, 0)
    centred = legal - legal.sum(axis=1, keepdims=True) / masks.sum(axis=1, keepdims=True)
    return {"logits": centred[masks].tolist(), "values": prediction.values.tolist()}


def are_alike(one: Outputs, other: Outputs, tolerance: float = _TOLERANCE) -> bool:
    def is_near(own: Array, theirs: Array) -> bool:
        least = _LEAST_ERROR * tolerance / _TOLERANCE * math.sqrt(len(own))
        return bool(np.linalg.norm(own - theirs) <= tolerance * np.linalg.norm(own) + least)

    return all(is_near(np.array(one[name]), np.array(other[name])) for name in one)


def fingerprint(kind: str, part: Any, config: Mapping[str, Any]) -> float | None:
    """Of a "reward", an "observation" or a "sampler". None if it does not do the same twice."""
    try:
        own = cloudpickle.loads(cloudpickle.dumps(part))  # whose state is not the run's
        with uncounted():
            first, second = (_weighted_sum(_RESULTS[kind](own, config)) for _ in range(2))
    except Exception:  # a run tries each part, and says what is wrong with it
        return None
    return first if first == second else None


def _rewards(reward: Any, config: Mapping[str, Any]) -> Array:
    """Two of the games are small, so that some are won."""
    ranks = [config["env"]["ranks"]] * (len(_DEALS) - 2) + [4, 5]
    games = _games(config["env"], ranks, reward=reward, take_back=config["env"]["take_back"])
    return np.array([games.step(_fixed_actions(games, step)) for step in range(60)])


def _observations(observation: Any, config: Mapping[str, Any]) -> Array:
    return fixed_positions(config["env"]).observe(observation)


def _samples(sampler: Any, config: Mapping[str, Any]) -> Array:
    rng, moments = np.random.default_rng(0), (0, config["steps"] // 2, config["steps"])
    starts = [start for steps in moments for start in sampler(8, rng, steps)]
    texts = (start.key() if isinstance(start, Board) else b"%d" % start for start in starts)
    return np.array([*map(zlib.crc32, texts)])


def _weighted_sum(values: Array) -> float:
    return float(values.ravel() @ np.sin(np.arange(values.size) + 1.0) ** 2)


_RESULTS: dict[str, Callable[[Any, Mapping[str, Any]], Array]] = {
    "reward": _rewards,
    "observation": _observations,
    "sampler": _samples,
}
