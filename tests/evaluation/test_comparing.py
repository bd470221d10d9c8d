import json
import re
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

import fcgym
from fcgym.evaluation import Evaluation, compare, evaluate
from fcgym.jobs import StorageError, dump_stamped, parse_stamped
from fcgym_agents import load_agent
from tests.samples import FIXTURES

DEALS = "32001-32030"
OLD = FIXTURES / "13154ac"


def run(out, names, deals=DEALS, **terms):
    return evaluate({name: load_agent(name) for name in names.split()}, deals, out=out, **terms)


def without_times(summary):
    kept = {key: value for key, value in summary.items() if key != "settings"}
    return json.loads(json.dumps(kept), object_hook=lambda d: d | {"seconds": 0, "mean_nodes": 0})


def test_folders_evaluated_apart_compare_as_one_joint_run(cli):
    run("mine", "heuristic random"), run("theirs", "solver heuristic")
    joint = run("joint", "heuristic random solver")
    assert cli("compare", "mine", "theirs", "--out", "both", "--export", "tex")[0] == 0
    both = Evaluation.load("both")
    assert without_times(both.summary) == without_times(joint.summary)
    assert list(both.games()) == list(joint.games())
    assert "heuristic $-$ solver" in Path("both/export/pairs.tex").read_text()


@pytest.mark.parametrize("name", ["", "ours="])
def test_seeds_that_were_evaluated_apart_are_one_method(cli, name):
    from fcgym_agents.training import train
    from tests.samples import tiny

    flags = ["--deals", DEALS, "--ranks", 9, "--no-explain"]
    for seed in (0, 1):
        train(tiny(seed=seed, steps=256), f"run{seed}")
        cli("evaluate", "--agent", f"{name}run{seed}", *flags, "--out", f"of{seed}")
    cli("evaluate", "--agent", f"{name}run0", "--agent", f"{name}run1", *flags, "--out", "joint")
    summary = compare(["of0", "of1"]).summary
    assert summary["methods"] == Evaluation.load("joint").summary["methods"] != {}
    about = list(summary["agents"].values())[1]["about"]
    assert (about["seed"], about["fcgym"]) == (1, fcgym.__version__)
    assert about["checksum"].startswith(load_agent("run1").version)
    assert about["training_steps"] in (0, 256)
    assert [point["steps"] for point in summary["agents"].popitem()[1]["record"]["curve"]] == [
        0,
        256,
    ]


def test_other_deals_are_cut_to_those_in_common_and_that_is_said():
    run("a", "heuristic", "32001-32020"), run("b", "solver", "32011-32040", explain=False)
    result = compare(["a", "b"])
    assert result.summary["pairs"] == run(None, "heuristic solver", "32011-32020").summary["pairs"]
    assert "Only the 10 deals in common" in str(result)
    assert "`explain`, so it is left out" in str(result)
    run("c", "solver", "1-3")
    with pytest.raises(ValueError, match="no deal in common"):
        compare(["a", "c"])


@pytest.mark.parametrize(
    ("terms", "difference"),
    [
        ({"free_cells": 3}, "free_cells was 4, now 3"),
        ({"env": "FreeCell-Raw-v0"}, "env_id was 'FreeCell-v0', now 'FreeCell-Raw-v0'"),
    ],
)
def test_other_rules_are_refused_by_name(terms, difference):
    run("a", "solver", "1-3"), run("b", "solver", "1-3", **terms)
    with pytest.raises(ValueError, match=difference):
        compare(["a", "b"])


def test_folders_of_both_earlier_releases_compare_with_new_ones_and_without_torch():
    run("new", "random", "11980-11984")
    run("v1", "random", "32001-32006", env="FreeCell-2Cells-v1")
    program = Path(__file__).with_name("compare_without_torch.py")
    folders = [FIXTURES / "results", OLD / "task-evaluation", OLD / "evaluation"]
    subprocess.run([sys.executable, program, *folders], check=True)


def restamp(path, kind, change):
    """As someone would who knows how the checksums are made."""
    content = parse_stamped(Path(path).read_text(), kind, path)
    change(content)
    Path(path).write_text(dump_stamped(kind, content))


def edit_games(folder, change):
    path = Path(folder, "games.jsonl")
    games = [json.loads(line) for line in path.read_text().splitlines()]
    change(games)
    data = "".join(json.dumps(game) + "\n" for game in games).encode()
    path.write_bytes(data)
    restamp(
        Path(folder, "job.json"),
        "job",
        lambda job: job.update(size=len(data), crc32=zlib.crc32(data)),
    )


def first_loss(games):
    return next(game for game in games if not game["won"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda games: games[0].update(moves="1h" + games[0]["moves"][2:]),
            "32001 does not replay",
        ),
        (lambda games: first_loss(games).update(won=True), "won is True, but its moves give False"),
        (lambda games: games[0].update(length=1), "length is 1"),
        (lambda games: first_loss(games).update(cards_home=51), "cards_home is 51"),
        (lambda games: games.remove(first_loss(games)), "lacks a game of deal"),
        (lambda games: games.append(games[0]), "games of deals that its summary does not list"),
    ],
)
def test_a_changed_game_is_refused_even_with_new_checksums(cli, change, cause):
    run("results", "heuristic", explain=False)
    edit_games("results", change)
    with pytest.raises(StorageError, match=cause):
        Evaluation.load("results")
    assert cli("compare", "results")[0] == 2


def test_a_changed_total_is_refused_even_with_a_new_checksum():
    run("results", "heuristic solver", explain=False)
    restamp("results/summary.json", "evaluation", lambda s: s["pairs"][0].update(difference=0.5))
    with pytest.raises(StorageError, match=r"disagrees with its games: pairs.0.difference is 0.5"):
        compare(["results"])


@pytest.mark.parametrize("stored", [FIXTURES / "results", OLD / "task-evaluation", None])
def test_an_edited_summary_of_any_release_is_noticed(stored):
    shutil.copytree(stored, "results") if stored else run("results", "heuristic")
    path = Path("results/summary.json")
    path.write_text(re.sub(r'(?s)("agents".*"wins": )[0-9]+', r"\g<1>77", path.read_text()))
    with pytest.raises(StorageError, match=r"summary.json (disagrees|is damaged)"):
        Evaluation.load("results")


def test_a_healthy_folder_of_another_kind_is_called_what_it_is(cli):
    run("games", "random", "1-2")
    cli("solve", "--deals", "1-2", "--out", "sweep")
    newest = FIXTURES / "19dc8de"
    shutil.copytree(newest / "benchmark-killed", "entry")
    for command, cause in [
        (["compare", "sweep"], "a folder of `fcgym solve`"),
        (["compare", newest / "pqn-killed"], "is a run"),
        (["compare", "games", newest / "answers"], "games holds games and"),
        (["compare", "entry"], "is not finished"),
        (["solve", "--deals", 1, "--out", "entry", "--resume"], "a folder of `fcgym benchmark`"),
        (
            ["benchmark", "--agent=random", "--track=open", "--out=games", "--resume"],
            "fcgym evaluate",
        ),
    ]:
        code, _, errors = cli(*command)
        assert (code, cause in errors, "damaged" in errors) == (2, True, False), errors
    with pytest.raises(StorageError, match="of the kind fcgym-sweep"):
        Evaluation.load("sweep")


def test_a_method_and_a_lone_agent_of_one_name_keep_their_own_figures(cli):
    job = "evaluate --deals 62001-62020 --no-explain --out"
    cli(*job.split(), "a", "--agent", "ours=heuristic", "--agent", "ours=policy")
    cli(*job.split(), "b", "--agent", "ours=random")
    both = compare(["a", "b"]).summary
    assert list(both["methods"]) == ["ours (2 seeds)"]
    own = compare(["a"]).summary["methods"]["ours"]["win_rate"]
    assert both["methods"]["ours (2 seeds)"]["win_rate"] == own > both["agents"]["ours"]["win_rate"]
