"""The games that PPO trains on. A good agent learns most from the few that it loses."""

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from fcgym.env.sb3 import FreeCellVecEnv
from fcgym.kernels.episodes import SKIP
from fcgym.kernels.jit import Array
from fcgym_agents.training.config import Config


class PracticeEnv(FreeCellVecEnv):
    """Applies `practice_cells` and `ppo.retry_lost`, and notes which games are won."""

    def __init__(self, config: Config) -> None:
        super().__init__(config.ppo.envs, **config.env.model_dump())
        self._batch, self._retry_chance = self._env._batch, config.ppo.retry_lost
        self._batch.episodes["n_cells"] = np.resize(config.cells_of_games(), self.num_envs)
        self.wins: list[bool] = []

    def reset(self) -> Array:
        self._rng = np.random.default_rng(self._seeds[0])
        return super().reset()

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = super().step_wait()
        assert isinstance(observations, np.ndarray)
        requests = np.full(self.num_envs, SKIP)
        for index in np.flatnonzero(dones).tolist():
            self.wins.append(infos[index]["is_success"])
            if not self.wins[-1] and self._rng.random() < self._retry_chance:
                requests[index] = infos[index]["deal"]
        retried = np.flatnonzero(requests != SKIP)
        if len(retried):
            self._batch.reset(requests)
            observations[retried] = self._batch.encoding.of(self._batch.positions.take(retried))
        return observations, rewards, dones, infos
