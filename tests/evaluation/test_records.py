"""One record says who played, and no figure rests on a guess."""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from fcgym import GameBatch
from fcgym.evaluation import AgentRecord, Evaluation, Training, compare, evaluate, play_games
from fcgym.jobs import StorageError
from fcgym_agents import load_agent
from fcgym_agents.storage import checkpoints
from fcgym_agents.training import train
from tests.samples import FIXTURES, tiny

FLAGS = ["--deals", "32001-32010", "--ranks", 9, "--no-explain"]


def agent_in(result):
    (agent,) = result.summary["agents"].values()
    return agent


def test_other_methods_of_one_name_stay_apart_unless_they_are_declared_seeds(cli):
    cli("evaluate", "--agent", "mine=heuristic", *FLAGS, "--out", "a")
    cli("evaluate", "--agent", "mine=policy", *FLAGS, "--out", "b")
    summary = compare(["a", "b"]).summary
    assert (list(summary["agents"]), summary["methods"]) == (["a/mine", "b/mine"], {})
    assert list(compare(["ours=a", "ours=b"]).summary["methods"]) == ["ours"]


def test_a_copy_and_a_killed_run_are_no_seeds(cli):
    def kill(*_):
        raise KeyboardInterrupt

    for seed in (0, 1):
        train(tiny(seed=seed, steps=256), f"seed{seed}")
    shutil.copytree("seed0", "copy")
    with pytest.raises(KeyboardInterrupt):
        train(tiny(seed=2, steps=256), "killed", progress=kill)
    runs = [f"--agent={name}" for name in ("seed0", "copy", "killed", "seed1")]
    output = cli("evaluate", *runs, *FLAGS, "--out", "r")[1]
    (method,) = Evaluation.load("r").summary["methods"].values()
    assert method["agents"] == ["seed0", "seed1"]
    assert "copy does not count as a seed: it has the same weights as seed0" in output
    assert "killed does not count as a seed: its run is not finished" in output


def test_a_run_with_an_early_best_shows_all_the_steps_that_it_spent():
    train(tiny(start_from="policy", steps=512, **{"optimiser.learning_rate": 0.3}), "run")
    earlier = load_agent("policy").record.training.steps
    result = evaluate({"a": load_agent("run")}, 32001, explain=False)
    assert agent_in(result)["record"]["training"]["steps"] == earlier + 512
    assert f"{earlier + 512:,}" in result.details()


@pytest.mark.parametrize("name", ["policy", "search:policy", "random"])
def test_a_run_with_a_built_in_agents_name_is_a_doubt(name):
    folder = name.removeprefix("search:")
    train(tiny(steps=1), folder)
    with pytest.raises(ValueError, match=rf"write \./{folder} for the run, or fcgym:{folder}"):
        load_agent(name)
    assert load_agent(f"./{folder}").version == load_agent(Path(folder)).version
    assert load_agent(f"fcgym:{folder}").record.is_shipped


def test_resuming_refuses_a_live_network_with_other_weights():
    network = load_agent("policy").network
    agents = {"a": load_agent(network)}
    evaluate(agents, 32001, explain=False, out="r")
    with torch.no_grad():
        network.score.weight *= -1
    with pytest.raises(StorageError, match="version was"):
        evaluate(agents, 32001, explain=False, out="r", resume=True)


def test_a_deal_decides_the_game_of_random():
    together = [game.moves for game in play_games(load_agent("random"), "1-6")]
    assert together[4:] == [game.moves for game in play_games(load_agent("random"), "5-6")]


@pytest.mark.parametrize(
    ("terms", "remarks"),
    [
        ({"deals": 62001, "ranks": 9}, []),
        ({"deals": 32001, "ranks": 9}, ["scored on deals that chose its weights"]),
        ({"deals": 1_000_001, "ranks": 9}, ["scored on its training deals"]),
        ({"deals": 62001, "env": "FreeCell-Mini-v0"}, ["trained on FreeCell-v0 with 9 ranks"]),
        (
            {"deals": 62001, "env": "FreeCell-Raw-v0"},
            ["trained on FreeCell-v0 with 9 ranks", "reads cards, not raw: no result on this task"],
        ),
    ],
)
def test_what_limits_a_figure_stands_beside_it(terms, remarks):
    train(tiny(steps=1), "run")
    result = evaluate({"a": load_agent("run")}, explain=False, **terms)
    assert agent_in(result)["remarks"] == remarks
    assert "; ".join(remarks) in next(row for row in str(result).splitlines() if row[:4] == "  a ")


def test_an_observation_that_asks_the_solver_is_listed_as_searching():
    def solved(games):
        games.solve(100)
        return games.observe("compact")

    solved.space = GameBatch(0, observation="compact").observation_space

    class Peeking:
        observation = staticmethod(solved)

        def act(self, observations, masks):
            return masks.argmax(axis=1)

    assert agent_in(evaluate({"a": Peeking()}, 1, ranks=6, explain=False))["searches"]


def planted(folder):
    """Weights that name a module beside them, as a stranger could send."""
    train(tiny(steps=1), "run")
    tensors, description = checkpoints.load(Path("run"))
    description.config["network"]["kind"] = "planted:Net"
    Path(folder, "planted.py").write_text("open('ran', 'w').close()")
    checkpoints.save(Path(folder, "weights.safetensors"), tensors, description)


def test_viewing_someones_results_runs_none_of_their_code(cli):
    train(tiny(steps=1), "run")
    shutil.move("run/best.safetensors", "weights.safetensors")
    shutil.rmtree("run")
    cli("evaluate", "--agent", "weights.safetensors", *FLAGS, "--out", "theirs")
    planted(".")
    assert cli("watch", "--games", "theirs", "--deal", 32001, "--out", "g.html")[0] == 0
    assert not Path("ran").exists()


def test_weights_import_nothing_from_their_own_folder(cli):
    Path("theirs").mkdir()
    planted("theirs")
    sys.path.append("theirs")
    assert cli("evaluate", "--agent", "theirs/weights.safetensors", *FLAGS)[0] == 2
    assert not Path("ran").exists()


@pytest.mark.parametrize("stored", [None, FIXTURES / "e05b396/evaluation"])
def test_results_that_went_through_git_on_windows_open(cli, stored):
    if stored:
        shutil.copytree(stored, "r")
    else:
        cli("evaluate", "--agent", "heuristic", *FLAGS, "--out", "r")
    before = Evaluation.load("r").summary
    for path in filter(Path.is_file, Path("r").iterdir()):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert Evaluation.load("r").summary == before


def test_errors_advise_only_what_there_is(cli):
    cli("evaluate", "--agent", "heuristic", *FLAGS, "--out", "r")
    code, _, errors = cli("compare", "r", "--out", "r")
    assert (code, "--resume" in errors) == (2, False)
    Path("empty.txt").touch()
    (line,) = cli("solve", "--deals", "empty.txt")[2].splitlines()
    assert "no deal found" in line


def test_the_terminal_has_one_table_with_the_best_first(cli):
    agents = ["--agent", "random", "--agent", "policy", "--deals", "32001-32020"]
    output = cli("evaluate", *agents, "--out", "r")[1]
    assert output.count("win rate") == 1
    assert output.index("policy") < output.index("random")
    assert "policy leads random by" in output
    assert "more than noise" in output
    assert "How the lost games ended" in cli("compare", "r", "--details")[1]
    assert json.loads(Path("r/summary.json").read_text())["agents"]["policy"]["value"]["winnable"]


def test_a_record_that_is_written_by_hand_may_say_1e6_and_a_wrong_one_is_refused_at_once():
    agent = load_agent("random")
    agent.record = AgentRecord(training=Training(steps=1e6))
    evaluate({"a": agent}, 1, explain=False, out="r")
    assert agent_in(Evaluation.load("r"))["record"]["training"]["steps"] == 1_000_000
    agent.record = AgentRecord(training=Training(steps="many"))
    with pytest.raises(ValueError, match=r"record of 'a' cannot be stored.*steps"):
        evaluate({"a": agent}, 1, out="never")
    assert not Path("never").exists()


def test_an_agent_that_asks_the_solver_on_a_thread_is_listed_as_searching():
    class Asking:
        def act(self, observations, masks):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(GameBatch.from_deals(1, ranks=5).solve).result()
            return masks.argmax(axis=1)

    assert agent_in(evaluate({"a": Asking()}, 1, ranks=6, explain=False))["searches"]


def test_an_evaluation_on_another_thread_is_none_of_an_agents_doing():
    class Patient:
        def act(self, observations, masks):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(evaluate, {"b": load_agent("solver")}, 1, ranks=5).result()
            return masks.argmax(axis=1)

    assert not agent_in(evaluate({"a": Patient()}, 1, ranks=6, explain=False))["searches"]


def test_agents_that_play_every_deal_alike_are_one_seed():
    agents = {"a": load_agent("heuristic"), "b": load_agent("heuristic")}
    result = evaluate(agents, "1-5", explain=False, seeds={"ours": ["a", "b"]})
    assert (result.summary["methods"], "b does not count as a seed" in str(result)) == ({}, True)
