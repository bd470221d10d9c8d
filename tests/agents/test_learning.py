"""What is learned, and what a run says of it."""

import copy
import errno
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import fcgym
from fcgym import Board, GameBatch
from fcgym.evaluation import play_games
from fcgym_agents import load_agent
from fcgym_agents.storage import checkpoints
from fcgym_agents.training import load_config, train
from fcgym_agents.training.algorithms import imitation, ppo
from fcgym_agents.training.optimiser import Muon
from tests.samples import FIXTURES, tiny


def final_weights(folder):
    tensors, _ = checkpoints.load(Path(folder, "checkpoint.safetensors"))
    return checkpoints.checksum({k: v for k, v in tensors.items() if k.startswith("network.")})


@pytest.mark.parametrize("algorithm", ["ppo", "maskable_ppo", "imitation"])
def test_how_often_a_run_validates_changes_nothing_that_it_learns(algorithm):
    for every in (300, 1500):
        train(tiny(algorithm=algorithm, **{"validation.every": every}), f"every{every}")
    assert final_weights("every300") == final_weights("every1500")


@pytest.mark.parametrize(("wanted", "last_stage"), [(0.85, 1), (0.3, 2)])
def test_a_stage_does_not_end_on_the_short_games_that_finish_first(wanted, last_stage):
    """Half of the games are won at once, and the other half are lost a little later."""
    stages = []
    boards = [Board.from_deal(1_000_001, ranks=3), Board.from_deal(1_000_002)]
    config = tiny(
        steps=512 * 100,
        ppo={"envs": 512, "rollout_steps": 2, "rewind_lost": 0},
        optimiser={"learning_rate": 0},
        curriculum={"boards": boards, "stages": [{"until_win_rate": wanted}]},
        validation={"every": 10**6},
    )
    train(config, "run", callback=lambda metrics, _: stages.append(metrics.get("train/stage", 1)))
    assert max(stages) == last_stage


def test_a_mix_draws_most_of_the_ranks_that_are_won_half_the_time():
    from fcgym_agents.training import Curriculum
    from tests.samples import random_actions

    section = {"ranks": [3, 8, 13], "follow_win_rates": True}
    curriculum = Curriculum(tiny(curriculum=section, env={"free_cells": 1}, ppo={"rewind_lost": 0}))
    games, rng = curriculum.new_games(200), np.random.default_rng(0)
    assert np.bincount(games.ranks)[[3, 8, 13]].min() > 45
    for _ in range(300):
        games.step(random_actions(rng, games.masks()))
        curriculum.restart(games, games.over | games.truncated)
    assert np.mean(curriculum.new_games(500).ranks == 8) > 0.75


def test_validation_settings_that_the_task_refuses_fail_before_any_training():
    with pytest.raises(ValueError, match="ranks=10"):
        train(
            load_config(**{"env.id": "FreeCell-Mini-v0", "validation.ranks": 5, "steps": 1}), "run"
        )
    with pytest.raises(ValueError, match="none of 32002 counts"):
        train(
            load_config(**{"env.id": "FreeCell-1Cell-v1", "validation.deals": 32002, "steps": 1}),
            "run",
        )
    assert not Path("run").exists()


def test_a_harmful_fine_tuning_shows_in_the_curve_and_keeps_its_start():
    changes = {"start_from": "policy", "optimiser.learning_rate": 0.3, "steps": 512}
    curve = train(tiny(**changes), "run")
    assert (curve[0]["steps"], curve[0]["win_rate"]) == (0, 1)
    assert curve[-1]["win_rate"] < 0.5
    assert load_agent("run").version == load_agent("policy").version


def assert_grows_and_plays_alike(start, width_factor, tolerance):
    small = load_agent(start)
    shape = small.history.config["network"]
    larger = {
        "card_width": round(width_factor * shape["card_width"]),
        "mixing_layers": shape["mixing_layers"] + 1,
    }
    train(tiny(start_from=start, network=larger, steps=1, optimiser={"learning_rate": 0}), "run")
    games = GameBatch.from_deals(range(1, 30))
    old, new = (a.outputs(games.observe(), games.masks()) for a in (small, load_agent("run")))
    np.testing.assert_allclose(new.probabilities(), old.probabilities(), atol=tolerance, rtol=0)


def test_a_run_grows_a_graph_network_and_begins_by_playing_as_it_does():
    assert_grows_and_plays_alike("fcgym:1M/pqn-large/2Cells", 1.125, tolerance=0.03)


def test_a_residual_network_that_grows_to_twice_its_width_plays_exactly_as_before():
    train(tiny(network={"kind": "residual"}, optimiser={"learning_rate": 0.03}), "small")
    assert_grows_and_plays_alike("small/checkpoint.safetensors", 2, tolerance=1e-4)


def test_resuming_after_an_edit_of_the_own_parts_says_so(cli):
    Path("edited.py").write_text("def reward(before, after):\n    return after.won\n")
    train(tiny(steps=1, **{"env.reward": "edited:reward"}), "run")
    assert "edited" not in cli("train", "--out", "run", "--resume")[2]
    Path("edited.py").write_text("def reward(before, after):\n    return 2.0 * after.won\n")
    code, _, errors = cli("train", "--out", "run", "--resume")
    del sys.modules["edited"]
    assert (code, "the module edited has been edited" in errors) == (0, True)


@pytest.mark.parametrize(
    "board",
    [
        Board.from_deal(1),
        Board.from_deal(40_000, 2, ranks=10).autoplay(),
        fcgym.replay(Board.from_deal(617), fcgym.solve(Board.from_deal(617)).moves[:20]),
    ],
    ids=range(3),
)
def test_a_samplers_boards_may_not_be_from_held_out_deals(board):
    with pytest.raises(ValueError, match=r"a board is from deal (1|40000|617), which is held out"):
        train(tiny(steps=1, curriculum={"sampler": lambda n, rng, steps: [board] * n}), "run")


def test_the_split_hard_is_not_for_training_or_validation():
    for key in ("env.deals", "validation.deals"):
        with pytest.raises(ValueError, match=r"may not .* the hard split"):
            tiny(**{key: "hard"})


@pytest.mark.parametrize("path", ["policy", FIXTURES / "run"], ids=["policy", "weak"])
def test_search_wins_every_game_that_its_policy_wins_in_as_many_expansions(path):
    task = {"env": "FreeCell-2Cells-v1" if path == "policy" else "FreeCell-v0"}
    wins = [game for game in play_games(load_agent(path), "32001-32150", **task) if game.won]
    budget = max(game.length for game in wins)
    deals = [game.deal for game in wins]
    searched = play_games(load_agent(f"search:{path}"), deals, max_nodes=budget, **task)
    assert [(game.won, game.nodes) for game in searched] == [(True, game.length) for game in wins]


@pytest.mark.slow
def test_search_teaches_a_network_with_no_solver(monkeypatch):
    for kernel in ("search_many", "beam_search"):
        monkeypatch.setattr(f"fcgym.kernels.search.{kernel}", None)
    config = load_config(
        algorithm="tree_search",
        algorithm_args={"games": 32, "expansions": 60},
        steps=40_000,
        env={"ranks": 8, "free_cells": 1},
        network={"mixing_layers": 0},
        optimiser={"batch_size": 128},
        validation={"deals": "32001-32200", "ranks": 8},
    )
    first, last = (point["win_rate"] for point in train(config, "run"))
    assert last > first + 0.2


def test_raws_recipe_is_its_default():
    config = load_config(**{"env.id": "FreeCell-Raw-v0"})
    assert (config.curriculum.follow_win_rates, config.algorithm) == (True, "ppo")
    assert config.steps <= 1_500_000 - config.ppo.envs * config.ppo.rollout_steps


def test_daggers_labels_are_the_solvers(monkeypatch):
    gathered, gather = [], imitation.DAgger.gather
    monkeypatch.setattr(
        imitation.DAgger, "gather", lambda *a: gathered.append(gather(*a)) or gathered[-1]
    )
    train(tiny(algorithm="dagger", steps=1, env={"free_cells": 1}, teacher={"games": 60}), "run")
    ((games, actions, distances, fatal),) = gathered
    is_lost = actions == -1
    assert games.solve().unsolvable.tolist() == is_lost.tolist()
    assert set(distances[is_lost]) == {imitation.LOST_DISTANCE}
    taught = games.take(~is_lost)
    taught.step(actions[~is_lost])
    assert taught.solve().solvable.all()
    assert taught.won.tolist() == (distances[~is_lost] == 1).tolist()
    rows, losing = np.nonzero(fatal)
    blundered = games.take(rows)
    blundered.step(losing)
    assert len(rows) > 10
    assert blundered.solve().unsolvable.all()


def test_ppo_keeps_the_steps_of_the_largest_absolute_advantage(monkeypatch):
    every, learned = [], []
    advantages, losses = ppo.generalised_advantages, ppo.losses
    monkeypatch.setattr(
        ppo, "generalised_advantages", lambda *a: every.append(advantages(*a)) or every[0]
    )
    monkeypatch.setattr(
        ppo, "losses", lambda *a: learned.extend(a[1]["advantages"].tolist()) or losses(*a)
    )
    train(tiny(steps=1, ppo={"keep": 0.25, "envs": 16, "rollout_steps": 64}), "run")
    assert sorted(learned, key=abs) == sorted(every[0].ravel().tolist(), key=abs)[-256:]
    assert min(learned) < 0 < max(learned)


def test_muon_is_torchs_on_matrices_and_adamw_on_the_rest():
    torch.manual_seed(0)
    ours = torch.nn.Linear(24, 40)
    theirs, start = copy.deepcopy(ours), ours.weight.detach().clone()
    optimisers = [
        Muon(ours.parameters(), lr=0.01, weight_decay=2),
        torch.optim.Muon([theirs.weight], 0.01, weight_decay=2, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([theirs.bias], 0.01, weight_decay=0),
    ]
    for _ in range(4):
        for one, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    # torch's works in bfloat16.
    assert (ours.weight - theirs.weight).norm() < 0.03 * (theirs.weight - start).norm()
    torch.testing.assert_close(ours.bias, theirs.bias)


def test_a_bfloat16_run_computes_in_it_and_keeps_float32_weights():
    kinds = set()

    def note(module, inputs, output):
        if isinstance(module, torch.nn.Linear) and module.training:
            kinds.add(output.dtype)

    with torch.nn.modules.module.register_module_forward_hook(note):
        train(tiny(precision="bfloat16", steps=512), "half")
    train(tiny(steps=512), "full")
    half, full = (
        checkpoints.load(Path(run, "checkpoint.safetensors"))[0] for run in ("half", "full")
    )
    assert torch.bfloat16 in kinds
    assert half["network.embed.weight"].dtype == torch.float32
    assert 0 < (half["network.embed.weight"] - full["network.embed.weight"]).abs().max() < 0.1


def test_a_small_network_plays_on_one_thread():
    agent, threads = load_agent("policy"), set()
    agent.network.register_forward_pre_hook(lambda *_: threads.add(torch.get_num_threads()))
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        list(play_games(agent, 1))
        assert (threads, torch.get_num_threads()) == ({1}, 2)
    finally:
        torch.set_num_threads(before)


def test_a_full_disk_names_the_file_and_says_that_resuming_goes_on(cli, monkeypatch):
    def fsync(_):
        if Path("run/checkpoint.safetensors").exists():
            raise OSError(errno.ENOSPC, "No space left on device")

    flags = ["--steps=1", "--out=run", "--set=validation.deals=32001", "--set=ppo.envs=4"]
    Path("c.yaml").write_text("validation: {every: 100}")
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", fsync)
        code, _, errors = cli("train", "c.yaml", *flags)
    assert code == 1
    assert (
        "best.safetensors: No space left on device; the run so far is in run, and --resume"
        in errors
    )
    assert cli("train", "--out=run", "--resume")[0] == 0
