"""Runs a function over shards, on threads or processes, and returns the results in order."""

import ctypes
import functools
import itertools
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import cloudpickle

from fcgym.jobs.storage import leases

_Result = TypeVar("_Result")
Work: TypeAlias = Callable[[Any, threading.Event | None], _Result]
Submit: TypeAlias = Callable[[Any], Callable[[], Any]]
"""Starts on a shard, and returns a function that waits for its result."""

SHARDS_PER_WORKER = 4
"""The shards in flight per worker: enough to work on while a slow shard holds up the results."""
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class WorkerError(RuntimeError):
    """A worker or a cluster failed."""


def in_order(submit: Submit, shards: Iterable[Any], cores: Callable[[], int]) -> Iterator[Any]:
    """Yield each shard's result in order. `cores` is called repeatedly, as a cluster can grow."""
    remaining = iter(shards)
    waiting = deque[Callable[[], Any]]()
    finished: list[Any] = []
    while True:
        room = max(SHARDS_PER_WORKER * cores() - len(waiting), 0)
        waiting.extend(map(submit, itertools.islice(remaining, room)))
        yield from finished
        if not waiting:
            return
        finished = [waiting.popleft()()]


@contextmanager
def on_threads(
    work: Work[_Result], shards: Iterable[Any], workers: int
) -> Iterator[Iterator[_Result]]:
    """Run the shards on threads: for compiled work that stops when its event is set."""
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
    work: Work[_Result], shards: Iterable[Any], workers: int
) -> Iterator[Iterator[_Result]]:
    """Run the shards on processes: for work in Python. Each process gets its own copy of `work`."""
    import loky  # slow to import

    if multiprocessing.current_process().daemon:
        raise ValueError("a worker of a multiprocessing.Pool may have no workers: use workers=1")
    shipped = pickled(work)
    lifeline, held_end = loky.backend.get_context().Pipe(duplex=False)
    pool = loky.ProcessPoolExecutor(
        workers, initializer=_start_process, initargs=(lifeline, leases.copy()), env=ONE_THREAD
    )
    try:
        with exiting_on_sigterm():
            yield in_order(
                lambda s: pool.submit(_work_on, shipped, s).result, shards, lambda: workers
            )
    except BrokenExecutor:
        raise WorkerError("a worker process died, by a crash or for lack of memory") from None
    finally:
        pool.shutdown(kill_workers=True)
        held_end.close()


@contextmanager
def exiting_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM into SystemExit, so that workers end cleanly, unless a handler is set."""
    is_main = threading.current_thread() is threading.main_thread()
    takes_over = is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if takes_over:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        if takes_over:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _start_process(lifeline: Any, jobs_leases: dict[Path, str | None]) -> None:
    def end_with_the_job() -> None:
        lifeline.poll(None)  # the pipe closes even if the parent is killed
        os._exit(0)

    leases.update(jobs_leases)
    keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_job, daemon=True).start()


def keep_freed_memory() -> None:
    """Stop glibc from returning large freed tensors to the system, which costs page faults.

    The setting affects the whole process, so only a command or a worker may call this.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 1 << 25)


def pickled(work: object, dumps: Callable[[object], bytes] = cloudpickle.dumps) -> bytes:
    try:
        return dumps(work)
    except Exception as error:
        raise ValueError(f"several workers need agents that can be pickled: {error}") from error


def unpickled(work: bytes) -> Any:
    """Unpickle a worker's function with writable arrays, and limit torch to one thread."""
    loaded = pickle.loads(work)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    return loaded


_unpickled_once = functools.lru_cache(1)(unpickled)


def _work_on(shipped: bytes, shard: Any) -> Any:
    return _unpickled_once(shipped)(shard, None)
