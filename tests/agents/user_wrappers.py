"""Wrappers as users write them, for test_own_env.py."""

import gymnasium as gym
import numpy as np
from sb3_contrib.common.wrappers import ActionMasker

from fcgym.env import mask_in_observation

ORDER = np.random.default_rng(0).permutation(260)


def bare(**options):
    return gym.make("fcgym:FreeCell-v0", **{"mask_repeats": True, "take_back": False} | options)


def without_cells(masks):
    """No card goes to a cell while another move is legal."""
    fewer = masks & (np.arange(260) % 5 != 1)
    return fewer if fewer.any() else masks


def own_mask():
    env = bare()
    return ActionMasker(env, lambda _: without_cells(env.unwrapped.action_masks()))


def rescaled():
    return gym.wrappers.RescaleObservation(bare(), np.float32(0), np.float32(10))


def in_a_dict():
    return mask_in_observation(bare())


def stacked():
    return gym.wrappers.FrameStackObservation(bare(observation="compact"), 3)


def normalised():
    env = gym.wrappers.NormalizeObservation(gym.wrappers.FlattenObservation(bare()))
    for seed in range(20):
        env.reset(seed=seed)
    return env


class Renumbered(gym.Wrapper):
    def step(self, action):
        return self.env.step(ORDER[action])


class RenumberedWithMask(Renumbered):
    def action_masks(self):
        return self.env.unwrapped.action_masks()[ORDER]


class CardThenKind(gym.Wrapper):
    """A move takes two steps."""

    def __init__(self, env):
        super().__init__(env)
        self.action_space = gym.spaces.Discrete(52 + 5)

    def reset(self, **_):  # it drops the seed and the options
        self.card = None
        self.last = self.env.reset()
        return self.last

    def action_masks(self):
        legal = self.env.unwrapped.action_masks().reshape(52, 5)
        if self.card is None:
            return np.append(legal.any(axis=1), [False] * 5)
        return np.append([False] * 52, legal[self.card])

    def step(self, action):
        if self.card is None:
            self.card = action
            return self.last[0], 0.0, False, False, self.last[1]
        result = self.env.step(5 * self.card + action - 52)
        self.card, self.last = None, (result[0], result[-1])
        return result


class Holder(gym.Env):
    """No wrapper: it keeps our env as an attribute."""

    def __init__(self):
        self.game = bare()
        self.observation_space = self.game.observation_space
        self.action_space = self.game.action_space

    def reset(self, **keywords):
        observation, info = self.game.reset(**keywords)
        return 1 - observation, info

    def step(self, action):
        observation, *rest = self.game.step(action)
        return 1 - observation, *rest

    def action_masks(self):
        return self.game.unwrapped.action_masks()


WRAPPED = {
    "own mask": own_mask,
    "rescaled": rescaled,
    "dict": in_a_dict,
    "stacked": stacked,
    "normalised": normalised,
    "renumbered": lambda: RenumberedWithMask(bare()),
    "two steps": lambda: CardThenKind(bare()),
    "held": Holder,
    "cut short": lambda: gym.wrappers.TimeLimit(bare(), 7),
    "no autoplay": lambda: gym.wrappers.FlattenObservation(bare(autoplay=False, take_back=True)),
}


def by_checksum(observations, masks):
    """Any change to an observation or a mask changes its games."""
    is_dict = isinstance(observations, dict)
    parts = [observations[key] for key in sorted(observations)] if is_dict else [observations]
    numbers = np.hstack([part.reshape(len(masks), -1) for part in parts]).astype(float)
    seeds = np.rint(64 * numbers).astype(np.int64) @ np.arange(numbers.shape[1]) % 1009
    return (masks * (1 + (seeds[:, None] + np.arange(masks.shape[1])) ** 2 % 1009)).argmax(axis=1)
