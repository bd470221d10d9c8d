"""What a run needs from an algorithm, and what the algorithms share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fcgym_agents.layout import Array
from fcgym_agents.networks.protocol import (
    NotFiniteError,
    Output,
    device_of,
    in_precision,
    infer,
    run,
)
from fcgym_agents.training.config import Config
from fcgym_agents.training.curriculum import Curriculum
from fcgym_agents.training.optimiser import OPTIMISERS


class Trainer:
    def __init__(self, config: Config, network: nn.Module, curriculum: Curriculum) -> None:
        self.config, self.network, self.curriculum = config, network, curriculum
        rates = config.optimiser
        settings: dict[str, Any] = {"lr": rates.learning_rate, "weight_decay": rates.weight_decay}
        self.optimiser = OPTIMISERS[rates.kind](network.parameters(), **settings)
        self.rng = np.random.default_rng(0)

    def reseed(self, seed: int) -> None:
        """Start new games. From here on, all depends only on the seed and on the checkpoint."""
        raise NotImplementedError

    def iterate(self, done: float) -> tuple[int, dict[str, float]]:
        """Gather a round of positions and learn from them. Return how many, and metrics.

        `done` is the share of the run that is over, for schedules.
        """
        raise NotImplementedError

    def tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=device_of(self.network))

    def predict(self, observations: Array, masks: Array) -> Output:
        """With no gradients."""
        with in_precision(self.network, self.config.precision):
            return infer(self.network.eval(), observations, masks)

    def forward(self, observations: Array, masks: Array) -> Output:
        with in_precision(self.network, self.config.precision):
            return run(self.network.train(), observations, masks)

    def set_learning_rate(self, done: float) -> float:
        rates = self.config.optimiser
        rate = scheduled(rates.learning_rate, rates.final_learning_rate, done)
        for group in self.optimiser.param_groups:
            group["lr"] = rate
        return rate

    def minibatches(self, rows: Array) -> Iterator[Array]:
        n_batches = max(len(rows) // self.config.optimiser.batch_size, 1)
        return iter(np.array_split(self.rng.permutation(rows), n_batches))

    def descend(self, loss: Tensor, max_gradient_norm: float = float("inf")) -> None:
        self.optimiser.zero_grad()
        loss.backward()
        if not nn.utils.clip_grad_norm_(self.network.parameters(), max_gradient_norm).isfinite():
            raise NotFiniteError("the loss or its gradient is not finite")
        self.optimiser.step()


def scheduled(first: float, last: float, done: float) -> float:
    return first + (last - first) * done


def means(rows: list[dict[str, float]]) -> dict[str, float]:
    return {f"train/{name}": float(np.mean([row[name] for row in rows])) for name in rows[0]}
