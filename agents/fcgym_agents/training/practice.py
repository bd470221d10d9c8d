"""The games that PPO trains on, weighted toward the positions where games are lost."""

from collections.abc import Callable

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from fcgym.env.sb3 import FreeCellVecEnv
from fcgym.kernels.episodes import DRAW, SKIP
from fcgym.kernels.jit import Array
from fcgym.kernels.position import COLUMN_PILES
from fcgym_agents.training.config import Config

_EASY_ROOM = 5
"""Free cells plus twice the empty columns. Few games are lost once they have this much."""


class PracticeEnv(FreeCellVecEnv):
    """Applies `practice_cells`, `ppo.skip_easy` and `ppo.retry_lost`.

    `values` gives the value of observations with their masks, for the games that are cut short.
    """

    def __init__(self, config: Config, values: Callable[[Array, Array], Array]) -> None:
        super().__init__(config.ppo.envs, **config.env.model_dump())
        self._batch, self._ppo, self._values = self._env._batch, config.ppo, values
        self._batch.episodes["n_cells"] = np.resize(config.cells_of_games(), self.num_envs)
        self._skips = np.arange(self.num_envs) < config.ppo.skip_easy * self.num_envs
        self.n_ended = self.n_lost = 0

    def reset(self) -> Array:
        self._rng = np.random.default_rng(self._seeds[0])
        return super().reset()

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = super().step_wait()
        assert isinstance(observations, np.ndarray)
        requests = np.full(self.num_envs, SKIP)
        for index in np.flatnonzero(dones).tolist():
            if not infos[index]["is_success"]:
                self.n_lost += 1
                if self._rng.random() < self._ppo.retry_lost:
                    requests[index] = infos[index]["deal"]

        vacant = self._batch.positions["vacant"]
        room = np.bitwise_count(vacant) + np.bitwise_count(vacant & COLUMN_PILES)
        easy = self._skips & ~dones & (room >= _EASY_ROOM)
        if easy.any():
            values = self._values(observations[easy], self.action_masks()[easy])
            rewards[easy] += self._ppo.gamma * values
            requests[easy], dones[easy] = DRAW, True

        restarted = np.flatnonzero(requests != SKIP)
        if len(restarted):
            self._batch.reset(requests)
            observations[restarted] = self._batch.encoding.of(self._batch.positions.take(restarted))
        self.n_ended += int(dones.sum())
        return observations, rewards, dones, infos
