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

MINE = """
import random
import numpy as np
import torch
from fcgym_agents.training import PPO, PQN, Trainer


class Noisy(Trainer):
    '''It draws on every stream, and keeps every kind of state.'''

    def setup(self, games=8):
        self.games = self.curriculum.new_games(games)
        oddities = [np.uint64(2**63), np.zeros(0, ">f2"), ("a", None)]
        self.memory = {"trace": torch.zeros(1), 3: oddities}
        self.replay = []

    def iterate(self, done):
        for _ in range(self.rng.integers(1, 4)):
            output = self.forward(self.games.observe(), self.games.masks())
            actions = output.sample()
            self.memory["trace"] += random.random() + np.random.random() + self.rng.random()
            self.descend(output.log_prob(actions).mean() * self.memory["trace"].sin().sum())
            self.games.step(actions.numpy())
            self.curriculum.restart(self.games, self.games.over | self.games.truncated)
        self.replay = [*self.replay[-2:], self.games.with_options(take_back=True)]
        self.memory["trace"] += sum(games.masks().sum() for games in self.replay)
        assert self.memory[3][0] == 2**63 and self.memory[3][2] == ("a", None)
        return 64, {"train/trace": self.memory["trace"]}

    def state_dict(self):
        return {name: getattr(self, name) for name in ("games", "memory", "replay")}

    def load_state_dict(self, state):
        vars(self).update(state)


class NoResult(Noisy):
    def iterate(self, done):
        super().iterate(done)


class NoSteps(Noisy):
    def iterate(self, done):
        return 0, {}


class Wordy(Noisy):
    def iterate(self, done):
        return 1, {"train/mood": "fine"}


class Hoarder(Noisy):
    def state_dict(self):
        return {"replay": [{1, 2} for _ in self.replay]}


class Named(Noisy):
    def state_dict(self):
        import collections
        return {"last": collections.namedtuple("Step", "action")(3)}


class Forgetful(Trainer):
    def setup(self):
        self.games, self.rewound = self.curriculum.new_games(32), 0

    def iterate(self, done):
        masks = self.games.masks()
        self.games.step((self.rng.random(masks.shape) * masks).argmax(axis=1))
        ended = self.games.over | self.games.truncated
        self.curriculum.restart(self.games, np.flatnonzero(ended))
        return 32, {"rewound": (self.games.steps[ended] > 0).sum()}


class WithVerdicts(PPO):
    def annotate(self, games):
        return {"home": games.cards_home}

    def loss(self, output, batch):
        assert output.logits.shape == output.log_probs.shape
        error = (output.heads["home"][:, 0] - batch["home"] / 52).square().mean()
        return super().loss(output, batch) + error


class QWithVerdicts(PQN):
    annotate = WithVerdicts.annotate

    def loss(self, output, batch):
        error = (output.heads["home"][:, 0] - batch["home"] / 52).square().mean()
        return super().loss(output, batch) + error


def reward(before, after):
    return after.won
"""


@pytest.fixture(autouse=True)
def mine():
    Path("own.py").write_text(MINE)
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
