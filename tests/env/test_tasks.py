import json
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common import env_checker

from fcgym import GameBatch
from fcgym.env import TASKS
from fcgym.evaluation import evaluate, play_games
from fcgym_agents import load_agent
from tests.samples import FIXTURES, golden_episodes, reference_data

NEW_TASKS = [name for name in TASKS if TASKS[name].options]
CELL_TASKS = {"FreeCell-3Cells-v1": 3, "FreeCell-2Cells-v1": 2, "FreeCell-1Cell-v1": 1}


@pytest.mark.parametrize("name", NEW_TASKS)
def test_a_task_passes_both_checkers_and_is_the_same_in_make_vec(name):
    with warnings.catch_warnings(action="error"):
        check_env(gym.make(name).unwrapped, skip_render_check=True)
        warnings.filterwarnings("ignore", "Your observation .* has an unconventional shape")
        env_checker.check_env(gym.make(name))
    np.testing.assert_equal(
        gym.make_vec(name, 2).reset(seed=1)[0][1], gym.make(name).reset(seed=2)[0]
    )


@pytest.mark.parametrize("name", NEW_TASKS)
def test_golden_trajectories_and_scored_deals(name):
    """A v0 cell task was its v1, but for how it drew its deals."""
    golden = json.loads((FIXTURES / "tasks.json").read_text())[name.replace("-v1", "-v0")]
    drawing = {"deals": "train", "solvable_only": 20_000} if name in CELL_TASKS else {}
    assert golden_episodes(name, drawing, 0) == golden["episodes"]
    for split in ("validation", "test"):
        deals = TASKS[name].deals(split)
        assert [len(deals), sum(deals)] == golden[split]


@pytest.mark.parametrize(("name", "cells"), CELL_TASKS.items())
def test_a_cell_tasks_test_deals_are_the_published_winnable_ones(name, cells):
    deals, fewest = np.loadtxt(reference_data("min-free-cells-1-32000.txt"), int).T
    unknown = {1: [13599, 23814], 2: [19671], 3: []}[cells]
    assert sorted([*TASKS[name].deals("test"), *unknown]) == deals[fewest <= cells].tolist()


@pytest.mark.parametrize(
    ("first", "max_nodes"), [(1, 8_000_000), (32_001, 20_000), (1_000_001, 20_000)]
)
def test_a_cell_task_scores_and_draws_only_deals_that_can_be_won(first, max_nodes):
    task, deals = "FreeCell-1Cell-v1", range(first, first + 60)
    result = evaluate({"a": load_agent("random")}, deals, env=task, explain=False, out="results")
    winnable = GameBatch.from_deals(deals, free_cells=1, take_back=False).solve(max_nodes).solvable
    assert [game["deal"] for game in result.games()] == np.array(deals)[winnable].tolist()
    envs = gym.make_vec(task, 8, deals=deals, solvable_only=20_000)
    assert winnable[envs.reset(seed=0)[1]["deal"] - first].all()


def test_random_play_wins_under_half_of_mini():
    games = play_games(load_agent("random"), "32001-32500", env="FreeCell-Mini-v0")
    assert 0.2 < np.mean([game.won for game in games]) < 0.5
