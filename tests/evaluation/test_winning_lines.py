"""What is stored of a lost game's win, and what the post-mortems make of it."""

import json
import re
import time
from pathlib import Path

import pytest

import fcgym
from fcgym import Board
from fcgym.evaluation import Evaluation, evaluate
from fcgym.evaluation.games.report.postmortem import analysis, subject
from fcgym_agents import load_agent
from tests.samples import FIXTURES


def games_on(page):
    data = re.search(r'type="application/json">(.*?)</script>', Path(page).read_text())[1]
    return json.loads(data)["games"]


@pytest.mark.parametrize("name", ["heuristic", "random", "solver"])
def test_each_stored_line_wins(name):
    result = evaluate({name: load_agent(name)}, "32001-32020", free_cells=3, max_nodes=50)
    lost = [game for game in result.games() if not game["won"]]
    settled = [g for g in lost if g["mistake"]["kind"] not in ("unknown", "unsolvable deal")]
    assert settled
    for game in settled:
        mistake, moves = game["mistake"], game["moves"].split()
        moves = [*moves[: mistake.get("index")], mistake["line"]]
        assert fcgym.replay(Board.from_deal(game["deal"], 3), " ".join(moves)).is_won
        assert mistake["line"].startswith(mistake.get("better", ""))


def test_the_report_of_an_earlier_release_has_the_lines_too():
    Evaluation.load(FIXTURES / "19dc8de/evaluation").write_report("report.html")
    games = [game for page in Path("report-games").iterdir() for game in games_on(page).values()]
    fatal = [game for game in games if game["mistake"].get("move")]
    assert fatal
    assert all(game["line"] for game in fatal)


def test_a_full_post_mortem_knows_what_the_report_does_on_a_machine_of_any_speed(cli, monkeypatch):
    task = ["--env", "FreeCell-2Cells-v1", "--deals", "32001-32010"]
    cli("evaluate", "--agent", "heuristic", *task, "--out", "r", "--report")
    deal, known = next((d, g) for d, g in games_on("r/report-games/1.html").items() if g["legal"])
    monkeypatch.setattr(analysis, "_FULL_BUDGET", 50_000)
    monkeypatch.setattr(subject, "MistakeFinder", None)
    watch = ["watch", "--games", "r", "--deal", deal, "--out"]
    cli(*watch, "quick.html")
    hours = iter(range(0, 10**12, 3600))
    monkeypatch.setattr(time, "monotonic", lambda: next(hours))
    cli(*watch, "slow.html")

    full = games_on("quick.html")[deal]
    assert full == games_on("slow.html")[deal]
    assert (full["mistake"], full["line"]) == (known["mistake"], known["line"])
    ((position, verdicts),) = known["legal"].items()
    assert {a: v for a, v in verdicts.items() if v != "unknown"}.items() <= full["legal"][
        position
    ].items()


def test_positions_that_are_proved_lost_show_so_though_the_fatal_move_is_unknown(cli):
    game = ["--agent", "heuristic", "--env", "FreeCell-2Cells-v1", "--deal", 32001]
    cli("watch", *game, "--explain-nodes", 2, "--out", "game.html")
    (shown,) = games_on("game.html").values()
    assert shown["mistake"]["kind"] == "unknown"
    assert shown["lost_from"] <= len(shown["decisions"])


def test_a_post_mortem_starts_from_what_its_report_has_proved(cli):
    agents = {name: load_agent(name) for name in ("heuristic", "random", "solver")}
    result = evaluate(agents, "32001-32012", env="FreeCell-2Cells-v1", explain_nodes=1, out="r")
    result.write_report("report.html")
    won = {str(game["deal"]) for game in result.games() if game["won"]}
    shown = games_on("report-games/2.html")
    unknown = {deal: g for deal, g in shown.items() if g["mistake"]["kind"] == "unknown"}
    assert won & set(unknown)
    for deal, game in unknown.items():
        assert game["winnable_before"] >= 1
        assert "dead end" not in game["ending"] or game["lost_from"] <= len(game["decisions"])
        if deal in won:
            before = game["moves"].split()[: game["decisions"][game["winnable_before"] - 1]]
            moves = " ".join([*before, game["line"]["moves"]])
            assert fcgym.replay(Board.from_deal(int(deal), 2), moves).is_won

    deal = min(won & set(unknown))
    flags = ["--deal", deal, "--agent", "random", "--explain-nodes", 1]
    cli("watch", "--games", "r", *flags, "--out", "game.html")
    assert games_on("game.html")[deal]["line"] == unknown[deal]["line"]


def test_a_planner_that_gave_up_on_a_winnable_deal_was_still_winnable():
    options = {"env": "FreeCell-2Cells-v1", "max_nodes": 1, "explain_nodes": 1}
    result = evaluate({"solver": load_agent("solver")}, "32001-32005", **options)
    assert {game["mistake"]["kind"] for game in result.games()} == {"still winnable"}
    result.write_report("report.html")
    for game in games_on("report-games/1.html").values():
        assert "budget of 1 expansions" in game["ending"]


def test_few_alternatives_to_a_fatal_move_stay_unknown():
    result = evaluate({"a": load_agent("heuristic")}, "32001-32030", env="FreeCell-2Cells-v1")
    result.write_report("report.html")
    games = games_on("report-games/1.html").values()
    verdicts = [v for game in games for moves in game["legal"].values() for v in moves.values()]
    assert verdicts.count("unknown") < len(verdicts) / 10
