"""PQN: Q-learning with no replay buffer and no target network, to be read from top to bottom.

The network's value is the Q-value of the best action, and its logits say how much worse each other
action is. So the likeliest move has the highest Q, and the trained network plays as any policy
does.

PQN: Gallici et al., 2024, https://arxiv.org/abs/2407.04811

Advantage learning: Bellemare et al., "Increasing the Action Gap: New Operators for Reinforcement
Learning", AAAI 2016.
"""

from collections.abc import Mapping

import numpy as np
from torch import Tensor

from fcgym.arrays import Array
from fcgym_agents.networks.protocol import Output
from fcgym_agents.training.rollouts import Rollout, RolloutTrainer
from fcgym_agents.training.trainer import scheduled


class PQN(RolloutTrainer):
    """Q-learning with no replay buffer or target network, configured by the config's `pqn` section.

    This is [PQN](https://arxiv.org/abs/2407.04811) (Gallici et al., 2024), with Q(lambda) targets.
    It explores by sampling from softmax(Q / temperature), and learns only from the fraction
    `pqn.keep` of each rollout whose returns differ most from the values. To change the algorithm,
    subclass it and override `annotate` and `loss`.
    """

    _advantage_learning = 0.0

    def setup(self, advantage_learning: float = 0.0) -> None:
        """Deal the first `pqn.envs` games, and set the strength of advantage learning.

        Args:
            advantage_learning: the fraction of an action's gap to the best Q-value by which its
                target is lowered (Bellemare et al., "Increasing the Action Gap", AAAI 2016). It is
                at least 0 and less than 1, and comes from the config's `algorithm_args`.
        """
        if not 0 <= advantage_learning < 1:
            raise ValueError("advantage_learning is at least 0, and less than 1")
        self._advantage_learning = advantage_learning
        self.games = self.curriculum.new_games(self.config.pqn.envs)

    def iterate(self, progress: float) -> tuple[int, dict[str, float]]:
        """Collect one rollout and learn from it. Return the number of env steps and the metrics.

        `progress` is the fraction of the run that is done, and anneals the exploration temperature.
        """
        pqn = self.config.pqn
        self._temperature = scheduled(pqn.temperature, pqn.final_temperature, progress)
        rollout, last_values = self._collect(pqn)
        returns = rollout["returns"] = lambda_returns(rollout, last_values, pqn.gamma, pqn.q_lambda)
        return returns.size, self._learn(rollout, returns - rollout["values"], pqn.keep, pqn.epochs)

    def q_values(self, output: Output) -> Tensor:
        """Return the Q-values (n, 260) of a network's output. An illegal action's is very low.

        An action's Q-value is the position's value, less `pqn.advantage_scale` times the gap
        between the largest legal logit and that action's logit.
        """
        shortfalls = output.log_probs - output.log_probs.amax(dim=1, keepdim=True)
        return output.values[:, None] + self.config.pqn.advantage_scale * shortfalls

    def _choose(self, output: Output) -> Tensor:
        return output._replace(log_probs=self.q_values(output) / self._temperature).sample()

    def loss(self, output: Output, batch: Mapping[str, Tensor]) -> Tensor:
        """Return a minibatch's loss: the mean squared error of the played actions' Q-values.

        Args:
            output: the network's current output for the minibatch's n positions.
            batch: tensors (n, ...) by name: `observations`, `masks`, `actions`, `rewards`, `ends`
                (terminated or truncated), the Q(lambda) `returns`, the network's `log_probs` of the
                actions and `values` from when the steps were played, and what `annotate` returned.
        """
        q_values = self.q_values(output).gather(1, batch["actions"][:, None])[:, 0]
        # Advantage learning widens the gaps between moves, so that noise reorders them less.
        gaps = (output.values - q_values).detach()
        targets = batch["returns"] - self._advantage_learning * gaps
        loss = (q_values - targets).square().mean()
        self._terms = {"value_loss": loss}
        return loss


def lambda_returns(rollout: Rollout, last_values: Array, gamma: float, q_lambda: float) -> Array:
    """Return Peng's Q(lambda) targets (rollout_steps, envs), which bootstrap from the best Q."""
    returns = np.empty_like(rollout["values"])
    next_values = next_returns = last_values
    for t in reversed(range(len(returns))):
        ahead = (1 - q_lambda) * next_values + q_lambda * next_returns
        returns[t] = rollout["rewards"][t] + gamma * ~rollout["ends"][t] * ahead
        next_values, next_returns = rollout["values"][t], returns[t]
    return returns
