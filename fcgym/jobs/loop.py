"""The one loop of every sharded job: deals go out in shards, and results come back in order."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from fcgym.arrays import Array
from fcgym.errors import whole_number
from fcgym.game.deals import Deals
from fcgym.jobs.cluster import on_ray
from fcgym.jobs.formats import write_stamped
from fcgym.jobs.journal import SUMMARY, Journal, open_journal
from fcgym.jobs.workers import Work, on_processes, on_threads

_Result = TypeVar("_Result")


class ShardResult(NamedTuple):
    n_deals: int
    lines: Iterable[bytes]
    """In pieces of any size."""
    totals: Mapping[str, Any]
    """Numbers that the journal adds up."""
    content: Any = None
    """For `Job.add`."""
    failure: Exception | None = None
    """If there is one, the rest is about the deals before it."""


class Job:
    kind: str
    """Of its summary."""
    lines_file: str
    settings: dict[str, Any]
    """What a resumed job must share with the stored one."""
    shard_size: int
    work: Callable[[Array, threading.Event | None], ShardResult]
    """It is sent to the workers, and should stop when the event is set."""
    runs_in_kernels: bool
    """Then threads can share the work. Otherwise it takes processes."""

    def recall(self, journal: Journal) -> None:
        """Take up what was finished before."""

    def add(self, result: ShardResult) -> None:
        """Take a result, before the journal counts it."""

    def release(self, result: ShardResult) -> None:
        """Drop what was kept for a shard's sake, now that the journal has counted it."""

    def summary(self, journal: Journal) -> dict[str, Any]:
        raise NotImplementedError


@dataclass(frozen=True)
class JobOptions:
    """How a job is run. None of this changes its results."""

    out: Path | None = None
    resume: bool = False
    workers: int = 1
    ray: str | None = None
    progress: Callable[[int], None] | None = None

    def __post_init__(self) -> None:
        whole_number("workers", self.workers, 1, 1024)


def spread(
    work: Work[_Result], shards: Iterable[Array], options: JobOptions, runs_in_kernels: bool
) -> AbstractContextManager[Iterator[_Result]]:
    """The results of the shards, in order."""
    if options.ray:
        return on_ray(work, shards, options.ray)
    if runs_in_kernels or options.workers == 1:
        return on_threads(work, shards, options.workers)
    return on_processes(work, shards, options.workers)


def run_job(job: Job, deals: Deals, options: JobOptions) -> dict[str, Any]:
    with open_journal(options.out, job.lines_file, job.settings, options.resume) as journal:
        job.recall(journal)
        shards = deals.shards(job.shard_size, journal.deals_done)
        with spread(job.work, shards, options, job.runs_in_kernels) as results:
            for result in results:
                job.add(result)
                journal.add(result.n_deals, result.lines, result.totals)
                job.release(result)
                if result.failure:
                    raise result.failure
                if options.progress:
                    options.progress(journal.deals_done)
        summary = job.summary(journal)
        summary["settings"] = summary["settings"] | journal.remarks
        if options.out:
            write_stamped(options.out / SUMMARY, job.kind, summary)
    return summary
