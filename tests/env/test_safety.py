"""No public call, in any order, may write out of bounds. CI also runs these with bounds checks."""

import contextlib
import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from fcgym import Board
from fcgym.env import FreeCellEnv, FreeCellVectorEnv
from fcgym.env.sb3 import FreeCellVecEnv
from tests.samples import longest_column_board, random_actions

ENDLESS = {"ranks": 7, "autoplay": False, "mask_repeats": True, "observation": "compact"}


def assert_sound(boards):
    for board in boards:
        assert Board(board.columns, board.cells, board.foundations) == board


def test_stepping_on_past_truncation_still_masks_every_repeat():
    envs = gym.make_vec(
        "FreeCell-v0", 96, autoreset_mode="Disabled", max_episode_steps=50, **ENDLESS
    )
    rng, seen = np.random.default_rng(0), [set() for _ in range(96)]
    envs.reset(seed=0)
    for _ in range(2500):
        going_on = ~envs.step(random_actions(rng, envs.action_masks()))[2]
        for known, key, counts in zip(seen, envs.games.keys(), going_on, strict=True):
            assert not (counts and key in known)
            known.add(key)
    assert max(map(len, seen)) > 1000
    assert_sound(envs.boards)


@pytest.mark.parametrize(
    "make", [FreeCellVectorEnv, FreeCellVecEnv, lambda n, **o: FreeCellEnv(**o)]
)
def test_threads_that_share_an_env_take_turns(make):
    env = make(256, **ENDLESS)
    env.reset()

    def play(seed):
        rng = np.random.default_rng(seed)
        for _ in range(400):
            env.step(random_actions(rng, env.action_masks()))
            if rng.random() < 0.01:
                env.reset()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(play, range(3)))
    assert_sound(boards_of(env))


def boards_of(env):
    return (env.batch if isinstance(env, FreeCellVecEnv) else env.games).boards


OPTIONS = st.fixed_dictionaries(
    {
        "observation": st.sampled_from(["cards", "grid", "compact", "raw"]),
        "deals": st.sampled_from(["train", "random", "1-3"]),
        "free_cells": st.integers(0, 4),
        "ranks": st.sampled_from([1, 3, 5, 7, 13]),
        "illegal_action": st.sampled_from(["ignore", "terminate", "raise"]),
        **dict.fromkeys(["autoplay", "take_back", "supermoves", "mask_repeats"], st.booleans()),
    }
)
MANY = st.fixed_dictionaries(
    {
        "num_envs": st.integers(1, 5),
        "max_episode_steps": st.sampled_from([None, 1, 5, 300]),
        "num_threads": st.integers(1, 3),
        "copy": st.booleans(),
    }
)
NUMBERS = st.integers(-2, 300) | st.sampled_from([2**33, 2**63, -(2**63), 1.5, None, "3"])
RESETS = st.dictionaries(
    st.sampled_from(["deal", "ranks", "free_cells"]),
    st.integers(0, 5) | NUMBERS | st.lists(NUMBERS),
) | st.just({"board": longest_column_board(), "free_cells": 4})


def refusals():
    return contextlib.suppress(ValueError, gym.error.ResetNeeded)


class AnyCalls(RuleBasedStateMachine):
    @initialize(
        kind=st.sampled_from(["single", "sb3", "NextStep", "SameStep", "Disabled"]),
        options=OPTIONS,
        many=MANY,
        begun=st.integers(0, 4),
    )
    def make(self, kind, options, many, begun):
        self.kind, self.saved, self.last = kind, [], ()
        if kind == "single":
            self.env = FreeCellEnv(**options)
        elif kind == "sb3":
            self.env = FreeCellVecEnv(**many, **options)
        else:
            self.env = FreeCellVectorEnv(autoreset_mode=kind, **many, **options)
        if begun:
            self.reset(begun, {})

    @rule(seed=st.integers(0, 99), options=RESETS)
    def reset(self, seed, options):
        with refusals():
            if self.kind == "sb3":
                self.env.seed(seed)
                self.env.set_options(options)
                self.env.reset()
            else:
                self.env.reset(seed=seed, options=options)

    @rule(mask=st.lists(st.booleans(), min_size=1, max_size=5))
    def reset_some(self, mask):
        if isinstance(self.env, FreeCellVectorEnv):
            with refusals():
                self.env.reset(options={"reset_mask": np.array(mask)})

    @rule(seed=st.integers(0, 99), steps=st.sampled_from([1, 20, 350]))
    def play(self, seed, steps):
        rng = np.random.default_rng(seed)
        with refusals():
            for _ in range(steps):
                self.last = self.env.step(random_actions(rng, self.env.action_masks()))

    @rule(actions=NUMBERS | st.lists(NUMBERS, max_size=5))
    def step_anything(self, actions):
        with refusals():
            self.env.step(actions)

    @rule()
    def spoil_the_results(self):
        for array in self.last:
            if isinstance(array, np.ndarray):
                array.fill(99)
                array.flags.writeable = False
        self.last = ()

    @rule(by_pickle=st.booleans())
    def clone(self, by_pickle):
        self.env = pickle.loads(pickle.dumps(self.env)) if by_pickle else copy.deepcopy(self.env)

    @rule(restores=st.booleans())
    def save_or_restore(self, restores):
        if self.kind == "single":
            with refusals():
                if restores and self.saved:
                    self.env.restore(self.saved[0])
                self.saved.append(self.env.save())

    @rule()
    def close(self):
        self.env.close()

    @invariant()
    def every_board_is_whole(self):
        with contextlib.suppress(gym.error.ResetNeeded):
            assert_sound(boards_of(self.env))


AnyCalls.TestCase.settings = settings(
    max_examples=120, stateful_step_count=15, derandomize=True, deadline=None, database=None
)
TestAnyCalls = AnyCalls.TestCase
