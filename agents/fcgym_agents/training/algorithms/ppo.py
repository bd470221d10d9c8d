"""Proximal policy optimisation with masked actions, to be read from top to bottom.

An iteration plays `rollout_steps` in each of `envs` games, estimates the advantages by GAE, and
optimises the clipped objective on the steps with the largest absolute advantages (advantage
filtering, `ppo.keep`). training/rollouts.py has the loops that collect and learn.

    PPO: https://arxiv.org/abs/1707.06347
    GAE: https://arxiv.org/abs/1506.02438
    Invalid action masking: https://arxiv.org/abs/2006.14171
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from fcgym.arrays import Array
from fcgym_agents.networks.protocol import Output
from fcgym_agents.training.rollouts import Rollout, RolloutTrainer
from fcgym_agents.training.trainer import scheduled


class PPO(RolloutTrainer):
    """Proximal policy optimisation with action masks, configured by the config's `ppo` section.

    This is [PPO](https://arxiv.org/abs/1707.06347) with [GAE](https://arxiv.org/abs/1506.02438) and
    [invalid action masking](https://arxiv.org/abs/2006.14171). It adds advantage filtering: only
    the fraction `ppo.keep` of each rollout, the steps with the largest absolute advantages, is
    learned from. To change the algorithm, subclass it and override `annotate` and `loss`.
    """

    def setup(self) -> None:
        """Deal the first `ppo.envs` games."""
        self.games = self.curriculum.new_games(self.config.ppo.envs)

    def iterate(self, progress: float) -> tuple[int, dict[str, float]]:
        """Collect one rollout and learn from it. Return the number of env steps and the metrics.

        `progress` is the fraction of the run that is done, and anneals the entropy coefficient.
        """
        ppo = self.config.ppo
        self._entropy_weight = scheduled(ppo.entropy_weight, ppo.final_entropy_weight, progress)
        rollout, last_values = self._collect(ppo)
        advantages = generalised_advantages(rollout, last_values, ppo.gamma, ppo.gae_lambda)
        returns = advantages + rollout["values"]
        rollout |= {"advantages": advantages, "returns": returns}
        metrics = self._learn(rollout, advantages, ppo.keep, ppo.epochs)
        explained_variance = 1 - advantages.var() / max(returns.var(), 1e-12)
        return advantages.size, metrics | {"train/explained_variance": float(explained_variance)}

    def _choose(self, output: Output) -> Tensor:
        return output.sample()

    def loss(self, output: Output, batch: Mapping[str, Tensor]) -> Tensor:
        """Return a minibatch's loss: clipped policy loss plus value loss, less an entropy bonus.

        Args:
            output: the network's current output for the minibatch's n positions.
            batch: tensors (n, ...) by name: `observations`, `masks`, `actions`, `rewards`, `ends`
                (terminated or truncated), `advantages`, `returns`, the `log_probs` of the actions
                and the `values` from when the steps were played, and what `annotate` returned.
        """
        ppo = self.config.ppo
        terms = self._terms = losses(output, batch, ppo.clip_range)
        loss = terms["policy_loss"] + ppo.value_weight * terms["value_loss"]
        return loss - self._entropy_weight * terms["entropy"]


def generalised_advantages(
    rollout: Rollout, last_values: Array, gamma: float, gae_lambda: float
) -> Array:
    """Return the GAE advantages (rollout_steps, envs): discounted sums of the TD errors."""
    advantages = np.empty_like(rollout["values"])
    next_values, next_advantages = last_values, np.zeros_like(last_values)
    for t in reversed(range(len(advantages))):
        discount = gamma * ~rollout["ends"][t]
        error = rollout["rewards"][t] + discount * next_values - rollout["values"][t]
        advantages[t] = error + discount * gae_lambda * next_advantages
        next_values, next_advantages = rollout["values"][t], advantages[t]
    return advantages


def losses(output: Output, batch: Mapping[str, Tensor], clip_range: float) -> dict[str, Tensor]:
    """A minibatch's three losses, and two measures of how far the policy has moved."""
    advantages = batch["advantages"]
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    log_ratio = output.log_prob(batch["actions"]) - batch["log_probs"]
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
    return {
        "policy_loss": -torch.min(advantages * ratio, advantages * clipped).mean(),
        "value_loss": (output.values - batch["returns"]).square().mean(),
        "entropy": output.entropy().mean(),
        "approx_kl": (ratio - 1 - log_ratio).mean(),
        "clip_fraction": (ratio != clipped).float().mean(),
    }
