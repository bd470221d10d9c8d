"""This fcgym beside another checkout of it, to see that a change has cost no speed."""

import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from unittest import mock

from benchmarks.env import ENV_ID, single, vector
from benchmarks.solver import solve
from benchmarks.timing import Timer, compare, timed


def _solver() -> Timer:
    from fcgym import GameBatch

    games = GameBatch.from_deals(range(1, 3001), take_back=False)

    def run() -> float:
        started = time.perf_counter()
        return float(games.solve().nodes.sum() / (time.perf_counter() - started))

    return run


_CASES: dict[str, Callable[[], Timer]] = {
    "gym.make": partial(single, ENV_ID),
    "make_vec, cards": partial(vector, ENV_ID, steps=100),
    "make_vec, compact": partial(vector, ENV_ID, observation="compact"),
    "make_vec, compact, mask_repeats": partial(
        vector, ENV_ID, observation="compact", mask_repeats=True
    ),
    "make_vec, cards, two threads": partial(vector, ENV_ID, steps=100, num_threads=2),
    "the solver's positions": _solver,
}


@cache
def _timer(case: str) -> Timer:
    return _CASES[case]()


def _run_case(case: str) -> float:
    return _timer(case)()


def _run_in(process: ProcessPoolExecutor, case: str) -> float:
    return process.submit(_run_case, case).result()


def against(checkout: Path) -> None:
    spawn, path = multiprocessing.get_context("spawn"), str(checkout.resolve())
    with ProcessPoolExecutor(1, spawn) as theirs, ProcessPoolExecutor(1, spawn) as ours:
        with mock.patch.dict(os.environ, PYTHONPATH=path):
            theirs.submit(int).result()  # the process starts with its first task
        for case in _CASES:
            timers = {checkout.name: partial(_run_in, theirs, case)}
            compare(case, timers | {"this one": partial(_run_in, ours, case)}, rounds=31)

    seconds = []
    for environment in ({"PYTHONPATH": path}, {}):
        timed(solve("2", "--optimal"), **environment)  # compiles the kernels
        seconds.append(timed(solve("1-30", "--optimal"), **environment).cpu)
    print(f"\n--optimal, deals 1-30: {seconds[0]:.1f} s there and {seconds[1]:.1f} s here")
    print(f"  {seconds[0] / seconds[1]:.2f} times as fast")
