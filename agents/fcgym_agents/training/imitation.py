"""Imitation: learn the moves of the solver's short solutions, and how many are left."""

import numpy as np
import torch
from torch.nn import functional

from fcgym import GameBatch
from fcgym_agents.layout import Array
from fcgym_agents.training.config import Config
from fcgym_agents.training.dataset import NO_ACTION, Dataset, demonstrations, for_the_solver
from fcgym_agents.training.trainer import Trainer, means, refuse_win_rates

_DISTANCE_WEIGHT = 0.1


class ImitationTrainer(Trainer):
    """Its settings are the config's `teacher`."""

    learns_distances = True

    @classmethod
    def check(cls, config: Config) -> None:
        super().check(config)
        refuse_win_rates(config)

    def iterate(self, done: float) -> tuple[int, dict[str, float]]:
        dataset = self.gather(self.curriculum.new_games(self.config.teacher.games))
        if not len(dataset.games):
            raise ValueError(
                "the teacher found nothing to teach: these deals are lost, or won as dealt"
            )
        # Take-backs are on show even where the teacher never makes one, so that they rank low.
        dataset = dataset._replace(games=dataset.games.with_options(take_back=True))
        rows = np.arange(len(dataset.games))
        logged = [self._learn(dataset, batch) for batch in self.minibatches(rows)]
        return len(rows), means(logged)

    def gather(self, games: GameBatch) -> Dataset:
        return demonstrations(for_the_solver(games), self.config.teacher.beam_width)

    def _learn(self, dataset: Dataset, rows: Array) -> dict[str, float]:
        games = dataset.games.take(rows)
        output = self.forward(games.observe(), games.masks())
        actions, distances, fatal = (self.tensor(labels[rows]) for labels in dataset[1:])
        risk = (output.probabilities() * fatal).sum(dim=1).clamp(max=0.999)
        terms = {
            "move_loss": -(output.log_prob(actions.clamp(min=0)) * (actions != NO_ACTION)).mean(),
            "distance_loss": functional.smooth_l1_loss(output.distances, distances.float(), beta=4),
            "verdict_loss": -torch.log1p(-risk).mean(),
        }
        self.descend(
            terms["move_loss"]
            + _DISTANCE_WEIGHT * terms["distance_loss"]
            + self.config.teacher.verdict_weight * terms["verdict_loss"]
        )
        return {name: term.item() for name, term in terms.items()}
