"""Proximal policy optimisation with masked actions, to be read from top to bottom.

A round plays `rollout_steps` in each of `envs` games, works out how much better each action
turned out than expected, and makes the better ones likelier.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fcgym import GameBatch
from fcgym.env import N_ACTIONS
from fcgym_agents.layout import Array
from fcgym_agents.networks.protocol import Output
from fcgym_agents.training.trainer import Trainer, means, scheduled

MAX_GRADIENT_NORM = 0.5


class Rollout(NamedTuple):
    """Each array begins with the axes (rollout_steps, envs)."""

    observations: Array
    masks: Array
    actions: Array
    log_probs: Array
    values: Array
    rewards: Array
    ends: Array
    """Whether the episode ended with this step."""


class PPOTrainer(Trainer):
    """Its settings are the config's `ppo`."""

    def setup(self) -> None:
        ppo = self.config.ppo
        self.games = self.curriculum.new_games(ppo.envs)
        space, shape = self.games.observation_space, (ppo.rollout_steps, ppo.envs)
        self.rollout = Rollout(
            observations=np.empty((*shape, *(space.shape or ())), space.dtype),
            masks=np.empty((*shape, N_ACTIONS), np.bool_),
            actions=np.empty(shape, np.int64),
            log_probs=np.empty(shape, np.float32),
            values=np.empty(shape, np.float32),
            rewards=np.empty(shape, np.float32),
            ends=np.empty(shape, np.bool_),
        )

    def iterate(self, done: float) -> tuple[int, dict[str, float]]:
        ppo, rollout = self.config.ppo, self.rollout
        last_values = self.collect()
        advantages = generalised_advantages(rollout, last_values, ppo.gamma, ppo.gae_lambda).ravel()
        steps = Rollout(*(array.reshape(-1, *array.shape[2:]) for array in rollout))
        returns = advantages + steps.values

        # Most moves of a good player change nothing. Learn from those that surprised it most.
        kept = np.argsort(-np.abs(advantages))[: max(round(ppo.keep * len(advantages)), 2)]
        entropy_weight = scheduled(ppo.entropy_weight, ppo.final_entropy_weight, done)
        logged = []
        for _ in range(ppo.epochs):
            for rows in self.minibatches(kept):
                output = self.forward(steps.observations[rows], steps.masks[rows])
                targets = (steps.actions, steps.log_probs, advantages, returns)
                terms = losses(output, ppo.clip_range, *(self.tensor(a[rows]) for a in targets))
                loss = terms["policy_loss"] + ppo.value_weight * terms["value_loss"]
                self.descend(loss - entropy_weight * terms["entropy"], MAX_GRADIENT_NORM)
                logged.append({name: term.item() for name, term in terms.items()})
        return len(advantages), means(logged) | {
            "train/explained_variance": float(1 - advantages.var() / max(returns.var(), 1e-12)),
        }

    def collect(self) -> Array:
        """Fill the rollout, and return the values of the positions that it stops in."""
        games, rollout = self.games, self.rollout
        for t in range(len(rollout.actions)):
            rollout.observations[t], rollout.masks[t] = games.observe(), games.masks()
            output = self.predict(rollout.observations[t], rollout.masks[t])
            actions = output.sample()
            rollout.actions[t] = actions.cpu().numpy()
            rollout.log_probs[t] = output.log_prob(actions).cpu().numpy()
            rollout.values[t] = output.values.cpu().numpy()

            self.curriculum.before_step(games)
            rollout.rewards[t] = games.step(rollout.actions[t])
            rollout.ends[t] = games.over | games.truncated
            # The time limit is no part of the game, so a cut-off episode bootstraps from the value.
            if (cut_off := games.truncated & ~games.over).any():
                values = self.values_of(games.take(cut_off))
                rollout.rewards[t, cut_off] += self.config.ppo.gamma * values
            if rollout.ends[t].any():
                self.curriculum.restart(games, np.flatnonzero(rollout.ends[t]))
        return self.values_of(games)

    def values_of(self, games: GameBatch) -> Array:
        return self.predict(games.observe(), games.masks()).values.cpu().numpy()

    def state_dict(self) -> dict[str, Any]:
        return {"games": self.games}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.games = state["games"]


def generalised_advantages(
    rollout: Rollout, last_values: Array, gamma: float, gae_lambda: float
) -> Array:
    """(rollout_steps, envs): the discounted sums of the errors in the values."""
    advantages = np.empty_like(rollout.values)
    next_values, next_advantages = last_values, np.zeros_like(last_values)
    for t in reversed(range(len(advantages))):
        discount = gamma * ~rollout.ends[t]
        error = rollout.rewards[t] + discount * next_values - rollout.values[t]
        advantages[t] = error + discount * gae_lambda * next_advantages
        next_values, next_advantages = rollout.values[t], advantages[t]
    return advantages


def losses(
    output: Output,
    clip_range: float,
    actions: Tensor,
    old_log_probs: Tensor,
    advantages: Tensor,
    returns: Tensor,
) -> dict[str, Tensor]:
    """A minibatch's three losses, and two measures of how far the policy has moved."""
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    log_ratio = output.log_prob(actions) - old_log_probs
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
    return {
        "policy_loss": -torch.min(advantages * ratio, advantages * clipped).mean(),
        "value_loss": (output.values - returns).square().mean(),
        "entropy": output.entropy().mean(),
        "approx_kl": (ratio - 1 - log_ratio).mean(),
        "clip_fraction": (ratio != clipped).float().mean(),
    }
