"""What users keep from a release. Never make the fixtures anew: see docs/architecture.md."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import fcgym
from fcgym.evaluation import Evaluation, compare, evaluate, play_games
from fcgym.jobs import migrations
from fcgym_agents import load_agent
from fcgym_agents.loading import SHIPPED
from fcgym_agents.training import PPO, Config, load_config, train
from fcgym_agents.training.algorithms.distillation import Distillation
from tests.samples import FIXTURES, golden_episodes

GOLDEN = FIXTURES / "freecell-v0.json"


@pytest.mark.parametrize("case", json.loads(GOLDEN.read_text()), ids=lambda case: str(case["seed"]))
def test_golden_trajectories(case):
    assert golden_episodes("FreeCell-v0", case["options"], case["seed"]) == case["episodes"]


def test_a_stored_run_plays_and_resumes():
    shutil.copytree(FIXTURES / "run", "run")
    agent = load_agent("run")
    (point,) = agent.history.curve
    summary = evaluate({"a": agent}, "32001-32100", take_back=False, explain=False).summary
    assert summary["agents"]["a"]["win_rate"] == pytest.approx(point["win_rate"], abs=0.02)
    assert point["win_rate"] > 0.2
    curve = train(load_config("run/config.yaml"), "run", resume=True)
    assert (curve[0], len(curve)) == (point, 2)


def test_stored_results_open_whole(cli):
    result = Evaluation.load(FIXTURES / "results")
    games = list(result.games())
    assert len(games) == 10
    for name, agent in result.summary["agents"].items():
        assert agent["wins"] == sum(game["won"] for game in games if game["agent"] == name)
    assert "Deals 11980-11984" in str(result)
    result.write_report("report.html")
    watched = cli(
        "watch",
        "--games",
        FIXTURES / "results",
        "--deal",
        11980,
        "--agent",
        "solver",
        "--out",
        "a.gif",
    )
    assert f"won in {games[1]['length']} moves" in watched[1]


def test_stored_solutions_resume(cli):
    shutil.copytree(FIXTURES / "solutions", "solutions")
    code, output, _ = cli("solve", "--deals", "11980-11984", "--out", "solutions", "--resume")
    assert (code, "unsolvable  1  (11982)" in output) == (0, True)


@pytest.mark.parametrize("name", ["card-policy.zip", "expert-iteration", "search:expert-iteration"])
def test_stored_agents_play_the_games_that_they_played(name, monkeypatch):
    monkeypatch.chdir(FIXTURES)
    stored = [g for g in Evaluation.load("their-games").games() if g["agent"] == name]
    games = play_games(load_agent(name), "32001-32004", max_nodes=300)
    played = [(fcgym.format_moves(game.moves), game.nodes) for game in games]
    assert played == [(game["moves"], game["nodes"]) for game in stored]


def test_a_run_under_the_old_names_resumes(cli):
    shutil.copytree(FIXTURES / "expert-iteration", "run")
    before = Path("run/config.yaml").read_bytes()
    assert cli("train", "--out", "run", "--resume")[0] == 0
    assert load_agent("run").history.curve[-1]["steps"] >= 1536
    assert Path("run/config.yaml").read_bytes() == before


def test_a_stored_config_keeps_its_meaning():
    """Though the defaults have changed, and it lacks the keys of later releases."""
    stored = load_config(FIXTURES / "run/config.yaml")
    assert (stored.env, stored.teacher, stored.curriculum) == (
        Config().env,
        Config().teacher,
        Config().curriculum,
    )
    assert (stored.network.kind, stored.network.mixing_layers, stored.network.card_width) == (
        "cards",
        0,
        16,
    )
    assert (stored.ppo.keep, stored.ppo.rewind_lost, stored.ppo.gae_lambda) == (1, 0, 0.9)


def test_a_stored_bootstrap_interval_is_worked_out_anew():
    (stored,) = json.loads((FIXTURES / "their-games/summary.json").read_text())["methods"].values()
    (method,) = Evaluation.load(FIXTURES / "their-games").summary["methods"].values()
    assert method["win_rate"] == stored["win_rate"]
    assert method["interval"][1] > stored["interval"][1]


def test_stored_results_resume():
    shutil.copytree(FIXTURES / "results", "results")
    stored, agents = Evaluation.load("results"), {n: load_agent(n) for n in ("heuristic", "solver")}
    again = evaluate(agents, "11980-11984", out="results", resume=True)
    assert list(again.games()) == list(Evaluation.load(FIXTURES / "results").games())
    assert again.summary["pairs"] == stored.summary["pairs"]


LATER = FIXTURES / "13154ac"


def test_the_later_releases_agents_play_the_games_that_they_played(monkeypatch):
    monkeypatch.chdir(LATER)
    sources = {"ours/1": "ppo", "ours/2": "weights.safetensors"}
    games = list(Evaluation.load("evaluation").games())
    assert len(games) == 42
    for game in games:
        agent = load_agent(sources.get(game["agent"], game["agent"]))
        (again,) = play_games(agent, game["deal"], ranks=9, free_cells=1, max_nodes=300)
        assert (fcgym.format_moves(again.moves), again.nodes) == (game["moves"], game["nodes"])


@pytest.mark.parametrize("name", ["ppo", "ppo-killed", "maskable_ppo", "imitation", "dagger"])
def test_the_later_releases_runs_resume_and_can_be_started_from(cli, name):
    shutil.copytree(LATER / name, "run")
    before = load_agent("run").history.curve
    assert cli("train", "--out", "run", "--resume")[0] == 0
    after = load_agent("run").history.curve
    assert (after[: len(before)], len(after) > len(before)) == (before, name == "ppo-killed")
    assert after[-1]["steps"] >= 1024
    assert cli("train", "run/config.yaml", "--start-from=run", "--steps=1", "--out=next")[0] == 0
    assert load_agent("next").history.is_whole


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("sweep", "solve --deals 2-3 --short --single-cards"),
        (
            "dataset",
            "dataset --deals 1000001-1000055 --ranks 6 --free-cells 0 --observation compact",
        ),
        ("minari", "demonstrations --deals 1000001-1000002 --observation compact"),
        (
            "task-evaluation",
            "evaluate --agent heuristic --agent solver --env FreeCell-2Cells-v1 "
            "--deals 32001-32006",
        ),
    ],
)
def test_the_later_releases_jobs_resume_and_keep_their_results(cli, name, command):
    shutil.copytree(LATER / name, "job")
    for shard in sorted(Path("job").glob("*.npz"))[:1]:
        shard.unlink()
    assert cli(*command.split(), "--out", "job", "--resume")[0] == 0
    for path in (LATER / name).rglob("*"):
        if path.is_file() and path.name != "summary.json":
            assert Path("job", path.relative_to(LATER / name)).read_bytes() == path.read_bytes()


def test_the_later_releases_minari_folder_replays():
    import minari

    dataset = minari.MinariDataset(LATER / "minari/data")
    env = dataset.recover_environment()
    for deal, episode in enumerate(dataset, 1_000_001):
        seen = [env.reset(options={"deal": deal})[0], *(env.step(a)[0] for a in episode.actions)]
        assert (episode.observations == seen).all()
    assert deal == 1_000_002


THIRD = FIXTURES / "e05b396"


@pytest.mark.parametrize("name", ["own-trainer", "v0-task", "distillation"])
def test_the_third_releases_unfinished_runs_resume(cli, name):
    shutil.copytree(THIRD, ".", dirs_exist_ok=True)
    before = load_agent(name)
    assert cli("train", "--out", name, "--resume")[0] == 0
    sys.modules.pop("reinforce", None)
    after = load_agent(name)
    assert (before.record.training.finished, after.record.training.finished) == (False, True)
    assert after.history.curve[: len(before.history.curve)] == before.history.curve
    assert after.history.config["env"]["solvable_only"] == (20_000 if name == "v0-task" else False)


@pytest.mark.parametrize("name", ["evaluation", "text"])
def test_the_third_releases_results_open_whole(cli, name):
    stored = json.loads((THIRD / name / "summary.json").read_text())["agents"]
    result = Evaluation.load(THIRD / name)
    for agent, figures in result.summary["agents"].items():
        assert figures["wins"] == stored[agent]["wins"]
        record, training = figures["record"], figures["record"]["training"] or {}
        curve = [
            {key: p[key] for key in ("steps", "win_rate", "validation")} | {"task": "FreeCell"}
            for p in stored[agent]["about"].get("curve", ())
        ]
        facts = {
            **record,
            **figures["about"],
            "algorithm": training.get("algorithm"),
            "curve": curve,
        }
        assert record["curve"] == curve
        assert all(
            facts[key] == value for key, value in stored[agent]["about"].items() if key != "curve"
        )
    lines = map(json.loads, (THIRD / name / "games.jsonl").read_text().splitlines())
    for game, line in zip(result.games(), lines, strict=True):
        assert all(game[key] == line[key] for key in line if key != "transcript")
        assert len(game.get("transcript", ())) == len(line.get("transcript", ()))
    assert cli("compare", THIRD / name, "--out", "again", "--report", "--details")[0] == 0


def test_the_third_releases_zips_and_runs_play_the_games_that_they_played(monkeypatch):
    monkeypatch.chdir(THIRD)
    for game in Evaluation.load("evaluation").games():
        if game["agent"] != "random":
            (again,) = play_games(load_agent(game["agent"]), game["deal"], env="FreeCell-2Cells-v1")
            assert fcgym.format_moves(again.moves) == game["moves"]


def test_the_third_releases_unfinished_results_resume_under_their_own_rules():
    class First:
        observation = "compact"

        def act(self, observations, masks):
            return masks.argmax(axis=1)

    shutil.copytree(THIRD, ".", dirs_exist_ok=True)
    done = Path("evaluation-killed/games.jsonl").read_bytes()
    sources = {"zip": "unmarked.zip", "run": "seed-0", "random": "random"}
    agents = {name: load_agent(source) for name, source in sources.items()} | {"first": First()}
    result = evaluate(agents, "32001-32004", ranks=9, out="evaluation-killed", resume=True)
    assert Path("evaluation-killed/games.jsonl").read_bytes().startswith(done)
    assert not result.summary["agents"]["zip"]["record"]["mask_repeats"]
    assert Evaluation.load("evaluation-killed").summary["solver"]["games"] == 4


FOURTH = FIXTURES / "19dc8de"


def same_figures(stored, counted, path=""):
    """Every number that was stored is there, and is the same."""
    if isinstance(stored, dict | list):
        keys = stored if isinstance(stored, dict) else range(len(stored))
        return [
            each
            for k in keys
            if has_numbers(stored[k])
            for each in same_figures(stored[k], counted[k], f"{path}.{k}")
        ]
    assert counted == pytest.approx(stored, rel=1e-9, abs=1e-12), path
    return [path]


def has_numbers(value):
    inner = value.values() if isinstance(value, dict) else value
    return (
        any(map(has_numbers, inner))
        if isinstance(value, dict | list)
        else type(value) in (int, float)
    )


@pytest.mark.parametrize("name", ["evaluation", "text"])
def test_the_fourth_releases_games_give_the_same_figures(cli, name):
    stored = json.loads((FOURTH / name / "summary.json").read_text())
    for agent in stored["agents"].values():
        del agent["about"], agent["prompting"]  # which are in its record
        # These misled, and are now counted otherwise or not at all.
        agent.pop("wins_within_nodes", None), agent.pop("decisions_until_fatal", None)
        for key in ("rate", "interval", "by_cards_left"):
            agent.get("blunders", {}).pop(key, None)
    kept = {
        key: stored[key] for key in ("solver", "agents", "pairs", "methods", "method_pairs", "lead")
    }
    assert len(same_figures(kept, Evaluation.load(FOURTH / name).summary)) > 30
    assert cli("compare", FOURTH / name, "--out", "again", "--report", "--details")[0] == 0


def test_a_summary_of_any_release_shows_without_its_games():
    for number, path in enumerate(FIXTURES.rglob("games.jsonl")):
        if path.with_name("summary.json").exists():
            Path(f"{number}").mkdir()
            shutil.copy(path.with_name("summary.json"), f"{number}")
            with pytest.warns(UserWarning, match="it is not checked"):
                result = Evaluation.load(f"{number}")
            assert "win rate" in str(result)
            assert "How the lost games ended" in result.details()


def test_the_fourth_releases_benchmark_opens_and_its_unfinished_one_resumes(cli):
    stored = json.loads((FOURTH / "benchmark/benchmark.json").read_text())
    summary = compare([FOURTH / "benchmark"]).summary
    assert len(same_figures({key: stored[key] for key in ("score", "tasks")}, summary)) > 50
    assert summary["interval"] == summary["tasks"]["1Cell"]["interval"]

    shutil.copytree(FOURTH / "benchmark-killed", "b")
    flags = ["--track", "1M", "--tasks", "1Cell", "--seeds", 2, "--out", "b", "--resume"]
    code, _, errors = cli("benchmark", FOURTH / "benchmark.yaml", *flags)
    assert code == 0, errors
    seeds = compare(["b"]).summary["tasks"]["1Cell"]["seeds"]
    assert seeds[0]["checksum"] == stored["tasks"]["1Cell"]["seeds"][0]["checksum"]
    assert [seed["steps"] for seed in seeds] == [1024, 1024]


def test_the_fourth_releases_answers_open_and_its_unfinished_ones_resume(cli):
    stored = json.loads((FOURTH / "answers/summary.json").read_text())
    del stored["agents"]["talkers:Guesses"]["prompting"]  # which is in its record
    summary = compare([FOURTH / "answers"]).summary
    assert (
        len(same_figures(stored["agents"]["talkers:Guesses"], summary["agents"]["talkers:Guesses"]))
        > 30
    )

    shutil.copytree(FOURTH, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("benchmark*"))
    job = (
        "evaluate --puzzles puzzles.jsonl --agent talkers:Knows --agent talkers:Guesses --samples 2"
    )
    assert cli(*job.split(), "--out", "answers-killed", "--resume")[0] == 0
    sys.modules.pop("talkers")
    assert compare(["answers-killed"]).summary["pairs"] == summary["pairs"]
    # That release gave 0 for a right answer with prose after it.
    assert stored["agents"]["talkers:Knows"]["score"] < summary["agents"]["talkers:Knows"]["score"]
    assert any("score otherwise than in fcgym 0.3" in note for note in summary["notes"])


def test_the_fourth_releases_unfinished_file_of_puzzles_resumes(cli):
    shutil.copytree(FOURTH / "plans.jsonl.unfinished", "plans.jsonl.unfinished")
    order = ["puzzles", "--kind", "plan", "--level", 1, "--count", 300]
    assert cli(*order, "--out", "plans.jsonl", "--resume")[0] == 0
    assert Path("plans.jsonl").read_text() == cli(*order)[1]


def test_the_fourth_releases_unfinished_pqn_run_resumes(cli):
    shutil.copytree(FOURTH / "pqn-killed", "run")
    before = load_agent("run").history.curve
    assert cli("train", "--out", "run", "--resume")[0] == 0
    after = load_agent("run").history.curve
    assert (after[: len(before)], after[-1]["steps"]) == (before, 2048)


FIFTH = FIXTURES / "e568f6d"


@pytest.mark.parametrize(("name", "steps"), [("ppo", 1024), ("pqn-killed", 2048)])
def test_the_fifth_releases_runs_resume_and_can_be_started_from(cli, name, steps):
    shutil.copytree(FIFTH / name, "run")
    before = load_agent("run").history.curve
    assert cli("train", "--out", "run", "--resume")[0] == 0
    after = load_agent("run").history.curve
    assert (after[: len(before)], after[-1]["steps"]) == (before, steps)
    assert cli("train", "run/config.yaml", "--start-from=run", "--steps=1", "--out=next")[0] == 0


@pytest.mark.parametrize(
    ("name", "rules"), [("evaluation", {"env": "FreeCell-2Cells-v1"}), ("zip-games", {"ranks": 6})]
)
def test_the_fifth_releases_agents_play_the_games_that_they_played(monkeypatch, name, rules):
    monkeypatch.chdir(FIFTH)
    games = list(Evaluation.load(name).games())
    assert len({game["agent"] for game in games}) == 2
    for game in games:
        (again,) = play_games(load_agent(game["agent"]), game["deal"], **rules)
        assert fcgym.format_moves(again.moves) == game["moves"]


def test_the_fifth_releases_explained_games_give_the_same_figures(cli):
    stored = json.loads((FIFTH / "evaluation/summary.json").read_text())
    for agent in stored["agents"].values():
        assert agent["blunders"]["fatal_moves"]
        for key in ("rate", "interval", "by_cards_left"):  # these fall when an agent stalls
            del agent["blunders"][key]
    kept = {key: stored[key] for key in ("solver", "agents", "pairs")}
    assert len(same_figures(kept, Evaluation.load(FIFTH / "evaluation").summary)) > 30
    assert cli("compare", FIFTH / "evaluation", "--out", "again", "--report", "--details")[0] == 0


def test_the_fifth_releases_unfinished_evaluation_resumes(cli):
    shutil.copytree(FIFTH / "evaluation-killed", "job")
    done = Path("job/games.jsonl").read_bytes()
    command = "evaluate --agent heuristic --ranks 7 --free-cells 0 --deals 32001-32700"
    assert cli(*command.split(), "--out", "job", "--resume")[0] == 0
    assert Path("job/games.jsonl").read_bytes().startswith(done)
    assert len(list(Evaluation.load("job").games())) == 700


def test_the_fifth_releases_unfinished_dataset_of_an_agent_resumes(cli):
    shutil.copytree(FIFTH / "dataset-killed", "job")
    (shard,) = Path("job").glob("*.npz")
    done = shard.read_bytes()
    command = "dataset --agent heuristic --deals 1000001-1000110 --ranks 6 --free-cells 0"
    code, output, _ = cli(*command.split(), "--observation=compact", "--out", "job", "--resume")
    assert (code, "from 110 games" in output, shard.read_bytes()) == (0, True, done)


@pytest.mark.parametrize(
    ("name", "entry", "steps"),
    [
        ("config", ["benchmark.yaml"], [0, 512, 1024]),
        ("function", ["entry:train", "--set", "rounds=3"], [100, 200, 300]),
    ],
)
def test_the_fifth_releases_benchmarks_open_and_resume(cli, name, entry, steps):
    stored = json.loads((FIFTH / name / "benchmark.json").read_text())
    summary = compare([FIFTH / name]).summary
    assert len(same_figures({key: stored[key] for key in ("score", "tasks")}, summary)) > 10

    shutil.copytree(FIFTH / f"{name}-killed", "b")
    for file in ("benchmark.yaml", "entry.py"):
        shutil.copy(FIFTH / file, file)
    flags = ["--track", "1M", "--tasks", "1Cell", "--seeds", 2, "--validation"]
    code, _, errors = cli("benchmark", *entry, *flags, "--out", "b", "--resume")
    sys.modules.pop("entry", None)
    assert code == 0, errors
    seeds = compare(["b"]).summary["tasks"]["1Cell"]["seeds"]
    assert seeds[0]["won"] == stored["tasks"]["1Cell"]["seeds"][0]["won"]
    assert [[point[0] for point in seed["curve"]] for seed in seeds] == [steps, steps]
    assert [seed["steps"] for seed in seeds] == [steps[-1]] * 2


def test_a_run_of_one_of_our_trainers_given_as_a_class_resumes():
    shutil.copytree(FIXTURES / "e568f6d-class", "run")
    assert "fcgym_agents.training.ppo:PPO" in Path("run/config.yaml").read_text()
    curve = train(load_config("run/config.yaml", algorithm=PPO), "run", resume=True)
    assert [point["steps"] for point in curve] == [0, 256, 512]
    assert train(load_config("run/config.yaml"), "run", resume=True) == curve
    shutil.copy("run/config.yaml", "copied.yaml")
    assert load_config("copied.yaml") == load_config("run/config.yaml")


def test_a_student_of_an_earlier_shipped_policy_resumes_and_records_both_teachers():
    def stop(steps, curve):
        if len(curve) == 3:
            raise KeyboardInterrupt

    shutil.copytree(FIXTURES / "e568f6d-distillation", "run")
    first_teacher = load_agent("run").record.training.teacher
    config = load_config("run/config.yaml")
    with pytest.raises(KeyboardInterrupt):
        train(config, "run", resume=True, progress=stop)
    assert [point["steps"] for point in train(config, "run", resume=True)] == [0, 32, 64, 96]
    teachers = load_agent("run").record.training.teacher.split(",")
    assert teachers == [first_teacher, load_agent("policy").record.checksum]
    assert len(set(teachers)) == 2


def test_a_student_that_resumes_with_its_earlier_teacher_records_it_once(monkeypatch):
    shutil.copytree(FIXTURES / "e568f6d-distillation", "run")
    teacher = load_agent("run").record.training.teacher
    setup = Distillation.setup

    def with_that_teacher(trainer, **arguments):
        setup(trainer, **arguments)
        trainer.teacher_checksum = teacher

    monkeypatch.setattr(Distillation, "setup", with_that_teacher)
    train(load_config("run/config.yaml"), "run", resume=True)
    assert load_agent("run").record.training.teacher == teacher


def test_a_student_of_a_copy_of_an_earlier_shipped_policy_refuses_another_teacher():
    shutil.copytree(FIXTURES / "e568f6d-copied-teacher", "run")
    shutil.copy(SHIPPED / "policy.safetensors", "teacher.safetensors")
    with pytest.raises(ValueError, match="began with another teacher"):
        train(load_config("run/config.yaml"), "run", resume=True)


@pytest.mark.parametrize(
    ("teacher", "is_replaced"),
    [
        ("fcgym:policy", True),
        ("sample:policy", True),
        ("clone/agents/fcgym_agents/weights/policy.safetensors", True),
        (r"C:\clone\agents\fcgym_agents\weights\policy.safetensors", True),
        ("old/policy.safetensors", False),
    ],
)
def test_an_upgrade_replaces_a_shipped_teacher_by_any_name_but_not_a_copy(teacher, is_replaced):
    old_policy = load_agent(FIXTURES / "e568f6d-distillation").record.training.teacher
    about = {"teachers": [old_policy], "config": {"algorithm_args": {"teacher": teacher}}}
    assert migrations._was_taught_by_a_shipped_agent(about) == is_replaced


def test_the_citation_has_this_version():
    assert (
        f"\nversion: {fcgym.__version__}\n" in (FIXTURES.parent.parent / "CITATION.cff").read_text()
    )
