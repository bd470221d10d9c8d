"""Measure the env, the solver and training, each beside a peer in the same run.

    python scripts/benchmark.py [PART ...]

Run it on an idle Linux machine. docs/benchmarks.md gives the method and the figures.
"""

import argparse
import importlib.util
import json
import multiprocessing
import os
import platform
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from fcgym.arrays import Array

ENV_ID = "fcgym:FreeCell-v0"
ROUNDS = 7
FC_SOLVE = "freecell-solver-range-parallel-solve 1 {0} {0} -l lg -ni -to 01ABCDE -sp r:tf"
# Of deals 1-30 without take-back, from Sukegawa and Hoki (2023).
PUBLISHED_LENGTHS = (
    87, 75, 73, 85, 90, 79, 76, 75, 92, 85, 79, 85, 77, 81, 79,
    78, 75, 76, 80, 74, 79, 80, 84, 84, 84, 77, 91, 76, 80, 81,
)  # fmt: skip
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


def compare(title: str, cases: Mapping[str, Timer], rounds: int = ROUNDS) -> None:
    """The cases take turns, so that a slow spell of the machine hits all. The first is the peer."""
    runs = [[run() for run in cases.values()] for _ in range(rounds)]
    medians, bests = np.median(runs, axis=0), np.max(runs, axis=0)
    print(f"\n{title:36}{'median steps/s':>14}{'ratio':>8}{'ratio of the best rounds':>26}")
    for name, median, best in zip(cases, medians, bests, strict=True):
        print(f"  {name:34}{median:14,.0f}{median / medians[0]:8.2f}{best / bests[0]:26.2f}")


def env_speed() -> None:
    compare("gym.make", {"CartPole-v1": single("CartPole-v1"), "cards": single(ENV_ID)})
    cases = {"CartPole-v1": vector("CartPole-v1")}
    for kind in ("cards", "compact", "grid"):
        cases[kind] = vector(ENV_ID, observation=kind)
    cases["cards, copy=False"] = vector(ENV_ID, copy=False)
    for kind in ("cards", "compact"):
        cases[f"{kind}, mask_repeats"] = vector(ENV_ID, observation=kind, mask_repeats=True)
    compare("make_vec, 1,024 envs", cases)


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


class Run(NamedTuple):
    """Of a whole process."""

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


def start_up() -> None:
    def first_step(env_id: str, **environment: str) -> float:
        program = f"import gymnasium as gym; e = gym.make('{env_id}'); e.reset(); e.step(0)"
        return timed([sys.executable, "-c", program], **environment).wall

    print("\nFrom the start of Python to the first step")
    for env_id in ("CartPole-v1", ENV_ID):
        print(f"  {env_id:34}{statistics.median(first_step(env_id) for _ in range(5)):6.2f} s")
    with tempfile.TemporaryDirectory() as empty:
        print(f"  {'with no cache':34}{first_step(ENV_ID, NUMBA_CACHE_DIR=empty):6.2f} s")


def solve(deals: str, *flags: str) -> list[str]:
    return [sys.executable, "-m", "fcgym", "solve", "--no-take-back", "--deals", deals, *flags]


def fc_solve(n_deals: int) -> list[str]:
    if not shutil.which(FC_SOLVE.split()[0]):
        sys.exit("the peer is missing: install Debian's package freecell-solver-bin")
    return FC_SOLVE.format(n_deals).split()


def solver_speed() -> None:
    timed(solve("1", "--short"))  # fills the cache of compiled kernels
    runs = [[timed(fc_solve(64_000)).cpu, timed(solve("1-64000")).cpu] for _ in range(3)]
    peer, ours = np.median(runs, axis=0)
    print("\nDeals 1-64000, CPU time of the whole process")
    print(f"  {'fc-solve':34}{peer:6.2f} s\n  {'fcgym':34}{ours:6.2f} s  {peer / ours:6.2f} x")
    one, two = (timed(solve("1-200000", "--workers", n)).wall for n in "12")
    print("\nDeals 1-200000, wall time")
    print(f"  {'1 worker':34}{one:6.2f} s\n  {'2 workers':34}{two:6.2f} s  {one / two:6.2f} x")
    print(f"\n--short, deals 1-300: {timed(solve('1-300', '--short')).cpu / 300:.3f} s a deal")
    easy, hard = (timed(solve(deal, "--json")) for deal in ("1", "5051496532"))
    (line,) = hard.lines
    print(
        f"\nDeal 5051496532: {line['verdict']} in {line['nodes']:,} positions, {hard.cpu:.1f} s, "
        f"{hard.peak / 1e6:.0f} MB, {(hard.peak - easy.peak) / line['nodes']:.0f} bytes a position"
    )


def shortest_wins() -> None:
    timed(solve("2", "--optimal"))
    peer = statistics.median(timed(fc_solve(32_000)).cpu for _ in range(3))
    print(f"\nfc-solve, deals 1-32000: {peer:.2f} s")
    for flags in ("--optimal", "--short --single-cards"):
        run = timed(solve("1-30", "--json", *flags.split()))
        lengths = np.array([line["single_card_moves"] for line in run.lines])
        print(
            f"{flags}, deals 1-30: {run.cpu:.1f} s, {run.cpu / peer:.1f} x fc-solve's, "
            f"{run.peak / 1e6:.0f} MB\n  {sum(line['optimal'] for line in run.lines)} proved; "
            f"{(lengths == PUBLISHED_LENGTHS).sum()} equal the published lengths, "
            f"and all are {lengths.sum() / sum(PUBLISHED_LENGTHS) - 1:.1%} longer"
        )


def training_profile() -> None:
    from fcgym_agents.training import load_config
    from fcgym_agents.training.making import make_trainer, set_up

    trainer, in_network = make_trainer(load_config()), []

    def clocked(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            started = time.perf_counter()
            result = method(*args)
            in_network.append(time.perf_counter() - started)
            return result

        return call

    set_up(trainer)
    trainer.iterate(0)
    for name in ("predict", "forward", "descend"):
        setattr(trainer, name, clocked(getattr(trainer, name)))
    started = time.perf_counter()
    steps = sum(trainer.iterate(0)[0] for _ in range(20))
    seconds = time.perf_counter() - started
    print(f"\nfcgym train: {steps / seconds:,.0f} steps/s")
    print(f"  outside the network and the optimiser: {1 - sum(in_network) / seconds:.1%}")


def jax_case(env: Any, size: int, steps: int = 50) -> tuple[Timer, float]:
    """A timer for `jit(vmap(step))` on actions chosen beforehand, and the seconds to compile it."""
    import jax

    keys, rng, actions = jax.random.split(jax.random.key(0), size), np.random.default_rng(0), []
    first = state = jax.jit(jax.vmap(env.init))(keys)
    started = time.perf_counter()
    step = jax.jit(jax.vmap(env.step)).lower(state, np.zeros(size, np.int32), keys).compile()
    seconds = time.perf_counter() - started
    for _ in range(steps):
        info = {"action_mask": np.asarray(state.legal_action_mask)}
        actions.append(jax.numpy.asarray(random_actions(rng, env, info), np.int32))
        state = step(state, actions[-1], keys)

    def run() -> float:
        state, started = first, time.perf_counter()
        for batch in actions:
            state = step(state, batch, keys)
        jax.block_until_ready(state)
        return size * steps / (time.perf_counter() - started)

    return run, seconds


def jax_speed() -> None:
    """In a process of its own, because XLA counts the cores once."""
    if importlib.util.find_spec("pgx") is None:
        sys.exit("the peer is missing: pip install pgx")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        fresh.submit(jax_on_one_core).result()


def jax_on_one_core() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    import pgx

    from fcgym.jax import FreeCell

    envs = {
        "Pgx's 2048": pgx.make("2048"),
        "compact": FreeCell(observation="compact"),
        "cards": FreeCell(),
        "compact, mask_repeats": FreeCell(observation="compact", mask_repeats=True),
    }
    for size, steps in ((1024, 50), (10_240, 10)):
        cases = {name: jax_case(env, size, steps) for name, env in envs.items()}
        compare(f"JAX, {size:,} games", {name: run for name, (run, _) in cases.items()}, rounds=5)
        print("  seconds to compile:", *(f"{seconds:.1f}" for _, seconds in cases.values()))


PARTS = {
    "env": env_speed,
    "threads": thread_speed,
    "scaling": scaling,
    "start": start_up,
    "solver": solver_speed,
    "shortest": shortest_wins,
    "training": training_profile,
    "jax": jax_speed,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parts = parser.parse_args().parts or list(PARTS)
    if unknown := set(parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)!r}")
    print(
        f"{os.cpu_count()} cores, Python {platform.python_version()}, gymnasium {gym.__version__}"
    )
    for part in parts:
        PARTS[part]()


if __name__ == "__main__":
    main()
