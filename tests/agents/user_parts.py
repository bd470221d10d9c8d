"""A user's network, reward and observation. test_parts.py copies this file to mine.py."""

import gymnasium as gym
from torch import nn


class Net(nn.Module):
    def __init__(self, space, outputs=261):
        super().__init__()
        self.layer = nn.Linear(gym.spaces.flatdim(space), outputs)

    def forward(self, observations, masks):
        outputs = self.layer(observations.flatten(1).float())
        return outputs[:, 1:], outputs[:, 0]


def reward(before, after):
    return after.won & ~before.won


def piles(games):
    return games.observe("compact")[:, :, 0] / 12


def too_few(*batches):
    return batches[0].won[1:]


piles.space = too_few.space = gym.spaces.Box(0, 1, (52,))

if __name__ == "__main__":
    from fcgym_agents.training import load_config, train

    settings = {"steps": 1, "ppo.envs": 4, "validation.deals": 32001}
    train(load_config(network={"kind": Net}, **settings), "run")
