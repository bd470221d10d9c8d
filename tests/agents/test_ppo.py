"""Our PPO against Stable-Baselines3's, on one rollout."""

import copy

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger

from fcgym.env.sb3 import FreeCellVecEnv
from fcgym_agents.networks.protocol import run
from fcgym_agents.sb3_policy import CardPolicy
from fcgym_agents.training import load_config
from fcgym_agents.training.algorithms.ppo import generalised_advantages, losses
from fcgym_agents.training.building import make_trainer, set_up

ENVS, STEPS, LIMIT = 8, 40, 14


@pytest.fixture
def both(monkeypatch):
    """Our trainer collects a rollout, and SB3 then collects the same moves for itself."""
    ppo = {"envs": ENVS, "rollout_steps": STEPS, "rewind_lost": 0, "gamma": 0.9, "gae_lambda": 0.8}
    trainer = make_trainer(
        load_config(env={"ranks": 6, "free_cells": 1, "max_episode_steps": LIMIT}, ppo=ppo)
    )
    trainer.network.value_reads_moves = False
    set_up(trainer)
    trainer.games.reseed(5)
    trainer.games.restart(slice(None))
    rollout, last_values = trainer._collect(trainer.config.ppo)
    advantages = generalised_advantages(rollout, last_values, 0.9, 0.8)
    rollout |= {"advantages": advantages, "returns": advantages + rollout["values"]}

    envs = FreeCellVecEnv(ENVS, **trainer.curriculum.options)
    model = MaskablePPO(
        CardPolicy,
        envs,
        n_steps=STEPS,
        batch_size=ENVS * STEPS,
        n_epochs=1,
        gamma=0.9,
        gae_lambda=0.8,
        policy_kwargs={"network": copy.deepcopy(trainer.network)},
    )
    envs.seed(5)
    monkeypatch.setattr(model, "train", lambda: None)
    actions = iter(torch.as_tensor(rollout["actions"]))
    monkeypatch.setattr("fcgym_agents.networks.protocol.Output.sample", lambda _: next(actions))
    model.learn(ENVS * STEPS)
    return trainer, rollout, model


def test_the_advantages_are_sb3s_through_ends_and_truncations(both):
    _, ours, model = both
    theirs = model.rollout_buffer
    np.testing.assert_equal(ours["observations"], theirs.observations)
    lengths = {n for ends in ours["ends"].T for n in np.diff(np.flatnonzero(ends), prepend=-1)}
    assert min(lengths) < LIMIT == max(lengths)
    np.testing.assert_allclose(ours["advantages"], theirs.advantages, atol=1e-5)


def test_the_losses_are_sb3s(both):
    trainer, rollout, model = both
    with torch.no_grad():  # far enough from the policy that played for some ratios to be clipped
        for network in (trainer.network, model.policy.network):
            network.score.weight *= -30
    batch = {name: torch.as_tensor(array).flatten(0, 1) for name, array in rollout.items()}
    ours = losses(run(trainer.network, batch["observations"], batch["masks"]), batch, 0.2)
    model.set_logger(Logger(None, []))
    MaskablePPO.train(model)
    theirs = {name.removeprefix("train/"): v for name, v in model.logger.name_to_value.items()}
    theirs |= {"policy_loss": theirs["policy_gradient_loss"], "entropy": -theirs["entropy_loss"]}
    assert 0.05 < ours["clip_fraction"] < 0.95
    for name, value in ours.items():
        assert value.item() == pytest.approx(theirs[name], abs=1e-4), name
