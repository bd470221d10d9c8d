import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from fcgym import GameBatch
from fcgym.evaluation import play_games
from fcgym_agents import load_agent
from fcgym_agents.networks.protocol import infer
from fcgym_agents.storage import checkpoints
from fcgym_agents.training import train
from tests.samples import tiny

TRAINERS = Path(__file__).with_name("user_trainers.py")


@pytest.fixture(autouse=True)
def mine():
    shutil.copy(TRAINERS, "own.py")
    yield
    sys.modules.pop("own", None)


def weights_of(folder):
    tensors, _ = checkpoints.load(Path(folder, "checkpoint.safetensors"))
    return checkpoints.checksum({k: v for k, v in tensors.items() if k.startswith("network.")})


def stop(steps, curve):
    if len(curve) > 1 and steps > curve[-1]["steps"]:
        raise KeyboardInterrupt


def test_it_resumes_exactly_and_its_run_is_an_agent_without_its_module(cli):
    config = tiny(algorithm="own:Noisy", algorithm_args={"games": 5})
    train(config, "whole")
    with pytest.raises(KeyboardInterrupt):
        train(config, "cut", progress=stop)
    assert cli("train", "--out", "cut", "--resume")[0] == 0
    assert weights_of("cut") == weights_of("whole")
    Path("own.py").unlink()
    del sys.modules["own"]
    assert (
        cli("evaluate", "--agent", "cut", "--agent", "search:cut", "--deals", 1, "--max-nodes", 9)[
            0
        ]
        == 0
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"algorithm": "own:Nosy"}, "algorithm: cannot load own:Nosy"),
        ({"algorithm": "own:reward"}, "not a subclass of fcgym_agents.training.Trainer"),
        ({"algorithm": "reinforce"}, "must be 'ppo', .* or 'module:attribute'"),
        ({"algorithm_args": {"gmaes": 3}}, "algorithm_args do not fit .* 'gmaes'"),
        ({"algorithm_args": {"games": "many"}}, "setup: ValueError: size must be a whole number"),
        ({"algorithm": "ppo", "algorithm_args": {"games": 3}}, "do not fit the setup of ppo"),
        (
            {"algorithm": "own:NoResult"},
            "iterate must return its steps and a dict of metrics, not None",
        ),
        ({"algorithm": "own:NoSteps"}, "a whole number from 1, not 0"),
        ({"algorithm": "own:Wordy"}, "'train/mood' is no number"),
        ({"algorithm": "own:Named"}, r"state\['last'\] is a Step"),
        ({"algorithm": "own:Hoarder"}, r"state\['replay'\]\[0\] is a set"),
    ],
)
def test_a_wrong_class_argument_or_result_is_named_before_anything_is_written(change, cause):
    with pytest.raises(ValueError, match=cause):
        train(tiny(**{"algorithm": "own:Noisy"} | change), "run")
    assert not Path("run").exists()


def test_a_live_network_is_an_agent_and_is_left_in_training_mode():
    network = load_agent("policy").network.train()
    agent = load_agent(network)
    games = [game.moves for game in play_games(agent, "32001-32005")]
    assert games == [game.moves for game in play_games(load_agent("policy"), "32001-32005")]
    assert (agent.network is network, network.training) == (True, True)
    assert hasattr(load_agent(network, plays_by="search"), "plan")


def test_a_sampling_agent_follows_its_distribution_and_a_deal_decides_its_game():
    train(tiny(steps=1), "run")
    agent, game = load_agent("sample:run"), GameBatch.from_deals([1] * 2000)
    agent.start(range(2000))
    actions = agent.act(game.observe(), game.masks(), games=np.arange(2000))
    chances = agent.outputs(game.observe()[:1], game.masks()[:1]).probabilities()[0]
    np.testing.assert_allclose(np.bincount(actions, minlength=260) / 2000, chances, atol=0.035)
    together = [game.moves for game in play_games(agent, "1-6")]
    assert together[4:] == [game.moves for game in play_games(agent, "5-6")]
    assert together != [game.moves for game in play_games(load_agent("run"), "1-6")]


@pytest.mark.parametrize("algorithm", ["WithVerdicts", "QWithVerdicts"])
def test_one_more_head_and_loss_learn_and_the_run_plays_without_its_module(algorithm):
    changes = {"network.heads": {"home": 1}, "pqn.envs": 16, "ppo.keep": 1, "steps": 6000}
    train(tiny(algorithm=f"own:{algorithm}", **changes, **{"validation.every": 6000}), "run")
    Path("own.py").unlink()
    del sys.modules["own"]
    assert len(list(play_games(load_agent("run"), "1-2"))) == 2
    games = GameBatch.from_deals(range(1, 20), ranks=9)
    network = load_agent("run/checkpoint.safetensors").network
    heads = infer(network, games.observe(), games.masks()).heads
    assert heads["home"].mean().item() == pytest.approx(games.cards_home.mean() / 52, abs=0.12)


def test_lost_games_are_rewound_in_a_users_trainer_too():
    logged = []
    config = tiny(algorithm="own:Forgetful", steps=4000, **{"env.ranks": 13, "ppo.rewind_steps": 2})
    train(config, "run", callback=lambda metrics, _: logged.append(metrics.get("rewound", 0)))
    assert sum(logged) > 5


def test_a_number_in_quotes_is_a_number_in_algorithm_args():
    for folder, games in (("plain", 5), ("quoted", "5")):
        train(tiny(algorithm="own:Noisy", algorithm_args={"games": games}, steps=1), folder)
    assert weights_of("plain") == weights_of("quoted")
