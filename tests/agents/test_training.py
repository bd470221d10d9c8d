import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fcgym import Board
from fcgym.evaluation import play_games
from fcgym.game.deals import SPLITS
from fcgym_agents import load_agent
from fcgym_agents.storage import checkpoints
from fcgym_agents.training import PQN, Output, train
from fcgym_agents.training.config_files import load_config
from fcgym_agents.training.curriculum import Curriculum
from tests.samples import random_actions, tiny

METHODS = {
    "ppo": {"ppo": {"envs": 16, "rollout_steps": 16, "retry_lost": 0.3}},
    "stages": {"curriculum": {"stages": [{"ranks": 2, "until_win_rate": 0.5}, {"ranks": 5}]}},
    "pqn": {"algorithm": "pqn", "pqn": {"envs": 16, "rollout_steps": 16}},
    "maskable_ppo": {"algorithm": "maskable_ppo"},
    "mlp": {"network": {"kind": "mlp"}, "optimiser": {"kind": "adam"}},
    "imitation": {"algorithm": "imitation"},
    "dagger": {"algorithm": "dagger"},
    "mix": {"curriculum": {"ranks": [5, 9], "follow_win_rates": True}},
    "tree_search": {"algorithm": "tree_search", "algorithm_args": {"games": 8, "expansions": 40}},
    "distillation": {"algorithm": "distillation", "algorithm_args": {"games": 16}},
}


def state(folder):
    tensors, description = checkpoints.load(Path(folder, "checkpoint.safetensors"))
    return checkpoints.checksum(tensors), [point["steps"] for point in description.curve]


@pytest.mark.parametrize("method", METHODS)
def test_a_resumed_run_equals_an_unbroken_one_and_a_seed_decides_it(method):
    def stop_in_the_second_interval(steps, curve):
        if len(curve) > 1 and steps > curve[-1]["steps"]:
            raise KeyboardInterrupt

    config = tiny(**METHODS[method])
    train(config, "whole")
    with pytest.raises(KeyboardInterrupt):
        train(config, "cut", progress=stop_in_the_second_interval)
    assert len(state("cut")[1]) == 2
    train(config, "cut", resume=True)
    assert state("cut") == state("whole")
    train(tiny(**METHODS[method], seed=1), "other")
    assert state("other")[0] != state("whole")[0]
    assert hasattr(load_agent("cut"), "act")


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["ppo", "pqn", "maskable_ppo", "imitation", "dagger"])
def test_each_trainer_learns_from_training_deals_alone(algorithm, monkeypatch):
    drawn, deal = [], Curriculum.deal

    def recording(curriculum, games, rows):
        deal(curriculum, games, rows)
        drawn.extend(games.deals.tolist())

    monkeypatch.setattr(Curriculum, "deal", recording)
    config = load_config(
        algorithm=algorithm,
        steps=120_000 if algorithm.endswith(("ppo", "pqn")) else 40_000,
        network={"mixing_layers": 0},
        ppo={"envs": 64, "rollout_steps": 16, "keep": 1},
        pqn={"envs": 64},
        optimiser={"batch_size": 256},
        teacher={"games": 64, "beam_width": 4},
        validation={"deals": "32001-32100"},
    )
    # An untrained network wins under 5% of these.
    assert train(config, "run")[-1]["win_rate"] > 0.2
    assert len(set(drawn)) > 200
    assert all(deal in SPLITS["train"] for deal in drawn)


def restarts(steps=300, **changes):
    """Play at random. Yield each finished game and the one that follows it, and the stage."""
    curriculum, rng = Curriculum(tiny(**changes)), np.random.default_rng(0)
    games = curriculum.new_games(24)
    for step in range(1, steps + 1):
        games.step(random_actions(rng, games.masks()))
        rows = np.flatnonzero(games.over | games.truncated)
        finished = games.take(rows)
        curriculum.restart(games, rows)
        for i, row in enumerate(rows):
            yield finished.take([i]), games.take([row]), curriculum.stage
        curriculum.advance(step)


def test_advantage_learning_lowers_a_moves_target_by_a_share_of_its_gap_to_the_best():
    trainer = PQN(config := tiny(algorithm="pqn"), torch.nn.Linear(1, 1), Curriculum(config))
    trainer.setup(advantage_learning=0.5)
    logits, values = torch.tensor([[0.0, -4.0]]), torch.ones(1)  # Q is 1 and 0.8
    output = Output(logits.log_softmax(1), values, values, logits, {})
    losses = [
        trainer.loss(output, {"actions": torch.tensor([action]), "returns": torch.tensor([0.9])})
        for action in (0, 1)
    ]
    assert losses == pytest.approx([0.1**2, 0], abs=1e-6)
    with pytest.raises(ValueError, match="less than 1"):
        trainer.setup(advantage_learning=1)


def test_the_curriculum_varies_the_cells_and_retries_or_rewinds_lost_games():
    ppo, kinds, cells = {"retry_lost": 0.3, "rewind_lost": 0.3, "rewind_steps": 1}, [], set()
    for old, new, _ in restarts(curriculum={"free_cells": [3, 2]}, env={"ranks": 11}, ppo=ppo):
        cells.add(new.free_cells[0])
        if old.won[0]:
            assert new.deals != old.deals
        else:
            kinds.append("new" if new.deals != old.deals else "rewound" if new.steps else "retried")
            assert new.steps[0] in (0, old.steps[0] - 1)
    assert cells == {2, 3}
    assert all(0.2 < kinds.count(kind) / len(kinds) < 0.5 for kind in ("new", "rewound", "retried"))


def test_stages_end_by_win_rate_or_by_steps():
    stages = [
        {"ranks": 4, "until_win_rate": 0.9},
        {"ranks": 11, "until_win_rate": 0.9, "until_steps": 150},
    ]
    seen = [
        (stage, new.ranks[0])
        for _, new, stage in restarts(curriculum={"stages": stages}, ppo={"rewind_lost": 0})
    ]
    assert list(dict.fromkeys(seen)) == [(0, 4), (1, 11), (2, 9)]
    assert 200 <= seen.count((0, 4)) < 230


def test_games_start_from_a_sampler_and_from_given_boards():
    boards = [Board.from_deal(deal, ranks=8).autoplay() for deal in (1_000_005, 1_000_006)]
    Path("boards").mkdir()
    Path("boards/one.txt").write_text(str(boards[1]))
    section = {
        "sampler": lambda n, rng, steps: rng.integers(10**7, 10**7 + 2, n),
        "board_share": 0.5,
    }
    section["boards"] = [boards[0], "boards"]
    games = [new for _, new, _ in restarts(curriculum=section, ppo={"rewind_lost": 0})]
    assert {game.deals[0] or game.board(0) for game in games} == {*boards, 10**7, 10**7 + 1}
    with pytest.raises(ValueError, match="may not draw from the test split"):
        train(tiny(curriculum={"sampler": lambda n, rng, steps: [617] * n}), "run")


def test_one_trainer_starts_from_anothers_weights():
    train(tiny(algorithm="imitation"), "first")
    train(tiny(start_from="first", optimiser={"learning_rate": 0}), "second")
    first, second = (load_agent(name).network.state_dict() for name in ("first", "second"))
    torch.testing.assert_close(first, second)
    first, second = (load_agent(name).history.curve for name in ("first", "second"))
    assert second[:1] == first[:1]
    assert second[-1]["steps"] >= first[0]["steps"] + 1500
    with pytest.raises(ValueError, match="network of another shape"):
        train(tiny(start_from="first", network={"card_width": 8}), "third")


def test_the_command_fills_a_run_folder_that_evaluate_takes(cli):
    Path("tiny.yaml").write_text(json.dumps(tiny().model_dump()))
    for seed in (1, 2):
        assert cli("train", "tiny.yaml", "--out", f"run{seed}", "--seed", seed)[0] == 0
    assert load_config("run1/config.yaml") == tiny(seed=1)
    assert json.loads(Path("run1/run.json").read_text())["versions"]["torch"] in torch.__version__
    log = EventAccumulator("run1/tensorboard").Reload()
    assert [event.step for event in log.Scalars("validation/win_rate")] == [0, 512, 1024, 1536]
    assert "earlier results" in cli("train", "tiny.yaml", "--out", "run1")[2]
    assert "seed was 1, now 5" in cli("train", "--out", "run1", "--resume", "--seed", 5)[2]
    assert cli("train", "--out", "run1", "--resume")[0] == 0
    output = cli("evaluate", "--agent", "run1", "--agent", "run2", "--deals", "32001-32005")[1]
    assert "run1, run2" in output


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-100], "damaged"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum does not match"),
        (lambda data: data.replace(b'version\\": 5', b'version\\": 7'), "format version 7"),
        (lambda data: data.replace(b"FreeCell-v0", b"FreeCell-v9"), "checksum does not match"),
        (lambda data: data.replace(b'gamma\\": 0.997', b'gamma\\": 0.996'), "checksum does not"),
        (lambda data: data.replace(b"own_crc32", b"own_crc33"), "checksum does not match"),
        (lambda data: data.replace(b'"F32"', b'"I32"', 1), "checksum does not match"),
    ],
)
def test_damaged_or_foreign_weights_are_refused(damage, cause):
    train(tiny(steps=1), "run")
    path = Path("run/best.safetensors")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=cause):
        load_agent("run")


def test_weights_for_an_unknown_task_are_refused():
    train(tiny(steps=1), "run")
    tensors, description = checkpoints.load(Path("run"))
    checkpoints.save(
        Path("run/best.safetensors"), tensors, replace(description, env_id="FreeCell-v9")
    )
    with pytest.raises(ValueError, match="made for FreeCell-v9"):
        load_agent("run")


def test_weights_open_whole_while_their_run_replaces_them():
    train(tiny(steps=1), "run")
    path = Path("run/best.safetensors")
    _, description = checkpoints.load(path)

    def save(steps):
        checkpoints.save(
            path, {"steps": torch.full([steps], steps)}, replace(description, steps=steps)
        )

    save(1)
    with ThreadPoolExecutor(1) as run:
        saving = run.submit(lambda: [save(steps) for steps in range(1, 200)])
        while not saving.done():
            tensors, loaded = checkpoints.load(path)
            assert tensors["steps"].tolist() == [loaded.steps] * loaded.steps
        saving.result()


def test_weights_are_as_readable_as_the_rest_of_their_folder():
    train(tiny(steps=1), "run")
    modes = {Path("run", name).stat().st_mode for name in ("best.safetensors", "config.yaml")}
    assert len(modes) == 1


def files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: Path("run/checkpoint.safetensors").unlink(), "has no checkpoint.safetensors"),
        (
            lambda: Path("run/config.yaml").write_text("steps: 9000"),
            "edited.*steps was 1500, now 9000",
        ),
    ],
)
def test_resuming_overwrites_neither_the_best_weights_nor_an_edited_config(cli, change, cause):
    train(tiny(), "run")
    change()
    before = files("run")
    code, _, errors = cli("train", "--out", "run", "--resume")
    assert (code, files("run")) == (2, before)
    assert re.search(f"{cause}.*--start-from run", errors)


def test_missing_best_weights_come_back_from_the_checkpoint():
    train(tiny(), "run")
    Path("run/best.safetensors").unlink()
    train(tiny(), "run", resume=True)
    assert checkpoints.load(Path("run"))[1].steps == 1536


@pytest.mark.parametrize("method", ["ppo", "mlp", "maskable_ppo", "imitation"])
def test_a_run_that_diverges_stops_and_keeps_its_last_good_weights(method):
    rate = 1e9 if method != "mlp" else 1e30  # its tanh layers hold out for longer
    with pytest.raises(ValueError, match=r"training diverged after step.*learning_rate"):
        train(tiny(**METHODS[method] | {"optimiser.learning_rate": rate}, steps=20_000), "run")
    assert all(p.isfinite().all() for p in load_agent("run").network.parameters())


def test_weights_that_are_nan_are_not_scored():
    train(tiny(steps=1), "run")
    tensors, description = checkpoints.load(Path("run"))
    checkpoints.save(
        Path("run/best.safetensors"), {k: v * np.nan for k, v in tensors.items()}, description
    )
    with pytest.raises(ValueError, match="are NaN"):
        load_agent("run")


def test_set_and_a_callback_work_from_the_command_line(cli):
    Path("tracker.py").write_text("def log(metrics, step):\n    print(step, *metrics)")
    changes = ["ppo.envs=16", "ppo.rollout_steps=16", "validation.deals=32001-32002", "device=cpu"]
    flags = [f"--set={change}" for change in changes]
    code, output, _ = cli(
        "train", "--steps=1e3", *flags, "--callback=tracker:log", "--start-from=policy", "--out=run"
    )
    tags = EventAccumulator("run/tensorboard").Reload().Tags()["scalars"]
    assert (code, {word for word in output.split() if "/" in word}) == (0, set(tags))
    wanted = ("approx_kl", "clip_fraction", "explained_variance", "entropy", "steps_per_second")
    assert {f"train/{name}" for name in wanted} <= set(tags)
    assert load_config("run/config.yaml").ppo.keep == load_config().ppo.keep < 1


@pytest.mark.parametrize(
    ("task", "ranks"), [("Mini-v0", None), ("Raw-v0", None), ("2Cells-v1", None), ("v0", 1)]
)
def test_a_run_trains_and_validates_on_a_task_or_with_fewer_ranks(cli, task, ranks):
    name = f"FreeCell-{task}"
    flags = ["ppo.envs=8", "validation.deals=32001-32020", f"validation.ranks={ranks or 'null'}"]
    assert (
        cli("train", "--env", name, "--steps=1", "--out=run", *(f"--set={f}" for f in flags))[0]
        == 0
    )
    agent = load_agent("run")
    games = play_games(agent, "32001-32020", env=name, ranks=ranks)
    best = max(point["win_rate"] for point in agent.history.curve)  # which may be step 0's
    assert np.mean([game.won for game in games]) == best
    assert agent.observation == ("raw" if task == "Raw-v0" else "cards")
