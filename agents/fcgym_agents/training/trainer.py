"""What a run needs from an algorithm."""

from typing import Protocol

import torch

from fcgym.evaluation import Agent


class Trainer(Protocol):
    network: torch.nn.Module
    optimiser: torch.optim.Optimizer

    def reseed(self, seed: int) -> None:
        """Start new games. From here on, all depends only on the seed, network and optimiser."""

    def iterate(self, done: float) -> tuple[int, dict[str, float]]:
        """Gather a round of positions and learn from them. Return how many, and metrics.

        `done` is the share of the run that is over, for schedules.
        """

    def agent(self) -> Agent: ...


def scheduled(first: float, last: float, done: float) -> float:
    return first + (last - first) * done
