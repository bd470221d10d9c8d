"""The loop that all jobs share: items go out in shards, and results come back in order."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fcgym.arrays import Array
from fcgym.errors import whole_number
from fcgym.jobs.cluster import on_ray
from fcgym.jobs.formats import write_stamped
from fcgym.jobs.journal import SUMMARY, Journal, open_journal
from fcgym.jobs.workers import on_processes, on_threads


class ShardResult(NamedTuple):
    items: Sequence[Any] | Array
    """The items that are done."""
    lines: Iterable[bytes] = ()
    """The bytes to append to the job's file of lines, in pieces of any size."""
    totals: Mapping[str, Any] = {}
    """Numbers that the journal adds up."""
    content: Any = None
    """Anything else that `Job.add` needs."""
    failure: Exception | None = None
    """The error that stopped the shard. The other fields cover the items before it."""


@dataclass(frozen=True)
class JobOptions:
    """How a job is run. None of this changes its results."""

    out: Path | None = None
    resume: bool = False
    workers: int = 1
    ray: str | None = None
    progress: Callable[[int], None] | None = None
    """Called with the number of items done."""

    def __post_init__(self) -> None:
        whole_number("workers", self.workers, 1, 1024)


class Job:
    """Work on items of any kind: deals, puzzles, or the runs of a benchmark."""

    kind: str
    """The kind that summary.json is stamped with."""
    lines_file: str | None = None
    settings: dict[str, Any]
    """What a resumed job must share with the stored one. `command` says what kind of job it is."""
    work: Callable[[Any, threading.Event | None], ShardResult] | None = None
    """The function that workers run on each shard. It should stop when the event is set."""
    may_change: tuple[str, ...] = ()
    """The keys of `settings` that may differ when the job is resumed."""
    code: Mapping[str, str | None] = {}
    """Checksums of the user's modules that the job runs, under any names."""
    runs_in_kernels = False
    """Whether the work is compiled code, which threads can share. If not, workers are processes."""
    is_complete = False
    """A job sets this to end early, without waiting for the shards in flight."""

    def recall(self, journal: Journal) -> None:
        """Restore the job's state from the items that were finished before a resume."""

    def shards(self, n_done: int) -> Iterable[Any]:
        """The shards of the items that are left."""
        return ()

    def results(
        self, shards: Iterable[Any], options: JobOptions
    ) -> AbstractContextManager[Iterator[ShardResult]]:
        if self.work is None:
            return nullcontext(iter(()))
        if options.ray:
            return on_ray(self.work, shards, options.ray)
        if self.runs_in_kernels or options.workers == 1:
            return on_threads(self.work, shards, options.workers)
        return on_processes(self.work, shards, options.workers)

    def add(self, result: ShardResult) -> None:
        """Receive a shard's result, before the journal counts it."""

    def release(self, result: ShardResult) -> None:
        """Drop a shard's temporary data, now that the journal has counted the shard."""

    def summary(self, journal: Journal) -> dict[str, Any]:
        """The content of summary.json: by default, the settings and the totals."""
        return {"settings": self.settings, **journal.totals}


def run_job(job: Job, options: JobOptions) -> dict[str, Any]:
    with open_journal(
        options.out, job.lines_file, job.settings, options.resume, job.code, job.may_change
    ) as journal:
        job.recall(journal)
        with job.results(job.shards(journal.n_done), options) as results:
            for result in results:
                job.add(result)
                journal.add(len(result.items), result.lines, result.totals)
                job.release(result)
                if result.failure:
                    raise result.failure
                if options.progress:
                    options.progress(journal.n_done)
                if job.is_complete:
                    break
        summary = job.summary(journal)
        if journal.earlier_solvers:
            summary["settings"] = summary["settings"] | {"earlier_solvers": journal.earlier_solvers}
        if options.out:
            write_stamped(options.out / SUMMARY, job.kind, summary)
    return summary
