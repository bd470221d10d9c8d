"""The JAX env, beside Pgx's 2048."""

import importlib.util
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

from benchmarks.timing import Timer, compare, random_actions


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


def scan_case(env: Any, auto_reset: Any, size: int = 1024, steps: int = 100) -> Timer:
    """Time a loop like a training loop: random legal actions and new deals, inside one `scan`."""
    import jax

    step = jax.vmap(auto_reset(env.step, env.init))

    def one_step(state: Any, key: Any) -> tuple[Any, Any]:
        for_actions, for_deals = jax.random.split(key)
        counts = state.legal_action_mask.cumsum(axis=1, dtype=np.int16)
        picks = jax.random.uniform(for_actions, (size, 1)) * counts[:, -1:]
        state = step(state, (counts > picks).argmax(axis=1), jax.random.split(for_deals, size))
        return state, state.rewards

    play = jax.jit(lambda state, keys: jax.lax.scan(one_step, state, keys))
    first = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.key(0), size))
    keys = jax.random.split(jax.random.key(1), steps)

    def run() -> float:
        started = time.perf_counter()
        jax.block_until_ready(play(first, keys))
        return size * steps / (time.perf_counter() - started)

    run()  # compiles it
    return run


def jax_speed() -> None:
    """Run the JAX cases in a new process, because XLA counts the cores only once."""
    if importlib.util.find_spec("pgx") is None:
        sys.exit("the peer is missing: pip install pgx")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        fresh.submit(jax_on_one_core).result()


def jax_on_one_core() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    import pgx
    import pgx.experimental

    from fcgym.jax import FreeCell, auto_reset

    peer = pgx.make("2048")
    ours = {
        "compact": FreeCell(observation="compact"),
        "cards": FreeCell(),
        "FreeCell-2Cells-v1": FreeCell("FreeCell-2Cells-v1"),
        "FreeCell-Mini-v0": FreeCell("FreeCell-Mini-v0"),
    }
    cases = {name: jax_case(env, 1024) for name, env in ({"Pgx's 2048": peer} | ours).items()}
    compare("jit(vmap(step)), 1,024 games", {name: run for name, (run, _) in cases.items()})
    print("  seconds to compile:", *(f"{seconds:.1f}" for _, seconds in cases.values()))

    scans = {"Pgx's 2048": scan_case(peer, pgx.experimental.auto_reset)}
    scans |= {name: scan_case(env, auto_reset) for name, env in ours.items()}
    compare("auto_reset in scan, 1,024 games", scans, rounds=3)
