"""A whole masked PPO in one file, on `gym.make_vec`. Copy it and change it.

python docs/examples/ppo.py [STEPS]
"""

import sys
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

from fcgym.evaluation import evaluate

TASK = "FreeCell-Mini-v0"
ENVS, ROLLOUT, MINIBATCH, EPOCHS = 128, 16, 256, 1
LEARNING_RATE, GAMMA, LAMBDA, CLIP, VALUE_WEIGHT, ENTROPY_WEIGHT = 5e-3, 0.99, 0.8, 0.2, 0.5, 0.01


class Agent(nn.Module):
    """One small network serves all 52 cards, and scores each card's five actions."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.card = nn.Sequential(nn.Linear(32, width), nn.ReLU())
        self.actor = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 5))
        self.critic = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Categorical, Tensor]:
        cards = self.card(observations)
        logits = self.actor(cards).flatten(1).masked_fill(masks == 0, -1e8)
        return Categorical(logits=logits, validate_args=False), self.critic(cards.mean(1))[:, 0]

    @torch.no_grad()
    def act(self, observations: Any, masks: Any) -> Any:
        """What the harness calls."""
        return self(torch.as_tensor(observations), torch.as_tensor(masks))[0].mode.numpy()


def train(agent: Agent, steps: int) -> None:
    envs = gym.make_vec(f"fcgym:{TASK}", ENVS, autoreset_mode="SameStep")
    optimiser = torch.optim.Adam(agent.parameters(), LEARNING_RATE)
    observation, info = envs.reset(seed=0)
    n_rounds = max(steps // (ENVS * ROLLOUT), 1)
    for done in range(n_rounds):
        # Play.
        rollout = []
        with torch.no_grad():
            for _ in range(ROLLOUT):
                seen = torch.as_tensor(observation), torch.as_tensor(info["action_mask"])
                policy, value = agent(*seen)
                action = policy.sample()
                observation, rewards, terminated, truncated, info = envs.step(action.numpy())
                # The time limit is no part of the game: a cut-off episode keeps its prospects.
                for i in np.flatnonzero(truncated & ~terminated):
                    last = info["final_obs"][i], info["final_info"]["action_mask"][i]
                    rewards[i] += GAMMA * agent(*(torch.as_tensor(a)[None] for a in last))[1].item()
                outcome = torch.as_tensor(np.array([rewards, terminated | truncated], np.float32))
                rollout.append((*seen, action, policy.log_prob(action), value, *outcome))
            next_value = agent(*map(torch.as_tensor, (observation, info["action_mask"])))[1]
        *inputs, values, earned, ends = (torch.stack(part) for part in zip(*rollout, strict=True))

        # Estimate how much better than expected each action was.
        advantages, advantage = torch.zeros_like(values), torch.zeros(ENVS)
        for t in reversed(range(ROLLOUT)):
            discount = GAMMA * (1 - ends[t])
            error = earned[t] + discount * next_value - values[t]
            advantages[t] = advantage = error + discount * LAMBDA * advantage
            next_value = values[t]

        # Learn.
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - done / n_rounds)
        batch = [part.flatten(0, 1) for part in (*inputs, advantages, advantages + values)]
        for _ in range(EPOCHS):
            for rows in torch.randperm(ENVS * ROLLOUT).split(MINIBATCH):
                observations, masks, actions, log_probs, gains, returns = (p[rows] for p in batch)
                policy, value = agent(observations, masks)
                ratio = (policy.log_prob(actions) - log_probs).exp()
                gains = (gains - gains.mean()) / (gains.std() + 1e-8)
                loss = -torch.min(gains * ratio, gains * ratio.clamp(1 - CLIP, 1 + CLIP)).mean()
                loss += VALUE_WEIGHT * (value - returns).square().mean()
                loss -= ENTROPY_WEIGHT * policy.entropy().mean()
                optimiser.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
                optimiser.step()


def win_rate(agent: Agent) -> float:
    result = evaluate({"ppo": agent}, "32001-32500", env=TASK, explain=False)
    return float(result.summary["agents"]["ppo"]["win_rate"])


if __name__ == "__main__":
    torch.manual_seed(0)
    learner = Agent()
    print(f"before: {win_rate(learner):.1%}")
    train(learner, int(sys.argv[1]) if sys.argv[1:] else 300_000)
    print(f"after: {win_rate(learner):.1%}")
