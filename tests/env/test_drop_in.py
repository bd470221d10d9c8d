"""What users and libraries expect of any Gymnasium env."""

import runpy
import tomllib
import warnings

import gymnasium as gym
import numpy as np
import pytest

import fcgym
from fcgym.env import EndReason, TextWrapper, mask_in_observation
from fcgym.env.sb3 import FreeCellVecEnv
from tests.samples import ROOT

ID = "fcgym:FreeCell-v0"
KINDS = ["vector_entry_point", "sync", "async"]
ILLEGAL = 259
"""A king fits on no card."""


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_an_unknown_keyword_gets_pythons_words_and_then_the_options(make):
    words = "got an unexpected keyword argument 'frameskip'; the options are observation, "
    with pytest.raises(TypeError, match=words):
        make(ID, frameskip=1)


def test_the_end_reason_is_a_plain_int():
    env = gym.make(ID, illegal_action="terminate")
    reasons = env.reset(seed=0)[1]["end_reason"], env.step(ILLEGAL)[4]["end_reason"]
    assert reasons == (EndReason.PLAYING, EndReason.ILLEGAL_ACTION)
    assert set(map(type, reasons)) == {int}


def dtypes(info):
    return {k: dtypes(v) if isinstance(v, dict) else (v.dtype, v.shape) for k, v in info.items()}


def test_info_has_the_same_dtypes_in_each_vector_env():
    found = []
    for kind in KINDS:
        mode = {"autoreset_mode": "SameStep"}
        keywords = {"vector_kwargs": mode | {"context": "spawn"} if kind == "async" else mode}
        keywords = mode if kind == "vector_entry_point" else keywords
        envs = gym.make_vec(ID, 2, kind, illegal_action="terminate", **keywords)
        first = envs.reset(seed=0)[1]
        last = envs.step(np.array([ILLEGAL, first["action_mask"][1].argmax()]))[4]
        found.append((dtypes(first), dtypes(last)))
        envs.close()
    assert found[0] == found[1] == found[2]
    assert found[0][1]["final_info"]["end_reason"] == (np.int64, (2,))


@pytest.mark.parametrize(
    "name", ["action_masks", "render", "board", "ranks", "render_mode", "action_space", "tag"]
)
def test_call_and_get_attr_answer_as_in_a_sync_env(name):
    native, sync = (gym.make_vec(ID, 3, kind, ranks=9, render_mode="ansi") for kind in KINDS[:2])
    for envs in native, sync:
        envs.reset(seed=0)
        envs.set_attr("tag", "all")
        assert envs.get_attr("tag") == ("all",) * 3
        envs.set_attr("tag", ["a", "b", "c"])
    assert type(native.call(name)) is tuple
    np.testing.assert_equal(native.call(name), sync.call(name))
    np.testing.assert_equal(native.get_attr(name), sync.get_attr(name))


def test_call_gives_each_game_for_planning():
    envs = gym.make_vec(ID, 3)
    envs.reset(seed=0)
    assert [games.boards for games in envs.call("games")] == [[board] for board in envs.boards]


def test_call_and_set_attr_refuse_what_would_do_nothing():
    envs = gym.make_vec(ID, 2)
    with pytest.raises(AttributeError, match='vectorization_mode="sync"'):
        envs.call("reset")
    with pytest.raises(AttributeError, match="pass it to reset"):
        envs.set_attr("ranks", 5)
    with pytest.raises(AttributeError, match="reset takes"):
        envs.set_attr("board", fcgym.Board.from_deal(1))
    with pytest.raises(ValueError, match="3 entries for 2 envs"):
        envs.set_attr("tag", [1, 2, 3])


@pytest.mark.parametrize("kind", [None, *KINDS[:2]])
def test_mask_in_observation_keeps_action_masks(kind):
    if kind is None:
        env = mask_in_observation(gym.make(ID))
    else:
        env = mask_in_observation(gym.wrappers.vector.FlattenObservation(gym.make_vec(ID, 2, kind)))
    env.reset(seed=0)
    observation = env.step(env.action_masks().argmax(axis=-1))[0]
    np.testing.assert_array_equal(env.action_masks(), observation["action_mask"], strict=True)


def test_an_older_gymnasium_is_told_the_version_that_the_package_requires(monkeypatch):
    check = ROOT / "fcgym/gymnasium_version.py"
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"][0]
    for version in "0.29.1", "1.0.0":
        monkeypatch.setattr(gym, "__version__", version)
        with pytest.raises(ImportError, match=f'{version} is installed.*"{required}"'):
            runpy.run_path(check)
    for version in "1.1.0", "1.10.0", "2.0.0a1":
        monkeypatch.setattr(gym, "__version__", version)
        runpy.run_path(check)


@pytest.fixture
def mask_warnings():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield lambda: sum("action mask" in str(each.message) for each in caught)


def act(masks, is_illegal):
    return np.where(is_illegal, ILLEGAL, masks.argmax(axis=-1))


@pytest.mark.parametrize(("n_illegal", "expected"), [(15, 0), (16, 1), (30, 1)])
@pytest.mark.parametrize("kind", ["single", "NextStep", "SameStep", "own reward", "sb3"])
def test_time_outs_with_mostly_illegal_actions_warn_once(kind, n_illegal, expected, mask_warnings):
    options = {"max_episode_steps": 30, "deals": "1"}
    if kind == "single":
        env = gym.make(ID, **options)
    elif kind == "sb3":
        env = FreeCellVecEnv(2, **options)
    elif kind == "own reward":
        env = gym.make_vec(ID, 2, reward=lambda _, after: after.won, **options)
    else:
        env = gym.make_vec(ID, 2, autoreset_mode=kind, **options)
    env.reset()
    for _ in range(3):
        for step in range(30):  # the last few are legal, and too few to end the game
            is_illegal = step % 2 == 0 or step < 2 * (n_illegal - 15)
            env.step(act(env.unwrapped.action_masks(), is_illegal)[()])
        if kind == "single":
            env.reset()
        elif kind in ("NextStep", "own reward"):
            env.step(np.zeros(2, int))
    assert mask_warnings() == expected


def test_a_single_episode_warns_with_no_reset_after_it(mask_warnings):
    env = gym.make(ID)
    env.reset(seed=0)
    while not env.step(ILLEGAL)[3]:
        assert mask_warnings() == 0
    assert mask_warnings() == 1


def test_illegal_actions_do_not_count_beyond_a_reset(mask_warnings):
    envs = gym.make_vec(ID, 2, max_episode_steps=3)
    for _ in range(3):
        envs.reset(seed=0)
        envs.step(act(envs.action_masks(), True))
    for _ in range(2):
        truncated = envs.step(act(envs.action_masks(), False))[3]
    assert truncated.all()
    assert mask_warnings() == 0


def test_env_checkers_and_unreadable_text_get_no_warning(mask_warnings):
    from gymnasium.utils.env_checker import check_env
    from stable_baselines3.common import env_checker

    env = gym.make(ID)
    check_env(env.unwrapped, skip_render_check=True)
    env_checker.check_env(env)
    text_env = TextWrapper(env)
    text_env.reset(seed=0)
    for _ in range(30):
        text_env.step("no move")
    text_env.reset()
    assert mask_warnings() == 0
