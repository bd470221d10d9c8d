"""The games that PPO trains on, and the solver's help in telling which move lost one."""

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from fcgym.env.sb3 import FreeCellVecEnv
from fcgym.kernels.episodes import SKIP
from fcgym.kernels.jit import Array
from fcgym.kernels.search import SOLVABLE
from fcgym.solver.batch import solve_positions
from fcgym_agents.training.config import Config

_GLANCE_NODES = 300
_DANGER_A_WASTED_NODE = 0.003
_MOST_DANGER_IF_SOLVED = 0.4


def danger(positions: Array, take_back: bool) -> Array:
    """From 0, where a small search goes straight to a win, to 1, where it finds none."""
    found = solve_positions(positions, take_back, _GLANCE_NODES)
    wasted = np.minimum(
        _DANGER_A_WASTED_NODE * (found.nodes - found.lengths), _MOST_DANGER_IF_SOLVED
    )
    return np.where(found.verdicts == SOLVABLE, wasted, 1.0)


class PracticeEnv(FreeCellVecEnv):
    """Applies `practice_cells`, `ppo.retry_lost` and `ppo.danger_weight`."""

    def __init__(self, config: Config) -> None:
        super().__init__(config.ppo.envs, **config.env.model_dump())
        self._batch, self._ppo = self._env._batch, config.ppo
        self._batch.episodes["n_cells"] = np.resize(config.cells_of_games(), self.num_envs)
        self.wins: list[bool] = []

    def reset(self) -> Array:
        self._rng = np.random.default_rng(self._seeds[0])
        observations = super().reset()
        self._potentials = self._current_potentials()
        return observations

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = super().step_wait()
        assert isinstance(observations, np.ndarray)
        requests = np.full(self.num_envs, SKIP)
        for index in np.flatnonzero(dones).tolist():
            self.wins.append(infos[index]["is_success"])
            if not self.wins[-1] and self._rng.random() < self._ppo.retry_lost:
                requests[index] = infos[index]["deal"]
        retried = np.flatnonzero(requests != SKIP)
        if len(retried):
            self._batch.reset(requests)
            observations[retried] = self._batch.encoding.of(self._batch.positions.take(retried))

        # Shaping by a potential moves the blame to the move that earned it. Over a whole game
        # it adds a constant, so the best policy stays the same.
        before, self._potentials = self._potentials, self._current_potentials()
        rewards += self._ppo.gamma * self._potentials * ~dones - before
        return observations, rewards, dones, infos

    def _current_potentials(self) -> Array:
        if not self._ppo.danger_weight:
            return np.zeros(self.num_envs)
        batch = self._batch
        return -self._ppo.danger_weight * danger(batch.positions, batch.options.take_back)
