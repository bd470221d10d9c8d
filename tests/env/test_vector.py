import copy
import pickle
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from fcgym import Board, IllegalMoveError
from fcgym.env import observations as encodings
from tests.samples import random_actions

SHORT_GAMES = {"max_episode_steps": 25, "ranks": 7, "free_cells": 1}


def make(n=6, **options):
    return gym.make_vec("FreeCell-v0", n, **options)


def present(info):
    """An info's entries, for the games that have them."""
    return {
        name: present(values) if isinstance(values, dict) else list(values[info[f"_{name}"]])
        for name, values in info.items()
        if not name.startswith("_")
    }


def trajectory(envs, steps=150):
    rng = np.random.default_rng(0)
    observations, info = envs.reset(seed=11)
    record, masks = [observations.copy()], info["action_mask"].copy()
    for _ in range(steps):
        slips = rng.random(len(masks)) < 0.05
        actions = np.where(slips, 255, random_actions(rng, masks))
        *arrays, info = envs.step(actions)
        record.append(copy.deepcopy((arrays, present(info))))
        masks, done = info["action_mask"].copy(), arrays[2] | arrays[3]
        if envs.metadata["autoreset_mode"] == AutoresetMode.DISABLED and done.any():
            observations, info = envs.reset(options={"reset_mask": done})
            record.append(copy.deepcopy((observations, present(info))))
            masks[done] = info["action_mask"][done]
    return record


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize(
    "options",
    [
        {"observation": "compact", "max_episode_steps": 60},
        {"mask_repeats": True, **SHORT_GAMES},
        {"observation": "grid", "deals": "random", "illegal_action": "terminate", **SHORT_GAMES},
        {"solvable_only": True, "reward": "sparse", "autoplay": False, **SHORT_GAMES},
        {"ranks": 2},
    ],
    ids=range(5),
)
def test_it_equals_single_envs_step_for_step(mode, options):
    singles = SyncVectorEnv([lambda: gym.make("FreeCell-v0", **options)] * 6, autoreset_mode=mode)
    native = make(autoreset_mode=mode, **options)
    assert type(native).__name__ == "FreeCellVectorEnv"
    assert native.observation_space == singles.observation_space
    np.testing.assert_equal(trajectory(native, 70), trajectory(singles, 70))


@pytest.mark.parametrize("options", [{"num_threads": 2}, {"num_threads": 9}, {"copy": False}])
def test_threads_and_reused_arrays_change_no_result(options):
    np.testing.assert_equal(
        trajectory(make(**options, **SHORT_GAMES), 60), trajectory(make(**SHORT_GAMES), 60)
    )


@pytest.mark.parametrize("copies", [True, False])
def test_arrays_are_reused_only_on_request(copies):
    envs = make(copy=copies)
    first, info = envs.reset()
    assert np.shares_memory(first, envs.step(info["action_mask"].argmax(1))[0]) != copies


def test_each_game_can_have_its_own_deal_or_board():
    envs = make(3, autoplay=False)
    assert envs.reset(options={"deal": [3, 1, 2]})[1]["deal"].tolist() == [3, 1, 2]
    boards = [Board.from_deal(deal) for deal in (4, 5, 6)]
    envs.reset(options={"board": boards})
    assert envs.boards == boards
    with pytest.raises(ValueError, match="deal has 2 entries for 3 envs"):
        envs.reset(options={"deal": [1, 2]})


@pytest.mark.parametrize(
    ("actions", "error"),
    [
        ([0], ValueError),
        ([1.0, 2.0], ValueError),
        ([106, 260], ValueError),
        ([106, 255], IllegalMoveError),
    ],
)
def test_a_bad_batch_of_actions_moves_no_game(actions, error):
    envs = make(2, illegal_action="raise")
    envs.reset(options={"deal": 1})
    before = envs.boards
    with pytest.raises(error, match="action"):
        envs.step(actions)
    assert envs.boards == before


def test_a_pickled_env_goes_on_the_same():
    envs = make(num_threads=2)
    actions = envs.reset(seed=0)[1]["action_mask"].argmax(1)
    envs.step(actions)
    np.testing.assert_equal(pickle.loads(pickle.dumps(envs)).step(actions), envs.step(actions))


def test_steps_keep_no_objects():
    envs, rng = make(mask_repeats=True, autoreset_mode="SameStep"), np.random.default_rng(0)
    trajectory(envs)
    tracemalloc.start()
    for _ in range(2000):
        envs.step(random_actions(rng, envs.action_masks()))
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 2000 * 16


def test_cells_and_ranks_in_reset_hold_for_one_episode():
    envs = make(2, max_episode_steps=1, autoplay=False)
    envs.reset(options={"free_cells": [1, 2], "ranks": [5, 6]})
    assert [(b.free_cells, b.cards_home) for b in envs.boards] == [(1, 32), (2, 28)]
    for _ in range(2):
        envs.step(np.full(2, 259))
    assert [(b.free_cells, b.cards_home) for b in envs.boards] == [(4, 0)] * 2


def test_solvable_only_encodes_each_observation_once(monkeypatch):
    encoded, cards = [], encodings._ENCODINGS["cards"]
    counting = cards._replace(write=lambda positions, _: encoded.append(len(positions)))
    monkeypatch.setitem(encodings._ENCODINGS, "cards", counting)
    envs = make(solvable_only=True, max_episode_steps=1)
    envs.reset()
    for _ in range(4):
        envs.step(np.full(6, 259))
    assert encoded == [6] * 5
