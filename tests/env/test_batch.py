import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest

import fcgym
from fcgym import Board, GameBatch, IllegalMoveError
from fcgym.env import EndReason, observe
from tests import oracle
from tests.samples import random_actions


def allowed(state, seen, take_back, autoplay, supermoves, mask_repeats):
    if oracle.is_won(state):
        return {}
    covered = {card for column in state.columns for card in column[:-1]}
    return {
        action: after
        for action, after in oracle.actions(state, take_back, autoplay).items()
        if (supermoves or action // 5 not in covered)
        and not (mask_repeats and oracle.key(after) in seen)
    }


@pytest.mark.parametrize("seed", range(16))
def test_a_batch_follows_the_oracle_through_steps_copies_and_restarts(seed):
    names = ("take_back", "autoplay", "supermoves", "mask_repeats")
    rules, rng = (
        {name: bool(seed >> i & 1) for i, name in enumerate(names)},
        np.random.default_rng(seed),
    )
    cells, ranks = rng.integers(5, size=6), rng.choice([4, 7, 13], 6)
    games = GameBatch.from_deals(rng.integers(1, 2**33, 6), free_cells=cells, ranks=ranks, **rules)
    assert [len(board.cells) for board in games.boards] == cells.tolist()
    states = [*map(oracle.of, games.boards)]
    seen = [{oracle.key(state)} for state in states]
    for _ in range(60):
        legal = [allowed(*game, **rules) for game in zip(states, seen, strict=True)]
        assert [np.flatnonzero(mask).tolist() for mask in games.masks()] == [*map(sorted, legal)]
        assert games.over.tolist() == [not each for each in legal]
        assert games.won.tolist() == [*map(oracle.is_won, states)]
        assert games.cards_home.tolist() == [sum(state.foundations) for state in states]
        assert games.keys() == [board.key() for board in games.boards]
        parents, actions, children, _ = games.children()
        assert [*map(oracle.of, children.boards)] == [
            legal[p][a] for p, a in zip(parents, actions, strict=True)
        ]
        assert len(children) == sum(map(len, legal))

        actions = random_actions(rng, games.masks())
        games.step(actions)
        states = [each.get(a, state) for each, a, state in zip(legal, actions, states, strict=True)]
        assert [*map(oracle.of, games.boards)] == states
        seen = [old | {oracle.key(state)} for old, state in zip(seen, states, strict=True)]

        rows, luck = rng.integers(6, size=6), rng.random()
        if luck < 0.2:
            if luck < 0.1:
                games.put(slice(None), games.take(rows))
            else:
                games = GameBatch.concatenate([games.take(rows[:2]), games.take(rows[2:])])
            states, seen = [states[row] for row in rows], [seen[row] for row in rows]
        elif luck < 0.3:
            games.restart(rows[:1], deals=617, free_cells=4, ranks=13)
            start = oracle.autoplayed(oracle.deal(617)) if rules["autoplay"] else oracle.deal(617)
            states[rows[0]], seen[rows[0]] = start, {oracle.key(start)}


def test_it_draws_and_rewards_as_the_vector_env_does():
    games, envs = (
        GameBatch(5, seed=3, ranks=6),
        gym.make_vec("FreeCell-v0", 5, ranks=6, autoreset_mode="Disabled"),
    )
    rng = np.random.default_rng(0)
    assert games.deals.tolist() == envs.reset(seed=3)[1]["deal"].tolist()
    for _ in range(80):
        actions = random_actions(rng, games.masks())
        observations, rewards, *_, info = envs.step(actions)
        np.testing.assert_equal((games.step(actions), games.observe()), (rewards, observations))
    assert games.end_reasons.tolist() == info["end_reason"].tolist()
    assert EndReason.WON in games.end_reasons


@pytest.mark.parametrize(
    "clone",
    [lambda g: g.take([0, 1]), copy.copy, copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))],
)
def test_a_copy_is_independent(clone):
    games = GameBatch.from_deals([1, 2], mask_repeats=True)
    other = clone(games)
    other.step(other.masks().argmax(axis=1))
    games.deals[:] = games.masks()[:] = 0
    assert (
        games.boards == [Board.from_deal(deal).autoplay() for deal in games.deals] != other.boards
    )


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda games: games.take([2]), IndexError),
        (lambda games: games.take([-3]), IndexError),
        (lambda games: games.take(np.array([2**64 - 1], np.uint64)), IndexError),
        (lambda games: games.take([0.5]), ValueError),
        (lambda games: games.take([[0]]), ValueError),
        (lambda games: games.take([True]), ValueError),
        (lambda games: games.board(2), IndexError),
        (lambda games: games.step([116]), ValueError),
        (lambda games: games.step([[116, 116]]), ValueError),
        (lambda games: games.step([116.0, 116.0]), ValueError),
        (lambda games: games.step([116, 260]), ValueError),
        (lambda games: games.step([116, -1]), ValueError),
        (lambda games: games.step([116, 255]), IllegalMoveError),
        (lambda games: games.observe("pixels"), ValueError),
        (lambda games: games.restart([0, 1], deals=[5, 0]), ValueError),
        (lambda games: games.restart([0, 1], deals=[5, 2**70]), ValueError),
        (lambda games: games.restart([0, 1], deals=[5]), ValueError),
        (lambda games: games.restart([0], free_cells=5), ValueError),
        (lambda games: games.restart([0], ranks=1.5), ValueError),
        (lambda games: games.restart([0], boards=[]), ValueError),
        (lambda games: games.restart([0], boards=["a board"]), TypeError),
        (lambda games: games.put([0], games), ValueError),
        (lambda games: games.put([0, 1], games.with_options(mask_repeats=True)), ValueError),
        (lambda games: GameBatch.concatenate([games, None]), TypeError),
    ],
)
def test_a_bad_index_action_or_shape_raises_and_changes_nothing(call, error):
    games = GameBatch.from_deals([1, 1])
    assert games.masks()[0, 116]
    with pytest.raises(error):
        call(games)
    assert games.boards == [Board.from_deal(1)] * 2


def test_an_empty_batch_works():
    games = GameBatch.from_deals([], mask_repeats=True)
    assert (games.step([]).shape, games.observe().shape, games.keys()) == ((0,), (0, 52, 32), [])
    assert len(games.children().games) == len(games.solve()) == len(games.play_out(None)) == 0


def test_play_out_leaves_each_game_at_its_end_and_returns_its_actions():
    games = GameBatch.from_deals(range(1, 9))
    wins, step = games.solve(), iter(range(999))
    taken = games.play_out(lambda playing, rows: wins.actions[rows, next(step)], max_steps=40)
    np.testing.assert_equal(taken, wins.actions[:, :40])
    assert games.won.tolist() == (wins.lengths <= 40).tolist()
    assert set(games.won) == {True, False}


@pytest.mark.parametrize("supermoves", [True, False])
@pytest.mark.parametrize("how", [{}, {"short": True}, {"beam_width": 16}])
def test_the_solver_keeps_to_a_batchs_rules(supermoves, how):
    games = GameBatch.from_deals(
        range(1, 41), ranks=9, free_cells=2, mask_repeats=True, supermoves=supermoves
    )
    rng = np.random.default_rng(0)
    games.play_out(lambda playing, _: random_actions(rng, playing.masks()), 8)
    wins = games.solve(**how)
    for actions in wins.actions.T:  # an illegal one would raise
        games.put(actions >= 0, stepped(games.take(actions >= 0), actions[actions >= 0]))
    assert games.won.tolist() == wins.solvable.tolist()
    assert 5 < wins.solvable.sum() < 40
    assert wins.unsolvable.any() != ("beam_width" in how)


def stepped(games, actions):
    games.step(actions)
    return games


class Piles:
    space = gym.spaces.Box(0, 12, (52,), np.int64)

    def __call__(self, games):
        return games.observe("compact")[:, :, 0]


@pytest.mark.parametrize("kind", ["vector_entry_point", "sync"])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_envs_take_a_users_reward_and_observation(kind, mode):
    def reward(before, after):
        return after.cards_home - before.cards_home + 52 * (after.won & ~before.won)

    modes = {"autoreset_mode": gym.vector.AutoresetMode(mode)}
    how = modes if kind != "sync" else {"vector_kwargs": modes}
    own = gym.make_vec("FreeCell-v0", 3, kind, ranks=5, reward=reward, observation=Piles(), **how)
    usual = gym.make_vec("FreeCell-v0", 3, ranks=5, observation="compact", **modes)
    rng, wins = np.random.default_rng(0), 0
    own.reset(seed=0), usual.reset(seed=0)
    for _ in range(40):
        actions = random_actions(rng, usual.action_masks())
        (seen, rewards, *_), (compact, expected, ended, *_) = own.step(actions), usual.step(actions)
        np.testing.assert_equal(seen, compact[:, :, 0])
        np.testing.assert_allclose(rewards, 52 * expected)
        wins += ended.sum()
    assert wins
    assert seen in own.observation_space


def test_raw_says_which_card_each_is_and_what_it_lies_on():
    board = fcgym.replay(Board.from_deal(1), "1a")
    raw = observe(board, "raw")
    ones = {
        name: np.flatnonzero(raw[fcgym.Card.parse(name)]).tolist() for name in ("6S", "JD", "KD")
    }
    assert ones == {"6S": [5, 16, 35], "JD": [10, 14, 34], "KD": [12, 14, 17 + 10, 17 + 14]}
