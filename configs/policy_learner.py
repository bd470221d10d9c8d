"""The learner of the shipped `policy`: PQN with three more terms in its loss.

- It imitates the solver's beam search, less and less.
- In most games with four cells it learns to avoid moves that repeat a position, so that it also
  wins where repeats are not masked.
- After about a third of the run, it learns to avoid moves that the solver quickly proves fatal. It
  plays those too seldom to learn of them from rewards, yet they cause many losses with four cells.
"""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from fcgym import GameBatch
from fcgym.arrays import Array
from fcgym.env import N_ACTIONS
from fcgym.kernels.network import MASKED
from fcgym_agents.training import PQN, Output
from fcgym_agents.training.rollouts import Rollout, most_surprising

BEAM_WIDTH = 24
ADVICE_WEIGHT = 0.004
ADVICE_TEMPERATURE = 0.05
DISTANCE_WEIGHT = 0.025

REPEAT_WEIGHT = 0.015
REPEAT_TEMPERATURE = 0.02
REPEAT_PRIORITY = 0.3
"""What wanting a repeat adds to a step's error, when the steps to learn from are chosen."""

FATAL_FROM_PROGRESS = 0.37
FATAL_NODES = 20
FATAL_WEIGHT = 0.04
FATAL_TEMPERATURE = 0.05
FATAL_PRIORITY = 0.5


def fatal_moves(games: GameBatch) -> tuple[Array, Array]:
    """Return the rows and actions of the moves proved to lose, where some other move may win."""
    rows, actions, children, _ = games.children()
    is_lost = children.with_options(mask_repeats=False).solve(FATAL_NODES).unsolvable
    is_fatal = is_lost & np.isin(rows, rows[~is_lost])
    return rows[is_fatal], actions[is_fatal]


class AdvisedPQN(PQN):
    def iterate(self, progress: float) -> tuple[int, dict[str, float]]:
        # The solver's short wins leave no room for error, so the rewards get the last word.
        self._advice_weight = ADVICE_WEIGHT * (1 - progress)
        self._avoids_fatal_moves = progress >= FATAL_FROM_PROGRESS
        self._positions: list[GameBatch] = []
        self._extra_priorities: list[Array] = []
        return super().iterate(progress)

    def annotate(self, games: GameBatch) -> Mapping[str, ArrayLike]:
        self._positions.append(games.take(slice(None)))
        self._safe_moves = np.ones((len(games), N_ACTIONS), np.bool_)
        if self._avoids_fatal_moves:
            self._safe_moves[fatal_moves(games)] = False
        return {"new_moves": games.masks(), "safe_moves": self._safe_moves}

    def _masks(self, games: GameBatch) -> Array:
        """The network is offered the repeats too, in seven of eight deals with four cells."""
        masks = games.masks()
        shows_repeats = (games.free_cells == 4) & (games.deals % 8 != 0)
        masks[shows_repeats] = games.take(shows_repeats).with_options(mask_repeats=False).masks()
        return masks

    def _choose(self, output: Output) -> Tensor:
        """A repeat is never played, so no game is spent walking in circles."""
        new_moves = self.tensor(self.games.masks())
        repeats = 1 - torch.exp(-self._cross_entropy(new_moves, output, REPEAT_TEMPERATURE))
        risks = self._cross_entropy(self.tensor(self._safe_moves), output, FATAL_TEMPERATURE)
        priorities = REPEAT_PRIORITY * repeats + FATAL_PRIORITY * risks
        self._extra_priorities.append(priorities.cpu().numpy())
        log_probs = output.log_probs.masked_fill(~new_moves, MASKED)
        return super()._choose(output._replace(log_probs=log_probs))

    def _cross_entropy(self, moves: Tensor, output: Output, temperature: float) -> Tensor:
        """Return minus the log of the probability that softmax(Q / temperature) gives `moves`."""
        log_probs = (self.q_values(output) / temperature).log_softmax(dim=1)
        return -log_probs.masked_fill(~moves, MASKED).logsumexp(dim=1)

    def _learn(
        self, rollout: Rollout, surprises: Array, keep: float, epochs: int
    ) -> dict[str, float]:
        """The beam search is asked only about the steps that are learned from."""
        priorities = np.abs(surprises) + np.stack(self._extra_priorities)
        kept = most_surprising(priorities, keep)
        wins = GameBatch.concatenate(self._positions).take(kept).solve(beam_width=BEAM_WIDTH)
        advice, distances = np.zeros((2, *surprises.shape), np.int64)
        if wins.lengths.any():
            advice.flat[kept] = wins.actions[:, 0].clip(min=0)
            distances.flat[kept] = wins.lengths
        labelled = rollout | {"advice": advice, "distances": distances}
        return super()._learn(labelled, priorities, keep, epochs)

    def loss(self, output: Output, batch: Mapping[str, Tensor]) -> Tensor:
        value_loss = super().loss(output, batch)
        advice_loss = self._advice_loss(output, batch["advice"], batch["distances"].float())
        repeat_loss = self._cross_entropy(batch["new_moves"], output, REPEAT_TEMPERATURE).mean()
        fatal_loss = self._cross_entropy(batch["safe_moves"], output, FATAL_TEMPERATURE).mean()
        self._terms["advice_loss"] = advice_loss
        self._terms["repeat_loss"] = repeat_loss
        self._terms["fatal_loss"] = fatal_loss
        avoidance_loss = REPEAT_WEIGHT * repeat_loss + FATAL_WEIGHT * fatal_loss
        return value_loss + self._advice_weight * advice_loss + avoidance_loss

    def _advice_loss(self, output: Output, advice: Tensor, distances: Tensor) -> Tensor:
        """`distances` are the lengths of the beam's wins, and 0 where it found none."""
        log_probs = (self.q_values(output) / ADVICE_TEMPERATURE).log_softmax(dim=1)
        move_losses = -log_probs.gather(1, advice[:, None])[:, 0]
        distance_losses = smooth_l1_loss(output.distances, distances, reduction="none", beta=4)
        losses = move_losses + DISTANCE_WEIGHT * distance_losses
        return torch.where(distances > 0, losses, 0).mean()
