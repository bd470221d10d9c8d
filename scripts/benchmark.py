"""Measure the env, the solver, the harness and training, each beside a peer in the same run.

    python scripts/benchmark.py [PART ...]
    python scripts/benchmark.py --against CHECKOUT

Run it on an idle Linux machine. docs/speed.md gives the method and the results.
"""

import argparse
import os
import platform
from pathlib import Path

import gymnasium as gym

import fcgym
from benchmarks import calls, env, harness, jax_env, release, solver, training

PARTS = {
    "env": env.env_speed,
    "tasks": env.task_speed,
    "threads": env.thread_speed,
    "scaling": env.scaling,
    "start": env.start_up,
    "calls": calls.call_costs,
    "solver": solver.solver_speed,
    "shortest": solver.shortest_wins,
    "explain": harness.explaining,
    "datasets": harness.datasets,
    "post-mortem": harness.post_mortem,
    "network": harness.network_speed,
    "own-env": harness.own_env_speed,
    "busy": harness.busy_machine,
    "puzzles": harness.puzzle_speed,
    "lists": harness.deal_lists,
    "training": training.training_profile,
    "ranks": training.rank_speed,
    "jax": jax_env.jax_speed,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--against", type=Path, help="another checkout of fcgym, as the peer")
    flags = parser.parse_args()
    if unknown := set(flags.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)!r}")
    if flags.against and not (flags.against / "fcgym").is_dir():
        parser.error(f"{flags.against} is no checkout of fcgym")
    print(
        f"{os.cpu_count()} cores, Python {platform.python_version()}, gymnasium {gym.__version__}"
    )
    print(f"fcgym {fcgym.__version__} from {Path(fcgym.__file__).parent}")
    if flags.against:
        release.against(flags.against)
    for part in flags.parts or ([] if flags.against else PARTS):
        PARTS[part]()


if __name__ == "__main__":
    main()
