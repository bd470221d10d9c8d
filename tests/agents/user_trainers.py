"""Trainers as users write them, some of them wrong. The tests copy this file to own.py."""

import collections
import os
import random
from pathlib import Path

import numpy as np
import torch

from fcgym_agents.training import PPO, PQN, Trainer


class Noisy(Trainer):
    """It draws on every stream, and keeps every kind of state."""

    def setup(self, games=8):
        self.games = self.curriculum.new_games(games)
        oddities = [np.uint64(2**63), np.zeros(0, ">f2"), ("a", None)]
        self.memory = {"trace": torch.zeros(1), 3: oddities}
        self.replay = []

    def iterate(self, progress):
        for _ in range(self.rng.integers(1, 4)):
            output = self.forward(self.games.observe(), self.games.masks())
            actions = output.sample()
            self.memory["trace"] += random.random() + np.random.random() + self.rng.random()  # noqa: NPY002
            self.descend(output.log_prob(actions).mean() * self.memory["trace"].sin().sum())
            self.games.step(actions.numpy())
            self.curriculum.restart(self.games, self.games.over | self.games.truncated)
        self.replay = [*self.replay[-2:], self.games.with_options(take_back=True)]
        self.memory["trace"] += sum(games.masks().sum() for games in self.replay)
        assert self.memory[3][0] == 2**63
        assert self.memory[3][2] == ("a", None)
        return 64, {"train/trace": self.memory["trace"]}

    def state_dict(self):
        return {name: getattr(self, name) for name in ("games", "memory", "replay")}

    def load_state_dict(self, state):
        vars(self).update(state)


class NoResult(Noisy):
    def iterate(self, progress):
        super().iterate(progress)


class NoSteps(Noisy):
    def iterate(self, progress):
        return 0, {}


class Wordy(Noisy):
    def iterate(self, progress):
        return 1, {"train/mood": "fine"}


class Hoarder(Noisy):
    def state_dict(self):
        return {"replay": [{1, 2} for _ in self.replay]}


class Named(Noisy):
    def state_dict(self):
        return {"last": collections.namedtuple("Step", "action")(3)}


class Forgetful(Trainer):
    def setup(self):
        self.games, self.rewound = self.curriculum.new_games(32), 0

    def iterate(self, progress):
        masks = self.games.masks()
        self.games.step((self.rng.random(masks.shape) * masks).argmax(axis=1))
        ended = self.games.over | self.games.truncated
        self.curriculum.restart(self.games, np.flatnonzero(ended))
        return 32, {"rewound": (self.games.steps[ended] > 0).sum()}


class WithVerdicts(PPO):
    def annotate(self, games):
        return {"home": games.cards_home}

    def loss(self, output, batch):
        assert output.logits.shape == output.log_probs.shape
        error = (output.heads["home"][:, 0] - batch["home"] / 52).square().mean()
        return super().loss(output, batch) + error


class QWithVerdicts(PQN):
    annotate = WithVerdicts.annotate

    def loss(self, output, batch):
        error = (output.heads["home"][:, 0] - batch["home"] / 52).square().mean()
        return super().loss(output, batch) + error


class Watched(Noisy):
    """Its processes take different numbers of steps in a round."""

    def iterate(self, progress):
        rank = os.environ.get("RANK")
        if progress > 0.5 and Path("die").exists():
            os._exit(1)
        total = sum(p.double().sum().item() for p in self.network.parameters())
        with Path(f"rank{rank}").open("a") as file:
            print(total, self.games.deals[0], file=file)
        return super().iterate(progress)


class OwnOptimiser(Watched):
    def setup(self):
        super().setup()
        self.own = torch.optim.SGD(self.network.parameters(), 0.01)

    def descend(self, loss):
        self.own.zero_grad()
        loss.backward()
        self.own.step()

    def iterate(self, progress):
        self.rng = np.random.default_rng(0)  # as many steps in each process
        return super().iterate(progress)


class Drifting(Noisy):
    def iterate(self, progress):
        next(self.network.parameters()).data += random.random()
        return 64, {}


def reward(before, after):
    return after.won
