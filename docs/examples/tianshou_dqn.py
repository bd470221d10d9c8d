"""DQN in Tianshou, which reads the keys "obs" and "mask"."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from easy_game import ENV_ID, OPTIONS, action_scorer, critic, win_rate
from tianshou.algorithm.modelfree.dqn import DQN, DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from torch import Tensor, nn

from fcgym.env import mask_in_observation


class DuelingNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.scorer, self.value = action_scorer(), critic()

    def forward(self, obs: Any, state: None = None, info: Any = None) -> tuple[Tensor, None]:
        cards = torch.as_tensor(obs)
        return self.value(cards) + 0.1 * self.scorer(cards), state


def make_env() -> gym.Env[Any, Any]:
    return mask_in_observation(gym.make(ENV_ID, **OPTIONS), "obs", "mask")


def main() -> None:
    torch.manual_seed(0)
    np.random.seed(0)  # noqa: NPY002 (Tianshou explores with this one)
    envs, network = DummyVectorEnv([make_env] * 16), DuelingNetwork()
    envs.seed(0)
    policy = DiscreteQLearningPolicy(
        model=network, action_space=make_env().action_space, eps_training=0.2
    )
    algorithm = DQN(
        policy=policy,
        optim=AdamOptimizerFactory(lr=2e-3),
        gamma=0.9,
        n_step_return_horizon=3,
        target_update_freq=50,
    )
    collector = Collector(algorithm, envs, VectorReplayBuffer(20_000, 16), exploration_noise=True)

    print(f"before: {win_rate(network.scorer):.1%}")
    algorithm.run_training(
        OffPolicyTrainerParams(
            training_collector=collector,
            max_epochs=1,
            epoch_num_steps=15_000,
            collection_step_num_env_steps=64,
            update_step_num_gradient_steps_per_sample=1 / 16,
            batch_size=128,
            show_progress=False,
            verbose=False,
        )
    )
    print(f"after: {win_rate(network.scorer):.1%}")


if __name__ == "__main__":
    main()
