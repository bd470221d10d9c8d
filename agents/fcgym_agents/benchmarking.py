"""The benchmark in one call: train each seed on each task, evaluate it, and score them all."""

import dataclasses
import itertools
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from fcgym import Deals
from fcgym.errors import one_of, whole_number
from fcgym.evaluation.asking.conversation import AskingOptions
from fcgym.evaluation.benchmark import folder as results
from fcgym.evaluation.benchmark.entries import KIND
from fcgym.evaluation.benchmark.folder import AGENT, BenchmarkSummary, Terms
from fcgym.evaluation.benchmark.results import BenchmarkResult
from fcgym.evaluation.benchmark.tracks import (
    ENV_IDS,
    RAW,
    TRACKS,
    Conduct,
    Track,
    check_fit,
    first_training_deals,
)
from fcgym.evaluation.games.job import run_evaluation
from fcgym.evaluation.games.settings import Settings
from fcgym.extras import require
from fcgym.jobs import write_atomically
from fcgym.jobs.formats import as_json
from fcgym.jobs.journal import SUMMARY, Journal
from fcgym.jobs.loop import Job, JobOptions, ShardResult, run_job
from fcgym_agents.loading import load_agent

if TYPE_CHECKING:
    from fcgym_agents.training import Config

DEFAULT_SEEDS = 5
_SET_BY_THE_BENCHMARK = {"seed", "env.id"}
_TRIAL_DEALS = 16


def benchmark(
    config: Path | str | Mapping[str, Any] | None = None,
    *,
    track: str,
    out: Path | str,
    agents: Sequence[Any] = (),
    tasks: Sequence[str] | None = None,
    seeds: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    resume: bool = False,
    workers: int = 1,
    ray: str | None = None,
    on_estimate: Callable[[float], None] | None = None,
    progress: Callable[[float, int], None] | None = None,
) -> BenchmarkResult:
    """Enter the benchmark. The result has a `summary`, prints, and exports as an `Evaluation` does.

    Args:
        config: a YAML file or its keys, which lie over each task's recipe; `overrides` lie on top.
        track: "1M", "1M-100-deals", "1M-solver", "10M", "open", "search-100" or "search-1000".
        out: a folder for the runs, their games and benchmark.json. `resume` finishes its job.
        agents: in place of a config, a trained agent for each seed, or its name for `load_agent`,
            in which {task} stands for the task's name.
        tasks: some of "hard", "2Cells", "1Cell" and "Raw". By default all of the track's.
        seeds: how many to train, five by default.
        workers: processes on this machine; or `ray`, the address of a cluster.
        on_estimate: called before any training, with the seconds that it is expected to take.
        progress: called with how many runs are done, which may be a fraction, and of how many.

    Raises:
        ValueError: for a wrong argument, or an entry that does not fit its track.
    """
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
    configs = {} if agents else {t: _config(config, overrides or {}, rules, t) for t in chosen}
    entries = [
        _Entry(rules, task, seed, configs.get(task), agents[seed] if agents else None)
        for seed, task in itertools.product(range(n_seeds), chosen)
    ]
    terms = Terms(track, chosen, n_seeds, {task: c.model_dump() for task, c in configs.items()})

    # Trained agents are evaluated again when resuming, which only checks that they are the same.
    todo = [entry for entry in entries if agents or not (resume and entry.is_done_in(folder))]
    seconds = _check_before(todo)
    if on_estimate:
        on_estimate(seconds / min(workers, len(todo) or 1))
    options = JobOptions(folder, resume, workers, ray)
    job = _BenchmarkJob(terms, todo, options, progress or (lambda *_: None))
    return BenchmarkResult(msgspec.convert(run_job(job, options), BenchmarkSummary), folder)


def _config(
    given: Path | str | Mapping[str, Any] | None,
    overrides: Mapping[str, Any],
    track: Track,
    task: str,
) -> "Config":
    require("train", "training for the benchmark")
    from fcgym_agents.training import config_files as files
    from fcgym_agents.training.recipes import merged

    own = files.read_config(Path(given)) if isinstance(given, str | Path) else given or {}
    own = merged(files.nested(own), files.nested(overrides))
    if taken := _SET_BY_THE_BENCHMARK.intersection(files.leaves(own)):
        raise ValueError(f"the benchmark sets {min(taken)} itself: leave it out, or use --tasks")
    protocol: dict[str, Any] = {"env": {"id": ENV_IDS[task]}}
    if track.steps:
        protocol["steps"] = track.steps
    if track.n_deals:
        protocol["env"]["deals"] = str(first_training_deals(task, track.n_deals))
    return files.checked(
        files.with_changes(protocol, own), given if isinstance(given, str | Path) else "config"
    )


@dataclasses.dataclass(frozen=True)
class _Entry:
    """One seed on one task. It has a config or an agent."""

    track: Track
    task: str
    seed: int
    config: "Config | None"
    agent: Any

    @property
    def _result_folders(self) -> list[str]:
        return (
            [results.RESULTS, results.TRAINING_RESULTS] if self.track.n_deals else [results.RESULTS]
        )

    def is_done_in(self, folder: Path) -> bool:
        own = results.seed_folder(folder, self.task, self.seed)
        return all((own / name / SUMMARY).exists() for name in self._result_folders)

    def run(self, folder: Path, on_progress: Callable[[float], None] | None) -> None:
        own = results.seed_folder(folder, self.task, self.seed)
        agent = self._trained(own / "run", on_progress) if self.config else self.loaded()
        for name in self._result_folders:
            self.evaluate(agent, results.protocol(self.track, self.task, name), own / name)

    def loaded(self) -> Any:
        if isinstance(self.agent, str | Path):
            name = self.agent
            return load_agent(name.replace("{task}", self.task) if isinstance(name, str) else name)
        return self.agent

    def _trained(self, run: Path, on_progress: Callable[[float], None] | None) -> Any:
        from fcgym_agents.training import train

        assert self.config
        config = self.config.model_copy(update={"seed": self.seed})

        def progress(steps: int, _curve: object) -> None:
            if on_progress:
                on_progress(min(steps / config.steps, 0.99))

        train(config, run, resume=run.exists(), progress=progress)
        return load_agent(f"search:{run}" if self.track.max_nodes else run)

    def evaluate(self, agent: Any, settings: Settings, out: Path | None) -> None:
        """Repeats are masked for all, except on Raw."""
        name = f"seed {self.seed}" if self.config else str(self.agent)
        player = settings.player(AGENT, agent)
        record = dataclasses.replace(player.record, mask_repeats=self.task != RAW)
        check_fit(self.track, self.task, name, Conduct(record))
        options, players = JobOptions(out, resume=out is not None), [player._replace(record=record)]
        evaluation = run_evaluation(players, settings, options, AskingOptions(out), {})
        check_fit(self.track, self.task, name, results.conduct_in(evaluation))

    def store(self, folder: Path, files: Mapping[str, bytes]) -> None:
        """Those that a node made. The summaries go last, as they say that the seed is done."""
        for name in sorted(files, key=lambda name: name.endswith(SUMMARY)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / name, files[name])


@dataclasses.dataclass
class _Work:
    folder: Path | None
    """None on a cluster, whose nodes cannot reach it, and so send their files back."""
    on_progress: Callable[[float], None] | None = None

    def __call__(self, entry: _Entry, _cancel: threading.Event | None = None) -> ShardResult:
        if self.folder is not None:
            entry.run(self.folder, self.on_progress)
            return ShardResult([entry], content={})
        with tempfile.TemporaryDirectory() as name:
            entry.run(Path(name), None)
            paths = (path for path in Path(name).rglob("*") if path.is_file())
            files = {path.relative_to(name).as_posix(): path.read_bytes() for path in paths}
        return ShardResult([entry], content=files)


class _BenchmarkJob(Job):
    kind = KIND
    summary_file = results.BENCHMARK

    def __init__(
        self,
        terms: Terms,
        todo: Sequence[_Entry],
        options: JobOptions,
        progress: Callable[[float, int], None],
    ) -> None:
        assert options.out
        self.settings = as_json(terms)
        self._terms = terms
        self._todo = todo
        self._folder = options.out
        self._n_runs = terms.seeds * len(terms.tasks)
        self._n_done = self._n_runs - len(todo)
        self._report: Callable[[float], None] = lambda share: progress(
            self._n_done + share, self._n_runs
        )
        is_here = options.workers == 1 and not options.ray
        self.work = _Work(None if options.ray else options.out, self._report if is_here else None)

    def shards(self, n_done: int) -> Sequence[_Entry]:
        return self._todo

    def add(self, result: ShardResult) -> None:
        result.items[0].store(self._folder, result.content)
        self._n_done += 1
        self._report(0)

    def summary(self, journal: Journal) -> dict[str, Any]:
        return dict(as_json(results.summarise(self._folder, self._terms)))


def _check_before(entries: Sequence[_Entry]) -> float:
    """Try each for a moment, and refuse one that does not fit. Return the seconds for them all."""
    seconds: dict[tuple[str, int], float] = {}

    def seconds_for(entry: _Entry) -> float:
        key = entry.task, 0 if entry.config else entry.seed
        if key not in seconds:
            seconds[key] = _try_config(entry) if entry.config else _try_agent(entry)
        return seconds[key]

    return sum(map(seconds_for, entries))


def _try_config(entry: _Entry) -> float:
    from fcgym_agents.training.trial import try_out

    assert entry.config
    trial = try_out(entry.config)
    check_fit(entry.track, entry.task, "this config", Conduct(trial.record, trial.looks_ahead))
    return trial.seconds


def _try_agent(entry: _Entry) -> float:
    """On validation deals."""
    settings, agent = results.protocol(entry.track, entry.task), entry.loaded()
    deals = list(itertools.islice(settings.task.deals("validation"), _TRIAL_DEALS))
    few = settings.replace(deals=",".join(map(str, deals)))
    entry.evaluate(agent, few, None)  # which also loads the kernels
    started = time.perf_counter()
    entry.evaluate(agent, few, None)
    return (time.perf_counter() - started) * len(Deals.parse(settings.deals)) / _TRIAL_DEALS
