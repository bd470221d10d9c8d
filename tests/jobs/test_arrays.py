import shutil
from pathlib import Path

import numpy as np
import pytest

import fcgym
from fcgym import GameBatch
from fcgym_agents.loading import SHIPPED

SMALL = ["--deals", "1000001-1000060", "--ranks", 8, "--free-cells", 1, "--no-short"]
VERDICTS = {1: "solvable", 2: "unsolvable", 3: "unknown"}


def loaded(folder):
    shards = [np.load(path) for path in sorted(Path(folder).glob("*.npz"))]
    return {name: np.concatenate([shard[name] for shard in shards]) for name in shards[0]}


@pytest.mark.parametrize("agent", [[], ["--agent", "random"]])
def test_the_arrays_are_what_the_env_and_the_solver_say(cli, agent):
    assert cli("dataset", *SMALL, *agent, "--out", "data", "--max-nodes", "1e4")[0] == 0
    data = loaded("data")
    np.testing.assert_equal(data["verdicts"] > 0, data["masks"])
    assert {1, 2} <= set(data["verdicts"].ravel())
    assert (data["actions"] == data["solver_actions"]).all() == (not agent)
    for row in range(min(len(data["deals"]), 400)):
        if data["steps"][row] == 0:
            game = GameBatch.from_deals([data["deals"][row]], ranks=8, free_cells=1)
        np.testing.assert_equal(
            (data["observations"][row], data["masks"][row]), (game.observe()[0], game.masks()[0])
        )
        board, best = game.board(0), data["solver_actions"][row]
        labels = {board.move(a): VERDICTS[v] for a, v in enumerate(data["verdicts"][row]) if v}
        assert [labels] == fcgym.move_verdicts([board], max_nodes=10_000, autoplay=True)
        assert (best >= 0) == (data["decisions_left"][row] > 0) == ("solvable" in labels.values())
        assert best < 0 or labels[board.move(best)] == "solvable"
        game.step([data["actions"][row]])
        assert agent or game.won[0] == (data["decisions_left"][row] == 1)


def test_an_interrupted_dataset_resumes_and_a_damaged_shard_is_made_again(cli, monkeypatch):
    cli("dataset", *SMALL, "--out", "whole")
    with monkeypatch.context() as patch:
        patch.setattr("fcgym.cli.progress._SECONDS_BETWEEN_LINES", None)  # fails after a shard
        with pytest.raises(TypeError):
            cli("dataset", *SMALL, "--out", "cut")
    (first,) = Path("cut").glob("*.npz")
    assert cli("dataset", *SMALL, "--out", "cut", "--resume", "--workers", 2)[0] == 0
    np.testing.assert_equal(loaded("cut"), loaded("whole"))
    whole = first.read_bytes()
    for damage in (first.unlink, lambda: first.write_bytes(whole[:-9] + b"x" + whole[-8:])):
        damage()
        assert cli("dataset", *SMALL, "--out", "cut", "--resume")[0] == 0
        assert first.read_bytes() == whole


def test_a_dataset_resumes_with_the_same_weights_from_another_file_under_their_name(cli):
    command = "dataset", *SMALL, "--out", "data", "--agent"
    assert cli(*command, "policy")[0] == 0
    last = max(Path("data").glob("*.npz"))
    whole = last.read_bytes()
    last.unlink()
    for name in ("policy", "search"):
        shutil.copy(SHIPPED / f"{name}.safetensors", ".")
    assert "agent.version was" in cli(*command, "policy=search.safetensors", "--resume")[2]
    assert cli(*command, "policy=policy.safetensors", "--resume")[0] == 0
    assert last.read_bytes() == whole


@pytest.mark.parametrize("max_nodes", [3, 100_000])
def test_an_agents_labels_are_proved_under_the_repeat_mask_whatever_the_budget(cli, max_nodes):
    flags = "--deals", "1000001-1000012", "--ranks", 9, "--free-cells", 1, "--no-take-back"
    assert (
        cli("dataset", *flags, "--agent", "heuristic", "--max-nodes", max_nodes, "--out", "d")[0]
        == 0
    )
    data = loaded("d")
    assert (data["verdicts"] == 3).any() == (max_nodes == 3)
    rules = {"ranks": 9, "free_cells": 1, "take_back": False, "mask_repeats": True}
    for row, verdicts in enumerate(data["verdicts"]):
        if data["steps"][row] == 0:
            game = GameBatch.from_deals([data["deals"][row]], **rules)
        _, actions, children, _ = game.children()
        truth = np.where(children.solve().solvable, 1, 2)
        assert ((verdicts[actions] == truth) | (verdicts[actions] == 3)).all()
        if (best := data["solver_actions"][row]) >= 0:
            assert verdicts[best] == 1
            assert (data["decisions_left"][row] == 1) == children.won.any()
        game.step([data["actions"][row]])
