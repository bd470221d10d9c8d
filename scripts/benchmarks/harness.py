"""What the harness, the puzzles and the longest list of deals cost."""

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.timing import Timer, compare, fcgym_command, timed

_LIST_BYTES = 64 * 2**20
_READ_LIST = """import sys
from fcgym.cli.options import read_deals
print(len(read_deals(sys.argv[1])))"""
_LOADTXT = "import sys, numpy; numpy.loadtxt(sys.argv[1], int)"


def explaining() -> None:
    print("\nfcgym evaluate, CPU seconds          --no-explain  defaults   ratio  explained")
    for first in (32_001, 32_401, 40_001, 50_001, 60_001):
        _explain("heuristic", f"{first}-{first + 399}")
    _explain("policy", "32001-35200", "--env", "FreeCell-2Cells-v1")


def _explain(agent: str, deals: str, *flags: str) -> None:
    evaluate = fcgym_command("evaluate", "--agent", agent, "--deals", deals, *flags)
    with tempfile.TemporaryDirectory() as folder:
        # Each starts with an empty cache, or the first would pay for the solver's games alone.
        plain = timed([*evaluate, "--no-explain"], XDG_CACHE_HOME=f"{folder}/a").cpu
        explained = timed([*evaluate, "--out", f"{folder}/r"], XDG_CACHE_HOME=f"{folder}/b").cpu
        games = map(json.loads, Path(folder, "r/games.jsonl").read_text().splitlines())
    kinds = [game["mistake"]["kind"] for game in games if not game["won"]]
    share = 1 - kinds.count("unknown") / len(kinds)
    name = " ".join([agent, deals, *flags[1:]])
    print(f"  {name:40}{plain:7.1f}{explained:10.1f}{explained / plain:8.2f}{share:11.1%}")


def datasets() -> None:
    print(f"\n{'fcgym dataset, CPU seconds':40}  solver   agent   ratio  unknown  slowest game")
    for task, deals, agents in (
        ("FreeCell-v0", "40001-40050", ("policy", "heuristic", "random")),
        ("FreeCell-Mini-v0", "40001-40050", ("policy", "random")),
        ("FreeCell-3Cells-v1", "40001-40050", ("policy", "heuristic")),
        ("FreeCell-2Cells-v1", "32001-32050", ("policy", "heuristic", "random")),
        ("FreeCell-1Cell-v1", "40001-40200", ("policy", "heuristic")),
        ("FreeCell-Raw-v0", "40001-40050", ("raw", "random")),
    ):
        solvers, _, _ = _dataset("--env", task, "--deals", deals)
        for agent in agents:
            own, unknown, slowest = _dataset("--env", task, "--deals", deals, "--agent", agent)
            columns = f"{solvers:8.1f}{own:8.1f}{own / solvers:8.2f}{unknown:9.1%}{slowest:14.2f}"
            print(f"  {f'{task}, {agent}':38}{columns}")


def _dataset(*flags: str) -> tuple[float, float, float]:
    """Make a dataset. Return its CPU seconds, share of unknown verdicts and slowest game's time."""
    from fcgym.cli.main import main
    from fcgym.datasets.agent_labels import GameLabeller
    from fcgym.datasets.arrays import unknown_share

    labels, by_game = GameLabeller.labels, [0.0]

    def clocked(*arguments: Any) -> Any:
        started = time.process_time()
        result = labels(*arguments)
        by_game.append(time.process_time() - started)
        return result

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(GameLabeller, "labels", clocked),
        contextlib.redirect_stdout(None),
        contextlib.redirect_stderr(io.StringIO()) as errors,
    ):
        started = time.process_time()
        try:
            main(["dataset", *flags, "--out", f"{folder}/data"])
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(errors.getvalue()) from None
        return time.process_time() - started, unknown_share(Path(folder, "data")), max(by_game)


def post_mortem() -> None:
    watch = fcgym_command("watch", "--agent", "policy", "--env", "FreeCell-2Cells-v1")
    watch += ["--deal", "32014"]
    with tempfile.TemporaryDirectory() as folder:
        picture, page = (timed([*watch, "--out", f"{folder}/a.{k}"]).cpu for k in ("gif", "html"))
    print(f"\npolicy on 2Cells, deal 32014: a post-mortem {page:.1f} CPU s, a GIF {picture:.1f}")


def network_speed() -> None:
    import torch

    from fcgym import GameBatch
    from fcgym_agents import load_agent

    torch.set_num_threads(1)
    kernel, through_torch = load_agent("policy"), load_agent(load_agent("policy").network)
    games = GameBatch.from_deals(range(32_001, 32_257), take_back=False, mask_repeats=True)
    for _ in range(15):
        games.step(kernel.act(games.observe(), games.masks()))
    games = games.take(~games.over)
    observations, masks = games.observe(), games.masks()

    def case(agent: Any, size: int) -> Timer:
        def run() -> float:
            started = time.perf_counter()
            for first in range(0, len(masks), size):
                agent.act(observations[first : first + size], masks[first : first + size])
            return len(masks) / (time.perf_counter() - started)

        return run

    cases = {
        "torch, in a batch": case(through_torch, 256),
        "torch, one at a time": case(through_torch, 1),
        "the kernel, in a batch": case(kernel, 256),
        "the kernel, one at a time": case(kernel, 1),
    }
    compare("policy's positions", cases, rounds=5)


def own_env_speed() -> None:
    import gymnasium as gym

    from fcgym.evaluation import play_games
    from fcgym_agents import load_agent

    def make_env() -> gym.Env[Any, Any]:
        env = gym.make("FreeCell-v0", mask_repeats=True, take_back=False)
        return gym.wrappers.TransformObservation(env, np.copy, env.observation_space)

    def by_hand(agent: Any, deals: range) -> int:
        """All the games side by side, as a user would play them. Return the steps."""
        envs = [make_env() for _ in deals[:128]]
        waiting, n_steps = iter(deals), 0
        playing = [(env, env.reset(options={"deal": next(waiting)})[0]) for env in envs]
        while playing:
            masks = np.array([env.get_wrapper_attr("action_masks")() for env, _ in playing])
            actions = agent.act(np.array([seen for _, seen in playing]), masks)
            n_steps += len(playing)
            stepped, playing = zip(playing, actions, strict=True), []
            for (env, _), action in stepped:
                seen, _, terminated, truncated, _ = env.step(action)
                if not (terminated or truncated):
                    playing.append((env, seen))
                elif deal := next(waiting, None):
                    playing.append((env, env.reset(options={"deal": deal})[0]))
        return n_steps

    def by_harness(agent: Any, deals: range) -> int:
        return sum(game.length for game in play_games(agent, deals))

    def case(play: Callable[[Any, range], int], agent: Any, deals: range) -> Timer:
        def run() -> float:
            started = time.process_time()
            return play(agent, deals) / (time.process_time() - started)

        return run

    for name, n_deals in (("heuristic", 20), ("heuristic", 1000), ("policy", 100)):
        agent, deals = load_agent(name), range(40_001, 40_001 + n_deals)
        cases = {
            "a hand-written loop": case(by_hand, agent, deals),
            "env=make_env": case(by_harness, load_agent(name, env=make_env), deals),
            "env=make_env()": case(by_harness, load_agent(name, env=make_env()), deals),
        }
        compare(f"{name}, wrapped, {n_deals:,} deals", cases, rounds=3)


def busy_machine() -> None:
    evaluate = fcgym_command("evaluate", "--agent", "policy", "--no-explain")
    evaluate += ["--deals", "32001-32500"]
    idle = timed(evaluate).wall
    spin = [sys.executable, "-c", "while True: pass"]
    spinners = [subprocess.Popen(spin) for _ in os.sched_getaffinity(0)]
    try:
        busy = timed(evaluate).wall
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()
    print("\nfcgym evaluate, policy on 500 deals, wall time")
    print(f"  {'idle':34}{idle:6.2f} s")
    print(f"  {'with every core busy':34}{busy:6.2f} s  {busy / idle:6.2f} x")


def puzzle_speed() -> None:
    from fcgym import GameBatch
    from fcgym.llm import puzzles

    def a_minute(count: int, make: Callable[..., object], *arguments: object) -> str:
        started = time.process_time()
        make(*arguments)
        return f"{60 * count / (time.process_time() - started):8,.0f}"

    puzzles("plan", count=1), puzzles("move", count=1)  # loads the kernels
    solve = GameBatch.from_deals(range(1_000_001, 1_010_001)).solve
    print(f"\nDeals that the solver settles in a CPU minute: {a_minute(10_000, solve)}")
    print("Puzzles in a CPU minute, at levels 1 to 10")
    for kind in ("plan", "move", "verdict"):
        print(f"  {kind:8}", *(a_minute(150, puzzles, kind, n, 150) for n in range(1, 11)))


def deal_lists() -> None:
    shuffled = np.random.default_rng(0).permutation(np.arange(1_000_000, 10_000_000))
    lists = {
        "seven digits, shuffled": "\n".join(map(str, shuffled[: _LIST_BYTES // 8].tolist())),
        "one digit a line": "5\n7\n" * (_LIST_BYTES // 4),
    }
    print("\nA list of deals of 64 MiB, in a process of its own")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "deals.txt")
        for name, text in lists.items():
            path.write_text(text)
            for reader, program in (("numpy.loadtxt", _LOADTXT), ("fcgym", _READ_LIST)):
                run = timed([sys.executable, "-c", program, str(path)])
                print(f"  {f'{name}, {reader}':40}{run.cpu:6.1f} s{run.peak / 1e6:6.0f} MB")
