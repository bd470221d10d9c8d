"""The benchmark as a job, whose items are runs. Each has a process of its own."""

import contextlib
import functools
import hashlib
import itertools
import json
import queue
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fcgym.evaluation.agent import AgentRecord
from fcgym.evaluation.benchmark import tasks
from fcgym.evaluation.benchmark.entries import KIND
from fcgym.evaluation.benchmark.folder import (
    BENCHMARK,
    Scored,
    Terms,
    copies_among,
    curve_on,
    entry_of,
    read_run,
    scoring_of,
    seed_folder,
)
from fcgym.evaluation.benchmark.results import BenchmarkResult
from fcgym.evaluation.benchmark.run import Order, Program, Run, complete_run
from fcgym.evaluation.benchmark.tracks import TRACKS, check_fit
from fcgym.jobs.cluster import on_ray
from fcgym.jobs.formats import as_json
from fcgym.jobs.journal import SUMMARY, Journal
from fcgym.jobs.loop import Job, JobOptions, ShardResult
from fcgym.jobs.processes import in_own_process
from fcgym.jobs.storage import StorageError, without, write_atomically
from fcgym.jobs.workers import ONE_THREAD, WorkerError, exiting_on_sigterm, on_threads

MAY_CHANGE = ("threads", "device")
"""They change how fast a run is, and not what it learns."""


class Devices(NamedTuple):
    wanted: str | None
    """As a config's `device` says it, if the entry does."""
    gpus: Callable[[], Sequence[str]]
    """This machine's, as CUDA_VISIBLE_DEVICES names them."""


def orders_of(terms: Terms, code: Mapping[str, str | None]) -> list[Order]:
    track = TRACKS[terms.track]
    entry = without(as_json([terms.configs, terms.function, terms.keywords, code]), MAY_CHANGE)
    digest = hashlib.sha256(json.dumps(entry, sort_keys=True).encode()).hexdigest()[:12]
    options = {task: tasks.env_options(task, track.n_deals) for task in terms.tasks}
    scoring = {task: scoring_of(terms, task) for task in terms.tasks}
    return [
        Order(
            track,
            task,
            seed,
            f"{digest} {task} {seed}",
            options[task],
            scoring[task],
            curve_on(track, task),
        )
        for seed, task in itertools.product(range(terms.seeds), terms.tasks)
    ]


def is_done(order: Order, folder: Path) -> bool:
    *_, scored = order.scoring
    return (seed_folder(folder, order.task, order.seed) / scored / SUMMARY).exists()


class BenchmarkJob(Job):
    kind = KIND
    summary_file = BENCHMARK
    may_change = MAY_CHANGE

    def __init__(
        self,
        program: Program,
        terms: Terms,
        code: Mapping[str, str | None],
        devices: Devices,
        folder: Path,
        progress: Callable[[float, int], None],
    ) -> None:
        self.settings = as_json(terms)
        self.code = code
        self.orders = orders_of(terms, code)
        self._program = program
        self._terms = terms
        self._devices = devices
        self._folder = folder
        self._progress = progress
        self._runs: dict[tuple[str, int], Scored] = {}

    def recall(self, journal: Journal) -> None:
        has_begun = any(path.is_file() for path in self._folder.glob("*/seed-*/**/*"))
        if journal.edited and has_begun:
            raise StorageError(
                f"{', '.join(journal.edited)} has changed since {self._folder} began, and seeds of "
                "two programs make no score. Undo that, or begin in another folder"
            )
        self._has_unmarked_runs = "0.3" in journal.earlier_releases
        for order in self.orders:
            if is_done(order, self._folder):
                self._take(order)
        journal.save()
        self._progress(len(self._runs), len(self.orders))

    def shards(self, n_done: int) -> list[Order]:
        return [order for order in self.orders if (order.task, order.seed) not in self._runs]

    @contextlib.contextmanager
    def results(
        self, shards: Iterable[Order], options: JobOptions
    ) -> Iterator[Iterator[ShardResult]]:
        if self._program.kind == "agents" and options.workers == 1 and not options.ray:
            yield map(self._in_this_process, shards)  # so they need not pickle
            return
        if options.ray:
            work = functools.partial(_on_a_node, self._program)
            spread = on_ray(
                work, shards, options.ray, own_process=True, device=self._devices.wanted
            )
        else:
            spread = on_threads(
                functools.partial(self._here, self._slots(options.workers)), shards, options.workers
            )
        with exiting_on_sigterm(), spread as results:
            yield results

    def _slots(self, n_workers: int) -> queue.SimpleQueue[dict[str, str]]:
        """An environment for each worker. They take the GPUs in turn."""
        slots: queue.SimpleQueue[dict[str, str]] = queue.SimpleQueue()
        gpus = self._devices.gpus() if n_workers > 1 else ()
        for slot in range(n_workers):
            gpu = {"CUDA_VISIBLE_DEVICES": gpus[slot % len(gpus)]} if gpus else {}
            slots.put(gpu | (ONE_THREAD if n_workers > 1 else {}))
        return slots

    def _in_this_process(self, order: Order) -> ShardResult:
        complete_run(self._program, order, self._folder)
        return ShardResult([order], content={})

    def _here(
        self, slots: queue.SimpleQueue[dict[str, str]], order: Order, cancel: threading.Event | None
    ) -> ShardResult:
        assert cancel
        work = functools.partial(complete_run, self._program, order, self._folder)
        environment = slots.get()
        try:
            in_own_process(work, cancel, environment)
        except WorkerError as error:
            raise WorkerError(f"{self._program.name} failed on {order}: {error}") from None
        finally:
            slots.put(environment)
        return ShardResult([order], content={})

    def add(self, result: ShardResult) -> None:
        """A node's last summary goes last, as it says that the run is done."""
        *_, scored = result.items[0].scoring
        for name in sorted(result.content, key=lambda name: name.endswith(f"/{scored}/{SUMMARY}")):
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._folder / name, result.content[name])
        self._take(result.items[0])
        self._progress(len(self._runs), len(self.orders))

    def _take(self, order: Order) -> None:
        run = read_run(self._folder, self._terms, order.task, order.seed)
        if not self._is_of_this_entry(order, run.record):
            own = seed_folder(self._folder, order.task, order.seed)
            raise StorageError(f"{own} is of another entry, task or seed: move it away")
        check_fit(order.track, order.task, self._program.name, run.record, run.looked_ahead)
        self._runs[order.task, order.seed] = run
        if copy := next(copies_among(self._runs), None):
            raise ValueError(f"{copy} Each run must use its own run.seed")

    def _is_of_this_entry(self, order: Order, record: AgentRecord) -> bool:
        if record.run or not self._has_unmarked_runs:
            return record.run == order.mark
        if self._program.kind != "agents":
            return True
        given = self._program.train(Run(self._program, order, self._folder))
        own = order.player(self._program.load(given, order)).record
        facts = "version", "observation", "sees_the_board", "searches"
        return all(getattr(own, name) == getattr(record, name) for name in facts)

    def summary(self, journal: Journal) -> dict[str, Any]:
        self.result = BenchmarkResult.of(
            self._folder, self._terms, *entry_of(self._terms, self._runs)
        )
        return dict(self.result.summary)


def _on_a_node(program: Program, order: Order, _cancel: threading.Event | None) -> ShardResult:
    """A cluster's nodes cannot reach the folder, and so send their files back."""
    with tempfile.TemporaryDirectory() as folder:
        complete_run(program, order, Path(folder))
        paths = (path for path in Path(folder).rglob("*") if path.is_file())
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    return ShardResult([order], content=files)
