"""A whole masked PPO in one file, on Gymnasium's vector env. Copy it and change it.

    fcgym benchmark ppo:train --track 1M --out ppo

It plays all four of the benchmark's tasks.

PPO: https://arxiv.org/abs/1707.06347. GAE: https://arxiv.org/abs/1506.02438.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

from fcgym.env import MAX_STEPS, N_RANKS
from fcgym.evaluation import Run
from fcgym_agents.network import GraphNetwork

ENVS = 128
ROLLOUT = 16
MINIBATCH = 128
KEPT = 1024  # advantage filtering: how many of a rollout's steps are learned from
LAYERS = 3
LAMBDA = 0.6
CLIP = 0.2
VALUE_WEIGHT = 4.0
ENTROPY_WEIGHT = 0.02
VALIDATIONS = 5


class Steps(NamedTuple):
    observations: Tensor
    masks: Tensor
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    rewards: Tensor
    ends: Tensor


def predict(network: nn.Module, observations: Tensor, masks: Tensor) -> tuple[Categorical, Tensor]:
    logits, values, _ = network(observations, masks)  # the network masks illegal actions
    return Categorical(logits=logits, validate_args=False), values


class Games:
    """The games in play. A win is followed by a game with one more rank, a loss by one fewer."""

    def __init__(self, run: Run, fewest_ranks: int, time_limit: int) -> None:
        options: dict[str, Any] = run.env_options | {"max_episode_steps": time_limit}
        self.envs = gym.make_vec(run.env_id, ENVS, autoreset_mode="Disabled", **options)
        self.fewest_ranks = fewest_ranks
        self.ranks = np.full(ENVS, fewest_ranks)
        self.won = np.zeros(ENVS, bool)
        # Game i gets the seed plus i, so runs need seeds that lie far enough apart.
        observations, info = self.envs.reset(seed=run.seed * ENVS, options={"ranks": self.ranks})
        self._see(observations, info["action_mask"])

    def step(self, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        observations, rewards, terminated, truncated, info = self.envs.step(actions.numpy())
        self._see(observations, info["action_mask"])
        self.won = info["is_success"]
        return torch.tensor(rewards).float(), torch.tensor(terminated), torch.tensor(truncated)

    def restart(self, ends: Tensor) -> None:
        change = np.where(self.won, 1, -1) * ends.numpy()
        self.ranks = np.clip(self.ranks + change, self.fewest_ranks, N_RANKS)
        options = {"reset_mask": ends.numpy(), "ranks": self.ranks}
        observations, info = self.envs.reset(options=options)
        self._see(observations, info["action_mask"])

    def _see(self, observations: np.ndarray, masks: np.ndarray) -> None:
        self.observations = torch.as_tensor(observations)
        self.masks = torch.as_tensor(masks).bool()


@torch.no_grad()
def play(network: nn.Module, games: Games, gamma: float) -> tuple[Steps, Tensor]:
    """Return a rollout, each part (ROLLOUT, ENVS, ...), and the values of its last positions."""
    steps = []
    for _ in range(ROLLOUT):
        observations, masks = games.observations, games.masks
        policy, values = predict(network, observations, masks)
        actions = policy.sample()
        rewards, terminated, truncated = games.step(actions)
        # The time limit is no part of the game, so a truncated game bootstraps from its value.
        if (cut_off := truncated & ~terminated).any():
            _, cut_off_values = predict(network, games.observations[cut_off], games.masks[cut_off])
            rewards[cut_off] += gamma * cut_off_values
        if (ends := terminated | truncated).any():
            games.restart(ends)
        log_probs = policy.log_prob(actions)
        steps.append(Steps(observations, masks, actions, log_probs, values, rewards, ends))
    _, last_values = predict(network, games.observations, games.masks)
    return Steps(*map(torch.stack, zip(*steps, strict=True))), last_values


def advantages_of(steps: Steps, last_values: Tensor, gamma: float) -> Tensor:
    """Return the advantages, by generalised advantage estimation (GAE)."""
    advantages = torch.zeros_like(steps.values)
    future = last_values
    for t in reversed(range(ROLLOUT)):
        advantages[t] = steps.rewards[t] + gamma * ~steps.ends[t] * future - steps.values[t]
        future = steps.values[t] + LAMBDA * advantages[t]
    return advantages


def loss_of(network: nn.Module, steps: Steps, advantages: Tensor) -> Tensor:
    policy, values = predict(network, steps.observations, steps.masks)
    ratio = (policy.log_prob(steps.actions) - steps.log_probs).exp()
    gains = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    policy_loss = -torch.min(gains * ratio, gains * ratio.clamp(1 - CLIP, 1 + CLIP)).mean()
    value_loss = (steps.values + advantages - values).square().mean()
    entropy = policy.entropy().mean()
    loss: Tensor = policy_loss + VALUE_WEIGHT * value_loss - ENTROPY_WEIGHT * entropy
    return loss


def new_optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices, and Adam for the rest."""
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for tensor in network.parameters():
        is_matrix = tensor.ndim == 2 and min(tensor.shape) >= 16
        (matrices if is_matrix else others).append(tensor)
    muon = torch.optim.Muon(matrices, weight_decay=0.03, adjust_lr_fn="match_rms_adamw")
    return [muon, torch.optim.Adam(others)]


def learn(
    network: nn.Module, optimisers: list[torch.optim.Optimizer], steps: Steps, advantages: Tensor
) -> None:
    steps = Steps(*(part.flatten(0, 1) for part in steps))
    advantages = advantages.flatten()
    # Most moves change nothing, so learn only from the largest absolute advantages.
    kept = advantages.abs().topk(KEPT).indices
    for rows in kept[torch.randperm(KEPT)].split(MINIBATCH):
        minibatch = Steps(*(part[rows] for part in steps))
        network.zero_grad()
        loss_of(network, minibatch, advantages[rows]).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        for optimiser in optimisers:
            optimiser.step()


def train(
    run: Run,
    learning_rate: float = 4e-3,
    as_agent: Callable[[nn.Module], Any] = lambda network: network,
) -> Any:
    """Train a network, which the benchmark can play as it is. tree_search.py passes `as_agent`."""
    torch.manual_seed(run.seed)
    if run.task == "Raw":
        # Only a win is rewarded, and random play wins only small games. Moves may repeat, so a
        # short time limit and a steep discount keep the agent from going round in circles.
        games = Games(run, fewest_ranks=4, time_limit=120)
        gamma = 0.97
    else:
        games = Games(run, fewest_ranks=N_RANKS, time_limit=MAX_STEPS)
        gamma = 0.997
    network = GraphNetwork(games.envs.single_observation_space, mixing_layers=LAYERS)
    optimisers = new_optimisers(network)

    budget = run.steps or 1_000_000  # the open tracks set none
    n_iterations = budget // (ENVS * ROLLOUT)
    for stage in np.array_split(np.arange(n_iterations), VALIDATIONS):
        for iteration in stage:
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = learning_rate * (1 - iteration / n_iterations)
            steps, last_values = play(network, games, gamma)
            learn(network, optimisers, steps, advantages_of(steps, last_values, gamma))
        run.validate(as_agent(network), (stage[-1] + 1) * ENVS * ROLLOUT)
    return as_agent(network)
