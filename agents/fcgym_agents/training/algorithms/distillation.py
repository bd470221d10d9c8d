"""On-policy distillation: the student plays, and learns the teacher's policy and values."""

from typing import Any

import numpy as np
import torch

from fcgym import GameBatch
from fcgym_agents.agents.from_weights import stored_agent
from fcgym_agents.loading import weights_at
from fcgym_agents.networks.protocol import device_of, in_precision, infer
from fcgym_agents.storage import checkpoints
from fcgym_agents.training.trainer import Trainer, means

MAX_GRADIENT_NORM = 1.0
_STEPS_PER_ITERATION = 16


class Distillation(Trainer):
    def setup(self, teacher: str = "fcgym:policy", games: int = 512) -> None:
        """Load the teacher, whose observation may differ from the student's, and deal the games."""
        agent = stored_agent(weights_at(teacher))
        self.teacher_checksum = checkpoints.describe(weights_at(teacher)).sha256
        self.teacher_observation = agent.observation
        self.teacher = agent.network.to(device_of(self.network)).eval()
        self.games = self.curriculum.new_games(games)

    def iterate(self, progress: float) -> tuple[int, dict[str, float]]:
        logged = [self.learn_and_play(self.games) for _ in range(_STEPS_PER_ITERATION)]
        return _STEPS_PER_ITERATION * len(self.games), means(logged)

    def learn_and_play(self, games: GameBatch) -> dict[str, float]:
        """Take a gradient step and a step in each game, from one forward pass of the student."""
        masks = games.masks()
        with in_precision(self.teacher, self.config.precision):
            taught = infer(self.teacher, games.observe(self.teacher_observation), masks)
        output = self.forward(games.observe(), masks)
        move_loss = (taught.probabilities() * (taught.log_probs - output.log_probs)).sum(1).mean()
        value_loss = (output.values - taught.values).square().mean()
        self.descend(move_loss + value_loss, MAX_GRADIENT_NORM)

        with torch.no_grad():
            games.step(output.sample().cpu().numpy())
        self.curriculum.restart(games, np.flatnonzero(games.over | games.truncated))
        return {"move_loss": move_loss.item(), "value_loss": value_loss.item()}

    def state_dict(self) -> dict[str, Any]:
        return {"games": self.games}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.games = state["games"]
