"""The learner of the shipped `policy`."""

import numpy as np

from configs.policy_learner import FATAL_FROM_PROGRESS, fatal_moves
from fcgym import GameBatch
from fcgym_agents.training import train
from tests.samples import random_actions, tiny


def test_a_fatal_move_loses_and_is_not_the_only_choice():
    games, rng = GameBatch(200, seed=0, free_cells=2, take_back=False), np.random.default_rng(0)
    games.step(random_actions(rng, games.masks()))
    rows, actions = fatal_moves(games)
    assert len(rows) > 20

    after = games.take(rows)
    after.step(actions)
    assert after.solve(100_000).unsolvable.all()
    other_moves = games.masks().copy()
    other_moves[rows, actions] = False
    assert other_moves[rows].any(axis=1).all()


def test_fatal_moves_are_penalised_only_late_in_the_run():
    steps, logged = 4096, []
    config = tiny(
        algorithm="configs.policy_learner:AdvisedPQN",
        steps=steps,
        pqn={"envs": 32, "rollout_steps": 8},
        curriculum={"free_cells": [4, 2]},
    )
    train(config, "run", callback=lambda metrics, _: logged.append(metrics))

    learned = [metrics for metrics in logged if "train/fatal_loss" in metrics]
    fatal_losses = np.array([metrics["train/fatal_loss"] for metrics in learned])
    is_late = np.arange(len(learned)) / len(learned) >= FATAL_FROM_PROGRESS
    assert fatal_losses[~is_late].max() < 1e-5
    assert fatal_losses[is_late].max() > 1e-3
    assert max(metrics["train/advice_loss"] for metrics in learned) > 0
