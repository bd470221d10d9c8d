"""The benchmark in one call: train each seed on each task, evaluate it, and score them all."""

import functools
import importlib.util
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fcgym.errors import one_of, whole_number
from fcgym.evaluation import Run
from fcgym.evaluation.benchmark.folder import Terms
from fcgym.evaluation.benchmark.job import BenchmarkJob, Devices, is_done
from fcgym.evaluation.benchmark.results import BenchmarkResult
from fcgym.evaluation.benchmark.tracks import TRACKS
from fcgym.extras import require
from fcgym.jobs.journal import stored_setting
from fcgym.jobs.loop import JobOptions, run_job
from fcgym_agents import plugins
from fcgym_agents.benchmarking.programs import Entered, OwnFunction, TrainedAgents

DEFAULT_SEEDS = 5


def benchmark(
    config: Callable[[Run], Any] | Path | str | Mapping[str, Any] | None = None,
    *,
    track: str,
    out: Path | str,
    agents: Sequence[Any] = (),
    tasks: Sequence[str] | None = None,
    seeds: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    validation: bool = False,
    resume: bool = False,
    workers: int = 1,
    ray: str | None = None,
    on_estimate: Callable[[float], None] | None = None,
    progress: Callable[[float, int], None] | None = None,
) -> BenchmarkResult:
    """Enter the benchmark. The result has a `summary`, prints, and exports as an `Evaluation` does.

    Args:
        config: a function that takes a `Run` and returns an agent, or its name as
            "module:function". Or a YAML file or its keys, which lie over each task's recipe.
        track: "1M", "1M-100-deals", "1M-solver", "1M-search", "10M", "open", "search-100" or
            "search-1000".
        out: a folder for the runs, their games and benchmark.json. `resume` finishes its job.
        agents: in place of a config, a trained agent for each seed, or its name for `load_agent`,
            in which {task} stands for the task's name.
        tasks: some of "hard", "2Cells", "1Cell" and "Raw". By default all of the track's.
        seeds: how many to train, five by default.
        overrides: keywords for the function, or keys on top of the config.
        validation: score on validation deals, and look at no test deal.
        workers: how many runs go on at once on this machine; or `ray`, the address of a cluster.
        on_estimate: for a config or agents, called first with the seconds that it should take.
        progress: called with how many runs are done, and of how many.

    Raises:
        ValueError: for a wrong argument, an entry that does not fit its track, or one that raises.
    """
    plugins.refuse_while_importing()
    one_of("the track", track, TRACKS)
    rules, folder = TRACKS[track], Path(out)
    for task in tasks or ():
        one_of(f"a task of the track {track}", task, rules.tasks)
    chosen = [task for task in rules.tasks if not tasks or task in tasks]
    if agents and (config or overrides or seeds not in (None, len(agents))):
        raise ValueError("trained agents go without a config, and each of them is one seed")
    n_seeds = len(agents) or whole_number(
        "seeds", DEFAULT_SEEDS if seeds is None else seeds, 1, 1000
    )
    options = JobOptions(folder, resume, workers, ray)

    entered: Entered
    if agents:
        entered = TrainedAgents(agents, chosen)
    elif callable(config) or _names_a_function(config):
        entered = OwnFunction(config, overrides or {})
    else:
        require("train", "training for the benchmark")
        from fcgym_agents.benchmarking.configs import Configs

        stored = stored_setting(folder, resume, "configs", {})
        entered = Configs(config, overrides or {}, rules, chosen, stored)

    split = "validation" if validation else "test"
    terms = Terms("benchmark", track, chosen, n_seeds, split=split, **entered.terms)
    devices = Devices(entered.device, functools.partial(_gpus_for, entered.device))
    job = BenchmarkJob(
        entered.program, terms, entered.code, devices, folder, progress or (lambda *_: None)
    )
    todo = [order for order in job.orders if not (resume and is_done(order, folder))]
    seconds = entered.try_out(todo)
    if on_estimate and seconds:
        on_estimate(seconds / min(workers, len(todo)))
    run_job(job, options)
    return job.result


def _names_a_function(config: object) -> bool:
    return (
        isinstance(config, str)
        and bool(plugins.NAME.fullmatch(config))
        and not Path(config).exists()
    )


def _gpus_for(device: str | None) -> list[str]:
    """None for runs that have chosen the CPU, or one GPU."""
    if device not in (None, "auto", "cuda"):
        return []
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return os.environ["CUDA_VISIBLE_DEVICES"].split(",")
    if not importlib.util.find_spec("torch"):
        return []
    import torch

    return [str(index) for index in range(torch.cuda.device_count())]
