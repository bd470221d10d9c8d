"""Runs a function over shards, here or elsewhere, and returns the results in order."""

import functools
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

from fcgym.arrays import Array
from fcgym.jobs.shipping import packed, unpacked

_Result = TypeVar("_Result")
Work: TypeAlias = Callable[[Array, threading.Event | None], _Result]
Submit: TypeAlias = Callable[[Array], Callable[[], Any]]
"""Starts on a shard, and returns a function that waits for its result."""

SHARDS_A_WORKER = 4
"""In flight at once: enough to work on while a slow shard holds up the results."""
_THREADS = "OMP_NUM_THREADS"
_NO_GUARD = (
    "a worker process died as it started. Each one imports your script, so the script's own work "
    'must stand under `if __name__ == "__main__":`, in a file'
)


class WorkerError(RuntimeError):
    """A worker or a cluster failed."""


def in_order(submit: Submit, shards: Iterable[Array], cores: Callable[[], int]) -> Iterator[Any]:
    """`cores` is asked again after each result, since a cluster can grow."""
    remaining = iter(shards)
    waiting = deque[Callable[[], Any]]()
    finished: list[Any] = []
    while True:
        room = max(SHARDS_A_WORKER * cores() - len(waiting), 0)
        waiting.extend(map(submit, itertools.islice(remaining, room)))
        yield from finished
        if not waiting:
            return
        finished = [waiting.popleft()()]


@contextmanager
def on_threads(
    work: Work[_Result], shards: Iterable[Array], workers: int
) -> Iterator[Iterator[_Result]]:
    """For work that runs in kernels, and that stops when its event is set."""
    cancel = threading.Event()
    if workers == 1:
        yield (work(shard, cancel) for shard in shards)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        yield in_order(lambda s: pool.submit(work, s, cancel).result, shards, lambda: workers)
    finally:
        cancel.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def on_processes(
    work: Work[_Result], shards: Iterable[Array], workers: int
) -> Iterator[Iterator[_Result]]:
    """For work that runs in Python. Each process gets its own copy of `work`."""
    context = multiprocessing.get_context("spawn")  # a fork after torch has run can hang
    lifeline, held_end = context.Pipe(duplex=False)
    started, shipped = context.RawValue("b", False), packed(work)
    pool = ProcessPoolExecutor(workers, context, _start_process, (lifeline, started))

    def submit(shard: Array) -> Callable[[], Any]:
        # A new process imports the user's script first of all, and maybe torch with it.
        with _one_thread_each():
            return pool.submit(_work_on, shipped, shard).result

    try:
        yield in_order(submit, shards, lambda: workers)
    except BrokenExecutor:
        raise WorkerError("a worker process died" if started.value else _NO_GUARD) from None
    finally:
        held_end.close()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _one_thread_each() -> Iterator[None]:
    before = os.environ.get(_THREADS)
    os.environ[_THREADS] = "1"
    try:
        yield
    finally:
        if before is None:
            del os.environ[_THREADS]
        else:
            os.environ[_THREADS] = before


def _start_process(lifeline: Connection, started: Any) -> None:
    def end_with_the_job() -> None:
        lifeline.poll(None)  # the pipe closes even if the parent is killed
        os._exit(0)

    started.value = True
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_job, daemon=True).start()


_work_in = functools.lru_cache(1)(unpacked)


def _work_on(shipped: bytes, shard: Array) -> Any:
    return _work_in(shipped)(shard, None)
