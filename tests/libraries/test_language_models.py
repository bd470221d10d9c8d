import functools
import re
import shlex
import subprocess
import sys

import pytest

import fcgym
from fcgym import Board
from fcgym.llm import puzzles, score
from tests.llm.conftest import server  # noqa: F401
from tests.llm.server import KEY
from tests.samples import ROOT

pytestmark = pytest.mark.libraries


def board_in(prompt):
    def lines(label):
        return [row.replace("empty", "") for row in re.findall(rf"(?m)^{label}: (.*)", prompt)]

    cells = [card or "-" for card in lines("Cell .")]
    columns = "".join(f"\n: {column}" for column in lines("Column ."))
    text = f"Foundations: {lines('Foundations')[0]}\nFreecells: {' '.join(cells)}{columns}"
    return Board.parse(text, len(cells))


def by_the_solver(prompt):
    board = board_in(prompt)
    solution = fcgym.solve(board, take_back=False)
    if "Can this game still be won" in prompt:
        return "yes" if solution.verdict == "solvable" else "no"
    if "Win this game" in prompt:
        return fcgym.format_moves(solution.moves)
    return fcgym.hint(board, take_back=False)


def run_inspect(task, answer, limits=None, stop_reason="stop", **arguments):
    import inspect_ai
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    def reply(messages, *_):
        output = ModelOutput.from_content("mockllm", rf"\boxed{{{answer(messages[-1].text)}}}")
        output.choices[0].stop_reason = stop_reason
        output.usage = ModelUsage()  # or Inspect would fetch a tokenizer to count them
        return output

    model = get_model("mockllm/model", custom_outputs=reply, memoize=False)
    (log,) = inspect_ai.eval(task, model, task_args=arguments, display="none", **limits or {})
    assert log.status == "success", log.error
    return {each.name: each.metrics["mean"].value for each in log.results.scores}


@pytest.mark.parametrize("kind", ["plan", "move", "verdict"])
def test_the_solver_scores_1_on_inspects_puzzles_and_a_guess_does_not(kind):
    arguments = {"kind": kind, "level": 4, "count": 10}
    assert run_inspect("fcgym/puzzles", by_the_solver, **arguments) == {"puzzle_score": 1}
    guessed = run_inspect("fcgym/puzzles", lambda _: "yes", **arguments)
    assert guessed == {"puzzle_score": 0.5 if kind == "verdict" else 0}


@pytest.mark.parametrize("history", [False, True])
def test_the_solver_wins_inspects_games_and_nonsense_does_not(history):
    arguments = {"deals": "32001-32003", "history": history}
    won = run_inspect("fcgym/games", by_the_solver, **arguments)
    assert won == {"won": 1, "cards_home": 52, "legal_replies": 1}
    lost = run_inspect("fcgym/games", lambda _: "pass", **arguments)
    assert (lost["won"], lost["legal_replies"]) == (0, 0)


def test_a_limit_keeps_a_games_scores_and_a_full_context_is_no_reply():
    deals = ["32001", "32003"]  # as -T deals=32001,32003 arrives
    cut = run_inspect("fcgym/games", by_the_solver, {"message_limit": 6}, deals=deals, history=True)
    assert (cut["won"], cut["legal_replies"], cut["cards_home"] >= 12) == (0, 1, True)
    assert run_inspect("fcgym/games", by_the_solver, None, "model_length", deals=deals)["won"] == 0


def test_inspect_takes_a_list_of_kinds():
    scores = run_inspect("fcgym/puzzles", lambda _: "yes", kind=["plan", "verdict"], count=4)
    assert scores == {"puzzle_score": 0.25}


def test_the_manuals_inspect_commands_run(server, monkeypatch):  # noqa: F811
    from inspect_ai.log import list_eval_logs, read_eval_log

    server.answer = lambda _: "pass"
    monkeypatch.setenv("LOCAL_BASE_URL", server.url)
    monkeypatch.setenv("LOCAL_API_KEY", KEY)
    page = (ROOT / "docs/language-models.md").read_text()
    for line in re.findall(r"(?m)^inspect (.*)", page):
        arguments = shlex.split(line.replace("MODEL", "tiny"))
        subprocess.run([sys.executable, "-m", "inspect_ai", *arguments], check=True)
    logs = [read_eval_log(each) for each in list_eval_logs("logs")]
    assert sorted(log.results.completed_samples for log in logs) == [20, 100]


def test_files_of_all_kinds_load_as_one_dataset(cli):
    import datasets

    files = [f"{kind}.jsonl" for kind in ("plan", "move", "verdict")]
    for name in files:
        cli("puzzles", "--kind", name[:-6], "--count", 4, "--out", name)
    rows = datasets.load_dataset("json", data_files=files, cache_dir="cache")["train"]
    assert list(rows)[4:8] == puzzles("move", count=4)
    assert [score(row, row["answer"]) for row in rows] == [1] * 12


def test_the_grpo_example_trains():
    command = [sys.executable, ROOT / "docs/examples/grpo.py", "1"]
    assert re.search(r"step 1: mean reward [01]\.", subprocess.check_output(command, text=True))


def test_the_manuals_programs_for_trl_train(cli, monkeypatch):
    """For one step on a CPU, and on short games."""
    import trl

    one_step = {"max_steps": 1, "use_cpu": True, "bf16": False, "report_to": "none"}
    few = {"per_device_train_batch_size": 2, "num_generations": 2, "max_completion_length": 4}
    grpo = functools.partial(trl.GRPOTrainer, args=trl.GRPOConfig(**one_step, **few))
    monkeypatch.setattr(trl, "GRPOTrainer", grpo)
    monkeypatch.setattr(trl, "SFTConfig", functools.partial(trl.SFTConfig, **one_step))
    assert cli("dataset", "--chat", "--ranks", 5, "--deals", 1000001, "--out", "sft")[0] == 0
    page = (ROOT / "docs/language-models.md").read_text()
    programs = re.findall(r"```py\n(.*?)```", page, re.DOTALL)
    assert len(programs) == 2
    exec("\n".join(programs).replace("count=1000", "count=4"), {})
