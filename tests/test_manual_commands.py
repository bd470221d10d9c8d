"""Each `fcgym` command of the manual runs, with few deals and steps."""

import io
import itertools
import re
import shlex
import shutil
import sys
from pathlib import Path

import pygame
import pytest

import fcgym
from fcgym.evaluation import evaluate
from fcgym.render.window import Window
from fcgym_agents import load_agent
from fcgym_agents.training import train
from tests.llm.conftest import server  # noqa: F401
from tests.samples import INPUTS, ROOT, tiny

pytestmark = pytest.mark.slow
RUN_WHOLE_ELSEWHERE = ("own-network.md", "own-algorithm.md", "libraries.md")
SMALL_TRAINING = (
    "--steps 128 --set ppo.envs=8 --set pqn.envs=8 --set teacher.games=4 "
    "--set validation.deals=32001-32004"
)


def commands_in(page):
    text = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
    lines = text.replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("fcgym ")]


def smaller(command):
    """A later flag overrides an earlier one. The test's server has only models called tiny."""
    given = dict(itertools.pairwise(command))
    flags = ""
    if "--deals" in given:
        first_deals = itertools.islice(fcgym.Deals.parse(given["--deals"]), 2)
        flags = f"--deals {','.join(map(str, first_deals))}"
    elif command[0] == "evaluate" and "--puzzles" not in given:
        flags = "--deals 32001-32004"
    elif command[0] == "train":
        flags = SMALL_TRAINING
    elif command[0] == "benchmark":
        flags = "--tasks 1Cell --seeds 1 --validation"
    elif command[0] == "puzzles":
        flags = "--level 1 --count 2"
    if "--workers" in given:
        flags += " --workers 1"
    words = (word.replace("~", "home").replace("openai:", "openai:tiny-") for word in command)
    return [*words, *flags.split()]


def make_boards_and_moves():
    board = fcgym.Board.from_deal(617)
    for name in ("board.txt", "mine.txt"):
        Path(name).write_text(str(board))
    Path("moves.txt").write_text(fcgym.format_moves(fcgym.solve(board).moves))
    shutil.copy(INPUTS / "catalogue-40001.moves", "catalogue.txt")


def make_results(*folders):
    for folder, name in zip(folders, itertools.cycle(("heuristic", "random", "solver"))):
        evaluate({name: load_agent(name)}, "32001-32002", out=folder)


def make_runs_and_results():
    for seed, name in enumerate(("mine", "a0", "a1", "b0", "b1")):
        train(tiny(steps=256, seed=seed), f"runs/{name}")
    make_results("a", "b", "c", "mine", "theirs")


def make_entries():
    for module in ("mine.py", "my_module.py"):
        shutil.copy(ROOT / "tests/evaluation/entries/quick_entry.py", module)
    Path("mine.yaml").write_text("steps: 128\nppo: {envs: 8}\n")


WHAT_THE_READER_HAS = {
    "evaluation.md": make_runs_and_results,
    "playing.md": lambda: make_results("results"),
    "the-benchmark.md": make_entries,
    "training.md": lambda: shutil.copytree(ROOT / "configs", "configs"),
}
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if commands_in(page) and page.name not in RUN_WHOLE_ELSEWHERE
]


@pytest.mark.usefixtures("server")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_run(page, cli, monkeypatch):
    monkeypatch.setattr(Window, "events", lambda _: [pygame.event.Event(pygame.QUIT)])
    monkeypatch.setattr("sys.stdin", io.StringIO("quit\n"))
    make_boards_and_moves()
    if page.name in WHAT_THE_READER_HAS:
        WHAT_THE_READER_HAS[page.name]()
    try:
        for command in commands_in(page):
            code, _, errors = cli(*smaller(command))
            assert code == 0, f"{shlex.join(command)}: {errors}"
    finally:
        for module in ("mine", "my_module"):
            sys.modules.pop(module, None)
