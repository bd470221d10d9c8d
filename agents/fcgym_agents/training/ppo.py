"""MaskablePPO from sb3-contrib, a rollout at a time."""

from collections.abc import Generator
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples
from stable_baselines3.common.logger import Logger

from fcgym.evaluation import Agent
from fcgym.kernels.rules import N_ACTIONS
from fcgym_agents.network import best_device
from fcgym_agents.policy import MaskablePPOAgent, PolicyAgent
from fcgym_agents.sb3_policy import CardPolicy
from fcgym_agents.training.config import Config
from fcgym_agents.training.optimiser import OPTIMISERS
from fcgym_agents.training.practice import PracticeEnv
from fcgym_agents.training.trainer import scheduled


class _LeanBuffer(MaskableRolloutBuffer):
    """Keeps masks as bool, and neither reallocates nor transposes the observations."""

    def reset(self) -> None:
        if not hasattr(self, "observations"):
            super().reset()
            self.mask_dims = N_ACTIONS
            self.action_masks = np.ones((self.buffer_size, self.n_envs, N_ACTIONS), np.bool_)
        self.pos, self.full = 0, False

    def get(  # type: ignore[override]
        self, batch_size: int | None = None
    ) -> Generator[MaskableRolloutBufferSamples, None, None]:
        scalars = (self.actions, self.values, self.log_probs, self.advantages, self.returns)
        columns = [
            self.observations.reshape(-1, *self.obs_shape),
            *(array.reshape(-1) for array in scalars),
            self.action_masks.reshape(-1, N_ACTIONS),
        ]
        order = np.random.permutation(len(columns[0]))  # noqa: NPY002 (SB3 seeds this one)
        for rows in np.array_split(order, max(len(order) // (batch_size or len(order)), 1)):
            taken = (self.to_torch(column.take(rows, axis=0), copy=False) for column in columns)
            yield MaskableRolloutBufferSamples(*taken)


class _Model(MaskablePPO):
    def _update_info_buffer(self, infos: list[dict[str, Any]], dones: Any = None) -> None:
        """SB3 reads every env's info on every step, for statistics that the env already keeps."""


class PPOTrainer:
    def __init__(self, config: Config) -> None:
        self._config, ppo = config, config.ppo
        self._env = PracticeEnv(config)
        self._learning_rate = config.optimiser.learning_rate
        is_ours = config.network.kind == "cards"
        self._model = _Model(
            CardPolicy if is_ours else "MlpPolicy",
            self._env,
            learning_rate=lambda _: self._learning_rate,
            n_steps=ppo.rollout_steps,
            batch_size=config.optimiser.batch_size,
            n_epochs=ppo.epochs,
            gamma=ppo.gamma,
            gae_lambda=ppo.gae_lambda,
            clip_range=ppo.clip_range,
            vf_coef=ppo.value_weight,
            rollout_buffer_class=_LeanBuffer,
            policy_kwargs={
                "optimizer_class": OPTIMISERS[config.optimiser.kind],
                "optimizer_kwargs": {"weight_decay": config.optimiser.weight_decay},
                **({"network": config.network.shape()} if is_ours else {}),
            },
            device=best_device(),
        )
        self._model.set_logger(Logger(None, []))
        policy = self._model.policy
        self.network: torch.nn.Module = policy.network if isinstance(policy, CardPolicy) else policy
        self.optimiser = policy.optimizer

    def reseed(self, seed: int) -> None:
        self._model.set_random_seed(seed)
        self._model._last_obs = None  # makes `learn` reset the env

    def iterate(self, done: float) -> tuple[int, dict[str, float]]:
        model, ppo, rates = self._model, self._config.ppo, self._config.optimiser
        self._learning_rate = scheduled(rates.learning_rate, rates.final_learning_rate, done)
        model.ent_coef = scheduled(ppo.entropy_weight, ppo.final_entropy_weight, done)
        steps = ppo.envs * ppo.rollout_steps
        model.learn(steps, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        metrics = {name: float(value) for name, value in model.logger.name_to_value.items()}
        if self._env.wins:
            metrics["train/win_rate"] = float(np.mean(self._env.wins))
            self._env.wins.clear()
        return steps, metrics

    def agent(self) -> Agent:
        policy, env = self._model.policy, self._config.env
        if isinstance(policy, CardPolicy):
            return PolicyAgent(policy.network, env.mask_repeats)
        return MaskablePPOAgent(policy, env.observation, env.mask_repeats)
