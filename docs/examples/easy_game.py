"""What the TorchRL, Tianshou and RLlib examples share: an easy game, and a small network.

The game is learned in a minute.
"""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import torch
from torch import Tensor, nn

from fcgym.env import CARD_FEATURES

ENV_ID = "fcgym:FreeCell-v0"
# With "raise", a library that ignored the mask would stop at once.
OPTIONS: dict[str, Any] = {"ranks": 7, "max_episode_steps": 25, "illegal_action": "raise"}


def action_scorer() -> nn.Module:
    """From (..., 52, F) to (..., 260): each card's row scores the card's five actions."""
    layers = nn.Linear(len(CARD_FEATURES), 32), nn.ReLU(), nn.Linear(32, 5)
    return nn.Sequential(*layers, nn.Flatten(-2))


def critic() -> nn.Module:
    layers = nn.Linear(len(CARD_FEATURES), 4), nn.Tanh(), nn.Flatten(-2), nn.Linear(52 * 4, 1)
    return nn.Sequential(*layers)


def win_rate(scorer: Callable[[Tensor], Tensor]) -> float:
    """Return the win rate of greedy play on 200 validation deals."""
    env, wins = gym.make(ENV_ID, **OPTIONS), 0
    for deal in range(32_001, 32_201):
        observation, info = env.reset(options={"deal": deal})
        terminated = truncated = False
        while not (terminated or truncated):
            scores = scorer(torch.as_tensor(observation))
            action = scores.masked_fill(torch.as_tensor(info["action_mask"] == 0), -1e9).argmax()
            observation, _, terminated, truncated, info = env.step(int(action))
        wins += info["is_success"]
    return wins / 200
