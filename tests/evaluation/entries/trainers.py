"""Parts of a config, and networks that a function returns."""

import torch
from torch import nn

from fcgym_agents.training import PPO


class Labelled(PPO):
    def annotate(self, games):
        return {"winnable": games.solve(10).solvable}


class LateLabels(PPO):
    def iterate(self, done):
        if done > 0.7:
            self.games.solve(10)
        return super().iterate(done)


class Lookahead(PPO):
    def annotate(self, games):
        games.children()
        return {}


def reward(before, after):
    return after.solve(10).solvable


class Tracked(PPO):
    def setup(self, api_key):
        assert api_key == "made-up-secret"
        super().setup()


class Layered(nn.Module):
    def __init__(self, n_features):
        super().__init__()
        self.act, self.policy = nn.Tanh(), nn.Linear(n_features, 5)

    def forward(self, observations, masks):
        logits = self.act(self.policy(observations.float())).flatten(1)
        return logits, torch.zeros(len(masks))
