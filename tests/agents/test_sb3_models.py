import random
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from fcgym import GameBatch
from fcgym.env.sb3 import FreeCellVecEnv
from fcgym.evaluation import evaluate
from fcgym_agents import load_agent
from fcgym_agents.network import NetworkConfig
from fcgym_agents.sb3_policy import CardPolicy
from tests.samples import FIXTURES, random_actions

BRIEF = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, "seed": 0}


@pytest.mark.parametrize(
    ("algorithm", "policy", "observation", "flat"),
    [
        (MaskablePPO, "MlpPolicy", "compact", False),
        (MaskablePPO, CardPolicy, "cards", False),
        (MaskablePPO, "MlpPolicy", "cards", True),
        (PPO, "MlpPolicy", "raw", False),
        (DQN, "MlpPolicy", "grid", True),
    ],
)
def test_a_zip_is_an_agent(algorithm, policy, observation, flat):
    env = gym.make("FreeCell-v0", observation=observation)
    env = gym.wrappers.FlattenObservation(env) if flat else env
    settings = {"buffer_size": 64} if algorithm is DQN else BRIEF
    algorithm(policy, env, **settings).learn(32).save("model.zip")
    result = evaluate({"a": load_agent("model.zip")}, "1-5", explain=False).summary["agents"]["a"]
    assert (result["record"]["observation"], result["losses"]["illegal action"]) == (observation, 0)


def test_a_zip_of_normalised_observations_needs_its_statistics_and_uses_them():
    envs = VecNormalize(FreeCellVecEnv(4))
    model = MaskablePPO("MlpPolicy", envs, **BRIEF).learn(128)
    model.save("model.zip")
    envs.save("model.pkl")
    with pytest.raises(ValueError, match=r"normalised .* model.zip\+statistics.pkl"):
        load_agent("model.zip")
    games = GameBatch.from_deals(range(1, 30))
    seen, masks = games.observe(), games.masks()
    right, raw = (
        model.predict(each, action_masks=masks, deterministic=True)[0]
        for each in (envs.normalize_obs(seen), seen)
    )
    assert (
        load_agent("model.zip+model.pkl").act(seen, masks).tolist()
        == right.tolist()
        != raw.tolist()
    )


def test_normalised_rewards_alone_need_no_statistics():
    MaskablePPO(CardPolicy, VecNormalize(FreeCellVecEnv(4), norm_obs=False), **BRIEF).learn(
        128
    ).save("model.zip")
    assert load_agent("model.zip").observation == "cards"


@pytest.mark.parametrize("kind", ["cards", "graph"])
def test_card_policys_value_is_the_same_with_and_without_the_mask(kind):
    envs, rng = FreeCellVecEnv(16, mask_repeats=True, ranks=9), np.random.default_rng(0)
    network = NetworkConfig(kind=kind, mixing_layers=1)
    policy = MaskablePPO(CardPolicy, envs, policy_kwargs={"network": network}).policy
    envs.reset()
    for _ in range(20):
        seen = torch.as_tensor(envs.step(random_actions(rng, envs.action_masks()))[0])
    torch.testing.assert_close(
        policy.predict_values(seen), policy(seen, action_masks=envs.action_masks())[1]
    )


def test_card_policy_trains_under_vec_normalize_and_says_what_that_costs():
    model = MaskablePPO(CardPolicy, VecNormalize(FreeCellVecEnv(4, max_episode_steps=9)), **BRIEF)
    with pytest.warns(UserWarning, match="norm_obs=False"):
        assert model.learn(128).num_timesteps == 128


def test_a_model_that_was_saved_again_needs_its_statistics_and_none_are_taken_unasked(cli):
    envs = VecNormalize(FreeCellVecEnv(4))
    MaskablePPO("MlpPolicy", envs, **BRIEF).learn(128).save("first.zip")
    MaskablePPO.load("first.zip", envs).save("model.zip")
    Path("vecnormalize.pkl").write_bytes(b"cbuiltins\nopen\n(S'ran'\nS'w'\ntR.")
    with pytest.raises(ValueError, match="normalised"):
        load_agent("model.zip")
    assert not Path("ran").exists()
    envs.save("own.pkl")
    assert cli("evaluate", "--agent", "a=model.zip+own.pkl", "--deals", 1, "--no-explain")[0] == 0


@pytest.mark.parametrize("algorithm", [MaskablePPO, PPO, A2C, DQN])
def test_the_record_has_only_what_a_model_proves(algorithm):
    def records():
        model.save("model.zip")
        return load_agent(model).record, load_agent("model.zip").record

    settings = {"buffer_size": 64} if algorithm is DQN else {"n_steps": 32}
    envs = FreeCellVecEnv(2, observation="compact", deals="1000001-1000009")
    model = algorithm("MlpPolicy", envs, **settings).learn(64)
    for record in records():
        training = record.training
        assert (training.algorithm, training.steps) == (algorithm.__name__, 64)
        assert (training.deals, record.knows_its_rules) == ("1000001-1000009", True)
    model.set_env(FreeCellVecEnv(2, observation="compact", deals="1-8"))
    for resets, steps in ((False, 128), (True, None)):
        model.learn(64, reset_num_timesteps=resets)
        for record in records():
            assert (record.training.steps, record.training.deals) == (steps, None)
        assert [record.knows_its_rules for record in records()] == [True, False]  # live, and zip


def test_loading_a_zip_leaves_the_callers_streams():
    MaskablePPO("MlpPolicy", FreeCellVecEnv(2), **BRIEF).save("model.zip")
    random.seed(1), torch.manual_seed(1)
    before = random.getstate(), torch.get_rng_state().tolist()
    load_agent("model.zip")
    assert (random.getstate(), torch.get_rng_state().tolist()) == before


def test_our_networks_name_the_shape_of_stacked_frames():
    with pytest.raises(ValueError, match=r"not the shape \(52, 64\)"):
        MaskablePPO(CardPolicy, VecFrameStack(FreeCellVecEnv(4), 2))


def own_greedy_games(model, deals, **rules):
    games = GameBatch.from_deals(deals, max_episode_steps=300, **rules)

    def choose(some, _):
        return model.predict(some.observe(), action_masks=some.masks(), deterministic=True)[0]

    games.play_out(choose)
    return list(zip(games.steps.tolist(), games.cards_home.tolist(), strict=True))


@pytest.mark.parametrize("mask_repeats", [True, False])
@pytest.mark.parametrize("policy", [CardPolicy, "MlpPolicy"])
@pytest.mark.parametrize("wrapped", [False, True])
def test_a_model_plays_under_the_rules_that_it_was_trained_by(policy, wrapped, mask_repeats):
    rules = {"mask_repeats": mask_repeats, "take_back": False}
    if wrapped:
        envs = make_vec_env(lambda: gym.make("FreeCell-v0", **rules), 2)
    else:
        envs = FreeCellVecEnv(2, **rules)
    model = MaskablePPO(policy, VecNormalize(envs, norm_obs=False), **BRIEF).learn(64)
    model.save("model.zip")
    for agent in (load_agent(model), load_agent("model.zip")):
        result = evaluate({"a": agent}, "32001-32004", explain=False)
        played = [(game["length"], game["cards_home"]) for game in result.games()]
        assert played == own_greedy_games(model, range(32001, 32005), **rules)
        assert result.summary["agents"]["a"]["record"]["training"]["steps"] == 64


def test_a_model_that_does_not_say_has_its_repeats_masked_where_the_task_allows():
    agent = load_agent(FIXTURES / "e05b396/unmarked.zip")
    assert "so repeats are masked" in str(evaluate({"a": agent}, 32001, explain=False))
    on_raw = evaluate({"a": agent}, 32001, env="FreeCell-Raw-v0", explain=False)
    assert not on_raw.summary["agents"]["a"]["record"]["mask_repeats"]


def test_walking_in_circles_is_named_with_its_remedies():
    model = MaskablePPO("MlpPolicy", FreeCellVecEnv(2), **BRIEF).learn(64)
    text = str(evaluate({"a": load_agent(model)}, "32001-32020", explain=False))
    assert all(part in text for part in ("walking in circles", "mask_repeats=True", "sample"))
    assert load_agent(model, plays_by="sample").record.plays_by == "sample"
