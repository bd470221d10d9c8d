import itertools
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from fcgym import Board
from fcgym.env.text.prompts import board_text
from fcgym.evaluation import AgentError, Evaluation, evaluate
from tests.llm.server import KEY, some_legal_move
from tests.samples import FIXTURES

JOB = ["evaluate", "--agent", "openai:tiny", "--ranks", "6", "--free-cells", "0", "--no-take-back"]


def games_in(folder):
    return list(Evaluation.load(folder).games())


def test_a_busy_server_is_asked_again_and_results_count_tokens_and_keep_no_key(cli, server):
    statuses = itertools.cycle([429, 500, None])
    server.before = lambda request: next(statuses)
    fields = [
        "--temperature",
        0.3,
        "--max-tokens",
        50,
        "--request",
        "top_k=5",
        "--request=stop=END",
    ]
    code, output, errors = cli(
        *JOB, "--deals", "1-3", "--history", *fields, "--out", "r", "--report", "--details"
    )
    assert code == 0
    sent = {key: server.answered[0][key] for key in ("temperature", "max_tokens", "top_k", "stop")}
    assert sent == {"temperature": 0.3, "max_tokens": 50, "top_k": 5, "stop": "END"}
    assert [message["role"] for message in server.answered[1]["messages"]] == [
        "user",
        "assistant",
        "user",
    ]
    summary, games = Evaluation.load("r").summary, games_in("r")
    agent = summary["agents"]["openai:tiny"]
    assert (agent["about"]["request"], summary["settings"]["history"]) == (sent, True)
    assert (
        agent["completion_tokens"]
        == 7 * len(server.answered)
        == 7 * sum(g["replies"] for g in games)
    )
    legal = agent["legal_replies"]
    assert legal["mean"] == sum(game["length"] for game in games) / len(server.answered) < 1
    assert legal["interval"][0] < legal["mean"] < legal["interval"][1]
    assert agent["cards_home"]["mean"] == sum(game["cards_home"] for game in games) / 3
    assert all(name in output for name in ("legal replies", "cards home", "completion tokens"))
    stored = [path.read_text() for path in Path("r").rglob("*") if path.is_file()]
    assert not any(KEY in text for text in (*stored, output, errors))
    assert not Path("r/replies").exists()


@pytest.mark.parametrize(
    ("variable", "value", "model", "cause"),
    [
        ("OPENAI_API_KEY", "sk-wrong", "tiny", "refuses the key: check OPENAI_API_KEY"),
        ("OPENAI_API_KEY", KEY, "huge", "has no model 'huge'"),
        ("OPENAI_BASE_URL", "{url}/x", "tiny", "or is the wrong address"),
        ("OPENAI_BASE_URL", "", "tiny", "set OPENAI_BASE_URL"),
    ],
)
def test_a_wrong_key_model_or_address_gets_one_sentence(
    cli, server, monkeypatch, variable, value, model, cause
):
    monkeypatch.setenv(variable, value.format(url=server.url))
    code, _, errors = cli(
        "evaluate", "--agent", f"openai:{model}", "--deals", "1-40", "--traceback"
    )
    assert (code, cause in errors.splitlines()[-1], "sk-" in errors) == (2, True, False)


def test_a_slow_game_does_not_hold_up_the_rest(cli, server):
    slow, others_done = board_text(Board.from_deal(1, 0, ranks=6).autoplay()), threading.Event()
    last = board_text(Board.from_deal(60, 0, ranks=6).autoplay())

    def before(request):
        time.sleep(0.01)
        if last in request["messages"][0]["content"]:
            others_done.set()
        if slow in request["messages"][0]["content"] and not others_done.wait(60):
            return 400
        return None

    server.before = before
    assert cli(*JOB, "--deals", "1-60", "--history", "--concurrency", 4, "--no-explain")[0] == 0
    assert server.most_in_flight == 4


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("status", [0, 503])
def test_after_an_outage_no_reply_is_bought_twice(cli, server, concurrency, status, monkeypatch):
    monkeypatch.setattr("fcgym.cli.progress._SECONDS_BETWEEN_LINES", 0)
    job = [*JOB, "--deals", "1-20", "--history", "--concurrency", concurrency]
    assert "0 of 20 deals  replies: 1" in cli(*job, "--out", "whole")[2]
    n_replies = len(server.answered)
    server.answered.clear()
    server.before = lambda request: status if len(server.answered) >= n_replies // 2 else None
    code, _, errors = cli(*job, "--out", "cut")
    assert (code, "--resume goes on" in errors, KEY in errors) == (2, True, False)
    server.before = lambda request: None
    assert cli(*job, "--out", "cut", "--resume")[0] == 0
    assert (len(server.answered), games_in("cut")) == (n_replies, games_in("whole"))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_evaluation_buys_again_only_what_was_in_flight(cli, server, stop):
    job = [*JOB, "--deals", "1-100", "--history", "--concurrency", "40", "--out", "r"]
    server.before = lambda request: time.sleep(0.05)

    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen(
        [sys.executable, "-m", "fcgym", *job], preexec_fn=as_in_a_terminal
    ) as process:
        while len(server.answered) < 250:
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(stop)
    assert not Path("r/summary.json").exists()
    torn = next(Path("r/replies").rglob("*.log"))
    torn.write_bytes(torn.read_bytes() + b'0123abcd ["half a li')
    assert cli(*job, "--resume")[0] == 0
    twice = len(server.answered) - sum(game["replies"] for game in games_in("r"))
    print("bought twice:", twice)
    assert 0 <= twice <= 40


class Flaky:
    observation = "text"

    def __init__(self, budget):
        self.budget, self.bought = budget, 0

    def act(self, prompts):
        if self.bought + len(prompts) > self.budget:
            raise ConnectionError("down")
        self.bought += len(prompts)
        return [some_legal_move([{"content": prompt}]) for prompt in prompts]


def test_the_replies_of_any_text_agent_are_kept():
    terms = {"deals": "1-20", "env": "FreeCell-1Cell-v1", "explain": False}
    whole, first, second = Flaky(10**6), Flaky(21), Flaky(10**6)
    evaluate({"a": whole}, **terms, out="whole")
    with pytest.raises(AgentError, match="down"):
        evaluate({"a": first}, **terms, out="cut")
    evaluate({"a": second}, **terms, out="cut", resume=True)
    assert (first.bought + second.bought, games_in("cut")) == (whole.bought, games_in("whole"))


def test_a_users_prompt_is_used_and_recorded(cli, server):
    Path("prompt.txt").write_text("À toi.\r\n{board}", encoding="cp1252", newline="")
    server.answer = lambda messages: None
    assert (
        cli(*JOB, "--deals", 1, "--prompt", "prompt.txt", "--no-legal-moves", "--out", "r")[0] == 0
    )
    assert server.answered[0]["messages"][0]["content"].startswith("À toi.\nFoundations:")
    settings = Evaluation.load("r").summary["settings"]
    assert (settings["prompt"], settings["legal_moves"]) == ("À toi.\n{board}", False)
    assert [turn["reply"] for turn in games_in("r")[0]["transcript"]] == [None] * 3


def test_an_unfinished_job_of_release_0_2_resumes(cli, server):
    shutil.copytree(FIXTURES / "e05b396/text-killed", "r")
    job = ["--ranks", 7, "--free-cells", 1, "--deals", "32001-32003", "--history"]
    code, _, errors = cli(*JOB[:3], *job, "--temperature", 0.5, "--out", "r", "--resume")
    assert (code, len(games_in("r"))) == (0, 3), errors
