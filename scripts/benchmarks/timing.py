"""Clocks for a case and its peer, and for a whole process."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fcgym.arrays import Array

ROUNDS = 7
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print([used.ru_utime + used.ru_stime, 1024 * used.ru_maxrss])"""
Timer = Callable[[], float]
"""Runs a case once, and returns its steps a second."""


def random_actions(rng: np.random.Generator, env: Any, info: Mapping[str, Any]) -> Array:
    if "action_mask" not in info:
        return np.asarray(env.action_space.sample())
    masks = info["action_mask"]
    return np.asarray((rng.integers(1, 2**15, masks.shape, np.int16) * masks).argmax(axis=-1))


def compare(title: str, cases: Mapping[str, Timer], rounds: int = ROUNDS) -> None:
    """The cases take turns, so that a slow spell of the machine hits all. The first is the peer."""
    runs = [[run() for run in cases.values()] for _ in range(rounds)]
    medians, bests = np.median(runs, axis=0), np.max(runs, axis=0)
    print(f"\n{title:36}{'median steps/s':>14}{'ratio':>8}{'ratio of the best rounds':>26}")
    for name, median, best in zip(cases, medians, bests, strict=True):
        print(f"  {name:34}{median:14,.0f}{median / medians[0]:8.2f}{best / bests[0]:26.2f}")


class Run(NamedTuple):
    """A process's CPU and wall seconds, its peak memory in bytes, and its lines of JSON output."""

    cpu: float
    wall: float
    peak: int
    lines: list[dict[str, Any]]


def timed(command: list[str], **environment: str) -> Run:
    # A child's peak starts at its parent's size, so a small process in between takes the measure.
    started, measured = time.perf_counter(), [sys.executable, "-c", MEASURE, *command]
    done = subprocess.run(measured, env=os.environ | environment, check=True, capture_output=True)
    wall, (*lines, usage) = time.perf_counter() - started, done.stdout.splitlines()
    cpu, peak = json.loads(usage)
    return Run(cpu, wall, peak, [json.loads(line) for line in lines if line.startswith(b"{")])


def fcgym_command(*arguments: object) -> list[str]:
    return [sys.executable, "-P", "-m", "fcgym", *map(str, arguments)]
