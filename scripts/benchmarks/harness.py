"""What the harness, the puzzles and the longest list of deals cost."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.timing import fcgym_command, timed

_LIST_BYTES = 64 * 2**20
_READ_LIST = """import sys
from fcgym.cli.options import read_deals
print(len(read_deals(sys.argv[1])))"""
_LOADTXT = "import sys, numpy; numpy.loadtxt(sys.argv[1], int)"


def explaining() -> None:
    evaluate = fcgym_command("evaluate", "--agent", "heuristic", "--deals", "32001-32400")
    plain = statistics.median(timed([*evaluate, "--no-explain"]).cpu for _ in range(3))
    with tempfile.TemporaryDirectory() as folder:
        runs = (timed([*evaluate, "--out", f"{folder}/{run}"]) for run in range(3))
        explained = statistics.median(run.cpu for run in runs)
        games = map(json.loads, Path(folder, "0/games.jsonl").read_text().splitlines())
    kinds = [game["mistake"]["kind"] for game in games if not game["won"]]
    print("\nfcgym evaluate, heuristic on 400 deals, CPU time")
    print(f"  {'--no-explain':34}{plain:6.2f} s")
    print(f"  {'the defaults':34}{explained:6.2f} s  {explained / plain:6.2f} x")
    print(f"  {1 - kinds.count('unknown') / len(kinds):.1%} of {len(kinds)} losses are explained")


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
