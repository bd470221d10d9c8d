"""Completes a benchmark's runs, each in a process of its own, here or on a cluster."""

import contextlib
import functools
import importlib.util
import os
import queue
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fcgym.evaluation.agent import AgentError
from fcgym.evaluation.benchmark.entries import KIND
from fcgym.evaluation.benchmark.folder import BENCHMARK, Submission, read_entry
from fcgym.evaluation.benchmark.results import BenchmarkResult
from fcgym.evaluation.benchmark.resuming import Checksums
from fcgym.evaluation.benchmark.run import Run, interrupt_on_sigterm
from fcgym.evaluation.benchmark.tracks import MisfitError
from fcgym.jobs.cluster import on_ray, visible_gpus
from fcgym.jobs.formats import as_json, write_stamped
from fcgym.jobs.journal import JOB, SUMMARY, JobFile
from fcgym.jobs.processes import in_own_process
from fcgym.jobs.program import Program
from fcgym.jobs.storage import lock_folder, write_atomically
from fcgym.jobs.workers import ONE_THREAD, WorkerError, exiting_on_sigterm, on_threads

_Files = Mapping[str, bytes]
_JAX_SHARES_ITS_GPU = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
"""Without this, JAX in each worker would claim three quarters of the GPU's memory."""


def run_benchmark(
    folder: Path,
    submission: Submission,
    checksums: Checksums,
    resume: bool,
    completed: contextlib.AbstractContextManager[Iterator[Checksums]],
    progress: Callable[[int], None],
) -> BenchmarkResult:
    """Finish a benchmark. `completed` does the remaining runs, yielding their code checksums."""

    def save() -> None:
        write_stamped(folder / JOB, "job", JobFile(as_json(submission), code=checksums))

    with lock_folder(folder, JOB, resume):
        save()
        progress(0)
        with _advising(folder), exiting_on_sigterm(), completed as runs:
            for n_done, used in enumerate(runs, 1):
                # A module that was on no path when the command began has no frozen copy.
                edits = [
                    name for name in used if checksums.setdefault(name, used[name]) != used[name]
                ]
                submission.edits = list(dict.fromkeys([*submission.edits, *edits]))
                save()
                progress(n_done)
        result = BenchmarkResult.of(folder, submission, *read_entry(folder, submission))
        write_stamped(folder / BENCHMARK, KIND, result.summary)
    return result


@contextlib.contextmanager
def _advising(folder: Path) -> Iterator[None]:
    try:
        yield
    except MisfitError:
        raise
    except (ValueError, AgentError, WorkerError, OSError) as error:
        error.add_note(
            f"the finished runs are in {folder}, and --resume goes on from there, "
            "with --allow-edits if you change your code"
        )
        raise


def complete(train: Callable[[Run], Any], run: Run) -> Checksums:
    """Train and score one run. This is what the run's own process calls."""
    if run._submission.function:
        interrupt_on_sigterm()
    return run._complete(train)


def _in_own_process(
    program: Program, run: Run, cancel: threading.Event | None, environment: Mapping[str, str]
) -> Checksums:
    try:
        return dict(in_own_process(program, run, cancel or threading.Event(), environment))
    except WorkerError as error:
        raise WorkerError(f"{run._name} failed on {run}: {error}") from None


def on_this_machine(
    program: Program, runs: Sequence[Run], workers: int, device: str | None
) -> contextlib.AbstractContextManager[Iterator[Checksums]]:
    """Do the runs in local processes. The GPUs are assigned to the workers round-robin."""
    slots: queue.SimpleQueue[dict[str, str]] = queue.SimpleQueue()
    gpus = _gpus() if workers > 1 and device in (None, "auto", "cuda") else []
    for slot in range(workers):
        gpu = {"CUDA_VISIBLE_DEVICES": gpus[slot % len(gpus)]} if gpus else {}
        sharing = _JAX_SHARES_ITS_GPU | dict(os.environ) | ONE_THREAD | gpu
        slots.put(sharing if workers > 1 else dict(os.environ))

    def work(run: Run, cancel: threading.Event | None) -> Checksums:
        environment = slots.get()
        try:
            return _in_own_process(program, run, cancel, environment)
        finally:
            slots.put(environment)

    return on_threads(work, runs, workers)


def _gpus() -> list[str]:
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return os.environ["CUDA_VISIBLE_DEVICES"].split(",")
    if not importlib.util.find_spec("torch"):
        return []
    import torch

    return [str(index) for index in range(torch.cuda.device_count())]


@contextlib.contextmanager
def on_a_cluster(
    program: Program, runs: Sequence[Run], address: str, device: str | None
) -> Iterator[Iterator[Checksums]]:
    """Do the runs on Ray. The nodes cannot reach the folder, so files are sent there and back.

    After a failure no new run starts. The error is raised once the runs under way have returned.
    """

    failures: list[Exception] = []

    def received(outcomes: Iterator[tuple[_Files, Checksums | Exception]]) -> Iterator[Checksums]:
        for run, (files, outcome) in zip(runs, outcomes, strict=False):
            _put_files(run, files)
            if isinstance(outcome, Exception):
                failures.append(outcome)
            else:
                yield outcome
        if failures:
            raise failures[0]

    shards = ((run, _files_of(run)) for run in runs if not failures)
    with on_ray(functools.partial(_on_a_node, program), shards, address, device) as outcomes:
        yield received(outcomes)


def _on_a_node(
    program: Program, shard: tuple[Run, _Files], cancel: threading.Event | None
) -> tuple[_Files, Checksums | Exception]:
    run, files = shard
    outcome: Checksums | Exception
    with tempfile.TemporaryDirectory() as folder:
        run.folder = Path(folder, run.folder.name)
        _put_files(run, files)
        try:
            outcome = _in_own_process(program, run, cancel, os.environ | visible_gpus())
        except Exception as error:
            outcome = error
        return _files_of(run), outcome


def _files_of(run: Run) -> _Files:
    folder = run.folder.parent
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _put_files(run: Run, files: _Files) -> None:
    """Write a run's files. The scored summary goes last, as it marks the run as done."""
    scored = run._submission.scored_results
    for name in sorted(files, key=lambda name: name == f"{scored}/{SUMMARY}"):
        path = run.folder.parent / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, files[name])
