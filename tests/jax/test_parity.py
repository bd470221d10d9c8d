"""What keeps the JAX env and the Gymnasium env one game."""

import itertools
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fcgym
from fcgym import Board
from fcgym.env import TASKS, EndReason
from fcgym.jax import FreeCell, auto_reset
from tests.samples import longest_column_board, random_actions

GAMES, LIMIT, LEAST_STEPS = 192, 150, 12_500
CASES = {
    "defaults": {},
    "Mini": {"id": "FreeCell-Mini-v0", "observation": "compact"},
    "Raw": {"id": "FreeCell-Raw-v0"},
    "2Cells": {"id": "FreeCell-2Cells-v1", "observation": "compact"},
    "no autoplay": {"autoplay": False, "mask_repeats": True, "ranks": 8, "free_cells": 1},
    "single cards": {"supermoves": False, "observation": "compact", "free_cells": 2, "ranks": 8},
    "no cells": {"free_cells": 0, "ranks": 7, "observation": "raw", "reward": "sparse"},
    "terminate": {"illegal_action": "terminate", "ranks": 9, "observation": "compact"},
}


def winning_actions(envs):
    """A row for each game, padded with -1."""
    table, games = np.full((GAMES, LIMIT), -1), envs.games.with_options(mask_repeats=False)
    for row, board, win in list(zip(table, games.boards, games.solve(500), strict=True))[::3]:
        boards = itertools.accumulate(win.moves, Board.play, initial=board)
        actions = (win.actions if envs.autoplay else [*map(Board.action, boards, win.moves)])[
            :LIMIT
        ]
        row[: len(actions)] = actions
    return table


@pytest.mark.parametrize("case", CASES)
def test_both_envs_give_the_same_for_the_same_actions(case):
    """Eight cases of at least 12,500 steps in games under way make 100,000."""
    options = CASES[case] | {"max_episode_steps": LIMIT}
    env, rng = FreeCell(**options), np.random.default_rng(0)
    envs = gym.make_vec(
        options.pop("id", "FreeCell-v0"), GAMES, autoreset_mode="Disabled", **options
    )
    from_deal, step = jax.jit(jax.vmap(env.from_deal)), jax.jit(jax.vmap(env.step))
    n_steps, endings = 0, set()
    while n_steps < LEAST_STEPS:
        deals = rng.integers(1, 2**33, GAMES)
        observations, info = envs.reset(options={"deal": deals})
        state = from_deal(*np.int32([deals % 2**31, deals // 2**31]))
        np.testing.assert_equal(
            jax.device_get((state.observation, state.legal_action_mask)),
            (observations, info["action_mask"]),
        )
        # A third of the games follow the solver, and a third send home and take back all they can.
        wins = winning_actions(envs)
        kind, live = np.arange(GAMES) % 3, np.ones(GAMES, bool)
        for t in range(LIMIT):
            at_home = np.repeat(envs.games.observe("compact")[:, :, 0] == 12, 5, axis=1)
            liked = 1 + 9 * (kind == 1)[:, None] * (at_home | (np.arange(260) % 5 == 0))
            actions = random_actions(rng, info["action_mask"] * liked)
            follows = (
                (kind == 0)
                & (wins[:, t] >= 0)
                & info["action_mask"][np.arange(GAMES), wins[:, t]].astype(bool)
            )
            actions = np.where(follows, wins[:, t], actions)
            actions = np.where(
                (kind == 2) & (rng.random(GAMES) < 0.02), rng.integers(260, size=GAMES), actions
            )
            before, state = state, step(state, np.int32(actions))
            observations, rewards, terminated, truncated, info = envs.step(actions)
            expected = {
                "observation": observations,
                "legal_action_mask": info["action_mask"],
                "terminated": terminated,
                "truncated": truncated,
                "end_reason": info["end_reason"],
            }
            for name, values in expected.items():
                ours = np.asarray(getattr(state, name))
                assert np.array_equal(ours[live], values[live]), (name, t)
                assert np.array_equal(ours[~live], np.asarray(getattr(before, name))[~live]), name
            np.testing.assert_allclose(
                np.asarray(state.rewards), (rewards * live)[:, None], atol=2e-7, rtol=0
            )
            n_steps += live.sum()
            live &= ~(terminated | truncated)
        endings |= set(info["end_reason"].tolist())
        assert [env.board(state, row) for row in range(3)] == envs.boards[:3]
    assert EndReason.WON in endings
    lost = (
        {EndReason.ONLY_REPEATS} if envs.mask_repeats else {EndReason.DEAD_END, EndReason.PLAYING}
    )
    assert lost <= endings


def test_a_deal_is_a_python_int_an_unsigned_word_or_two_words():
    env = FreeCell(observation="compact", autoplay=False)
    dealt = jax.jit(env.from_deal)
    for deal in (617, 2**31 - 1, 2**31, 2**32 - 1):
        assert env.board(dealt(jnp.uint32(deal))) == Board.from_deal(deal)
    assert env.board(jax.jit(lambda: env.from_deal(2**33 - 1))()) == Board.from_deal(2**33 - 1)
    assert (
        env.board(jax.jit(lambda: env.from_board(longest_column_board()))())
        == longest_column_board()
    )


@pytest.mark.slow
def test_a_training_loop_is_one_program_of_32_bit_types_that_draws_from_the_pool():
    deals = [5, 6, 2**31 - 1, 2**31, 2**33 - 1]
    env = FreeCell(observation="compact", deals=deals, ranks=5, max_episode_steps=6)
    step = auto_reset(env.step, env.init)

    def play(key):
        def one(state, key):
            state = step(state, state.legal_action_mask.argmax(), key)
            return state, state

        return jax.lax.scan(one, env.init(key), jax.random.split(key, 40))[1]

    program = jax.jit(jax.vmap(play)).trace(keys := jax.random.split(jax.random.key(0), 20))
    assert "callback" not in str(program.jaxpr)
    states = program.lower().compile()(keys)
    assert max(leaf.dtype.itemsize for leaf in jax.tree.leaves(states)) == 4
    ended = np.asarray(states.terminated | states.truncated)
    drawn = (np.int64(states.high) * 2**31 + np.int64(states.deal))[ended]
    assert all(0.1 < np.mean(drawn == deal) < 0.3 for deal in deals)
    assert ((states.rewards[..., 0] >= 1) <= states.terminated).all()
    assert states.truncated.any()
    assert (np.asarray(states._step_count)[ended] == 0).all()


@pytest.mark.parametrize("name", ["FreeCell-1Cell-v1", "FreeCell-v0"])
def test_init_deals_winnable_games_for_a_cell_task_and_shuffles_on_request(name):
    is_task = bool(TASKS[name].options)
    env = FreeCell(name, observation="compact", **{} if is_task else {"deals": "random"})
    states = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.key(0), 12))
    games = fcgym.GameBatch.from_boards([env.board(states, row) for row in range(12)])
    assert games.solve().solvable.all()
    assert len(set(games.keys())) > 5
    assert bool(states.deal.all()) == is_task


@pytest.mark.parametrize(
    "options",
    [
        {"solvable_only": True},
        {"illegal_action": "raise"},
        {"observation": "grid"},
        {"reward": lambda before, after: 0},
        {"max_episode_steps": None, "mask_repeats": True},
    ],
)
def test_an_option_that_cannot_be_had_is_refused_by_name(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        FreeCell(**options)


def test_fcgym_loads_no_jax_and_the_jax_env_no_torch_and_no_kernel():
    program = Path(__file__).with_name("lazy_imports.py")
    subprocess.run([sys.executable, program], check=True)
