"""GameBatch as the author of a planner uses it."""

import copy
import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import fcgym
from fcgym import Board, GameBatch
from tests.samples import random_actions


def next_deals(games):
    games.restart(slice(None))
    return games.deals.tolist()


def test_with_options_keeps_the_streams():
    assert next_deals(GameBatch(3, seed=1).with_options(take_back=False)) == next_deals(
        GameBatch(3, seed=1)
    )


def test_with_options_takes_a_time_limit():
    games = GameBatch.from_deals([1]).with_options(max_episode_steps=1)
    games.step(games.masks().argmax(axis=1))
    assert games.truncated.all()


def test_from_deals_and_from_boards_take_a_seed():
    drawn = GameBatch(2, seed=7).deals.tolist()
    assert next_deals(GameBatch.from_deals([1, 2], seed=7)) == drawn
    assert next_deals(GameBatch.from_boards([Board.from_deal(1)] * 2, seed=7)) == drawn


def test_from_deals_takes_a_numpy_integer():
    assert GameBatch.from_deals(np.int64(617)).deals.tolist() == [617]


def test_reseeding_parts_copies():
    copies = GameBatch(1, seed=0).take([0, 0, 0])
    assert len(set(next_deals(copies))) == 1
    copies.reseed(5)
    assert next_deals(copies) == GameBatch(3, seed=5).deals.tolist()


def test_padded_wins_can_be_stepped_as_they_are():
    games = GameBatch.from_deals(range(1, 9))
    table = games.solve().actions
    assert (table == -1).any()
    for actions in table.T:
        games.step(actions)
    assert games.won.all()


def test_a_won_game_stops_counting_and_is_never_truncated():
    games = GameBatch.from_deals([1], max_episode_steps=100)
    win = games.solve().actions[0]
    for action in [*win, *[0] * 100]:
        games.step([action])
    assert (games.steps[0], games.truncated[0]) == (len(win), False)


def test_play_out_stops_at_the_time_limit_and_can_be_replayed():
    games = GameBatch.from_deals(range(1, 5), max_episode_steps=6)
    games.put([0], stepped_once(games.take([0])))
    again = games.take(slice(None))
    taken = games.play_out(lambda playing, _: playing.masks().argmax(axis=1))
    assert (games.steps[~games.over] == 6).all()
    assert taken.shape == (4, 6)
    for actions in taken.T:
        again.step(actions)
    assert again.boards == games.boards


def stepped_once(games):
    games.step(games.masks().argmax(axis=1))
    return games


class Scaled:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, before, after):
        return self.factor * after.won


def test_concatenate_refuses_other_rewards_but_not_a_copy_of_the_same():
    one, other = (GameBatch(1, reward=Scaled(factor)) for factor in (1, 2))
    assert len(GameBatch.concatenate([one, copy.deepcopy(one)])) == 2
    for different in (other, GameBatch(1, reward="sparse")):
        with pytest.raises(ValueError, match="rewards differ"):
            GameBatch.concatenate([one, different])


@pytest.mark.parametrize("option", [{"observation": "raw"}, {"deals": "1-5"}])
def test_concatenate_says_when_it_keeps_the_firsts_options(option):
    with pytest.warns(UserWarning, match=next(iter(option))):
        GameBatch.concatenate([GameBatch(1), GameBatch(1, **option)])


@pytest.mark.parametrize("reward", [lambda old, new: [1.0], lambda old, new: int("one")])
def test_a_reward_that_fails_moves_no_game(reward):
    games = GameBatch.from_deals([1, 2], reward=reward, mask_repeats=True)
    before = games.boards, games.masks().tolist(), games.steps.tolist()
    with pytest.raises(ValueError, match=r"shape|invalid literal"):
        games.step(games.masks().argmax(axis=1))
    assert (games.boards, games.masks().tolist(), games.steps.tolist()) == before


def test_ranks_are_those_of_the_episode_and_hold_for_it_alone():
    env = gym.make("FreeCell-v0")
    env.reset(options={"ranks": 8})
    assert env.unwrapped.games.ranks.tolist() == [8]
    env.reset()
    assert env.unwrapped.games.ranks.tolist() == [13]


def test_a_step_goes_to_the_pile_that_it_names():
    games = GameBatch.from_deals([1, 1])
    games.step([games.board(0).action("1a")] * 2, piles=[11, 0])
    assert games.boards == [Board.from_deal(1).play(move) for move in ("1d", "1a")]


def test_a_state_dict_brings_back_games_that_go_on_the_same():
    rules = {"mask_repeats": True, "ranks": 9, "free_cells": 1, "max_episode_steps": 40}
    games, rng = GameBatch(30, seed=0, **rules), np.random.default_rng(0)
    for _ in range(60):
        loaded = GameBatch(0, **rules)
        loaded.load_state_dict(games.state_dict())
        actions = random_actions(rng, games.masks())
        np.testing.assert_equal(loaded.step(actions), games.step(actions))
        ended = (games.over | games.truncated) & (rng.random(30) < 0.5)
        for batch in (loaded, games):
            batch.restart(ended)
        np.testing.assert_equal(loaded.masks(), games.masks())
        np.testing.assert_equal(loaded.state_dict(), games.state_dict())


def test_the_rules_are_one_value():
    rules = fcgym.Rules(free_cells=2, take_back=False)
    assert GameBatch(1, **rules.as_options()).rules == rules
    assert fcgym.env.TASKS["FreeCell-2Cells-v1"].rules == rules.replace(mask_repeats=True)
    with pytest.raises(ValueError, match="autoplay must be True or False"):
        fcgym.Rules(autoplay="no")


def test_the_kernels_run_while_numbas_jit_is_off_for_a_users_own_code():
    program = Path(__file__).with_name("jit_disabled.py")
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": os.getcwd()}  # noqa: PTH109
    subprocess.run([sys.executable, program], check=True, env=environment)
