"""The benchmark in one call: train each seed on each task, evaluate it, and score them all."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fcgym.errors import one_of, whole_number
from fcgym.evaluation import Run
from fcgym.evaluation.benchmark import job
from fcgym.evaluation.benchmark.folder import Submission, read_run
from fcgym.evaluation.benchmark.results import BenchmarkResult
from fcgym.evaluation.benchmark.resuming import HIDDEN_SETTINGS, Checksums, begun_configs, take_up
from fcgym.evaluation.benchmark.tracks import TRACKS
from fcgym.extras import require
from fcgym.jobs import code
from fcgym.jobs.program import Program
from fcgym.jobs.secrets import checksum_of_secrets
from fcgym_agents.benchmarking.agents import agent_for, try_agents
from fcgym_agents.benchmarking.functions import as_agent, enter_function
from fcgym_agents.storage import user_code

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
    allow_edits: bool = False,
    workers: int = 1,
    ray: str | None = None,
    on_estimate: Callable[[float], None] | None = None,
    progress: Callable[[float, int], None] | None = None,
) -> BenchmarkResult:
    """Run the benchmark on a training function, a config or trained agents, and return the scores.

    Each seed is trained and evaluated on each task. The result prints as a table, has a `summary`,
    and exports as an `Evaluation` does.

    Args:
        config: a function that takes a `Run` and returns an agent, or the function's name as
            "module:function". Or a training config, as a YAML file or a mapping, which overrides
            each task's default settings. None trains with the defaults.
        track: the rules on what an entry may use: "1M", "1M-100-deals", "1M-solver", "1M-search",
            "10M", "open", "search-100" or "search-1000".
        out: the folder for the runs, their games and benchmark.json.
        agents: trained agents, one for each seed, in place of `config`. An agent may be given as a
            name for `load_agent`, in which "{task}" stands for the task's name.
        tasks: some of "hard", "2Cells", "1Cell" and "Raw". By default, all the track's tasks.
        seeds: the number of seeds to train, five by default.
        overrides: keyword arguments for the function, or keys that override the config.
        validation: whether to score on validation deals, and play no test deal.
        resume: whether to finish the stopped benchmark in `out`.
        allow_edits: whether to resume even if the code or the keyword arguments have changed. The
            table of results then says so.
        workers: the number of runs at once on this machine.
        ray: the address of a Ray cluster to run on, in place of this machine.
        on_estimate: called before the runs begin, with the estimated duration in seconds. A
            training function gets no estimate.
        progress: called with the number of finished runs and the total number of runs.

    Raises:
        ValueError: if an argument is wrong, or the entry does not fit its track or raises an error.
    """
    user_code.refuse_while_importing()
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
    workers = whole_number("workers", workers, 1, 1024)
    submission = Submission("benchmark", track, chosen, n_seeds)
    submission.split = "validation" if validation else "test"
    checksums: Checksums = {}

    with _importing_for_this_call() as callers_modules:
        train: Callable[[Run], Any]
        device: str | None
        if agents:
            train, device = functools.partial(agent_for, agents), "cpu"
        elif callable(config) or _names_a_function(config):
            train, device = enter_function(config, overrides or {}, submission, checksums)
        else:
            require("train", "training for the benchmark")
            from fcgym_agents.benchmarking.configs import enter_config, train_config

            stored = begun_configs(folder) if resume else {}
            configs = enter_config(config, overrides or {}, submission, stored)
            arguments = [each.algorithm_args for each in configs.values()]
            checksums[HIDDEN_SETTINGS] = checksum_of_secrets(arguments)
            train, device = functools.partial(train_config, configs), configs[chosen[0]].device
        checksums |= code.checksums_of(code.imported_files())
        take_up(folder, submission, checksums, resume, allow_edits)

        runs = [
            Run(submission, t, seed, folder, as_agent) for seed in range(n_seeds) for t in chosen
        ]
        done = [run for run in runs if (resume or agents) and run._is_done()]
        finished = {run: read_run(folder, submission, run.task, run.seed)[1].record for run in done}
        left = [run for run in runs if run not in finished]
        completed: contextlib.AbstractContextManager[Iterator[Checksums]]
        if agents and workers == 1 and not ray:  # in this process, so agents need not pickle
            completed = contextlib.nullcontext(run._complete(train) for run in left)
        else:
            program = Program(functools.partial(job.complete, train), callers_modules)
            if ray:
                completed = job.on_a_cluster(program, left, ray, device)
            else:
                completed = job.on_this_machine(program, left, workers, device)

        seconds = try_agents(agents, runs, finished) if agents else 0
        if submission.configs:
            seconds = _try_configs(configs, left, on_cpu=bool(ray))
        if on_estimate and seconds:
            on_estimate(seconds / min(workers, len(left)))

        def report(n_done: int) -> None:
            if progress:
                progress(len(done) + n_done, len(runs))

        return job.run_benchmark(folder, submission, checksums, resume, completed, report)


@contextlib.contextmanager
def _importing_for_this_call() -> Iterator[set[str]]:
    """Yield the modules imported so far. On exit, unload any user's modules imported since."""
    callers = set(sys.modules)
    try:
        yield callers
    finally:
        for name in code.user_modules().keys() - callers:
            sys.modules.pop(name, None)


def _try_configs(configs: Mapping[str, Any], runs: Sequence[Run], on_cpu: bool) -> float:
    """Try each task's config, and return the estimated seconds of the runs.

    `on_cpu` is for a cluster, whose driver may lack the device that its nodes have.
    """
    from fcgym_agents.benchmarking.trial import try_config

    changes, seconds = {"device": "cpu"} if on_cpu else {}, {}
    for run in runs:
        if run.task not in seconds:
            config = configs[run.task].model_copy(update=changes)
            seconds[run.task] = try_config(config, run._track, run.task)
    return sum(seconds[run.task] for run in runs)


def _names_a_function(config: object) -> bool:
    return (
        isinstance(config, str)
        and bool(user_code.NAME.fullmatch(config))
        and not Path(config).exists()
    )
