"""This fcgym beside another checkout of it, to see that a change has cost no speed."""

import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.env import ENV_ID, single, vector
from benchmarks.timing import Timer, compare, fcgym_command, timed

_TRAINING_ITERATIONS = 8


def _solver() -> Timer:
    from fcgym import GameBatch

    games = GameBatch.from_deals(range(1, 3001), take_back=False)

    def run() -> float:
        started = time.perf_counter()
        return float(games.solve().nodes.sum() / (time.perf_counter() - started))

    return run


def _harness(agent: str, n_deals: int, explain: bool) -> Timer:
    """Games that are played, stored, and opened again."""
    from fcgym.evaluation import Evaluation, evaluate
    from fcgym_agents import load_agent

    agents = {"a": load_agent(agent)}

    def run() -> float:
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            evaluate(agents, range(40_001, 40_001 + n_deals), explain=explain, out=folder)
            Evaluation.load(folder)
            return n_deals / (time.perf_counter() - started)

    return run


def _training(config: str | None = None) -> Timer:
    """Time training. Both checkouts continue the same run, so each timing is of the same stage."""
    import torch

    from fcgym_agents.training import load_config
    from fcgym_agents.training.building import make_trainer, set_up

    torch.set_num_threads(1)
    trainer = make_trainer(load_config(config and Path(__file__).parents[2] / "configs" / config))
    set_up(trainer)
    trainer.iterate(0)

    def run() -> float:
        started = time.process_time()
        steps = sum(trainer.iterate(0)[0] for _ in range(_TRAINING_ITERATIONS))
        return steps / (time.process_time() - started)

    return run


def _start_up() -> Timer:
    checkout = _location().parent
    path = os.pathsep.join(map(str, (checkout, checkout / "agents")))
    return lambda: 1000 / timed(fcgym_command("deal", 1), PYTHONPATH=path).wall


_CASES: dict[str, Callable[[], Timer]] = {
    "gym.make": partial(single, ENV_ID),
    "make_vec, cards": partial(vector, ENV_ID, steps=100),
    "make_vec, compact": partial(vector, ENV_ID, observation="compact"),
    "make_vec, compact, mask_repeats": partial(
        vector, ENV_ID, observation="compact", mask_repeats=True
    ),
    "make_vec, cards, two threads": partial(vector, ENV_ID, steps=100, num_threads=2),
    "the solver's positions": _solver,
    "the harness's games, random": partial(_harness, "random", 500, explain=False),
    "the harness's games, explained": partial(_harness, "heuristic", 200, explain=True),
    "training, the default recipe": _training,
    "training, pqn-large": partial(_training, "pqn-large.yaml"),
    "commands in 1,000 seconds": _start_up,
}


@cache
def _timer(case: str) -> Timer:
    return _CASES[case]()


def _run_case(case: str) -> float:
    return _timer(case)()


def _run_in(process: ProcessPoolExecutor, case: str) -> float:
    return process.submit(_run_case, case).result()


def _location() -> Path:
    import fcgym

    return Path(fcgym.__file__).parent


def _seconds_to_prove(deal: int) -> float:
    import fcgym

    started = time.process_time()
    fcgym.solve(fcgym.Board.from_deal(deal), take_back=False, optimal=True)
    return time.process_time() - started


def against(checkout: Path) -> None:
    spawn, path = multiprocessing.get_context("spawn"), str(checkout.resolve())
    with ProcessPoolExecutor(1, spawn) as theirs, ProcessPoolExecutor(1, spawn) as ours:
        # A process starts with its first task, and takes over this one's sys.path.
        with mock.patch.object(sys, "path", [path, f"{path}/agents", *sys.path]):
            peer = theirs.submit(_location).result()
        if peer == ours.submit(_location).result():
            sys.exit(f"the peer is this very fcgym, in {peer}")
        print(f"The peer is in {peer}")
        for case in _CASES:
            timers = {checkout.name: partial(_run_in, theirs, case)}
            compare(case, timers | {"this one": partial(_run_in, ours, case)}, rounds=21)
        # Deal by deal in turn, since the machine's speed drifts. The first compiles the kernels.
        seconds = [
            [process.submit(_seconds_to_prove, deal).result() for process in (theirs, ours)]
            for deal in (2, *range(1, 31))
        ]
    there, here = np.sum(seconds[1:], axis=0)
    print(f"\n--optimal, deals 1-30: {there:.1f} CPU s there and {here:.1f} here")
    print(f"  {there / here:.2f} times as fast")
