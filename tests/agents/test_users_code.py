"""What a run knows of a user's code, and that their process is left as it was."""

import functools
import multiprocessing
import random
import sys
from collections import UserList
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from torch import nn

from fcgym import GameBatch
from fcgym.evaluation import evaluate
from fcgym.jobs import StorageError
from fcgym_agents import load_agent
from fcgym_agents.network import GraphNetwork
from fcgym_agents.storage import checkpoints
from fcgym_agents.training import PPO, Config, load_config, train
from tests.samples import tiny

EVERY_ROUND = {"validation.every": 256}
NET = """
import torch

class Net(torch.nn.Module):
    def __init__(self, space):
        super().__init__()
        self.a, self.b = torch.nn.Linear(32, 16), torch.nn.Linear(16, 6)

    def forward(self, observations, masks):
        out = self.b(torch.relu(self.a(observations)))
        return out[..., :5].flatten(1), out[..., 5].mean(1)
"""


def cell(source):
    """As when a notebook's cell is run."""
    names = {"__name__": "__main__"}
    exec(source, names)
    return names["Net"]


def write_module(name, text):
    sys.modules.pop(name, None)
    Path(f"{name}.py").write_text(text)


def test_a_class_that_is_defined_anew_plays_only_if_it_computes_the_same(monkeypatch):
    monkeypatch.delattr(sys.modules["__main__"], "__file__", raising=False)
    train(tiny(steps=256, network={"kind": cell(NET)}), "first")
    harmless = NET.replace("torch.relu(self.a(observations))", "self.a(observations).clamp(min=0)")
    train(tiny(steps=1, network={"kind": cell(harmless)}), "second")
    assert load_agent("first").record.recipe is None  # nothing tells such classes apart
    train(tiny(steps=1, network={"kind": cell(NET.replace("relu", "tanh"))}), "third")
    with pytest.raises(StorageError, match="no longer computes what it did"):
        load_agent("first")


def test_an_edited_module_neither_plays_nor_resumes_unless_the_edit_is_harmless():
    config = tiny(steps=256, network={"kind": "edited:Net"})
    write_module("edited", NET)
    train(config, "run")
    write_module("edited", NET + "# a comment\n")
    assert load_agent("run").record.training.finished
    write_module("edited", NET.replace("relu", "sigmoid"))
    with pytest.raises(StorageError, match="edited:Net"):
        load_agent("run")
    with pytest.raises(StorageError, match="no longer computes"), pytest.warns(match="edited"):
        train(config, "run", resume=True)
    sys.modules.pop("edited")


def reward(before, after, cost):
    return (after.cards_home - before.cards_home) / 52 + cost * after.won


def scaled(factor):
    def observation(games):
        return games.observe("cards") * (1 + factor)

    observation.space = GameBatch(0).observation_space
    return observation


def sampler(n, rng, steps, last):
    return rng.integers(1_000_001, 1_000_100 + 100 * last, n)


@pytest.mark.parametrize(
    "changes",
    [
        {"env.reward": functools.partial(reward, cost=0.5)},
        {"env.observation": scaled(1), "network.kind": "mlp"},
        {"curriculum.sampler": functools.partial(sampler, last=1)},
    ],
)
def test_a_run_with_a_part_that_was_given_as_an_object_has_no_recipe(changes):
    config = tiny(steps=1, **changes)
    train(config, "run")
    assert load_agent("run").record.recipe is None
    train(config, "run", resume=True)


def stop_halfway(_, step):
    if step >= 256:
        raise KeyboardInterrupt


def test_a_run_that_went_on_with_edited_code_is_no_seed_of_the_unedited_method():
    def config(seed):
        return tiny(steps=1024, seed=seed, network={"kind": "edited:Net"}, **EVERY_ROUND)

    write_module("edited", NET)
    train(config(0), "first"), train(config(1), "second")
    assert None is not load_agent("first").record.recipe == load_agent("second").record.recipe
    with pytest.raises(KeyboardInterrupt):
        train(config(2), "third", callback=stop_halfway)
    write_module("edited", NET + "RATE = 2\n")
    with pytest.warns(match="no seed of the unedited"), pytest.raises(KeyboardInterrupt):
        train(config(2), "third", resume=True, callback=lambda _, step: stop_halfway(_, step - 512))
    write_module("edited", NET)
    train(config(2), "third", resume=True)
    assert load_agent("third").record.recipe is None
    sys.modules.pop("edited")


class Tempered(nn.Module):
    def __init__(self, space):
        super().__init__()
        self.temperature, self.card = 1.0, nn.Linear(space.shape[1], 6)

    def forward(self, observations, masks):
        out = self.card(observations)
        return out[..., :5].flatten(1) / self.temperature, out[..., 5].mean(1)


class Annealing(PPO):
    def iterate(self, progress):
        self.network.temperature = 0.5 - 0.4 * progress
        return super().iterate(progress)


def test_a_network_whose_temperature_is_annealed_resumes_and_plays():
    config = tiny(steps=1024, algorithm=Annealing, network={"kind": Tempered}, **EVERY_ROUND)
    train(config, "whole")
    with pytest.raises(KeyboardInterrupt):
        train(config, "cut", callback=lambda _, step: stop_halfway(_, step - 256))
    train(config, "cut", resume=True)
    with pytest.warns(match="make it a buffer"):
        whole, cut = (load_agent(f"{run}/checkpoint.safetensors") for run in ("whole", "cut"))
    assert whole.record.checksum == cut.record.checksum


@pytest.mark.parametrize("change", ["hook", "activation"])
def test_a_changed_graph_network_acts_as_it_learns(change):
    gaps = []

    class Changed(PPO):
        def setup(self):
            super().setup()
            if change == "hook":
                self.network.judge.register_forward_hook(lambda _, __, out: out + 0.5)
            else:
                self.network.judge[1] = nn.Tanh()

        def loss(self, output, batch):
            gaps.append((output.values - batch["values"]).abs().max().item())
            return super().loss(output, batch)

    train(tiny(steps=1, algorithm=Changed), "run")
    assert gaps[0] < 1e-4
    with pytest.raises(StorageError, match="no longer computes"):
        load_agent("run")


def test_weights_that_lack_a_bias_are_refused_and_those_in_bfloat16_play():
    train(tiny(steps=256), "run")
    tensors, description = checkpoints.load(Path("run"))
    checkpoints.save(
        Path("half.safetensors"), {n: t.bfloat16() for n, t in tensors.items()}, description
    )
    assert evaluate({"a": load_agent("half.safetensors")}, 1, explain=False)
    del tensors["network.context.bias"]
    checkpoints.save(Path("less.safetensors"), tensors, replace(description, outputs=None))
    with pytest.raises(StorageError, match=r"context\.bias"):
        load_agent("less.safetensors")
    with pytest.raises(ValueError, match=r"call network\.float\(\)"):
        load_agent(GraphNetwork(GameBatch(0).observation_space).bfloat16())


AGENT = """
class Agent:
    observation = {observation!r}

    def act(self, observations, masks):
        return {answer}
"""


def test_an_edited_agent_resumes_only_if_it_plays_the_games_that_it_played(cli):
    def run(*more, answer, observation="compact"):
        write_module("player", AGENT.format(observation=observation, answer=answer))
        job = ["--agent", "player:Agent", "--deals", "1-3", "--no-explain", "--out", observation]
        code, _, errors = cli("evaluate", *job, *more)
        return code and errors

    assert run(answer="masks.argmax(1)") == 0
    assert run("--resume", answer="masks.argmax(axis=1)") == 0
    assert "no longer plays" in run("--resume", answer="259 - masks[:, ::-1].argmax(1)")
    assert run(answer="['?'] * len(masks)", observation="text") == 0
    assert "has been edited" in run("--resume", answer="['1a!'] * len(masks)", observation="text")
    sys.modules.pop("player")


def draws():
    return random.random(), np.random.random(), torch.rand(1).item()  # noqa: NPY002


def seed_all():
    random.seed(5), np.random.seed(5), torch.manual_seed(5)  # noqa: NPY002


def test_training_leaves_the_callers_streams_and_a_callback_draws_from_those():
    seed_all()
    expected = [draws() for _ in range(4)]
    seed_all()
    seen = []
    train(tiny(steps=1), "run", callback=lambda *_: seen.append(draws()))
    load_agent("run").network.eval()
    assert [*seen, draws()] == expected


def test_runs_on_threads_give_what_each_gives_alone():
    def weights(out):
        train(tiny(steps=1024), out)
        return checkpoints.checksum(
            checkpoints.only_network(checkpoints.load(Path(out, "checkpoint.safetensors"))[0])
        )

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(weights, "ab")) == [weights("alone")] * 2


def test_a_config_takes_numpys_values_and_any_mapping_or_sequence():
    given = {
        "seed": np.int64(1),
        "env.take_back": np.True_,
        "ppo": MappingProxyType({"envs": np.int32(32), "gamma": np.float32(0.5)}),
        "curriculum": {"ranks": np.array([5, 6]), "free_cells": UserList([3])},
    }
    plain = {"seed": 1, "env": {"take_back": True}, "ppo": {"envs": 32, "gamma": 0.5}}
    assert load_config(**given) == load_config(
        **plain, curriculum={"ranks": [5, 6], "free_cells": [3]}
    )
    assert Config(seed=np.int64(1)).seed == 1


def test_hidden_files_do_not_fill_a_folder_and_others_are_named():
    Path("run/.hydra").mkdir(parents=True)
    train(tiny(steps=1), "run")
    Path("used").mkdir()
    Path("used/notes.txt").touch()
    with pytest.raises(StorageError, match=r"it has 'notes\.txt'"):
        train(tiny(steps=1), "used")


def test_starting_from_another_shape_names_both(cli):
    flags = ["--start-from", "raw", "--env", "FreeCell-Raw-v0", "--set", "network.card_width=16"]
    errors = cli("train", *flags, "--out", "run")[2]
    assert ("card_width: 48" in errors, "card_width: 16" in errors) == (True, True)


def test_the_default_deals_are_not_those_that_chose_a_default_runs_weights(cli):
    train(load_config(steps=1, ppo={"envs": 4}, validation={"ranks": 5}), "run")
    flags = ["--agent", "run", "--ranks", 5, "--no-explain"]
    assert "Deals 62001-64000" in (output := cli("evaluate", *flags)[1])
    assert "chose its weights" not in output
    assert "chose its weights" in cli("evaluate", *flags, "--deals", "34000-34001")[1]


def test_networks_play_on_the_cpu_unless_a_device_is_named(cli, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert load_agent("policy").network.embed.weight.is_cpu
    errors = cli("evaluate", "--agent", "policy", "--deals", 1, "--device", "cuda:99")[2]
    assert "device 'cuda:99' cannot be used" in errors


def with_workers(_):
    return evaluate({"a": load_agent("random")}, "1-2", workers=2)


def test_workers_inside_a_pool_are_refused_with_the_remedy():
    with (
        multiprocessing.get_context("fork").Pool(1) as pool,
        pytest.raises(ValueError, match="workers=1"),
    ):
        pool.map(with_workers, [0])
