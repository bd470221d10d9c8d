"""A learner for `1M-solver`: PPO that also imitates the solver, less and less."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from fcgym import GameBatch
from fcgym_agents.training import PPO, Output

BEAM_WIDTH = 24
MOVE_WEIGHT = 0.2
DISTANCE_WEIGHT = 0.005


class WithAdvice(PPO):
    def iterate(self, done: float) -> tuple[int, dict[str, float]]:
        # The solver's short wins leave no room for error, so the rewards get the last word.
        self.trust = 1 - done
        return super().iterate(done)

    def annotate(self, games: GameBatch) -> Mapping[str, ArrayLike]:
        """The first move and the length of a short win. Where none is found, both are 0."""
        wins = games.solve(beam_width=BEAM_WIDTH)
        advice = wins.actions[:, 0].clip(min=0) if wins.lengths.any() else np.zeros(len(games), int)
        return {"advice": advice, "distances": wins.lengths}

    def loss(self, output: Output, batch: Mapping[str, Tensor]) -> Tensor:
        distances = batch["distances"].float()
        move_losses = -output.log_prob(batch["advice"])
        distance_losses = smooth_l1_loss(output.distances, distances, reduction="none", beta=4)
        losses = MOVE_WEIGHT * move_losses + DISTANCE_WEIGHT * distance_losses
        has_win = distances > 0
        return super().loss(output, batch) + self.trust * (losses * has_win).mean()
