import copy
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import fcgym
from fcgym import Board
from fcgym.env import EndReason, children, decode, observe
from fcgym.game.deals import SPLITS
from fcgym.solver.solvable import daily_deal
from tests import oracle
from tests.samples import random_actions, varied_boards, winning_actions

OBSERVATIONS = ["cards", "grid", "compact", "raw"]


def make(**options):
    return gym.make("FreeCell-v0", **options)


@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_gymnasiums_checker_passes_with_no_warning(observation):
    with warnings.catch_warnings(action="error"):
        check_env(make(observation=observation).unwrapped, skip_render_check=True)


@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_observations_lie_in_their_space_and_decode_back(observation):
    space = make(observation=observation).observation_space
    for board in varied_boards(40):
        seen = observe(board, observation)
        assert seen in space
        assert decode(seen, board.free_cells).key() == board.key()


@pytest.mark.parametrize("mask_repeats", [False, True])
@pytest.mark.parametrize("take_back", [False, True])
@pytest.mark.parametrize("autoplay", [False, True])
def test_episodes_follow_the_oracle(autoplay, take_back, mask_repeats):
    rng, endings = np.random.default_rng(0), set()
    for ranks, cells in [(13, 4), (13, 1), (8, 1), (6, 0), (4, 2)] * 3:
        rules = {"autoplay": autoplay, "take_back": take_back, "mask_repeats": mask_repeats}
        env = make(ranks=ranks, free_cells=cells, max_episode_steps=120, **rules)
        _, info = env.reset(seed=int(rng.integers(10**6)))
        state, seen, over = oracle.of(env.unwrapped.board), set(), info["end_reason"]
        while not over:
            seen.add(oracle.key(state))
            legal = oracle.actions(state, take_back, autoplay)
            legal = {
                a: s for a, s in legal.items() if not mask_repeats or oracle.key(s) not in seen
            }
            assert np.flatnonzero(info["action_mask"]).tolist() == sorted(legal)
            assert (env.unwrapped.action_masks() == info["action_mask"]).all()
            action = random_actions(rng, info["action_mask"])
            _, reward, terminated, truncated, info = env.step(action)
            before, state = state, legal[action]
            assert oracle.of(env.unwrapped.board) == state
            gain = sum(state.foundations) - sum(before.foundations)
            assert reward == pytest.approx(gain / 52 + oracle.is_won(state))
            assert info["cards_home"] == sum(state.foundations)
            assert info["is_success"] == oracle.is_won(state)
            over = terminated or truncated
        after = [oracle.key(s) for s in oracle.actions(state, take_back, autoplay).values()]
        endings.add(info["end_reason"])
        assert {
            EndReason.WON: oracle.is_won(state),
            EndReason.DEAD_END: not after,
            EndReason.ONLY_REPEATS: after and set(after) <= seen,
            EndReason.PLAYING: after,
        }[info["end_reason"]]
    assert len(endings) >= 2


@pytest.mark.parametrize(("reward", "total"), [("progress", 2.0), ("sparse", 1.0)])
def test_a_win_ends_the_episode_with_its_reward(reward, total):
    env = make(reward=reward)
    env.reset(options={"deal": 1})
    steps = [env.step(action) for action in winning_actions(Board.from_deal(1))]
    assert sum(step[1] for step in steps) == pytest.approx(total)
    assert [step[2] for step in steps] == [False] * (len(steps) - 1) + [True]
    assert np.flatnonzero(steps[-1][4]["action_mask"]).tolist() == [0]


def test_an_ignored_illegal_action_moves_nothing_and_counts_toward_truncation():
    env = make()
    first, _ = env.reset(options={"deal": 1})
    for step in range(1, 301):
        observation, *outcome, info = env.step(255)
        assert outcome == [0, False, step == 300]
        assert info["illegal_action"]
    assert (observation == first).all()


def test_an_illegal_action_can_terminate_or_raise():
    env = make(illegal_action="terminate")
    env.reset(options={"deal": 1})
    *_, terminated, _, info = env.step(255)
    assert (terminated, info["end_reason"]) == (True, EndReason.ILLEGAL_ACTION)
    env = make(illegal_action="raise")
    env.reset(options={"deal": 1})
    with pytest.raises(fcgym.IllegalMoveError, match="action 255: KS is covered"):
        env.step(255)


@pytest.mark.parametrize("action", [-1, 260, 1.5, "3a", None])
def test_what_is_no_action_is_refused(action):
    env = make().unwrapped
    env.reset()
    with pytest.raises(ValueError, match="an action must be a whole number"):
        env.step(action)


@pytest.mark.parametrize("won", [True, False])
def test_a_game_that_is_over_at_reset_ends_on_the_next_step(won):
    env = make(illegal_action="raise", **({"ranks": 1} if won else {"free_cells": 0}))
    _, info = env.reset(options={"board": Board.from_deal(1, ranks=1) if won else stuck_board()})
    assert np.flatnonzero(info["action_mask"]).tolist() == [0]
    _, reward, terminated, _, info = env.step(77)
    assert (reward, terminated, info["is_success"]) == (won, True, won)
    assert not info["illegal_action"]


def stuck_board():
    boards = (Board.from_deal(deal, 0) for deal in range(1, 500))
    return next(board for board in boards if not board.legal_moves())


def deals_drawn(n=200, **options):
    env = make(**options)
    return [env.reset(seed=None if i else 0)[1]["deal"] for i in range(n)]


def test_deals_come_from_the_pool():
    assert all(deal in SPLITS["train"] for deal in deals_drawn())
    assert all(deal in SPLITS["validation"] for deal in deals_drawn(deals="validation"))
    assert set(deals_drawn(deals="5,9,100-102")) == {5, 9, 100, 101, 102}
    assert set(deals_drawn(deals="random")) == {0}
    assert set(deals_drawn(deals="daily")) == {daily_deal()}
    assert set(deals_drawn(10, deals=[11982, 7], solvable_only=True)) == {7}


def test_solvable_only_gives_up_after_a_bounded_number_of_misses():
    env = make(deals=[1], free_cells=0, solvable_only=True)
    with pytest.raises(ValueError, match="none of 10000 deals"):
        env.reset()


def test_reset_options_hold_for_one_episode():
    env = make(deals=[5])
    assert env.reset(options={"deal": 617})[1]["deal"] == 617
    assert env.reset(options={"board": str(Board.from_deal(1))})[1]["deal"] == 0
    assert env.unwrapped.board == Board.from_deal(1)
    assert env.reset()[1]["deal"] == 5


@pytest.mark.parametrize(
    "options",
    [{"free_cells": 5}, {"ranks": 0}, {"reward": "dense"}, {"autoplay": "no"}, {"colour": 1}],
)
def test_a_bad_option_is_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        make(**options)


def test_each_step_returns_fresh_arrays():
    env = make()
    observation, info = env.reset(seed=0)
    kept = copy.deepcopy((observation, info["action_mask"]))
    env.step(info["action_mask"].argmax())
    np.testing.assert_equal((observation, info["action_mask"]), kept)


def future(env):
    """Twenty steps and the next deal."""
    rng = np.random.default_rng(1)
    steps = [env.step(random_actions(rng, env.unwrapped.action_masks())) for _ in range(20)]
    return steps, env.reset()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copies_keep_the_game(clone):
    env = make(mask_repeats=True)
    env.step(env.reset(seed=3)[1]["action_mask"].argmax())
    np.testing.assert_equal(future(clone(env)), future(env))


def test_restore_goes_back_to_a_saved_game():
    env = make(mask_repeats=True).unwrapped
    observation, *_, info = env.step(env.reset(seed=3)[1]["action_mask"].argmax())
    saved, expected = env.save(), future(env)
    np.testing.assert_equal(env.restore(saved), (observation, info))
    np.testing.assert_equal(future(env), expected)
    with pytest.raises(ValueError, match="other options"):
        make().unwrapped.restore(saved)


def test_children_are_what_the_env_would_step_to():
    boards = [b.autoplay() for b in varied_boards(6) if b.free_cells == 4][::5]
    found, env = children(boards), make()
    assert len(found) == sum(len(oracle.actions(oracle.of(board))) for board in boards) > 50
    for i in range(len(found)):
        env.reset(options={"board": boards[found.parents[i]]})
        observation, _, terminated, _, info = env.step(found.actions[i])
        assert (found.board(i), found.won[i]) == (env.unwrapped.board, info["is_success"])
        np.testing.assert_equal(found.observations[i], observation)
        np.testing.assert_equal(found.masks[i], info["action_mask"] * (not terminated))


def test_numbers_in_options_may_be_the_arrays_that_wrappers_make():
    numbers = {"deal": np.array(617), "free_cells": np.array(2), "ranks": np.array(9)}
    env, envs = make(ranks=np.array(13), deals=np.array(5)), gym.make_vec("FreeCell-v0", 2)
    env.reset(options=numbers), envs.reset(options=numbers)
    assert env.unwrapped.board == envs.boards[1] == Board.from_deal(617, 2, ranks=9).autoplay()
    env.reset()
    assert env.unwrapped.board == Board.from_deal(5).autoplay()


def test_an_option_cannot_be_set_afterwards():
    for env in (make().unwrapped, gym.make_vec("FreeCell-v0", 2)):
        with pytest.raises(AttributeError, match=r"cannot set 'ranks'.*pass it to reset"):
            env.ranks = 5
        assert env.ranks == 13
    with pytest.raises(AttributeError, match="cannot set 'mask_repeats'"):
        make().set_wrapper_attr("mask_repeats", True)


@pytest.mark.parametrize("env_id", ["FreeCell-v0", "FreeCell-1Cell-v1"])
def test_a_pickle_holds_no_code_and_no_table_of_deals_but_draws_the_same(env_id):
    env = gym.make(env_id, observation="compact")
    env.step(env.reset(seed=0)[1]["action_mask"].argmax())
    stored = pickle.dumps(env)
    assert b"numba" not in stored
    assert len(stored) < 10_000
    again = pickle.loads(stored)
    assert [again.reset()[1]["deal"] for _ in "ab"] == [env.reset()[1]["deal"] for _ in "ab"]


def test_a_pickle_keeps_the_daily_deal_of_its_own_day(monkeypatch):
    env = gym.make("FreeCell-v0", deals="daily")
    monkeypatch.setattr("fcgym.env.state.daily_deal", lambda **_: 1)
    assert pickle.loads(pickle.dumps(env)).reset()[1]["deal"] == env.reset()[1]["deal"]
