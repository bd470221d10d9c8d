"""Proximal policy optimisation with masked actions, to be read from top to bottom.

A round plays `rollout_steps` in each of `envs` games, works out how much better each action
turned out than expected, and makes the better ones likelier. rollouts.py has the two loops.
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
    """Our PPO, with the config's `ppo` as its settings. Override `annotate` and `loss`."""

    def setup(self) -> None:
        """Deal the first games."""
        self.games = self.curriculum.new_games(self.config.ppo.envs)

    def iterate(self, progress: float) -> tuple[int, dict[str, float]]:
        """Play one round, and learn from it."""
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
        """Of one minibatch.

        `batch` has what `annotate` returned, and `observations`, `masks`, `actions`, `rewards`,
        `ends`, `advantages`, `returns`, and the `log_probs` and `values` of when it was played.
        """
        ppo = self.config.ppo
        terms = self._terms = losses(output, batch, ppo.clip_range)
        loss = terms["policy_loss"] + ppo.value_weight * terms["value_loss"]
        return loss - self._entropy_weight * terms["entropy"]


def generalised_advantages(
    rollout: Rollout, last_values: Array, gamma: float, gae_lambda: float
) -> Array:
    """(rollout_steps, envs): the discounted sums of the errors in the values."""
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
