import importlib
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jax
import nbclient
import nbformat
import numpy as np
import pytest
import torch

from fcgym import Board, GameBatch, replay
from fcgym.env import N_RANKS
from fcgym.evaluation import Evaluation, Run, play_games
from fcgym.evaluation.benchmark import tasks
from fcgym.evaluation.benchmark.folder import AGENT, VALIDATION_RESULTS, Submission, seed_folder
from fcgym.evaluation.benchmark.tracks import TRACKS
from fcgym.evaluation.games.settings import Settings
from fcgym_agents import load_agent
from fcgym_agents.benchmarking.functions import as_agent
from fcgym_agents.network import GraphNetwork
from tests.samples import ROOT, varied_boards

EXAMPLES = ROOT / "docs/examples"
SEED = 0
FEW_RANKS = 10
"""Such games are learned in seconds."""


@pytest.fixture
def example(monkeypatch):
    """Import an example, with some of its constants changed."""
    monkeypatch.syspath_prepend(EXAMPLES)

    def imported(name, **constants):
        module = importlib.import_module(name)
        for constant, value in constants.items():
            monkeypatch.setattr(module, constant, value)
        return module

    return imported


def enter(train, task, steps, track="1M", n_deals=2, **rules):
    """One run with all the benchmark's checks, but a small budget and few deals.

    Return its record and its win rate.
    """
    run = Run(
        Submission("benchmark", track, [task], 1, function="example"),
        task,
        SEED,
        Path("entry"),
        as_agent,
    )
    run.steps, run._track = steps, TRACKS[track]._replace(steps=steps)
    run.env_options |= rules
    deals = ",".join(map(str, list(tasks.deals_of(task, "validation"))[:n_deals]))
    options = {"deals": deals, "max_nodes": run._track.max_nodes, "explain": False}
    run._scoring = {VALIDATION_RESULTS: Settings.of(run.env_id, **options, **rules)}
    run._complete(train)
    results = Evaluation.load(seed_folder(Path("entry"), task, SEED) / VALIDATION_RESULTS)
    summary = results.summary["agents"][AGENT]
    return summary["record"], summary["win_rate"]


@pytest.mark.parametrize("task", tasks.ENV_IDS)
def test_ppo_fits_each_task_and_its_steps_are_counted(example, task):
    ppo = example("ppo", ENVS=4, KEPT=32, LAYERS=1, VALIDATIONS=2)
    record, _ = enter(ppo.train, task, steps=300)
    assert record["training"]["moves"] == record["training"]["steps"] == 256
    assert [point["steps"] for point in record["curve"]] == [128, 256]


def test_ppo_adds_a_rank_after_a_win_and_drops_one_after_a_loss(example):
    ppo = example("ppo", ENVS=4)
    run = SimpleNamespace(env_id="FreeCell-Raw-v0", env_options={}, seed=SEED)
    games = ppo.Games(run, fewest_ranks=4, time_limit=10)
    games.ranks = np.array([4, 6, 6, N_RANKS])
    games.won = np.array([False, False, True, True])
    games.restart(torch.ones(4, dtype=torch.bool))
    assert games.envs.unwrapped.games.ranks.tolist() == [4, 5, 7, N_RANKS]


@pytest.mark.slow
def test_ppo_learns(example):
    ppo = example("ppo", ENVS=32, KEPT=256, LAYERS=1, VALIDATIONS=1, N_RANKS=FEW_RANKS)
    _, win_rate = enter(ppo.train, "hard", steps=30_000, n_deals=100, ranks=FEW_RANKS)
    assert win_rate > 0.55


@pytest.mark.slow
def test_jax_ppo_learns_and_declares_its_steps(example):
    jax_ppo = example("jax_ppo", ENVS=32, KEPT=256, LAYERS=1, VALIDATIONS=2)
    record, win_rate = enter(jax_ppo.train, "hard", steps=30_000, n_deals=100, ranks=FEW_RANKS)
    assert win_rate > 0.55
    assert (record["training"]["steps"], record["training"]["moves"]) == (29_696, 0)


@pytest.mark.slow
def test_jax_ppo_fits_raw(example, monkeypatch):
    jax_ppo = example("jax_ppo", LAYERS=1, RAW_RANKS=[5])
    train_stage = jax_ppo.train_stage

    def traced_only(env, gamma, optimiser, n_iterations, learner, key):
        """Compiling would take most of the time."""
        train_stage.trace(env, gamma, optimiser, n_iterations, learner, key)
        return learner

    monkeypatch.setattr(jax_ppo, "train_stage", traced_only)
    record, _ = enter(jax_ppo.train, "Raw", steps=5000)
    assert record["training"]["steps"] == 4096


def test_jax_ppo_needs_no_torch():
    code = "import sys; sys.modules['torch'] = None; import jax_ppo"
    subprocess.run([sys.executable, "-B", "-c", code], cwd=EXAMPLES, check=True)


@pytest.mark.parametrize("observation", ["cards", "raw"])
def test_the_network_in_jax_gives_what_torchs_does(example, observation):
    jax_ppo = example("jax_ppo")
    # With take-backs, cards at home are in play too.
    games = GameBatch.from_boards(list(varied_boards(8)), observation=observation, autoplay=False)
    games = games.take(~games.over)
    observations, masks = games.observe(), games.masks()
    network = GraphNetwork(games.observation_space, mixing_layers=jax_ppo.LAYERS)
    weights = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    with torch.no_grad():
        expected = network(torch.as_tensor(observations), torch.as_tensor(masks))

    in_jax = jax.jit(jax.vmap(jax_ppo.network, in_axes=(None, 0, 0)))
    logits, values = in_jax(weights, observations, masks)
    np.testing.assert_allclose(logits, expected[0], atol=1e-5)
    np.testing.assert_allclose(values, expected[1], atol=1e-5)

    new = jax.eval_shape(lambda: jax_ppo.new_weights(jax.random.key(0), observations.shape[2]))
    assert jax.tree.map(np.shape, new) == jax.tree.map(np.shape, weights)


@pytest.mark.parametrize("max_nodes", [1, 2, 30, 300])
def test_the_tree_search_counts_each_position_that_it_shows_the_network(example, max_nodes):
    network, shown = load_agent("policy").network, []
    network.register_forward_hook(lambda _, inputs, __: shown.append(len(inputs[0])))
    planner = example("tree_search").TreeSearch(network)
    boards = [Board.from_deal(deal, free_cells=1) for deal in (32_001, 32_002, 32_003)]
    plans = planner.plan(boards, take_back=False, max_nodes=max_nodes)
    assert sum(plan.nodes for plan in plans) == sum(shown)
    assert max(plan.nodes for plan in plans) <= max_nodes
    for board, plan in zip(boards, plans, strict=True):
        replay(board, plan.moves)


@pytest.mark.slow
def test_the_tree_search_wins_deals_that_its_network_loses(example):
    policy, task = load_agent("policy"), "FreeCell-2Cells-v1"
    lost = [game.deal for game in play_games(policy, "32001-32100", env=task) if not game.won]
    planner = example("tree_search").TreeSearch(policy.network)
    wins = sum(game.won for game in play_games(planner, lost, env=task, max_nodes=1000))
    assert wins >= len(lost) / 10


def test_the_tree_search_fits_its_track(example):
    example("ppo", ENVS=4, KEPT=32, LAYERS=1, VALIDATIONS=1)
    record, _ = enter(example("tree_search").train, "1Cell", steps=128, track="1M-search")
    assert record["searches"]
    assert record["training"]["moves"] == 128


@pytest.mark.slow
def test_the_benchmarks_first_example_runs_as_printed():
    page = (ROOT / "docs/the-benchmark.md").read_text()
    names = {}
    exec(re.search(r"```py\n(.*?)```", page, re.DOTALL)[1], names)
    record, _ = enter(names["train"], "2Cells", steps=20_000)
    assert record["training"]["moves"] == 20_000
    assert len(record["curve"]) == 10


@pytest.mark.slow
def test_mctx_gains_on_its_prior():
    command = [sys.executable, EXAMPLES / "jax_mctx.py", "16"]
    before, after = map(float, re.findall(r": (.*)%", subprocess.check_output(command, text=True)))
    assert after > max(before + 10, 60)


@pytest.mark.slow
def test_the_tutorial_runs_and_draws():
    notebook = nbclient.execute(nbformat.read(ROOT / "docs/tutorial.ipynb", 4))
    shown = [
        kind
        for cell in notebook.cells
        for out in cell.get("outputs", ())
        for kind in out.get("data", ())
    ]
    assert (shown.count("text/html"), shown.count("image/png")) == (3, 2)
    assert Path("report-games/1.html").exists()
