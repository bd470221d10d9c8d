import functools

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor

from fcgym.env.sb3 import FreeCellVecEnv
from tests.samples import random_actions

SHORT_GAMES = {"max_episode_steps": 12, "ranks": 5, "free_cells": 1}
make = functools.partial(gym.make, "fcgym:FreeCell-v0")


@pytest.mark.filterwarnings("ignore:Your observation .* has an unconventional shape")
@pytest.mark.parametrize("observation", ["cards", "grid", "compact"])
def test_the_checker_passes_and_stock_maskable_ppo_needs_no_wrapper(observation):
    check_env(make(observation=observation))
    env = make(observation=observation, illegal_action="raise")
    assert MaskablePPO("MlpPolicy", env, n_steps=64, n_epochs=1).learn(64).num_timesteps == 64


def trajectory(envs):
    rng = np.random.default_rng(0)
    envs.seed(5)
    record = [envs.reset()]
    for _ in range(60):
        *arrays, infos = envs.step(random_actions(rng, get_action_masks(envs)))
        keys = ("terminal_observation", "TimeLimit.truncated", "is_success", "deal")
        last = [[infos[i][key] for key in keys] for i in np.flatnonzero(arrays[2])]
        record.append((arrays[0], arrays[1].astype(np.float32), arrays[2], last))
        record[-1] += ([info["deal"] for info in envs.reset_infos],)
    envs.close()
    return record


@pytest.mark.parametrize(
    "theirs",
    [DummyVecEnv, *(functools.partial(SubprocVecEnv, start_method=m) for m in ("fork", "spawn"))],
    ids=["dummy", "fork", "spawn"],
)
def test_the_adapter_equals_sb3s_own_vec_envs(theirs):
    expected = trajectory(FreeCellVecEnv(2, **SHORT_GAMES))
    assert {game[1] for step in expected[1:] for game in step[3]} == {True, False}
    np.testing.assert_equal(trajectory(theirs([lambda: make(**SHORT_GAMES)] * 2)), expected)


def test_vec_monitor_and_the_eval_callback_work():
    def monitored():
        return VecMonitor(FreeCellVecEnv(4, illegal_action="raise", **SHORT_GAMES))

    callback = MaskableEvalCallback(monitored(), eval_freq=32, n_eval_episodes=20, verbose=0)
    model = MaskablePPO("MlpPolicy", monitored(), n_steps=32, n_epochs=1, seed=0)
    model.learn(128, callback)
    assert callback.last_mean_reward > 0
    assert all(1 <= episode["l"] <= 12 for episode in model.ep_info_buffer)
    assert len(model.ep_info_buffer) >= 8


def test_an_observation_outlives_the_next_step_even_with_copy_off():
    envs = FreeCellVecEnv(4, copy=False)
    first = envs.reset()
    kept = first.copy()
    envs.step(envs.action_masks().argmax(axis=1))
    np.testing.assert_equal(first, kept)


def test_it_takes_a_tasks_id():
    envs = FreeCellVecEnv(2, env_id="FreeCell-Raw-v0", free_cells=3)
    assert (envs.observation_space.shape, envs.get_attr("reward"), envs.get_attr("free_cells")) == (
        (52, 37),
        ["sparse"] * 2,
        [3] * 2,
    )
