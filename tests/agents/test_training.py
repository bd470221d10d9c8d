import json
from pathlib import Path

import numpy as np
import pytest
import torch
from fcgym_agents.training.practice import PracticeEnv
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fcgym.env import observe
from fcgym.env.batch import Batch
from fcgym.game.deals import SPLITS
from fcgym_agents import checkpoints, load_agent
from fcgym_agents.training import load_config, train
from tests.samples import random_actions

METHODS = {
    "ppo": {"ppo": {"envs": 16, "rollout_steps": 16, "retry_lost": 0.5}},
    "mlp": {"network": {"kind": "mlp"}, "optimiser": {"kind": "adam"}},
    "imitation": {"algorithm": "imitation"},
    "expert_iteration": {"algorithm": "expert_iteration"},
}


def tiny(**changes):
    settings = {
        "steps": 1500,
        "env": {"ranks": 9},
        "ppo": {"envs": 16, "rollout_steps": 16},
        "teacher": {"games": 16, "beam_width": 4},
        "validation": {"every": 500, "deals": "32001-32010"},
    }
    return load_config(**settings | changes)


def state(folder):
    tensors, about = checkpoints.load(Path(folder, "checkpoint.safetensors"))
    return checkpoints.checksum(tensors), [point["steps"] for point in about["curve"]]


@pytest.mark.parametrize("method", METHODS)
def test_a_resumed_run_equals_an_unbroken_one_and_a_seed_decides_it(method):
    def stop_in_the_second_stretch(steps, curve):
        if curve and steps > curve[-1]["steps"]:
            raise KeyboardInterrupt

    config = tiny(**METHODS[method])
    train(config, "whole")
    with pytest.raises(KeyboardInterrupt):
        train(config, "cut", progress=stop_in_the_second_stretch)
    assert len(state("cut")[1]) == 1
    train(config, "cut", resume=True)
    assert state("cut") == state("whole")
    train(tiny(**METHODS[method], seed=1), "other")
    assert state("other")[0] != state("whole")[0]
    assert hasattr(load_agent("cut"), "act")


@pytest.mark.parametrize("algorithm", ["ppo", "imitation", "expert_iteration"])
def test_each_trainer_learns_from_training_deals_alone(algorithm, monkeypatch):
    drawn, reset = [], Batch.reset

    def recording(batch, requests, boards=None):
        reset(batch, requests, boards)
        if batch.options.illegal_action != "terminate":  # the harness's games, in validation
            drawn.extend(batch.episodes["deal"].tolist())

    monkeypatch.setattr(Batch, "reset", recording)
    config = load_config(
        algorithm=algorithm,
        steps=120_000 if algorithm == "ppo" else 40_000,
        ppo={"envs": 64, "rollout_steps": 16},
        optimiser={"batch_size": 256},
        teacher={"games": 64, "beam_width": 4},
        validation={"deals": "32001-32100"},
    )
    # An untrained network wins under 5% of these.
    assert train(config, "run")[-1]["win_rate"] > 0.2
    assert len(set(drawn)) > 200
    assert all(deal in SPLITS["train"] for deal in drawn)


def test_practice_varies_the_cells_and_retries_lost_deals():
    env = PracticeEnv(tiny(practice_cells=[1, 0], ppo={"envs": 8, "retry_lost": 0.5}))
    env.seed(0)
    env.reset()
    rng, retried = np.random.default_rng(0), []
    for _ in range(300):
        observations, _, _, infos = env.step(random_actions(rng, env.action_masks()))
        np.testing.assert_equal(observations, observe(env.get_attr("board")))
        lost = [i for i, info in enumerate(infos) if info and not info["is_success"]]
        retried += [env._batch.episodes["deal"][i] == infos[i]["deal"] for i in lost]
    assert 0.3 < np.mean(retried) < 0.7
    assert [board.free_cells for board in env.get_attr("board")] == [1, 0] * 4


def test_one_trainer_starts_from_anothers_weights():
    train(tiny(algorithm="imitation"), "first")
    train(tiny(start_from="first", optimiser={"learning_rate": 0}), "second")
    first, second = (load_agent(name).network.state_dict() for name in ("first", "second"))
    torch.testing.assert_close(first, second)
    with pytest.raises(ValueError, match="network of another shape"):
        train(tiny(start_from="first", network={"card_width": 8}), "third")


def test_the_command_fills_a_run_folder_that_evaluate_takes(cli):
    Path("tiny.yaml").write_text(json.dumps(tiny().model_dump()))
    for seed in (1, 2):
        assert cli("train", "tiny.yaml", "--out", f"run{seed}", "--seed", seed)[0] == 0
    assert load_config("run1/config.yaml") == tiny(seed=1)
    assert json.loads(Path("run1/run.json").read_text())["versions"]["torch"] in torch.__version__
    log = EventAccumulator("run1/tensorboard").Reload()
    assert [event.step for event in log.Scalars("validation/win_rate")] == [512, 1024, 1536]
    assert "earlier results" in cli("train", "tiny.yaml", "--out", "run1")[2]
    assert "seed was 1, now 5" in cli("train", "--out", "run1", "--resume", "--seed", 5)[2]
    assert cli("train", "--out", "run1", "--resume")[0] == 0
    output = cli("evaluate", "--agent", "run1", "--agent", "run2", "--deals", "32001-32005")[1]
    assert "Means over seeds" in output


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-100], "damaged"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum does not match"),
        (lambda data: data.replace(b'version\\": 1', b'version\\": 7'), "format version 7"),
        (lambda data: data.replace(b"FreeCell-v0", b"FreeCell-v9"), "made for FreeCell-v9"),
    ],
)
def test_damaged_or_foreign_weights_are_refused(damage, cause):
    train(tiny(steps=1), "run")
    path = Path("run/best.safetensors")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=cause):
        load_agent("run")
