"""Pickles that release 0.4 made in mid-game. Never make the fixtures anew."""

import gzip
import json
import pickle
import sys
import zlib

import gymnasium as gym
import numpy as np
import pytest

from fcgym import Board, GameBatch
from fcgym.env import TextWrapper
from tests.samples import FIXTURES

PICKLES = FIXTURES / "e568f6d-pickles"
EXPECTED = json.loads((PICKLES / "expected.json").read_text())


def load(name):
    if name not in ("batch", "board") and sys.version_info[:2] != (3, 11):
        pytest.skip("the envs of 0.4 pickled bytecode, which only their own Python can read")
    return pickle.loads(gzip.decompress((PICKLES / f"{name}.pkl.gz").read_bytes()))


def nth_legal(masks, n):
    masks = np.atleast_2d(masks)
    return np.array([np.flatnonzero(m)[n % m.sum()] if m.any() else 0 for m in masks])


def plain(value):
    """As JSON's types, so that a checksum does not depend on a dtype or an enum."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return [plain(each) for each in value]
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist()) if value.dtype == object else value.tolist()
    return value


def one_step(thing, n):
    if isinstance(thing, GameBatch):
        return thing.step(nth_legal(thing.masks(), n)), thing.observe("compact"), thing.masks()
    if not isinstance(thing, gym.Env):
        return thing.step(nth_legal(getattr(thing, "unwrapped", thing).action_masks(), n))
    action = nth_legal(thing.unwrapped.action_masks(), n)[0]
    if isinstance(thing, TextWrapper):
        action = rf"\boxed{{{thing.unwrapped.board.move(action)}}}" if n % 3 else "no move"
    result = thing.step(action)
    return result, thing.reset() if result[2] or result[3] or n == 30 else None


def play_on(thing, n_steps):
    """A checksum of all that these steps return, across the end of an episode."""
    steps = [plain(one_step(thing, n)) for n in range(n_steps)]
    return zlib.crc32(json.dumps(steps, sort_keys=True).encode())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_pickle_plays_on_as_it_did_and_pickles_again(name):
    stored = load(name)
    again = pickle.loads(pickle.dumps(stored))
    assert play_on(stored, 40) == EXPECTED[name]
    assert play_on(again, 40) == EXPECTED[name]


def test_a_stored_env_still_marks_its_last_move():
    env = gym.make("FreeCell-v0", render_mode="rgb_array", observation="compact")
    env.reset(seed=3)
    play_on(env, 4)
    stored = load("render-mode")
    assert np.array_equal(stored.render(), env.render())
    env.unwrapped.restore(env.unwrapped.save())  # which forgets the move
    assert not np.array_equal(stored.render(), env.render())


def test_a_stored_board_is_the_same_board():
    assert load("board") == Board.from_deal(617, 3).play("1c").play("7a")
