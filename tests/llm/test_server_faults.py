"""No loss that is not the model's, and no secret in what is stored or printed."""

import itertools
import json
import time
import tracemalloc
from pathlib import Path

import pytest

from fcgym.evaluation import Evaluation, evaluate
from fcgym.llm import Reply
from fcgym_agents.agents import chat
from tests.llm.server import KEY, some_legal_move
from tests.llm.test_endpoint import JOB, games_in
from tests.samples import INPUTS

SMALL = [*JOB, "--deals", "1-3", "--history"]


def answer_as(server, name):
    text, numbers = (INPUTS / "endpoints" / name).read_text(), itertools.count(1)

    def before(request):
        move = some_legal_move(request["messages"]).removeprefix("\\boxed{")[:-1]
        fault, number = json.loads(text.replace("MOVE", move)), next(numbers)
        is_due = fault.get("first", 1) <= number <= fault.get("last", number)
        is_long = len(json.dumps(request["messages"])) > fault.get("longer_than", 0)
        return fault if is_due and is_long else None

    server.before = before


def agent_in(folder):
    (agent,) = Evaluation.load(folder).summary["agents"].values()
    return agent


@pytest.mark.parametrize("name", ["outage-200.json", "429-in-200.json"])
def test_a_fault_with_status_200_is_asked_again(cli, server, name):
    assert cli(*SMALL, "--retries", 0, "--out", "whole")[0] == 0
    answer_as(server, name)
    assert cli(*SMALL, "--retries", 0, "--out", "faulty")[0] == 0
    assert games_in("faulty") == games_in("whole")


def test_the_retries_outlast_a_limit_by_the_minute():
    assert sum(chat._SECONDS_BETWEEN_TRIES) > 60


def test_a_lasting_fault_stops_the_job_in_the_servers_own_harmless_words(cli, server):
    error = {"code": 429, "message": "slow\x1b[2J down,\x07 please"}
    server.before = lambda request: {"status": 200, "body": {"error": error}}
    code, _, errors = cli(*SMALL, "--out", "r")
    assert (code, "slow[2J down, please" in errors) == (2, True)
    server.before = lambda request: None
    assert cli(*SMALL, "--out", "r", "--resume")[0] == 0


def test_the_text_parts_of_a_content_list_are_the_reply(cli, server):
    answer_as(server, "content-parts.json")
    assert cli(*JOB, "--deals", 2, "--out", "r")[0] == 0
    turn = games_in("r")[0]["transcript"][0]
    assert (turn["outcome"], turn["reasoning"]) == ("legal", "Keep the cells free.")


def test_a_reply_that_was_cut_off_is_counted_so_and_never_sent_back_empty(cli, server):
    answer_as(server, "cut-off.json")
    requests, fault = [], server.before
    server.before = lambda request: requests.append(request) or fault(request)
    output = cli(*SMALL, "--out", "r")[1]
    agent = agent_in("r")
    assert agent["outcomes"] == {"legal": 0, "illegal": 0, "unread": 0, "cut off": 9}
    assert (agent["losses"]["cut off"], "--max-tokens" in output) == (3, True)
    assert all(message["content"] for request in requests for message in request["messages"])


def test_a_full_context_ends_that_game_alone(cli, server):
    server.answer = lambda messages: "Let me see. " * 60 + some_legal_move(messages)
    answer_as(server, "context-full.json")
    assert cli(*SMALL, "--out", "r")[0] == 0
    assert {game["loss"] for game in games_in("r") if not game["won"]} == {"context full"}


@pytest.mark.parametrize("n_answers", [3, 150])
def test_results_name_the_model_that_answered_and_do_not_resume_on_another(cli, server, n_answers):
    job = [*JOB, "--deals", "1-40", "--history", "--no-explain", "--out", "r"]
    server.before = lambda request: 400 if len(server.answered) >= n_answers else None
    assert cli(*job)[0] == 2
    server.before, server.model = lambda request: None, "tiny-v2"
    assert "earlier replies are from 'tiny-v1'" in cli(*job, "--resume")[2]
    server.model = "tiny-v1"
    assert cli(*job, "--resume")[0] == 0
    assert agent_in("r")["models"] == ["tiny-v1"]


def test_a_move_may_be_a_tool_call_and_uncounted_tokens_are_not_zero(cli, server):
    def call(request):
        assert request["tools"][0]["function"]["name"] == "play"
        assert "calling the tool" in request["messages"][0]["content"]
        move = some_legal_move(request["messages"])[7:-1]
        function = {"name": "play", "arguments": json.dumps({"move": move})}
        message = {"content": None, "tool_calls": [{"function": function}]}
        return {"status": 200, "body": {"choices": [{"message": message}]}}

    server.before = call
    assert cli(*JOB, "--deals", 2, "--tools", "--out", "r")[0] == 0
    agent = agent_in("r")
    assert (agent["legal_replies"]["mean"], agent["completion_tokens"]) == (1, None)


def test_max_tokens_takes_the_name_that_a_reasoning_model_asks_for(cli, server):
    error = {"message": "'max_tokens' is not supported. Use 'max_completion_tokens' instead."}
    refusal = {"status": 400, "body": {"error": error}}
    server.before = lambda request: refusal if "max_tokens" in request else None
    assert cli(*SMALL, "--max-tokens", 50)[0] == 0
    assert {request["max_completion_tokens"] for request in server.answered} == {50}


def test_the_timeout_can_be_set(cli, server):
    server.before = lambda request: time.sleep(0.5)
    assert "no reply in 0.02 s; --timeout" in cli(*SMALL, "--timeout", 0.02)[2]


@pytest.mark.parametrize(
    "field", ['extra_headers={"api-key": "hunter2"}', "api-key=hunter2", 'gate={"x": ["hunter2"]}']
)
def test_no_secret_of_a_request_is_stored(cli, server, field):
    code, output, errors = cli(*SMALL, "--request", field, "--out", "r", "--report", "--details")
    stored = [path.read_text() for path in Path("r").rglob("*") if path.is_file()]
    assert code == 0
    assert not any("hunter2" in text for text in (*stored, output, errors))


@pytest.mark.parametrize(
    "address",
    ["http://me:hunter2@{host}/v1", "http://{host}/hunter2/v1", "http://{host}/v1?k=hunter2"],
)
def test_no_secret_of_the_address_is_printed(cli, server, monkeypatch, address):
    monkeypatch.setenv("OPENAI_BASE_URL", address.format(host=f"127.0.0.1:{server.server_port}"))
    server.before = lambda request: 400
    code, _, errors = cli(*SMALL, "--traceback")
    assert (code, "127.0.0.1" in errors) == (2, True)
    assert "hunter2" not in errors
    assert KEY not in errors


def test_two_temperatures_are_no_seeds_and_a_chat_compares_with_a_plain_baseline(cli, server):
    for temperature in ("0", "1"):
        cli(*SMALL, "--temperature", temperature, "--out", f"t{temperature}")
    cli("evaluate", "--agent", "heuristic", *JOB[3:], "--deals", "1-3", "--out", "plain")
    assert cli("compare", "t0", "t1", "plain", "--out", "all")[0] == 0
    summary = Evaluation.load("all").summary
    assert list(summary["agents"]) == ["t0/openai:tiny", "t1/openai:tiny", "heuristic"]
    assert not summary["methods"]


def test_an_unfinished_folder_that_went_through_git_on_windows_keeps_its_replies(cli, server):
    job = [*JOB, "--deals", "1-20", "--history", "--no-explain"]
    cli(*job, "--out", "whole")
    n_replies = len(server.answered)
    server.answered.clear()
    server.before = lambda request: 400 if len(server.answered) >= n_replies - 5 else None
    assert cli(*job, "--out", "cut")[0] == 2
    for path in filter(Path.is_file, Path("cut").rglob("*")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    server.before = lambda request: None
    assert cli(*job, "--out", "cut", "--resume")[0] == 0
    assert (len(server.answered), games_in("cut")) == (n_replies, games_in("whole"))


def test_memory_holds_only_the_games_in_play():
    class Talker:
        observation, batches = "text", False

        def act(self, prompts):
            return [Reply(None, reasoning=f"{next(numbers):>500000}")]

    numbers = itertools.count()
    evaluate({"a": Talker()}, 1, ranks=9, explain=False)  # loads the kernels
    tracemalloc.start()
    evaluate({"a": Talker()}, "1-48", ranks=9, explain=False, concurrency=2, out="r")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Path("r/games.jsonl").stat().st_size / 3
