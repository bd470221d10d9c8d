import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import fcgym
from fcgym import Board
from fcgym.solver.solvable import daily_deal
from tests.samples import ROOT


@pytest.fixture
def typed(monkeypatch):
    return lambda text: monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode()))
    )


def test_deal_solve_and_verify_feed_each_other(cli, typed):
    board = cli("deal", 617)[1]
    Path("board.txt").write_text(board, encoding="utf-16")
    for flags in ([], ["--short"], ["--single-cards"]):
        typed(board)
        solution = cli("solve", "-", *flags)[1]
        Path("moves.txt").write_text(solution)
        for start in (["--deal", 617], ["--board", "board.txt"]):
            code, output, _ = cli("verify", "moves.txt", *start)
            assert (code, output[:4]) == (0, "won:")
    assert "v" not in solution.partition("\n")[2]


@pytest.mark.parametrize(
    ("moves", "verdict"),
    [("1a 2b 34", "move 3 (34) is illegal: 2H cannot go on 6H"), ("1a", "1 moves are legal")],
)
def test_verify_names_the_first_bad_move(cli, typed, moves, verdict):
    typed(moves)
    code, output, _ = cli("verify", "-", "--deal", 1)
    assert (code, verdict in output) == (1, True), output


def test_solve_prints_a_summary_or_json_lines(cli):
    assert "unsolvable  1  (11982)" in cli("solve", "--deals", "11980-11983")[1]
    lines = cli("solve", "--deals", "1,11982", "--json")[1].splitlines()
    for line, deal in zip(lines, (1, 11982), strict=True):
        found = fcgym.solve(Board.from_deal(deal))
        assert json.loads(line) == {
            "deal": deal,
            "verdict": found.verdict,
            "moves": fcgym.format_moves(found.moves),
            "length": found.length,
            "nodes": found.nodes,
        }
        assert cli("solve", "--deals", deal, "--json")[1] == line + "\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("deal 0", "from 1 to 8589934591"),
        ("solve", "exactly one of"),
        ("solve absent.txt", "absent.txt: No such file"),
        ("solve bad.txt", "bad.txt: line 1: 'XX' is not a card"),
        ("solve --deals 9-1", "runs backwards"),
        ("solve --deals 1-32,000", "the comma in '32,000' separates deals"),
        ("solve --deals 1 --max-nodes 1.5", "not a whole number"),
        ("train --set ppo.epochs", "--set takes KEY=VALUE"),
        ("train --set ppo.envs=2000000000", "ppo.envs: must be less than or equal to 65536"),
        ("train --set network.move_width=3000000", "less than or equal to 4096"),
        ("train --set network.kind=absent:Net", "No module named 'absent'"),
        ("train --set device=abacus", "device 'abacus' cannot be used here"),
        ("evaluate --agent random --env Chess-v0", "must be one of 'FreeCell-v0'"),
        ("evaluate --agent random --export csv", "--export needs --out"),
        ("solve --deals 1 --max-nodes 0", "max_nodes"),
        ("solve --deals 1-3 --resume", "--resume needs --out"),
        ("verify bad.txt --deal 1", "bad.txt: line 1: 'AS' is not a move"),
        ("evaluate --agent nobody", "unknown agent 'nobody'"),
        ("evaluate --agent absent:agent", "No module named 'absent'"),
        ("evaluate --agent json:decoder", "needs a method act"),
        ("evaluate --agent bad.txt", "bad.txt is damaged"),
        ("evaluate --agent .", "there are no weights"),
        ("train bad.txt", "must hold keys and values"),
        ("train --steps 0", "steps: must be greater"),
        ("watch --deal 1 --out bad.txt", "must end in .gif"),
        ("watch --deal 1 --games bad.txt", "line 1 of bad.txt is not a game"),
        ("play --deal 1 --daily", "only one of"),
    ],
)
def test_bad_input_exits_2_with_one_message(cli, arguments, cause):
    Path("bad.txt").write_text("AS 2S XX")
    code, output, errors = cli(*arguments.split())
    assert (code, output) == (2, "")
    assert cause in errors.splitlines()[-1]
    assert not Path("runs").exists()


def test_a_users_module_is_an_agent(cli):
    source = "class First:\n    def act(self, observations, masks):\n        return masks.argmax(1)"
    Path("my_agents.py").write_text(source)
    code, output, _ = cli("evaluate", "--agent", "my_agents:First", "--deals", "1-5", "--report")
    assert (code, "my_agents:First" in output) == (0, True)
    assert "my_agents:First" in Path("report.html").read_text()


def test_watch_writes_a_gif_of_an_agent_or_of_a_stored_game(cli):
    cli("evaluate", "--agent", "solver", "--deals", "1-2", "--out", "results")
    length = fcgym.solve(Board.from_deal(1)).length
    for name, source in {"a.gif": "--agent solver", "b.gif": "--games results/games.jsonl"}.items():
        output = cli("watch", "--deal", 1, "--out", name, *source.split())[1]
        assert output == f"Deal 1, solver: won in {length} moves\n"
        with Image.open(name) as gif:
            assert gif.n_frames == length + 1
    assert Path("a.gif").read_bytes() == Path("b.gif").read_bytes()
    assert "already exists" in cli("watch", "--deal", 2, "--out", "a.gif")[2]


def test_a_game_is_played_to_a_win_in_the_terminal(cli, typed):
    typed("12\nnonsense\n1a\nundo\nredo\nclick 9C\nrestart\nhint\n" + "rescue\n" * 12)
    code, output, _ = cli("play", "--deal", 1, "--text")
    assert code == 0
    for said in ("wrong rank", "is not a move", "Hint: ", "You won in", "solver's best found"):
        assert said in output


@pytest.mark.parametrize(
    "start", ["--daily", "--board b.txt", "--solvable-only", "--no-solvable-only"]
)
def test_play_starts_from_any_source(cli, typed, monkeypatch, start):
    monkeypatch.setattr("fcgym.cli.play._random_deals", lambda: iter([11982, 24]))
    Path("b.txt").write_text(str(Board.from_deal(1)))
    typed("quit\n")
    titles = {"--daily": f"Deal {daily_deal()},", "--solvable-only": "Deal 24,"}
    titles |= {"--no-solvable-only": "Deal 11982,", "--board b.txt": "Your board"}
    assert titles[start] in cli("play", "--text", *start.split())[1]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize(
    ("command", "advice"), [("play", "--text"), ("watch --agent solver", "--out")]
)
def test_with_no_display_a_command_suggests_another_way(monkeypatch, command, advice):
    for name in ("SDL_VIDEODRIVER", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"):
        monkeypatch.delenv(name, raising=False)
    arguments = [sys.executable, "-m", "fcgym", *command.split(), "--deal", "1"]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2
    assert "no display" in done.stderr
    assert advice in done.stderr


@pytest.mark.parametrize("name", ["train", "evaluate"])
def test_the_scripts_are_the_commands(cli, name):
    script = subprocess.check_output(
        [sys.executable, ROOT / "scripts" / f"{name}.py", "-h"], text=True
    )
    assert script.split() == cli(name, "-h")[1].split()


def test_a_number_may_be_written_as_people_do(cli):
    for number in ("2e8", "200_000_000", "200,000,000", "2.0E+8"):
        assert "# solvable" in cli("solve", "--deals", 1, "--max-nodes", number)[1]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_flag_shows_the_traceback_of_a_users_agent(cli, workers):
    Path("exiting.py").write_text("class A:\n    def act(self, *_):\n        raise SystemExit(0)")
    command = ["evaluate", "--agent", "exiting:A", "--deals", "1-2", "--workers", workers]
    code, _, errors = cli(*command)
    assert (code, "--traceback" in errors, "line 3" in errors) == (2, True, False)
    assert 'exiting.py", line 3, in act' in cli(*command, "--traceback")[2]


def test_agents_can_be_named_and_grouped_as_seeds(cli):
    flags = ["--agent=a=random", "--agent=a=heuristic", "--agent=b=solver", "--agent=b=heuristic"]
    cli(
        "evaluate",
        *flags,
        "--agent=c=solver",
        "--deals",
        "1-9",
        "--no-explain",
        "--out",
        "r",
        "--export",
        "csv",
    )
    summary = json.loads(Path("r/summary.json").read_text())
    assert list(summary["agents"]) == ["a/1", "a/2", "b/1", "b/2", "c"]
    assert [(p["first"], p["second"]) for p in summary["method_pairs"]] == [("a", "b")]
    assert Path("r/export/methods.csv").exists()


def test_watch_shows_a_game_as_text(cli):
    output = cli("watch", "--agent", "solver", "--deal", 1, "--text", "--env", "FreeCell-Mini-v0")[
        1
    ]
    length = fcgym.solve(Board.from_deal(1, ranks=10)).length
    assert output.count("1   2   3   4") >= length + 1
    assert output.rstrip().endswith(f"won in {length} moves")


def test_deals_can_come_from_standard_input(cli, typed):
    typed("deal,notes\n11982,lost\n617,hard\n")
    assert "unsolvable  1  (11982)" in cli("solve", "--deals", "-")[1]
