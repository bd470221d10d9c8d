"""What real servers answer, and whose fault each answer is."""

import contextlib
import itertools
import json
import time
from pathlib import Path

import pytest

from fcgym.llm import puzzles
from fcgym_agents.agents import chat
from tests.llm.server import some_legal_move
from tests.llm.test_endpoint import JOB, games_in

ONE_GAME = [*JOB, "--deals", 2, "--history", "--no-explain", "--out", "r"]
PUZZLES = ["evaluate", "--agent", "openai:tiny", "--puzzles", "p.jsonl", "--out", "p"]
OVERLOAD = "Context size has been exceeded."


def error(status, message):
    return {"status": status, "body": {"error": {"code": status, "message": message}}}


def choice(finish_reason="stop", tokens=0, **message):
    choices = [{"finish_reason": finish_reason, "message": {"content": None, **message}}]
    return {"status": 200, "body": {"choices": choices, "usage": {"completion_tokens": tokens}}}


@pytest.fixture(autouse=True)
def _puzzles():
    Path("p.jsonl").write_text("\n".join(map(json.dumps, puzzles("plan", 1, 8))))


def answers():
    return [*map(json.loads, Path("p/answers.jsonl").read_text().splitlines())]


@pytest.mark.parametrize(
    "fault",
    [
        error(500, OVERLOAD),
        error(500, "out of memory while allocating context of size 4096"),
        choice("abort", content="Let me"),
    ],
)
def test_a_servers_fault_is_asked_again(cli, server, fault):
    assert cli(*ONE_GAME[:-1], "whole")[0] == 0
    answers = itertools.cycle([fault, None])
    server.before = lambda request: next(answers)
    assert cli(*ONE_GAME)[0] == 0
    assert games_in("r") == games_in("whole")


@pytest.mark.filterwarnings("default")
def test_an_overload_that_goes_on_is_met_with_fewer_requests(cli, server):
    def shared_cache(request):
        time.sleep(0.05)
        return error(500, OVERLOAD) if server.in_flight > 1 or next(first_ones, None) else None

    first_ones = iter([True] * 8)
    server.before, server.answer = shared_cache, lambda messages: r"\boxed{12}"
    code, _, errors = cli(*PUZZLES, "--concurrency", 4)
    assert (code, f"{OVERLOAD}; going on with" in errors) == (0, True)
    assert {answer["outcome"] for answer in answers()} == {"wrong"}


def test_more_requests_go_out_again_after_an_overload():
    in_flight = chat.InFlight()
    with contextlib.ExitStack() as stack:
        for _ in range(64):
            stack.enter_context(in_flight.request())
    in_flight.lower_to(1)
    widths = []
    for _ in range(250):
        with in_flight.request() as width:
            widths.append(width)
    assert (widths[0], widths[-1]) == (1, 64)


@pytest.mark.parametrize(
    "said",
    [
        "error parsing tool call: raw='{'",
        "The model produced output that does not match the expected peg-native format",
        "Failed to parse input at pos 395: <|tool_call_start|>[play(move='3a')]",
    ],
    ids=["Ollama", "llama.cpp", "llama.cpp with a position"],
)
def test_a_malformed_tool_call_is_the_models_own_unread_reply(cli, server, said):
    server.before = lambda request: error(500, said)
    assert cli(*ONE_GAME, "--tools")[0] == 0
    (game,) = games_in("r")
    assert (game["loss"], game["outcomes"]) == ("unread", {"unread": 3})
    assert said in game["transcript"][0]["server_said"]
    assert game["transcript"][1]["prompt"].endswith("exactly once, with one move.")


@pytest.mark.parametrize(
    "calls",
    [
        [("play", "MOVE"), ("play", "MOVE")],
        [("resign", "MOVE")],
        [("play", None)],
        [("play", "{}")],
        [("play", '{"move": ')],
    ],
)
def test_only_exactly_one_call_of_our_tool_is_a_move(cli, server, calls):
    def call(request):
        assert request["parallel_tool_calls"] is False
        box = some_legal_move(request["messages"])
        move = json.dumps({"move": box[7:-1]})
        functions = [
            {"name": name} | ({"arguments": given.replace("MOVE", move)} if given else {})
            for name, given in calls
        ]
        return choice(content=box, tool_calls=[{"function": each} for each in functions])

    server.before = call
    assert cli(*ONE_GAME, "--tools")[0] == 0
    assert games_in("r")[0]["outcomes"] == {"unread": 3}


@pytest.mark.parametrize(
    ("reply", "is_advised"),
    [
        (choice("length", 50), True),
        (choice("length", 20), False),
        (choice("content_filter", 20), False),
        (choice("stop", 20, content="<think>First"), False),
    ],
)
@pytest.mark.parametrize("job", [ONE_GAME, PUZZLES])
def test_more_tokens_are_advised_only_for_a_reply_that_ran_out(cli, server, job, reply, is_advised):
    server.before = lambda request: reply
    code, output, _ = cli(*job, "--max-tokens", 50)
    assert (code, "--max-tokens" in output) == (0, is_advised)


@pytest.mark.parametrize("has_history", [False, True])
def test_a_refusal_for_length_is_stored_and_blames_only_a_history_that_is_on(
    cli, server, has_history
):
    words = "request (2100 tokens) exceeds the available context size (2048 tokens)"
    server.before = lambda request: error(400, words)
    output = cli(*JOB, "--deals", 2, "--out", "r", *["--history"] * has_history)[1]
    (game,) = games_in("r")
    assert (game["loss"], game["replies"]) == ("context full", 0)
    assert game["transcript"][0]["server_said"] == words
    assert ("--history" in output, "--max-tokens" in output) == (has_history, False)
    assert "--max-tokens" not in cli(*PUZZLES)[1]
    assert answers()[0]["server_said"] == words


@pytest.mark.parametrize("field", ["api_token=S", "cookie=S", 'gate={"api_token": "S"}'])
def test_an_echoed_secret_is_not_printed_and_may_change_on_resuming(cli, server, field):
    server.before = lambda request: error(400, "what is hunter2?")
    code, _, errors = cli(*ONE_GAME, "--request", field.replace("S", "hunter2"))
    assert (code, "what is ...?" in errors, "hunter2" in errors) == (2, True, False)
    server.before = lambda request: None
    assert cli(*ONE_GAME, "--request", field.replace("S", "hunter3"), "--resume")[0] == 0


def test_a_job_that_counted_a_token_in_its_version_resumes(cli, server, monkeypatch):
    job = [*ONE_GAME, "--request", "api_token=hunter2"]
    with monkeypatch.context() as earlier:
        earlier.setattr(chat, "split_secrets", lambda fields: (fields, []))
        server.before = lambda request: 400
        assert cli(*job)[0] == 2
    server.before = lambda request: None
    assert cli(*job, "--resume")[0] == 0


def test_a_tool_of_ones_own_moves_and_a_refused_field_is_left_out(cli, server):
    def call(request):
        if "parallel_tool_calls" in request:
            return error(400, "Unsupported parameter: 'parallel_tool_calls'")
        move = some_legal_move(request["messages"])[7:-1]
        name = request["tools"][0]["function"]["name"]
        return choice(tool_calls=[{"function": {"name": name, "arguments": {"move": move}}}])

    server.before = call
    own = ["--request", 'tools=[{"type": "function", "function": {"name": "make_move"}}]']
    for name, flags in (("ours", ["--tools"]), ("own", own)):
        assert cli(*ONE_GAME[:-1], name, *flags)[0] == 0
        assert list(games_in(name)[0]["outcomes"]) == ["legal"]
