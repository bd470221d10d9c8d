"""Training: where its time goes, and what a second rank adds."""

import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.timing import timed

_RANK_STEPS = 150_000


def training_profile() -> None:
    import torch

    from fcgym_agents.networks.compiled import CompiledNetwork
    from fcgym_agents.networks.compiled_learning import CompiledLearner
    from fcgym_agents.training import load_config
    from fcgym_agents.training.building import make_trainer, set_up

    trainer, in_network = make_trainer(load_config()), []

    def clocked(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            started = time.perf_counter()
            result = method(*args)
            in_network.append(time.perf_counter() - started)
            return result

        return call

    torch.set_num_threads(1)
    set_up(trainer)
    trainer.iterate(0)
    CompiledNetwork.forward = clocked(CompiledNetwork.forward)  # type: ignore[method-assign]
    CompiledLearner.forward = clocked(CompiledLearner.forward)  # type: ignore[method-assign]
    trainer.descend = clocked(trainer.descend)  # type: ignore[method-assign]
    started = time.perf_counter()
    steps = sum(trainer.iterate(0)[0] for _ in range(20))
    seconds = time.perf_counter() - started
    print(f"\nfcgym train: {steps / seconds:,.0f} steps/s")
    print(f"  outside the network and the optimiser: {1 - sum(in_network) / seconds:.1%}")


def rank_speed() -> None:
    print("\ntorchrun, one thread a rank: the median round")
    rates = [[_steps_a_second(n_ranks) for n_ranks in (1, 2)] for _ in range(3)]
    one, two = np.median(rates, axis=0)
    print(
        f"  {'1 rank':34}{one:8,.0f} steps/s\n  {'2 ranks':34}{two:8,.0f} steps/s{two / one:8.2f} x"
    )


def _steps_a_second(n_ranks: int) -> float:
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    launch = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={n_ranks}"]
    launch += ["--master-addr=127.0.0.1", "-m", "fcgym", "train", f"--steps={_RANK_STEPS}"]
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--set=validation.deals=32001-32010", f"--out={folder}/run"]
        timed(launch + flags, OMP_NUM_THREADS="1")
        log = EventAccumulator(f"{folder}/run/tensorboard").Reload()
        return float(np.median([event.value for event in log.Scalars("train/steps_per_second")]))
