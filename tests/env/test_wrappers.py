import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

import fcgym
from fcgym.env import TextWrapper, mask_in_observation
from fcgym.env.text.reading import move_in
from tests.samples import board_with, random_actions, winning_actions

WIN = winning_actions(fcgym.Board.from_deal(1))


def test_the_mask_goes_into_a_single_envs_observation():
    env = mask_in_observation(gym.make("FreeCell-v0"), "obs", "mask")
    observation, info = env.reset(options={"deal": 1})
    for action in WIN:
        assert observation in env.observation_space
        assert observation["mask"].dtype == bool
        np.testing.assert_equal(observation["mask"], info["action_mask"])
        observation, *_, info = env.step(action)
    assert gym.make(env.spec).observation_space == env.observation_space


@pytest.mark.parametrize("kind", ["vector_entry_point", "sync"])
def test_the_mask_goes_into_a_vector_envs_observation(kind):
    envs = mask_in_observation(gym.make_vec("FreeCell-v0", 3, kind), mask_dtype=np.float32)
    _, info = envs.reset(options={"deal": 1})
    stepped, *_, info = envs.step(np.full(3, WIN[0]))
    assert stepped in envs.observation_space
    np.testing.assert_equal(stepped["action_mask"], info["action_mask"])
    partly, _ = envs.reset(options={"reset_mask": np.array([True, False, False])})
    np.testing.assert_equal(partly["action_mask"][1:], stepped["action_mask"][1:])


def test_a_final_observation_has_its_mask_too():
    envs = gym.make_vec("FreeCell-v0", 2, ranks=1, autoreset_mode="SameStep")
    envs = mask_in_observation(envs)
    assert envs.autoreset_mode == gym.vector.AutoresetMode.SAME_STEP
    envs.reset()
    assert envs.step(np.zeros(2, int))[4]["final_obs"][0] in envs.single_observation_space


def test_gymnasiums_single_wrappers_work():
    env = wrappers.RecordEpisodeStatistics(gym.make("FreeCell-v0"))
    env = wrappers.NormalizeReward(wrappers.FlattenObservation(env))
    env.reset(options={"deal": 1})
    observation, reward, _, _, info = [env.step(action) for action in WIN][-1]
    assert observation.shape == (52 * 32,)
    assert 0 < reward < np.inf
    assert (info["episode"]["l"], info["episode"]["r"]) == (len(WIN), pytest.approx(2))
    assert env.get_wrapper_attr("action_masks")().shape == (260,)


def test_gymnasiums_vector_wrappers_work():
    envs = wrappers.vector.RecordEpisodeStatistics(gym.make_vec("FreeCell-v0", 2))
    envs = wrappers.vector.NormalizeReward(wrappers.vector.FlattenObservation(envs))
    envs.reset(options={"deal": 1})
    observations, rewards, *_, info = [envs.step(np.full(2, action)) for action in WIN][-1]
    assert observations.shape == (2, 52 * 32)
    assert np.isfinite(rewards).all()
    assert info["episode"]["l"].tolist() == [len(WIN)] * 2
    assert info["episode"]["r"] == pytest.approx([2, 2])


def test_async_vector_env_equals_the_native_one():
    ours, rng = gym.make_vec("FreeCell-v0", 2), np.random.default_rng(0)
    theirs = gym.make_vec("fcgym:FreeCell-v0", 2, "async", {"context": "spawn"})
    np.testing.assert_equal(theirs.reset(seed=1)[0], ours.reset(seed=1)[0])
    for _ in range(30):
        actions = random_actions(rng, ours.action_masks())
        np.testing.assert_equal(theirs.step(actions)[:4], ours.step(actions)[:4])
    theirs.close()


def test_a_game_can_be_won_in_text():
    env = TextWrapper(gym.make("FreeCell-v0"))
    text, info = env.reset(options={"deal": 1})
    for action in WIN:
        board, move = env.unwrapped.board, str(env.unwrapped.board.move(action))
        assert text == f"{board}\nLegal moves: {' '.join(info['legal_moves'])}"
        assert move in info["legal_moves"]
        text, *_, info = env.step(f" {move.upper()}\n")
    assert info["is_success"]


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        ("I would move the ace ♠", "'I' is not a move"),
        ("", "expected one move, not 0"),
        ("1a 2b", "expected one move, not 2"),
        ("12", "6S cannot go on 9C: wrong rank"),
        (None, "text or bytes"),
    ],
)
def test_bad_text_is_an_illegal_action_with_a_reason(action, reason):
    env = TextWrapper(gym.make("FreeCell-v0", illegal_action="raise"))
    env.reset(options={"deal": 1})
    text, reward, terminated, _, info = env.step(action)
    assert (reward, terminated, info["illegal_action"]) == (0, False, True)
    assert reason in info["illegal_reason"]
    assert reason in text
    assert text in env.observation_space


def test_a_move_goes_to_the_cell_or_empty_column_that_it_names():
    env = TextWrapper(gym.make("FreeCell-v0", autoplay=False))
    board = board_with("KS TS 9H", "", "KD", "", "", home=(8, 8, 8, 8))
    env.reset(options={"board": board})
    for move in ("1d", "15", "d4"):
        board = board.play(move)
        assert not env.step(move)[4]["illegal_action"]
        assert env.unwrapped.board == board


@pytest.mark.parametrize("copies", [True, False])
def test_text_comes_through_async_vector_env(copies):
    def make():
        return TextWrapper(gym.make("fcgym:FreeCell-v0"), chat=True)

    envs, env = gym.vector.AsyncVectorEnv([make] * 2, copy=copies, context="spawn"), make()
    assert envs.reset(seed=[4, 5])[0][1] == env.reset(seed=5)[0]
    text = envs.step(("1a", "Hm… Move: 2b."))[0][1]
    envs.close()
    assert text == env.step("2b")[0]
    assert all(part in text for part in ("You are playing FreeCell", "Column 8: ", "Cell a: empty"))
    assert text in env.observation_space


@pytest.mark.parametrize(
    ("reply", "move"),
    [
        (r"Not 1a, nor \boxed{2a}. Rather $\boxed{3b}$, and later 4c.", "3b"),
        (r"\boxed{\text{3 \to b}}", "3b"),
        ("The 3H is buried. Move: **26v4**, which frees the 4D.", "26v4"),
        ("3h", "3h"),
        ("Answer: h3s", "h3s"),
    ],
)
def test_the_move_is_picked_out_of_a_chatty_reply(reply, move):
    assert str(move_in(reply)) == move


@pytest.mark.parametrize(
    "reply", ["I had a bad day", r"1a is \boxed{wrong}", "\\boxed{" * 100_000], ids=range(3)
)
def test_a_reply_with_no_move_is_refused(reply):
    with pytest.raises(fcgym.InvalidMoveError):
        move_in(reply)
