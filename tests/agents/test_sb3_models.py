import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import VecNormalize

from fcgym import GameBatch
from fcgym.env.sb3 import FreeCellVecEnv
from fcgym.evaluation import evaluate
from fcgym_agents import load_agent
from fcgym_agents.network import NetworkConfig
from fcgym_agents.sb3_policy import CardPolicy
from tests.samples import random_actions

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
    assert (result["observation"], result["losses"]["illegal action"]) == (observation, 0)


def test_a_zip_of_normalised_observations_needs_its_statistics_and_uses_them():
    envs = VecNormalize(FreeCellVecEnv(4))
    model = MaskablePPO("MlpPolicy", envs, **BRIEF).learn(128)
    model.save("model.zip")
    with pytest.raises(ValueError, match=r"normalised .* VecNormalize.save\('model.pkl'\)"):
        load_agent("model.zip")
    envs.save("model.pkl")
    games = GameBatch.from_deals(range(1, 30))
    seen, masks = games.observe(), games.masks()
    right, raw = (
        model.predict(each, action_masks=masks, deterministic=True)[0]
        for each in (envs.normalize_obs(seen), seen)
    )
    assert load_agent("model.zip").act(seen, masks).tolist() == right.tolist() != raw.tolist()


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


@pytest.mark.parametrize(
    ("zipped", "statistics"),
    [("model", "model"), ("model", "vecnormalize"), ("rl_64_steps", "rl_vecnormalize_64_steps")],
)
def test_a_model_that_was_loaded_and_saved_again_keeps_its_normalisation(zipped, statistics):
    envs = VecNormalize(FreeCellVecEnv(4))
    model = MaskablePPO("MlpPolicy", envs, **BRIEF).learn(128)
    model.save("first.zip")
    MaskablePPO.load("first.zip", envs).save(f"{zipped}.zip")
    envs.save(f"{statistics}.pkl")
    games = GameBatch.from_deals(range(1, 30))
    seen, masks = games.observe(), games.masks()
    right = model.predict(envs.normalize_obs(seen), action_masks=masks, deterministic=True)[0]
    with pytest.warns(UserWarning, match=f"normalised by {statistics}.pkl"):
        agent = load_agent(f"{zipped}.zip")
    assert agent.act(seen, masks).tolist() == right.tolist()
