"""Runs a function over shards, here or elsewhere, and returns the results in order."""

import itertools
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any, TypeAlias, TypeVar

import cloudpickle

from fcgym.errors import whole_number
from fcgym.kernels.jit import Array

_Result = TypeVar("_Result")
Submit: TypeAlias = Callable[[Array], Callable[[], Any]]
"""Starts on a shard, and returns a function that waits for its result."""

SHARDS_A_WORKER = 4
"""In flight at once: enough to work on while a slow shard holds up the results."""


class WorkerError(RuntimeError):
    """A worker or a cluster failed."""


def checked_workers(workers: object) -> int:
    return whole_number("workers", workers, 1, 1024)


def in_order(submit: Submit, shards: Iterable[Array], in_flight: int) -> Iterator[Any]:
    remaining = iter(shards)
    waiting = deque(map(submit, itertools.islice(remaining, in_flight)))
    while waiting:
        result = waiting.popleft()()
        waiting.extend(map(submit, itertools.islice(remaining, 1)))
        yield result


@contextmanager
def on_threads(
    work: Callable[[Array, threading.Event], _Result], shards: Iterable[Array], workers: int
) -> Iterator[Iterator[_Result]]:
    """For work that runs in kernels, and that stops when its event is set."""
    cancel = threading.Event()
    if workers == 1:
        yield (work(shard, cancel) for shard in shards)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        in_flight = SHARDS_A_WORKER * workers
        yield in_order(lambda shard: pool.submit(work, shard, cancel).result, shards, in_flight)
    finally:
        cancel.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def on_processes(
    work: Callable[[Array], _Result], shards: Iterable[Array], workers: int
) -> Iterator[Iterator[_Result]]:
    """For work that runs in Python. Each process gets its own copy of `work`."""
    if workers == 1:
        yield map(work, shards)
        return
    try:
        pickled = cloudpickle.dumps(work)
    except Exception as error:
        raise ValueError(f"several workers need agents that can be pickled: {error}") from error
    context = multiprocessing.get_context("spawn")  # a fork after torch has run can hang
    lifeline, held_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, _start_process, (lifeline, pickled))
    try:
        in_flight = SHARDS_A_WORKER * workers
        yield in_order(lambda shard: pool.submit(_work_on, shard).result, shards, in_flight)
    except BrokenExecutor:
        raise WorkerError("a worker process died") from None
    finally:
        held_end.close()
        pool.shutdown(cancel_futures=True)


_process_work: Callable[[Array], Any]


def _start_process(lifeline: Connection, pickled: bytes) -> None:
    def end_with_the_job() -> None:
        lifeline.poll(None)  # the pipe closes even if the parent is killed
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_job, daemon=True).start()
    os.environ["OMP_NUM_THREADS"] = "1"  # before the agents import torch
    global _process_work
    _process_work = cloudpickle.loads(pickled)


def _work_on(shard: Array) -> Any:
    return _process_work(shard)
