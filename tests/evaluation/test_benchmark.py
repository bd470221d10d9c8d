"""The benchmark: its score, and the guard on its tracks. The runs here are tiny."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from fcgym import Deals
from fcgym.evaluation import compare
from fcgym.evaluation.benchmark import entries, folder, tracks
from fcgym_agents import benchmark

TINY = {"steps": 512, "ppo.envs": 16, "validation.deals": "32001-32020"}
MINE = """
import gymnasium as gym
from fcgym import GameBatch
from fcgym_agents.training import PPO


class Labelled(PPO):
    def annotate(self, games):
        return {"winnable": games.solve(10).solvable}


class LateLabels(PPO):
    def iterate(self, done):
        if done > 0.7:
            self.games.solve(10)
        return super().iterate(done)


class Lookahead(PPO):
    def annotate(self, games):
        games.children()
        return {}


def reward(before, after):
    return after.solve(10).solvable


def observation(games):
    games.solve(10)
    return games.observe("compact")


observation.space = GameBatch(0, observation="compact").observation_space


class Peeking:
    observation = staticmethod(observation)

    def act(self, observations, masks):
        return masks.argmax(axis=1)
"""


@pytest.fixture(autouse=True)
def few_deals(monkeypatch):
    """A benchmark on each task's first 24 deals, with no baselines but those that a test ships."""
    scored = tracks.scored_deals

    def first(task):
        return Deals.parse(list(scored(task))[:24])

    for module in (tracks, entries, folder):
        monkeypatch.setattr(module, "scored_deals", first)
    monkeypatch.setattr("fcgym.evaluation.benchmark.entries.SHIPPED", Path("shipped"))
    Path("entry.py").write_text(MINE)
    yield
    sys.modules.pop("entry", None)


def test_one_command_trains_scores_and_pairs_with_the_baselines(cli):
    Path("mine.yaml").write_text(json.dumps(TINY))
    command = ["benchmark", "mine.yaml", "--track", "1M", "--seeds", 2]
    code, _, errors = cli(*command, "--out", "first")
    assert (code, "expected to take" in errors) == (0, True)
    assert errors.splitlines()[-1] == "8.0 of 8 runs"
    Path("shipped/1M").mkdir(parents=True)
    Path("shipped/1M/ppo.json").write_bytes(Path("first/benchmark.json").read_bytes())

    assert cli(*command, "--out", "first", "--resume", "--report", "--export", "csv,png")[0] == 0
    summary = compare(["first"]).summary
    assert list(summary["tasks"]) == ["hard", "2Cells", "1Cell", "Raw"]
    assert summary["score"] == pytest.approx(
        np.mean([t["win_rate"] for t in summary["tasks"].values()])
    )
    assert summary["baselines"]["ppo"]["difference"] == 0
    assert np.load("first/export/scores.npz")["yours"].shape == (2, 4)
    assert {"learning-Raw.png", "report.html"} <= {path.name for path in Path("first").rglob("*")}


def test_a_benchmark_that_is_stopped_half_way_finishes_with_the_same_table():
    def stop(done, total):
        if done > 1.2:
            raise KeyboardInterrupt

    terms = {"track": "1M-100-deals", "tasks": ["2Cells"], "seeds": 2}
    whole = benchmark(TINY, out="whole", **terms)
    with pytest.raises(KeyboardInterrupt):
        benchmark(TINY, out="cut", progress=stop, **terms)
    resumed = benchmark(TINY, out="cut", resume=True, **terms)
    assert (str(resumed), resumed.summary["tasks"]) == (str(whole), whole.summary["tasks"])
    assert "training_win_rate" in whole.summary["tasks"]["2Cells"]


def test_trained_agents_are_scored_and_a_changed_game_is_found(cli):
    command = ["benchmark", "--agent", "policy", "--track", "open", "--tasks", "hard,1Cell"]
    assert "so it is not the benchmark's" in cli(*command, "--out", "b")[1]
    assert compare(["b"]).summary["tasks"]["hard"]["win_rate"] > 0.5
    path = Path("b/hard/seed-0/results/games.jsonl")
    path.write_text(path.read_text().replace('"won": true', '"won": false', 1))
    assert cli("compare", "b")[0] == 2


@pytest.mark.parametrize(
    ("changes", "cause", "fitting"),
    [
        ({"steps": 2e6}, "budget is 1,000,000", "10M"),
        ({"algorithm": "entry:Labelled"}, "asks the solver while it learns", "1M-solver"),
        ({"algorithm": "entry:LateLabels", "steps": 1500}, "asks the solver", "1M-solver"),
        ({"algorithm": "imitation", "teacher.games": 4}, "asks the solver", "1M-solver"),
        ({"env.reward": "entry:reward"}, "asks the solver", "1M-solver"),
        ({"algorithm": "entry:Lookahead", "steps": 1e6}, "moves in training", "10M"),
        ({"start_from": "policy"}, "starts from another run's weights", "open"),
        ({"algorithm": "distillation", "algorithm_args": {"games": 4}}, "teacher", "open"),
    ],
)
def test_a_run_that_does_not_fit_is_refused_with_the_track_that_it_fits(changes, cause, fitting):
    with pytest.raises(ValueError, match=f"(?m){cause}.*It fits the track {fitting}$"):
        benchmark(TINY | changes, track="1M", tasks=["2Cells"], seeds=1, out="b")
    assert not Path("b/benchmark.json").exists()


def test_a_million_steps_in_any_spelling_fit_the_track_1m():
    def stop(seconds):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        benchmark(TINY | {"steps": 1e6}, track="1M", tasks=["hard"], out="b", on_estimate=stop)


@pytest.mark.parametrize(
    ("agent", "track", "task", "cause"),
    [
        ("entry:Peeking", "open", "hard", "looks ahead or asks the solver as it plays"),
        ("search", "open", "hard", "it searches. It fits the track search-100"),
        ("policy", "1M", "hard", "It fits the track open"),
        ("policy", "open", "Raw", "reads the observation cards, not raw"),
    ],
)
def test_an_agent_that_does_not_fit_is_refused(agent, track, task, cause):
    with pytest.raises(ValueError, match=cause):
        benchmark(agents=[agent], track=track, tasks=[task], out="b")
