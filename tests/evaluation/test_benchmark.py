"""The benchmark: its score, and the guard on its tracks. The runs here are tiny."""

import collections
import csv
import functools
import json
import shutil
import signal
import sys
import threading
import types
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from fcgym import Deals
from fcgym.evaluation import AgentRecord, Run, Training, compare, play_games
from fcgym.evaluation.benchmark import tasks
from fcgym.evaluation.benchmark.folder import Submission, validation_on
from fcgym.evaluation.benchmark.tracks import TRACKS
from fcgym.jobs.formats import STAMP, read_stamped, write_stamped
from fcgym.jobs.storage import without
from fcgym_agents import benchmark, load_agent
from fcgym_agents.benchmarking.functions import as_agent, enter_function
from fcgym_agents.storage import checkpoints
from fcgym_agents.training import load_config, train
from tests.jobs.test_long_jobs import start, wait_for
from tests.samples import FIXTURES, configs_of

TINY = {"steps": 512, "ppo.envs": 16}
ENTRIES = Path(__file__).with_name("entries")
LOOPS = (ENTRIES / "loops.py").read_text()
ONE = {"track": "1M", "tasks": ["2Cells"]}
FLAGS = ["--track", "1M", "--tasks", "2Cells,Raw", "--seeds", 2]


@pytest.fixture(autouse=True)
def few_deals(monkeypatch):
    """A benchmark on each task's first 24 deals, with no baselines but those that a test ships."""
    deals_of = tasks.deals_of
    monkeypatch.setattr(tasks, "deals_of", lambda *which: Deals.parse(list(deals_of(*which))[:24]))
    monkeypatch.setattr("fcgym.evaluation.benchmark.entries.SHIPPED", Path("shipped"))
    for name in ("loops.py", "trainers.py"):
        shutil.copy(ENTRIES / name, name)
    yield
    sys.modules.pop("loops", None)
    sys.modules.pop("trainers", None)


def ship(folder, name):
    Path("shipped/1M").mkdir(parents=True, exist_ok=True)
    shutil.copy(f"{folder}/benchmark.json", f"shipped/1M/{name}.json")


def rows_of(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def test_functions_enter_and_their_entries_compare(cli):
    code, output, errors = cli("benchmark", "loops:train", *FLAGS, "--out", "plain", "--workers", 2)
    assert (code, errors.splitlines()[-1]) == (0, "4 of 4 runs")
    assert all(part in output for part in ("counted", "CPU minutes a run", "used 0% of its budget"))
    assert len({path.read_text() for path in Path("plain").rglob("pid")}) == 4
    ship("plain", "old")
    changes = ["--set", "rounds=30", "--set", "shift=5"]
    assert cli("benchmark", "loops:train", *FLAGS, *changes, "--out", "long")[0] == 0
    Path("loops.py").unlink()

    flags = ["--out", "paper", "--report", "--export", "csv,png"]
    assert cli("compare", "plain", "more=long", *flags)[0] == 0
    steps = {row["agent"]: row["steps"] for row in rows_of("paper/export/benchmark.csv")}
    assert steps == {"plain": "200", "more": "300", "old": "200"}
    pairs = {row["agents"]: float(row["points"]) for row in rows_of("paper/export/pairs.csv")}
    assert (len(pairs), pairs["plain - old"]) == (3, 0)
    assert {n: a.shape for n, a in np.load("paper/export/scores.npz").items()} == dict.fromkeys(
        steps, (2, 2)
    )
    assert {"learning-Raw.png", "report.html"} <= {path.name for path in Path("paper").rglob("*")}
    seed = compare(["long"]).summary["tasks"]["Raw"]["seeds"][1]
    assert [steps for steps, _ in seed["curve"]] == [100, 200, 300]


def test_validation_looks_at_no_test_deal_and_has_the_baselines_on_the_same_deals():
    benchmark("loops:train", **ONE, seeds=1, out="test")
    ship("test", "old")
    summary = benchmark("loops:train", **ONE, seeds=1, validation=True, out="trial").summary
    lines = [
        line
        for path in Path("trial").rglob("games.jsonl")
        for line in path.read_text().splitlines()
    ]
    assert {json.loads(line)["deal"] for line in lines} == set(
        tasks.deals_of("2Cells", "validation")
    )
    ours, theirs = (
        row["tasks"]["2Cells"]["seeds"][0] for row in (summary, summary["baselines"]["old"])
    )
    assert ours["won"] == theirs["won"] == theirs["won_in_validation"]
    with pytest.raises(ValueError, match="test is of 1M on test deals and trial"):
        compare(["test", "trial"])


def test_hard_validation_follows_hard_and_is_held_out():
    hard, more = Deals.parse("hard"), Deals.parse("hard-validation")
    assert (len(more), min(more) > max(hard), more.overlaps("train")) == (1000, True, False)
    with pytest.raises(ValueError, match="hard-validation split"):
        load_config(env={"deals": "hard-validation"})


def test_a_failure_names_its_run_and_the_same_code_finishes_with_the_same_table(cli, monkeypatch):
    command = [
        "benchmark",
        "loops:train",
        "--track",
        "1M-100-deals",
        "--tasks",
        "2Cells",
        "--seeds",
        2,
    ]
    cli(*command, "--out", "whole")
    monkeypatch.setenv("FAIL", "1")
    code, _, errors = cli(*command, "--out", "cut", "--traceback")
    assert (code, "failed on 2Cells, seed 1: KeyError" in errors, "loops.py" in errors) == (
        2,
        True,
        True,
    )
    monkeypatch.delenv("FAIL")
    first = Path("cut/2Cells/seed-0/run/pid").read_text()

    Path("loops.py").write_text(LOOPS + "# edited")
    assert "has changed since" in cli(*command, "--out", "cut", "--resume")[2]
    Path("loops.py").write_text(LOOPS)
    assert "keywords" in cli(*command, "--out", "cut", "--resume", "--set", "shift=1")[2]
    shutil.copytree("cut/2Cells/seed-0", "cut/2Cells/seed-1", dirs_exist_ok=True)
    assert "is of another task or seed" in cli(*command, "--out", "cut", "--resume")[2]
    shutil.rmtree("cut/2Cells/seed-1")

    assert cli(*command, "--out", "cut", "--resume", "--set", "device=cpu")[0] == 0
    assert Path("cut/2Cells/seed-0/run/pid").read_text() == first
    whole, cut = (compare([name]).summary["tasks"]["2Cells"] for name in ("whole", "cut"))
    for seed in (*whole["seeds"], *cut["seeds"]):
        del seed["seconds"]
    assert whole == cut
    assert "training_win_rate" in whole


def test_seeds_that_play_alike_count_as_one_and_a_partials_keywords_are_compared():
    def train(run, seed):
        from loops import Noisy

        run.validate(Noisy(seed), 5)
        return Noisy(seed)

    sys.path.append(".")
    one = benchmark(functools.partial(train, seed=3), **ONE, seeds=1, out="b").summary
    two = benchmark(functools.partial(train, seed=3), **ONE, seeds=2, out="b", resume=True)
    assert "its seeds play alike, and count as one" in str(two)
    assert two.summary["interval"] == pytest.approx(one["interval"])
    with pytest.raises(ValueError, match="has changed since b began: the arguments of the partial"):
        benchmark(functools.partial(train, seed=4), **ONE, seeds=2, out="b", resume=True)


def test_mended_code_keeps_the_finished_runs_and_the_table_says_so(cli):
    command = ["benchmark", "loops:train", "--track=1M", "--tasks=2Cells", "--seeds=2", "--out=b"]
    Path("loops.py").write_text(LOOPS.replace('os.environ.get("FAIL")', '"1"'))
    assert "with --allow-edits if you change your code" in cli(*command)[2]
    first = Path("b/2Cells/seed-0/run/pid").read_text()
    Path("loops.py").write_text(LOOPS)
    for flags in ([], ["--resume"]):
        code, _, errors = cli(*command, *flags)
        assert (code, "the module loops" in errors, "--allow-edits" in errors) == (2, True, True)
    assert cli(*command, "--resume", "--allow-edits")[0] == 0
    assert Path("b/2Cells/seed-0/run/pid").read_text() == first
    assert cli(*command, "--resume")[0] == 0
    assert "edited between runs: the module loops" in cli("compare", "b")[1]


def test_the_commands_own_flags_do_not_reach_a_function(cli):
    flags = ["--track=open", "--tasks=1Cell", "--seeds=1", "--validation", "--out=b"]
    before = sys.argv.copy()
    assert (cli("benchmark", "loops:parses_its_flags", *flags)[0], sys.argv) == (0, before)


def test_a_pilot_grows_by_seeds_and_tasks_but_drops_no_finished_run():
    benchmark("loops:train", **ONE, seeds=1, out="b")
    first = Path("b/2Cells/seed-0/run/pid").read_text()
    grown = benchmark(
        "loops:train", track="1M", tasks=["hard", "2Cells"], seeds=2, out="b", resume=True
    )
    assert [len(task["seeds"]) for task in grown.summary["tasks"].values()] == [2, 2]
    assert Path("b/2Cells/seed-0/run/pid").read_text() == first
    for resume in (True, False):
        with pytest.raises(ValueError, match=r"hard/seed-0 is now left out\. Use another folder$"):
            benchmark("loops:train", **ONE, seeds=2, out="b", resume=resume)


def test_evaluating_for_a_log_line_is_no_training():
    terms = ONE | {"track": "1M-100-deals", "seeds": 1, "validation": True}
    summary = benchmark("loops:logs_its_progress", **terms, out="b").summary
    (seed,) = summary["tasks"]["2Cells"]["seeds"]
    assert (seed["steps"], seed["remarks"]) == (10, [])


def test_minutes_are_cpu_time_with_that_of_children():
    terms = ONE | {"track": "open", "seeds": 1, "validation": True}
    summary = benchmark("loops:sleeps_while_a_child_works", **terms, out="b").summary
    assert 1 <= summary["tasks"]["2Cells"]["seeds"][0]["seconds"] < 3


def test_no_secret_of_a_keyword_or_a_config_is_stored():
    terms = ONE | {"track": "open", "seeds": 1, "validation": True}
    keywords = {"wandb_api_key": "made-up-secret", "key_width": 16}
    summary = benchmark("loops:with_a_secret", overrides=keywords, **terms, out="a").summary
    assert summary["settings"]["keywords"] == {"wandb_api_key": "(not stored)", "key_width": 16}
    renewed = keywords | {"wandb_api_key": "made-up-too"}
    again = benchmark("loops:with_a_secret", overrides=renewed, **terms, out="a", resume=True)
    assert "a setting that is not stored" in str(again)
    held = functools.partial(lambda run, **_: load_agent("random"), table={(1, 2): 3})
    benchmark(held, overrides={"db": "postgres://me:made-up@host/db"}, **terms, out="c")

    config = TINY | {"algorithm": "trainers:Tracked", "algorithm_args.api_key": "made-up-secret"}
    benchmark(config, **terms, out="b")
    shutil.rmtree("b/2Cells/seed-0/results-on-validation-deals")
    benchmark(config, **terms, out="b", resume=True)
    files = [path for folder in "abc" for path in Path(folder).rglob("*") if path.is_file()]
    assert not [path for path in files if b"made-up" in path.read_bytes()]


def test_a_short_entry_is_shown_beside_the_baselines_curves_and_a_partial_one_has_no_score():
    benchmark("loops:declares", **ONE, seeds=1, out="old")
    stored = read_stamped(Path("old/benchmark.json"), "benchmark")
    (seed,) = stored["tasks"]["2Cells"]["seeds"]
    assert seed["curve_on"] == validation_on(TRACKS["1M"], "2Cells").caption
    seed["curve"] = [[0, 0.1], [400, 0.5], [1_000_000, 0.9]]
    write_stamped(Path("old/benchmark.json"), "benchmark", without(stored, STAMP))
    ship("old", "old")
    result = benchmark("loops:train", track="1M", tasks=["2Cells", "1Cell"], seeds=1, out="new")
    result.export("paper", "csv")
    _, old = rows_of("paper/equal-steps.csv")
    assert (old["agent"], old["steps"], float(old["2Cells"])) == ("old", "200", pytest.approx(0.3))
    assert "at equal steps" in str(result)
    compare(["one=new", "two=new"]).export("both", "csv")
    assert [row["agent"] for row in rows_of("both/equal-steps.csv")] == ["one", "two", "old"]
    assert json.loads(Path("new/benchmark.json").read_text())["baselines"]["old"]["score"] is None


@pytest.mark.parametrize(
    ("track", "task", "plays_by"),
    [("1M", "2Cells", "policy"), ("1M-search", "2Cells", "search"), ("1M", "Raw", "sample")],
)
def test_whatever_is_returned_plays_as_the_track_plays_it(track, task, plays_by):
    from stable_baselines3 import PPO

    from tests.evaluation.entries.trainers import Layered

    env = gym.make(tasks.ENV_IDS[task], **tasks.env_options(task, None))
    model = PPO("MlpPolicy", env, n_steps=8, batch_size=8, policy_kwargs={"net_arch": [4]})
    model.learn(8).save("model.zip")
    train(
        load_config(
            steps=1,
            env={"id": env.spec.id},
            validation={"deals": "32001-32020", "agent": "policy"},
            ppo={"envs": 2},
        ),
        "run",
    )
    network = Layered(env.observation_space.shape[1])
    run = Run(Submission("benchmark", track, [task], 1), task, 0, Path("b"), as_agent)
    for returned in (network, model, "model.zip", Path("model.zip"), "run", Path("run")):
        agent = as_agent(returned, run)
        assert (agent.record.plays_by, agent.take_back) == (plays_by, False), returned
        assert next(
            play_games(agent, tasks.deals_of(task, "validation"), env=env.spec.id, max_nodes=2)
        )


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("nothing", "neither counted nor declared"),
        ("jax", "neither counted nor declared"),
        ("declared", "1,310,720 moves in training.*It fits the track 10M"),
        ("solver", "asks the solver while it learns. It fits the track 1M-solver"),
        ("teacher", "learns from a teacher"),
        ("dict", "failed on Raw, seed 0: .*is no agent"),
        ("reward", "the reward progress"),
        ("deals", "trained on deals that it is scored on"),
    ],
)
def test_a_function_that_does_not_fit_is_refused(how, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        benchmark(
            "loops:breaks", overrides={"how": how}, track="1M", tasks=["Raw"], seeds=1, out="b"
        )
    assert hasattr(refusal.value, "__notes__") == (how == "dict")  # the advice to resume


def test_random_deals_do_not_fit_a_track_of_a_hundred():
    with pytest.raises(ValueError, match="other deals than the first 100"):
        benchmark("loops:any_deals", **ONE | {"track": "1M-100-deals"}, out="b")


@pytest.mark.parametrize(
    ("function", "curve", "is_counted"),
    [
        ("halves", [100, 200], False),
        ("starts_over", [100, 200], True),
        ("stops_at_the_end", [100_000], False),
    ],
)
def test_a_stopped_run_keeps_its_curve_and_its_declared_steps(function, curve, is_counted):
    terms = ONE | {"seeds": 1, "validation": True, "out": "b"}
    with pytest.raises(ValueError, match="stopped"):
        benchmark(f"loops:{function}", **terms)
    (seed,) = benchmark(f"loops:{function}", **terms, resume=True).summary["tasks"]["2Cells"][
        "seeds"
    ]
    assert [steps for steps, _ in seed["curve"]] == curve
    assert (seed["steps"], seed["is_counted"]) == (curve[-1], is_counted)


def test_an_actors_moves_during_a_validation_are_steps_and_no_look_ahead():
    result = benchmark("loops:with_an_actor", **ONE | {"seeds": 1}, validation=True, out="b")
    assert result.summary["tasks"]["2Cells"]["seeds"][0]["steps"] > 10


def test_a_function_may_save_on_sigterm():
    process = start("benchmark", "loops:saves", "--track", "1M", "--out", "b")
    wait_for(Path("b/hard/seed-0/run/begun").exists, process)
    process.send_signal(signal.SIGTERM)
    process.communicate(timeout=60)
    assert Path("b/hard/seed-0/run/saved").exists()


def test_an_agent_need_not_pickle_and_an_unmarked_run_resumes_only_with_its_agent():
    terms = {"track": "open", "tasks": ["1Cell"], "out": "b"}
    agent = load_agent("heuristic")
    agent.lock = threading.Lock()
    score = benchmark(agents=[agent], **terms).summary["score"]
    # As release 0.3 left it: no mark, no checksums of code, and no games on validation deals.
    shutil.rmtree("b/1Cell/seed-0/results-on-validation-deals")
    job, summary = Path("b/job.json"), Path("b/1Cell/seed-0/results/summary.json")
    content = read_stamped(job, "job") | {"code": {}, "earlier_releases": {"0.3": 1}}
    write_stamped(job, "job", without(content, STAMP))
    content = read_stamped(summary, "evaluation")
    content["agents"]["agent"]["record"]["run"] = None
    write_stamped(summary, "evaluation", {k: v for k, v in content.items() if k not in STAMP})
    with pytest.raises(ValueError, match="is of another agent"):
        benchmark(agents=["random"], **terms, resume=True)
    assert benchmark(agents=["heuristic"], **terms, resume=True).summary["score"] == score


def test_a_config_does_not_resume_without_one_of_its_keys():
    terms = ONE | {"seeds": 1, "validation": True, "out": "b"}
    benchmark(TINY, **terms)
    with pytest.raises(ValueError, match=r"keys.2Cells was .*ppo.envs"):
        benchmark({"steps": 512}, **terms, resume=True)


def test_a_config_may_differ_by_task_but_not_in_what_the_benchmark_sets():
    def configs(own, overrides):
        given = TINY | {"tasks": {"FreeCell-v0": own}}
        return configs_of(given, overrides, "1M", ["hard", "1Cell"])

    def cells(overrides):
        made = configs({"curriculum.free_cells": 2}, overrides)
        return [config["curriculum"]["free_cells"] for config in made.values()]

    assert cells({}) == [[2], []]
    assert cells({"curriculum.free_cells": 3}) == [[3], [3]]
    with pytest.raises(ValueError, match="the benchmark sets seed itself"):
        configs({"seed": 1}, {})


def test_a_dead_worker_is_named_with_its_task(cli):
    code, _, errors = cli("benchmark", "loops:breaks", *FLAGS, "--set", "how=death", "--out", "b")
    assert (code, "on 2Cells, seed 0: its process died" in errors, "--resume" in errors) == (
        1,
        True,
        True,
    )


def test_what_was_not_counted_is_shown_as_declared():
    assert "900,000   declared" in str(benchmark("loops:declares", **ONE, seeds=1, out="a"))
    counted_only = benchmark("loops:breaks", overrides={"how": ""}, **ONE, seeds=1, out="c")
    assert "1  a lower bound" in str(counted_only)
    assert "of its budget" not in str(counted_only)
    agent = load_agent("loops:Noisy")
    agent.record = AgentRecord(training=Training(moves=5000, from_weights=False, solver=False))
    text = str(benchmark(agents=[agent], **ONE, out="b"))
    assert "5,000   declared" in text
    assert "not checked: its steps, that it began with random weights, that it did not ask" in text


def test_workers_take_the_gpus_in_turn_and_jax_shares_them(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    benchmark("loops:train", **ONE, seeds=2, workers=2, overrides={"device": "auto"}, out="b")
    seen = {path.read_text().partition(" ")[2] for path in Path("b").rglob("pid")}
    assert seen == {"4 false", "7 false"}


def test_the_config_of_a_run_enters_as_it_is_on_the_benchmarks_validation_deals(cli):
    own = {"env.id": "FreeCell-1Cell-v1", "seed": 7, "validation": {"deals": "32001-32020"}}
    train(load_config(**TINY, **own, optimiser={"learning_rate": 0.001}), "won")
    flags = ["--track", "1M", "--tasks", "hard,Raw", "--seeds", 1, "--workers", 2]
    code, output, errors = cli(
        "benchmark", "won/config.yaml", *flags, "--out", "b", "--export", "png"
    )
    assert (code, "expected to take" in errors, "counted" in output) == (0, True, True), errors
    hard, raw = (task["config"] for task in compare(["b"]).summary["tasks"].values())
    assert (hard["validation"]["deals"], hard["env"]["free_cells"]) == ("hard-validation", 4)
    assert (raw["env"]["reward"], raw["optimiser"]["learning_rate"], raw["steps"]) == (
        "sparse",
        0.001,
        512,
    )
    assert Path("b/export/learning-hard.png").exists()
    resumed = ["benchmark", "won/config.yaml", *flags, "--out", "b", "--resume", "--set"]
    assert cli(*resumed, "threads=2")[0] == 0
    assert "ppo.epochs was 1, now 2" in cli(*resumed, "ppo.epochs=2")[2]


def test_a_network_searches_in_1m_search_and_no_curve_from_other_games_is_drawn():
    result = benchmark(TINY, track="1M-search", tasks=["1Cell"], seeds=1, out="b")
    assert compare(["b/1Cell/seed-0/results"]).summary["agents"]["agent"]["searches"]
    assert [path.name for path in result.export("paper", "png")] == ["scores.npz"]


@pytest.mark.slow
def test_sigterm_lets_the_workers_save():
    Path("mine.yaml").write_text("validation: {every: 1e6}")
    process = start(
        "benchmark",
        "mine.yaml",
        "--track",
        "1M",
        "--tasks",
        "1Cell",
        "--workers",
        "2",
        "--out",
        "b",
    )
    files = [Path(f"b/1Cell/seed-{seed}/run/checkpoint.safetensors") for seed in (0, 1)]
    wait_for(lambda: all(map(Path.exists, files)), process)
    process.send_signal(signal.SIGTERM)
    errors = process.communicate(timeout=60)[1]
    assert (process.returncode, "Traceback" in errors) == (143, False)
    assert all(checkpoints.describe(file).steps > 0 for file in files)


def test_trained_agents_are_scored_with_their_remarks_and_a_changed_game_is_found(cli):
    command = ["benchmark", "--agent", "policy", "--track", "open", "--tasks", "hard,1Cell"]
    output = cli(*command, "--out", "b")[1]
    assert (
        "so it is not the benchmark's" in output,
        "1Cell: trained on FreeCell-v0" in output,
    ) == (True, True)
    assert compare(["b"]).summary["tasks"]["hard"]["win_rate"] > 0.5
    path = Path("b/hard/seed-0/results/games.jsonl")
    path.write_text(path.read_text().replace('"won": true', '"won": false', 1))
    assert cli("compare", "b")[0] == 2


@pytest.mark.parametrize(
    ("changes", "cause", "fitting"),
    [
        ({"steps": 2e6}, "budget is 1,000,000", "10M"),
        ({"algorithm": "trainers:Labelled"}, "asks the solver while it learns", "1M-solver"),
        ({"algorithm": "trainers:LateLabels", "steps": 1500}, "asks the solver", "1M-solver"),
        ({"algorithm": "imitation", "teacher.games": 4}, "asks the solver", "1M-solver"),
        ({"env.reward": "trainers:reward"}, "asks the solver", "1M-solver"),
        ({"algorithm": "trainers:Lookahead", "steps": 1e6}, "moves in training", "10M"),
        ({"start_from": "policy"}, "starts from another run's weights", "open"),
        ({"algorithm": "distillation", "algorithm_args": {"games": 4}}, "teacher", "open"),
    ],
)
def test_a_run_that_does_not_fit_is_refused_with_the_track_that_it_fits(changes, cause, fitting):
    with pytest.raises(ValueError, match=f"(?m){cause}.*It fits the track {fitting}$"):
        benchmark(TINY | changes, **ONE, seeds=1, out="b")
    assert not Path("b/benchmark.json").exists()


def test_a_config_with_a_shaped_reward_is_refused_on_raw():
    with pytest.raises(ValueError, match="on Raw: it learns from the reward progress"):
        benchmark(TINY | {"env.reward": "progress"}, track="1M", out="b")
    assert not Path("b").exists()


def test_a_million_steps_in_any_spelling_fit_the_track_1m():
    def stop(seconds):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        benchmark(TINY | {"steps": 1e6}, track="1M", tasks=["hard"], out="b", on_estimate=stop)


RUNS = FIXTURES / "19dc8de/benchmark/1Cell"


@pytest.mark.parametrize(
    ("agents", "track", "task", "cause"),
    [
        (["loops:peeking"], "open", "hard", "looks ahead or asks the solver as it plays"),
        (["loops:Asking"], "open", "hard", "looks ahead or asks the solver as it plays"),
        (["search"], "open", "hard", "it searches. It fits the track search-100"),
        (["policy"], "1M", "hard", "It fits the track open"),
        (["policy"], "open", "Raw", "reads the observation cards, not raw"),
        ([RUNS / "seed-0/run"] * 2, "open", "hard", "has the same weights as agent 1"),
        ([RUNS / "seed-0/run", FIXTURES / "13154ac/ppo"], "open", "hard", "has another recipe"),
    ],
)
def test_agents_that_do_not_fit_are_refused_before_the_long_work(agents, track, task, cause):
    with pytest.raises(ValueError, match=cause):
        benchmark(agents=agents, track=track, tasks=[task], out="b")
    assert not Path("b").exists()


def test_a_function_may_return_an_agent_that_plays_behind_wrappers():
    terms = ONE | {"track": "open", "seeds": 1, "validation": True}
    assert "played behind FrameStackObservation" in str(
        benchmark("loops:behind_a_wrapper", **terms, out="b")
    )


def test_a_returned_policy_plays_as_the_track_does_and_a_module_that_is_an_agent_as_it_is():
    from sb3_contrib import MaskablePPO

    from fcgym_agents.network import GraphNetwork
    from fcgym_agents.sb3_policy import CardPolicy

    class Plans(GraphNetwork):
        def plan(self, boards, take_back, max_nodes):
            return []

    class HasAHelper(GraphNetwork):
        def act(self, observations):
            return None

    run = Run(Submission("benchmark", "1M-search", ["1Cell"], 1), "1Cell", 0, Path("b"), as_agent)
    env = gym.make("FreeCell-v0")
    for network in (MaskablePPO(CardPolicy, env).policy, HasAHelper(env.observation_space)):
        agent = as_agent(network, run)
        assert (agent.plays_by, agent.take_back) == ("search", False)
    planner = Plans(env.observation_space)
    assert as_agent(planner, run) is planner


@pytest.mark.parametrize(
    "value",
    [
        types.SimpleNamespace(api_key="made-up"),
        collections.namedtuple("Login", "token")("made-up"),
        functools.partial(print, api_key="made-up"),
        "https://made-up@host/repository",
        "https://host/?api_key=made-up",
        "postgres://me:made-up/too@host",
    ],
    ids=range(6),
)
def test_a_secret_within_a_keyword_is_not_stored(value):
    submission = Submission("benchmark", "open", ["1Cell"], 1)
    enter_function(lambda run, log: None, {"log": value}, submission, {})
    assert "(not stored)" in str(submission.keywords)
    assert "made-up" not in str(submission.keywords)
