"""fcgym evaluate --puzzles, and fcgym dataset --chat."""

import itertools
import json
from pathlib import Path

import gymnasium as gym
import pytest

from fcgym.evaluation import compare
from fcgym.llm import TextWrapper, puzzles

JOB = ["evaluate", "--puzzles", "test.jsonl", "--agent", "openai:tiny"]


@pytest.fixture
def answers(server):
    """The server knows every answer."""
    made = [p for kind in ("plan", "verdict") for n in (1, 2) for p in puzzles(kind, n, 10)]
    Path("test.jsonl").write_text("".join(json.dumps(puzzle) + "\n" for puzzle in made))
    known = {puzzle["prompt"][0]["content"]: puzzle["answer"] for puzzle in made}
    server.answer = lambda messages: known[messages[0]["content"]]
    return server.answer


def test_the_table_has_each_kind_and_level_with_chance_and_pass_at_k(cli, server, answers):
    is_right = itertools.cycle([True, False, False, False])
    server.answer = lambda messages: answers(messages) if next(is_right) else "Hm."
    code, output, _ = cli(*JOB, "--samples", 4, "--out", "r", "--report", "--export", "csv,tex")
    assert (code, "pass@4" in output, "chance" in output) == (0, True, True)
    agent = compare(["r"]).summary["agents"]["openai:tiny"]
    assert agent["outcomes"] == {"right": 40, "wrong": 0, "unread": 120, "cut off": 0}
    assert agent["pass_at"] == pytest.approx({"1": 0.25, "2": 0.5, "4": 1})
    groups = {(group["kind"], group["level"]): group for group in agent["groups"]}
    assert [group["score"] for group in groups.values()] == [0.25] * 4
    assert groups["verdict", 2]["chance"] == 0.5
    assert {"scores.csv", "scores.tex", "report.html"} <= {p.name for p in Path("r").rglob("*")}


def test_folders_compare_in_pairs_and_a_changed_score_is_found(cli, server, answers):
    cli(*JOB, "--out", "knows")
    server.answer = lambda messages: r"\boxed{yes}"
    cli(*JOB, "--out", "guesses")
    (pair,) = compare(["knows", "guesses"], out="both").summary["pairs"]
    assert (pair["first"], pair["difference"]) == ("knows/openai:tiny", 0.75)
    assert 0.5 < pair["interval"][0] < 0.75 < pair["interval"][1]
    assert "more than noise" in cli("compare", "both")[1]
    path = Path("guesses/answers.jsonl")
    path.write_text(path.read_text().replace('"score": 0.0', '"score": 1.0', 1))
    assert cli("compare", "guesses")[0] == 2


def test_a_job_resumes_and_buys_no_reply_twice(cli, server, answers):
    server.before = lambda request: 400 if len(server.answered) >= 21 else None
    assert cli(*JOB, "--out", "r")[0] == 2
    server.before = lambda request: None
    assert cli(*JOB, "--out", "r", "--resume")[0] == 0
    assert len(server.answered) == 40
    assert compare(["r"]).summary["agents"]["openai:tiny"]["score"] == 1


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("", [], "has no puzzle"),
        ('{"kind": "move"}', [], "line 1: a puzzle has a field 'board'"),
        ("[1]\n", [], "line 1"),
        (None, ["--deals", "1-3"], "--deals is for games"),
        (None, ["--agent", "random"], "puzzles are for text agents"),
    ],
)
def test_bad_input_is_named(cli, answers, text, flags, cause):
    if text is not None:
        Path("test.jsonl").write_text(text)
    code, _, errors = cli(*JOB, *flags)
    assert (code, cause in errors) == (2, True), errors


@pytest.mark.parametrize("player", [[], ["--agent", "heuristic"]])
def test_each_chat_replays_through_the_wrapper(cli, player):
    job = ["dataset", "--chat", "--env", "FreeCell-Mini-v0", "--deals", "1000001-1000008", *player]
    assert cli(*job, "--out", "sft")[0] == 0
    chats = [json.loads(line) for line in Path("sft/chats.jsonl").read_text().splitlines()]
    env = TextWrapper(gym.make("FreeCell-Mini-v0"), chat=True, history=True, retries=2)
    for chat in chats:
        prompt, info = env.reset(options={"deal": chat["deal"]})
        for user, assistant in zip(chat["messages"][::2], chat["messages"][1::2], strict=True):
            assert user == {"role": "user", "content": prompt}
            prompt, *_, info = env.step(assistant["content"])
            assert not info["illegal_action"]
        assert info["is_success"] == chat["won"]
        assert chat["won"] or player
    assert len(chats) > 4


def test_folders_keep_the_names_that_they_are_given_and_one_name_makes_seeds(cli, server, answers):
    cli(*JOB, "--out", "a")
    for folder, verdict in (("b", "yes"), ("c", "no")):
        server.answer = lambda messages, verdict=verdict: rf"\boxed{{{verdict}}}"
        cli(*JOB, "--out", folder)
    summary = compare(["after=a", "before=b", "before=c"], out="all").summary
    assert list(summary["agents"]) == ["after", "before/1", "before/2"]
    assert summary["methods"]["before"]["score"] == 0.25
    assert "after leads before by 75.00" in cli("compare", "all")[1]
