"""What code written for Pgx does first."""

import os
import subprocess
import sys
from operator import itemgetter
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fcgym.jax
from fcgym import Board, GameBatch
from fcgym.env import TASKS, EndReason
from fcgym.jax import FreeCell, auto_reset
from tests.samples import random_actions

KEYS = jax.random.split(jax.random.key(0), 16)


@pytest.mark.slow
def test_auto_reset_keeps_the_win_and_offers_the_last_observation():
    env = FreeCell(observation="compact", ranks=4, free_cells=1, max_episode_steps=3)
    plain, counting = (jax.jit(jax.vmap(f)) for f in (env.step, auto_reset(env.step, env.init)))
    state, n_won, n_cut = jax.jit(jax.vmap(env.init))(KEYS), 0, 0
    for key in jax.random.split(KEYS[0], 30):
        actions = state.legal_action_mask.argmax(axis=1)
        before, state = state, counting(state, actions, jax.random.split(key, 16))
        np.testing.assert_equal(np.asarray(state.won), np.asarray(state.rewards[:, 0] >= 1))
        n_won, n_cut = n_won + int(state.won.sum()), n_cut + int(state.truncated.sum())
    assert min(n_won, n_cut) > 5

    with_last = jax.jit(jax.vmap(auto_reset(env.step, env.init, final_observation=True)))
    no = jnp.zeros(16, bool)
    expected = plain(before.replace(terminated=no, truncated=no), actions)
    after, last = with_last(before, actions, KEYS)
    np.testing.assert_equal(np.asarray(last), np.asarray(expected.observation))
    assert (after.observation != last).any()


def test_pgxs_usual_loop_ends():
    env = fcgym.jax.make(observation="compact", max_episode_steps=20)
    state, step = jax.jit(jax.vmap(env.init))(KEYS), jax.jit(jax.vmap(env.step))
    state = step(state, state.legal_action_mask.argmax(axis=1).at[0].set(259))
    assert state.rewards[0].tolist() == [-1]
    for _ in range(19):
        state = step(state, state.legal_action_mask.argmax(axis=1))
    assert state.terminated.all()
    assert state.truncated.any()
    assert state.legal_action_mask.all()
    assert not step(state, jnp.zeros(16, int)).rewards.any()


def test_pgxs_names_are_there():
    env = FreeCell("FreeCell-Mini-v0", observation="compact")
    state = jax.jit(env.init)(KEYS[0])
    assert (env.version, state.env_id) == ("v0", "FreeCell-Mini-v0")
    assert (env.observe(state, state.current_player) == state.observation).all()
    assert state.replace(current_player=state.current_player).deal == state.deal


def test_dealing_only_for_the_games_that_ended_gives_the_same_states_under_any_vmaps():
    env = FreeCell(observation="compact", ranks=5, free_cells=1, max_episode_steps=4)
    step = auto_reset(env.step, env.init, final_observation=True)
    one, many, nested = jax.jit(step), jax.jit(jax.vmap(step)), jax.jit(jax.vmap(jax.vmap(step)))
    state, n_ended = jax.jit(jax.vmap(env.init))(KEYS), set()
    for key in jax.random.split(KEYS[0], 6):
        arguments = state, state.legal_action_mask.argmax(axis=1), jax.random.split(key, 16)
        each = [one(*jax.tree.map(itemgetter(row), arguments)) for row in range(16)]
        expected = jax.tree.leaves(jax.tree.map(lambda *rows: np.stack(rows), *each))
        in_fours = jax.tree.map(lambda a: a.reshape(4, 4, *a.shape[1:]), arguments)
        for result in (nested(*in_fours), many(*arguments)):
            for found, wanted in zip(jax.tree.leaves(result), expected, strict=True):
                np.testing.assert_equal(np.reshape(found, wanted.shape), wanted)
        state = result[0]
        n_ended.add(int((state.terminated | state.truncated).sum()))
    assert min(n_ended) < 4 < max(n_ended)  # more than are dealt at a time


@pytest.mark.parametrize("task", ["FreeCell-v0", "FreeCell-Mini-v0"])
@pytest.mark.slow
def test_orbax_saves_a_state_and_a_state_can_be_donated(task):
    import orbax.checkpoint

    env = FreeCell(task, observation="compact")
    state = env.from_board(Board.from_deal(1))
    with orbax.checkpoint.StandardCheckpointer() as saver:
        saver.save(Path("saved").resolve(), state)
        saver.wait_until_finished()
        loaded = saver.restore(Path("saved").resolve(), state)
    assert jax.tree.all(jax.tree.map(jnp.array_equal, loaded, state))
    step = jax.jit(env.step, donate_argnums=0)
    assert env.board(step(state, 116)) == env.board(step(loaded, 116)) != Board.from_deal(1)


@pytest.mark.slow
def test_a_scan_runs_under_shard_map_and_under_explicit_axes_on_several_devices():
    program = Path(__file__).with_name("sharded_scan.py")
    devices = {"XLA_FLAGS": "--xla_force_host_platform_device_count=4"}
    subprocess.run([sys.executable, program], check=True, env=os.environ | devices)


@pytest.mark.slow
def test_with_64_bit_types_a_large_deal_is_itself_and_a_large_action_is_none():
    program = Path(__file__).with_name("with_x64.py")
    subprocess.run([sys.executable, program], check=True)


def test_a_float_is_no_action_and_no_deal():
    env = FreeCell(observation="compact")
    with pytest.raises(ValueError, match="an action must be an integer, not float32"):
        jax.jit(env.step)(jax.jit(env.init)(KEYS[0]), 116.5)
    with pytest.raises(ValueError, match="a deal must be an integer"):
        jax.jit(env.from_deal)(1.5)


def test_a_v1_task_draws_from_its_pool_with_no_solver(monkeypatch):
    monkeypatch.setattr("fcgym.kernels.search.search_many", None)
    env = FreeCell("FreeCell-1Cell-v1", observation="compact")
    drawn = np.asarray(jax.jit(jax.vmap(env.init))(jax.random.split(KEYS[0], 300)).deal)
    assert np.isin(drawn, list(TASKS[env.id].deals("train"))).all()
    assert len(set(drawn)) > 295


@pytest.mark.slow
def test_repeats_by_way_of_take_backs_are_masked_as_in_the_kernels():
    """Small games, in which cards keep coming back from home."""
    rules, rng = {"ranks": 9, "free_cells": 3, "mask_repeats": True}, np.random.default_rng(0)
    games, env = (
        GameBatch.from_deals(range(1, 1501), **rules),
        FreeCell(observation="compact", **rules),
    )
    state, step = (
        jax.jit(jax.vmap(env.from_deal))(np.int32(games.deals)),
        jax.jit(jax.vmap(env.step)),
    )
    n_taken_back = 0
    for _ in range(80):
        at_home = np.repeat(games.observe("compact")[:, :, 0] == 12, 5, axis=1)
        actions = random_actions(
            rng, games.masks() * (1 + 9 * at_home + 2 * (np.arange(260) % 5 == 0))
        )
        games.step(actions)
        state = step(state, np.int32(actions))
        live = ~games.over
        np.testing.assert_equal(np.asarray(state.legal_action_mask)[live], games.masks()[live])
        n_taken_back += at_home[np.arange(len(games)), actions][live].sum()
    assert n_taken_back > 500
    assert (np.asarray(state.end_reason) == EndReason.ONLY_REPEATS).any()


def test_auto_reset_lets_a_gradient_through_a_reward_and_an_init_see_its_axis():
    env = FreeCell(observation="compact", max_episode_steps=1)
    keys = jax.random.split(KEYS[0], 8)
    states = jax.jit(jax.vmap(env.init))(keys)
    actions = states.legal_action_mask.argmax(axis=1)

    def total(bonus):
        def step(state, action):
            after = env.step(state, action)
            return after.replace(rewards=after.rewards + bonus)

        return jax.vmap(auto_reset(step, env.init))(states, actions, keys).rewards.sum()

    assert jax.jit(jax.grad(total))(0.5) == 8
    by_place = auto_reset(env.step, lambda key: env.from_deal(jax.lax.axis_index("games") + 1))
    dealt = jax.jit(jax.vmap(by_place, axis_name="games"))(states, actions, keys)
    assert dealt.deal.tolist() == list(range(1, 9))
