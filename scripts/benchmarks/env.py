"""The Gymnasium env: its speed, threads, memory and start."""

import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.timing import Timer, compare, random_actions, timed

ENV_ID = "fcgym:FreeCell-v0"


def single(env_id: str, steps: int = 20_000, **options: Any) -> Timer:
    """Random legal actions are chosen once, and then replayed under the clock."""
    env, rng, actions = gym.make(env_id, **options), np.random.default_rng(0), []
    _, info = env.reset(seed=0)
    for _ in range(steps):
        actions.append(int(random_actions(rng, env, info)))
        _, _, terminated, truncated, info = env.step(actions[-1])
        if terminated or truncated:
            _, info = env.reset()

    def run() -> float:
        env.reset(seed=0)
        started = time.perf_counter()
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps / (time.perf_counter() - started)

    return run


def vector(env_id: str, size: int = 1024, steps: int = 400, **options: Any) -> Timer:
    envs, rng, actions = gym.make_vec(env_id, size, **options), np.random.default_rng(0), []
    _, info = envs.reset(seed=0)
    for _ in range(steps):
        actions.append(random_actions(rng, envs, info))
        info = envs.step(actions[-1])[4]

    def run() -> float:
        envs.reset(seed=0)
        started = time.perf_counter()
        for batch in actions:
            envs.step(batch)
        return size * steps / (time.perf_counter() - started)

    return run


def env_speed() -> None:
    compare("gym.make", {"CartPole-v1": single("CartPole-v1"), "cards": single(ENV_ID)})
    cases = {"CartPole-v1": vector("CartPole-v1")}
    for kind in ("cards", "compact", "grid"):
        cases[kind] = vector(ENV_ID, observation=kind)
    cases["cards, copy=False"] = vector(ENV_ID, copy=False)
    for kind in ("cards", "compact"):
        cases[f"{kind}, mask_repeats"] = vector(ENV_ID, observation=kind, mask_repeats=True)
    compare("make_vec, 1,024 envs", cases)


def task_speed() -> None:
    cases = {"FreeCell-v0, mask_repeats": vector(ENV_ID, 256, mask_repeats=True)}
    for name in ("FreeCell-3Cells-v1", "FreeCell-2Cells-v1", "FreeCell-1Cell-v1"):
        cases[name] = vector(f"fcgym:{name}", 256)
    compare("make_vec, 256 envs", cases)


def side_by_side(one: Timer, other: Timer) -> Timer:
    def run() -> float:
        with ThreadPoolExecutor(2) as pool:
            return sum(pool.map(lambda timer: timer(), (one, other)))

    return run


def thread_speed() -> None:
    """Two envs that never wait for each other show what the machine's second core can add."""
    for size in (1024, 4096):
        steps = 80_000 // size
        cases = {f"num_threads={n}": vector(ENV_ID, size, steps, num_threads=n) for n in (1, 2)}
        cases["two envs, a thread each"] = side_by_side(
            *(vector(ENV_ID, size, steps) for _ in "ab")
        )
        compare(f"make_vec, {size:,} envs, cards", cases, rounds=31)


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def bytes_an_env(size: int, options: Mapping[str, Any]) -> int:
    def stepped(n_envs: int) -> Any:
        envs = gym.make_vec(ENV_ID, n_envs, copy=False, **options)
        envs.step(envs.reset()[1]["action_mask"].argmax(axis=1))
        return envs

    kept = [stepped(1)]  # loads the kernels
    before = resident_bytes()
    kept.append(stepped(size))
    return (resident_bytes() - before) // size


def scaling() -> None:
    for kind in ("compact", "cards"):
        sizes = {
            f"{size:,} envs": vector(ENV_ID, size, 30, observation=kind, copy=False)
            for size in (1024, 8192, 65536)
        }
        compare(f"make_vec, {kind}, copy=False", sizes, rounds=3)
        del sizes

    print("\nResident memory, with one step's results")
    for options in ({"observation": "compact"}, {}, {"mask_repeats": True}):
        for size in (16384, 65536):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                each = fresh.submit(bytes_an_env, size, options).result()
            print(f"  {size:,} envs, {options}: {each:,} bytes an env")

    run = vector(ENV_ID, 1000, 500, mask_repeats=True)
    run()
    before = resident_bytes()
    for _ in range(20):
        run()
    print(f"  growth over ten million steps: {resident_bytes() - before:,} bytes")


def start_up() -> None:
    def first_step(env_id: str, **environment: str) -> float:
        program = f"import gymnasium as gym; e = gym.make('{env_id}'); e.reset(); e.step(0)"
        return timed([sys.executable, "-c", program], **environment).wall

    print("\nFrom the start of Python to the first step")
    for env_id in ("CartPole-v1", ENV_ID):
        print(f"  {env_id:34}{statistics.median(first_step(env_id) for _ in range(5)):6.2f} s")
    with tempfile.TemporaryDirectory() as empty:
        print(f"  {'with no cache':34}{first_step(ENV_ID, NUMBA_CACHE_DIR=empty):6.2f} s")
