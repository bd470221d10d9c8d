"""PQN: Q-learning with no replay buffer and no target network, to be read from top to bottom.

The network's value is that of the best action, and its logits say how much worse each other one
is. So the likeliest move is the one of the highest Q, and a run plays as any policy does.
"""

from collections.abc import Mapping

import numpy as np
from torch import Tensor

from fcgym.arrays import Array
from fcgym_agents.networks.protocol import Output
from fcgym_agents.training.rollouts import Rollout, RolloutTrainer
from fcgym_agents.training.trainer import scheduled


class PQN(RolloutTrainer):
    """Q-learning, with the config's `pqn` as its settings. Override `annotate` and `loss`."""

    _advantage_learning = 0.0

    def setup(self, advantage_learning: float = 0.0) -> None:
        """Deal the first games. The keyword comes from the config's `algorithm_args`."""
        if not 0 <= advantage_learning < 1:
            raise ValueError("advantage_learning is at least 0, and less than 1")
        self._advantage_learning = advantage_learning
        self.games = self.curriculum.new_games(self.config.pqn.envs)

    def iterate(self, progress: float) -> tuple[int, dict[str, float]]:
        """Play one round, and learn from it."""
        pqn = self.config.pqn
        self._temperature = scheduled(pqn.temperature, pqn.final_temperature, progress)
        rollout, last_values = self._collect(pqn)
        returns = rollout["returns"] = lambda_returns(rollout, last_values, pqn.gamma, pqn.q_lambda)
        return returns.size, self._learn(rollout, returns - rollout["values"], pqn.keep, pqn.epochs)

    def q_values(self, output: Output) -> Tensor:
        """(n, 260), and very low for an illegal action."""
        shortfalls = output.log_probs - output.log_probs.amax(dim=1, keepdim=True)
        return output.values[:, None] + self.config.pqn.advantage_scale * shortfalls

    def _choose(self, output: Output) -> Tensor:
        return output._replace(log_probs=self.q_values(output) / self._temperature).sample()

    def loss(self, output: Output, batch: Mapping[str, Tensor]) -> Tensor:
        """Of one minibatch.

        `batch` has what `annotate` returned, and `observations`, `masks`, `actions`, `rewards`,
        `ends`, `returns`, and the `log_probs` and `values` of when it was played.
        """
        q_values = self.q_values(output).gather(1, batch["actions"][:, None])[:, 0]
        # Advantage learning widens the gaps between moves, so that noise reorders them less.
        gaps = (output.values - q_values).detach()
        targets = batch["returns"] - self._advantage_learning * gaps
        loss = (q_values - targets).square().mean()
        self._terms = {"value_loss": loss}
        return loss


def lambda_returns(rollout: Rollout, last_values: Array, gamma: float, q_lambda: float) -> Array:
    """(rollout_steps, envs): Peng's Q(lambda), which mixes the best next Q with what followed."""
    returns = np.empty_like(rollout["values"])
    next_values = next_returns = last_values
    for t in reversed(range(len(returns))):
        ahead = (1 - q_lambda) * next_values + q_lambda * next_returns
        returns[t] = rollout["rewards"][t] + gamma * ~rollout["ends"][t] * ahead
        next_values, next_returns = rollout["values"][t], returns[t]
    return returns
